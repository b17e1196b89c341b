//! The keys under `provider.openstack`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OpenStack {
    /// An entry of `clouds.yaml`. Without it, the `OS_*` variables hold.
    pub cloud: Option<String>,
    /// The region. It cannot change.
    pub region: String,
    /// The nodes' image. Without it, the newest Ubuntu 24.04 LTS is looked up once, then pinned.
    pub image: Option<String>,
}
