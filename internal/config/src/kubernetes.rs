//! The keys under `kubernetes`. Their doc comments are the schema's descriptions.

use std::collections::BTreeMap;

use cctl_catalog::{Version, catalog};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Addons, Kubelet, MirrorLogin, Oidc, ServiceAccount, schema, yaml};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Kubernetes {
    /// The release of upstream Kubernetes, such as 1.36.4.
    #[schemars(transform = schema::release)]
    pub version: String,
    /// Accepts a minor version that is newer than this cctl knows. It gets the newest known add-ons.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_unknown_version: bool,
    /// What runs in the cluster from the start.
    #[serde(default)]
    pub addons: Addons,
    /// Where downloads come from, in place of their makers' servers.
    #[serde(default)]
    pub mirrors: Mirrors,
    /// Whether nodes log in to ECR, Artifact Registry or ACR with their own identity. On by default in new clusters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cloud_registry: Option<bool>,
    /// Whether a spot node is drained when the cloud announces its end. On by default in new clusters, and in those with `instanceTypes`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drain_spot_nodes: Option<bool>,
    /// Whether control-plane nodes renew their certificates and defragment etcd by themselves. On by default in new clusters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upkeep: Option<bool>,
    /// Whether nodes install security updates daily, with no reboot and no restart of containerd or the kubelet. On by default in new clusters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub security_updates: Option<bool>,
    /// Single sign-on: the API accepts the ID tokens of this OpenID Connect issuer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oidc: Option<Oidc>,
    /// Workload identity: the pods of these ServiceAccounts get credentials for the cloud, with no stored key.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub service_accounts: Vec<ServiceAccount>,
    /// Settings of every node's kubelet.
    #[serde(default, skip_serializing_if = "Kubelet::is_empty")]
    pub kubelet: Kubelet,
    /// The audit log, and the settings of the CIS benchmark. On by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hardening: Option<bool>,
    /// Changes to what kubeadm sets up.
    #[serde(default)]
    pub kubeadm: Kubeadm,
    /// More user-data for every node. A change replaces the nodes. Each text starts with `#cloud-config` or `#!`.
    #[serde(default)]
    pub cloud_init: Vec<String>,
}

impl Kubernetes {
    /// The newest release that all default add-ons support.
    pub fn newest() -> Self {
        Self::new(&catalog().newest_minor().newest().to_string())
    }

    pub fn new(version: &str) -> Self {
        Self {
            version: version.to_owned(),
            allow_unknown_version: false,
            addons: Addons::default(),
            mirrors: Mirrors::default(),
            cloud_registry: None,
            drain_spot_nodes: None,
            upkeep: None,
            security_updates: None,
            oidc: None,
            service_accounts: Vec::new(),
            kubelet: Kubelet::default(),
            hardening: None,
            kubeadm: Kubeadm::default(),
            cloud_init: Vec::new(),
        }
    }

    /// It is 1.0.0 only while the problems of a malformed `version` are collected.
    pub fn release(&self) -> Version {
        Version::parse(&self.version).unwrap_or_default()
    }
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
    /// A login for the host of each image mirror that needs one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub logins: BTreeMap<String, MirrorLogin>,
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

impl Kubeadm {
    /// A single value of `clusterConfiguration`, such as that of `etcd.local.imageTag`.
    pub fn setting(&self, keys: &[&str]) -> Option<String> {
        let (root, _) = yaml::parse(self.cluster_configuration.as_ref()?).ok()?;
        root.text_at(keys).map(str::to_owned)
    }

    /// The names in `apiServer.extraArgs` of `clusterConfiguration`.
    pub(crate) fn api_server_flags(&self) -> Vec<String> {
        let Some(Ok((root, _))) = self.cluster_configuration.as_deref().map(yaml::parse) else {
            return Vec::new();
        };
        match root.find(&["apiServer", "extraArgs"]).map(|node| &node.content) {
            Some(yaml::Content::List(arguments)) => arguments
                .iter()
                .filter_map(|argument| argument.text_at(&["name"]))
                .map(str::to_owned)
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Whether `clusterConfiguration` or a patch gives the API server this flag.
    pub fn sets_api_server_flag(&self, name: &str) -> bool {
        self.api_server_flags().iter().any(|own| own == name)
            || self.patches_flag(PatchTarget::KubeApiserver, name)
    }

    /// Whether a patch of a static pod names this flag.
    pub fn patches_flag(&self, target: PatchTarget, name: &str) -> bool {
        self.patches.iter().any(|patch| patch.target == target && patch.patch.contains(&format!("--{name}")))
    }

    /// Whether kubeadm leaves this add-on out, by `skipPhases` or by `clusterConfiguration`.
    pub fn skips(&self, phase: Phase) -> bool {
        let section = match phase {
            Phase::CoreDns => "dns",
            Phase::KubeProxy => "proxy",
        };
        self.skip_phases.contains(&phase)
            || self.setting(&[section, "disabled"]).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }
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
