//! From attributes, as a state has them, to a spec and a status.

use serde_json::{Value, json};

use crate::names::Level;
use crate::{Attributes, Field, Model, Role, Type};

/// How much of an object a status shows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Computed,
    All,
}

impl Model {
    /// What a spec could set of a live resource. An empty value is how a provider says that there is none.
    pub fn settings(&self, live: &Attributes) -> Attributes {
        self.settings_of(self.fields(), live)
    }

    fn settings_of(&self, fields: &[Field], live: &Attributes) -> Attributes {
        let setting = |field: &Field| {
            let value = live.get(&field.name).filter(|value| !value.is_null())?;
            let is_empty = *value == ""
                || *value == json!([])
                || matches!(field.r#type, Type::Map(_)) && *value == json!({});
            let value = each_object(&field.r#type, value, false, &mut |index, live| {
                self.settings_of(self.object(index), live)
            });
            (field.is_in_spec() && (field.role == Role::Required || !is_empty))
                .then(|| (field.name.clone(), value))
        };
        fields.iter().filter_map(setting).collect()
    }

    /// `secret` gets each sensitive value, as a spec has it, with a name for it. It returns what is to stand in its place.
    pub fn spec(&self, settings: &Attributes, secret: &mut dyn FnMut(&str, Value) -> Value) -> Attributes {
        self.spec_of(self.fields(), settings, Level::Spec, secret)
    }

    fn spec_of(
        &self,
        fields: &[Field],
        settings: &Attributes,
        level: Level,
        secret: &mut dyn FnMut(&str, Value) -> Value,
    ) -> Attributes {
        let entry = |field: &Field| {
            let value = each_object(&field.r#type, settings.get(&field.name)?, true, &mut |index, inner| {
                self.spec_of(self.object(index), inner, Level::Nested, secret)
            });
            let key = field.key(level);
            let value = if field.is_secret { secret(&key, value) } else { value };
            Some((key, value))
        };
        fields.iter().filter_map(entry).collect()
    }

    /// Has every key that the status can have, with null for no value. `is_secret` is asked of each text.
    pub fn status(&self, live: &Attributes, is_secret: &dyn Fn(&str) -> bool) -> Attributes {
        let mut status = self.status_of(self.fields(), live, Level::Status, Part::Computed);
        for value in status.values_mut().filter(|value| holds(value, is_secret)) {
            *value = Value::Null;
        }
        status
    }

    fn status_of(&self, fields: &[Field], live: &Attributes, level: Level, part: Part) -> Attributes {
        let entry = |field: &Field| {
            let part = self.part_shown(field, part)?;
            let value = each_object(
                &field.r#type,
                live.get(&field.name).unwrap_or_default(),
                true,
                &mut |index, live| self.status_of(self.object(index), live, Level::Nested, part),
            );
            (level == Level::Status || !value.is_null()).then(|| (field.key(level), value))
        };
        fields.iter().filter_map(entry).collect()
    }

    /// `None` if no status shows the field. `around` is what is shown of its object.
    pub(crate) fn part_shown(&self, field: &Field, around: Part) -> Option<Part> {
        if field.is_secret || field.is_ignored {
            None
        } else if around == Part::All || matches!(field.role, Role::Computed | Role::Defaulted) {
            Some(Part::All)
        } else {
            let mut inner = self.object(field.r#type.object()?).iter();
            inner.any(|inner| self.part_shown(inner, around).is_some()).then_some(around)
        }
    }

    /// The sensitive values that the provider has computed, as texts by their keys.
    pub fn computed_secrets(&self, live: &Attributes) -> impl Iterator<Item = (String, String)> {
        let fields = self.fields().iter().filter(|field| field.is_secret && !field.is_ignored);
        fields.filter(|field| matches!(field.role, Role::Computed | Role::Defaulted)).filter_map(|field| {
            let value = live.get(&field.name).filter(|value| !value.is_null())?;
            Some((field.key(Level::Nested), value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
        })
    }
}

/// Converts the objects within a value, and drops null items. With `unwraps`, a list of one becomes that one.
pub(crate) fn each_object(
    r#type: &Type,
    value: &Value,
    unwraps: bool,
    convert: &mut dyn FnMut(usize, &Attributes) -> Attributes,
) -> Value {
    match (r#type, value) {
        (Type::Object(index), Value::Object(fields)) => convert(*index, fields).into(),
        (Type::One(index), Value::Array(items)) => {
            let mut items =
                items.iter().filter_map(Value::as_object).map(|item| Value::from(convert(*index, item)));
            if unwraps { items.next().unwrap_or_default() } else { items.collect() }
        }
        (Type::List(item), Value::Array(items)) => items
            .iter()
            .filter(|one| !one.is_null())
            .map(|one| each_object(item, one, unwraps, convert))
            .collect(),
        (Type::Map(item), Value::Object(entries)) => {
            let entries = entries.iter().filter(|(_, one)| !one.is_null());
            entries.map(|(key, one)| (key.clone(), each_object(item, one, unwraps, convert))).collect()
        }
        _ => value.clone(),
    }
}

fn holds(value: &Value, is_it: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => is_it(text),
        Value::Array(items) => items.iter().any(|item| holds(item, is_it)),
        Value::Object(fields) => fields.iter().any(|(key, field)| is_it(key) || holds(field, is_it)),
        _ => false,
    }
}
