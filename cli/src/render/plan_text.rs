//! A plan, for people: first the node groups, then the resources by purpose.

use cctl_cloud::{GroupSummary, Part, Stack};
use cctl_engine::{Action, Change, Difference, MASK, Side};
use cctl_lifecycle::{Diff, GroupChange, KubernetesChange, Operation, Proposal};

use super::{count, harmless, paint, place, sign, table};

/// A longer value is cut around its first difference. `-o json` has it whole.
const LONGEST_VALUE: usize = 100;

pub fn plan_text(proposal: &Proposal) -> String {
    let Proposal { identity, diff, .. } = proposal;
    let verb = if proposal.operation == Operation::Create { "Create" } else { "Upgrade" };
    let noun = if proposal.stack == Stack::Cluster { "cluster" } else { "node identities" };
    let image = proposal.image.as_ref().map(|image| format!(", image {image}")).unwrap_or_default();
    let header = format!(
        "{verb} the {noun} {} in {}\n{}\n",
        paint::strong(&identity.name),
        place(identity),
        paint::quiet(format!("{}, state in {}{image}", proposal.engine, proposal.location)),
    );

    let mut sections = vec![
        header,
        section("Node groups", table("  ", &diff.groups.iter().map(group_row).collect::<Vec<_>>())),
    ];
    let row = |change: &KubernetesChange| {
        vec![format!("{} {}", sign(change.action), harmless(&change.subject)), harmless(&change.detail)]
    };
    sections
        .push(section("In the cluster", table("  ", &diff.kubernetes.iter().map(row).collect::<Vec<_>>())));
    sections.push(section("State", state_lines(diff)));
    for changes in diff.changes.chunk_by(|(a, _), (b, _)| (a.purpose, &a.group) == (b.purpose, &b.group)) {
        sections.push(section(
            &title(&changes[0].0),
            changes.iter().map(|(part, change)| change_lines(diff, part, change)).collect(),
        ));
    }
    if diff.changes.is_empty() {
        sections.push(section(
            "Outputs",
            diff.outputs.iter().map(|name| format!("  {} {name}\n", sign(Action::Update))).collect(),
        ));
    } else {
        sections.push(summary(diff));
    }
    sections.retain(|section| !section.is_empty());
    sections.join("\n") + "\n"
}

fn section(title: &str, lines: String) -> String {
    if lines.is_empty() { lines } else { format!("{}\n{lines}", paint::strong(title)) }
}

fn title(part: &Part) -> String {
    part.group.as_ref().map_or_else(|| part.purpose.to_string(), |group| format!("{}: {group}", part.purpose))
}

fn group_row(change: &GroupChange) -> Vec<String> {
    let cells = |group: &GroupSummary| {
        let zones: Vec<_> = group.zones.iter().map(String::as_str).collect();
        [count(group.count as usize, "node"), group.instance_type.clone(), zones.join(", ")]
    };
    let (action, cells) = match (change.old.as_ref().map(cells), change.new.as_ref().map(cells)) {
        (Some(old), Some(new)) => {
            let compare = |(old, new): (String, String)| {
                if old == new { new } else { paint::warning(format!("{old} → {new}")) }
            };
            (Action::Update, old.into_iter().zip(new).map(compare).collect())
        }
        (Some(old), None) => (Action::Delete, old.to_vec()),
        (None, new) => (Action::Create, new.unwrap_or_default().to_vec()),
    };
    [vec![format!("{} {}", sign(action), change.name)], cells].concat()
}

fn state_lines(diff: &Diff) -> String {
    let mut lines: String =
        diff.state_move.iter().map(|to| format!("  {} moves to {to}\n", sign(Action::Keep))).collect();
    for migration in &diff.migrations {
        lines += &format!("  {} migration: {}\n", sign(Action::Keep), migration.display_name);
        lines.extend(migration.moves.iter().map(|step| format!("      {} → {}\n", step.from, step.to)));
    }
    lines
}

fn change_lines(diff: &Diff, part: &Part, change: &Change) -> String {
    let remarks = [
        change.imported.then(|| "adopted".to_owned()),
        change.moved_from.as_ref().map(|old| format!("was {old}")),
        (change.action == Action::Replace).then(|| paint::danger("replaced")),
        diff.effects.get(&change.address).map(paint::warning),
        change.tainted.then(|| "its creation never finished".to_owned()),
        (change.action == Action::Forget).then(|| "leaves the state, and stays in the cloud".to_owned()),
        part.precious
            .filter(|_| change.action.destroys() && !change.tainted)
            .map(|loss| paint::danger(format!("destroys {loss}"))),
    ];
    let remarks: Vec<_> = remarks.into_iter().flatten().collect();
    let remarks = if remarks.is_empty() { String::new() } else { format!("  ({})", remarks.join(", ")) };
    let is_telling = |difference: &&Difference| match change.action {
        Action::Update => true,
        // A new resource gets all its computed and default values anew.
        Action::Replace => {
            difference.forces_replacement || matches!(difference.new, Side::Known(_) | Side::Sensitive)
        }
        _ => false,
    };
    let details: String = change.differences.iter().filter(is_telling).map(difference_line).collect();
    format!("  {} {}{remarks}\n{details}", sign(change.action), change.address)
}

fn difference_line(difference: &Difference) -> String {
    let [old, new] = [&difference.old, &difference.new].map(|side| match side {
        Side::Absent => "(none)".to_owned(),
        Side::Known(value) => harmless(&value.to_string()),
        Side::Unknown => "(known after apply)".to_owned(),
        Side::Sensitive => MASK.to_owned(),
    });
    let shared = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
    let forces = if difference.forces_replacement {
        format!("  {}", paint::danger("forces replacement"))
    } else {
        String::new()
    };
    format!("      {}: {} → {}{forces}\n", harmless(&difference.path), cut(&old, shared), cut(&new, shared))
}

fn cut(value: &str, around: usize) -> String {
    let length = value.chars().count();
    let start = if length > LONGEST_VALUE { around.saturating_sub(LONGEST_VALUE / 4) } else { 0 };
    let [before, after] =
        [start > 0, length > start + LONGEST_VALUE].map(|is_cut| if is_cut { "…" } else { "" });
    format!("{before}{}{after}", value.chars().skip(start).take(LONGEST_VALUE).collect::<String>())
}

fn summary(diff: &Diff) -> String {
    let actions = [
        (Action::Create, "create"),
        (Action::Update, "change"),
        (Action::Replace, "replace"),
        (Action::Delete, "remove"),
    ];
    let mut parts: Vec<_> =
        actions.iter().map(|(action, verb)| format!("{} to {verb}", diff.count(*action))).collect();
    parts.extend((diff.adopted() > 0).then(|| format!("{} to adopt", diff.adopted())));
    format!("{} {}.\n", paint::strong("Plan:"), parts.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_value_is_cut_where_it_differs() {
        let side =
            |middle: &str| Side::Known(format!("{}{middle}{}", "a".repeat(300), "z".repeat(300)).into());
        let line = difference_line(&Difference {
            path: "p".into(),
            old: side("OLD"),
            new: side("NEW"),
            forces_replacement: false,
        });
        assert!(line.contains("aOLDz") && line.contains("aNEWz") && line.len() < 260, "{line}");
    }
}
