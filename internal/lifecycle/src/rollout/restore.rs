//! Starting the control plane anew from a snapshot, on one node. The others then join it as new ones do.

use std::ops::ControlFlow::Continue;

use super::situation::{Flow, Situation, take};
use super::step::{Action, Step, Task};
use super::{RecordUpdate, settings};
use crate::model::{ApiState, RestoreStage};

pub(super) fn restore_control_plane(now: &Situation) -> Flow {
    let (Some(restore), Some(first)) = (&now.kubernetes.restore, now.hosts().into_iter().next()) else {
        return Continue(());
    };
    // An earlier run may have got this far, and the control plane may have lost its majority again.
    let is_serving = matches!(now.observed.api, ApiState::Up(_))
        || now.has_done(&Task::StartFromSnapshot)
        || now.has_done(&Task::RecallWorkers);
    match &restore.stage {
        RestoreStage::Serving if is_serving => {
            // The workers that join again must not get the snapshot's settings, with its SSH keys.
            settings::publish(now)?;
            now.once(Task::RecallWorkers, || Action::RecallWorkers)
        }
        RestoreStage::Starting(node) => now.once(Task::StartFromSnapshot, || {
            Step::from(Action::StartFromSnapshot(node.clone()))
                .after(RecordUpdate::Restore(RestoreStage::Serving))
                .after(RecordUpdate::Joined(node.clone()))
        }),
        RestoreStage::Begun | RestoreStage::Serving => {
            now.once(Task::PrepareRestore, || {
                Step::from(Action::PrepareRestore(first.clone()))
                    .before(RecordUpdate::Restore(RestoreStage::Begun))
            })?;
            let members = now.members();
            if !members.is_empty() {
                now.once(Task::Snapshot, || Action::TrySnapshot { members })?;
            }
            take(
                Step::from(Action::ResetControlPlane)
                    .before(RecordUpdate::ControlPlaneReset)
                    .after(RecordUpdate::Restore(RestoreStage::Starting(first))),
            )
        }
    }
}
