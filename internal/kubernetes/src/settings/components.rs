//! The settings of Kubernetes' own programs. Any of them may keep one from starting, so nodes try them first.

use std::collections::BTreeMap;

use cctl_config::{Config, Kubeadm, Kubelet, Kubernetes, Oidc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Outbound, WorkloadIdentity, cloud_registry};

pub(super) const KUBELET_CA_FLAG: &str = "kubelet-certificate-authority";

/// Raised with each default that only new clusters get. The clusters of cctl 0.1.0 have 0.
pub const GENERATION: u32 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ComponentSettings {
    /// The `GENERATION` that the cluster was created with.
    pub generation: u32,
    pub is_hardened: bool,
    /// `network.customEndpoint`, or the name of `network.dns`.
    pub custom_endpoint: Option<String>,
    pub kubeadm: Kubeadm,
    pub oidc: Option<Oidc>,
    /// `new` leaves it out, since it depends on the cluster's uid and on what the cluster has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workload_identity: Option<WorkloadIdentity>,
    pub kubelet: Kubelet,
    /// By the group's id, which a rename keeps. A group without settings of its own is not among them.
    pub group_kubelets: BTreeMap<String, Kubelet>,
    /// Whether kubelets serve with certificates from the cluster's CA.
    #[serde(default)]
    pub has_serving_certificates: bool,
    /// Whether the API server checks those. It must not before every kubelet has one.
    #[serde(default)]
    pub verifies_kubelets: bool,
    #[serde(default)]
    pub uses_cloud_registry: bool,
    /// The hosts have the values. Here they only restart what reads them.
    #[serde(default)]
    pub outbound: Outbound,
}

impl ComponentSettings {
    /// `group_ids` has each group's id by its key.
    pub fn new(
        config: &Config,
        kubernetes: &Kubernetes,
        group_ids: &BTreeMap<String, String>,
        generation: u32,
        outbound: &Outbound,
    ) -> Self {
        let is_hardened = kubernetes.hardening.unwrap_or(true);
        let has_registry = !cloud_registry::images(config.provider.name()).is_empty();
        let own = config.node_groups.iter().filter(|(_, group)| !group.kubelet.is_empty());
        Self {
            generation,
            is_hardened,
            has_serving_certificates: true,
            verifies_kubelets: is_hardened && !kubernetes.kubeadm.sets_api_server_flag(KUBELET_CA_FLAG),
            uses_cloud_registry: has_registry && kubernetes.cloud_registry.unwrap_or(generation >= 1),
            outbound: Outbound { mirror_logins: None, ..outbound.clone() },
            custom_endpoint: config.network.api_name().map(str::to_owned),
            kubeadm: kubernetes.kubeadm.clone(),
            oidc: kubernetes.oidc.clone(),
            workload_identity: None,
            kubelet: kubernetes.kubelet.clone(),
            group_kubelets: own
                .filter_map(|(key, group)| Some((group_ids.get(key)?.clone(), group.kubelet.clone())))
                .collect(),
        }
    }

    /// Puts these settings into a config. The endpoint's name stays, since the templates have it too.
    pub fn write_into(&self, config: &mut Config, group_ids: &BTreeMap<String, String>) {
        if let Some(kubernetes) = &mut config.kubernetes {
            kubernetes.kubeadm = self.kubeadm.clone();
            kubernetes.oidc.clone_from(&self.oidc);
            kubernetes.kubelet = self.kubelet.clone();
        }
        for (key, group) in &mut config.node_groups {
            let own = group_ids.get(key).and_then(|id| self.group_kubelets.get(id));
            group.kubelet = own.cloned().unwrap_or_default();
        }
    }

    pub(super) fn kubelet_of(&self, group_id: Option<&str>) -> Kubelet {
        let own = group_id.and_then(|id| self.group_kubelets.get(id));
        own.map_or_else(|| self.kubelet.clone(), |own| self.kubelet.with(own))
    }

    /// The user's `clusterConfiguration`.
    pub(super) fn own_cluster(&self) -> Value {
        mapping(self.kubeadm.cluster_configuration.as_deref())
    }

    /// The user's `kubeProxyConfiguration`.
    pub(super) fn own_kube_proxy(&self) -> Value {
        mapping(self.kubeadm.kube_proxy_configuration.as_deref())
    }
}

/// The config's rules have refused any text that is no YAML mapping.
fn mapping(text: Option<&str>) -> Value {
    let parsed = text.and_then(|text| serde_saphyr::from_str::<Value>(text).ok());
    parsed.filter(Value::is_object).unwrap_or_else(|| json!({}))
}
