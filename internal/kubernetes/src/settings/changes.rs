//! Which keys differ between two sets of settings, and what each of them takes.

use std::collections::{BTreeMap, BTreeSet};

use cctl_config::{Patch, PatchTarget, Phase};

use super::Scope::{ControlPlane, Dns, KubeProxy, Workers};
use super::{ComponentSettings, Scope};

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// As the config spells it.
    pub key: String,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Effect {
    pub scopes: &'static [Scope],
    /// For the diff.
    pub text: &'static str,
    pub restarts_api_server: bool,
}

const fn effect(scopes: &'static [Scope], text: &'static str) -> Effect {
    Effect { scopes, text, restarts_api_server: false }
}

const fn with_api_server(scopes: &'static [Scope], text: &'static str) -> Effect {
    Effect { scopes, text, restarts_api_server: true }
}

const API_SERVER: Effect =
    with_api_server(&[ControlPlane], "in place: the API server restarts, node by node");
const ETCD: Effect = with_api_server(
    &[ControlPlane],
    "in place: etcd and the API server restart, node by node, after a snapshot",
);
const STATIC_PODS: Effect =
    with_api_server(&[ControlPlane], "in place: the control plane's pods restart, node by node");
const IMAGES: Effect = with_api_server(
    &[ControlPlane, Workers, KubeProxy, Dns],
    "in place: containerd, the control plane's pods, kube-proxy and CoreDNS restart, node by node",
);
const HARDENING: Effect = with_api_server(
    &[ControlPlane, Workers],
    "in place, for the audit log and the CIS settings: the API server, controller manager and scheduler restart, node by node",
);
const OUTBOUND: Effect = with_api_server(
    &[ControlPlane, Workers],
    "in place: containerd and the add-ons restart, then the kubelet and the API server, node by node, undrained",
);
const SERVING: Effect = effect(
    &[ControlPlane, Workers],
    "in place: each kubelet gets one from the cluster's CA and restarts, node by node, undrained",
);
const VERIFYING: Effect = with_api_server(
    &[ControlPlane],
    "in place, once every kubelet has its certificate: the API server restarts, node by node",
);
const CONTROLLER_MANAGER: Effect =
    effect(&[ControlPlane], "in place: the controller manager restarts, node by node");
const SCHEDULER: Effect = effect(&[ControlPlane], "in place: the scheduler restarts, node by node");
const CERTIFICATE: Effect =
    effect(&[ControlPlane], "in place: each API server gets a new certificate, and runs on");
const KUBELETS: Effect =
    effect(&[ControlPlane, Workers], "in place: the kubelet restarts, node by node, undrained");
const KUBE_PROXY: Effect = effect(&[KubeProxy], "in place: kube-proxy restarts, node by node");
/// The control-plane nodes keep CoreDNS's patches for `kubeadm upgrade`.
const DNS: Effect = effect(&[ControlPlane, Dns], "in place: CoreDNS's Deployment rolls");
const RENEWAL: Effect = effect(&[], "in place: it holds from the next `cctl certificates renew`");
const NEW_PODS: Effect = effect(&[], "in place: it holds for pods that start from now on");
const NOTHING: Effect = effect(&[], "nothing that runs changes");

