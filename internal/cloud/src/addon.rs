//! How a maker's published release becomes one of the default add-ons.
//!
//! A recipe follows from the config alone, so that it can be tried before anything is created. Words
//! between `@` signs stand for what only the cluster's creation decides.

use std::collections::BTreeMap;

use cctl_catalog::Release;
pub use cctl_config::DefaultAddon;
use cctl_engine::State;
use cctl_error::Hint;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Error, Result};

pub const FULL_NAME: &str = "@cctl-cluster@";
pub const UID: &str = "@cctl-uid@";

/// Where the clouds' add-ons live.
pub const NAMESPACE: &str = "kube-system";

/// The name of the default policy enforcer's DaemonSet, container and image.
pub const ENFORCER: &str = "kube-network-policies";

/// It tells cctl's enforcer from a copy that the user has installed.
pub const ENFORCER_ANNOTATION: &str = "cctl/policy-enforcer";

/// It tells the workloads of cctl's other add-ons from copies that the user has installed.
pub const OWN_ANNOTATION: &str = "cctl/default-addon";

/// The files of an add-on that has a `Recipe::server_name`.
pub const CERTIFICATE_FILE: &str = "tls.crt";
pub const KEY_FILE: &str = "tls.key";

/// Where a container finds its add-on's files.
pub const FOLDER: &str = "/etc/cctl";

/// Each file's text, by its name.
pub type Files = BTreeMap<&'static str, String>;

/// What each word of a target's own stands for.
pub type Words = Vec<(String, String)>;

/// The hash of its JSON is the revision in a cluster's record. A change to what a published release
/// serializes to makes every running cluster apply that add-on again, so only a security fix may.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Recipe {
    /// The release's title in the catalog, such as `Flannel v0.28.9`.
    pub release: String,
    pub urls: Vec<String>,
    /// Some makers leave it to kustomize.
    pub namespace: Option<&'static str>,
    pub edits: Vec<ObjectEdits>,
    /// Objects of cctl's own.
    pub added: Vec<Value>,
    /// They go into a Secret, which only the controller mounts.
    pub files: Files,
    /// What a security fix among the edits takes away. It is part of the revision, so the diff names it.
    #[serde(skip)]
    pub security_fix: Option<&'static str>,
    /// With one, each apply makes a certificate for this name, which the add-on's APIService then trusts.
    #[serde(skip)]
    pub server_name: Option<&'static str>,
    /// With them, the release is a Helm chart that the nodes need, and it has no edits.
    #[serde(skip)]
    pub chart_values: Option<Value>,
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
    /// Removes a field from the mapping at a JSON pointer.
    Unset(&'static str, &'static str),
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

pub(crate) fn outputs<T: DeserializeOwned>(cluster: &State) -> Result<T> {
    cluster.typed_outputs().ok_or_else(incomplete)
}

pub(crate) fn incomplete() -> Error {
    Error::invalid_input(
        "the cluster's state lacks what its add-ons need",
        Hint::cli("run `cctl create` to finish the cluster"),
    )
}

pub fn words<const N: usize>(words: [(&str, String); N]) -> Words {
    words.map(|(word, meaning)| (word.to_owned(), meaning)).into()
}

pub(crate) fn own_annotation() -> Edit {
    Edit::Set("/metadata/annotations", json!({ OWN_ANNOTATION: "true" }))
}

/// One pod on each control-plane node, in the pod network, and so without that node's cloud identity.
pub(crate) fn on_control_plane_without_identity() -> Vec<Edit> {
    vec![own_annotation(), Edit::OnControlPlane, Edit::Unset("/spec/template/spec", "hostNetwork")]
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

/// Sets the container's image to the release's image of this name.
pub(crate) fn image(release: &Release, name: &str) -> ContainerEdit {
    ContainerEdit::Image(release.image(name).reference.clone())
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
    /// A release's files, in `NAMESPACE` and with no edit yet.
    pub(crate) fn new(release: &Release) -> Self {
        Self {
            release: release.title.clone(),
            urls: release.downloads().into_iter().map(|download| download.url).collect(),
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
