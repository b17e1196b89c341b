//! A cluster's config that comes as JSON, and not as a file.

use cctl_config::{Config, Problem};
use serde_json::Value;

/// A problem is placed by its keys, under the document's own `name`.
pub fn from_json(document: &Value, name: &str) -> Result<Config, String> {
    let text = format!("{document:#}");
    cctl_config::parse(text.as_bytes(), &cctl_cloud::check).map_err(|problems| {
        let line = |Problem { line, message, hint, .. }| {
            format!("{}: {message}\nnext: {hint}", path_at(&text, line, name))
        };
        problems.into_iter().map(line).collect::<Vec<_>>().join("\n")
    })
}

/// The keys that lead to a line of indented JSON.
fn path_at(text: &str, line: usize, name: &str) -> String {
    let mut keys: Vec<Option<&str>> = Vec::new();
    for line in text.lines().take(line).skip(1) {
        keys.truncate(((line.len() - line.trim_start().len()) / 2).saturating_sub(1));
        keys.push(line.trim_start().strip_prefix('"').and_then(|rest| Some(rest.split_once("\": ")?.0)));
    }
    keys.into_iter().flatten().fold(name.to_owned(), |path, key| path + "." + key)
}

/// Without the keys that have no value, at any depth. In a chart's `values`, a null stays: it removes a default.
pub fn present(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            let own = fields.iter_mut().filter(|(key, _)| *key != "values");
            own.for_each(|(_, field)| *field = present(field.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = present(item.take())),
        _ => {}
    }
    value
}
