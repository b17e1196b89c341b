//! The keys under `provider.qemu`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Qemu {
    /// libvirt's URI. It cannot change.
    pub uri: String,
    /// The nodes' image. Without it, the newest Ubuntu 24.04 LTS is looked up once, then pinned.
    pub image: Option<String>,
}
