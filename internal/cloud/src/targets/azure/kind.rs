//! The kinds of resources that can have an ownership tag, and the versions of their APIs.

pub(super) const SUBSCRIPTIONS: &str = "2022-12-01";
pub(super) const GROUPS: &str = "2023-07-01";
pub(super) const AUTHORIZATION: &str = "2022-04-01";
pub(super) const COMPUTE: &str = "2024-03-01";
pub(super) const STORAGE: &str = "2023-05-01";
pub(super) const KEY_VAULT: &str = "2023-07-01";
pub(super) const NETWORK: &str = "2023-09-01";

#[derive(PartialEq)]
pub(super) struct ResourceKind {
    pub name: &'static str,
    /// As the provider spells it in an id.
    pub path: &'static str,
    pub version: &'static str,
    /// The templates' resource type. Empty if they make none themselves.
    pub template: &'static str,
}

const fn kind(
    name: &'static str,
    path: &'static str,
    version: &'static str,
    template: &'static str,
) -> ResourceKind {
    ResourceKind { name, path, version, template }
}

pub(super) const SCALE_SET: &ResourceKind = &kind(
    "scale set",
    "Microsoft.Compute/virtualMachineScaleSets",
    COMPUTE,
    "azurerm_linux_virtual_machine_scale_set",
);
pub(super) const MACHINE: &ResourceKind =
    &kind("virtual machine", "Microsoft.Compute/virtualMachines", COMPUTE, "azurerm_linux_virtual_machine");
pub(super) const DISK: &ResourceKind = &kind("disk", "Microsoft.Compute/disks", "2023-04-02", "");
pub(super) const SNAPSHOT: &ResourceKind = &kind("snapshot", "Microsoft.Compute/snapshots", "2023-04-02", "");
/// cctl only reads one.
pub(super) const ENCRYPTION_SET: &ResourceKind =
    &kind("disk encryption set", "Microsoft.Compute/diskEncryptionSets", "2023-04-02", "");
pub(super) const INTERFACE: &ResourceKind =
    &kind("network interface", "Microsoft.Network/networkInterfaces", NETWORK, "azurerm_network_interface");
pub(super) const PRIVATE_LINK: &ResourceKind =
    &kind("private link service", "Microsoft.Network/privateLinkServices", NETWORK, "");
pub(super) const LOAD_BALANCER: &ResourceKind =
    &kind("load balancer", "Microsoft.Network/loadBalancers", NETWORK, "azurerm_lb");
pub(super) const VIRTUAL_NETWORK: &ResourceKind =
    &kind("virtual network", "Microsoft.Network/virtualNetworks", NETWORK, "azurerm_virtual_network");
pub(super) const NAT_GATEWAY: &ResourceKind =
    &kind("NAT gateway", "Microsoft.Network/natGateways", NETWORK, "azurerm_nat_gateway");
pub(super) const ADDRESS: &ResourceKind =
    &kind("public IP address", "Microsoft.Network/publicIPAddresses", NETWORK, "azurerm_public_ip");
pub(super) const SECURITY_GROUP: &ResourceKind = &kind(
    "security group",
    "Microsoft.Network/networkSecurityGroups",
    NETWORK,
    "azurerm_network_security_group",
);
pub(super) const APPLICATION_GROUP: &ResourceKind =
    &kind("application security group", "Microsoft.Network/applicationSecurityGroups", NETWORK, "");
pub(super) const MANAGED_IDENTITY: &ResourceKind = &kind(
    "managed identity",
    "Microsoft.ManagedIdentity/userAssignedIdentities",
    "2023-01-31",
    "azurerm_user_assigned_identity",
);

pub(super) const STORAGE_ACCOUNT: &ResourceKind =
    &kind("storage account", "Microsoft.Storage/storageAccounts", STORAGE, "azurerm_storage_account");
/// cctl only names one.
pub(super) const REGISTRY: &ResourceKind =
    &kind("container registry", "Microsoft.ContainerRegistry/registries", "2023-07-01", "");

/// In an order in which they can be removed.
pub(super) const OF_A_CLUSTER: &[&ResourceKind] = &[
    SCALE_SET,
    MACHINE,
    &kind("availability set", "Microsoft.Compute/availabilitySets", COMPUTE, "azurerm_availability_set"),
    DISK,
    SNAPSHOT,
    INTERFACE,
    PRIVATE_LINK,
    LOAD_BALANCER,
    VIRTUAL_NETWORK,
    NAT_GATEWAY,
    ADDRESS,
    &kind("route table", "Microsoft.Network/routeTables", NETWORK, "azurerm_route_table"),
    SECURITY_GROUP,
    &kind(
        "attestation provider",
        "Microsoft.Attestation/attestationProviders",
        "2020-10-01",
        "azurerm_attestation_provider",
    ),
];

// These are removed in ways of their own.
pub(super) const BALANCING_RULE: &str = "load-balancing rule";
pub(super) const GROUP_OF_INTERFACE: &str = "security group association";
pub(super) const ROLE_ASSIGNMENT: &str = "role assignment";
pub(super) const ROLE: &str = "role";
pub(super) const RESOURCE_GROUP: &str = "resource group";
