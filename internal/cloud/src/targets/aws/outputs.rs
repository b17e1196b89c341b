//! What the AWS stacks' states say.

use std::collections::BTreeMap;

use cctl_config::Role;
use cctl_config::provider::aws::InstanceProfiles;
use cctl_engine::{Address, State};
use serde::Deserialize;

use super::parts;
use crate::json::attributes;
use crate::{Error, GroupSummary, NodeIdentities, Result};

/// The IAM template's outputs have the names of the cluster variables that take them.
pub(super) const CONTROL_PLANE: &str = "iam_instance_profile_control_plane";
pub(super) const WORKERS: &str = "iam_instance_profile_worker_nodes";

#[derive(Deserialize)]
pub(super) struct Profiles {
    #[serde(rename = "iam_instance_profile_control_plane")]
    control_plane: String,
    #[serde(rename = "iam_instance_profile_worker_nodes")]
    workers: String,
}

impl Profiles {
    pub fn new(named: &InstanceProfiles) -> Self {
        Self { control_plane: named.control_plane.clone(), workers: named.worker.clone() }
    }
}

impl From<Profiles> for NodeIdentities {
    fn from(profiles: Profiles) -> Self {
        [(CONTROL_PLANE.into(), profiles.control_plane), (WORKERS.into(), profiles.workers)].into()
    }
}

#[derive(Deserialize)]
struct Cluster {
    vpc_id: String,
    nat_addresses: BTreeMap<String, String>,
    private_subnet_ids: BTreeMap<String, String>,
    /// The zone of each subnet that a group names, by its id.
    group_subnet_zones: Option<BTreeMap<String, String>>,
}

/// The id of a group's subnet in a zone: one of its own, or else the cluster's.
pub(super) fn subnet_in(state: &State, group: &GroupAttributes, zone: &str) -> Result<String> {
    let subnet = state.typed_outputs::<Cluster>().and_then(|mut cluster| {
        let mut own = cluster.group_subnet_zones.into_iter().flatten();
        let own = own.find(|(id, there)| there == zone && group.vpc_zone_identifier.contains(id));
        own.map(|(id, _)| id).or_else(|| cluster.private_subnet_ids.remove(zone))
    });
    subnet.ok_or_else(|| {
        Error::invalid_input(format!("the cluster has no subnet in {zone}"), "add that zone to the group")
    })
}

pub(super) fn facts(state: &State) -> Vec<(&'static str, String)> {
    let Some(cluster) = state.typed_outputs::<Cluster>() else { return Vec::new() };
    let egress: Vec<_> = cluster.nat_addresses.into_values().collect();
    vec![("network", cluster.vpc_id), ("egress", egress.join(", "))]
}

#[derive(Deserialize)]
pub(super) struct GroupAttributes {
    pub name: String,
    pub min_size: u32,
    pub max_size: u32,
    desired_capacity: u64,
    /// The ids of its subnets.
    pub vpc_zone_identifier: Vec<String>,
}

/// Of an instance or a launch template.
#[derive(Deserialize)]
struct MachineAttributes {
    instance_type: String,
    subnet_id: Option<String>,
}

/// From the resources and not the outputs, which an unfinished creation lacks. A resource that was
/// recorded before it had its attributes is left out.
pub(super) fn node_groups(state: &State) -> BTreeMap<String, GroupSummary> {
    // Only the outputs name the subnets of an existing network.
    let mut named = BTreeMap::new();
    if let Some(cluster) = state.typed_outputs::<Cluster>() {
        named.extend(cluster.private_subnet_ids.into_iter().map(|(zone, id)| (id, zone)));
        named.extend(cluster.group_subnet_zones.into_iter().flatten());
    }
    let zone = |subnet: &String| {
        let own =
            state.resources.iter().find(|resource| resource.id() == subnet).and_then(|own| own.address.key());
        own.or_else(|| named.get(subnet).map(String::as_str)).map(str::to_owned)
    };
    GroupSummary::add_up(state.resources.iter().filter_map(|resource| {
        let key = parts::part(&resource.address).group?;
        let summary = match resource.address.resource() {
            parts::CONTROL_PLANE => {
                let MachineAttributes { instance_type, subnet_id } = attributes(resource).ok()?;
                let zones = subnet_id.iter().filter_map(zone).collect();
                GroupSummary { role: Role::ControlPlane, count: 1, instance_type, zones }
            }
            parts::SCALING_GROUP => {
                let group: GroupAttributes = attributes(resource).ok()?;
                let template = state.resource(&Address::keyed("aws_launch_template.workers", &key))?;
                let MachineAttributes { instance_type, .. } = attributes(template).ok()?;
                let zones = group.vpc_zone_identifier.iter().filter_map(zone).collect();
                GroupSummary { role: Role::Worker, count: group.desired_capacity, instance_type, zones }
            }
            _ => return None,
        };
        Some((key, summary))
    }))
}
