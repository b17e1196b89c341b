//! The config keys that can replace or remove each precious resource.

use cctl_engine::Address;

use super::parts::{CONTROL_PLANE, REGIONAL_WORKERS, ZONAL_WORKERS};
use crate::causes::{BALANCER, Causes, DISK_SIZE, DNS, Keys, NETWORK, NODE_COUNT, ZONES, pick};

const NODE: Causes = &[
    ("", NODE_COUNT),
    ("zone", ZONES),
    (
        "boot_disk[0].initialize_params[0].image",
        &["nodeGroups.*.image", "provider.gcp.image", "nodeGroups.*.instanceType"],
    ),
    ("boot_disk[0].initialize_params[0].size", DISK_SIZE),
    ("boot_disk[0].initialize_params[0].type", &["nodeGroups.*.diskType", "nodeGroups.*.instanceType"]),
    ("boot_disk[0].kms_key_self_link", &["provider.gcp.diskEncryptionKey"]),
    ("confidential_instance_config", &["provider.gcp.confidentialVm"]),
    ("network_interface", NETWORK),
];

/// A zonal group is another resource than a regional one. An autoscaled one is zonal, and one of several types regional.
const WORKERS: Causes = &[(
    "",
    &["nodeGroups.*.zones", "nodeGroups.*.autoscaling", "nodeGroups.*.instanceTypes", "nodeGroups.*"],
)];

pub(super) fn of(address: &Address, attribute: &str) -> Keys {
    match address.resource() {
        CONTROL_PLANE => pick(attribute, NODE, &[]),
        ZONAL_WORKERS | REGIONAL_WORKERS => pick(attribute, WORKERS, ZONES),
        "google_compute_address.endpoint" => BALANCER,
        "google_compute_network.this"
        | "google_compute_subnetwork.nodes"
        | "google_dns_managed_zone.internal" => NETWORK,
        "google_dns_record_set.cctl_api" => DNS,
        _ => &[],
    }
}
