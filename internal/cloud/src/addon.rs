//! How a maker's published release becomes one of the default add-ons.
//!
//! A recipe follows from the config alone, so that it can be tried before anything is created. Words
//! between `@` signs stand for what only the cluster's creation decides.

use std::collections::BTreeMap;

use cctl_config::{Config, Kubernetes};
use cctl_engine::State;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Error, Result};

pub const FULL_NAME: &str = "@cctl-cluster@";
pub const UID: &str = "@cctl-uid@";

/// Where the clouds' add-ons live.
pub const NAMESPACE: &str = "kube-system";

/// Where a container finds its add-on's files.
pub const FOLDER: &str = "/etc/cctl";

/// Each file's text, by its name.
pub type Files = BTreeMap<&'static str, String>;

/// What each word of a target's own stands for.
pub type Words = Vec<(&'static str, String)>;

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

    pub fn is_chosen(self, kubernetes: &Kubernetes) -> bool {
        let choice = match self {
            Self::PodNetwork => kubernetes.addons.pod_network,
            Self::CloudController => kubernetes.addons.cloud_controller,
            Self::DiskDriver => kubernetes.addons.disk_driver,
        };
        choice == cctl_config::Addon::Default
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Recipe {
    /// For people, such as `Flannel v0.27.4`.
    pub release: String,
    pub urls: Vec<String>,
    /// Some makers leave it to kustomize.
    pub namespace: Option<&'static str>,
    pub edits: Vec<ObjectEdits>,
    /// Objects of cctl's own.
    pub added: Vec<Value>,
    /// They go into a Secret, which only the controller mounts.
    pub files: Files,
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
    /// Keeps the pods from a node until the cloud controller has described it.
    AfterCloudController,
    /// Sets the field at a JSON pointer, whose parent must exist.
    Set(&'static str, Value),
    /// Replaces a field of the JSON text under a ConfigMap's key.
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
    Image(String),
    Command(&'static str),
    /// `--NAME=VALUE`, in place of any flag of that name.
    Flag(String),
    Variable(&'static str, String),
    /// A variable with the value of one of the pod's fields.
    VariableFrom(&'static str, &'static str),
    OmitVariable(&'static str),
    /// Gives a named port another number.
    Port(&'static str, u16),
    /// Mounts the recipe's files at `FOLDER`.
    MountFiles,
}

/// The one of its versions for each of `Kubernetes::MINORS` that fits a config.
pub(crate) fn for_minor<T: Copy>(config: &Config, versions: [T; 3]) -> T {
    let minor = config.kubernetes.as_ref().map(Kubernetes::minor);
    let pinned = Kubernetes::MINORS.zip(versions).find(|(pinned, _)| Some(*pinned) == minor);
    pinned.expect("a valid config has a minor version that is pinned").1
}

pub(crate) fn outputs<T: DeserializeOwned>(cluster: &State) -> Result<T> {
    cluster.typed_outputs().ok_or_else(incomplete)
}

pub(crate) fn incomplete() -> Error {
    Error::unfit("the cluster's state lacks what its add-ons need", "run `cctl create` to finish the cluster")
}

pub(crate) fn storage_class(name: &str, driver: &str, parameters: Value) -> Value {
    json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": { "name": name, "annotations": { "storageclass.kubernetes.io/is-default-class": "true" } },
        "provisioner": driver,
        "parameters": parameters,
        "volumeBindingMode": "WaitForFirstConsumer",
        "allowVolumeExpansion": true,
    })
}

pub(crate) fn flag(flag: impl Into<String>) -> ContainerEdit {
    ContainerEdit::Flag(flag.into())
}

/// For every cloud controller. kube-controller-manager gives nodes their ranges, and the pod network routes.
pub(crate) fn controller_flags() -> Vec<ContainerEdit> {
    let name = format!("--cluster-name={FULL_NAME}");
    [&name, "--allocate-node-cidrs=false", "--configure-cloud-routes=false"].map(flag).into()
}

impl Recipe {
    /// Some files of one folder of a repository at GitHub. `repository` is `OWNER/NAME`.
    pub(crate) fn from_github(repository: &str, tag: &str, folder: &str, files: &[&str]) -> Self {
        let url = |file| format!("https://raw.githubusercontent.com/{repository}/{tag}/{folder}/{file}.yaml");
        Self {
            release: format!("{} {tag}", repository.rsplit('/').next().unwrap_or(repository)),
            urls: files.iter().map(url).collect(),
            namespace: Some(NAMESPACE),
            ..Self::default()
        }
    }

    pub(crate) fn edit(
        mut self,
        kind: &'static str,
        name: &'static str,
        edits: impl Into<Vec<Edit>>,
    ) -> Self {
        self.edits.push(ObjectEdits { kind, name, edits: edits.into() });
        self
    }
}
