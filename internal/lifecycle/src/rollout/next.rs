//! The order in which a rollout does things.

use std::ops::ControlFlow::{Break, Continue};

use cctl_kubernetes::LabelsAndTaints;

use super::situation::{Flow, Situation};
use super::step::{Action, Task};
use super::{
    Desired, Progress, Step, backups, bootstrap, control_plane, copy, pending, restore, settings, upkeep,
    version, workers, workload_identity,
};
use crate::model::{ApiState, ClusterRecord, KubernetesRecord, Observed, Result, RollRecord};
use crate::plan::Roll;

/// `None` once the cluster is as desired. An error says why it cannot safely get there.
pub(crate) fn next_step(
    desired: &Desired,
    record: &ClusterRecord,
    observed: &Observed,
    progress: &Progress,
) -> Result<Option<Step>> {
    let Some(kubernetes) = &record.kubernetes else { return Ok(None) };
    let now = Situation { desired, record, kubernetes, observed, progress };
    // Whatever has changed since is for the next run, which pauses the upkeep again.
    if now.has_done(&Task::ResumeUpkeep) {
        return Ok(None);
    }
    let rollout = || {
        desired.roll.map_or_else(|| set_up(&now), |scope| roll(&now, scope))?;
        backups::schedule(&now)?;
        upkeep::resume(&now)
    };
    match rollout() {
        Continue(()) => Ok(None),
        Break(step) => step.map(Some),
    }
}

/// The record of a cluster whose rollout has no step left.
pub(crate) fn finished(desired: &Desired, record: &ClusterRecord) -> ClusterRecord {
    let kubernetes = record.kubernetes.clone().map(|current| KubernetesRecord {
        addons: desired.addons.addons.iter().cloned().collect(),
        gained_addons: Default::default(),
        labels_and_taints: LabelsAndTaints::of(&desired.goal.config),
        is_settled: true,
        // A restore leaves an open roll to the next upgrade.
        roll: if desired.roll.is_some() { RollRecord::default() } else { current.roll.clone() },
        ..current
    });
    ClusterRecord { kubernetes, ..desired.goal.clone() }
}

/// For a plan that stops no node, and is applied already.
fn set_up(now: &Situation) -> Flow {
    bootstrap::verify_host_keys(now)?;
    bootstrap::configure_hosts(now)?;
    copy::start(now)?;
    match now.desired.is_restore {
        true => restore::restore_control_plane(now)?,
        false => bootstrap::initialize(now)?,
    }
    settings::publish(now)?;
    upkeep::pause(now)?;
    now.once(Task::ApplyJoinToken, || Action::ApplyJoinToken)?;
    settings::update_hosts(now)?;
    workload_identity::configure(now)?;
    now.once(Task::InstallAddons, || Action::InstallAddons)?;
    bootstrap::join(now, now.hosts())?;
    settings::update_components(now)?;
    bootstrap::settle(now)?;
    settings::check_none_is_missed(now)
}

fn roll(now: &Situation, roll: &Roll) -> Flow {
    if matches!(now.observed.api, ApiState::Up(_)) {
        upkeep::pause(now)?;
    }
    pending::apply(now, roll)?;
    bootstrap::verify_host_keys(now)?;
    control_plane::revive(now, roll)?;
    bootstrap::configure_hosts(now)?;
    settings::publish(now)?;
    upkeep::pause(now)?;
    now.once(Task::ApplyJoinToken, || Action::ApplyJoinToken)?;
    settings::update_hosts(now)?;
    workload_identity::configure(now)?;
    // The add-ons may be what mends the cluster, unless they are made for a Kubernetes that it lacks yet.
    if !roll.changes_version {
        now.once(Task::InstallAddons, || Action::InstallAddons)?;
    }
    control_plane::update_nodes(now, roll)?;
    // A new Kubernetes may need the new settings. Once it has begun, they wait until all nodes have it.
    if now.kubernetes.roll.old_version.is_none() {
        settings::update_components(now)?;
    }
    if roll.changes_version && !now.has_done(&Task::InstallAddons) {
        version::upgrade(now, roll)?;
        now.once(Task::InstallAddons, || Action::InstallAddons)?;
    }
    workers::roll_all(now, roll)?;
    settings::update_components(now)?;
    bootstrap::settle(now)?;
    settings::check_none_is_missed(now)
}
