//! What each of the template's resources is for.

use cctl_config::Role;
use cctl_engine::{Action, Address, Change};

use crate::part::{ONLY_NEW_NODES, RESTARTS, group_of_node, updates};
use crate::{Part, Purpose};

pub(super) fn part(address: &Address) -> Part {
    let of_node = group_of_node(address);
    let resource = address.resource();
    // Whole names, since a user's own files may have resources of the same types.
    let (purpose, group, precious) = match resource.strip_prefix("openstack_").unwrap_or(resource) {
        "compute_instance_v2.control_plane" => (Purpose::ControlPlane, of_node, Some("a control-plane node")),
        "blockstorage_volume_v3.control_plane" => {
            (Purpose::ControlPlane, of_node, Some("a control-plane node's disk"))
        }
        "networking_port_v2.control_plane"
        | "networking_port_secgroup_associate_v2.control_plane"
        | "lb_member_v2.control_plane"
        | "terraform_data.control_plane"
        | "terraform_data.control_plane_disk_type" => (Purpose::ControlPlane, of_node, None),
        "compute_servergroup_v2.control_plane" => (Purpose::ControlPlane, None, None),
        "terraform_data.workers" => (Purpose::Workers, address.key(), Some("a whole worker group")),
        "compute_instance_v2.workers"
        | "blockstorage_volume_v3.workers"
        | "networking_port_v2.workers"
        | "networking_port_secgroup_associate_v2.workers" => (Purpose::Workers, of_node, None),
        "lb_loadbalancer_v2.api" | "networking_port_v2.api" => {
            (Purpose::LoadBalancer, None, Some("the API's endpoint"))
        }
        "networking_floatingip_v2.api" => (Purpose::LoadBalancer, None, Some("the API's public address")),
        "terraform_data.load_balancer"
        | "dns_recordset_v2.cctl_api"
        | "lb_listener_v2.control_plane"
        | "lb_pool_v2.control_plane"
        | "lb_monitor_v2.control_plane" => (Purpose::LoadBalancer, None, None),
        "images_image_v2.nodes" => (Purpose::Storage, None, None),
        "networking_network_v2.this" => (Purpose::Network, None, Some("the network")),
        "networking_subnet_v2.nodes" => (Purpose::Network, None, Some("the subnet")),
        "networking_router_v2.this" | "networking_router_interface_v2.nodes" | "terraform_data.subnet" => {
            (Purpose::Network, None, None)
        }
        "networking_secgroup_v2.this" | "networking_secgroup_rule_v2.ingress" => {
            (Purpose::Firewall, None, None)
        }
        _ => (Purpose::Other, None, None),
    };
    Part { purpose, group: group.map(str::to_owned), precious }
}

pub(super) fn effect(change: &Change) -> Option<&'static str> {
    match (change.address.resource(), change.action) {
        _ if restarts(change) => Some(RESTARTS),
        ("openstack_blockstorage_volume_v3.control_plane", _) if updates(change, &["volume_type"]) => {
            Some("Cinder retypes a disk only within its back end; `--replace NODE` gives the node a new one")
        }
        ("openstack_blockstorage_volume_v3.control_plane", _) if updates(change, &["size"]) => {
            Some("the node keeps running; without Kubernetes, its file system grows when it next boots")
        }
        ("terraform_data.control_plane" | "terraform_data.control_plane_disk_type", Action::Update) => {
            Some("replaces the node and its disk")
        }
        ("terraform_data.workers", Action::Update) => Some(ONLY_NEW_NODES),
        ("openstack_compute_instance_v2.workers", Action::Delete) => {
            Some("ends the node; with Kubernetes, cctl drains it first")
        }
        _ => None,
    }
}

/// Nova restarts an instance to resize it.
pub(super) fn restarts(change: &Change) -> bool {
    change.address.resource() == "openstack_compute_instance_v2.control_plane"
        && updates(change, &["flavor_"])
}

/// The port stays, and with it the address.
pub(super) fn machine(role: Role, node: &str) -> Vec<Address> {
    let name = if role == Role::ControlPlane { "control_plane" } else { "workers" };
    let kinds = ["blockstorage_volume_v3", "compute_instance_v2"];
    kinds.map(|kind| Address::keyed(&format!("openstack_{kind}.{name}"), node)).into()
}

#[cfg(test)]
mod tests {
    use super::super::kind::{KINDS, MEMBER};
    use super::*;

    #[test]
    fn every_resource_that_can_have_an_ownership_tag_has_one_that_a_kind_reads() {
        let is_tagged = |(address, body): &(Address, String)| {
            let tag = format!("cctl:u {address}");
            let item = serde_json::json!({ "id": "a", "name": tag, "description": tag, "tags": [tag], "metadata": { "cctl:mark": tag } });
            let item = serde_json::from_value(item).unwrap();
            body.contains(&format!("${{local.ownership_tag}} {address}"))
                && KINDS
                    .iter()
                    .chain([&MEMBER])
                    .any(|kind| kind.address(&item, "u").as_ref() == Some(address))
        };
        let blocks = crate::contract::blocks(&super::super::TARGET, "resource", false);
        let resources = blocks.into_iter().map(|(labels, body)| (Address::new(labels), body));
        let unmarked = resources.filter(|resource| !is_tagged(resource));
        let unmarked =
            unmarked.map(|(address, _)| address.to_string()).filter(|name| name.starts_with("openstack_"));
        // The record is found by its name and its target, and the others go with their ports and their router.
        let untagged = [
            "openstack_dns_recordset_v2.cctl_api",
            "openstack_networking_port_secgroup_associate_v2.control_plane",
            "openstack_networking_port_secgroup_associate_v2.workers",
            "openstack_networking_router_interface_v2.nodes",
        ];
        assert_eq!(Vec::from_iter(unmarked), untagged);
    }
}
