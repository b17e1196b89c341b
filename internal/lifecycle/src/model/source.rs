//! The cluster whose snapshot another was created from.

use cctl_cloud::Identity;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceRecord {
    pub cluster: Identity,
    /// The snapshot's.
    pub checksum: String,
    /// Whether the source was gone, and its volumes are this cluster's. They keep the source's ownership tag.
    pub takes_volumes: bool,
}
