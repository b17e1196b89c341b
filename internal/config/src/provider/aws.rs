//! The keys under `provider.aws`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Aws {
    /// The region. It cannot change.
    pub region: String,
    /// The nodes' AMI. Without it, the newest Ubuntu 24.04 LTS is looked up once, then pinned.
    pub image: Option<String>,
    /// Existing instance profiles, in place of those that `cctl iam create` makes.
    pub instance_profiles: Option<InstanceProfiles>,
    /// Runs every node with AMD SEV-SNP, which few instance types and regions have.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enable_snp: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InstanceProfiles {
    /// The name of the control-plane nodes' profile.
    pub control_plane: String,
    /// The name of the workers' profile.
    pub worker: String,
}
