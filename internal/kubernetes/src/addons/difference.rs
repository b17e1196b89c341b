//! The fields in which an object differs from what an apply would make of it.

use cctl_engine::{Difference, Secrets, Side};
use serde_json::Value;

use super::inventory::FILES_ANNOTATION;

/// What the API server, or cctl itself, changes with every write.
const IGNORED: [&str; 6] = [
    "status",
    "metadata.managedFields",
    "metadata.resourceVersion",
    "metadata.generation",
    "metadata.annotations.deprecated.daemonset.template.generation",
    "metadata.annotations.kubectl.kubernetes.io/last-applied-configuration",
];

/// A Secret's values are masked, and so are the known secrets in any other object.
pub(super) fn between(live: &Value, applied: &Value, secrets: &Secrets) -> Vec<Difference> {
    let mut leaves = Vec::new();
    compare(String::new(), live, applied, &mut leaves);
    let is_secret = |path: &str| live["kind"] == "Secret" && !path.starts_with("metadata.labels");
    let side = |path: &str, value: &Value| match value {
        Value::Null => Side::Absent,
        _ if is_secret(path) && *value != "" => Side::Sensitive,
        _ => {
            let mut value = value.clone();
            secrets.mask_all(&mut value);
            Side::Known(value)
        }
    };
    leaves
        .into_iter()
        .map(|(path, old, new)| Difference::new(&path, side(&path, old), side(&path, new)))
        .collect()
}

/// Whether a difference from an unchanged add-on is someone's edit. A controller is meant to fill in what
/// the add-on leaves empty, such as a webhook's CA, and an autoscaler to set the replicas.
pub(super) fn is_drift(live: &Value, difference: &Difference) -> bool {
    let mut managers = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    let is_autoscaled = managers
        .any(|entry| entry["manager"] == "kube-controller-manager" && entry["subresource"] == "scale");
    match &difference.new {
        Side::Absent => false,
        Side::Known(value) if *value == "" || value.as_array().is_some_and(Vec::is_empty) => false,
        _ if difference.path == "spec.replicas" => !is_autoscaled,
        _ => true,
    }
}

fn compare<'a>(
    path: String,
    old: &'a Value,
    new: &'a Value,
    found: &mut Vec<(String, &'a Value, &'a Value)>,
) {
    match (old, new) {
        _ if old == new || IGNORED.contains(&path.as_str()) || path.ends_with(FILES_ANNOTATION) => {}
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            let keys = [old, new].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
            for key in std::collections::BTreeSet::from_iter(keys) {
                let below = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                compare(below, &old[key], &new[key], found);
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            for (index, (old, new)) in ours.iter().zip(theirs).enumerate() {
                compare(format!("{path}[{index}]"), old, new, found);
            }
        }
        _ => found.push((path, old, new)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_secret_is_shown_wherever_it_is() {
        let secrets = Secrets::default();
        secrets.learn("planted-password");
        let object =
            |kind, text| json!({ "kind": kind, "data": { "a": [text], "b": "same" }, "status": text });
        let of = |kind| between(&object(kind, "x"), &object(kind, "planted-password"), &secrets);

        assert_eq!(of("Secret"), [Difference::new("data.a[0]", Side::Sensitive, Side::Sensitive)]);
        let [old, new] = ["x", cctl_engine::MASK].map(|text| Side::Known(text.into()));
        assert_eq!(of("ConfigMap"), [Difference::new("data.a[0]", old, new)]);
    }

    #[test]
    fn what_controllers_are_meant_to_set_is_no_drift() {
        let drift = |manager: &str| {
            let metadata = json!({ "managedFields": [{ "manager": manager, "subresource": "scale" }] });
            let live = json!({ "metadata": metadata, "spec": { "replicas": 5, "ca": "x", "rules": [1], "image": "b" } });
            let applied = json!({ "spec": { "replicas": 1, "ca": "", "rules": [], "image": "a" } });
            let all = between(&live, &applied, &Secrets::default()).into_iter();
            Vec::from_iter(all.filter(|one| is_drift(&live, one)).map(|one| one.path))
        };
        assert_eq!(drift("kubectl"), ["spec.image", "spec.replicas"]);
        assert_eq!(drift("kube-controller-manager"), ["spec.image"]);
    }
}
