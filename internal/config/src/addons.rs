//! The keys under `kubernetes.addons`. Their doc comments are the schema's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Chart, schema};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Addons {
    /// Flannel by `default`, `cilium`, `none`, or `custom` if `manifests` bring one.
    pub pod_network: PodNetwork,
    /// The cloud's controller by `default`, `none`, or `custom` if `manifests` bring one.
    pub cloud_controller: Addon,
    /// The cloud's disk driver and a storage class by `default`, `none`, or `custom` if `manifests` bring one.
    pub disk_driver: Addon,
    /// What enforces NetworkPolicies: kube-network-policies by `default`, `none`, or `custom` if `manifests` bring it.
    /// Without this key, a cluster has the default one if it has the default pod network.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network_policy: Option<Addon>,
    /// metrics-server by `default`, `none`, or `custom`. Without this key, new clusters get it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metrics_server: Option<Addon>,
    /// The cluster autoscaler by `default`, `none`, or `custom`. Without this key, it comes with the first group that has `autoscaling`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autoscaler: Option<Addon>,
    /// The controller of VolumeSnapshots, its CRDs and a class by `default`, `none`, or `custom`. Without this key, there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot_controller: Option<Addon>,
    /// NVIDIA's device plugin by `default`, `none`, or `custom`. Without this key, it comes with the first group that has GPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_plugin: Option<Addon>,
    /// Manifests to apply, in this order: files and folders relative to this file, and URLs.
    pub manifests: Vec<String>,
    /// Helm releases to install, in this order. One that is taken off the list is uninstalled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub charts: Vec<Chart>,
    /// The release of each default add-on. Without one, a new cluster gets the newest that fits, and a running one keeps its own.
    #[serde(skip_serializing_if = "AddonReleases::is_empty")]
    pub releases: AddonReleases,
    /// Files to use in place of a default add-on's own. cctl edits them as it would the maker's.
    #[serde(skip_serializing_if = "AddonSources::is_empty")]
    pub sources: AddonSources,
}

impl Addons {
    /// Without one, no node ever becomes Ready.
    pub fn has_pod_network(&self) -> bool {
        self.pod_network != PodNetwork::None
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct AddonReleases {
    /// A release of Flannel or Cilium, such as v0.28.9 or 1.20.0.
    pub pod_network: Option<String>,
    /// A release of the cloud's controller. `cctl upgrade available` lists newer ones.
    pub cloud_controller: Option<String>,
    /// A release of the cloud's disk driver. `cctl upgrade available` lists newer ones.
    pub disk_driver: Option<String>,
    /// A release of kube-network-policies, such as v1.1.1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network_policy: Option<String>,
    /// A release of metrics-server, such as v0.9.0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metrics_server: Option<String>,
    /// A release of the cluster autoscaler, such as v1.36.0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autoscaler: Option<String>,
    /// A release of the snapshot controller, such as v8.5.0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot_controller: Option<String>,
    /// A release of NVIDIA's device plugin, such as v0.20.0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_plugin: Option<String>,
}

impl AddonReleases {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct AddonSources {
    /// The files that replace all of Flannel's, or the archive of Cilium's chart.
    pub pod_network: Vec<AddonSource>,
    /// The files that replace all of the cloud controller's.
    pub cloud_controller: Vec<AddonSource>,
    /// The files that replace all of the disk driver's.
    pub disk_driver: Vec<AddonSource>,
    /// The files that replace all of kube-network-policies'.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub network_policy: Vec<AddonSource>,
    /// The files that replace all of metrics-server's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub metrics_server: Vec<AddonSource>,
    /// The files that replace all of the cluster autoscaler's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub autoscaler: Vec<AddonSource>,
    /// The files that replace all of the snapshot controller's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub snapshot_controller: Vec<AddonSource>,
    /// The files that replace all of the device plugin's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gpu_plugin: Vec<AddonSource>,
}

impl AddonSources {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddonSource {
    /// Where the file is. `kubernetes.mirrors.addons` applies to it.
    #[schemars(transform = schema::download)]
    pub url: String,
    /// The file's SHA-256. A download with another one is refused.
    #[schemars(transform = schema::sha256)]
    pub sha256: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Addon {
    #[default]
    Default,
    Custom,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PodNetwork {
    #[default]
    Default,
    Cilium,
    Custom,
    None,
}
