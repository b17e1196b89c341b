//! What a cluster's variables are made from.

use std::collections::BTreeSet;
use std::fmt;

use cctl_config::Config;
use serde::{Deserialize, Serialize};

use crate::{Identity, NodeIdentities, Pins};

/// All that a cluster's variables are made from.
pub struct ClusterInputs<'a> {
    pub config: &'a Config,
    /// `None` if they are not made yet, or the target has none.
    pub node_identities: Option<&'a NodeIdentities>,
    /// `None` for the export of a cluster that does not exist yet.
    pub decided: Option<Decided<'a>>,
}

/// What only a run with credentials can say.
#[derive(Clone, Copy)]
pub struct Decided<'a> {
    pub identity: &'a Identity,
    /// The scope that this run connected with. A removal has the config as it was last applied.
    pub scope: Option<&'a str>,
    pub pins: &'a Pins,
    /// The autoscaled groups that exist already.
    pub started_groups: &'a BTreeSet<String>,
    /// The public SSH key that cctl made, if the config names none.
    pub made_key: Option<&'a str>,
    /// `None` without Kubernetes.
    pub node_credentials: Option<&'a NodeCredentials>,
    /// The Kubernetes of new workers, while the control plane is on its way to the config's.
    pub worker_version: Option<&'a str>,
    /// Whether cctl brings kubeadm's settings to the nodes itself, so that the templates do not get them.
    pub has_node_settings: bool,
    /// Whether the state has the resources of a service accounts' issuer.
    pub has_issuer: bool,
}

impl ClusterInputs<'_> {
    /// A group's zones, as far as they are known.
    pub(crate) fn zones(&self, group: &cctl_config::NodeGroup) -> Vec<String> {
        match self.decided {
            Some(decided) => decided.pins.zones(self.config, group),
            None if group.zones.is_empty() => self.control_plane().zones.clone(),
            None => group.zones.clone(),
        }
    }

    pub(crate) fn control_plane(&self) -> &cctl_config::NodeGroup {
        self.config.control_plane().1
    }

    /// The pinned image, or else the one that the config names.
    pub(crate) fn image(&self, named: Option<&str>) -> Option<String> {
        let pinned = self.decided.map(|decided| decided.pins.image(self.config).id.as_str());
        pinned.or(named).map(str::to_owned)
    }
}

/// What user-data holds to join the cluster and to be recognised. None of it is a private key.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeCredentials {
    /// `sha256:HEX` of the CA's public key.
    pub ca_hash: String,
    pub join_token: String,
    /// The secrets with which nodes of each role vouch for their SSH host keys.
    pub control_plane_proof: String,
    pub worker_proof: String,
}

impl fmt::Debug for NodeCredentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NodeCredentials").field("ca_hash", &self.ca_hash).finish_non_exhaustive()
    }
}
