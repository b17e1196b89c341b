//! What each of the templates' resources is for.

use cctl_config::Role;
use cctl_engine::{Address, Change};

use crate::part::{ONLY_NEW_NODES, RESTARTS, group_of_node, updates};
use crate::{Part, Purpose};

pub(super) const CONTROL_PLANE: &str = "aws_instance.control_plane";
pub(super) const SCALING_GROUP: &str = "aws_autoscaling_group.workers";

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
        ("aws_lb_listener" | "aws_lb_target_group", _) | ("aws_route53_record", "cctl_api") => {
            (Purpose::LoadBalancer, None, None)
        }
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
        ("aws_iam_role" | "aws_iam_role_policy_attachment", "service_accounts" | "groups")
        | ("aws_iam_instance_profile" | "aws_iam_role_policy", "groups")
        | (
            "aws_iam_openid_connect_provider"
            | "aws_s3_bucket"
            | "aws_s3_bucket_policy"
            | "aws_s3_bucket_public_access_block"
            | "aws_s3_object",
            "issuer",
        ) => (Purpose::Identity, None, None),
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
    match change.address.resource() {
        _ if restarts(change) => Some(RESTARTS),
        "aws_launch_template.workers" if updates(change, &["latest_version"]) => Some(ONLY_NEW_NODES),
        SCALING_GROUP if updates(change, &["vpc_zone_identifier"]) => {
            Some("running nodes stay in their zones")
        }
        _ => None,
    }
}

/// A disk changes while its node runs.
pub(super) fn restarts(change: &Change) -> bool {
    change.address.resource() == CONTROL_PLANE && updates(change, &["instance_type"])
}

pub(super) fn machine(role: Role, node: &str) -> Vec<Address> {
    Vec::from_iter((role == Role::ControlPlane).then(|| Address::keyed(CONTROL_PLANE, node)))
}
