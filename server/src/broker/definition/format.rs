//! The files of a services folder, in cloud-service-broker's format. The store holds these types too.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::broker::expression::{self, flag, number, text};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Manifest {
    pub packversion: u32,
    pub version: String,
    pub terraform_binaries: Vec<Program>,
    pub service_definitions: Vec<String>,
    pub parameters: Vec<Parameter>,
    pub required_env_variables: Vec<String>,
    pub env_config_mapping: BTreeMap<String, String>,
    pub terraform_upgrade_path: Vec<Step>,
    pub terraform_state_provider_replacements: Map<String, Value>,
    /// This and the next two only describe a brokerpak's archive.
    #[serde(rename = "name")]
    _name: Value,
    #[serde(rename = "metadata")]
    _metadata: Value,
    #[serde(rename = "platforms")]
    _platforms: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    pub name: String,
    pub version: String,
    pub provider: Option<String>,
    #[serde(default)]
    pub default: bool,
    pub url_template: Option<String>,
    #[serde(rename = "source")]
    _source: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    pub name: String,
    #[serde(rename = "description")]
    _description: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub version: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Service {
    pub version: u32,
    pub name: String,
    pub id: String,
    pub description: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub tags: Vec<String>,
    pub display_name: Option<String>,
    pub provider_display_name: Option<String>,
    pub image_url: Option<String>,
    pub documentation_url: Option<String>,
    pub support_url: Option<String>,
    pub plan_updateable: bool,
    #[serde(default, deserialize_with = "or_empty")]
    pub plans: Vec<Plan>,
    pub provision: Action,
    pub bind: Action,
    #[serde(default, deserialize_with = "or_empty")]
    pub examples: Vec<Example>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Plan {
    pub name: String,
    pub id: String,
    pub description: String,
    pub display_name: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub bullets: Vec<String>,
    pub free: bool,
    #[serde(default, deserialize_with = "or_empty")]
    pub properties: Map<String, Value>,
    #[serde(default, deserialize_with = "or_empty")]
    pub provision_overrides: Map<String, Value>,
    #[serde(default, deserialize_with = "or_empty")]
    pub bind_overrides: Map<String, Value>,
    /// cctld's own.
    pub cluster: Option<ClusterPlan>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterPlan {
    pub config_ref: String,
    /// Each with its constraints.
    #[serde(default, deserialize_with = "or_empty")]
    pub user_keys: BTreeMap<String, Option<Map<String, Value>>>,
    #[serde(default)]
    pub manage_identities: bool,
    pub binding_role: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Action {
    #[serde(default, deserialize_with = "or_empty")]
    pub plan_inputs: Vec<Input>,
    #[serde(default, deserialize_with = "or_empty")]
    pub user_inputs: Vec<Input>,
    #[serde(default, deserialize_with = "or_empty")]
    pub computed_inputs: Vec<Computed>,
    #[serde(default, deserialize_with = "or_empty")]
    pub outputs: Vec<Input>,
    pub template: Option<String>,
    pub template_ref: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub templates: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub template_refs: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub import_inputs: Vec<ImportInput>,
    #[serde(default, deserialize_with = "or_empty")]
    pub import_parameter_mappings: Vec<ImportMapping>,
    #[serde(default, deserialize_with = "or_empty")]
    pub import_parameters_to_add: Vec<ImportMapping>,
    #[serde(default, deserialize_with = "or_empty")]
    pub import_parameters_to_delete: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    pub field_name: String,
    #[serde(default)]
    pub r#type: Type,
    #[serde(default)]
    pub details: String,
    #[serde(default)]
    pub required: bool,
    #[serde(default)]
    pub nullable: bool,
    #[serde(default)]
    pub default: Value,
    #[serde(default, deserialize_with = "or_empty")]
    pub r#enum: Map<String, Value>,
    #[serde(default, deserialize_with = "or_empty")]
    pub constraints: Map<String, Value>,
    pub tf_attribute: Option<String>,
    pub tf_attribute_skip: Option<String>,
    #[serde(default)]
    pub prohibit_update: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Computed {
    pub name: String,
    pub default: Value,
    #[serde(default)]
    pub overwrite: bool,
    pub r#type: Option<Type>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImportInput {
    pub field_name: String,
    pub r#type: Type,
    #[serde(default)]
    pub details: String,
    pub tf_resource: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImportMapping {
    pub tf_variable: String,
    pub parameter_name: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Example {
    pub name: String,
    pub description: String,
    pub plan_id: String,
    pub provision_params: Map<String, Value>,
    pub bind_params: Map<String, Value>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    #[default]
    String,
    Integer,
    Number,
    Boolean,
    Object,
    Array,
}

/// For a key with nothing after it.
fn or_empty<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(source: D) -> Result<T, D::Error> {
    Option::deserialize(source).map(Option::unwrap_or_default)
}

impl Type {
    pub fn cast(self, value: &Value) -> expression::Result<Value> {
        let whole = |is_it: fn(&Value) -> bool| {
            let parsed = value.as_str().map_or(Some(value.clone()), |text| serde_json::from_str(text).ok());
            parsed.filter(is_it).ok_or_else(|| format!("a value is no {}", serde_json::json!(self)))
        };
        match self {
            _ if value.is_null() => Ok(Value::Null),
            Self::String => text(value).map(Value::from),
            Self::Boolean => flag(value).map(Value::from),
            Self::Number => number(value).map(Value::from),
            Self::Integer => whole(Value::is_i64),
            Self::Object => whole(Value::is_object),
            Self::Array => whole(Value::is_array),
        }
    }
}

/// One of a service's two actions.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Provision,
    Bind,
}

impl Stage {
    pub fn key(self) -> &'static str {
        if self == Self::Bind { "bind" } else { "provision" }
    }

    pub fn action(self, service: &Service) -> &Action {
        if self == Self::Bind { &service.bind } else { &service.provision }
    }

    pub fn overrides(self, plan: &Plan) -> &Map<String, Value> {
        if self == Self::Bind { &plan.bind_overrides } else { &plan.provision_overrides }
    }
}
