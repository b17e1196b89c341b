//! The key `kubernetes.serviceAccounts` and its rules. The doc comments are the schema's descriptions.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Kubernetes, Violation};

/// From this minor version on, the API server can change pods by itself, with a MutatingAdmissionPolicy.
const FIRST_MINOR: u32 = 34;

/// Google takes a subject of 127 bytes, which starts with `system:serviceaccount:`.
const MAX_LENGTH: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServiceAccount {
    /// The ServiceAccount's namespace.
    pub namespace: String,
    /// The ServiceAccount's name.
    pub name: String,
    /// What its pods may do: policies' ARNs on AWS, `ROLE@SCOPE` on Azure, and roles in the project on GCP.
    #[serde(default)]
    pub policies: Vec<String>,
}

impl ServiceAccount {
    /// `NAMESPACE/NAME`
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

pub(crate) fn check(kubernetes: &Kubernetes, violations: &mut Vec<Violation>) {
    const KEY: [&str; 2] = ["kubernetes", "serviceAccounts"];
    if kubernetes.service_accounts.is_empty() {
        return;
    }
    if kubernetes.release().minor < FIRST_MINOR {
        let message = format!("workload identity needs Kubernetes 1.{FIRST_MINOR} or later");
        violations.push(Violation::new(&KEY, message, "upgrade the cluster first"));
    }
    if kubernetes.kubeadm.sets_api_server_flag("service-account-issuer") {
        violations.push(Violation::new(
            &KEY,
            "the cloud would not trust the `service-account-issuer` that `kubernetes.kubeadm` sets",
            "remove that flag, or this key",
        ));
    }
    let mut seen = BTreeSet::new();
    for (index, account) in kubernetes.service_accounts.iter().enumerate() {
        let index = index.to_string();
        let mut require = |holds: bool, key: &str, message: &str, hint: &str| {
            violations
                .extend((!holds).then(|| Violation::new(&[KEY[0], KEY[1], &index, key], message, hint)));
        };
        let ServiceAccount { namespace, name, policies } = account;
        let form = "use a-z, 0-9 and -, with a letter or digit at each end, and no wildcard";
        require(
            is_label(namespace) && namespace.len() <= 63,
            "namespace",
            "this is not a namespace's name",
            form,
        );
        require(name.split('.').all(is_label), "name", "this is not a ServiceAccount's name", form);
        let shorter = format!("use at most {MAX_LENGTH} characters for the namespace and the name together");
        require(
            namespace.len() + name.len() <= MAX_LENGTH,
            "name",
            "this name is too long for a cloud",
            &shorter,
        );
        require(
            seen.insert(account.key()),
            "name",
            "an earlier entry has this account",
            "list all its policies in one entry",
        );
        let is_unique = BTreeSet::from_iter(policies).len() == policies.len();
        require(is_unique, "policies", "a policy is listed twice", "remove one of the two");
    }
}

fn is_label(text: &str) -> bool {
    let is_end = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(is_end) && text.ends_with(is_end) && text.chars().all(|c| is_end(c) || c == '-')
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_single_accounts_of_a_recent_cluster_pass() {
        let valid = "{ version: v1, name: a, provider: { aws: { region: r } },
            nodeGroups: { cp: { role: control-plane, count: 1 } },
            kubernetes: { version: 1.34.3, serviceAccounts: [{ namespace: apps, name: up.loader, policies: [p] }] } }";
        let problems = |old: &str, new: &str| -> String {
            let problems = crate::parse(valid.replace(old, new).as_bytes(), &|_| Vec::new()).err();
            problems.into_iter().flatten().map(|problem| problem.message).collect()
        };
        let issuer = "1.34.3, kubeadm: { clusterConfiguration: 'apiServer: { extraArgs: [{ name: service-account-issuer, value: a }] }' }";
        assert_eq!(problems("", ""), "");
        for (old, new, message) in [
            ("1.34.3", "1.33.4", "needs Kubernetes 1.34"),
            ("1.34.3", issuer, "would not trust"),
            ("apps", "a.b", "not a namespace's name"),
            ("up.loader", "'*'", "not a ServiceAccount's name"),
            ("up.loader", "a".repeat(97).as_str(), "too long"),
            ("[p]", "[p, p]", "listed twice"),
            ("[p] }", "[p] }, { namespace: apps, name: up.loader }", "an earlier entry"),
        ] {
            assert!(problems(old, new).contains(message), "{new}: {}", problems(old, new));
        }
    }
}
