//! A plan, for scripts.

use cctl_cloud::Part;
use cctl_engine::{Action, Change, Difference, Side};
use cctl_lifecycle::{Diff, KubernetesChange, MigrationRun, Proposal};
use serde_json::{Value, json};

use super::group_json;

pub fn plan_json(proposal: &Proposal) -> Value {
    let diff = &proposal.diff;
    let groups = diff.groups.iter().map(|group| json!({ "name": group.name, "old": group.old.as_ref().map(group_json), "new": group.new.as_ref().map(group_json) }));
    json!({
        "operation": proposal.operation,
        "stack": proposal.stack,
        "identity": proposal.identity,
        "engine": proposal.engine,
        "image": proposal.image,
        "summary": {
            "create": diff.count(Action::Create),
            "update": diff.count(Action::Update),
            "replace": diff.count(Action::Replace),
            "delete": diff.count(Action::Delete),
            "adopt": diff.adopted(),
        },
        "nodeGroups": groups.collect::<Value>(),
        "changes": diff.changes.iter().map(|(part, change)| change_json(diff, part, change)).collect::<Value>(),
        "kubernetes": diff.kubernetes.iter().map(kubernetes_json).collect::<Value>(),
        "outputs": diff.outputs,
        "migrations": diff.migrations.iter().map(migration_json).collect::<Value>(),
        "stateMovesTo": diff.state_move.as_ref().map(ToString::to_string),
    })
}

fn change_json(diff: &Diff, part: &Part, change: &Change) -> Value {
    json!({
        "address": change.address,
        "action": change.action,
        "purpose": part.purpose,
        "nodeGroup": part.group,
        "precious": part.precious.is_some(),
        "effect": diff.effects.get(&change.address),
        "adopted": change.imported,
        "movedFrom": change.moved_from,
        "attributes": change.differences.iter().map(difference_json).collect::<Value>(),
    })
}

fn difference_json(difference: &Difference) -> Value {
    let sides = [&difference.old, &difference.new];
    let [old, new] = sides.map(|side| if let Side::Known(value) = side { value } else { &Value::Null });
    json!({
        "path": difference.path,
        "old": old,
        "new": new,
        "unknown": difference.new == Side::Unknown,
        "sensitive": sides.contains(&&Side::Sensitive),
        "forcesReplacement": difference.forces_replacement,
    })
}

fn kubernetes_json(change: &KubernetesChange) -> Value {
    json!({ "action": change.action, "subject": change.subject, "detail": change.detail })
}

fn migration_json(migration: &MigrationRun) -> Value {
    let moves = migration.moves.iter().map(|step| json!({ "from": step.from, "to": step.to }));
    json!({ "name": migration.display_name, "moves": moves.collect::<Value>() })
}
