//! The keys under `provider.aws`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Aws {
    /// The region. It cannot change.
    pub region: String,
    /// The nodes' AMI. Without it, the newest Ubuntu 24.04 LTS is looked up once, then pinned.
    pub image: Option<String>,
    /// Existing instance profiles, in place of those that `cctl iam create` makes.
    pub instance_profiles: Option<InstanceProfiles>,
    /// The ARN of a permissions boundary for the roles that `cctl iam create` makes, and those of service accounts.
    #[schemars(transform = schema::policy_arn)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permissions_boundary: Option<String>,
    /// The IAM path of those roles and their instance profiles, to which cctl adds `cctl/UID/`.
    #[schemars(transform = schema::iam_path)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub iam_path: Option<String>,
    /// The ARN of a KMS key in this region, which encrypts the nodes' disks and the default StorageClass's volumes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disk_encryption_key: Option<String>,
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
