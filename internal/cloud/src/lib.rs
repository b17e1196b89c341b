//! The targets that clusters run on. A target holds all that the lifecycle must not know: its
//! variables, its limits, which resources are precious, and how to find what it made.
//!
//! This crate is internal to cctl and offers no API: anything in it may change in any release.

mod aws;
mod error;
mod found;
mod part;
mod pins;

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use cctl_config::{Config, Flaw};
use cctl_engine::tfvars::Variables;
use cctl_engine::{Address, Change, Migration, Secrets, Source, State};
use serde::{Deserialize, Serialize};

pub use error::{Error, Result};
pub use found::{Found, Removal};
pub use part::{GroupSummary, Part, Purpose};
pub use pins::{Image, Node, Pins};

pub const TARGETS: &[&dyn Target] = &[&aws::Aws];

pub fn target(name: &str) -> Option<&'static dyn Target> {
    TARGETS.iter().copied().find(|target| target.name() == name)
}

/// The rules of the target that a config names.
pub fn check(config: &Config) -> Vec<Flaw> {
    target(config.provider.name()).map(|target| target.check(config)).unwrap_or_default()
}

/// A root module with a state of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stack {
    Cluster,
    Iam,
}

impl Stack {
    pub const ALL: [Self; 2] = [Self::Cluster, Self::Iam];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cluster => "cluster",
            Self::Iam => "iam",
        }
    }
}

/// Who a stack is and where it lives. None of it changes during the stack's life.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Marks all that the stack owns.
    pub uid: String,
    /// The cluster's name, or the prefix of IAM's names.
    pub name: String,
    pub target: String,
    pub account: String,
    pub region: String,
}

impl Identity {
    pub fn full_name(&self) -> String {
        format!("{}-{}", self.name, self.uid)
    }
}

/// The identities that nodes run as, by the name of the cluster's variable that takes each.
pub type NodeIdentities = BTreeMap<String, String>;

/// All that a cluster's variables are made from.
pub struct ClusterInputs<'a> {
    pub config: &'a Config,
    pub identity: &'a Identity,
    pub pins: &'a Pins,
    pub node_identities: &'a NodeIdentities,
    /// The groups that exist already.
    pub started_groups: &'a BTreeSet<String>,
    /// The public SSH key that cctl made, if the config names none.
    pub made_key: Option<&'a str>,
}

/// A required variable whose value only the cloud or the user can give.
pub struct Unset {
    pub name: &'static str,
    pub meaning: &'static str,
}

pub struct Imported {
    /// It may still break a rule of cctl's own.
    pub config: Config,
    /// The keys of the variables file that have no place in it, each with the reason.
    pub left_out: Vec<(String, &'static str)>,
}

/// What can be said of a target without credentials.
#[async_trait]
pub trait Target: Send + Sync {
    fn name(&self) -> &'static str;

    /// The region to suggest: the one that the user's own tools would take, if they name one.
    fn default_region(&self) -> String;

    /// A config that suits a first cluster.
    fn starter(&self, name: &str, region: &str, image: Option<&str>) -> Config;

    /// The target's limits, and those of each name that its templates derive.
    fn check(&self, config: &Config) -> Vec<Flaw>;

    fn check_iam(&self, region: &str, prefix: &str) -> Result<()>;

    fn region<'a>(&self, config: &'a Config) -> &'a str;

    /// The identities that a config names, in place of those from `iam create`.
    fn named_identities(&self, config: &Config) -> Option<NodeIdentities>;

    /// The identities that an IAM stack made.
    fn made_identities(&self, iam: &State) -> Option<NodeIdentities>;

    fn cluster_source(&self, inputs: &ClusterInputs) -> Result<Source>;

    /// The module for a cluster that does not exist yet, and the variables that it leaves unset.
    fn offline_source(
        &self,
        config: &Config,
        node_identities: Option<&NodeIdentities>,
    ) -> Result<(Source, Vec<Unset>)>;

    /// The config that a variables file amounts to.
    fn config_from(&self, variables: &Variables) -> Result<Imported>;

    fn iam_source(&self, identity: &Identity, tags: &BTreeMap<String, String>) -> Result<Source>;

    /// All that were ever released for this stack, oldest first.
    fn migrations(&self, _stack: Stack) -> &[Migration] {
        &[]
    }

    fn part(&self, address: &Address) -> Part;

    /// What must be replaced too when this resource is, because its creation never finished.
    fn replaced_with(&self, _tainted: &Address) -> Option<Address> {
        None
    }

    /// What an update in place does to running nodes, where that is not what it looks like.
    fn effect(&self, change: &Change) -> Option<&'static str>;

    /// Whether an attribute only repeats another one, and so would clutter a diff.
    fn is_echo(&self, attribute: &str) -> bool;

    /// The node groups that a cluster's state holds.
    fn node_groups(&self, cluster: &State) -> BTreeMap<String, GroupSummary>;

    /// The next step for a common error of the provider or the cloud.
    fn advice(&self, error: &str) -> Option<&'static str>;

    /// Whether an error of the provider is one of eventual consistency, which a new try may mend.
    fn is_passing(&self, error: &str) -> bool;

    /// Finds the credentials that the engine will use, and whose they are. `secrets` learns them.
    async fn connect(&self, region: &str, secrets: &Secrets) -> Result<Box<dyn Cloud>>;
}

/// One region of one account.
#[async_trait]
pub trait Cloud: Send + Sync {
    fn account(&self) -> &str;

    /// The pins for a config: those in `pinned` that still hold, and the rest looked up.
    async fn pin(&self, config: &Config, pinned: Option<&Pins>) -> Result<Pins>;

    /// All that bears a stack's mark, in an order in which it can be removed.
    async fn find(&self, stack: Stack, identity: &Identity) -> Result<Vec<Found>>;

    /// Starts to remove something that `find` gave. It is no error if that is already gone.
    async fn remove(&self, found: &Found) -> Result<()>;

    /// The nodes, of any cluster, that run as one of these identities.
    async fn nodes_using(&self, identities: &NodeIdentities) -> Result<Vec<String>>;
}
