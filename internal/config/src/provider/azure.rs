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
    /// The nodes' image. Without it, the newest Ubuntu 24.04 LTS is looked up once, then pinned.
    pub image: Option<String>,
}
