//! Scheduled snapshots: what the control plane is told to take, and what it reports.

mod keys;
mod programs;
mod reports;
mod schedule;

use std::collections::BTreeSet;

use cctl_cloud::{BackupBucket, Identity};
use cctl_config::Backups;
use serde::{Deserialize, Serialize};

pub use self::keys::BackupKeys;
pub(crate) use self::programs::install_programs;
pub use self::reports::{BackupListing, BackupStatus};
pub(crate) use self::schedule::hand_on_secret;
pub use self::schedule::secret_access_key;

/// Where a node has its schedule, the secret access key, and a copy of the record for `cctl attach`.
const SETTINGS: &str = "/etc/cctl/backups";
const PROGRAMS: &str = "/usr/local/lib/cctl-backup";
const FOLDER: &str = "/var/lib/cctl/backups";

/// None of it is secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackupRecord {
    /// The public half of the key that cctl made because it could decrypt with no other.
    pub made_key: Option<String>,
    /// The one that cctl made. It stays on record when the config names another place, since it is still billed.
    pub bucket: Option<BackupBucket>,
    /// What the key and the bucket are ready for.
    pub prepared: Option<BackupSettings>,
    /// Whether every control-plane node has that.
    pub is_delivered: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BackupSettings {
    pub config: Backups,
    /// The config's and the nodes' SSH keys, without comments.
    pub recipients: BTreeSet<String>,
    /// The nodes' identities, which the bucket's policy names.
    pub identities: BTreeSet<String>,
}

impl BackupRecord {
    /// The URL of the bucket that snapshots go to. `None` if they stay on the nodes.
    fn bucket_url(&self) -> Option<String> {
        let config = &self.prepared.as_ref()?.config;
        match &config.s3 {
            Some(s3) => Some(format!("{}/{}", s3.endpoint.trim_end_matches('/'), s3.bucket)),
            None => Some(self.bucket.as_ref().filter(|_| config.wants_own_bucket())?.url.clone()),
        }
    }

    /// The same for the cluster's own folder in that bucket.
    pub fn folder_url(&self, cluster: &Identity) -> Option<String> {
        Some(format!("{}/{}/", self.bucket_url()?, cluster.full_name()))
    }

    /// `None` unless snapshots are scheduled.
    pub fn schedule(&self) -> Option<&Backups> {
        self.prepared.as_ref().map(|prepared| &prepared.config).filter(|config| config.enabled)
    }

    /// Whether someone is known to have a key for a snapshot that is encrypted to these, and to `made_key`.
    pub fn is_proven_for(&self, recipients: &BTreeSet<String>) -> bool {
        self.made_key.is_some()
            || self.prepared.as_ref().is_some_and(|prepared| prepared.recipients.is_subset(recipients))
    }
}
