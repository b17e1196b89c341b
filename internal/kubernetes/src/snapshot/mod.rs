//! A snapshot: etcd's data, and the keys without which it is of no use.
//!
//! Its file is encrypted with age. Inside are a line of JSON that describes it, a line with the keys, the data as
//! `etcdctl snapshot save` would write it, the SHA-256 of all that, and a signature. A node's
//! `snapshot_file.py` writes it.

mod file;
mod signature;
mod take;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::{Read, Seek};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;

use cctl_cloud::Identity;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use self::take::save;
use crate::LabelsAndTaints;

const FORMAT: &str = "cctl etcd snapshot";

/// One whose checksums have been verified. It has no `Debug`, since it holds the keys.
pub struct Snapshot {
    pub info: SnapshotInfo,
    /// Whether the CA in its description has signed it. Whose CA that is, the caller must check.
    pub is_signed: bool,
    /// The control plane's shared keys, as base64 of a tar archive.
    pub(crate) keys: String,
    /// The file stays open, so that what is restored is what was verified.
    content: Mutex<Box<dyn Content>>,
    data: Range<u64>,
}

trait Content: Read + Seek + Send {}

impl<T: Read + Seek + Send> Content for T {}

pub struct SnapshotInfo {
    pub path: PathBuf,
    pub description: Description,
    /// Of the decrypted content, in hex.
    pub checksum: String,
    /// Of the file.
    pub size: u64,
}

/// None of it is secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Description {
    pub cluster: Origin,
    pub kubernetes_version: String,
    pub taken: Timestamp,
    /// The control-plane node that gave the data.
    pub node: String,
    /// Without it, the data may lack the last writes that etcd has confirmed.
    pub had_quorum: bool,
    /// etcd's, just before the data was read.
    pub revision: u64,
    pub ca_certificate: String,
}

/// What the record said of the cluster at the time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub uid: String,
    pub name: String,
    /// The revision of each add-on that the data holds.
    pub addons: BTreeMap<String, String>,
    /// The labels and taints of each group's Nodes in the data.
    #[serde(rename = "marks")]
    pub labels_and_taints: BTreeMap<String, LabelsAndTaints>,
    /// Where the cluster was. A snapshot of cctl 0.1.0 lacks this and the next.
    pub identity: Option<Identity>,
    #[serde(rename = "serviceCidr")]
    pub service_cidr: Option<String>,
}
