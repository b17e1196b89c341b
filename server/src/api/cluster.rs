//! `Cluster`, whose spec is cctl.yaml.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Reference, structural};

/// The one key of the spec that cctl.yaml does not have.
pub const SETTINGS: &str = "operator";

/// What a user of the CLI has in the environment, in files and in flags.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ClusterSettings {
    /// The Provider with the credentials. Without one, a run has only what its pod is given.
    pub provider_ref: Option<Reference>,
    /// A ConfigMap in this namespace with the files that the spec names, such as manifests.
    pub files: Option<String>,
    /// Creates, upgrades and removes the nodes' identities with the cluster, as `cctl iam` does.
    pub manage_identities: bool,
    /// With `Abandon`, the cluster, its state and its SSH key outlive this object.
    pub deletion_policy: DeletionPolicy,
    /// Also deletes the volumes that Kubernetes made, with their data, when the cluster is terminated.
    pub delete_volumes: bool,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Terminate,
    Abandon,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClusterFacts {
    /// The cluster that this object stands for. No other is ever changed or made in its place.
    pub cluster: Option<KnownCluster>,
    /// The address of its API.
    pub endpoint: Option<String>,
    /// What a restore from its scheduled snapshots needs, besides the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backups: Option<KnownBackups>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct KnownBackups {
    /// The cluster's folder in a bucket. Without it, the snapshots are only on the control-plane nodes.
    pub url: Option<String>,
    /// For `cctl create --from-snapshot`.
    pub fingerprint: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct KnownCluster {
    /// NAME-UID.
    pub name: String,
    /// Where its record was last found.
    pub backend: String,
}

pub fn schema() -> [Value; 2] {
    let mut spec = structural::from(cctl_config::schema().as_value());
    spec["properties"][SETTINGS] = structural::of::<ClusterSettings>();
    spec["properties"]["state"]["description"] =
        "A backend for the state. Without one, the state is in Secrets in this namespace.".into();
    [spec, structural::status_with::<ClusterFacts>()]
}
