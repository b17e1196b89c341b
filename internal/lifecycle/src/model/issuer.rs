//! What the record holds of workload identity.

use serde::{Deserialize, Serialize};

/// A cluster has it from its first service account on. So cctl never looks for the resources of workload
/// identity in a cluster that cannot have any, whose user may lack the permissions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IssuerRecord {
    /// `None` where the cloud trusts kubeadm's issuer.
    pub url: Option<String>,
    /// Whether the state had its resources when the last run began.
    pub exists: bool,
}
