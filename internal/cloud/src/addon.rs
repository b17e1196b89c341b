//! How a maker's published release becomes one of the default add-ons.

use serde::Serialize;
use serde_json::Value;

/// Stands for the cluster's full name in a recipe, which is written before the cluster exists.
pub const FULL_NAME: &str = "@cctl-cluster";

/// The same for its uid.
pub const UID: &str = "@cctl-uid";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefaultAddon {
    PodNetwork,
    CloudController,
    DiskDriver,
}

impl DefaultAddon {
    /// In the order of application.
    pub const ALL: [Self; 3] = [Self::PodNetwork, Self::CloudController, Self::DiskDriver];

    pub fn name(self) -> &'static str {
        match self {
            Self::PodNetwork => "pod network",
            Self::CloudController => "cloud controller",
            Self::DiskDriver => "disk driver",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Recipe {
    /// For people, such as `Flannel v0.27.4`.
    pub release: String,
    pub urls: Vec<String>,
    pub edits: Vec<ObjectEdits>,
    /// Objects of cctl's own.
    pub added: Vec<Value>,
    /// The Secret in `kube-system`, and its key, that take the add-on's settings and its login.
    pub settings: Option<(&'static str, &'static str)>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ObjectEdits {
    pub kind: &'static str,
    pub name: &'static str,
    pub edits: Vec<Edit>,
}

/// Each fails if the object lacks what it names.
#[derive(Clone, Debug, Serialize)]
pub enum Edit {
    /// Leaves the object out.
    Omit,
    /// Runs one pod on each control-plane node, in the host's network, needing no other add-on.
    OnControlPlane,
    /// Tolerates every taint.
    OnEveryNode,
    /// Keeps a pod from a node until that has this label.
    AwaitLabel(&'static str),
    /// Sets the field at a JSON pointer, whose parent must exist. Null removes the field.
    Set(&'static str, Value),
    /// Sets a field of the JSON text under a ConfigMap's key.
    SetInJson {
        key: &'static str,
        field: &'static str,
        value: Value,
    },
    /// Removes a pod's volume, and all its mounts.
    OmitVolume(&'static str),
    Container(&'static str, Vec<ContainerEdit>),
}

#[derive(Clone, Debug, Serialize)]
pub enum ContainerEdit {
    Omit,
    Image(String),
    /// `--NAME=VALUE`, in place of any flag of that name.
    Flag(&'static str, String),
    OmitFlag(&'static str),
    Variable(&'static str, String),
    OmitVariable(&'static str),
    /// Sets a field of the container. Null removes it.
    Set(&'static str, Value),
    /// Mounts the recipe's Secret at this folder.
    MountSettings(&'static str),
}

impl Recipe {
    pub fn edit(mut self, kind: &'static str, name: &'static str, edits: impl Into<Vec<Edit>>) -> Self {
        self.edits.push(ObjectEdits { kind, name, edits: edits.into() });
        self
    }
}
