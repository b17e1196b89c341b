//! The storage account for scheduled snapshots. It has a resource group of its own, which `iam destroy` leaves alone.

use async_trait::async_trait;
use cctl_config::Config;
use reqwest::Method;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::answers::{Principal, StorageAccount, Unnamed};
use super::api::Api;
use super::kind::{AUTHORIZATION, GROUPS, MANAGED_IDENTITY, STORAGE};
use super::outputs::IDENTITY;
use super::storage::account_id;
use crate::backup_storage::{self, BackupBucket, BackupStorage, name};
use crate::worker::wait_while;
use crate::{Error, Identity, NodeIdentities, Result};

/// Storage Blob Data Contributor.
const ROLE: &str = "ba92f5b4-2d11-453d-a403-e96b0029c9fe";
const CONTAINER: &str = "snapshots";

/// Whether a role is cctl's own grant on a cluster's backups.
pub(super) fn is_own_grant(role: &str, scope: &str) -> bool {
    let scope = scope.to_lowercase();
    role.to_lowercase().ends_with(ROLE)
        && scope.contains("-backups/providers/microsoft.storage/storageaccounts/cctl")
        && scope.ends_with(&format!("backups/blobservices/default/containers/{CONTAINER}"))
}

fn account_name(cluster: &Identity) -> String {
    name(cluster).replace('-', "")
}

#[async_trait]
impl BackupStorage for Api {
    fn backup_bucket(&self, cluster: &Identity) -> BackupBucket {
        BackupBucket {
            url: format!("https://{}.blob.{}/{CONTAINER}", account_name(cluster), self.environment().storage),
            removal: format!("az group delete --name {}", name(cluster)),
        }
    }

    async fn create_backup_bucket(
        &self,
        cluster: &Identity,
        config: &Config,
        identities: &NodeIdentities,
    ) -> Result<()> {
        // Only a group's own `identity` gives workers one that the user has chosen.
        let (identity, workers) = backup_storage::identities(config, identities, [IDENTITY, ""])?;
        backup_storage::check_is_apart(identity, &workers)?;
        let missing =
            || Error::invalid_input(format!("there is no identity {identity}"), "name one that exists");
        let principal = self.get::<Unnamed<Principal>>(identity, MANAGED_IDENTITY.version).await?;
        let principal = principal.ok_or_else(missing)?.properties.principal_id;

        let (group, tags) =
            (self.path(&format!("/resourceGroups/{}", name(cluster))), backup_storage::tags(cluster, config));
        if !self.exists(&group, GROUPS).await? {
            self.send(Method::PUT, &group, GROUPS, &json!({ "location": self.region, "tags": tags })).await?;
        }
        let account = account_id(self, &name(cluster), &account_name(cluster));
        if !self.exists(&account, STORAGE).await? {
            let body = json!({
                "location": self.region,
                "kind": "StorageV2",
                "sku": { "name": "Standard_LRS" },
                "tags": tags,
                "properties": { "allowBlobPublicAccess": false, "minimumTlsVersion": "TLS1_2", "supportsHttpsTrafficOnly": true },
            });
            self.send(Method::PUT, &account, STORAGE, &body).await?;
        }
        let is_pending = || async {
            let found = self.get::<Unnamed<StorageAccount>>(&account, STORAGE).await?;
            Ok(found.is_none_or(|found| found.properties.provisioning_state != "Succeeded"))
        };
        wait_while(format!("Creating {account}"), is_pending).await?;
        let container = format!("{account}/blobServices/default/containers/{CONTAINER}");
        self.send(Method::PUT, &container, STORAGE, &json!({ "properties": { "publicAccess": "None" } }))
            .await?;

        // With the same name each time, a second run finds the first one's assignment.
        let id = uuid::Uuid::from_slice(&Sha256::digest(format!("{container} {principal}"))[..16]);
        let assignment = format!(
            "{container}/providers/Microsoft.Authorization/roleAssignments/{}",
            id.expect("it has 16 bytes")
        );
        if !self.exists(&assignment, AUTHORIZATION).await? {
            let role = self.path(&format!("/providers/Microsoft.Authorization/roleDefinitions/{ROLE}"));
            let properties = json!({ "roleDefinitionId": role, "principalId": principal, "principalType": "ServicePrincipal" });
            self.send(Method::PUT, &assignment, AUTHORIZATION, &json!({ "properties": properties })).await?;
        }
        Ok(())
    }
}
