//! What was changed behind the engine's back, as far as a plan acts on it.

use serde_json::Value;

use crate::{Action, Address, Change, Difference, Side};

#[derive(Clone, Debug, PartialEq)]
pub struct Drift {
    pub address: Address,
    /// It was deleted, and the plan makes it anew.
    pub is_gone: bool,
    pub attributes: Vec<Drifted>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Drifted {
    /// As the plan's change has it.
    pub path: String,
    pub recorded: Side,
    pub found: Side,
    /// Whether the plan puts the recorded value back, rather than set a third one.
    pub is_undone: bool,
}

impl Drift {
    /// `seen` leads from the state to the cloud, and `planned` from the cloud to the goal. Providers
    /// refresh counters, timestamps and defaults all the time, so only what both have is kept.
    pub(crate) fn new(seen: Change, planned: &Change) -> Option<Self> {
        let is_gone = seen.action == Action::Delete && planned.action == Action::Create;
        let mut seen = if seen.action == Action::Update { seen.differences.to_vec() } else { Vec::new() };
        seen.retain(|difference| !is_respelt(difference));
        let mut open: Vec<_> =
            planned.telling().filter(|step| step.new != Side::Unknown || step.forces_replacement).collect();
        let mut attributes = Vec::new();
        // Blocks of a set have no fixed index, so they are known by their values: exact reversals first.
        for wants_undone in [true, false] {
            open.retain(|step| {
                let is_undone = |seen: &Difference| seen.old == step.new && step.new != Side::Sensitive;
                let position = seen.iter().position(|seen| {
                    shape(&seen.path) == shape(&step.path)
                        && seen.new == step.old
                        && is_undone(seen) == wants_undone
                });
                let Some(Difference { old, new, .. }) = position.map(|at| seen.remove(at)) else {
                    return true;
                };
                attributes.push(Drifted {
                    path: step.path.clone(),
                    recorded: old,
                    found: new,
                    is_undone: wants_undone,
                });
                false
            });
        }
        attributes.sort_by(|a, b| a.path.cmp(&b.path));
        (is_gone || !attributes.is_empty()).then(|| Self {
            address: planned.address.clone(),
            is_gone,
            attributes,
        })
    }

    /// Whether the plan changes this attribute only to put it back.
    pub fn undoes(&self, difference: &Difference) -> bool {
        self.attributes.iter().any(|drifted| drifted.is_undone && drifted.path == difference.path)
    }
}

/// A path without its indices.
fn shape(path: &str) -> Vec<&str> {
    path.split(['[', ']']).filter(|step| step.parse::<usize>().is_err()).collect()
}

/// Whether a provider has only filled in a zero value, or formatted a JSON text in its own way.
fn is_respelt(difference: &Difference) -> bool {
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
    match (&difference.old, &difference.new) {
        (Side::Absent, Side::Known(value)) => *value == false || *value == 0,
        (Side::Known(Value::String(old)), Side::Known(Value::String(new))) => {
            parse(old).is_some_and(|old| Some(old) == parse(new))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Plan, Secrets};

    /// The drift of one resource, given as the state, the cloud and the goal have it.
    fn drift(recorded: Value, found: Value, wanted: Value) -> Vec<(String, bool)> {
        let entry = |before: &Value, after: &Value| json!([{ "address": "a.b", "change": { "actions": ["update"], "before": before, "after": after } }]);
        let shown =
            json!({ "resource_drift": entry(&recorded, &found), "resource_changes": entry(&found, &wanted) });
        let plan = Plan::parse(shown.to_string().as_bytes(), &Secrets::default()).unwrap();
        plan.drift
            .into_iter()
            .flat_map(|drift| drift.attributes)
            .map(|one| (one.path, one.is_undone))
            .collect()
    }

    #[test]
    fn only_what_the_plan_acts_on_is_drift() {
        let found = drift(
            json!({ "undone": 1, "both": 1, "edited": 1, "computed": 1, "filled": null, "policy": "{\"a\": 1}" }),
            json!({ "undone": 2, "both": 2, "edited": 1, "computed": 2, "filled": false, "policy": "{\"a\":1}" }),
            json!({ "undone": 1, "both": 3, "edited": 3, "computed": 2, "filled": true, "policy": "{\"a\":2}" }),
        );
        assert_eq!(found, [("both".into(), false), ("undone".into(), true)]);
    }

    #[test]
    fn a_block_that_is_put_back_is_told_from_a_new_one_before_it() {
        let tags =
            |keys: &[&str]| json!({ "tag": keys.iter().map(|key| json!({ "key": key })).collect::<Value>() });
        assert_eq!(
            drift(tags(&["b", "c"]), tags(&["c"]), tags(&["a", "b", "c"])),
            [("tag[1].key".into(), true)]
        );
    }
}
