//! A short-lived way into one cluster.

use std::fmt;

use jiff::Timestamp;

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

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential")
            .field("cluster", &self.cluster)
            .field("user", &self.user)
            .field("expires", &self.expires)
            .finish_non_exhaustive()
    }
}
