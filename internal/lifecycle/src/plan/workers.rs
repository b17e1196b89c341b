//! The order in which a group's workers go.

use std::net::Ipv4Addr;

use cctl_cloud::Worker;

use crate::model::{ClusterView, Retired};

/// In the order in which workers go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// It was there before this run, and does not serve. Nothing waits for it.
    Broken,
    Outdated,
    Current,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RankedWorker<'a> {
    pub worker: &'a Worker,
    pub rank: Rank,
    /// Whether it runs and is a Ready node.
    pub is_serving: bool,
}

/// Sorts workers so that those come first that should go first. `revision` is the one that they should
/// have, if they are to be replaced, and `is_old` accepts those from before this run.
pub(crate) fn rank<'a>(
    workers: impl Iterator<Item = &'a Worker>,
    view: &ClusterView,
    revision: Option<&String>,
    retired: &Retired,
    is_old: impl Fn(&Worker) -> bool,
) -> Vec<RankedWorker<'a>> {
    let ranked = |worker: &'a Worker| {
        let node = view.node_of(worker);
        let is_serving = worker.is_up && node.is_some_and(|node| node.is_ready);
        let rank = match node {
            _ if !is_serving && is_old(worker) => Rank::Broken,
            _ if retired.has_worker(worker) => Rank::Outdated,
            Some(node) if revision.is_some() && node.revision.as_ref() != revision => Rank::Outdated,
            _ => Rank::Current,
        };
        RankedWorker { worker, rank, is_serving }
    };
    let mut ranked: Vec<_> = workers.map(ranked).collect();
    ranked.sort_by_key(|one| (one.rank, !view.node_of(one.worker).is_some_and(|node| node.is_cordoned)));
    ranked
}

pub(crate) fn count_of(workers: &[Worker], group: &str) -> u32 {
    workers.iter().filter(|worker| worker.group == group).count() as u32
}

pub(crate) fn addresses<'a>(workers: impl IntoIterator<Item = &'a Worker>) -> Vec<Ipv4Addr> {
    workers.into_iter().filter_map(|worker| worker.address).collect()
}
