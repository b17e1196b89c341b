//! All that is known of one resource type. A CRD carries it, so that the operator needs no provider.

use serde::{Deserialize, Serialize};

use crate::names::{self, Level};
use crate::{Attributes, Fault, Result};

pub(crate) const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    pub version: u32,
    pub r#type: String,
    pub provider: Provider,
    /// With `{resourceID}` and `{FIELD}` in it.
    pub import_id: Option<String>,
    /// The field that is the object's name, unless the spec sets it.
    pub name_field: Option<String>,
    /// The map that gets the object's labels.
    pub label_field: Option<String>,
    /// Each distinct object once, and the resource last: some types repeat one block thousands of times.
    pub(crate) objects: Vec<Vec<Field>>,
    #[serde(skip)]
    pub(crate) description: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provider {
    /// As in `hashicorp/aws`.
    pub source: String,
    /// The one whose schema this is.
    pub version: String,
    /// The body of its block, which refers to `values`.
    pub(crate) block: String,
    pub(crate) values: Vec<serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    pub name: String,
    pub r#type: Type,
    pub role: Role,
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_block: bool,
    /// Its items have no address.
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_set: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_secret: bool,
    /// No object has it.
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_ignored: bool,
    /// The provider cannot read its value back.
    #[serde(default, skip_serializing_if = "is_false")]
    pub is_unreadable: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    #[serde(skip)]
    pub(crate) description: String,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Type {
    Text,
    Number,
    Bool,
    Any,
    List(Box<Type>),
    Map(Box<Type>),
    /// An index for `Model::object`.
    Object(usize),
    /// An object in a spec, and a list of at most one to the provider.
    One(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    Required,
    Optional,
    /// The provider chooses it, unless the spec does.
    Defaulted,
    Computed,
}

/// What a field can refer to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub r#type: String,
    #[serde(default = "id")]
    pub attribute: String,
}

fn id() -> String {
    "id".to_owned()
}

impl Type {
    /// The object that it is, or holds.
    pub(crate) fn object(&self) -> Option<usize> {
        match self {
            Self::Object(index) | Self::One(index) => Some(*index),
            Self::List(item) | Self::Map(item) => item.object(),
            _ => None,
        }
    }
}

impl Field {
    pub fn is_in_spec(&self) -> bool {
        self.role != Role::Computed && !self.is_ignored
    }

    pub(crate) fn key(&self, level: Level) -> String {
        names::key(&self.name, level)
    }

    /// The key beside its own, under which it can be given as a reference.
    pub(crate) fn reference_key(&self) -> Option<String> {
        let ending = if self.r#type == Type::Text { "Ref" } else { "Refs" };
        self.target.as_ref().map(|_| self.key(Level::Nested) + ending)
    }
}

impl Model {
    /// Reads what `to_text` wrote.
    pub fn from_text(text: &str) -> Result<Self> {
        let is_sound = |model: &Self| {
            let looks_back = |(at, fields): (usize, &Vec<Field>)| {
                fields.iter().all(|field| field.r#type.object().is_none_or(|inner| inner < at))
            };
            !model.objects.is_empty() && model.objects.iter().enumerate().all(looks_back)
        };
        let model = serde_json::from_str(text).ok().filter(|model: &Self| model.version == VERSION);
        model.filter(is_sound).ok_or_else(|| Fault::new("the model", "it was edited, or is of a newer cctld"))
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string(self).expect("a model is JSON")
    }

    pub fn fields(&self) -> &[Field] {
        self.objects.last().expect("the resource is an object")
    }

    pub fn object(&self, index: usize) -> &[Field] {
        &self.objects[index]
    }

    pub fn can_refer_to(&self, r#type: &str) -> bool {
        self.objects.iter().flatten().filter_map(|field| field.target.as_ref()).any(|to| to.r#type == r#type)
    }

    /// The id that imports the resource with this `resourceID`.
    pub fn id_for_import(&self, resource_id: &str, attributes: &Attributes) -> Result<String> {
        let Some(template) = &self.import_id else { return Ok(resource_id.to_owned()) };
        let piece = |(text, name): (&str, Option<&str>)| match name {
            None => Ok(text.to_owned()),
            Some(names::RESOURCE_ID) => Ok(format!("{text}{resource_id}")),
            Some(name) => match attributes.get(name).and_then(|value| value.as_str()) {
                Some(value) => Ok(format!("{text}{value}")),
                None => {
                    let path = format!("spec.{}", names::key(name, Level::Spec));
                    Err(Fault::new(path, "set it, since it is part of the id for an import"))
                }
            },
        };
        pieces(template).map(piece).collect()
    }

    /// The other way round, for a resource that this id has imported.
    pub fn resource_id_in(&self, import_id: &str, live: &Attributes) -> Result<String> {
        let marked = self.id_for_import("\0", live)?;
        let Some((before, after)) = marked.split_once('\0') else { return Ok(import_id.to_owned()) };
        let own = import_id.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
        own.map(str::to_owned).ok_or_else(|| {
            Fault::new(
                "the id",
                format!("write it as the mapping does: {}", self.import_id.as_deref().unwrap_or_default()),
            )
        })
    }

    /// From the engine's `disk[0].volume_size` to `spec.disk.volumeSize`.
    pub fn path_in_spec(&self, path: &str) -> String {
        let (mut known, mut rest, mut level) = ("spec".to_owned(), path, Level::Spec);
        let mut fields = self.fields();
        loop {
            let (name, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            let Some(field) = fields.iter().find(|field| field.name == name) else { return known };
            known = format!("{known}.{}", field.key(level));
            let (index, inner) = after.split_at(after.find('.').unwrap_or(after.len()));
            match &field.r#type {
                Type::One(_) | Type::Object(_) => {}
                Type::List(item) if item.object().is_some() => known += index,
                _ => return known + after,
            }
            fields = field.r#type.object().map_or(&[], |inner| self.object(inner));
            (rest, level) = (inner.trim_start_matches('.'), Level::Nested);
        }
    }
}

/// Each text of a template, with the name in braces that follows it.
pub(crate) fn pieces(template: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    template.split_inclusive('}').map(|piece| {
        let split = piece.strip_suffix('}').and_then(|piece| piece.rsplit_once('{'));
        split.map_or((piece, None), |(text, name)| (text, Some(name)))
    })
}
