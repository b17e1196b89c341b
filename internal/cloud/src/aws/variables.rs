//! The variables of the AWS templates. Those that may be absent have defaults there.

use std::collections::{BTreeMap, BTreeSet};

use cctl_config::Role;
use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use super::{outputs, settings};
use crate::{ClusterInputs, Identity, Node};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ClusterVariables {
    name: String,
    uid: Option<String>,
    description: Option<String>,
    account_id: Option<String>,
    region: String,
    zone: String,
    network_zones: Option<BTreeSet<String>>,
    ami: String,
    root_device_name: Option<String>,
    iam_instance_profile_control_plane: String,
    iam_instance_profile_worker_nodes: String,
    enable_snp: Option<bool>,
    debug: Option<bool>,
    custom_endpoint: Option<String>,
    internal_load_balancer: Option<bool>,
    cidr: Option<Ipv4Net>,
    api_source_ranges: Option<Vec<Ipv4Net>>,
    ssh_source_ranges: Option<Vec<Ipv4Net>>,
    ssh_public_keys: Option<Vec<String>>,
    tags: Option<BTreeMap<String, String>>,
    node_groups: BTreeMap<String, NodeGroup>,
    control_plane_nodes: Option<BTreeMap<String, Node>>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct NodeGroup {
    id: Option<String>,
    role: Role,
    initial_count: u32,
    autoscaling: Option<Autoscaling>,
    zone: Option<String>,
    zones: Option<Vec<String>>,
    instance_type: String,
    disk_size: u32,
    disk_type: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Autoscaling {
    min: u32,
    max: u32,
    started: Option<bool>,
}

impl ClusterVariables {
    pub fn new(inputs: &ClusterInputs) -> Self {
        let ClusterInputs { config, identity, pins, .. } = *inputs;
        let profiles = outputs::Iam::from(inputs.node_identities);
        let node_groups = config.node_groups.iter().map(|(key, group)| {
            let zones = pins.zones(config, group);
            let variables = NodeGroup {
                id: pins.group_ids.get(key).cloned(),
                role: group.role,
                initial_count: group.count,
                autoscaling: group.autoscaling.map(|bounds| Autoscaling {
                    min: bounds.min,
                    max: bounds.max,
                    started: Some(inputs.started_groups.contains(key)),
                }),
                zone: zones.first().cloned(),
                zones: Some(zones),
                instance_type: group.instance_type.clone(),
                disk_size: group.disk_size,
                disk_type: Some(group.disk_type.clone().unwrap_or_else(|| "gp3".into())),
            };
            (key.clone(), variables)
        });
        Self {
            name: identity.name.clone(),
            uid: Some(identity.uid.clone()),
            description: Some(config.description.clone()),
            account_id: Some(identity.account.clone()),
            region: identity.region.clone(),
            zone: pins.nodes.values().next().map(|node| node.zone.clone()).unwrap_or_default(),
            network_zones: Some(pins.network_zones.clone()),
            ami: pins.image.id.clone(),
            root_device_name: Some(pins.image.root_device.clone()),
            iam_instance_profile_control_plane: profiles.control_plane,
            iam_instance_profile_worker_nodes: profiles.workers,
            enable_snp: Some(settings(config).enable_snp),
            debug: Some(config.debug),
            custom_endpoint: Some(config.network.custom_endpoint.clone().unwrap_or_default()),
            internal_load_balancer: Some(config.network.internal_load_balancer),
            cidr: Some(config.network.cidr),
            api_source_ranges: Some(config.network.allowed_sources.api.clone()),
            ssh_source_ranges: Some(config.network.allowed_sources.ssh.clone()),
            ssh_public_keys: Some(inputs.ssh_public_keys.to_vec()),
            tags: Some(config.tags.clone()),
            node_groups: node_groups.collect(),
            control_plane_nodes: Some(pins.nodes.clone()),
        }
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

#[cfg(test)]
mod tests {
    use cctl_engine::tfvars;

    use super::*;

    #[test]
    fn a_file_with_only_the_inherited_names_reads_and_writes_back() {
        let file = r#"
name   = "old"
region = "eu-west-1"
zone   = "eu-west-1a"
ami    = "ami-0123456789abcdef0"
node_groups = {
  control_plane_default = {
    role = "control-plane", initial_count = 3, zone = "eu-west-1a"
    instance_type = "m6a.xlarge", disk_size = 30, disk_type = "gp3"
  }
}
iam_instance_profile_control_plane = "cp"
iam_instance_profile_worker_nodes  = "$${literal}"
enable_snp = true
"#;
        let read: ClusterVariables = tfvars::from_slice(file.as_bytes()).unwrap();
        assert_eq!(read.node_groups["control_plane_default"].initial_count, 3);
        assert_eq!((read.enable_snp, read.uid.as_deref()), (Some(true), None));
        assert_eq!(read.iam_instance_profile_worker_nodes, "${literal}");
        let written = tfvars::to_string(&read).unwrap();
        assert_eq!(tfvars::from_slice::<ClusterVariables>(written.as_bytes()).unwrap(), read);
    }
}
