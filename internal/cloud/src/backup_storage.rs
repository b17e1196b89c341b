//! The bucket for a cluster's scheduled snapshots.
//!
//! It must outlive the cluster, so it is in no state and has no ownership tag: neither the engine nor the sweep
//! can remove it.

use std::collections::BTreeMap;

use async_trait::async_trait;
use cctl_config::Config;
use serde::{Deserialize, Serialize};

use crate::{Error, Identity, NodeIdentities, Result};

#[async_trait]
pub trait BackupStorage: Send + Sync {
    /// It follows from the cluster's uid, and need not exist.
    fn backup_bucket(&self, cluster: &Identity) -> BackupBucket;

    /// Makes that bucket, and opens it to the control plane's identity. It is safe to run again.
    async fn create_backup_bucket(
        &self,
        cluster: &Identity,
        config: &Config,
        identities: &NodeIdentities,
    ) -> Result<()>;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BackupBucket {
    /// Objects are right below it.
    pub url: String,
    /// The command of the cloud's own CLI that deletes it with all that it holds.
    pub removal: String,
}

pub(crate) fn name(cluster: &Identity) -> String {
    format!("cctl-{}-backups", cluster.uid)
}

/// The config's, and one that says whose backups these are.
pub(crate) fn tags(cluster: &Identity, config: &Config) -> BTreeMap<String, String> {
    config.tags.clone().into_iter().chain([("cctl-backups-of".to_owned(), cluster.full_name())]).collect()
}

/// The control plane's identity and the workers' named ones, by the variables that take the cluster's two.
pub(crate) fn identities<'a>(
    config: &'a Config,
    identities: &'a NodeIdentities,
    [control_plane, workers]: [&str; 2],
) -> Result<(&'a String, Vec<&'a String>)> {
    let missing = || Error::invalid_input("the control plane has no identity", "name one in the config");
    let of_groups = config.worker_groups().filter_map(|(_, group)| group.identity.as_ref());
    Ok((
        identities.get(control_plane).ok_or_else(missing)?,
        identities.get(workers).into_iter().chain(of_groups).collect(),
    ))
}

pub(crate) fn check_is_apart(control_plane: &str, workers: &[impl AsRef<str>]) -> Result<()> {
    if workers.iter().any(|worker| worker.as_ref().eq_ignore_ascii_case(control_plane)) {
        return Err(Error::invalid_input(
            "workers run as the control plane's identity, and so could delete the backups",
            "give the workers an identity of their own, or name a bucket and an access key under `backups.s3`",
        ));
    }
    Ok(())
}
