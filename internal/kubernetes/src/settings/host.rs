//! The settings of a node's operating system. They restart no pod and no kubelet, so all nodes can get them at once.

use std::collections::{BTreeMap, BTreeSet};

use cctl_config::{Config, Kubernetes};
use serde::{Deserialize, Serialize};

use super::{Outbound, Upkeep};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HostSettings {
    pub image_mirrors: BTreeMap<String, String>,
    /// As lines of `authorized_keys`.
    pub ssh_keys: BTreeSet<String>,
    /// Whether a node refuses the other keys that it has had from cctl, by user-data or since.
    pub revokes_other_keys: bool,
    /// Whether the control plane calls a worker back before it admits it.
    #[serde(default)]
    pub calls_back: bool,
    /// Whether a spot node drains itself when the cloud announces its end. `new` leaves it off.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub drains_spot_nodes: bool,
    /// `new` leaves it off.
    #[serde(default, skip_serializing_if = "Upkeep::is_off")]
    pub upkeep: Upkeep,
    #[serde(default)]
    pub outbound: Outbound,
}

impl HostSettings {
    pub fn new<'a>(
        kubernetes: &Kubernetes,
        ssh_keys: impl Iterator<Item = &'a str>,
        outbound: Outbound,
    ) -> Self {
        Self {
            image_mirrors: kubernetes.mirrors.images.clone(),
            ssh_keys: ssh_keys.map(str::to_owned).collect(),
            revokes_other_keys: true,
            calls_back: true,
            drains_spot_nodes: false,
            upkeep: Upkeep::default(),
            outbound,
        }
    }

    /// `generation` is the one that the cluster was created with. An older one may have a handler of its own.
    pub fn with_spot_nodes_of(self, config: &Config, generation: u32) -> Self {
        let groups = || config.node_groups.values();
        let is_default = generation >= 2 || groups().any(|group| !group.instance_types.is_empty());
        let is_wanted = config.kubernetes.as_ref().and_then(|own| own.drain_spot_nodes).unwrap_or(is_default);
        Self { drains_spot_nodes: is_wanted && groups().any(|group| group.spot), ..self }
    }

    pub fn with_upkeep(self, upkeep: Upkeep) -> Self {
        Self { upkeep, ..self }
    }

    /// All of `wanted` that can lock nobody out: the old keys stay beside the new ones.
    pub fn widened_to(&self, wanted: &Self) -> Self {
        Self {
            ssh_keys: wanted.ssh_keys.iter().chain(self.keys_not_in(wanted)).cloned().collect(),
            revokes_other_keys: self.revokes_other_keys,
            ..wanted.clone()
        }
    }

    /// A key with another comment is the same key.
    pub fn keys_not_in<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a String> {
        let is_same = |a: &str, b: &str| a.split_whitespace().take(2).eq(b.split_whitespace().take(2));
        self.ssh_keys.iter().filter(move |key| !other.ssh_keys.iter().any(|theirs| is_same(key, theirs)))
    }
}
