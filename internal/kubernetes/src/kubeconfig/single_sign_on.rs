//! A kubeconfig without a secret, whose user logs in at the cluster's issuer through the kubelogin plugin.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cctl_config::Oidc;
use serde_json::{Value, json};

use super::Login;

pub struct SingleSignOn {
    /// `NAME-UID`.
    pub cluster: String,
    pub server: String,
    /// The cluster's CA, as PEM.
    pub ca: String,
    pub oidc: Oidc,
}

impl Login for SingleSignOn {
    fn name(&self) -> &str {
        &self.cluster
    }

    fn cluster_fields(&self) -> Value {
        json!({ "certificate-authority-data": BASE64_STANDARD.encode(&self.ca), "server": self.server })
    }

    fn user_fields(&self) -> Value {
        let Oidc { issuer_url, client_id, scopes, ca, .. } = &self.oidc;
        let mut arguments = vec![
            "oidc-login".to_owned(),
            "get-token".to_owned(),
            format!("--oidc-issuer-url={issuer_url}"),
            format!("--oidc-client-id={client_id}"),
        ];
        arguments.extend(scopes.iter().map(|scope| format!("--oidc-extra-scope={scope}")));
        arguments.extend(
            ca.iter().map(|ca| format!("--certificate-authority-data={}", BASE64_STANDARD.encode(ca))),
        );
        json!({ "exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "kubectl",
            "args": arguments,
            "interactiveMode": "IfAvailable",
        } })
    }
}
