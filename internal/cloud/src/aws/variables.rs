//! The variables of the AWS templates.

use std::collections::{BTreeMap, BTreeSet};

use cctl_config::{Config, Role};
use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use super::{outputs, settings};
use crate::{ClusterInputs, Identity, Node, NodeIdentities, Unset};

/// What is `None` has a default in the template, or is named by `unset`.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ClusterVariables {
    pub name: String,
    pub uid: Option<String>,
    pub description: Option<String>,
    pub account_id: Option<String>,
    pub region: String,
    pub zone: Option<String>,
    pub network_zones: Option<BTreeSet<String>>,
    pub ami: Option<String>,
    pub root_device_name: Option<String>,
    pub iam_instance_profile_control_plane: Option<String>,
    pub iam_instance_profile_worker_nodes: Option<String>,
    pub enable_snp: Option<bool>,
    pub debug: Option<bool>,
    pub custom_endpoint: Option<String>,
    pub internal_load_balancer: Option<bool>,
    pub cidr: Option<Ipv4Net>,
    pub api_source_ranges: Option<Vec<Ipv4Net>>,
    pub ssh_source_ranges: Option<Vec<Ipv4Net>>,
    pub ssh_public_keys: Option<Vec<String>>,
    pub tags: Option<BTreeMap<String, String>>,
    pub node_groups: BTreeMap<String, NodeGroup>,
    pub control_plane_nodes: Option<BTreeMap<String, Node>>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct NodeGroup {
    pub id: Option<String>,
    pub role: Role,
    pub initial_count: u32,
    pub autoscaling: Option<Autoscaling>,
    pub zone: Option<String>,
    pub zones: Option<Vec<String>>,
    pub instance_type: String,
    pub disk_size: u32,
    pub disk_type: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Autoscaling {
    pub min: u32,
    pub max: u32,
    started: Option<bool>,
}

impl ClusterVariables {
    /// All that the config alone decides.
    pub fn from_config(config: &Config, node_identities: Option<&NodeIdentities>) -> Self {
        let (aws, network) = (settings(config), &config.network);
        let profiles = node_identities.map(outputs::Iam::from);
        let control_plane = config.node_groups.values().find(|group| group.role == Role::ControlPlane);
        let default_zones = control_plane.map(|group| group.zones.as_slice()).unwrap_or_default();
        let node_groups = config.node_groups.iter().map(|(key, group)| {
            let zones = if group.zones.is_empty() { default_zones } else { &group.zones };
            let variables = NodeGroup {
                id: None,
                role: group.role,
                initial_count: group.count,
                autoscaling: group.autoscaling.map(|bounds| Autoscaling {
                    min: bounds.min,
                    max: bounds.max,
                    started: None,
                }),
                zone: zones.first().cloned(),
                zones: Some(zones.to_vec()),
                instance_type: group.instance_type.clone(),
                disk_size: group.disk_size,
                disk_type: Some(group.disk_type.clone().unwrap_or_else(|| "gp3".into())),
            };
            (key.clone(), variables)
        });
        Self {
            name: config.name.clone(),
            uid: None,
            description: Some(config.description.clone()),
            account_id: None,
            region: aws.region.clone(),
            zone: default_zones.first().cloned(),
            network_zones: None,
            ami: aws.image.clone(),
            root_device_name: None,
            iam_instance_profile_control_plane: profiles
                .as_ref()
                .map(|profiles| profiles.control_plane.clone()),
            iam_instance_profile_worker_nodes: profiles.map(|profiles| profiles.workers),
            enable_snp: Some(aws.enable_snp),
            debug: Some(config.debug),
            custom_endpoint: Some(network.custom_endpoint.clone().unwrap_or_default()),
            internal_load_balancer: Some(network.internal_load_balancer),
            cidr: Some(network.cidr),
            api_source_ranges: Some(network.allowed_sources.api.clone()),
            ssh_source_ranges: Some(network.allowed_sources.ssh.clone()),
            ssh_public_keys: Some(config.ssh.public_keys.iter().map(|key| key.trim().to_owned()).collect()),
            tags: Some(config.tags.clone()),
            node_groups: node_groups.collect(),
            control_plane_nodes: None,
        }
    }

    pub fn new(inputs: &ClusterInputs) -> Self {
        let ClusterInputs { config, identity, pins, .. } = *inputs;
        let mut variables = Self {
            uid: Some(identity.uid.clone()),
            account_id: Some(identity.account.clone()),
            zone: pins.nodes.values().next().map(|node| node.zone.clone()),
            network_zones: Some(pins.network_zones.clone()),
            ami: Some(pins.image.id.clone()),
            root_device_name: Some(pins.image.root_device.clone()),
            control_plane_nodes: Some(pins.nodes.clone()),
            ..Self::from_config(config, Some(inputs.node_identities))
        };
        variables.ssh_public_keys.get_or_insert_default().extend(inputs.made_key.map(str::to_owned));
        for (key, group) in &mut variables.node_groups {
            let zones = pins.zones(config, &config.node_groups[key]);
            (group.id, group.zone, group.zones) =
                (pins.group_ids.get(key).cloned(), zones.first().cloned(), Some(zones));
            if let Some(autoscaling) = &mut group.autoscaling {
                autoscaling.started = Some(inputs.started_groups.contains(key));
            }
        }
        variables
    }

    pub fn unset(&self) -> Vec<Unset> {
        let required = [
            (&self.zone, "zone", "the one availability zone of all groups that name none"),
            (&self.ami, "ami", "the nodes' image; also set `root_device_name`, unless it is /dev/sda1"),
            (
                &self.iam_instance_profile_control_plane,
                "iam_instance_profile_control_plane",
                "an instance profile's name",
            ),
            (
                &self.iam_instance_profile_worker_nodes,
                "iam_instance_profile_worker_nodes",
                "an instance profile's name",
            ),
        ];
        required
            .into_iter()
            .filter(|(value, ..)| value.is_none())
            .map(|(_, name, meaning)| Unset { name, meaning })
            .collect()
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct IamVariables {
    region: String,
    name_prefix: String,
    uid: Option<String>,
    account_id: Option<String>,
    tags: Option<BTreeMap<String, String>>,
}

impl IamVariables {
    pub fn new(identity: &Identity, tags: &BTreeMap<String, String>) -> Self {
        let Identity { uid, name, account, region, .. } = identity.clone();
        Self {
            region,
            name_prefix: name,
            uid: Some(uid),
            account_id: Some(account),
            tags: Some(tags.clone()),
        }
    }
}
