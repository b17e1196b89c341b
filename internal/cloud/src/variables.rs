//! The variables that every cluster's template has.

use std::collections::BTreeMap;

use cctl_config::Role;
use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::dns;
use crate::kubernetes::KubernetesVariables;
use crate::{ClusterInputs, Hardware, Node, NodeCredentials, NodeId, NodeSettings, Profile};

/// A required variable whose value only the cloud or the user can give.
pub struct Unset {
    pub name: &'static str,
    pub meaning: &'static str,
}

/// They are laid over the shared ones, key by key, also within each node group.
pub struct OwnVariables {
    pub(crate) values: Value,
    pub(crate) unset: Vec<Unset>,
}

impl OwnVariables {
    /// `required` names the variables without a default, and says what each means.
    pub(crate) fn new(values: &impl Serialize, required: &[(&'static str, &'static str)]) -> Self {
        let values = serde_json::to_value(values).expect("all keys are strings");
        let unset = required.iter().filter(|(name, _)| values[name].is_null());
        Self { unset: unset.map(|&(name, meaning)| Unset { name, meaning }).collect(), values }
    }
}

/// What is `None` has a default in the templates.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Shared {
    pub name: String,
    pub uid: Option<String>,
    pub description: Option<String>,
    pub debug: Option<bool>,
    pub custom_endpoint: Option<String>,
    pub api_record: Option<ApiRecord>,
    pub internal_load_balancer: Option<bool>,
    pub cidr: Option<Ipv4Net>,
    pub existing_network: Option<ExistingNetwork>,
    pub pod_cidr: Option<Ipv4Net>,
    pub service_cidr: Option<Ipv4Net>,
    pub api_source_ranges: Option<Vec<Ipv4Net>>,
    pub ssh_source_ranges: Option<Vec<Ipv4Net>>,
    pub ssh_public_keys: Option<Vec<String>>,
    pub tags: Option<BTreeMap<String, String>>,
    pub node_groups: BTreeMap<String, NodeGroup>,
    pub control_plane_nodes: Option<BTreeMap<NodeId, ControlPlaneNode>>,
    pub node_overrides: Option<BTreeMap<NodeId, NodeSettings>>,
    pub kubernetes: Option<KubernetesVariables>,
    pub node_credentials: Option<NodeCredentials>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ApiRecord {
    pub name: String,
    pub zone: String,
    pub zone_id: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ExistingNetwork {
    pub id: String,
    pub subnets: Option<Vec<String>>,
    pub public_subnets: Option<Vec<String>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct NodeGroup {
    pub id: Option<String>,
    pub role: Role,
    pub initial_count: u32,
    pub autoscaling: Option<Autoscaling>,
    pub spot: Option<bool>,
    pub image: Option<String>,
    pub zones: Option<Vec<String>>,
    pub instance_types: Option<Vec<String>>,
    pub on_demand_base: Option<u32>,
    pub disk_iops: Option<u32>,
    pub disk_throughput: Option<u32>,
    pub subnets: Option<Vec<String>>,
    pub security_groups: Option<Vec<String>>,
    pub identity: Option<String>,
    pub policies: Option<Vec<String>>,
    pub tags: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ControlPlaneNode {
    zone: Option<String>,
    image: Option<String>,
    instance_type: Option<String>,
    vcpus: Option<u32>,
    memory: Option<u32>,
    disk_size: Option<u32>,
    disk_type: Option<String>,
}

impl From<&Node> for ControlPlaneNode {
    fn from(node: &Node) -> Self {
        let Hardware { instance_type, vcpus, memory, disk_size, disk_type } = node.hardware.clone();
        Self {
            zone: node.zone.clone(),
            image: Some(node.image.clone()),
            instance_type: Some(instance_type).filter(|name| !name.is_empty()),
            vcpus,
            memory,
            disk_size: Some(disk_size),
            // Left out, it would be the group's, which may have got one since.
            disk_type: Some(disk_type.unwrap_or_default()),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Autoscaling {
    pub min: u32,
    pub max: u32,
    started: Option<bool>,
}

impl Shared {
    pub fn new(profile: &Profile, inputs: &ClusterInputs) -> Self {
        let ClusterInputs { config, decided, .. } = *inputs;
        let (network, pins) = (&config.network, decided.map(|decided| decided.pins));
        let listed = |items: Vec<String>| Some(items).filter(|items| !items.is_empty());
        let group = |key: &String, group: &cctl_config::NodeGroup| NodeGroup {
            id: pins.and_then(|pins| pins.group_ids.get(key).cloned()),
            role: group.role,
            initial_count: group.count,
            autoscaling: group.autoscaling.map(|bounds| Autoscaling {
                min: bounds.min,
                max: bounds.max,
                started: decided.map(|decided| decided.started_groups.contains(key)),
            }),
            spot: group.spot.then_some(true),
            image: match pins {
                Some(pins) => Some(pins.images[key].id.clone()).filter(|id| *id != pins.image(config).id),
                None => group.image.clone(),
            },
            zones: listed(pins.and_then(|pins| pins.held_zones(key)).unwrap_or_else(|| inputs.zones(group))),
            instance_types: listed(group.instance_types.clone()),
            on_demand_base: group.on_demand_base,
            disk_iops: group.disk_iops,
            disk_throughput: group.disk_throughput,
            subnets: listed(group.subnets.clone()),
            security_groups: listed(group.security_groups.clone()),
            identity: group.identity.clone(),
            policies: listed(group.policies.clone()),
            tags: Some(group.tags.clone()).filter(|tags| !tags.is_empty()),
        };
        let keys = config.ssh.public_keys.iter().map(|key| key.trim());
        Self {
            name: config.name.clone(),
            uid: decided.map(|decided| decided.identity.uid.clone()),
            description: Some(config.description.clone()),
            debug: Some(config.debug),
            custom_endpoint: Some(network.custom_endpoint.clone().unwrap_or_default()),
            api_record: network.dns.clone().map(|own| ApiRecord {
                name: own.name,
                zone: own.zone,
                zone_id: pins.and_then(|pins| Some(dns::Name::of(config, pins)?.zone_id)).or(own.zone_id),
            }),
            internal_load_balancer: Some(network.internal_load_balancer),
            cidr: pins.map(|pins| pins.cidr).or(network.cidr).filter(|_| network.existing.is_none()),
            existing_network: network.existing.clone().map(|existing| ExistingNetwork {
                id: existing.id,
                subnets: listed(existing.subnets),
                public_subnets: listed(existing.public_subnets),
            }),
            pod_cidr: Some(network.pod_cidr),
            service_cidr: Some(network.service_cidr),
            api_source_ranges: Some(network.allowed_sources.api.clone()),
            ssh_source_ranges: Some(network.allowed_sources.ssh.clone()),
            ssh_public_keys: Some(
                keys.chain(decided.and_then(|decided| decided.made_key)).map(str::to_owned).collect(),
            ),
            tags: Some(config.tags.clone()),
            node_groups: config
                .node_groups
                .iter()
                .map(|(key, value)| (key.clone(), group(key, value)))
                .collect(),
            control_plane_nodes: pins
                .map(|pins| pins.nodes.iter().map(|(key, node)| (key.clone(), node.into())).collect()),
            node_overrides: pins.map(|pins| pins.overrides.clone()).filter(|nodes| !nodes.is_empty()),
            kubernetes: KubernetesVariables::new(profile, config, decided),
            node_credentials: decided.and_then(|decided| decided.node_credentials.cloned()),
        }
    }
}
