//! The variables of the AWS templates.

use std::collections::{BTreeMap, BTreeSet};

use cctl_config::NatGateways;
use serde::{Deserialize, Serialize};

use super::lookup::ROOT_DEVICE;
use super::network::NAT_ADDRESSES;
use super::outputs::{CONTROL_PLANE, WORKERS};
use super::profile::settings;
use crate::federation::{self, Accounts};
use crate::{ClusterInputs, IamOptions, Identity, Image, Isolation, OwnVariables};

const REQUIRED: &[(&str, &str)] = &[
    ("zone", "the one availability zone of all groups that name none"),
    ("ami", "the nodes' image; also set `root_device_name`, unless it is /dev/sda1"),
    (CONTROL_PLANE, "an instance profile's name"),
    (WORKERS, "an instance profile's name"),
];

#[derive(Serialize, Deserialize)]
pub(super) struct ClusterVariables {
    pub account_id: Option<String>,
    pub region: String,
    pub zone: Option<String>,
    pub network_zones: Option<BTreeSet<String>>,
    pub nat_gateways: Option<NatGateways>,
    pub nat_gateway_zone: Option<String>,
    pub existing_nat_addresses: Option<Vec<String>>,
    pub ami: Option<String>,
    pub root_device_name: Option<String>,
    pub iam_instance_profile_control_plane: Option<String>,
    pub iam_instance_profile_worker_nodes: Option<String>,
    pub disk_encryption_key: Option<String>,
    pub enable_snp: Option<bool>,
    pub service_accounts: Option<Accounts>,
    pub iam_path: Option<String>,
    pub permissions_boundary: Option<String>,
    pub node_groups: BTreeMap<String, NodeGroup>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct NodeGroup {
    pub zone: Option<String>,
    pub instance_type: String,
    pub disk_size: u32,
    pub disk_type: Option<String>,
    pub root_device: Option<String>,
}

pub(super) fn cluster(inputs: &ClusterInputs) -> OwnVariables {
    let ClusterInputs { config, decided, .. } = *inputs;
    let (aws, pins) = (settings(config), decided.map(|decided| decided.pins));
    let profile = |name| inputs.node_identities?.get(name).cloned();
    let root_device = |image: &Image| image.facts.get(ROOT_DEVICE).cloned();
    let root_device_name = pins.and_then(|pins| root_device(pins.image(config)));
    let node_groups = config.node_groups.iter().map(|(key, group)| {
        let variables = NodeGroup {
            zone: inputs.zones(group).first().cloned(),
            instance_type: group.size(),
            disk_size: group.disk_size,
            disk_type: Some(group.disk_type.clone().unwrap_or_else(|| "gp3".into())),
            root_device: pins
                .and_then(|pins| root_device(&pins.images[key]))
                .filter(|own| Some(own) != root_device_name.as_ref()),
        };
        (key.clone(), variables)
    });
    let service_accounts = federation::variable(inputs);
    let makes_roles =
        service_accounts.is_some() || config.node_groups.values().any(|group| !group.policies.is_empty());
    let variables = ClusterVariables {
        node_groups: node_groups.collect(),
        account_id: decided.map(|decided| decided.identity.account.clone()),
        region: aws.region.clone(),
        zone: inputs.zones(inputs.control_plane()).first().cloned(),
        network_zones: pins.map(|pins| pins.network_zones.clone()),
        nat_gateways: config.network.nat_gateways,
        nat_gateway_zone: pins.and_then(|pins| pins.nat_zone()).map(str::to_owned),
        existing_nat_addresses: pins
            .and_then(|pins| pins.facts.get(NAT_ADDRESSES))
            .map(|listed| listed.split_whitespace().map(str::to_owned).collect()),
        ami: inputs.image(aws.image.as_deref()),
        root_device_name,
        iam_instance_profile_control_plane: profile(CONTROL_PLANE),
        iam_instance_profile_worker_nodes: profile(WORKERS),
        disk_encryption_key: aws.disk_encryption_key.clone(),
        enable_snp: Some(aws.enable_snp),
        iam_path: aws.iam_path.clone().filter(|_| makes_roles),
        permissions_boundary: aws.permissions_boundary.clone().filter(|_| makes_roles),
        service_accounts,
    };
    OwnVariables::new(&variables, REQUIRED)
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct IamVariables {
    region: String,
    name_prefix: String,
    uid: Option<String>,
    account_id: Option<String>,
    tags: Option<BTreeMap<String, String>>,
    permissions_boundary: Option<String>,
    path: Option<String>,
    autoscaler: Option<bool>,
    auto_repair: Option<bool>,
    isolation: Option<IsolationVariable>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct IsolationVariable {
    clusters: BTreeSet<String>,
    vpcs: BTreeSet<String>,
    instances: BTreeSet<String>,
    volume_owners: BTreeSet<String>,
}

impl IamVariables {
    pub fn new(identity: &Identity, tags: &BTreeMap<String, String>, options: &IamOptions) -> Self {
        let Identity { uid, name, account, region, .. } = identity.clone();
        let Isolation { clusters, networks: vpcs, machines: instances, volume_owners, .. } =
            (*options.isolation).clone();
        Self {
            region,
            name_prefix: name,
            uid: Some(uid),
            account_id: Some(account),
            tags: Some(tags.clone()),
            permissions_boundary: options.permissions_boundary.clone(),
            path: options.path.clone(),
            autoscaler: options.has_autoscaler.then_some(true),
            auto_repair: options.has_auto_repair.then_some(true),
            isolation: (!clusters.is_empty()).then_some(IsolationVariable {
                clusters,
                vpcs,
                instances,
                volume_owners,
            }),
        }
    }
}
