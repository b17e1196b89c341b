//! A recipe's edits to one container.

use cctl_cloud::addon::{ContainerEdit, Recipe};
use serde_json::{Value, json};

use super::edit::{Lack, containers, put_named, remove_named, set};

pub(super) const SETTINGS_VOLUME: &str = "cctl-settings";

pub(super) fn change(pod: &mut Value, name: &str, edit: &ContainerEdit, recipe: &Recipe) -> Result<(), Lack> {
    let container = containers(pod).find(|container| container["name"] == name);
    let container = container.ok_or_else(|| format!("container {name}"))?;
    let lacks = |what: String| format!("{what} for the container {name}");
    match edit {
        ContainerEdit::Omit => drop(remove_named(pod, "containers", name)),
        ContainerEdit::Image(image) => container["image"] = image.as_str().into(),
        ContainerEdit::Flag(flag, value) => {
            remove_flag(container, flag);
            let mut arguments = container["args"].as_array().cloned().unwrap_or_default();
            arguments.push(format!("--{flag}={value}").into());
            container["args"] = arguments.into();
        }
        ContainerEdit::OmitFlag(flag) => {
            if !remove_flag(container, flag) {
                return Err(lacks(format!("flag --{flag}")));
            }
        }
        ContainerEdit::Variable(variable, value) => {
            put_named(container, "env", json!({ "name": variable, "value": value }));
        }
        ContainerEdit::OmitVariable(variable) => {
            remove_named(container, "env", variable).ok_or_else(|| lacks(format!("variable {variable}")))?;
        }
        ContainerEdit::Set(pointer, value) => set(container, pointer, value).map_err(lacks)?,
        ContainerEdit::MountSettings(folder) => {
            let (secret, _) = recipe.settings.expect("a recipe that mounts its settings has some");
            put_named(
                container,
                "volumeMounts",
                json!({ "name": SETTINGS_VOLUME, "mountPath": folder, "readOnly": true }),
            );
            put_named(pod, "volumes", json!({ "name": SETTINGS_VOLUME, "secret": { "secretName": secret } }));
        }
    }
    Ok(())
}

/// Whether there was one. Go reads `-NAME` too, and a value in the next word.
fn remove_flag(container: &mut Value, flag: &str) -> bool {
    let mut was_there = false;
    for list in ["command", "args"] {
        let mut is_value_next = false;
        let Some(words) = container.get_mut(list).and_then(Value::as_array_mut) else { continue };
        words.retain(|word| {
            let word = word.as_str().unwrap_or_default();
            let is_value = is_value_next && !word.starts_with('-');
            let is_flag =
                word.starts_with('-') && word.trim_start_matches('-').split('=').next() == Some(flag);
            is_value_next = is_flag && !word.contains('=');
            was_there |= is_flag;
            !is_flag && !is_value
        });
    }
    was_there
}
