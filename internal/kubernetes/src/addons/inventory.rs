//! What cctl records of an add-on's objects, so that it can remove them and tell when others change them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::wanted::short_hash;

/// Helm deletes no object that has this annotation with the value `keep`, and neither does cctl.
pub(crate) const RESOURCE_POLICY: &str = "helm.sh/resource-policy";

/// The annotation of a pod template that follows the add-on's login, which is new each time.
pub(super) const FILES_ANNOTATION: &str = "cctl/files";

/// A custom resource may have no namespace either, which only the cluster can tell: see `ObjectId::names`.
const CLUSTER_SCOPED: &str = "APIService CSIDriver ClusterRole ClusterRoleBinding CustomResourceDefinition \
    DeviceClass FlowSchema IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding \
    MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass PriorityLevelConfiguration \
    RuntimeClass StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding \
    ValidatingWebhookConfiguration VolumeAttributesClass VolumeSnapshotClass";

/// By the add-on's name.
pub type Inventory = BTreeMap<String, AddonObjects>;

pub type Objects = BTreeMap<ObjectId, ObjectRecord>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AddonObjects {
    /// `None` for manifests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<HelmRelease>,
    pub objects: Objects,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HelmRelease {
    pub namespace: String,
    pub name: String,
}

/// `KIND[.GROUP][/NAMESPACE]/NAME`, with the kind in lower case. It is also the address for `--allow-destroy`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ObjectId(String);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ObjectRecord {
    /// Of what was applied. `None` if that is not known, and the object is then not checked for drift.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub precious: Option<Precious>,
    /// Whether it stays when its add-on no longer has it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_kept: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Precious {
    Namespace,
    Definition,
    Volume,
    PodNetwork,
}

impl Precious {
    /// What its deletion costs.
    pub fn loss(self) -> &'static str {
        match self {
            Self::Namespace => "a namespace, with all that is in it",
            Self::Definition => "a CRD, with every object of its kind",
            Self::Volume => "a volume's data",
            Self::PodNetwork => "the pod network",
        }
    }

    pub(super) fn of(object: &Value) -> Option<Self> {
        let spec = &object["spec"];
        let configures_cni = |volume: &Value| {
            volume["hostPath"]["path"].as_str().is_some_and(|path| path.starts_with("/etc/cni"))
        };
        let mut volumes = spec["template"]["spec"]["volumes"].as_array().into_iter().flatten();
        match object["kind"].as_str()? {
            "Namespace" => Some(Self::Namespace),
            "CustomResourceDefinition" => Some(Self::Definition),
            "PersistentVolume" | "PersistentVolumeClaim" => Some(Self::Volume),
            "StatefulSet" if spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete" => {
                Some(Self::Volume)
            }
            "DaemonSet" if volumes.any(configures_cni) => Some(Self::PodNetwork),
            _ => None,
        }
    }
}

impl ObjectRecord {
    pub(crate) fn of(object: &Value) -> Self {
        let mut lasting = object.clone();
        if let Some(Value::Object(annotations)) = lasting.pointer_mut("/spec/template/metadata/annotations") {
            annotations.shift_remove(FILES_ANNOTATION);
        }
        Self {
            digest: Some(short_hash(&lasting.to_string())),
            precious: Precious::of(object),
            is_kept: object["metadata"]["annotations"][RESOURCE_POLICY] == "keep",
        }
    }
}

impl AddonObjects {
    pub(crate) fn new(release: Option<&HelmRelease>, objects: &[Value]) -> Self {
        let entry = |object| (ObjectId::of(object, release), ObjectRecord::of(object));
        Self { release: release.cloned(), objects: objects.iter().map(entry).collect() }
    }
}

impl ObjectId {
    pub fn new(address: impl Into<String>) -> Self {
        Self(address.into())
    }

    /// For an object of this release, or of a manifest.
    pub(crate) fn of(object: &Value, release: Option<&HelmRelease>) -> Self {
        let own = object["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty());
        let namespace = own.unwrap_or(release.map_or("default", |release| &release.namespace));
        let is_cluster_scoped = CLUSTER_SCOPED.split(' ').any(|kind| object["kind"] == kind);
        Self::within(object, Some(namespace).filter(|_| !is_cluster_scoped))
    }

    /// For an object that the API server has returned.
    pub(crate) fn of_live(object: &Value) -> Self {
        Self::within(object, object["metadata"]["namespace"].as_str())
    }

    fn within(object: &Value, namespace: Option<&str>) -> Self {
        let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
        let group = api_group(object).map(|group| format!(".{group}")).unwrap_or_default();
        let namespace = namespace.map(|namespace| format!("/{namespace}")).unwrap_or_default();
        Self(format!("{kind}{group}{namespace}/{}", object["metadata"]["name"].as_str().unwrap_or_default()))
    }

    /// `KIND[.GROUP]`.
    pub fn resource(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        Some(self.0.split_once('/')?.1.split_once('/')?.0)
    }

    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// Whether it stands for the object that has the id `live` in the cluster, which may lack a namespace there.
    pub fn names(&self, live: &Self) -> bool {
        self == live
            || self.name() == live.name() && self.resource() == live.resource() && live.namespace().is_none()
    }
}

/// `None` for the core group.
pub(crate) fn api_group(object: &Value) -> Option<&str> {
    Some(object["apiVersion"].as_str()?.split_once('/')?.0)
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for HelmRelease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_has_one_id_in_a_manifest_in_a_chart_and_in_the_cluster() {
        let release = HelmRelease { namespace: "apps".into(), name: "web".into() };
        let object =
            |version, kind| json!({ "apiVersion": version, "kind": kind, "metadata": { "name": "a" } });
        let ids = |object: &Value| [None, Some(&release)].map(|release| ObjectId::of(object, release));

        assert_eq!(ids(&object("v1", "Secret")).map(|id| id.0), ["secret/default/a", "secret/apps/a"]);
        assert_eq!(ids(&object("v1", "Namespace")).map(|id| id.0), ["namespace/a"; 2]);
        let issuer = object("cert-manager.io/v1", "ClusterIssuer");
        assert!(ids(&issuer).iter().all(|id| id.names(&ObjectId::of_live(&issuer))));
        assert!(!ObjectId::new("secret/apps/a").names(&ObjectId::new("secret/default/a")));
    }

    #[test]
    fn a_daemon_set_is_precious_only_if_it_configures_the_pod_network() {
        let mounting = |path| {
            let pod = json!({ "volumes": [{ "hostPath": { "path": path } }] });
            Precious::of(&json!({ "kind": "DaemonSet", "spec": { "template": { "spec": pod } } }))
        };
        assert_eq!(["/etc/cni/net.d", "/var/log"].map(mounting), [Some(Precious::PodNetwork), None]);
    }
}
