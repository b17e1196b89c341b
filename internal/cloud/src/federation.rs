//! Workload identity: the cloud trusts the tokens that a cluster signs for its service accounts.
//!
//! The templates make the trust and the roles. The signing key exists only once Kubernetes runs, so cctl
//! publishes its public half afterwards, by a call of its own.

use std::collections::BTreeMap;

use async_trait::async_trait;
use cctl_config::{Config, ServiceAccount, Violation};
use cctl_engine::{Address, State};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::limits::Violations;
use crate::{ClusterInputs, Found, Identity, Result};

/// Where a pod finds its token, and on GCP the file that names it.
pub const TOKEN_FOLDER: &str = "/var/run/secrets/cctl";
pub const TOKEN_FILE: &str = "token";
pub const SETTINGS_FILE: &str = "credentials.json";

/// Below the issuer's URL.
pub(crate) const KEYS_PATH: &str = "openid/v1/jwks";

#[async_trait]
pub trait Federation: Send + Sync {
    /// The URL at which the cloud looks for the keys. `None` where it is given them, and trusts kubeadm's issuer.
    fn issuer(&self, cluster: &Identity) -> Option<String>;

    /// What `Cloud::find` leaves out, because listing it takes permissions that only such clusters need.
    async fn find(&self, cluster: &Identity) -> Result<Vec<Found>>;

    /// `keys` is the API server's JSON Web Key Set.
    async fn publish(&self, identity: &Identity, cluster: &State, keys: &str) -> Result<()>;

    /// One for each account that the state has.
    fn logins(&self, cluster: &State) -> Result<Vec<PodLogin>>;
}

/// What the cloud's SDKs need in a pod to exchange its token. None of it is secret.
#[derive(Clone, Debug, PartialEq)]
pub struct PodLogin {
    /// `NAMESPACE/NAME`
    pub account: String,
    pub audience: String,
    pub environment: Vec<(&'static str, String)>,
    /// The text of `SETTINGS_FILE`, where the SDKs need one.
    pub settings: Option<String>,
}

/// The bucket, the storage account or the pool, and what belongs to it.
pub fn is_issuer(address: &Address) -> bool {
    ISSUER_TYPES.contains(&address.kind())
        && address.resource().ends_with(".issuer")
        && address.key() == Some("this")
}

const ISSUER_TYPES: [&str; 9] = [
    "aws_iam_openid_connect_provider",
    "aws_s3_bucket",
    "aws_s3_bucket_policy",
    "aws_s3_bucket_public_access_block",
    "aws_s3_object",
    "azurerm_storage_account",
    "azurerm_storage_container",
    "google_iam_workload_identity_pool",
    "google_iam_workload_identity_pool_provider",
];

/// Whether the published keys, or the values that pods get, depend on this resource.
pub fn concerns_pods(address: &Address) -> bool {
    let identities = ["aws_iam_role.service_accounts", "azurerm_user_assigned_identity.service_accounts"];
    is_issuer(address) || identities.contains(&address.resource())
}

pub(crate) fn token_path() -> String {
    format!("{TOKEN_FOLDER}/{TOKEN_FILE}")
}

/// The output `workload_identity`.
pub(crate) fn output<T: DeserializeOwned>(cluster: &State) -> Result<T> {
    #[derive(Deserialize)]
    struct Outputs<T> {
        workload_identity: T,
    }
    crate::addon::outputs(cluster).map(|outputs: Outputs<T>| outputs.workload_identity)
}

/// The variable `service_accounts`: each account's policies, by `NAMESPACE/NAME`.
pub(crate) type Accounts = BTreeMap<String, Vec<String>>;

/// It is empty, and not absent, as long as the state has the issuer of accounts that are gone.
pub(crate) fn variable(inputs: &ClusterInputs) -> Option<Accounts> {
    let accounts = inputs.config.kubernetes.iter().flat_map(|kubernetes| &kubernetes.service_accounts);
    let accounts: Accounts = accounts.map(|account| (account.key(), account.policies.clone())).collect();
    (!accounts.is_empty() || inputs.decided.is_some_and(|decided| decided.has_issuer)).then_some(accounts)
}

pub(crate) fn put_into(config: &mut Config, accounts: Option<Accounts>) {
    let account = |(key, policies): (String, Vec<String>)| {
        let (namespace, name) = key.split_once('/').unwrap_or(("", &key));
        ServiceAccount { namespace: namespace.to_owned(), name: name.to_owned(), policies }
    };
    if let Some(kubernetes) = &mut config.kubernetes {
        kubernetes.service_accounts = accounts.into_iter().flatten().map(account).collect();
    }
}

/// `fault` gives a message and a hint for a policy that the target cannot grant.
pub(crate) fn check_policies(
    config: &Config,
    fault: impl Fn(&str) -> Option<(&'static str, &'static str)>,
) -> Vec<Violation> {
    let mut violations = Violations::default();
    for (index, account) in config.kubernetes.iter().flat_map(|own| &own.service_accounts).enumerate() {
        for (place, policy) in account.policies.iter().enumerate() {
            if let Some((message, hint)) = fault(policy) {
                let path =
                    ["kubernetes", "serviceAccounts", &index.to_string(), "policies", &place.to_string()];
                violations.require(false, &path, message, hint);
            }
        }
    }
    violations.into()
}

#[cfg(test)]
mod tests {
    use crate::Place;
    use crate::contract::assert_round_trip;

