//! What a run does to the nodes and to the API.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Impact {
    /// By the group's key. A group whose nodes stay as they are is not among them.
    pub nodes: BTreeMap<String, NodeChanges>,
    /// Why the API will not answer for a while, if that is so.
    pub api_interruption: Option<&'static str>,
}

/// Each node counts once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeChanges {
    pub added: usize,
    pub removed: usize,
    /// Other machines take their place.
    pub replaced: usize,
    /// They keep their disks. A control-plane node that only gets another Kubernetes is among them.
    pub restarted: usize,
    /// How that goes, as in `drained, one at a time`.
    pub manner: Option<String>,
}
