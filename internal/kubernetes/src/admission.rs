//! The join token in the cluster, and what it may do.
//!
//! Its group is not kubeadm's, whose requests Kubernetes approves unseen. `cctl-approver` on the
//! control plane approves this group's, once the machine has answered its callback.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::{Api, Result};

const GROUP: &str = "system:bootstrappers:cctl";
pub(crate) const LABEL: &str = "cctl/join-token";

/// kubeadm's roles that a joining node needs, each with its namespace.
const ROLES: [(&str, Option<&str>); 5] = [
    ("system:node-bootstrapper", None),
    ("kubeadm:get-nodes", None),
    ("kubeadm:nodes-kubeadm-config", Some("kube-system")),
    ("kubeadm:kubelet-config", Some("kube-system")),
    ("kube-proxy", Some("kube-system")),
];

impl Api<'_> {
    /// Makes this the only token of cctl's with which nodes can join. It does not expire.
    pub(crate) async fn admit(&self, join_token: &str) -> Result<()> {
        let (id, secret) = join_token.split_once('.').expect("cctl made it");
        let fields = [
            ("description", "cctl: lets nodes join"),
            ("token-id", id),
            ("token-secret", secret),
            ("usage-bootstrap-authentication", "true"),
            ("usage-bootstrap-signing", "true"),
            ("auth-extra-groups", GROUP),
        ];
        let token = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "bootstrap.kubernetes.io/token",
            "metadata": { "namespace": "kube-system", "name": format!("bootstrap-token-{id}"), "labels": { LABEL: id } },
            "data": fields.iter().map(|(key, value)| (*key, BASE64_STANDARD.encode(value))).collect::<Value>(),
        });
        self.apply(&ROLES.into_iter().map(binding).chain([token]).collect::<Vec<_>>()).await?;
        self.run(&format!("kubectl -n kube-system delete secrets -l '{LABEL},{LABEL}!={id}'")).await.map(drop)
    }
}

/// Gives the join token a role.
pub(crate) fn binding((role, namespace): (&str, Option<&str>)) -> Value {
    let (kind, rbac) =
        (if namespace.is_some() { "Role" } else { "ClusterRole" }, "rbac.authorization.k8s.io");
    json!({
        "apiVersion": format!("{rbac}/v1"),
        "kind": format!("{kind}Binding"),
        "metadata": { "name": format!("cctl:join:{role}"), "namespace": namespace.unwrap_or_default() },
        "roleRef": { "apiGroup": rbac, "kind": kind, "name": role },
        "subjects": [{ "apiGroup": rbac, "kind": "Group", "name": GROUP }],
    })
}
