//! `cctl nodes replace` and `cctl nodes roll`: an upgrade whose record retires some nodes.

use cctl_cloud::{ClusterOutputs, Stack};
use cctl_error::{Code, Hint};

use super::converge::converge;
use super::desired::cluster_request;
use super::locked::{Subject, locked};
use super::request::Request;
use super::{ApplyOptions, Converged, Mode, preflight};
use crate::exec::{Run, observe};
use crate::invocation::Invocation;
use crate::model::{ApiState, Error, Operation, Result};
use crate::plan::{NodeOptions, Replacement, first_boot, node_list};

pub async fn replace_nodes(
    invocation: &Invocation,
    replacement: &Replacement,
    options: ApplyOptions,
    nodes: NodeOptions,
) -> Result<Converged> {
    invocation.required_config()?;
    let command = match replacement {
        Replacement::Node(_) => "cctl nodes replace",
        Replacement::Group(_) => "cctl nodes roll",
    };
    let subject = Subject { command, stack: Some(Stack::Cluster), mode: Mode::Apply };
    locked(invocation, subject, async |run, _| replace_nodes_in(run, replacement, options, nodes).await).await
}

/// The same, in a run that holds the lock.
pub async fn replace_nodes_in(
    run: &mut Run<'_>,
    replacement: &Replacement,
    options: ApplyOptions,
    nodes: NodeOptions,
) -> Result<Converged> {
    let recorded = run.record().upgradable(Stack::Cluster)?.clone();
    let roll = &recorded.running_kubernetes()?.roll;
    let mut request = cluster_request(run, Operation::Upgrade, Mode::Apply, options, nodes).await?;
    // An open roll has one of its stages on record, and not the config that it leads to.
    if !roll.is_open && request.goal.cluster()?.config != recorded.cluster()?.config {
        return Err(Error::new(
            Code::EditsPending,
            "cctl.yaml has edits that are not applied, so nothing was changed",
            Hint::cli("apply them with `cctl upgrade apply`, or take them back"),
        ));
    }
    if roll.is_open && roll.retired.commands.contains(&replacement.command()) {
        run.invocation.notice("this goes on with the unfinished roll of the same command");
    } else {
        retire(run, replacement, &mut request).await?;
    }
    preflight::enforce(run, &request).await?;
    converge(run, request).await
}

async fn retire(run: &mut Run<'_>, replacement: &Replacement, request: &mut Request) -> Result<()> {
    let (identity, goal) = (&request.goal.identity, request.goal.cluster()?);
    let cloud = run.cloud_of(Stack::Cluster, identity).await?;
    let state = run.engine.state(Stack::Cluster).await?;
    let workers = observe::workers(run, cloud.as_ref(), identity, &state, &goal.config).await?;
    let connection = run.clusters.connect(run.record().cluster_entry()?, &state, request.nodes.time_limit)?;
    let view = match observe::api(connection.as_ref(), false).await? {
        ApiState::Up(view) => Some(view),
        ApiState::Down | ApiState::Unknown => None,
    };
    let control_plane =
        ClusterOutputs::read(&state).map(|outputs| outputs.control_plane_nodes).unwrap_or_default();
    let rows = node_list::join(goal, &control_plane, Some(&workers), view.as_ref());
    let mut goal = goal.clone();
    for other in replacement.retire(&mut goal, &rows)? {
        run.invocation.notice(format!("{} is outdated or does not serve, so it is replaced too", other.name));
    }
    request.nodes.replace = first_boot::outdated_control_plane(&goal).collect();
    request.goal = request.goal.with_cluster(goal);
    Ok(())
}
