//! Reading Kubernetes objects from YAML or JSON, with the scalars that kubectl would see.

use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Spanned};

use super::MAX_BYTES;
use super::files::File;
use crate::{Error, Result};

/// The schemas in CRDs nest deeply.
const MAX_DEPTH: usize = 100;

/// In one file. Aliases count as what they stand for.
const MAX_VALUES: usize = 2_000_000;

pub(super) fn objects(shown: &str, files: &[File]) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for file in files {
        for document in documents(file)? {
            let line = document.referenced.line();
            gather(document.value, &mut objects).map_err(|(fault, hint)| at(file, line, &fault, hint))?;
        }
    }
    if objects.is_empty() {
        let hint = "check that it is the right file, or take it out of `kubernetes.addons`";
        return Err(Error::unfit(format!("{shown} holds no Kubernetes object"), hint));
    }
    Ok(objects)
}

fn documents(file: &File) -> Result<Vec<Spanned<Value>>> {
    let text = &file.text;
    if text.trim_start().starts_with('<') {
        return Err(at(file, 1, "this is a web page, not a manifest", "use the address of the raw file"));
    }
    let is_garbled = |line: &str| {
        line.contains('\0')
            || (line.contains(char::REPLACEMENT_CHARACTER) && !line.trim_start().starts_with('#'))
    };
    if let Some(index) = text.lines().position(is_garbled) {
        return Err(at(file, index as u64 + 1, "this is not UTF-8 text", "save the file as UTF-8"));
    }
    let options = serde_saphyr::options! {
        // `defaultMode: 0644` is octal for kubectl.
        legacy_octal_numbers: true,
        // kubectl takes the last of two equal keys too, and published manifests rely on that.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        // An excerpt could show a Secret.
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_VALUES,
            max_events: 2 * MAX_VALUES,
            max_documents: MAX_VALUES,
            max_total_scalar_bytes: MAX_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| {
        let line = error.location().map_or(1, |place| place.line());
        let hint = if text.contains("{{") {
            "if this is a template, render it first, as with `helm template`"
        } else {
            "check the indentation and the quotes, here and in the line before"
        };
        at(file, line, &format!("cannot read this YAML: {error}"), hint)
    })
}

fn at(file: &File, line: u64, fault: &str, hint: &str) -> Error {
    Error::unfit(format!("{}:{line}: {fault}", file.shown), hint)
}

/// The error is a fault and its hint.
fn gather(mut value: Value, objects: &mut Vec<Value>) -> Result<(), (String, &'static str)> {
    let kind = value["kind"].as_str().unwrap_or_default().to_owned();
    if value.is_null() {
        return Ok(());
    }
    if kind == "Kustomization" && value["spec"].is_null() {
        return Err(("cctl does not build kustomizations".into(), "name the output of `kubectl kustomize`"));
    }
    if kind == "List" || (kind.ends_with("List") && value["items"].is_array()) {
        let items = match value["items"].take() {
            Value::Array(items) => items,
            other => vec![other],
        };
        return items.into_iter().enumerate().try_for_each(|(index, item)| {
            gather(item, objects)
                .map_err(|(fault, hint)| (format!("item {} of the list: {fault}", index + 1), hint))
        });
    }
    for field in ["/apiVersion", "/kind", "/metadata/name"] {
        if value.pointer(field).and_then(Value::as_str).is_none_or(str::is_empty) {
            let fault = format!("this object has no text in `{}`", field[1..].replace('/', "."));
            return Err((fault, "give each object an `apiVersion`, a `kind` and a `metadata.name`"));
        }
    }
    objects.push(value);
    Ok(())
}
