//! The keys under `kubernetes.oidc`, and their rules. The fields' doc comments are the schema's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::outbound::is_certificate;
use crate::{Kubernetes, Violation, schema};

/// Without a prefix, whoever can name a group at the issuer could name `system:masters`.
const DEFAULT_PREFIX: &str = "oidc:";

const CLUSTER_CONFIGURATION: [&str; 3] = ["kubernetes", "kubeadm", "clusterConfiguration"];

/// The API server's flags that `kubernetes.oidc` sets, each with its key.
const FLAGS: [(&str, &str); 7] = [
    ("oidc-issuer-url", "issuerUrl"),
    ("oidc-client-id", "clientId"),
    ("oidc-username-claim", "usernameClaim"),
    ("oidc-username-prefix", "usernamePrefix"),
    ("oidc-groups-claim", "groupsClaim"),
    ("oidc-groups-prefix", "groupsPrefix"),
    ("oidc-ca-file", "ca"),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Oidc {
    /// The issuer, exactly as the `iss` claim of its tokens has it.
    #[schemars(transform = schema::issuer)]
    pub issuer_url: String,
    /// The client that a token must be issued for.
    #[schemars(transform = schema::word)]
    pub client_id: String,
    /// The claim with the user's name. `sub` by default.
    #[schemars(transform = schema::word)]
    pub username_claim: Option<String>,
    /// What Kubernetes puts before each user's name. `oidc:` by default, and "" for nothing.
    #[schemars(transform = schema::prefix)]
    pub username_prefix: Option<String>,
    /// The claim with the user's groups. Without it, a user is in none.
    #[schemars(transform = schema::word)]
    pub groups_claim: Option<String>,
    /// What Kubernetes puts before each group's name. `oidc:` by default, and "" for nothing.
    #[schemars(transform = schema::prefix)]
    pub groups_prefix: Option<String>,
    /// The PEM certificate of the CA that signed the issuer's, if that is no public one.
    pub ca: Option<String>,
    /// The scopes besides `openid` that the kubeconfig of `cctl kubeconfig --oidc` asks for, such as email.
    #[serde(default)]
    pub scopes: Vec<String>,
}

impl Oidc {
    pub fn username_prefix(&self) -> &str {
        self.username_prefix.as_deref().unwrap_or(DEFAULT_PREFIX)
    }

    pub fn groups_prefix(&self) -> &str {
        self.groups_prefix.as_deref().unwrap_or(DEFAULT_PREFIX)
    }
}

pub(crate) fn check(kubernetes: &Kubernetes, violations: &mut Vec<Violation>) {
    let Some(oidc) = &kubernetes.oidc else { return };
    let path = |key| ["kubernetes", "oidc", key];
    if oidc.ca.as_deref().is_some_and(|ca| !is_certificate(ca)) {
        let hint =
            "write `ca: |`, and under it the lines from BEGIN CERTIFICATE to END CERTIFICATE, with no key";
        violations.push(Violation::new(&path("ca"), "this is not a PEM certificate", hint));
    }
    if oidc.groups_prefix.is_some() && oidc.groups_claim.is_none() {
        let message = "`groupsPrefix` has no effect without `groupsClaim`";
        violations.push(Violation::new(&path("groupsPrefix"), message, "add `groupsClaim`, or remove it"));
    }
    for (key, prefix) in [("usernamePrefix", oidc.username_prefix()), ("groupsPrefix", oidc.groups_prefix())]
    {
        if prefix.starts_with("system:") {
            let message = "names that start with `system:` are Kubernetes' own";
            violations.push(Violation::new(&path(key), message, "use another prefix, such as `oidc:`"));
        }
    }
    let own = kubernetes.kubeadm.api_server_flags();
    for (flag, key) in FLAGS.iter().filter(|(flag, _)| own.iter().any(|name| name == flag)) {
        let message = format!("`kubernetes.oidc` decides the API server's `{flag}`");
        let hint = format!("remove it here, and use `kubernetes.oidc.{key}`");
        violations.push(Violation::new(&CLUSTER_CONFIGURATION, message, hint));
    }
    if own.iter().any(|name| name == "authentication-config") {
        let message = "`authentication-config` cannot be combined with `kubernetes.oidc`";
        let hint = "describe the issuer in that file, and remove `kubernetes.oidc`";
        violations.push(Violation::new(&CLUSTER_CONFIGURATION, message, hint));
    }
}

/// The API server does not start with any `oidc-` flag unless it has both an issuer and a client.
pub(crate) fn check_own_flags(kubernetes: &Kubernetes) -> Option<Violation> {
    let (kubeadm, own) = (&kubernetes.kubeadm, kubernetes.kubeadm.api_server_flags());
    let given = own.iter().find(|name| name.starts_with("oidc-")).filter(|_| kubernetes.oidc.is_none())?;
    let (missing, _) = FLAGS[..2].iter().find(|(flag, _)| !kubeadm.sets_api_server_flag(flag))?;
    Some(Violation::new(
        &CLUSTER_CONFIGURATION,
        format!("the API server does not start with `{}` and no `{missing}`", given.escape_debug()),
        "remove it, and set `kubernetes.oidc` with `issuerUrl` and `clientId`",
    ))
}

#[cfg(test)]
mod tests {
    /// The messages of all rules, for these keys under `kubernetes`.
    fn said(keys: &str) -> String {
        let text = format!(
            "{{ version: v1, name: a, provider: {{ aws: {{ region: r }} }}, kubernetes: {{ version: 1.34.3, {keys} }},
               nodeGroups: {{ cp: {{ role: control-plane, count: 1 }} }} }}"
        );
        match crate::parse(text.as_bytes(), &|_| Vec::new()) {
            Ok(config) => crate::feasibility::check(&config).into_iter().map(|flaw| flaw.message).collect(),
            Err(problems) => problems.into_iter().map(|problem| problem.message).collect(),
        }
    }

    fn flags(names: &[&str]) -> String {
        let arguments: Vec<_> = names.iter().map(|name| format!("{{ name: {name}, value: v }}")).collect();
        format!(
            "kubeadm: {{ clusterConfiguration: 'apiServer: {{ extraArgs: [{}] }}' }}",
            arguments.join(", ")
        )
    }

    #[test]
    fn half_settings_are_refused_and_whole_ones_are_not() {
        let oidc =
            |more: &str| format!("oidc: {{ issuerUrl: 'https://id.example.com', clientId: k, {more} }}");
        let both = |flag| format!("{}, {}", oidc(""), flags(&[flag]));
        for (keys, expected) in [
            (flags(&["oidc-issuer-url"]), "and no `oidc-client-id`"),
            (flags(&["oidc-groups-claim", "oidc-client-id"]), "and no `oidc-issuer-url`"),
            ("oidc: { issuerUrl: 'https://id.example.com' }".into(), "clientId"),
            (oidc("groupsPrefix: a"), "without `groupsClaim`"),
            (oidc("usernamePrefix: 'system:'"), "Kubernetes' own"),
            (oidc("ca: ca.pem"), "not a PEM certificate"),
            (both("oidc-client-id"), "decides the API server's `oidc-client-id`"),
            (both("authentication-config"), "cannot be combined"),
        ] {
            assert!(said(&keys).contains(expected), "{keys}: {}", said(&keys));
        }
        assert_ne!(said("oidc: { issuerUrl: 'http://id.example.com', clientId: k }"), "");
        for keys in [
            oidc("groupsClaim: groups, groupsPrefix: ''"),
            both("oidc-required-claim"),
            flags(&["oidc-issuer-url", "oidc-client-id"]),
        ] {
            assert_eq!(said(&keys), "", "{keys}");
        }
    }
}
