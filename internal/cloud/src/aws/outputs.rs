//! What the AWS stacks' states say.

use std::collections::BTreeMap;

use cctl_config::{InstanceProfiles, Role};
use cctl_engine::{Address, State};
use serde_json::Value;

use super::parts;
use crate::{GroupSummary, NodeIdentities};

/// The IAM template's outputs have the names of the cluster variables that take them.
const CONTROL_PLANE: &str = "iam_instance_profile_control_plane";
const WORKERS: &str = "iam_instance_profile_worker_nodes";

pub(super) struct Iam {
    pub control_plane: String,
    pub workers: String,
}

impl Iam {
    pub fn new(named: &InstanceProfiles) -> Self {
        Self { control_plane: named.control_plane.clone(), workers: named.worker.clone() }
    }

    pub fn read(state: &State) -> Option<Self> {
        let output = |name| Some(state.outputs.get(name)?.value.as_str()?.to_owned());
        Some(Self { control_plane: output(CONTROL_PLANE)?, workers: output(WORKERS)? })
    }
}

impl From<Iam> for NodeIdentities {
    fn from(iam: Iam) -> Self {
        [(CONTROL_PLANE.into(), iam.control_plane), (WORKERS.into(), iam.workers)].into()
    }
}

impl From<&NodeIdentities> for Iam {
    fn from(identities: &NodeIdentities) -> Self {
        let [control_plane, workers] =
            [CONTROL_PLANE, WORKERS].map(|name| identities.get(name).cloned().unwrap_or_default());
        Self { control_plane, workers }
    }
}

/// From the resources and not the outputs, which an unfinished creation lacks.
pub(super) fn node_groups(state: &State) -> BTreeMap<String, GroupSummary> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let zone = |subnet: &Value| {
        let subnet = state.resources.iter().find(|resource| resource.id() == subnet)?;
        subnet.address.key().map(str::to_owned)
    };
    let mut groups = BTreeMap::new();
    for resource in &state.resources {
        let (Some(key), attributes) = (parts::part(&resource.address).group, &resource.attributes) else {
            continue;
        };
        match resource.address.resource() {
            "aws_instance.control_plane" => {
                let instance_type = text(&attributes["instance_type"]);
                let group = groups.entry(key).or_insert(GroupSummary {
                    role: Role::ControlPlane,
                    count: 0,
                    instance_type,
                    zones: [].into(),
                });
                group.count += 1;
                group.zones.extend(zone(&attributes["subnet_id"]));
            }
            "aws_autoscaling_group.workers" => {
                let template = state.resource(&Address::keyed("aws_launch_template.workers", &key));
                let summary = GroupSummary {
                    role: Role::Worker,
                    count: attributes["desired_capacity"].as_u64().unwrap_or_default(),
                    instance_type: template
                        .map(|template| text(&template.attributes["instance_type"]))
                        .unwrap_or_default(),
                    zones: attributes["vpc_zone_identifier"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .filter_map(zone)
                        .collect(),
                };
                groups.insert(key, summary);
            }
            _ => {}
        }
    }
    groups
}
