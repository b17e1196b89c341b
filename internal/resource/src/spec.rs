//! From an object to attributes. It checks all that the API server does, which may lack a deep schema.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::names::{self, Level};
use crate::{Attributes, Fault, Field, Model, OPERATOR, RESOURCE_ID, Result, Role, Target, Type};

#[derive(Clone, Copy)]
pub struct Manifest<'a> {
    pub name: &'a str,
    pub labels: &'a BTreeMap<String, String>,
    pub spec: &'a Value,
}

/// A value that is kept elsewhere.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    Secret { name: String, key: String },
    Object { target: Target, name: String, namespace: Option<String> },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
enum Secret {
    Value(Value),
    ValueFrom(Source),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
enum Source {
    SecretKeyRef { name: String, key: String },
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Reference {
    Object { name: String, namespace: Option<String> },
    External { external: String },
}

impl Model {
    /// `supply` is asked for each need. What it does not have becomes null.
    pub fn attributes(
        &self,
        manifest: Manifest,
        supply: &mut dyn FnMut(Need) -> Option<String>,
    ) -> Result<Attributes> {
        let mut spec = manifest.spec.as_object().cloned().unwrap_or_default();
        let adopts = spec.shift_remove(RESOURCE_ID).is_some();
        spec.shift_remove(OPERATOR);
        // An adopted resource has its name already.
        let is_name = |field: &&Field| self.name_field.as_ref() == Some(&field.name);
        if let Some(field) =
            self.fields().iter().find(is_name).filter(|field| field.role == Role::Required || !adopts)
        {
            spec.entry(field.key(Level::Spec)).or_insert(manifest.name.into());
        }
        // Those with a prefix are for tools, and most clouds refuse them.
        let labels = manifest.labels.iter().filter(|(key, _)| !key.contains('/'));
        for (name, (key, label)) in labels.filter_map(|label| Some((self.label_field.as_ref()?, label))) {
            let map = spec.entry(names::key(name, Level::Spec)).or_insert(Attributes::new().into());
            if let Value::Object(map) = map {
                map.entry(key).or_insert(label.as_str().into());
            }
        }
        Reader { model: self, supply }.object(self.fields(), &spec, "spec", Level::Spec)
    }

    /// As far as the spec can be read.
    pub fn needs(&self, manifest: Manifest) -> Vec<Need> {
        let mut needs = Vec::new();
        let _ = self.attributes(manifest, &mut |need| {
            needs.push(need);
            None
        });
        needs
    }

