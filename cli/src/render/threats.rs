//! What the guard stops, why, and the ways forward.

use cctl_engine::Action;
use cctl_lifecycle::{Cause, Edit, Threat};
use serde_json::Value;

use super::{harmless, paint, shell_word, sign};

/// A longer value, which may be a whole file, is not repeated.
const LONGEST_VALUE: usize = 120;

pub fn threats_text(threats: &[Threat]) -> String {
    let lines = |threat: &Threat| {
        let forced = match threat.forced_by.as_slice() {
            [] => String::new(),
            attributes => format!(", forced by {}", attributes.join(", ")),
        };
        let what = harmless(&format!("{}: {}{forced}", threat.address, threat.loss));
        let causes: String = causes(&threat.cause)
            .iter()
            .map(|cause| format!("      because {}\n", harmless(cause)))
            .collect();
        format!("  {} {what}\n{causes}", sign(threat.action))
    };
    threats.iter().map(lines).collect()
}

/// The safe ways first, and the permits last.
pub fn ways_forward(threats: &[Threat]) -> Vec<String> {
    let renames = threats.iter().filter_map(|threat| threat.rename.as_ref());
    let renames = renames
        .map(|(old, new)| format!("if {old} is only renamed, add `renamedFrom: {old}` to the group {new}"));
    let reversals = threats.iter().flat_map(|threat| match &threat.cause {
        Cause::Edits(edits) => edits.iter().map(reversal).collect(),
        Cause::Drift(attributes) => {
            vec![format!("put {} of {} back in the cloud", attributes.join(", "), threat.address)]
        }
        Cause::Adoption => vec![format!("make the config agree with the existing {}", threat.address)],
        Cause::Request => vec!["leave out --replace".to_owned()],
        Cause::Node { claim, .. } if threat.action == Action::Delete => {
            vec![format!("move the data of {claim} to another volume, and delete this one")]
        }
        Cause::Node { node, .. } => vec![format!("keep a worker in the zone of {node}")],
        Cause::Addon(addon) => vec![
            format!("put back what {addon} had"),
            "or keep an object without its add-on, by annotating it with helm.sh/resource-policy=keep"
                .to_owned(),
        ],
        Cause::LostState => vec![
            "put back a state that has it: see `cctl state backups`, or your backend's earlier versions"
                .to_owned(),
            "or adopt each one that exists, with an `import` block in your own files".to_owned(),
        ],
        Cause::Dependency | Cause::Other => Vec::new(),
    });
    let mut ways = Vec::new();
    for way in renames.chain(reversals) {
        if !ways.contains(&way) {
            ways.push(way);
        }
    }
    let permits: Vec<_> = threats
        .iter()
        .map(|threat| format!("--allow-destroy {}", shell_word(threat.address.as_str())))
        .collect();
    ways.push(format!(
        "{}if you mean it, add {}",
        if ways.is_empty() { "" } else { "or, " },
        permits.join(" ")
    ));
    ways.iter().map(|way| harmless(way)).collect()
}

/// For a check, of the command that would apply its plan.
pub fn foreseen_refusal(command: &str, threats: &[Threat]) -> String {
    let ways: String =
        ways_forward(threats).iter().map(|way| format!("{} {way}\n", paint::accent("next:"))).collect();
    format!(
        "{} `{command}` will refuse this:\n\n{}\n{ways}",
        paint::danger("Guarded:"),
        threats_text(threats)
    )
}

fn causes(cause: &Cause) -> Vec<String> {
    match cause {
        Cause::Edits(edits) => edits.iter().map(edit_text).collect(),
        Cause::Drift(attributes) => vec![format!("{} was changed outside cctl", attributes.join(", "))],
        Cause::Adoption => vec!["what exists differs from what the config describes".into()],
        Cause::Request => vec!["--replace names its node".into()],
        Cause::Dependency => vec!["a resource that it refers to is made anew".into()],
        Cause::Node { node, claim } => vec![format!("the node {node} goes, and the claim {claim} has this volume")],
        Cause::Addon(addon) => vec![format!("it was part of {addon}, and no add-on has it any more")],
        Cause::LostState => vec!["the state was lost, so the plan may create it a second time".into()],
        Cause::Other => vec![
            "of the templates, your own Terraform files, an edit of the state or an unfinished run: no edit of cctl.yaml explains it".into(),
        ],
    }
}

fn edit_text(edit: &Edit) -> String {
    let what = match (brief(&edit.old), brief(&edit.new)) {
        _ if edit.new.is_null() => "was removed".to_owned(),
        (_, Some(new)) if edit.old.is_null() => format!("was set to {new}"),
        (Some(old), Some(new)) => format!("went from {old} to {new}"),
        _ => "was changed".to_owned(),
    };
    format!("`{}` {what}", edit.key())
}

fn reversal(edit: &Edit) -> String {
    match brief(&edit.old) {
        _ if edit.old.is_null() => format!("remove `{}` from cctl.yaml again", edit.key()),
        Some(old) => format!("set `{}` back to {old} in cctl.yaml", edit.key()),
        None => format!("put `{}` back in cctl.yaml", edit.key()),
    }
}

fn brief(value: &Value) -> Option<String> {
    Some(value.to_string())
        .filter(|text| !value.is_object() && text.len() <= LONGEST_VALUE && !text.contains("\\n"))
}
