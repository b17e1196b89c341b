//! A state's outputs. Sensitive ones are always masked.

use cctl_engine::{MASK, State};
use serde_json::{Map, Value};

use super::{harmless, paint, table};

pub fn outputs_json(state: &State) -> Map<String, Value> {
    let outputs = state.outputs.iter();
    outputs
        .map(|(name, output)| {
            (name.clone(), if output.sensitive { MASK.into() } else { output.value.clone() })
        })
        .collect()
}

pub fn outputs_text(state: &State) -> String {
    let row = |(name, value): (String, Value)| {
        vec![paint::quiet(name), harmless(&value_text(&value)).replace('\n', " ")]
    };
    table("", &outputs_json(state).into_iter().map(row).collect::<Vec<_>>())
}

/// Text as it is, for a shell to take, and all else as JSON.
pub fn value_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
