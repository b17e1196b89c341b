//! The keys under `provider.openstack`.

use std::net::Ipv4Addr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OpenStack {
    /// An entry of `clouds.yaml`. Without it, the `OS_*` variables hold.
    pub cloud: Option<String>,
    /// The region. It cannot change.
    pub region: String,
    /// The nodes' image: a name, an id, or a URL to upload it from. Without it, Ubuntu 24.04 LTS is uploaded.
    pub image: Option<String>,
    /// Lets the cloud fetch an image's URL itself. Otherwise the image passes through this machine.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub direct_download: bool,
    /// The name or id of the network of floating IPs. It can be left out if the cloud has only one.
    pub external_network: Option<String>,
    /// What serves the API: `octavia` with its default provider, its `ovn` provider, or with `none` the first control-plane node.
    #[serde(default, skip_serializing_if = "LoadBalancer::is_default")]
    pub load_balancer: LoadBalancer,
    /// The DNS servers that nodes use, if the cloud's own do not resolve public names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub dns_servers: Vec<Ipv4Addr>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LoadBalancer {
    #[default]
    Octavia,
    Ovn,
    None,
}

impl LoadBalancer {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
