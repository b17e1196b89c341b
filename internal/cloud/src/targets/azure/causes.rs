//! The config keys that can replace or remove each precious resource.

use cctl_engine::Address;

use super::parts::{MACHINE, SCALE_SET};
use crate::causes::{BALANCER, Causes, DISK_TYPE, DNS, GROUP, Keys, NETWORK, NODE_COUNT, SPOT, ZONES, pick};

const HOME: Keys = &["provider.azure.resourceGroup"];
const SECURITY: Keys = &["provider.azure.secureBoot", "provider.azure.confidentialVm"];
const IMAGE: Keys = &[
    "nodeGroups.*.image",
    "provider.azure.image",
    "nodeGroups.*.instanceType",
    "provider.azure.confidentialVm",
];

/// Those of a single machine and of a scale set.
const MACHINES: Causes = &[
    ("source_image", IMAGE),
    ("zone", ZONES),
    ("availability_set_id", ZONES),
    ("os_disk[0].storage_account_type", DISK_TYPE),
    ("os_disk[0].security_encryption_type", SECURITY),
    ("os_disk[0].disk_encryption_set_id", &["provider.azure.diskEncryptionSet"]),
    ("secure_boot_enabled", SECURITY),
    ("vtpm_enabled", SECURITY),
    ("priority", SPOT),
    ("eviction_policy", SPOT),
];

pub(super) fn of(address: &Address, attribute: &str) -> Keys {
    match address.resource() {
        _ if attribute == "resource_group_name" => HOME,
        MACHINE if attribute.is_empty() => NODE_COUNT,
        SCALE_SET if attribute.is_empty() => GROUP,
        MACHINE | SCALE_SET => pick(attribute, MACHINES, &[]),
        "azurerm_lb.api" | "azurerm_public_ip.api" => BALANCER,
        "azurerm_virtual_network.this" | "azurerm_subnet.nodes" => NETWORK,
        "azurerm_attestation_provider.this" => &["provider.azure.createMaa"],
        "azurerm_dns_a_record.cctl_api" | "azurerm_private_dns_a_record.cctl_api" => DNS,
        _ => &[],
    }
}
