//! What cctl sees of a cluster at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use cctl_cloud::{NodeId, Worker};
use jiff::Timestamp;

#[derive(Debug, Default)]
pub struct Observed {
    /// The control plane's machines, with their addresses, as the state has them.
    pub machines: BTreeMap<NodeId, Ipv4Addr>,
    /// As the cloud lists them. Only a roll asks for them.
    pub workers: Vec<Worker>,
    pub api: ApiState,
}

#[derive(Debug, Default)]
pub enum ApiState {
    /// No control-plane node could be reached, or none was asked.
    #[default]
    Unknown,
    /// A node was reached, and none has a ready API server.
    Down,
    Up(ClusterView),
}

/// What the Kubernetes API says.
#[derive(Debug, Default)]
pub struct ClusterView {
    /// The newest Node at each address.
    pub nodes: BTreeMap<Ipv4Addr, NodeView>,
    pub volumes: Vec<VolumeView>,
}

#[derive(Clone, Debug)]
pub struct NodeView {
    pub name: String,
    pub group: Option<String>,
    /// Its label `topology.kubernetes.io/zone`.
    pub zone: Option<String>,
    /// The kubelet's.
    pub version: String,
    /// A worker's label `cctl/revision`.
    pub revision: Option<String>,
    /// The keys of the taints that keep pods away.
    pub taints: BTreeSet<String>,
    pub is_ready: bool,
    pub is_cordoned: bool,
    /// Whether cctl keeps the cluster autoscaler from removing it.
    pub is_held: bool,
    pub created: Timestamp,
}

/// A PersistentVolume that only some nodes can mount.
#[derive(Clone, Debug)]
pub struct VolumeView {
    pub name: String,
    pub claim: String,
    /// Whether its data is on a node's own disk. Otherwise it is tied to a zone.
    pub is_local: bool,
    pub nodes: BTreeSet<Ipv4Addr>,
}

impl ClusterView {
    pub fn node_of(&self, worker: &Worker) -> Option<&NodeView> {
        self.nodes.get(&worker.address?)
    }
}
