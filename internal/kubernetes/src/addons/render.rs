//! Completing fetched add-ons with what only an existing cluster has.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cctl_cloud::addon::{self, CERTIFICATE_FILE, FULL_NAME, Files, KEY_FILE, NAMESPACE, UID, Words};
use cctl_cloud::{Cloud, ClusterInputs, Identity, Target};
use cctl_engine::{MASK, Secrets, State};
use serde_json::{Value, json};

use super::edit::{containers, put_named};
use super::edit_container::FILES_VOLUME;
use super::inventory::{AddonObjects, FILES_ANNOTATION, HelmRelease, ObjectId, ObjectRecord, api_group};
use super::wanted::short_hash;
use super::{Addon, Chart, Fetched, confine};
use crate::Result;
use crate::credentials::serving_certificate;

#[derive(Clone, Default)]
pub struct Rendered {
    pub name: String,
    pub revision: String,
    /// Namespaces and CRDs come first.
    pub objects: Vec<Value>,
    /// What must be running before a default add-on counts as up.
    pub awaited: Vec<Workload>,
    /// With one, Helm applies it, and `objects` is what it renders without the cluster.
    pub chart: Option<Chart>,
    /// What a chart creates besides its release's objects: `crds/` and the hooks.
    pub extras: Vec<Value>,
    /// The API groups that come with charts which wait for ready nodes. A manifest's objects of these follow them.
    pub late_groups: BTreeSet<String>,
}

impl Rendered {
    pub fn release(&self) -> Option<&HelmRelease> {
        self.chart.as_ref().map(|chart| &chart.release)
    }

    /// Helm never deletes the CRDs in `crds/`, but no other add-on's removal may either.
    pub fn inventory(&self) -> AddonObjects {
        let mut inventory = AddonObjects::new(self.release(), &self.objects);
        for definition in self.extras.iter().filter(|object| object["kind"] == "CustomResourceDefinition") {
            let record = ObjectRecord { digest: None, is_kept: true, ..ObjectRecord::of(definition) };
            inventory.objects.insert(ObjectId::of(definition, None), record);
        }
        inventory
    }

    /// Whether any of it is applied only once the nodes are ready.
    pub fn is_late(&self) -> bool {
        self.chart
            .as_ref()
            .map_or_else(|| !self.manifest_objects(true).is_empty(), |chart| !chart.is_bootstrap)
    }

    pub(crate) fn manifest_objects(&self, are_late: bool) -> Vec<Value> {
        let is_late = |object| api_group(object).is_some_and(|group| self.late_groups.contains(group));
        self.objects.iter().filter(|object| is_late(object) == are_late).cloned().collect()
    }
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
        for addon in &self.addons {
            let (mut words, mut login) = (Words::new(), Files::new());
            if let Some((chosen, recipe)) = &addon.wanted.default {
                words = [identity_words(identity), target.addons.addon_words(state)?].concat();
                if let Some(name) = recipe.server_name {
                    let (certificate, key) = serving_certificate(name)?;
                    login = [(CERTIFICATE_FILE, certificate), (KEY_FILE, key)].into();
                } else if !recipe.files.is_empty() {
                    login = cloud.addon_login(chosen.addon, identity).await?;
                }
            }
            let rendered = addon.complete(&words, login);
            rendered.objects.iter().for_each(|object| conceal(object, secrets));
            all.push(rendered);
        }
        Ok(all)
    }

    /// The add-ons as `render` would give them, but without a login. Without a cluster, or before its
    /// machines exist, what they decide reads `known-after-create`.
    pub fn draft(&self, target: &Target, cluster: Option<(&Identity, &State)>) -> Vec<Rendered> {
        let known = |(identity, state)| {
            [identity_words(identity), target.addons.addon_words(state).unwrap_or_default()].concat()
        };
        let words = cluster.map(known).unwrap_or_default();
        let draft = |addon: &Addon| {
            let mut rendered = addon.complete(&words, Files::new());
            if addon.wanted.default.is_some() {
                rendered.objects.iter_mut().for_each(|object| edit_texts(object, &without_unknown_words));
            }
            rendered
        };
        self.addons.iter().map(draft).collect()
    }

    /// The drafts for showing: a chart's `extras` are among its objects, and each Secret's values are masked.
    pub fn preview(&self, target: &Target, cluster: Option<(&Identity, &State)>) -> Vec<Rendered> {
        let mut all = self.draft(target, cluster);
        for rendered in &mut all {
            rendered.objects.splice(..0, std::mem::take(&mut rendered.extras));
            rendered.objects.iter_mut().for_each(mask);
        }
        all
    }
}

