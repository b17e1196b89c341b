//! The kinds that are generated for a provider's resource types.

use std::collections::BTreeSet;

use cctl_resource::{Model, Names, OPERATOR, RESOURCE_ID};
use kube::api::{ApiResource, GroupVersionKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Reference, STATE, structural};

const GROUP: &str = "resources.cctl.dev";
const VERSION: &str = "v1";
/// A generated CRD has this label, and its model in the annotation of that name.
pub const MODEL: &str = "cctl.dev/model";

/// What the operator needs beside the resource's own fields.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ResourceSettings {
    /// The Provider with the credentials. By default the one named `default` in this namespace.
    pub provider_ref: Option<Reference>,
    /// With `abandon`, the resource outlives this object.
    pub deletion_policy: ResourcePolicy,
    /// A Secret in this namespace, which gets the sensitive values that the provider computes.
    pub write_secrets_to: Option<String>,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ResourcePolicy {
    #[default]
    Delete,
    Abandon,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ResourceFacts {
    /// The id of the resource that this object stands for.
    #[serde(rename = "resourceID")]
    pub resource_id: Option<String>,
    pub operator: Bookkeeping,
}

/// What the operator remembers of the resource.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Bookkeeping {
    /// The id of the state that holds it.
    pub lineage: Option<String>,
    /// The Provider through which it was last found.
    pub provider: Option<Reference>,
    /// The objects whose values it has. They outlive this one.
    pub dependencies: BTreeSet<Link>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub r#type: String,
    pub namespace: String,
    pub name: String,
}

impl std::fmt::Display for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}/{}", Names::of(&self.r#type).kind, self.namespace, self.name)
    }
}

pub fn resource_of(r#type: &str) -> ApiResource {
    let names = Names::of(r#type);
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, VERSION, &names.kind), &names.plural)
}

/// With whether its schema reaches every field.
pub fn definition_of(model: &Model) -> (Value, bool) {
    let ([mut spec, mut status], is_whole) = model.openapi();
    let adoption = "The id of a resource that exists, which is adopted instead of a new one being made.";
    spec["properties"][RESOURCE_ID] = json!({ "type": "string", "minLength": 1, "description": adoption });
    spec["properties"][OPERATOR] = structural::of::<ResourceSettings>();
    for (name, field) in
        structural::status_with::<ResourceFacts>()["properties"].as_object().into_iter().flatten()
    {
        status["properties"][name] = field.clone();
    }
    let columns = [STATE, ("ID", ".status.resourceID")];
    let mut manifest = super::manifest(&resource_of(&model.r#type), &[VERSION], &columns, [spec, status]);
    manifest["metadata"]["labels"] = json!({ MODEL: model.version.to_string() });
    manifest["metadata"]["annotations"] = json!({ MODEL: model.to_text() });
    manifest["spec"]["names"]["singular"] = Names::of(&model.r#type).singular.into();
    (manifest, is_whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Any other key may be a provider's, so a new one belongs in `Bookkeeping`.
    #[test]
    fn the_status_has_only_keys_that_are_kept_free() {
        let status = structural::status_with::<ResourceFacts>();
        let keys: Vec<_> = status["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(keys, [cctl_resource::STATUS_FIELDS, &[RESOURCE_ID, OPERATOR]].concat());
    }
}
