//! kubeadm's configuration, with the settings in it.

use std::collections::BTreeMap;

use cctl_config::{PatchTarget, Phase};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::ComponentSettings;
use super::components::KUBELET_CA_FLAG;
use crate::kubeadm::Kubeadm;

const API_SERVER_FOLDER: &str = "/etc/cctl/api-server";
const AUDIT_FOLDER: &str = "/var/log/cctl-audit";
const AUDIT_POLICY: &str = include_str!("audit-policy.yaml");

/// All that the API server knows. Each needs the issuer's private key.
const SIGNING_ALGORITHMS: &str = "RS256,RS384,RS512,ES256,ES384,ES512,PS256,PS384,PS512";

/// The keys of the ClusterConfiguration that the templates decide.
const FROM_TEMPLATES: [&str; 5] =
    ["apiVersion", "kind", "clusterName", "kubernetesVersion", "controlPlaneEndpoint"];

type Flags = Vec<(&'static str, String)>;

impl ComponentSettings {
    /// `base` gives the cluster's name, version, ranges and load balancer, and whatever concerns only the node.
    pub(crate) fn configuration(&self, base: &Kubeadm) -> Kubeadm {
        let mut init = base.document("InitConfiguration");
        init["skipPhases"] = json!(self.kubeadm.skip_phases);
        let mut kube_proxy = self.own_kube_proxy();
        kube_proxy["apiVersion"] = "kubeproxy.config.k8s.io/v1alpha1".into();
        kube_proxy["kind"] = "KubeProxyConfiguration".into();
        Kubeadm::new(vec![init, self.cluster_configuration(base), kube_proxy])
    }

    /// The files that the API server's flags name, by their names in its folder.
    pub(super) fn api_server_files(&self) -> BTreeMap<String, String> {
        let policy = self.has_audit_log().then_some(("audit-policy.yaml", AUDIT_POLICY));
        let ca = self.oidc.as_ref().and_then(|oidc| Some(("oidc-ca.crt", oidc.ca.as_deref()?)));
        policy.into_iter().chain(ca).map(|(name, text)| (file_name(name, text), text.to_owned())).collect()
    }

    fn cluster_configuration(&self, base: &Kubeadm) -> Value {
        let (mut cluster, mut names, base) = (self.own_cluster(), base.endpoint_names(), base.cluster());
        names.extend(self.custom_endpoint.clone());
        names.dedup();
        for key in FROM_TEMPLATES {
            cluster[key] = base[key].clone();
        }
        if cluster["encryptionAlgorithm"].is_null() && !base["encryptionAlgorithm"].is_null() {
            cluster["encryptionAlgorithm"] = base["encryptionAlgorithm"].clone();
        }
        for key in ["podSubnet", "serviceSubnet"] {
            section(&mut cluster, "networking")[key] = base["networking"][key].clone();
        }
        // `kubeadm upgrade` knows only from these that it is to leave an add-on alone.
        for (key, phase) in [("dns", Phase::CoreDns), ("proxy", Phase::KubeProxy)] {
            if self.kubeadm.skips(phase) {
                section(&mut cluster, key)["disabled"] = true.into();
            }
        }

        let api_server = section(&mut cluster, "apiServer");
        prepend(api_server, "certSANs", names.into_iter().map(Value::from).collect());
        prepend(api_server, "extraVolumes", self.api_server_volumes());
        let required = [
            ("encryption-provider-config", "/etc/kubernetes/pki/encryption.yaml"),
            // It serves on until a load balancer has seen it stop, and ends before the kubelet kills it.
            ("shutdown-delay-duration", "25s"),
        ];
        prepend(api_server, "extraArgs", required.map(|(name, value)| argument(name, value)).into());

        let no_profiling = Flags::from_iter(self.is_hardened.then(|| ("profiling", "false".to_owned())));
        for (key, target, flags) in [
            (
                "apiServer",
                PatchTarget::KubeApiserver,
                [self.api_server_flags(), no_profiling.clone()].concat(),
            ),
            ("controllerManager", PatchTarget::KubeControllerManager, no_profiling.clone()),
            ("scheduler", PatchTarget::KubeScheduler, no_profiling),
        ] {
            // kubeadm would pass both values, in an order of its own.
            let component = section(&mut cluster, key);
            let is_users = |name: &str| {
                let mut own = component["extraArgs"].as_array().into_iter().flatten();
                own.any(|argument| argument["name"] == name) || self.kubeadm.patches_flag(target, name)
            };
            let defaults = flags.iter().filter(|(name, _)| !is_users(name));
            let defaults = defaults.map(|(name, value)| argument(name, value)).collect();
            prepend(component, "extraArgs", defaults);
        }
        cluster
    }

    /// Whoever has set up auditing keeps it as it is.
    fn has_audit_log(&self) -> bool {
        let is_users =
            ["audit-policy-file", "audit-log-path"].map(|flag| self.kubeadm.sets_api_server_flag(flag));
        self.is_hardened && !is_users.contains(&true)
    }

    fn api_server_volumes(&self) -> Vec<Value> {
        let volume = |name: &str, path: &str, is_read_only: bool| {
            json!({
                "name": name, "hostPath": path, "mountPath": path, "readOnly": is_read_only,
                "pathType": "DirectoryOrCreate",
            })
        };
        let files =
            (!self.api_server_files().is_empty()).then(|| volume("cctl-files", API_SERVER_FOLDER, true));
        let log = self.has_audit_log().then(|| volume("cctl-audit-log", AUDIT_FOLDER, false));
        files.into_iter().chain(log).collect()
    }

    fn api_server_flags(&self) -> Flags {
        let path = |name: &str, text: &str| format!("{API_SERVER_FOLDER}/{}", file_name(name, text));
        let mut flags = Flags::new();
        if self.has_audit_log() {
            flags.extend([
                ("audit-policy-file", path("audit-policy.yaml", AUDIT_POLICY)),
                ("audit-log-path", format!("{AUDIT_FOLDER}/audit.log")),
                ("audit-log-maxage", "30".into()),
                ("audit-log-maxbackup", "10".into()),
                ("audit-log-maxsize", "100".into()),
                ("audit-log-compress", "true".into()),
            ]);
        }
        if self.verifies_kubelets {
            flags.push((KUBELET_CA_FLAG, "/etc/kubernetes/pki/ca.crt".into()));
        }
        // In an older cluster, a pod that never reads its token again would lose its access after an hour.
        if self.is_hardened && self.generation >= 1 {
            flags.push(("service-account-extend-token-expiration", "false".into()));
        }
        let Some(oidc) = &self.oidc else { return flags };
        let username_prefix = Some(oidc.username_prefix()).filter(|prefix| !prefix.is_empty());
        flags.extend([
            ("oidc-issuer-url", oidc.issuer_url.clone()),
            ("oidc-client-id", oidc.client_id.clone()),
            ("oidc-signing-algs", SIGNING_ALGORITHMS.into()),
            ("oidc-username-prefix", username_prefix.unwrap_or("-").into()),
        ]);
        flags.extend(oidc.username_claim.clone().map(|claim| ("oidc-username-claim", claim)));
        if let Some(claim) = &oidc.groups_claim {
            flags.extend([
                ("oidc-groups-claim", claim.clone()),
                ("oidc-groups-prefix", oidc.groups_prefix().into()),
            ]);
        }
        flags.extend(oidc.ca.as_deref().map(|ca| ("oidc-ca-file", path("oidc-ca.crt", ca))));
        flags
    }
}

/// Other content gives another flag, and so restarts the server, while the old file stays for the way back.
fn file_name(name: &str, content: &str) -> String {
    format!("{}-{name}", hex::encode(&Sha256::digest(content)[..4]))
}

fn argument(name: &str, value: &str) -> Value {
    json!({ "name": name, "value": value })
}

fn section<'a>(parent: &'a mut Value, key: &str) -> &'a mut Value {
    if !parent[key].is_object() {
        parent[key] = json!({});
    }
    &mut parent[key]
}

fn prepend(parent: &mut Value, key: &str, mut items: Vec<Value>) {
    if !items.is_empty() {
        items.extend(parent[key].as_array().into_iter().flatten().cloned());
        parent[key] = items.into();
    }
}
