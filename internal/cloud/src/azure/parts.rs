//! What each of the templates' resources is for.

use cctl_engine::{Action, Address, Change};

use crate::part::group_of_node;
use crate::{Part, Purpose};

pub(super) const MACHINE: &str = "azurerm_linux_virtual_machine.control_plane";
pub(super) const SCALE_SET: &str = "azurerm_linux_virtual_machine_scale_set.workers";

pub(super) fn part(address: &Address) -> Part {
    let of_node = group_of_node(address);
    let declared = address.resource();
    let (purpose, group, precious) = match declared.strip_prefix("azurerm_").unwrap_or(declared) {
        "linux_virtual_machine.control_plane" => {
            (Purpose::ControlPlane, of_node, Some("a control-plane node and its disk"))
        }
        "network_interface.control_plane"
        | "network_interface_backend_address_pool_association.control_plane"
        | "network_interface_security_group_association.control_plane" => {
            (Purpose::ControlPlane, of_node, None)
        }
        "availability_set.control_plane" => (Purpose::ControlPlane, None, None),
        "linux_virtual_machine_scale_set.workers" => {
            (Purpose::Workers, address.key(), Some("a whole worker group"))
        }
        "lb.api" | "public_ip.api" => (Purpose::LoadBalancer, None, Some("the API's endpoint")),
        "lb_backend_address_pool.control_plane" | "lb_probe.control_plane" | "lb_rule.control_plane" => {
            (Purpose::LoadBalancer, None, None)
        }
        "virtual_network.this" => (Purpose::Network, None, Some("the network")),
        "subnet.nodes" => (Purpose::Network, None, Some("the nodes' subnet")),
        "route_table.pods"
        | "subnet_route_table_association.pods"
        | "public_ip.nat"
        | "nat_gateway.this"
        | "nat_gateway_public_ip_association.this"
        | "subnet_nat_gateway_association.this" => (Purpose::Network, None, None),
        "network_security_group.control_plane"
        | "network_security_group.workers"
        | "network_security_rule.cluster"
        | "network_security_rule.others" => (Purpose::Firewall, None, None),
        "resource_group.cluster" => (Purpose::Identity, None, Some("the cluster's resource group")),
        "user_assigned_identity.nodes" => (Purpose::Identity, None, Some("the control plane's identity")),
        "attestation_provider.this" => {
            (Purpose::Identity, None, Some("the attestation provider and its policies"))
        }
        "role_definition.nodes" | "role_assignment.nodes" | "time_sleep.propagation" => {
            (Purpose::Identity, None, None)
        }
        _ => (Purpose::Other, None, None),
    };
    Part { purpose, group: group.map(str::to_owned), precious }
}

pub(super) fn effect(change: &Change) -> Option<&'static str> {
    let touches = |attributes: &[&str]| {
        let mut paths = change.differences.iter().map(|difference| difference.path.as_str());
        paths.any(|path| attributes.iter().any(|attribute| path.starts_with(attribute)))
    };
    let model =
        ["sku", "source_image", "os_disk", "custom_data", "admin_ssh_key", "boot_diagnostics", "zones"];
    match change.address.resource() {
        _ if change.action != Action::Update => None,
        MACHINE if touches(&["size", "os_disk"]) => {
            Some("stops and starts the node, at the same time as the others")
        }
        SCALE_SET if touches(&model) => Some("running nodes stay as they are; only new ones get this"),
        _ => None,
    }
}
