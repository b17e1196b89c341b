//! Comparing a config with what was last applied.

use std::collections::{BTreeMap, BTreeSet};

use cctl_engine::MASK;
use serde_json::{Value, json};

use crate::model::{Edit, Inputs};

pub(crate) fn between(earlier: &Inputs, inputs: &Inputs) -> Vec<Edit> {
    let [old, new] = [earlier, inputs].map(|inputs| match inputs {
        Inputs::Cluster(cluster) => with_charts_by_name(json!(cluster.config)),
        Inputs::Iam { tags, options } => json!({
            "tags": tags,
            "provider": { "aws": { "permissionsBoundary": options.permissions_boundary, "iamPath": options.path } },
        }),
    });
    let mut edits = compare(&[], &old, &new);
    edits.iter_mut().for_each(mask_values);
    edits
}

/// So that an edit of one chart is not shown as one of the whole list.
fn with_charts_by_name(mut config: Value) -> Value {
    if let Some(addons) = config.pointer_mut("/kubernetes/addons") {
        let named = |chart: &Value| {
            let [namespace, name] = ["namespace", "name"].map(|key| chart[key].as_str().unwrap_or_default());
            let mut chart = chart.clone();
            chart["values"] = chart["values"].as_object().cloned().unwrap_or_default().into();
            (format!("{namespace}/{name}"), chart)
        };
        let charts = addons["charts"].as_array().into_iter().flatten().map(named);
        addons["charts"] = Value::Object(charts.collect());
    }
    config
}

/// Any of a chart's values may end up in a Secret. The changes of its objects show the others.
fn mask_values(Edit { path, old, new }: &mut Edit) {
    for side in [old, new].into_iter().filter(|side| !side.is_null()) {
        match &Vec::from_iter(path.iter().map(String::as_str))[..] {
            ["kubernetes", "addons", "charts", _, "values", ..] => *side = MASK.into(),
            ["kubernetes", "addons", "charts", _] => side["values"] = MASK.into(),
            _ => {}
        }
    }
}

pub(super) fn compare(path: &[String], old: &Value, new: &Value) -> Vec<Edit> {
    match (old, new) {
        _ if old == new => Vec::new(),
        (Value::Object(ours), Value::Object(theirs)) => {
            let keys: BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
            let below =
                |key: &String| compare(&[path, std::slice::from_ref(key)].concat(), &old[key], &new[key]);
            keys.into_iter().flat_map(below).collect()
        }
        _ => vec![Edit { path: path.to_vec(), old: old.clone(), new: new.clone() }],
    }
}

/// Each value that is set, by its key.
pub(crate) fn leaves(key: &str, value: &Value) -> BTreeMap<String, Value> {
    let join = |own: &String| if key.is_empty() { own.clone() } else { format!("{key}.{own}") };
    match value {
        Value::Null => BTreeMap::new(),
        Value::Object(fields) => fields.iter().flat_map(|(own, field)| leaves(&join(own), field)).collect(),
        _ => [(key.to_owned(), value.clone())].into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_charts_edits_name_its_keys_and_none_of_its_values() {
        let config =
            |charts: Value| with_charts_by_name(json!({ "kubernetes": { "addons": { "charts": charts } } }));
        let chart = |name, password| json!({ "namespace": "a", "name": name, "values": { "db": { "pw": password } } });
        let (old, new) =
            (json!([chart("b", "planted")]), json!([chart("c", "planted"), chart("b", "planted too")]));
        let mut edits = compare(&[], &config(old), &config(new));
        edits.iter_mut().for_each(mask_values);

        let keys: Vec<_> = edits.iter().map(Edit::key).collect();
        assert_eq!(keys, ["kubernetes.addons.charts.a/b.values.db.pw", "kubernetes.addons.charts.a/c"]);
        assert!(!format!("{edits:?}").contains("planted"));
    }

    #[test]
    fn a_pattern_matches_its_own_group_and_whatever_holds_the_key() {
        let edits = compare(
            &[],
            &json!({ "nodeGroups": { "a": { "zones": ["x"], "count": 1 }, "b": { "zones": [] } }, "network": {} }),
            &json!({ "nodeGroups": { "a": { "zones": ["y"], "count": 2 } }, "network": { "existing": { "id": "n" } } }),
        );
        let matching = |pattern, group| -> Vec<_> {
            edits.iter().filter(|edit| edit.matches(pattern, group)).map(Edit::key).collect()
        };
        assert_eq!(matching("nodeGroups.*.zones", Some("a")), ["nodeGroups.a.zones"]);
        assert_eq!(matching("nodeGroups.*.zones", None), ["nodeGroups.a.zones", "nodeGroups.b"]);
        assert_eq!(matching("nodeGroups.*", None), ["nodeGroups.b"]);
        assert_eq!(matching("network.existing.id", Some("a")), ["network.existing"]);
        assert_eq!(matching("network.cidr", None), [""; 0]);
    }
}