impl Addon {
    /// `login` is the start of the add-on's files.
    fn complete(&self, words: &Words, login: Files) -> Rendered {
        let (mut objects, mut awaited) = (self.objects.clone(), Vec::new());
        let mut chart = self.wanted.chart.clone();
        if self.wanted.default.is_some() {
            objects.iter_mut().for_each(|object| edit_texts(object, &|text| filled_in(text, words)));
            let values = chart.iter_mut().flat_map(|chart| &mut chart.values);
            values.for_each(|file| file.text = filled_in(&file.text, words));
        }
        // Helm waits for the pods of a chart that comes after the nodes.
        if self.wanted.is_awaited && chart.as_ref().is_none_or(|chart| chart.is_bootstrap) {
            let namespace = chart.as_ref().map_or("default", |chart| &chart.release.namespace);
            awaited = objects.iter().filter_map(|object| workload(object, namespace)).collect();
        }
        if let Some((chosen, recipe)) = self.wanted.default.as_ref().filter(|_| chart.is_none()) {
            let name = format!("cctl-{}", chosen.addon.name().replace(' ', "-"));
            objects.splice(..0, confine::to_own_node(&name, &objects));
            // A draft has no certificate, and a field that an add-on leaves out is no drift.
            if let Some(certificate) = login.get(CERTIFICATE_FILE) {
                for service in objects.iter_mut().filter(|object| object["kind"] == "APIService") {
                    service["spec"]["caBundle"] = BASE64_STANDARD.encode(certificate).into();
                }
            }
            if !recipe.files.is_empty() {
                let mut files = login;
                for (name, text) in &recipe.files {
                    files.entry(name).or_default().push_str(&filled_in(text, words));
                }
                add_files(&mut objects, &name, &files);
            }
        }
        objects.sort_by_key(|object| {
            object["kind"] != "Namespace" && object["kind"] != "CustomResourceDefinition"
        });
        Rendered {
            name: self.wanted.name.clone(),
            revision: self.revision.clone(),
            objects,
            awaited,
            chart,
            extras: self.extras.clone(),
            late_groups: self.late_groups.clone(),
        }
    }
}

fn identity_words(identity: &Identity) -> Words {
    addon::words([(FULL_NAME, identity.full_name()), (UID, identity.uid.clone())])
}

fn without_unknown_words(text: &str) -> String {
    match text.split_once("@cctl-").and_then(|(before, rest)| Some((before, rest.split_once('@')?.1))) {
        Some((before, after)) => format!("{before}known-after-create{}", without_unknown_words(after)),
        None => text.to_owned(),
    }
}

/// An exported Secret may repeat its values in an annotation of kubectl's.
fn mask(object: &mut Value) {
    if object["kind"] != "Secret" {
        return;
    }
    for pointer in ["/data", "/stringData", "/metadata/annotations"] {
        match object.pointer_mut(pointer) {
            Some(Value::Object(fields)) => fields.values_mut().for_each(|value| *value = MASK.into()),
            Some(malformed) => *malformed = MASK.into(),
            None => {}
        }
    }
}

fn filled_in(text: &str, words: &Words) -> String {
    words.iter().fold(text.to_owned(), |text, (word, value)| text.replace(word.as_str(), value))
}

fn edit_texts(value: &mut Value, edit: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = edit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| edit_texts(item, edit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| edit_texts(field, edit)),
        _ => {}
    }
}

fn workload(object: &Value, namespace: &str) -> Option<Workload> {
    let kind =
        object["kind"].as_str().filter(|kind| ["DaemonSet", "Deployment", "StatefulSet"].contains(kind))?;
    Some(Workload {
        kind: kind.to_owned(),
        namespace: object["metadata"]["namespace"].as_str().unwrap_or(namespace).to_owned(),
        name: object["metadata"]["name"].as_str()?.to_owned(),
    })
}

fn add_files(objects: &mut Vec<Value>, name: &str, files: &Files) {
    let data: Value = files.iter().map(|(name, text)| (*name, BASE64_STANDARD.encode(text))).collect();
    let mounts = |container: &mut Value| {
        container["volumeMounts"].as_array().into_iter().flatten().any(|mount| mount["name"] == FILES_VOLUME)
    };
    for template in objects.iter_mut().filter_map(|object| object.pointer_mut("/spec/template")) {
        if template.get_mut("spec").is_some_and(|pod| containers(pod).any(mounts)) {
            put_named(
                &mut template["spec"],
                "volumes",
                json!({ "name": FILES_VOLUME, "secret": { "secretName": name } }),
            );
            // A controller reads its files once, so new ones must start it again.
            template["metadata"]["annotations"][FILES_ANNOTATION] = short_hash(&data.to_string()).into();
        }
    }
    let metadata = json!({ "name": name, "namespace": NAMESPACE });
    objects.insert(0, json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data }));
}

/// Learns a Secret's values. The API server may quote an object that it refuses, and another object may repeat them.
pub(super) fn conceal(object: &Value, secrets: &Secrets) {
    let keys = ["data", "stringData"].into_iter().filter(|_| object["kind"] == "Secret");
    for value in
        keys.filter_map(|key| object[key].as_object()).flatten().filter_map(|(_, value)| value.as_str())
    {
        secrets.learn(value);
        BASE64_STANDARD
            .decode(value)
            .into_iter()
            .flat_map(String::from_utf8)
            .for_each(|text| secrets.learn(&text));
    }
}
