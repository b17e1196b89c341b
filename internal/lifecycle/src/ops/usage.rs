//! Asking the control plane's nodes how full the cluster is, for `status`.

use std::time::Duration;

use cctl_config::Role;
use cctl_kubernetes::{Host, Node, Ssh, Usage};
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::invocation::Invocation;
use crate::model::ClusterRecord;
use crate::plan::{Warning, usage};

const READING: Duration = Duration::from_secs(20);

/// The first of these hosts also asks the workers that are Ready. What does not answer is left out.
pub(super) async fn warnings(
    invocation: &Invocation,
    cluster: &ClusterRecord,
    ssh: &Ssh,
    hosts: &[&Host],
    nodes: &[Node],
) -> Vec<Warning> {
    let is_worker = |node: &&Node| {
        let group = node.group.as_ref().and_then(|key| cluster.config.node_groups.get(key));
        node.fault.is_none() && group.is_some_and(|group| group.role == Role::Worker)
    };
    let workers: Vec<_> = nodes.iter().filter(is_worker).filter_map(|node| node.address).collect();
    let read = async |(index, host): (usize, &&Host)| {
        let read = timeout(READING, Usage::read(ssh, host, if index == 0 { &workers[..] } else { &[] }));
        Some((host.name.clone(), invocation.stop.unless_requested(read).await.ok()?.ok()?.ok()?))
    };
    let reports = join_all(hosts.iter().enumerate().map(read)).await;
    usage::warnings(&Vec::from_iter(reports.into_iter().flatten()), nodes)
}