    /// The texts that others can refer to, by attribute.
    pub fn referable(&self, manifest: Manifest, status: &Value) -> BTreeMap<String, String> {
        let given = self.attributes(manifest, &mut |_| None).unwrap_or_default();
        let entry = |field: &Field| {
            let text =
                status[field.key(Level::Status)].as_str().or(given.get(&field.name).and_then(Value::as_str));
            Some((field.name.clone(), text?.to_owned()))
        };
        self.fields().iter().filter(|field| !field.is_secret).filter_map(entry).collect()
    }
}

pub(crate) struct Reader<'a> {
    pub model: &'a Model,
    pub supply: &'a mut dyn FnMut(Need) -> Option<String>,
}

impl Reader<'_> {
    pub fn object(
        &mut self,
        fields: &[Field],
        given: &Attributes,
        path: &str,
        level: Level,
    ) -> Result<Attributes> {
        let fields = fields.iter().filter(|field| field.is_in_spec());
        let keys =
            fields.clone().flat_map(|field| field.reference_key().into_iter().chain([field.key(level)]));
        let keys: Vec<_> = keys.collect();
        if let Some(odd) = given.keys().find(|key| !keys.contains(key)) {
            let own = keys.iter().map(String::as_str).chain((level == Level::Spec).then_some(RESOURCE_ID));
            return Err(Fault::unknown(format!("{path}.{odd}"), "field", odd, own));
        }
        let get =
            |key: String| Some((given.get(&key).filter(|value| !value.is_null())?, format!("{path}.{key}")));
        let mut attributes = Attributes::new();
        for field in fields {
            let value = match (get(field.key(level)), field.reference_key().and_then(get)) {
                (Some((_, path)), Some((_, other))) => {
                    return Err(Fault::new(path, format!("give it or {other}, not both")));
                }
                (Some((value, path)), _) if field.is_secret => self.secret(field, value, &path)?,
                (Some((value, path)), _) => self.value(&field.r#type, value, &path)?,
                (_, Some((value, path))) => self.references(field, value, &path)?,
                _ if field.role == Role::Required => {
                    let other = field.reference_key().map(|key| format!(", or `{key}`")).unwrap_or_default();
                    return Err(Fault::new(
                        format!("{path}.{}", field.key(level)),
                        format!("it is required{other}"),
                    ));
                }
                _ => continue,
            };
            attributes.insert(field.name.clone(), value);
        }
        Ok(attributes)
    }

    fn value(&mut self, r#type: &Type, value: &Value, path: &str) -> Result<Value> {
        let wanted = match (r#type, value) {
            (Type::Text, Value::String(_))
            | (Type::Number, Value::Number(_))
            | (Type::Bool, Value::Bool(_))
            | (Type::Any, _) => return Ok(value.clone()),
            (Type::List(item), Value::Array(items)) => {
                return items
                    .iter()
                    .enumerate()
                    .map(|(at, one)| self.value(item, one, &format!("{path}[{at}]")))
                    .collect();
            }
            (Type::Map(item), Value::Object(entries)) => {
                let entry = |(key, one): (&String, _)| {
                    Ok((key.clone(), self.value(item, one, &format!("{path}[{key:?}]"))?))
                };
                return entries.iter().map(entry).collect();
            }
            (Type::Object(index) | Type::One(index), Value::Object(given)) => {
                let object =
                    Value::from(self.object(self.model.object(*index), given, path, Level::Nested)?);
                return Ok(if matches!(r#type, Type::One(_)) { [object].into() } else { object });
            }
            (Type::Text, _) => "a text",
            (Type::Number, _) => "a number",
            (Type::Bool, _) => "true or false",
            (Type::List(_), _) => "a list",
            _ => "a mapping",
        };
        Err(Fault::new(path, format!("write {wanted}")))
    }

    fn secret(&mut self, field: &Field, given: &Value, path: &str) -> Result<Value> {
        let form = "write either `value`, or `valueFrom: { secretKeyRef: { name, key } }`";
        let value = match Secret::deserialize(given).map_err(|_| Fault::new(path, form))? {
            Secret::Value(value) => Ok(value),
            Secret::ValueFrom(Source::SecretKeyRef { name, key }) => {
                match (self.supply)(Need::Secret { name, key }) {
                    None => return Ok(Value::Null),
                    Some(text) if field.r#type == Type::Text => Ok(text.into()),
                    Some(text) => serde_json::from_str(&text),
                }
            }
        };
        // A deeper path would tell its keys.
        let value = value.ok().and_then(|value| self.value(&field.r#type, &value, path).ok());
        value.ok_or_else(|| Fault::new(path, "its value has another type. In a Secret, write it as JSON"))
    }

    fn references(&mut self, field: &Field, given: &Value, path: &str) -> Result<Value> {
        let target = field.target.as_ref().expect("it has a reference's key");
        let mut one = |given: &Value| match Reference::deserialize(given) {
            Ok(Reference::External { external }) => Ok(external.into()),
            Ok(Reference::Object { name, namespace }) => {
                Ok((self.supply)(Need::Object { target: target.clone(), name, namespace }).into())
            }
            Err(_) => {
                Err(Fault::new(path, "write either `name` with an optional `namespace`, or `external`"))
            }
        };
        match (&field.r#type, given) {
            (Type::Text, _) => one(given),
            (_, Value::Array(items)) => items.iter().map(one).collect(),
            _ => Err(Fault::new(path, "write a list")),
        }
    }
}
