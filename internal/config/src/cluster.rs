//! The keys that every target shares. Their doc comments are the schema's descriptions.

use std::collections::BTreeMap;
use std::fmt;

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Provider, RemoteState, schema};

/// A cluster, as cctl creates it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(title = "cctl.yaml")]
pub struct Config {
    /// The version of this file's format.
    pub version: FormatVersion,
    /// The cluster's name. It starts every cloud name, and cannot change.
    #[schemars(transform = schema::label)]
    pub name: String,
    /// Any text about the cluster.
    #[serde(default)]
    pub description: String,
    /// Where the cluster runs.
    pub provider: Provider,
    /// Groups of like nodes, by a name of your choice.
    #[schemars(transform = schema::keys_are_labels)]
    pub node_groups: BTreeMap<String, NodeGroup>,
    /// The cluster's network, and who may reach it.
    #[serde(default)]
    pub network: Network,
    /// Who may log in to nodes.
    #[serde(default)]
    pub ssh: Ssh,
    /// Tags for every cloud resource that takes them.
    #[serde(default)]
    pub tags: BTreeMap<String, String>,
    /// A folder, relative to this file, whose Terraform files join the cluster's root module.
    pub terraform_folder: Option<String>,
    /// A backend for the state. Without one, the state is in the workspace.
    pub state: Option<RemoteState>,
    /// Makes `terminate` refuse. With a remote state, leaving it out does not lift it until the next upgrade.
    pub deletion_protection: Option<bool>,
    /// Makes new nodes copy their journal to the serial console.
    #[serde(default)]
    pub debug: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FormatVersion {
    V1,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NodeGroup {
    /// What the nodes do. Exactly one group is the control plane.
    pub role: Role,
    /// How many nodes: 1, 3 or 5 in the control plane. With `autoscaling`, only the initial number.
    #[schemars(range(max = 5000))]
    pub count: u32,
    /// The target's name for the nodes' size.
    pub instance_type: String,
    /// Each node's disk, in GiB.
    #[serde(default = "default_disk_size")]
    #[schemars(range(min = 8, max = 16384))]
    pub disk_size: u32,
    /// The target's name for the kind of disk. On AWS `gp3`, the default, or `gp2`.
    pub disk_type: Option<String>,
    /// The zones to spread the nodes over. By default, as many as the control plane has nodes, up to three.
    #[serde(default)]
    pub zones: Vec<String>,
    /// Leaves a worker group's size to an autoscaler, within these bounds.
    pub autoscaling: Option<Autoscaling>,
}

pub(crate) fn default_disk_size() -> u32 {
    30
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    ControlPlane,
    Worker,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::ControlPlane => "control-plane",
            Self::Worker => "worker",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Autoscaling {
    /// The fewest nodes.
    #[schemars(range(max = 5000))]
    pub min: u32,
    /// The most nodes.
    #[schemars(range(max = 5000))]
    pub max: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Network {
    /// The range of the nodes' network.
    #[schemars(with = "schema::Range")]
    pub cidr: Ipv4Net,
    /// The ranges that may reach the load balancer.
    pub allowed_sources: AllowedSources,
    /// Gives the load balancer private addresses only.
    pub internal_load_balancer: bool,
    /// A DNS name for the API, which you point at the load balancer.
    #[schemars(transform = schema::host_name)]
    pub custom_endpoint: Option<String>,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            cidr: Ipv4Net::new_assert([10, 0, 0, 0].into(), 16),
            allowed_sources: AllowedSources::default(),
            internal_load_balancer: false,
            custom_endpoint: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AllowedSources {
    /// The ranges that may reach the API. The nodes always may.
    #[schemars(with = "Vec<schema::Range>")]
    pub api: Vec<Ipv4Net>,
    /// The ranges that may reach the control plane's SSH port.
    #[schemars(with = "Vec<schema::Range>")]
    pub ssh: Vec<Ipv4Net>,
}

impl Default for AllowedSources {
    fn default() -> Self {
        let anywhere = vec![Ipv4Net::default()];
        Self { api: anywhere.clone(), ssh: anywhere }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Ssh {
    /// Public keys, as in `authorized_keys`. Without any, a key is made and kept in the workspace.
    pub public_keys: Vec<String>,
}
