//! Carrying out a recipe's edits.

use cctl_catalog::{Image, image_name};
use cctl_cloud::addon::{Edit, ObjectEdits, Recipe};
use serde_json::{Value, json};

use super::edit_container;
use crate::{Error, Result};

/// What the object lacks.
pub(super) type MissingPart = String;

const POD: &str = "/spec/template/spec";
const NAMESPACED: &[&str] =
    &["ConfigMap", "DaemonSet", "Deployment", "Role", "RoleBinding", "Secret", "Service", "ServiceAccount"];

pub(super) fn apply(recipe: &Recipe, objects: &mut Vec<Value>) -> Result<()> {
    for ObjectEdits { kind, name, edits } in &recipe.edits {
        let lacks = |what: String| {
            Error::invalid_input(
                format!("the manifests of {} have no {what}", recipe.release),
                "files under `kubernetes.addons.sources` must keep the maker's names. For other manifests, set this add-on to `custom`",
            )
        };
        let object =
            objects.iter_mut().find(|object| object["kind"] == *kind && object["metadata"]["name"] == *name);
        let object = object.ok_or_else(|| lacks(format!("{kind} {name}")))?;
        for edit in edits {
            change(object, edit).map_err(|lack| lacks(format!("{lack} in the {kind} {name}")))?;
        }
    }
    objects.retain(|object| !object.is_null());
    objects.extend(recipe.added.iter().cloned());
    if let Some(namespace) = recipe.namespace {
        objects.iter_mut().for_each(|object| move_to(namespace, object));
    }
    Ok(())
}

/// Gives each container that runs an image with the name of one of these that image instead.
pub(super) fn use_images(images: &[Image], objects: &mut [Value]) {
    for container in objects.iter_mut().filter_map(|object| object.pointer_mut(POD)).flat_map(containers) {
        let name = container["image"].as_str().map(image_name);
        if let Some(image) = images.iter().find(|image| Some(image_name(&image.reference)) == name) {
            container["image"] = image.reference.as_str().into();
        }
    }
}

fn move_to(namespace: &str, object: &mut Value) {
    if NAMESPACED.iter().any(|kind| object["kind"] == *kind) {
        object["metadata"]["namespace"] = namespace.into();
    }
    let subjects = object.get_mut("subjects").and_then(Value::as_array_mut).into_iter().flatten();
    for account in subjects.filter(|subject| subject["kind"] == "ServiceAccount") {
        account["namespace"] = namespace.into();
    }
}

fn change(object: &mut Value, edit: &Edit) -> Result<(), MissingPart> {
    match edit {
        Edit::Omit => *object = Value::Null,
        Edit::OnControlPlane => on_control_plane(object)?,
        Edit::OnEveryNode => mapping(object, POD)?["tolerations"] = json!([{ "operator": "Exists" }]),
        Edit::AfterCloudController => {
            let described = json!({ "key": "node.kubernetes.io/instance-type", "operator": "Exists" });
            let required = json!({ "nodeSelectorTerms": [{ "matchExpressions": [described] }] });
            mapping(object, POD)?["affinity"] =
                json!({ "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": required } });
        }
        Edit::Set(pointer, value) => {
            let (parent, key) = pointer.rsplit_once('/').expect("a pointer starts with a slash");
            mapping(object, parent)?[key] = value.clone();
        }
        Edit::Unset(pointer, key) => remove(mapping(object, pointer)?, &[key]),
        Edit::SetInJson { key, field, value } => {
            let text = mapping(object, "/data")?.get_mut(key).ok_or_else(|| format!("key {key}"))?;
            let mut inner: Value =
                serde_json::from_str(text.as_str().unwrap_or_default()).unwrap_or_default();
            *inner.get_mut(field).ok_or_else(|| format!("`{field}` under {key}"))? = value.clone();
            *text = format!("{inner:#}\n").into();
        }
        Edit::OmitVolume(name) => {
            let pod = mapping(object, POD)?;
            remove_named(pod, "volumes", name).ok_or_else(|| format!("volume {name}"))?;
            for container in containers(pod) {
                remove_named(container, "volumeMounts", name);
            }
        }
        Edit::Container(name, edits) => {
            for edit in edits {
                edit_container::change(mapping(object, POD)?, name, edit)?;
            }
        }
    }
    Ok(())
}

/// A DaemonSet fits any number of control-plane nodes, and never has two pods ask for one port.
fn on_control_plane(object: &mut Value) -> Result<(), MissingPart> {
    let pod = mapping(object, POD)?;
    pod["nodeSelector"] = json!({ "node-role.kubernetes.io/control-plane": "" });
    pod["tolerations"] = json!([{ "operator": "Exists" }]);
    pod["priorityClassName"] = "system-cluster-critical".into();
    pod["hostNetwork"] = true.into();
    pod["dnsPolicy"] = "Default".into();
    remove(pod, &["affinity", "topologySpreadConstraints"]);
    // The API's Service needs kube-proxy, or a pod network that replaces it.
    let host = json!({ "name": "KUBERNETES_SERVICE_HOST", "valueFrom": { "fieldRef": { "fieldPath": "status.hostIP" } } });
    for container in containers(pod) {
        put_named(container, "env", host.clone());
        put_named(container, "env", json!({ "name": "KUBERNETES_SERVICE_PORT", "value": "6443" }));
    }
    object["kind"] = "DaemonSet".into();
    remove(&mut object["spec"], &["replicas", "strategy", "progressDeadlineSeconds"]);
    Ok(())
}

fn mapping<'a>(object: &'a mut Value, pointer: &str) -> Result<&'a mut Value, MissingPart> {
    object.pointer_mut(pointer).filter(|found| found.is_object()).ok_or_else(|| format!("field {pointer}"))
}

fn remove(mapping: &mut Value, keys: &[&str]) {
    if let Some(fields) = mapping.as_object_mut() {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

pub(super) fn containers(pod: &mut Value) -> impl Iterator<Item = &mut Value> {
    pod.get_mut("containers")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .filter(|item| item.is_object())
}

pub(super) fn remove_named(parent: &mut Value, list: &str, name: &str) -> Option<Value> {
    let items = parent.get_mut(list)?.as_array_mut()?;
    Some(items.remove(items.iter().position(|item| item["name"] == name)?))
}

/// An item of the same name keeps its place, since a variable may refer to earlier ones.
pub(super) fn put_named(parent: &mut Value, list: &str, item: Value) {
    let mut items = parent[list].as_array().cloned().unwrap_or_default();
    match items.iter_mut().find(|old| old["name"] == item["name"]) {
        Some(old) => *old = item,
        None => items.push(item),
    }
    parent[list] = items.into();
}
