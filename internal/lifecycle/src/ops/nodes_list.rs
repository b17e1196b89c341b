//! `cctl nodes list`. It takes no lock, and lists what it can if the cloud or the API does not answer.

use cctl_cloud::{ClusterOutputs, Stack};
use cctl_error::ErrorKind;

use super::{StackStatus, stack};
use crate::exec::{CloudAccess, ClusterAccess, SshClusterAccess, TargetConnector};
use crate::invocation::Invocation;
use crate::model::Result;
use crate::plan::node_list::{self, NodeRow};

pub struct NodeListing {
    pub nodes: Vec<NodeRow>,
    /// Why the cloud's view or Kubernetes' is missing.
    pub not_checked: Vec<String>,
}

pub async fn list_nodes(invocation: &Invocation) -> Result<NodeListing> {
    list_nodes_of(invocation, &stack(invocation, Stack::Cluster).await?).await
}

pub(super) async fn list_nodes_of(
    invocation: &Invocation,
    StackStatus { entry, state, .. }: &StackStatus,
) -> Result<NodeListing> {
    let (cluster, mut not_checked) = (entry.cluster()?, Vec::new());
    let workers = async {
        let connector = TargetConnector(invocation.session.clone());
        let cloud =
            CloudAccess::new(invocation, &connector).connect_to(Stack::Cluster, &entry.identity).await?;
        invocation.unless_stopped(cloud.workers(&entry.identity, state)).await
    };
    let workers = or_note("the cloud's workers", workers.await, &mut not_checked)?;
    let mut view = None;
    if cluster.is_initialized() {
        invocation.step("Asking Kubernetes for its nodes");
        let clusters = SshClusterAccess { invocation };
        let look = async { clusters.connect(entry, state, Default::default())?.look(false).await };
        view = or_note("Kubernetes' Nodes", look.await, &mut not_checked)?;
    }
    let control_plane =
        ClusterOutputs::read(state).map(|outputs| outputs.control_plane_nodes).unwrap_or_default();
    let nodes = node_list::join(cluster, &control_plane, workers.as_deref(), view.as_ref());
    Ok(NodeListing { nodes, not_checked })
}

/// Only an interrupt stays an error. Any other is added to `gaps`.
pub(super) fn or_note<T>(subject: &str, outcome: Result<T>, gaps: &mut Vec<String>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() != ErrorKind::Interrupted => {
            gaps.push(format!("{subject}: {error}"));
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}
