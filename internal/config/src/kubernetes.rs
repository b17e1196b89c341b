//! The keys under `kubernetes`. Their doc comments are the schema's descriptions.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Kubernetes {
    /// The release of upstream Kubernetes, such as 1.34.3.
    #[schemars(transform = schema::release)]
    pub version: String,
    /// What runs in the cluster from the start.
    #[serde(default)]
    pub addons: Addons,
    /// Where downloads come from, in place of their makers' servers.
    #[serde(default)]
    pub mirrors: Mirrors,
    /// Changes to what kubeadm sets up.
    #[serde(default)]
    pub kubeadm: Kubeadm,
    /// More user-data for every new node. Each text starts with `#cloud-config` or `#!`.
    #[serde(default)]
    pub cloud_init: Vec<String>,
}

impl Kubernetes {
    pub const DEFAULT_VERSION: &str = "1.34.3";

    /// The minor versions for which add-ons are pinned.
    pub const MINORS: RangeInclusive<u32> = 33..=35;

    pub fn new(version: &str) -> Self {
        Self {
            version: version.to_owned(),
            addons: Addons::default(),
            mirrors: Mirrors::default(),
            kubeadm: Kubeadm::default(),
            cloud_init: Vec::new(),
        }
    }

    /// The 34 of 1.34.3.
    pub fn minor(&self) -> u32 {
        self.version.split('.').nth(1).and_then(|minor| minor.parse().ok()).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Addons {
    /// Flannel by `default`, `none`, or `custom` if `manifests` bring one.
    pub pod_network: Addon,
    /// The cloud's controller by `default`, `none`, or `custom` if `manifests` bring one.
    pub cloud_controller: Addon,
    /// The cloud's disk driver and a storage class by `default`, `none`, or `custom` if `manifests` bring one.
    pub disk_driver: Addon,
    /// Manifests to apply, in this order: files and folders relative to this file, and URLs.
    pub manifests: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Addon {
    #[default]
    Default,
    Custom,
    None,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Mirrors {
    /// An apt mirror of the image's distribution.
    #[schemars(transform = schema::mirror)]
    pub packages: Option<String>,
    /// A mirror of https://dl.k8s.io, for kubeadm, kubelet and kubectl.
    #[schemars(transform = schema::mirror)]
    pub binaries: Option<String>,
    /// A mirror's URL for each registry, such as registry.k8s.io.
    #[schemars(transform = schema::registry_mirrors)]
    pub images: BTreeMap<String, String>,
    /// For the start of an add-on's URL, what takes its place: a URL, or a folder relative to this file.
    pub addons: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Kubeadm {
    /// YAML text with more keys for kubeadm's ClusterConfiguration (v1beta4).
    #[schemars(transform = schema::yaml_text)]
    pub cluster_configuration: Option<String>,
    /// YAML text with keys for the KubeProxyConfiguration.
    #[schemars(transform = schema::yaml_text)]
    pub kube_proxy_configuration: Option<String>,
    /// Phases of `kubeadm init` to leave out.
    pub skip_phases: Vec<Phase>,
    /// Patches that kubeadm applies to what it generates, in this order.
    pub patches: Vec<Patch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[serde(rename = "addon/coredns")]
    CoreDns,
    #[serde(rename = "addon/kube-proxy")]
    KubeProxy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    /// What it changes.
    pub target: PatchTarget,
    /// How it is applied.
    #[serde(default)]
    pub r#type: PatchType,
    /// The patch, as YAML text.
    #[schemars(transform = schema::yaml_text)]
    pub patch: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PatchTarget {
    Etcd,
    KubeApiserver,
    KubeControllerManager,
    KubeScheduler,
    Corednsdeployment,
    Kubeletconfiguration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PatchType {
    Json,
    Merge,
    #[default]
    Strategic,
}
