//! The bucket for scheduled snapshots. Its own policy admits the control plane, so no role has to change.

use async_trait::async_trait;
use cctl_config::Config;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::api::Api;
use super::outputs::{CONTROL_PLANE, WORKERS};
use super::service::STORAGE;
use crate::backup_storage::{self, BackupBucket, BackupStorage, name};
use crate::{Error, Identity, NodeIdentities, Result};

const ROLE: &str = "roles/storage.objectUser";

#[async_trait]
impl BackupStorage for Api {
    fn backup_bucket(&self, cluster: &Identity) -> BackupBucket {
        BackupBucket {
            url: format!("https://storage.googleapis.com/{}", name(cluster)),
            removal: format!("gcloud storage rm --recursive gs://{}", name(cluster)),
        }
    }

    async fn create_backup_bucket(
        &self,
        cluster: &Identity,
        config: &Config,
        identities: &NodeIdentities,
    ) -> Result<()> {
        let (account, workers) = backup_storage::identities(config, identities, [CONTROL_PLANE, WORKERS])?;
        backup_storage::check_is_apart(account, &workers)?;
        let name = name(cluster);
        if !self.exists(STORAGE, &format!("b/{name}")).await? {
            let bucket = json!({
                "name": name,
                "location": self.region,
                "labels": backup_storage::tags(cluster, config),
                "iamConfiguration": { "uniformBucketLevelAccess": { "enabled": true }, "publicAccessPrevention": "enforced" },
            });
            self.post::<IgnoredAny>(STORAGE, &format!("b?project={}", self.project), &bucket).await?;
        }

        let path = format!("b/{name}/iam");
        let policy = self.get::<Value>(STORAGE, &format!("{path}?optionsRequestedPolicyVersion=3")).await?;
        let mut policy = policy
            .filter(Value::is_object)
            .ok_or_else(|| Error::unexpected_answer(&path, "it is no policy"))?;
        let mut bindings = policy["bindings"].as_array().cloned().unwrap_or_default();
        let member = json!(format!("serviceAccount:{account}"));
        let admits = |binding: &Value| {
            binding["role"] == ROLE && binding["members"].as_array().is_some_and(|all| all.contains(&member))
        };
        if !bindings.iter().any(admits) {
            bindings.push(json!({ "role": ROLE, "members": [member] }));
            // Its `etag` keeps this from undoing another's change.
            policy["bindings"] = bindings.into();
            self.put::<IgnoredAny>(STORAGE, &path, &policy).await?;
        }
        Ok(())
    }
}
