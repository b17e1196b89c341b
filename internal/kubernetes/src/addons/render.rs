//! Completing fetched add-ons with what only an existing cluster has.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cctl_cloud::addon::{FULL_NAME, UID};
use cctl_cloud::{Cloud, ClusterInputs, Identity};
use cctl_engine::{Secrets, State};
use serde_json::{Value, json};

use super::edit_container::SETTINGS_VOLUME;
use super::wanted::short_hash;
use super::{Addon, Fetched};
use crate::Result;

pub struct Rendered {
    pub name: String,
    pub revision: String,
    /// Namespaces and CRDs come first.
    pub objects: Vec<Value>,
    /// What must be running before a default add-on counts as up.
    pub awaited: Vec<Workload>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Fetched {
    /// Apply all that this returns: an add-on's earlier login may no longer work.
    pub async fn render(
        &self,
        cloud: &dyn Cloud,
        inputs: &ClusterInputs<'_>,
        state: &State,
        secrets: &Secrets,
    ) -> Result<Vec<Rendered>> {
        let identity = inputs.decided.expect("add-ons are rendered for a cluster that exists").identity;
        let target = cctl_cloud::target(inputs.config.provider.name()).expect("each provider is a target");
        let mut all = Vec::new();
        for Addon { wanted, revision, objects } in &self.0 {
            let (mut objects, mut awaited) = (objects.clone(), Vec::new());
            if let Some((addon, recipe)) = &wanted.default {
                objects.iter_mut().for_each(|object| fill_in(object, identity));
                awaited = objects.iter().filter_map(workload).collect();
                if let Some((secret, key)) = recipe.settings {
                    let settings = target.addon_settings(*addon, inputs, state)?;
                    let text = cloud.addon_login(*addon, identity).await? + &settings;
                    add_settings(&mut objects, secret, key, &text);
                }
            }
            objects
                .iter()
                .filter(|object| object["kind"] == "Secret")
                .for_each(|object| learn(object, secrets));
            objects.sort_by_key(|object| {
                object["kind"] != "Namespace" && object["kind"] != "CustomResourceDefinition"
            });
            all.push(Rendered { name: wanted.name.clone(), revision: revision.clone(), objects, awaited });
        }
        Ok(all)
    }
}

fn fill_in(value: &mut Value, identity: &Identity) {
    match value {
        Value::String(text) => {
            *text = text.replace(FULL_NAME, &identity.full_name()).replace(UID, &identity.uid)
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill_in(item, identity)),
        Value::Object(fields) => fields.values_mut().for_each(|field| fill_in(field, identity)),
        _ => {}
    }
}

fn workload(object: &Value) -> Option<Workload> {
    let kind =
        object["kind"].as_str().filter(|kind| ["DaemonSet", "Deployment", "StatefulSet"].contains(kind))?;
    Some(Workload {
        kind: kind.to_owned(),
        namespace: object["metadata"]["namespace"].as_str().unwrap_or("default").to_owned(),
        name: object["metadata"]["name"].as_str()?.to_owned(),
    })
}

fn add_settings(objects: &mut Vec<Value>, secret: &str, key: &str, text: &str) {
    for template in objects.iter_mut().filter_map(|object| object.pointer_mut("/spec/template")) {
        let mut volumes = template["spec"]["volumes"].as_array().into_iter().flatten();
        // A controller reads its settings once, so new ones must start it again.
        if volumes.any(|volume| volume["name"] == SETTINGS_VOLUME) {
            template["metadata"]["annotations"]["cctl/settings"] = short_hash(text).into();
        }
    }
    let metadata = json!({ "name": secret, "namespace": "kube-system" });
    let data = json!({ key: BASE64_STANDARD.encode(text) });
    objects.insert(0, json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data }));
}

/// The API server may quote an object that it refuses.
fn learn(secret: &Value, secrets: &Secrets) {
    let fields = ["data", "stringData"].into_iter().filter_map(|key| secret[key].as_object()).flatten();
    fields.filter_map(|(_, value)| value.as_str()).for_each(|value| secrets.learn(value));
}
