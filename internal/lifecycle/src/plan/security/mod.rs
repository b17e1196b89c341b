//! The changes that a reviewer must see first: those that widen access, or take a protection away.

mod config;
mod groups;
mod ingress;
mod permissions;
mod resources;
mod values;

use super::own_files::is_shaped_by_user;
use super::{Diff, PlanInputs, workload_identity};
use crate::model::{Operation, SecurityChange, SecurityKind};

pub(super) fn changes(inputs: &PlanInputs, diff: &Diff) -> Vec<SecurityChange> {
    let earlier = inputs.earlier().map(|cluster| &cluster.config);
    let goal = inputs.goal.inputs.cluster().map(|cluster| &cluster.config);
    let mut found = goal.map(|goal| config::changes(earlier, goal, &diff.edits)).unwrap_or_default();
    found.extend(goal.into_iter().flat_map(|goal| workload_identity::grants(earlier, goal)));
    found.extend(goal.into_iter().flat_map(|goal| groups::changes(earlier, goal)));
    let edits_sources = diff.edits.iter().any(|edit| edit.key().starts_with("network.allowedSources"));
    for (_, change) in &diff.changes {
        let is_own = is_shaped_by_user(inputs, &change.address);
        // What follows from the config is said once, in its terms.
        let is_said = |kind| {
            !is_own
                && (inputs.operation == Operation::Create || kind == SecurityKind::Ingress && edits_sources)
        };
        let news = resources::judge(change).into_iter().filter(|(kind, _)| !is_said(*kind));
        found.extend(news.map(|(kind, detail)| SecurityChange {
            kind,
            subject: change.address.to_string(),
            detail,
        }));
    }
    found.sort_by_key(|change| change.kind);
    found
}
