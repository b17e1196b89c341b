//! Whether a cluster is healthy, by all that `status` has found.

use cctl_kubernetes::Node;

use super::status::Status;
use crate::model::ClusterRecord;

/// The reasons why it is not. Every warning counts, of whatever kind.
pub fn unhealthy(status: &Status) -> Vec<String> {
    let Some(cluster) = &status.cluster else { return vec!["no cluster is on record".to_owned()] };
    // A run that is under way has its operation on record too.
    let unfinished = cluster.entry.unfinished.filter(|_| status.running.is_none());
    let mut reasons =
        Vec::from_iter(unfinished.map(|operation| format!("its last {operation} is unfinished")));
    match status.nodes.as_ref().zip(cluster.entry.inputs.cluster()) {
        Some((Ok(nodes), record)) => reasons.extend(short_groups(record, nodes).chain(unready(nodes))),
        Some((Err(error), _)) => reasons.push(error.to_string()),
        None => {}
    }
    reasons.extend(status.warnings.iter().map(|warning| warning.message.clone()));
    reasons
}

fn unready(nodes: &[Node]) -> impl Iterator<Item = String> {
    nodes.iter().filter(|node| node.fault.is_some()).map(|node| format!("{} is not ready", node.name))
}

fn short_groups(cluster: &ClusterRecord, nodes: &[Node]) -> impl Iterator<Item = String> {
    cluster.config.node_groups.iter().filter_map(move |(key, group)| {
        let least = group.autoscaling.map_or(group.count, |bounds| bounds.min) as usize;
        let joined = nodes.iter().filter(|node| node.group.as_ref() == Some(key)).count();
        (joined < least).then(|| format!("{key} has {joined} of {least} nodes"))
    })
}
