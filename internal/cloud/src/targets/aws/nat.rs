//! Which zones have a NAT gateway, and the way from one in each zone to a single one.

use std::collections::BTreeSet;

use cctl_engine::{Action, Change};

use super::answers::{NatGateway, RouteTable};
use super::ownership_tag::{ADDRESS, UID};
use crate::aws::api::{Api, EC2};
use crate::part::updates;
use crate::{Error, Identity, Pins, Result};

/// The zones that have a gateway.
pub(super) fn zones(pins: &Pins) -> BTreeSet<&str> {
    pins.nat_zone()
        .map_or_else(|| pins.network_zones.iter().map(String::as_str).collect(), |zone| [zone].into())
}

/// The zone for a single gateway. A running cluster keeps one that it has, and with it an address that others may admit.
pub(super) fn single_zone(pins: &Pins, earlier: Option<&Pins>) -> Option<String> {
    let existing = earlier.map(zones).unwrap_or_default();
    let of_control_plane: BTreeSet<_> = pins.nodes.values().filter_map(|node| node.zone.as_deref()).collect();
    let best = existing.intersection(&of_control_plane).chain(&existing).chain(&of_control_plane).next();
    best.map(|zone| zone.to_string())
}

pub(super) async fn route_through(api: &Api, identity: &Identity, zone: &str) -> Result<()> {
    let by_uid = format!("tag:{UID}");
    let (gateways, tables) = tokio::try_join!(
        api.filtered::<NatGateway>(&by_uid, &identity.uid),
        api.filtered::<RouteTable>(&by_uid, &identity.uid)
    )?;
    let address = format!("aws_nat_gateway.this:{zone}");
    let available = gateways.iter().filter(|gateway| gateway.state == "available");
    let (kept, leaving): (Vec<_>, Vec<_>) =
        available.partition(|gateway| gateway.tag_set.by_key().get(ADDRESS) == Some(&address.as_str()));
    let is_leaving = |id: &String| leaving.iter().any(|gateway| gateway.nat_gateway_id == *id);
    for table in &tables {
        if !table
            .route_set
            .iter()
            .any(|route| route.is_default() && route.nat_gateway_id.iter().any(is_leaving))
        {
            continue;
        }
        let kept = kept.first().ok_or_else(|| {
            Error::invalid_input(
                format!("{zone} has no working NAT gateway that could take over from the others"),
                "apply the config once with `network.natGateways: per-zone`, then change it to `single`",
            )
        })?;
        let route = [
            ("RouteTableId", table.route_table_id.as_str()),
            ("DestinationCidrBlock", "0.0.0.0/0"),
            ("NatGatewayId", &kept.nat_gateway_id),
        ];
        api.call(&EC2, "ReplaceRoute", &route).await?;
    }
    Ok(())
}

pub(super) fn effect(change: &Change) -> Option<&'static str> {
    match (change.address.resource(), change.action) {
        ("aws_route.private", _) if updates(change, &["nat_gateway_id"]) => Some(
            "this zone's nodes get another public address, and their open connections through the old gateway break",
        ),
        ("aws_nat_gateway.this", Action::Delete) => Some(
            "nodes in this zone then reach the internet and a public endpoint only while another zone is up",
        ),
        ("aws_eip.nat", Action::Delete) => Some("the address is released, and a later gateway gets another"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Image, Survey};

    fn pins(control_plane: &str, network: &[&str]) -> Pins {
        let text = format!(
            "{{ version: v1, name: a, provider: {{ aws: {{ region: r }} }},
               nodeGroups: {{ cp: {{ role: control-plane, count: 3, zones: [{control_plane}] }} }} }}"
        );
        let config = cctl_config::parse(text.as_bytes(), &|_| Vec::new()).unwrap();
        let survey = Survey::new(&config, [("cp".into(), Image::new("i", None))].into());
        let network_zones = network.iter().map(|zone| zone.to_string()).collect();
        Pins { network_zones, ..Pins::new(&config, survey, None) }
    }

    #[test]
    fn the_single_gateway_is_one_that_exists_and_never_moves() {
        let goal = pins("b, c", &["a", "b", "c", "d"]);
        let chosen = |earlier: Option<&Pins>| single_zone(&goal, earlier).unwrap();
        assert_eq!(chosen(None), "b");
        assert_eq!(chosen(Some(&pins("c", &["a", "c"]))), "c");
        assert_eq!(chosen(Some(&pins("d", &["d"]))), "d");

        let mut single = goal.clone();
        single.set_nat_zone("a");
        assert_eq!(chosen(Some(&single)), "a");
        assert_eq!((zones(&single).len(), zones(&goal).len()), (1, 4));
    }
}
