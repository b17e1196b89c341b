//! What each of the templates' resources is for.

use cctl_engine::{Action, Address, Change};

use crate::part::group_of_node;
use crate::{Part, Purpose};

pub(super) fn part(address: &Address) -> Part {
    let of_node = group_of_node(address);
    // Whole names, since a user's own files may have resources of the same types.
    let (purpose, group, precious) = match address.resource().split_once('.').unwrap_or_default() {
        ("aws_instance", "control_plane") => {
            (Purpose::ControlPlane, of_node, Some("a control-plane node and its disk"))
        }
        ("aws_lb_target_group_attachment", "control_plane") => (Purpose::ControlPlane, of_node, None),
        ("aws_autoscaling_group", "workers") => {
            (Purpose::Workers, address.key(), Some("a whole worker group"))
        }
        ("aws_launch_template", "workers") => (Purpose::Workers, address.key(), None),
        ("aws_lb", "api") => (Purpose::LoadBalancer, None, Some("the API's endpoint")),
        ("aws_lb_listener" | "aws_lb_target_group", _) => (Purpose::LoadBalancer, None, None),
        ("aws_vpc", _) => (Purpose::Network, None, Some("the network")),
        ("aws_subnet", _) => (Purpose::Network, None, Some("a subnet")),
        ("aws_internet_gateway" | "aws_eip" | "aws_nat_gateway", _) => (Purpose::Network, None, None),
        ("aws_route" | "aws_route_table" | "aws_route_table_association", _) => {
            (Purpose::Network, None, None)
        }
        ("aws_iam_role" | "aws_iam_instance_profile", "nodes") => {
            (Purpose::Identity, None, Some("an identity of the nodes"))
        }
        ("aws_iam_role_policy", "nodes") | ("time_sleep", "propagation") => (Purpose::Identity, None, None),
        (kind, _) if kind.contains("security_group") => (Purpose::Firewall, None, None),
        _ => (Purpose::Other, None, None),
    };
    Part { purpose, group: group.map(str::to_owned), precious }
}

/// A deleted NAT gateway lets go of its address only later, so its successor gets a new one.
pub(super) fn replaced_with(tainted: &Address) -> Option<Address> {
    let zone = tainted.key().filter(|_| tainted.resource() == "aws_nat_gateway.this")?;
    Some(Address::keyed("aws_eip.nat", zone))
}

pub(super) fn effect(change: &Change) -> Option<&'static str> {
    let changes = |path: &str| {
        change.action == Action::Update && change.differences.iter().any(|difference| difference.path == path)
    };
    match change.address.resource() {
        "aws_instance.control_plane" if changes("instance_type") => {
            Some("stops and starts the node, at the same time as the others")
        }
        "aws_launch_template.workers" if changes("latest_version") => {
            Some("running nodes stay as they are; only new ones get this")
        }
        "aws_autoscaling_group.workers" if changes("vpc_zone_identifier") => {
            Some("running nodes stay in their zones")
        }
        _ => None,
    }
}
