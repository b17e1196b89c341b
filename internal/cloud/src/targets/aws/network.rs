//! Checking that an existing VPC and its subnets can hold the cluster.

use std::collections::{BTreeMap, BTreeSet};

use cctl_config::Config;
use ipnet::Ipv4Net;

use super::answers::{NatGateway, Subnet, Vpc};
use crate::aws::api::Api;
use crate::limits::check_existing_range;
use crate::{Error, Pins, Result};

/// The pinned fact that lists `Existing::nat_addresses`, with spaces between them.
pub(super) const NAT_ADDRESSES: &str = "natAddresses";

pub(super) struct Existing {
    /// The VPC's first range.
    pub cidr: Ipv4Net,
    /// The zones of the nodes' subnets.
    pub zones: BTreeSet<String>,
    /// The zone of each subnet that a group names, by its id.
    pub group_subnets: BTreeMap<String, String>,
    /// The zones of a public load balancer's subnets.
    public_zones: Option<BTreeSet<String>>,
    /// Those of the VPC's NAT gateways, if the API must be opened to them.
    pub nat_addresses: BTreeSet<String>,
}

pub(super) async fn look_up(api: &Api, config: &Config) -> Result<Option<Existing>> {
    let Some(named) = &config.network.existing else { return Ok(None) };
    let (id, filter) = (&named.id, [("Filter.1.Name", "vpc-id"), ("Filter.1.Value.1", named.id.as_str())]);
    let Some(vpc) = api.list::<Vpc>(&filter).await?.pop() else {
        return Err(Error::invalid_input(
            format!("there is no VPC {id} in {}", api.region),
            "correct `network.existing.id`",
        ));
    };
    let cidr = vpc.cidr_block;
    let further =
        vpc.cidr_block_association_set.iter().filter(|range| range.cidr_block_state.state == "associated");
    for range in further.map(|range| range.cidr_block).chain([cidr]) {
        check_existing_range(config, id, range)?;
    }

    let subnets = api.list::<Subnet>(&filter).await?;
    let zones_of = |key: &str, wanted: &[String]| {
        let (mut zones, hint) =
            (BTreeSet::new(), format!("list one subnet of {id} for each zone in `{key}`"));
        for wanted in wanted {
            let subnet = subnets.iter().find(|subnet| subnet.subnet_id == *wanted);
            let subnet = subnet.ok_or_else(|| {
                Error::invalid_input(format!("`{key}`: {id} has no subnet {wanted}"), &hint)
            })?;
            let zone = &subnet.availability_zone;
            if !zones.insert(zone.to_owned()) {
                return Err(Error::invalid_input(
                    format!("`{key}`: {wanted} is a second subnet in {zone}"),
                    hint,
                ));
            }
        }
        Ok(zones)
    };
    let public_zones = Some(zones_of("network.existing.publicSubnets", &named.public_subnets)?)
        .filter(|zones| !zones.is_empty());
    let zones = zones_of("network.existing.subnets", &named.subnets)?;
    let mut group_subnets = BTreeMap::new();
    for (key, group) in &config.node_groups {
        zones_of(&format!("nodeGroups.{key}.subnets"), &group.subnets)?;
        let own = subnets.iter().filter(|subnet| group.subnets.contains(&subnet.subnet_id));
        group_subnets.extend(own.map(|subnet| (subnet.subnet_id.clone(), subnet.availability_zone.clone())));
    }

    let mut nat_addresses = BTreeSet::new();
    if public_zones.is_some() && !config.network.allowed_sources.api.contains(&Ipv4Net::default()) {
        let gateways = api.list::<NatGateway>(&filter).await?;
        let available = gateways.iter().filter(|gateway| gateway.state == "available");
        let addresses = available.flat_map(|gateway| gateway.nat_gateway_address_set.iter());
        nat_addresses.extend(addresses.filter_map(|address| address.public_ip.clone()));
    }
    Ok(Some(Existing { cidr, zones, group_subnets, public_zones, nat_addresses }))
}

impl Existing {
    pub fn check_zones(&self, config: &Config, pins: &Pins) -> Result<()> {
        let lack = |key: &str, zone: &str, who: &str| {
            Error::invalid_input(
                format!("{who} would run in {zone}, and `network.existing.{key}` has no subnet there"),
                "add one, or set the group's `zones`",
            )
        };
        let mut within = config.clone();
        within.node_groups.retain(|_, group| group.subnets.is_empty());
        if let Some(zone) = pins.zones_in_use(&within).difference(&self.zones).next() {
            return Err(lack("subnets", zone, "nodes"));
        }
        // A load balancer sends nothing to a zone in which it has no subnet.
        let mut control_plane = pins.nodes.values().filter_map(|node| node.zone.as_ref());
        let unreached =
            control_plane.find(|zone| self.public_zones.as_ref().is_some_and(|zones| !zones.contains(*zone)));
        unreached.map_or(Ok(()), |zone| Err(lack("publicSubnets", zone, "a control-plane node")))
    }
}
