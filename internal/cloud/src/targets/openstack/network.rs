//! Looking up the external network, and checking an existing one and the load balancer's service.

use cctl_config::Config;
use cctl_config::provider::openstack::LoadBalancer;
use ipnet::{IpNet, Ipv4Net};

use super::answers::{Named, Network, Subnet};
use super::api::{Api, Service};
use super::names::{pick, sorted_names};
use super::profile::settings;
use crate::limits::check_existing_range;
use crate::pins::Survey;
use crate::{Error, Pins, Result};

/// The pinned fact that holds the external network's id.
pub(super) const EXTERNAL: &str = "externalNetwork";
const EXTERNAL_KEY: &str = "provider.openstack.externalNetwork";

/// It is there for the router and the floating IP.
pub(super) fn needs_external(config: &Config) -> bool {
    config.network.existing.is_none() || !config.network.internal_load_balancer
}

pub(super) async fn survey(
    api: &Api,
    config: &Config,
    pinned: Option<&Pins>,
    survey: &mut Survey,
) -> Result<()> {
    if settings(config).load_balancer != LoadBalancer::None && !api.has_octavia().await? {
        return Err(Error::invalid_input(
            format!("{} has no Octavia that these credentials may use", api.region),
            "ask for the role load-balancer_member, or set `provider.openstack.loadBalancer: none`",
        ));
    }
    if let Some(existing) = &config.network.existing {
        survey.cidr = existing_range(api, "network.existing", &existing.id, &existing.subnets[0]).await?;
        check_existing_range(config, &format!("the subnet {}", existing.subnets[0]), survey.cidr)?;
        for (key, group) in &config.node_groups {
            for id in &group.subnets {
                let range =
                    existing_range(api, &format!("nodeGroups.{key}.subnets"), &existing.id, id).await?;
                check_existing_range(config, &format!("the subnet {id}"), range)?;
            }
        }
    }
    for (key, group) in &config.node_groups {
        for id in &group.security_groups {
            let path = format!("security-groups/{id}");
            if api.get::<Named>(Service::Network, &path, Some("security_group")).await?.is_none() {
                return Err(Error::invalid_input(
                    format!("there is no security group {id} that this project can see"),
                    format!("correct `nodeGroups.{key}.securityGroups`"),
                ));
            }
        }
    }
    if needs_external(config) {
        let earlier = pinned.and_then(|pinned| pinned.facts.get(EXTERNAL));
        let id = external(api, settings(config).external_network.as_ref().or(earlier)).await?;
        survey.facts.insert(EXTERNAL.to_owned(), id);
    }
    Ok(())
}

async fn external(api: &Api, wanted: Option<&String>) -> Result<String> {
    let listed: Vec<Named> =
        api.list(Service::Network, "networks", "networks", &[("router:external", "true")]).await?;
    let id = match (wanted, listed.as_slice()) {
        (_, []) => {
            let hint = "use `network.existing` together with `network.internalLoadBalancer: true`";
            return Err(Error::invalid_input(format!("{} has no external network", api.region), hint));
        }
        (Some(wanted), _) => pick(&listed, wanted, "external network", EXTERNAL_KEY)?,
        (None, [only]) => &only.id,
        (None, _) => {
            let hint = format!("choose `{EXTERNAL_KEY}` from [{}]", sorted_names(&listed).join(", "));
            return Err(Error::invalid_input(format!("{} has several external networks", api.region), hint));
        }
    };
    Ok(id.to_owned())
}

/// `key` is the config's, which names the subnet.
async fn existing_range(api: &Api, key: &str, network_id: &str, subnet_id: &str) -> Result<Ipv4Net> {
    let subnet: Option<Subnet> =
        api.get(Service::Network, &format!("subnets/{subnet_id}"), Some("subnet")).await?;
    let range = match subnet {
        Some(Subnet { cidr: IpNet::V4(range), network_id: owner }) if owner == network_id => Some(range),
        _ => None,
    };
    let range = range.ok_or_else(|| {
        Error::invalid_input(
            format!("the network {network_id} has no IPv4 subnet {subnet_id} that this project can see"),
            format!("correct `{key}`, with the ids from `openstack subnet list`"),
        )
    })?;
    let network: Option<Network> =
        api.get(Service::Network, &format!("networks/{network_id}"), Some("network")).await?;
    if network.is_some_and(|network| network.port_security_enabled == Some(false)) {
        return Err(Error::invalid_input(
            format!("the network {network_id} has port security turned off, so no security group would hold"),
            "use another network, or remove `network.existing`",
        ));
    }
    Ok(range)
}
