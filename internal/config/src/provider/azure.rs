//! The keys under `provider.azure`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Azure {
    /// The region. It cannot change.
    pub region: String,
    /// The subscription's id. Without it, the one of the credentials.
    pub subscription: Option<String>,
    /// The nodes' image: a marketplace URN, or the id of a managed image or of a gallery's image
    /// version. Without it, the newest Ubuntu 24.04 LTS is looked up once, then pinned.
    pub image: Option<String>,
    /// An existing resource group for the cluster, in place of the one that `cctl iam create` makes.
    pub resource_group: Option<String>,
    /// The resource id of an existing managed identity for the control plane. It goes with `resourceGroup`.
    pub user_assigned_identity: Option<String>,
    /// The resource id of a disk encryption set, whose key encrypts the nodes' disks and the default StorageClass's volumes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub disk_encryption_set: Option<String>,
    /// The resource ids of the container registries from which workers may pull.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub container_registries: Vec<String>,
    /// Makes every node a confidential VM, which few sizes can be.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub confidential_vm: bool,
    /// Runs every node with secure boot and a virtual TPM.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secure_boot: bool,
    /// Gives the cluster an attestation provider of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub create_maa: bool,
}
