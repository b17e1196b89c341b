//! A short-lived way into one cluster.

use std::fmt;

use jiff::Timestamp;
use serde_json::{Value, json};

/// A kubeconfig's lists. Each holds one entry of a cluster.
pub(super) const LISTS: [&str; 3] = ["clusters", "contexts", "users"];

pub struct Credential {
    /// `NAME-UID`. It names the cluster, the user and the context in a kubeconfig.
    pub cluster: String,
    pub server: String,
    /// This and the next two are PEM in base64, as in a kubeconfig.
    pub ca: String,
    pub certificate: String,
    pub key: String,
    /// The name that the API server sees.
    pub user: String,
    pub expires: Timestamp,
}

/// What a kubeconfig holds of one cluster.
pub trait Login {
    /// `NAME-UID`. It names the cluster, the user and the context.
    fn name(&self) -> &str;

    /// The fields of the entry under `clusters`.
    fn cluster_fields(&self) -> Value;

    /// The fields of the entry under `users`.
    fn user_fields(&self) -> Value;
}

impl Login for Credential {
    fn name(&self) -> &str {
        &self.cluster
    }

    fn cluster_fields(&self) -> Value {
        json!({ "certificate-authority-data": self.ca, "server": self.server })
    }

    fn user_fields(&self) -> Value {
        json!({ "client-certificate-data": self.certificate, "client-key-data": self.key })
    }
}

impl Credential {
    /// A whole file, with this cluster alone.
    pub fn to_kubeconfig(&self) -> String {
        let mut file = json!({ "apiVersion": "v1", "kind": "Config", "current-context": self.cluster });
        LISTS.into_iter().for_each(|list| file[list] = json!([entry(self, list, None)]));
        format!("{file:#}\n")
    }
}

/// A login's entry for one of the lists. What the user added to the old one, such as a namespace or
/// a proxy, stays, unless it contradicts the login.
pub(super) fn entry(login: &impl Login, list: &str, old: Option<&Value>) -> Value {
    let name = login.name();
    let (key, mut fields) = match list {
        "clusters" => ("cluster", login.cluster_fields()),
        "contexts" => ("context", json!({ "cluster": name, "user": name })),
        _ => ("user", login.user_fields()),
    };
    let added = old.filter(|_| key != "user").and_then(|old| old[key].as_object());
    for (field, value) in added.into_iter().flatten() {
        let contradicts = ["certificate-authority", "insecure-skip-tls-verify"].contains(&field.as_str());
        if fields.get(field).is_none() && !contradicts {
            fields[field] = value.clone();
        }
    }
    json!({ "name": name, key: fields })
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential")
            .field("cluster", &self.cluster)
            .field("user", &self.user)
            .field("expires", &self.expires)
            .finish_non_exhaustive()
    }
}
