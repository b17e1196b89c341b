//! What a resource means to the cluster.

use std::collections::BTreeSet;
use std::fmt;

use cctl_config::Role;
use cctl_engine::Address;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub purpose: Purpose,
    /// The node group that it belongs to.
    pub group: Option<String>,
    /// What would be lost with it, if it is precious.
    pub precious: Option<&'static str>,
}

/// The group of a resource whose key is a node's `GROUP-INDEX`, or `GROUP-INDEX/WORD`.
pub(crate) fn group_of_node(address: &Address) -> Option<&str> {
    Some(address.key()?.rsplit_once('-')?.0)
}

/// In the order in which a diff shows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    ControlPlane,
    Workers,
    LoadBalancer,
    Network,
    Firewall,
    Storage,
    Identity,
    Other,
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::ControlPlane => "Control plane",
            Self::Workers => "Workers",
            Self::LoadBalancer => "Load balancer",
            Self::Network => "Network",
            Self::Firewall => "Firewall",
            Self::Storage => "Storage",
            Self::Identity => "Identities",
            Self::Other => "Other",
        })
    }
}

/// A node group as a state records it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupSummary {
    pub role: Role,
    pub count: u64,
    pub instance_type: String,
    pub zones: BTreeSet<String>,
}
