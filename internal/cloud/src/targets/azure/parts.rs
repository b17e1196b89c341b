//! What each of the templates' resources is for.

use cctl_config::Role;
use cctl_engine::{Address, Change};

use crate::part::{ONLY_NEW_NODES, RESTARTS, group_of_node, updates};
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
        "dns_a_record.cctl_api"
        | "private_dns_a_record.cctl_api"
        | "lb_backend_address_pool.control_plane"
        | "lb_probe.control_plane"
        | "lb_rule.control_plane" => (Purpose::LoadBalancer, None, None),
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
        "federated_identity_credential.service_accounts"
        | "role_assignment.groups"
        | "role_assignment.registries"
        | "user_assigned_identity.groups"
        | "role_assignment.service_accounts"
        | "storage_account.issuer"
        | "storage_container.issuer"
        | "user_assigned_identity.service_accounts"
        | "user_assigned_identity.workers"
        | "role_definition.nodes"
        | "role_assignment.nodes"
        | "time_sleep.propagation" => (Purpose::Identity, None, None),
        _ => (Purpose::Other, None, None),
    };
    Part { purpose, group: group.map(str::to_owned), precious }
}

pub(super) fn effect(change: &Change) -> Option<&'static str> {
    let model = [
        "sku",
        "source_image",
        "os_disk",
        "custom_data",
        "admin_ssh_key",
        "boot_diagnostics",
        "zones",
        "identity",
        "network_interface",
    ];
    match change.address.resource() {
        _ if restarts(change) => Some(RESTARTS),
        SCALE_SET if updates(change, &model) => Some(ONLY_NEW_NODES),
        _ => None,
    }
}

/// The provider deallocates a machine for any change to its disk.
pub(super) fn restarts(change: &Change) -> bool {
    change.address.resource() == MACHINE && updates(change, &["size", "os_disk"])
}

pub(super) fn machine(role: Role, node: &str) -> Vec<Address> {
    Vec::from_iter((role == Role::ControlPlane).then(|| Address::keyed(MACHINE, node)))
}