    fn config(target: &str, policy: &str) -> String {
        let target = crate::target(target).unwrap();
        let scope = target.profile.scope.as_ref().map(|scope| scope.example.to_owned());
        let mut config = target.config.starter(
            "demo",
            &Place { region: target.profile.region.example.to_owned(), scope },
            None,
        );
        let account = cctl_config::ServiceAccount {
            namespace: "apps".into(),
            name: "a".into(),
            policies: vec![policy.into()],
        };
        config.kubernetes = Some(cctl_config::Kubernetes {
            service_accounts: vec![account],
            ..cctl_config::Kubernetes::newest()
        });
        config.to_yaml()
    }

    #[test]
    fn each_target_takes_only_its_own_policies() {
        let vault = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g/providers/Microsoft.KeyVault/vaults/v";
        for (target, policy, fault) in [
            ("aws", "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess", ""),
            ("aws", "arn:aws-cn:iam::123456789012:policy/team/own", ""),
            ("aws", "arn:aws:iam::123456789012:role/own", "not a policy's ARN"),
            ("aws", "arn:aws:iam::aws:policy/${a}", "not a policy's ARN"),
            ("azure", "Storage Blob Data Reader", ""),
            ("azure", format!("Key Vault Secrets User@{vault}").as_str(), ""),
            ("azure", "Storage Blob Data Contributor", "needs a scope"),
            ("azure", "Reader@my-group", "not a scope"),
            ("gcp", "roles/storage.objectViewer", ""),
            ("gcp", "projects/my-project/roles/own_1", ""),
            ("gcp", "storage.objectViewer", "not a role"),
            ("openstack", "member", "openstack cannot honour `serviceAccounts`"),
            ("qemu", "any", "qemu cannot honour `serviceAccounts`"),
        ] {
            let problems = cctl_config::parse(config(target, policy).as_bytes(), &crate::check).err();
            let messages: String = problems.into_iter().flatten().map(|problem| problem.message).collect();
            assert!(
                messages.contains(fault) && messages.is_empty() == fault.is_empty(),
                "{policy}: {messages}"
            );
        }
    }

    #[test]
    fn the_accounts_survive_the_way_through_variables_and_yaml() {
        for (provider, group, policy) in [
            ("aws: { region: eu-west-1 }", "a.b, diskType: gp3", "arn:aws:iam::aws:policy/A"),
            ("azure: { region: westus2 }", "Standard_A, diskType: Premium_LRS", "Reader"),
            ("gcp: { project: my-project, region: us-east1 }", "n2d-a", "roles/viewer"),
        ] {
            assert_round_trip(&format!(
                "{{ version: v1, name: demo, provider: {{ {provider} }},
                   nodeGroups: {{ main: {{ role: control-plane, count: 1, taints: [], instanceType: {group} }} }},
                   kubernetes: {{ version: 1.34.3, serviceAccounts: [{{ namespace: apps, name: a.b, policies: ['{policy}'] }}] }} }}"
            ));
        }
    }
}