impl ComponentSettings {
    /// It is empty only if the two are equal. `group_ids` has the id of each group that stays, by its key.
    pub fn changes_to(&self, wanted: &Self, group_ids: &BTreeMap<String, String>) -> Vec<Change> {
        if self == wanted {
            return Vec::new();
        }
        let mut changes = Vec::new();
        let mut add = |differs: bool, key: &str, effect: Effect| {
            changes.extend(differs.then(|| Change { key: key.to_owned(), effect }));
        };
        add(self.is_hardened != wanted.is_hardened, "kubernetes.hardening", HARDENING);
        add(
            self.has_serving_certificates != wanted.has_serving_certificates,
            "kubelet certificates",
            SERVING,
        );
        add(
            self.verifies_kubelets != wanted.verifies_kubelets,
            "the check of kubelet certificates",
            VERIFYING,
        );
        add(self.uses_cloud_registry != wanted.uses_cloud_registry, "kubernetes.cloudRegistry", KUBELETS);
        add(self.outbound.proxy != wanted.outbound.proxy, "network.proxy", OUTBOUND);
        add(
            self.outbound.ca_certificates != wanted.outbound.ca_certificates,
            "network.caCertificates",
            OUTBOUND,
        );
        add(self.custom_endpoint != wanted.custom_endpoint, "network.customEndpoint", CERTIFICATE);
        // Only kubeconfigs have the scopes.
        let [old, new] = [self, wanted]
            .map(|own| own.oidc.clone().map(|oidc| cctl_config::Oidc { scopes: Vec::new(), ..oidc }));
        add(old != new, "kubernetes.oidc", API_SERVER);
        let [old, new] = [self, wanted].map(|own| own.workload_identity.as_ref());
        let has_same_flags =
            old.and_then(|own| own.api_server_patch()) == new.and_then(|own| own.api_server_patch());
        add(old != new, "kubernetes.serviceAccounts", if has_same_flags { NEW_PODS } else { API_SERVER });
        add(self.kubelet != wanted.kubelet, "kubernetes.kubelet", KUBELETS);
        for (key, id) in group_ids {
            let differs = self.group_kubelets.get(id) != wanted.group_kubelets.get(id);
            add(differs, &format!("nodeGroups.{key}.kubelet"), KUBELETS);
        }

        let (old, new) = (self.own_cluster(), wanted.own_cluster());
        for (key, effect) in [
            ("apiServer", API_SERVER),
            ("controllerManager", CONTROLLER_MANAGER),
            ("scheduler", SCHEDULER),
            ("etcd", ETCD),
            ("featureGates", STATIC_PODS),
            ("imageRepository", IMAGES),
            ("certificateValidityPeriod", RENEWAL),
        ] {
            add(old[key] != new[key], &format!("kubernetes.kubeadm.clusterConfiguration: {key}"), effect);
        }
        let dns_image = |cluster: &serde_json::Value| {
            ["imageRepository", "imageTag"].map(|key| cluster["dns"][key].clone())
        };
        add(dns_image(&old) != dns_image(&new), "kubernetes.kubeadm.clusterConfiguration: dns", DNS);
        add(
            self.own_kube_proxy() != wanted.own_kube_proxy(),
            "kubernetes.kubeadm.kubeProxyConfiguration",
            KUBE_PROXY,
        );
        for (phase, name, scopes) in
            [(Phase::KubeProxy, "kube-proxy", &[KubeProxy]), (Phase::CoreDns, "coredns", &[Dns])]
        {
            let is_skipped = wanted.kubeadm.skips(phase);
            let text = if is_skipped {
                "in place: it is deleted from the cluster"
            } else {
                "in place: it is installed"
            };
            add(
                self.kubeadm.skips(phase) != is_skipped,
                &format!("kubernetes.kubeadm: addon/{name}"),
                effect(scopes, text),
            );
        }
        for (target, name, effect) in [
            (PatchTarget::Etcd, "etcd", ETCD),
            (PatchTarget::KubeApiserver, "kube-apiserver", API_SERVER),
            (PatchTarget::KubeControllerManager, "kube-controller-manager", CONTROLLER_MANAGER),
            (PatchTarget::KubeScheduler, "kube-scheduler", SCHEDULER),
            (PatchTarget::Kubeletconfiguration, "kubeletconfiguration", KUBELETS),
            (PatchTarget::Corednsdeployment, "corednsdeployment", DNS),
        ] {
            add(
                !self.patches_of(target).eq(wanted.patches_of(target)),
                &format!("kubernetes.kubeadm.patches: {name}"),
                effect,
            );
        }
        if changes.is_empty() {
            changes.push(Change { key: "node settings".into(), effect: NOTHING });
        }
        changes
    }

    /// The places that must change on the way to `wanted`.
    pub fn scopes_to(&self, wanted: &Self, group_ids: &BTreeMap<String, String>) -> BTreeSet<Scope> {
        self.changes_to(wanted, group_ids).iter().flat_map(|change| change.effect.scopes).copied().collect()
    }

    /// Whether etcd gets other flags or another image on the way to `wanted`.
    pub fn changes_etcd(&self, wanted: &Self) -> bool {
        self.changes_to(wanted, &BTreeMap::new()).iter().any(|change| change.effect == ETCD)
    }

    fn patches_of(&self, target: PatchTarget) -> impl Iterator<Item = &Patch> {
        self.kubeadm.patches.iter().filter(move |patch| patch.target == target)
    }
}
