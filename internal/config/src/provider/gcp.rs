//! The keys under `provider.gcp`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Gcp {
    /// The project's id. It cannot change.
    pub project: String,
    /// The region. It cannot change.
    pub region: String,
    /// The nodes' image, or its family. Without it, the newest Ubuntu 24.04 LTS is looked up once, then pinned.
    pub image: Option<String>,
    /// Existing service accounts, in place of those that `cctl iam create` makes.
    pub service_accounts: Option<ServiceAccounts>,
    /// The resource name of a Cloud KMS key, which encrypts the nodes' disks and the default StorageClass's volumes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disk_encryption_key: Option<String>,
    /// Whether nodes boot only a signed kernel. By default, all but arm64 nodes do.
    pub secure_boot: Option<bool>,
    /// Makes every node a Confidential VM, which few machine types and zones have.
    pub confidential_vm: Option<Confidential>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ServiceAccounts {
    /// The email address of the control-plane nodes' account.
    pub control_plane: String,
    /// The email address of the workers' account.
    pub worker: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Confidential {
    Sev,
    SevSnp,
    Tdx,
}

impl Confidential {
    /// As both Google and the config write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sev => "SEV",
            Self::SevSnp => "SEV_SNP",
            Self::Tdx => "TDX",
        }
    }
}
