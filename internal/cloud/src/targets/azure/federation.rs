//! Workload identity: a container with the issuer's documents, and a managed identity for each account.

use std::collections::BTreeMap;

use async_trait::async_trait;
use cctl_config::{Config, Violation};
use cctl_engine::State;
use serde::Deserialize;
use serde_json::json;

use super::api::Api;
use super::resource::{is_subscription, segment};
use super::shared_key::{self, Blob};
use crate::federation::{self, Federation, KEYS_PATH, PodLogin};
use crate::groups::Fault;
use crate::limits::only;
use crate::{Found, Identity, Result};

#[derive(Deserialize)]
struct Output {
    /// The container's URL, with a closing slash.
    issuer: String,
    /// Its resource id.
    storage_account: String,
    tenant_id: String,
    /// The client id of each account's identity.
    accounts: BTreeMap<String, String>,
}

#[async_trait]
impl Federation for Api {
    fn issuer(&self, cluster: &Identity) -> Option<String> {
        Some(format!("https://cctl{}issuer.blob.{}/issuer/", cluster.uid, self.environment().storage))
    }

    /// Every cluster's user may read the whole subscription, so `Cloud::find` has it all.
    async fn find(&self, _: &Identity) -> Result<Vec<Found>> {
        Ok(Vec::new())
    }

    async fn publish(&self, _: &Identity, cluster: &State, keys: &str) -> Result<()> {
        let Output { issuer, storage_account, .. } = federation::output(cluster)?;
        let discovery = json!({
            "issuer": issuer,
            "jwks_uri": format!("{issuer}{KEYS_PATH}"),
            "response_types_supported": ["id_token"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256"],
        });
        let key = shared_key::account_key(self, &storage_account, &self.secrets).await?;
        for (path, content) in
            [(KEYS_PATH, keys), (".well-known/openid-configuration", &discovery.to_string())]
        {
            let blob =
                Blob { account: segment(&storage_account, 8), key: &key, url: &format!("{issuer}{path}") };
            blob.put_json(&self.rest, content).await?;
        }
        Ok(())
    }

    fn logins(&self, cluster: &State) -> Result<Vec<PodLogin>> {
        let Output { tenant_id, accounts, .. } = federation::output(cluster)?;
        let login = |(account, client_id)| PodLogin {
            account,
            audience: "api://AzureADTokenExchange".into(),
            environment: vec![
                ("AZURE_CLIENT_ID", client_id),
                ("AZURE_TENANT_ID", tenant_id.clone()),
                ("AZURE_FEDERATED_TOKEN_FILE", federation::token_path()),
                ("AZURE_AUTHORITY_HOST", format!("{}/", self.environment().login)),
            ],
            settings: None,
        };
        Ok(accounts.into_iter().map(login).collect())
    }
}

pub(super) fn check(config: &Config) -> Vec<Violation> {
    federation::check_policies(config, policy_fault)
}

pub(super) fn policy_fault(policy: &str) -> Fault {
    let (role, scope) = policy.split_once('@').map_or((policy, None), |(role, scope)| (role, Some(scope)));
    let is_scope = |scope: &str| {
        scope.starts_with("/subscriptions/")
            && is_subscription(segment(scope, 2))
            && !scope.ends_with('/')
            && only(scope, 1..=1000, |c| c.is_alphanumeric() || "/._-()$".contains(c))
    };
    match scope {
        // The provider puts the name between single quotes.
        _ if !only(role, 1..=512, |c| !c.is_control() && c != '\'') || role.trim() != role => Some((
            "this is not a role's name",
            "use a name that `az role definition list` shows as `roleName`",
        )),
        Some(scope) if !is_scope(scope) => Some((
            "what follows the @ is not a scope",
            "use the id of a subscription, a resource group or a resource",
        )),
        // The cluster's own group holds its nodes and the issuer's keys.
        None if !role.ends_with("Reader") => Some((
            "a role that does more than read needs a scope",
            "write ROLE@/subscriptions/ID/resourceGroups/…",
        )),
        _ => None,
    }
}
