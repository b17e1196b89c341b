//! The keys under `kubernetes.addons`. Their doc comments are the schema's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Chart, Kubernetes, schema};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Addons {
    /// Flannel by `default`, `none`, or `custom` if `manifests` bring one.
    pub pod_network: Addon,
    /// The cloud's controller by `default`, `none`, or `custom` if `manifests` bring one.
    pub cloud_controller: Addon,
    /// The cloud's disk driver and a storage class by `default`, `none`, or `custom` if `manifests` bring one.
    pub disk_driver: Addon,
    /// What enforces NetworkPolicies: kube-network-policies by `default`, `none`, or `custom` if `manifests` bring it.
    /// Without this key, a cluster has the default one if it has the default pod network.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network_policy: Option<Addon>,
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

/// One of the add-ons that cctl installs unless it is told otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefaultAddon {
    PodNetwork,
    CloudController,
    DiskDriver,
    NetworkPolicy,
}

impl DefaultAddon {
    /// In the order of application.
    pub const ALL: [Self; 4] =
        [Self::PodNetwork, Self::CloudController, Self::DiskDriver, Self::NetworkPolicy];

    /// Its name in messages and in the record.
    pub fn name(self) -> &'static str {
        match self {
            Self::PodNetwork => "pod network",
            Self::CloudController => "cloud controller",
            Self::DiskDriver => "disk driver",
            Self::NetworkPolicy => "policy enforcer",
        }
    }

    /// Its key under `kubernetes.addons`, and under `releases` and `sources` there.
    pub fn key(self) -> &'static str {
        match self {
            Self::PodNetwork => "podNetwork",
            Self::CloudController => "cloudController",
            Self::DiskDriver => "diskDriver",
            Self::NetworkPolicy => "networkPolicy",
        }
    }

    pub fn choice(self, addons: &Addons) -> Addon {
        // Another pod network may enforce policies itself.
        let beside_network = if addons.pod_network == Addon::Default { Addon::Default } else { Addon::None };
        let network_policy = addons.network_policy.unwrap_or(beside_network);
        *self.pick([&addons.pod_network, &addons.cloud_controller, &addons.disk_driver, &network_policy])
    }

    pub fn is_chosen(self, kubernetes: &Kubernetes) -> bool {
        self.choice(&kubernetes.addons) == Addon::Default
    }

    /// The release that the config names, if it names one.
    pub fn release(self, Addons { releases, .. }: &Addons) -> Option<&str> {
        self.pick([
            &releases.pod_network,
            &releases.cloud_controller,
            &releases.disk_driver,
            &releases.network_policy,
        ])
        .as_deref()
    }

    /// The files that replace the maker's. It is empty unless the config lists some.
    pub fn sources(self, Addons { sources, .. }: &Addons) -> &[AddonSource] {
        self.pick([
            &sources.pod_network,
            &sources.cloud_controller,
            &sources.disk_driver,
            &sources.network_policy,
        ])
    }

    fn pick<T: ?Sized>(self, values: [&T; 4]) -> &T {
        values[self as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct AddonReleases {
    /// A release of Flannel, such as v0.28.9.
    pub pod_network: Option<String>,
    /// A release of the cloud's controller. `cctl upgrade available` lists newer ones.
    pub cloud_controller: Option<String>,
    /// A release of the cloud's disk driver. `cctl upgrade available` lists newer ones.
    pub disk_driver: Option<String>,
    /// A release of kube-network-policies, such as v1.1.1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network_policy: Option<String>,
}

impl AddonReleases {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct AddonSources {
    /// The files that replace all of Flannel's.
    pub pod_network: Vec<AddonSource>,
    /// The files that replace all of the cloud controller's.
    pub cloud_controller: Vec<AddonSource>,
    /// The files that replace all of the disk driver's.
    pub disk_driver: Vec<AddonSource>,
    /// The files that replace all of kube-network-policies'.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub network_policy: Vec<AddonSource>,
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
