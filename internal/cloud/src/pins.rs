//! What is decided once for a cluster and then kept, so that no later look-up moves a node.

use std::collections::{BTreeMap, BTreeSet};

use cctl_config::{Config, NodeGroup, Role};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pins {
    pub image: Image,
    /// The zones for groups that name none, best first.
    pub default_zones: Vec<String>,
    /// The zones that have a network. One that no group uses any more stays, since nodes may still
    /// run in it, and the engine would remove its NAT gateway before it moves anything out.
    pub network_zones: BTreeSet<String>,
    /// The stable id in each group's cloud names, by the group's key.
    pub group_ids: BTreeMap<String, String>,
    /// The control-plane nodes, by `GROUP-INDEX`.
    pub nodes: BTreeMap<String, Node>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    pub id: String,
    pub architecture: String,
    pub root_device: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub zone: String,
    pub image: String,
}

impl Pins {
    /// Gives each group its id and each control-plane node its place, keeping the earlier ones.
    pub fn new(config: &Config, image: Image, default_zones: Vec<String>, earlier: Option<&Self>) -> Self {
        let network_zones = earlier.map(|earlier| earlier.network_zones.clone()).unwrap_or_default();
        let mut pins =
            Self { image, default_zones, network_zones, group_ids: BTreeMap::new(), nodes: BTreeMap::new() };
        pins.group_ids = earlier.map(|earlier| earlier.group_ids.clone()).unwrap_or_default();
        pins.group_ids.retain(|key, _| config.node_groups.contains_key(key));
        for (key, group) in &config.node_groups {
            if !pins.group_ids.contains_key(key) {
                let id = pins.unused_id(key);
                pins.group_ids.insert(key.clone(), id);
            }
            if group.role == Role::ControlPlane {
                pins.place(key, group.count, pins.zones(config, group), earlier);
            }
        }
        pins.network_zones.extend(pins.zones_in_use(config));
        pins
    }

    pub fn zones_in_use(&self, config: &Config) -> BTreeSet<String> {
        let workers = config.node_groups.values().filter(|group| group.role == Role::Worker);
        workers
            .flat_map(|group| self.zones(config, group))
            .chain(self.nodes.values().map(|node| node.zone.clone()))
            .collect()
    }

    /// A group's zones. Without a choice, a single control-plane node means a single zone, since
    /// each further zone costs a NAT gateway and would not keep the cluster up.
    pub fn zones(&self, config: &Config, group: &NodeGroup) -> Vec<String> {
        if !group.zones.is_empty() {
            return group.zones.clone();
        }
        let control_plane = config.node_groups.values().find(|group| group.role == Role::ControlPlane);
        match control_plane {
            Some(group) if group.zones.is_empty() => {
                self.default_zones.iter().take(group.count as usize).cloned().collect()
            }
            Some(group) => group.zones.clone(),
            None => Vec::new(),
        }
    }

    /// The first try is the one that the templates make for a group without an id.
    fn unused_id(&self, key: &str) -> String {
        let mut hash = Sha256::digest(key);
        loop {
            let id: String = hash[..3].iter().map(|byte| format!("{byte:02x}")).collect();
            if !self.group_ids.values().any(|taken| *taken == id) {
                return id;
            }
            hash = Sha256::digest(hash);
        }
    }

    fn place(&mut self, group: &str, count: u32, zones: Vec<String>, earlier: Option<&Self>) {
        let mut homeless = Vec::new();
        for key in (0..count).map(|index| format!("{group}-{index}")) {
            match earlier.and_then(|earlier| Some((earlier, earlier.nodes.get(&key)?))) {
                Some((earlier, node)) if zones.contains(&node.zone) => {
                    let image = if earlier.image == self.image { &node.image } else { &self.image.id };
                    self.nodes.insert(key, Node { zone: node.zone.clone(), image: image.clone() });
                }
                _ => homeless.push(key),
            }
        }
        for key in homeless {
            let load = |zone: &&String| self.nodes.values().filter(|node| node.zone == **zone).count();
            let zone = zones.iter().min_by_key(load).cloned().unwrap_or_default();
            self.nodes.insert(key, Node { zone, image: self.image.id.clone() });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pin(control_plane: &str, earlier: Option<&Pins>) -> Pins {
        let text = format!(
            "{{ version: v1, name: a, provider: {{ aws: {{ region: r }} }},
               nodeGroups: {{ cp: {{ role: control-plane, instanceType: t, {control_plane} }} }} }}"
        );
        let config = cctl_config::parse(text.as_bytes(), &|_| Vec::new()).unwrap();
        let image = Image { id: "i".into(), architecture: "x".into(), root_device: "d".into() };
        Pins::new(&config, image, ["a", "b", "c"].map(String::from).into(), earlier)
    }

    fn zones(pins: &Pins) -> String {
        pins.nodes.values().map(|node| node.zone.as_str()).collect()
    }

    #[test]
    fn nodes_spread_over_zones_and_move_only_when_their_zone_is_dropped() {
        let three = pin("count: 3", None);
        assert_eq!(zones(&pin("count: 1", None)), "a");
        assert_eq!(zones(&three), "abc");
        assert_eq!(zones(&pin("count: 5", Some(&three))), "abcab");
        assert_eq!(zones(&pin("count: 3, zones: [d, c, b, a]", Some(&three))), "abc");
        assert_eq!(zones(&pin("count: 3, zones: [b, c, d]", Some(&three))), "dbc");
        assert_eq!(pin("count: 1", Some(&three)).network_zones, three.network_zones);
    }

    #[test]
    fn a_group_keeps_its_recorded_id_and_no_other_gets_it() {
        let mut earlier = pin("count: 1", None);
        let first_try = earlier.group_ids["cp"].clone();
        assert_ne!(earlier.unused_id("cp"), first_try);
        earlier.group_ids.insert("cp".into(), "abcdef".into());
        assert_eq!(pin("count: 3", Some(&earlier)).group_ids["cp"], "abcdef");
    }
}
