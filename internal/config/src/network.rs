//! The keys under `network`. Their doc comments are the schema's descriptions.

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Dns, Proxy, schema};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Network {
    /// The range of the network that cctl makes. By default 10.0.0.0/16, and on QEMU a free /24.
    #[schemars(with = "Option<schema::Range>")]
    pub cidr: Option<Ipv4Net>,
    /// A network to use in place of a new one. It is never changed or destroyed.
    pub existing: Option<ExistingNetwork>,
    /// The pods' range.
    #[schemars(with = "schema::Range")]
    pub pod_cidr: Ipv4Net,
    /// The range of Kubernetes Services.
    #[schemars(with = "schema::Range")]
    pub service_cidr: Ipv4Net,
    /// The ranges that may reach the load balancer.
    pub allowed_sources: AllowedSources,
    /// Makes the cluster private: its endpoint, like its nodes, gets no public address.
    pub internal_load_balancer: bool,
    /// A DNS name for the API, which you point at the load balancer.
    #[schemars(transform = schema::host_name)]
    pub custom_endpoint: Option<String>,
    /// A DNS name for the API, whose record cctl keeps in the cloud's DNS.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dns: Option<Dns>,
    /// On AWS, a NAT gateway in each zone (`per-zone`, the default), or a `single` one for all zones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nat_gateways: Option<NatGateways>,
    /// The proxy through which nodes reach other networks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<Proxy>,
    /// The PEM certificates of CAs that nodes trust besides the public ones, such as a proxy's or a mirror's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_certificates: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NatGateways {
    PerZone,
    Single,
}

impl Network {
    const CLOUD_CIDR: Ipv4Net = Ipv4Net::new_assert(std::net::Ipv4Addr::new(10, 0, 0, 0), 16);

    /// The range of a new network in a cloud.
    pub fn cidr_or_default(&self) -> Ipv4Net {
        self.cidr.unwrap_or(Self::CLOUD_CIDR)
    }

    /// The name at which clients reach the API, if that is not the load balancer's own.
    pub fn api_name(&self) -> Option<&str> {
        self.dns.as_ref().map(|dns| dns.name.as_str()).or(self.custom_endpoint.as_deref())
    }

    pub fn has_single_nat_gateway(&self) -> bool {
        self.nat_gateways == Some(NatGateways::Single)
    }

    /// The key and the range, of the pods' and the Services', that a range of nodes overlaps.
    pub fn overlap(&self, nodes: Ipv4Net) -> Option<(&'static str, Ipv4Net)> {
        let ranges = [("podCidr", self.pod_cidr), ("serviceCidr", self.service_cidr)];
        ranges.into_iter().find(|(_, range)| overlaps(*range, nodes))
    }
}

pub fn overlaps(a: Ipv4Net, b: Ipv4Net) -> bool {
    a.contains(&b) || b.contains(&a)
}

impl Default for Network {
    fn default() -> Self {
        Self {
            cidr: None,
            existing: None,
            pod_cidr: Ipv4Net::new_assert([10, 244, 0, 0].into(), 16),
            service_cidr: Ipv4Net::new_assert([10, 96, 0, 0].into(), 12),
            allowed_sources: AllowedSources::default(),
            internal_load_balancer: false,
            custom_endpoint: None,
            dns: None,
            nat_gateways: None,
            proxy: None,
            ca_certificates: None,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExistingNetwork {
    /// The network, by the target's id or name for it.
    pub id: String,
    /// The nodes' subnets, which need a way out of their own. On AWS one per zone, elsewhere one.
    #[serde(default)]
    pub subnets: Vec<String>,
    /// On AWS, the subnets of a public load balancer: one in each zone of the control plane.
    #[serde(default)]
    pub public_subnets: Vec<String>,
}
