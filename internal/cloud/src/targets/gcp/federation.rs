//! Workload identity: a pool whose provider holds the cluster's keys, and roles for its principals.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use cctl_config::{Config, Violation};
use cctl_engine::{Address, Import, State};
use serde::Deserialize;
use serde_json::json;

use super::answers::{IamOperation, PoolResource};
use super::api::Api;
use super::ownership_tag::{self, OwnershipTag};
use super::service::IAM;
use super::{find, identities, kind};
use crate::federation::{self, Federation, PodLogin, SETTINGS_FILE, TOKEN_FOLDER};
use crate::groups::Fault;
use crate::limits::only;
use crate::{Error, Found, Identity, Removal, Result};

const LOOKS: u32 = 60;
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct Output {
    /// Its full name, which has the project's number.
    provider: String,
    /// Each account's principal.
    accounts: BTreeMap<String, String>,
}

#[async_trait]
impl Federation for Api {
    fn issuer(&self, _: &Identity) -> Option<String> {
        None
    }

    /// A binding outlives its pool, and so goes first.
    async fn find(&self, cluster: &Identity) -> Result<Vec<Found>> {
        let (pool, mut all) = (pool(self, cluster), bindings(self, cluster).await?);
        for (kind, path, removal) in [
            (kind::POOL_PROVIDER, provider(self, cluster), Removal::Indirect),
            (kind::POOL, pool, Removal::Direct),
        ] {
            // Google lists what is deleted for 30 days.
            let live = self.get::<PoolResource>(IAM, &path).await?.filter(|own| own.state != "DELETED");
            let description = live.and_then(|own| own.description);
            if OwnershipTag::new(cluster).is_in_description(description.as_deref()) {
                all.push(find::new(kind, path, ownership_tag::address(description.as_deref()), removal));
            }
        }
        Ok(all)
    }

    async fn publish(&self, identity: &Identity, _: &State, keys: &str) -> Result<()> {
        let path = format!("{}?updateMask=oidc.jwks_json", provider(self, identity));
        let mut operation: IamOperation =
            self.patch(IAM, &path, &json!({ "oidc": { "jwksJson": keys } })).await?;
        for _ in 0..LOOKS {
            if operation.done {
                break;
            }
            tokio::time::sleep(PAUSE).await;
            operation = self.get(IAM, &operation.name).await?.unwrap_or(operation);
        }
        let (reason, is_transient) = match operation.error {
            Some(error) => (error.message, false),
            None if operation.done => return Ok(()),
            None => ("Google has not finished it in time".to_owned(), true),
        };
        Err(Error::Call {
            call: "Giving the cluster's keys to its workload identity pool".into(),
            reason,
            is_transient,
        })
    }

    fn logins(&self, cluster: &State) -> Result<Vec<PodLogin>> {
        let Output { provider, accounts } = federation::output(cluster)?;
        let settings = json!({
            "type": "external_account",
            "audience": format!("//iam.googleapis.com/{provider}"),
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": "https://sts.googleapis.com/v1/token",
            "credential_source": { "file": federation::token_path(), "format": { "type": "text" } },
        });
        let file = format!("{TOKEN_FOLDER}/{SETTINGS_FILE}");
        let login = |account| PodLogin {
            account,
            audience: format!("https://iam.googleapis.com/{provider}"),
            environment: vec![
                ("GOOGLE_APPLICATION_CREDENTIALS", file.clone()),
                ("CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE", file.clone()),
                ("GOOGLE_CLOUD_PROJECT", self.project.clone()),
            ],
            settings: Some(settings.to_string()),
        };
        Ok(accounts.into_keys().map(login).collect())
    }
}

pub(super) fn check(config: &Config) -> Vec<Violation> {
    federation::check_policies(config, policy_fault)
}

pub(super) fn policy_fault(role: &str) -> Fault {
    let hint = "use a role's full name, such as roles/storage.objectViewer or projects/PROJECT/roles/NAME";
    (!is_role(role)).then_some(("this is not a role", hint))
}

fn is_role(role: &str) -> bool {
    let is_word = |word: &str| only(word, 1..=128, |c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let parts: Vec<_> = role.split('/').collect();
    matches!(parts[..], ["roles", _] | ["projects" | "organizations", _, "roles", _])
        && parts.into_iter().all(is_word)
}

fn pool(api: &Api, cluster: &Identity) -> String {
    api.path(&format!("locations/global/workloadIdentityPools/cctl-{}", cluster.uid))
}

fn provider(api: &Api, cluster: &Identity) -> String {
    format!("{}/providers/kubernetes", pool(api, cluster))
}

/// The roles on the project of the pool's principals. The templates' have no condition.
async fn bindings(api: &Api, cluster: &Identity) -> Result<Vec<Found>> {
    let (in_pool, mut all) = (format!("/workloadIdentityPools/cctl-{}/", cluster.uid), Vec::new());
    for binding in identities::policy(api).await?.bindings {
        let (role, is_plain) = (&binding.role, binding.condition("expression").is_none());
        for member in binding.members.iter().filter(|member| member.contains(&in_pool)) {
            let account = member
                .split_once("/subject/system:serviceaccount:")
                .map(|(_, account)| account.replace(':', "/"));
            let is_adopted = |account: &String| {
                is_plain
                    && is_role(role)
                    && member.starts_with("principal://")
                    && only(account, 1..=128, |c| c.is_ascii_alphanumeric() || "./-".contains(c))
            };
            let import = |account| Import {
                address: Address::keyed(
                    "google_project_iam_member.service_accounts",
                    &format!("{account}/{role}"),
                ),
                id: format!("{} {role} {member}", api.project),
            };
            let (id, adoption) =
                (identities::binding_id(api, role, member), account.filter(is_adopted).map(import));
            all.push(Found { kind: kind::BINDING, id, adoption, removal: Removal::Direct });
        }
    }
    Ok(all)
}
