//! What each of the templates' resources is for.

use cctl_config::Role;
use cctl_engine::{Action, Address, Change};

use crate::part::{ONLY_NEW_NODES, RESTARTS, group_of_node, updates};
use crate::{Part, Purpose};

pub(super) const CONTROL_PLANE: &str = "google_compute_instance.control_plane";
pub(super) const ZONAL_WORKERS: &str = "google_compute_instance_group_manager.workers";
pub(super) const REGIONAL_WORKERS: &str = "google_compute_region_instance_group_manager.workers";
pub(super) const TEMPLATE: &str = "google_compute_instance_template.workers";

pub(super) fn part(address: &Address) -> Part {
    let of_node = group_of_node(address);
    let (purpose, group, precious) = match address.resource() {
        CONTROL_PLANE => (Purpose::ControlPlane, of_node, Some("a control-plane node and its disk")),
        "google_compute_address.control_plane" | "google_compute_instance_group_membership.control_plane" => {
            (Purpose::ControlPlane, of_node, None)
        }
        ZONAL_WORKERS | REGIONAL_WORKERS => (Purpose::Workers, address.key(), Some("a whole worker group")),
        TEMPLATE => (Purpose::Workers, address.key(), None),
        "google_compute_address.endpoint" => (Purpose::LoadBalancer, None, Some("the API's endpoint")),
        "google_dns_managed_zone.internal" => {
            (Purpose::LoadBalancer, None, Some("the nodes' name for the API"))
        }
        "google_dns_record_set.api"
        | "google_dns_record_set.cctl_api"
        | "google_compute_forwarding_rule.control_plane"
        | "google_compute_region_backend_service.control_plane"
        | "google_compute_region_health_check.control_plane"
        | "google_compute_instance_group.control_plane" => (Purpose::LoadBalancer, None, None),
        "google_compute_network.this" => (Purpose::Network, None, Some("the network")),
        "google_compute_subnetwork.nodes" => (Purpose::Network, None, Some("the nodes' subnetwork")),
        "google_compute_router.nat" | "google_compute_router_nat.this" | "google_compute_address.nat" => {
            (Purpose::Network, None, None)
        }
        "google_service_account.nodes" => (Purpose::Identity, None, Some("an identity of the nodes")),
        "google_service_account_key.control_plane" => {
            (Purpose::Identity, None, Some("the control plane's key"))
        }
        "google_project_iam_custom_role.control_plane"
        | "google_project_iam_custom_role.volumes"
        | "google_project_iam_member.control_plane"
        | "google_project_iam_member.volumes"
        | "google_project_iam_member.groups"
        | "google_project_iam_member.pull_images"
        | "google_service_account.groups"
        | "google_service_account_iam_member.groups"
        | "google_project_iam_member.service_accounts"
        | "google_iam_workload_identity_pool.issuer"
        | "google_iam_workload_identity_pool_provider.issuer"
        | "google_service_account_iam_member.attach_disks"
        | "time_sleep.propagation" => (Purpose::Identity, None, None),
        other if other.starts_with("google_compute_firewall.") => (Purpose::Firewall, None, None),
        _ => (Purpose::Other, None, None),
    };
    Part { purpose, group: group.map(str::to_owned), precious }
}

pub(super) fn effect(change: &Change) -> Option<&'static str> {
    match change.address.resource() {
        CONTROL_PLANE if updates(change, STOPPING) => Some(RESTARTS),
        _ if restarts(change) => Some(RESTARTS),
        TEMPLATE if change.action == Action::Replace => Some(ONLY_NEW_NODES),
        _ => None,
    }
}

/// What all nodes have alike, and only a stopped one can change.
const STOPPING: &[&str] = &["min_cpu_platform", "service_account", "shielded_instance_config"];

pub(super) fn restarts(change: &Change) -> bool {
    change.address.resource() == CONTROL_PLANE
        && (updates(change, &["machine_type"]) || updates(change, STOPPING))
}

pub(super) fn machine(role: Role, node: &str) -> Vec<Address> {
    Vec::from_iter((role == Role::ControlPlane).then(|| Address::keyed(CONTROL_PLANE, node)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_ownership_tag_names_its_own_resource() {
        let mut marked = 0;
        for (address, body) in crate::contract::blocks(&super::super::TARGET, "resource", true) {
            if let Some((_, ownership)) = body.split_once("\"${local.ownership_tag}") {
                assert_eq!(ownership.trim_start().split([':', '"']).next(), Some(address.as_str()));
                marked += 1;
            }
        }
        assert!(marked > 10);
    }
}
