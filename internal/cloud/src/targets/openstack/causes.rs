//! The config keys that can replace or remove each precious resource.

use cctl_engine::Address;

use crate::causes::{BALANCER, Causes, DISK_SIZE, DISK_TYPE, DNS, GROUP, Keys, NETWORK, pick};

const NODE: Causes = &[("size", DISK_SIZE), ("volume_type", DISK_TYPE)];

/// Most of these reach a node through `replace_triggered_by`, which names no attribute.
const MACHINE: Keys = &[
    "nodeGroups.*.count",
    "nodeGroups.*.image",
    "provider.openstack.image",
    "nodeGroups.*.zones",
    "nodeGroups.*.diskType",
    "network.cidr",
    "network.existing",
];

const ENDPOINT: Keys = &["provider.openstack.loadBalancer", "network.cidr", "network.existing"];
const PUBLIC_ADDRESS: Causes = &[("pool", &["provider.openstack.externalNetwork"])];

pub(super) fn of(address: &Address, attribute: &str) -> Keys {
    let resource = address.resource();
    match resource.strip_prefix("openstack_").unwrap_or(resource) {
        "compute_instance_v2.control_plane" | "blockstorage_volume_v3.control_plane" => {
            pick(attribute, NODE, MACHINE)
        }
        "terraform_data.workers" => GROUP,
        "lb_loadbalancer_v2.api" | "networking_port_v2.api" => ENDPOINT,
        "networking_floatingip_v2.api" => pick(attribute, PUBLIC_ADDRESS, BALANCER),
        "networking_network_v2.this" | "networking_subnet_v2.nodes" => NETWORK,
        "dns_recordset_v2.cctl_api" => DNS,
        _ => &[],
    }
}
