//! The identities that nodes run as.

use std::collections::{BTreeMap, BTreeSet};

use cctl_config::Config;
use cctl_engine::{Address, Source, State};
use serde::{Deserialize, Serialize};

use crate::{Identity, Place, Result};

/// By the name of the cluster's variable that takes each.
pub type NodeIdentities = BTreeMap<String, String>;

/// What the identities are to be like, besides a place and a prefix. The first two are flags of `iam create`,
/// each of which needs a `Feature`. The isolation comes from the cloud, and the others from the config.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IamOptions {
    pub resource_group: Option<String>,
    pub has_key: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permissions_boundary: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Whether the control plane may resize worker groups, for the cluster autoscaler.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_autoscaler: bool,
    /// Whether the control plane may replace workers, for `autoRepair`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_auto_repair: bool,
    #[serde(default, skip_serializing_if = "Isolation::is_empty")]
    pub isolation: Box<Isolation>,
}

/// The clusters that the identities keep from other clusters' resources. A cluster is given by its full name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Isolation {
    /// They share the identities, and so reach each other's resources.
    pub clusters: BTreeSet<String>,
    /// The ids of the networks that have one of those clusters to themselves.
    pub networks: BTreeSet<String>,
    /// The ids of the control-plane machines of the clusters in other networks.
    pub machines: BTreeSet<String>,
    /// Other clusters whose volumes stay within reach.
    pub volume_owners: BTreeSet<String>,
    /// The clusters that use the identities too, and for which a policy has no room.
    pub left_out: BTreeSet<String>,
}

impl Isolation {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

pub trait Iam: Send + Sync {
    fn check(&self, place: &Place, prefix: &str, options: &IamOptions) -> Result<()>;

    /// The identities that a config names, in place of those from `iam create`.
    fn named(&self, config: &Config) -> Option<NodeIdentities>;

    /// Sets the options that come from the target's own keys in the config.
    fn configure(&self, _options: &mut IamOptions, _config: &Config) {}

    /// The identities that an IAM stack made.
    fn made(&self, iam: &State) -> Option<NodeIdentities>;

    /// Names of the right form, with which a cluster can be planned before its identities exist.
    fn placeholders(&self, name: &str, account: &str) -> NodeIdentities;

    fn source(
        &self,
        identity: &Identity,
        tags: &BTreeMap<String, String>,
        options: &IamOptions,
    ) -> Result<Source>;

    /// The one resource that `IamOptions::isolation` shapes. `None` where the identities need no isolation,
    /// or have none.
    fn isolation_policy(&self) -> Option<Address> {
        None
    }

    /// The content of a key file, if the stack was asked to make a key.
    fn key(&self, _iam: &State) -> Option<Vec<u8>> {
        None
    }
}
