//! Reading Kubernetes objects from YAML or JSON, with the scalars that kubectl would see.

use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Spanned};

use super::MAX_BYTES;
use super::files::File;
use super::inventory::HelmRelease;
use crate::{Error, Result};

/// The schemas in CRDs nest deeply.
const MAX_DEPTH: usize = 100;

/// In one file. Aliases count as what they stand for.
const MAX_VALUES: usize = 1_000_000;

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
        return Err(Error::invalid_input(format!("{shown} holds no Kubernetes object"), hint));
    }
    Ok(objects)
}

/// What Helm has printed, which may be nothing. A hook that has only a `generateName` is left out.
pub(crate) fn of_release(release: &HelmRelease, text: String) -> Result<Vec<Value>> {
    let (file, mut objects) =
        (File { shown: format!("the output of the chart {release}"), text }, Vec::new());
    for document in documents(&file)? {
        if document.value["metadata"]["generateName"].is_null() {
            let line = document.referenced.line();
            gather(document.value, &mut objects).map_err(|(fault, hint)| at(&file, line, &fault, hint))?;
        }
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
        if is_past_limit(&error) {
            let hint = format!("nest at most {MAX_DEPTH} deep, use fewer aliases, or split the file");
            return at(file, line, "this is too deep or too large", &hint);
        }
        let hint = if text.contains("{{") {
            "if this is a template, render it first, as with `helm template`"
        } else {
            "check the indentation and the quotes, here and in the line before"
        };
        at(file, line, &format!("cannot read this YAML: {error}"), hint)
    })
}

fn is_past_limit(error: &serde_saphyr::Error) -> bool {
    use serde_saphyr::Error::{AliasError, AliasReplayLimitExceeded, Budget};
    match error {
        AliasError { error, .. } => is_past_limit(error),
        Budget { .. } | AliasReplayLimitExceeded { .. } => true,
        // The scanner looks ahead, and so meets its own limit on brackets first.
        _ => error.to_string().starts_with("recursion limit"),
    }
}

fn at(file: &File, line: u64, fault: &str, hint: &str) -> Error {
    Error::invalid_input(format!("{}:{line}: {fault}", file.shown), hint)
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

#[cfg(test)]
mod tests {
    use super::*;

    const OBJECT: &str = "apiVersion: v1\nkind: Secret\nmetadata: { name: a }\n";

    fn read(text: impl AsRef<[u8]>) -> Result<Vec<Value>, String> {
        objects("a.yaml", &[File::decode("a.yaml".into(), text.as_ref())]).map_err(|error| error.to_string())
    }

    #[test]
    fn empty_documents_are_skipped_and_lists_unpacked() {
        let item = "{ apiVersion: v1, kind: AllowList, metadata: { name: b } }";
        let text = format!(
            "\u{feff}---\n# none\n---\n{OBJECT}...\n---\nkind: List\nitems: [{item}]\n---\nkind: List\nitems:\n---"
        );
        let kinds: Vec<_> =
            read(text.replace('\n', "\r\n")).unwrap().iter().map(|object| object["kind"].clone()).collect();
        assert_eq!(kinds, ["Secret", "AllowList"]);
    }

    #[test]
    fn a_fault_has_its_file_and_line_and_shows_no_value() {
        for (text, start) in [
            (format!("{OBJECT}data:\n  a: private\n b: c\n"), "a.yaml:6: cannot read this YAML"),
            (format!("{OBJECT}data:\n\ta: private\n"), "a.yaml:5: cannot read this YAML"),
            (
                format!("{OBJECT}---\n\napiVersion: v1\nkind: A\n"),
                "a.yaml:6: this object has no text in `metadata.name`",
            ),
            ("kind: List\nitems: [private]".into(), "a.yaml:1: item 1 of the list: this object has no text"),
            ("kind: Kustomization\n".into(), "a.yaml:1: cctl does not build"),
            ("\n<!DOCTYPE html>".into(), "a.yaml:1: this is a web page"),
            ("# none\n".into(), "a.yaml holds no Kubernetes object"),
        ] {
            let error = read(text).unwrap_err();
            assert!(error.starts_with(start) && !error.contains("private"), "{error}");
        }
        assert_eq!(
            read([b"# \xe4\n", OBJECT.as_bytes(), b"a: \xe4"].concat()).unwrap_err(),
            "a.yaml:5: this is not UTF-8 text"
        );
    }

    #[test]
    fn nesting_and_aliases_have_limits() {
        let nested = |depth| format!("{OBJECT}a: {}{}", "[".repeat(depth), "]".repeat(depth));
        let doubled: String = (1..40).map(|at| format!("a{at}: &a{at} [*a{0}, *a{0}]\n", at - 1)).collect();
        let repeated = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a, ".repeat(10_000));

        assert!(read(nested(MAX_DEPTH - 1)).is_ok());
        for text in [
            nested(MAX_DEPTH),
            nested(100_000),
            format!("{OBJECT}a0: &a0 x\n{doubled}"),
            format!("{OBJECT}{repeated}"),
        ] {
            let error = read(text).map(drop).unwrap_err();
            assert!(error.contains("is too deep or too large"), "{error}");
        }
    }
}
