//! The settings of `approver.py`, which decides whether a machine becomes a worker.

use std::net::Ipv4Addr;

use cctl_config::Config;
use serde_json::{Value, json};

use super::cloud_registry::METADATA_SERVICE;
use crate::kubeadm::Kubeadm;

pub(super) fn settings(config: &Config, base: &Kubeadm) -> String {
    let ranges = [config.network.pod_cidr, config.network.service_cidr].map(|range| range.to_string());
    // Where the endpoint moves between nodes, a worker could take its address for a while.
    let endpoint = base.endpoint_names().into_iter().filter(|name| name.parse::<Ipv4Addr>().is_ok());
    let mut settings = json!({ "reserved": Vec::from_iter(ranges.into_iter().chain(endpoint)) });
    if config.provider.name() == "azure" && config.network.existing.is_some() {
        settings["scaleSets"] = scale_sets(base);
    }
    settings.to_string()
}

/// The fields of `ScaleSets` in `scale_sets.py`.
pub(super) fn scale_sets(base: &Kubeadm) -> Value {
    json!({
        "metadata": METADATA_SERVICE,
        "managers": {
            "azurepubliccloud": "https://management.azure.com",
            "azureusgovernmentcloud": "https://management.usgovcloudapi.net",
            "azurechinacloud": "https://management.chinacloudapi.cn",
        },
        "prefix": worker_prefix(base),
    })
}

/// What stands before a group's id in the name of its scaling group.
pub(super) fn worker_prefix(base: &Kubeadm) -> String {
    format!("{}-worker-", base.cluster()["clusterName"].as_str().unwrap_or_default())
}
