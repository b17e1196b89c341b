//! Checking that a network can hold the cluster.

use cctl_config::{Config, ExistingNetwork};
use ipnet::Ipv4Net;

use super::answers::{Ranges, VirtualNetwork};
use super::api::Api;
use super::kind::NETWORK;
use super::resource::segment;

use crate::limits::check_existing_range;
use crate::pins::Survey;
use crate::{Error, Pins, Result};

const SUBNET: &str = "subnet";

/// Keeps the cluster in its subnet. The provider would move it in place, past the guard, and with
/// it the address at which the nodes know the API.
pub(super) fn hold(config: &Config, survey: &mut Survey, pinned: Option<&Pins>) -> Result<()> {
    let subnet = match &config.network.existing {
        Some(existing) => format!("{}/subnets/{}", existing.id, subnet_name(existing)).to_lowercase(),
        None => survey.cidr.to_string(),
    };
    if let Some(first) = pinned.and_then(|pins| pins.facts.get(SUBNET)).filter(|first| **first != subnet) {
        return Err(Error::invalid_input(
            format!("the cluster is in {first}, and cannot move to {subnet}"),
            "change `network` back, or terminate the cluster and create it again",
        ));
    }
    survey.facts.insert(SUBNET.into(), subnet);
    Ok(())
}

fn subnet_name(existing: &ExistingNetwork) -> &str {
    existing.subnets[0].rsplit('/').next().unwrap_or_default()
}

/// The range of the cluster's subnet. Those of the groups must be fit too.
pub(super) async fn check(api: &Api, config: &Config, existing: &ExistingNetwork) -> Result<Ipv4Net> {
    let name = segment(&existing.id, 8);
    let is_here = segment(&existing.id, 2).eq_ignore_ascii_case(&api.subscription);
    let network: Option<VirtualNetwork> = if is_here { api.get(&existing.id, NETWORK).await? } else { None };
    let network = network.filter(|network| network.location == api.region).ok_or_else(|| {
        Error::invalid_input(
            format!(
                "there is no virtual network {name} in {} of the subscription {}",
                api.region, api.subscription
            ),
            "correct `network.existing.id`: a node's network must be in its own subscription and region",
        )
    })?;
    for range in network.properties.address_space.iter().flat_map(Ranges::ipv4) {
        check_existing_range(config, name, range)?;
    }

    let range = check_subnet(&network, name, "network.existing.subnets", subnet_name(existing))?;
    for (key, group) in &config.node_groups {
        for subnet in &group.subnets {
            let wanted = subnet.rsplit('/').next().unwrap_or_default();
            check_subnet(&network, name, &format!("nodeGroups.{key}.subnets"), wanted)?;
        }
    }
    Ok(range)
}

/// `key` is the config's, which names the subnet `wanted`.
fn check_subnet(network: &VirtualNetwork, name: &str, key: &str, wanted: &str) -> Result<Ipv4Net> {
    let subnets = &network.properties.subnets;
    let subnet = subnets.iter().find(|subnet| subnet.name == wanted).map(|subnet| &subnet.properties);
    let Some((subnet, range)) = subnet.and_then(|subnet| Some((subnet, subnet.ranges.ipv4().next()?))) else {
        let names: Vec<_> = subnets.iter().map(|subnet| subnet.name.as_str()).collect();
        return Err(Error::invalid_input(
            format!("{name} has no IPv4 subnet {wanted}"),
            format!("choose `{key}` from [{}]", names.join(", ")),
        ));
    };
    if subnet.nat_gateway.is_none() && subnet.route_table.is_none() {
        return Err(Error::invalid_input(
            format!(
                "the subnet {wanted} gives nodes no way out, and Azure gives none behind a load balancer"
            ),
            "attach a NAT gateway or a route table to it. If BGP brings the default route, an empty table will do",
        ));
    }
    Ok(range)
}
