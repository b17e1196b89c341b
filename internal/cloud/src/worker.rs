//! The workers that a cluster has at one moment.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use cctl_engine::State;
use serde::Deserialize;

use crate::{ClusterOutputs, NodeOutputs};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Worker {
    /// The config's key.
    pub group: String,
    pub id: String,
    /// Its private address. `None` while it has none.
    pub address: Option<Ipv4Addr>,
    /// Its `GROUP-INDEX`, where workers are single instances.
    pub slot: Option<String>,
    /// Whether it runs, or is about to.
    pub is_up: bool,
}

impl Worker {
    pub(crate) fn new(group: &str, id: &str, address: &str) -> Self {
        Self {
            group: group.to_owned(),
            id: id.to_owned(),
            address: address.parse().ok(),
            slot: None,
            is_up: true,
        }
    }
}

/// Each worker group's key, by its cloud name. A worker's own tags keep a key that has since changed.
pub(crate) fn groups_by_name(cluster: &State) -> BTreeMap<String, String> {
    let groups = ClusterOutputs::read(cluster).map(|outputs| outputs.worker_groups).unwrap_or_default();
    groups.into_iter().map(|(key, name)| (name, key)).collect()
}

/// On a target without scaling groups: the workers that the templates made, if `is_up` takes their id.
pub(crate) fn recorded(cluster: &State, is_up: impl Fn(&str) -> bool) -> Vec<Worker> {
    #[derive(Deserialize)]
    struct Outputs {
        worker_nodes: BTreeMap<String, NodeOutputs>,
    }
    let nodes = cluster.typed_outputs::<Outputs>().map(|outputs| outputs.worker_nodes).unwrap_or_default();
    let up = nodes.values().filter(|node| is_up(&node.id));
    up.map(|node| Worker::new(&node.group, &node.id, &node.address)).collect()
}
