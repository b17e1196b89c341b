//! What a plan means for the nodes and for the API.

use cctl_cloud::Stack;
use cctl_lifecycle::{NodeChanges, Operation, Proposal};

use super::{count, harmless, paint, table};

pub(super) fn impact_lines(proposal: &Proposal) -> String {
    let Proposal { diff, operation, stack, .. } = proposal;
    // Of a creation that only adds nodes, its groups say as much.
    let only_adds = diff.impact.api_interruption.is_none()
        && diff.impact.nodes.values().all(|nodes| nodes.removed + nodes.replaced + nodes.restarted == 0);
    if diff.is_empty() || *stack != Stack::Cluster || (*operation == Operation::Create && only_adds) {
        return String::new();
    }
    let row = |(group, nodes): (&String, &NodeChanges)| {
        let manner = nodes.manner.iter().map(|manner| paint::quiet(format!("({})", harmless(manner))));
        [group.clone(), numbers(nodes)].into_iter().chain(manner).collect()
    };
    let nodes = match diff.impact.nodes.iter().map(row).collect::<Vec<_>>().as_slice() {
        [] => "  No node is added, removed, replaced or restarted.\n".to_owned(),
        rows => table("  ", rows),
    };
    let api = match diff.impact.api_interruption {
        Some(reason) => paint::danger(format!("The API is interrupted: {reason}.")),
        None => "The API is not interrupted.".to_owned(),
    };
    format!("{nodes}  {api}\n")
}

fn numbers(nodes: &NodeChanges) -> String {
    let all = [
        (nodes.added, "added"),
        (nodes.removed, "removed"),
        (nodes.replaced, "replaced"),
        (nodes.restarted, "restarted"),
    ];
    let parts = all
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, verb)| format!("{} {verb}", count(*number, "node")));
    parts.collect::<Vec<_>>().join(", ")
}
