//! Scheduling snapshots. It comes after every other change, so that each new control-plane node gets the
//! schedule, and so that a snapshot names the add-ons that its data holds.

use std::ops::ControlFlow::Continue;

use super::situation::{Flow, Situation, take};
use super::step::{Action, Task};
use crate::plan::backups::wanted;

/// The bucket and the key are on record before any node uses them.
pub(super) fn schedule(now: &Situation) -> Flow {
    let Some(settings) = wanted(now.desired.goal) else { return Continue(()) };
    let record = now.kubernetes.backups.clone().unwrap_or_default();
    // A restore leaves changes to the next upgrade.
    if record.prepared.as_ref() != Some(&settings) && !now.desired.is_restore {
        return take(Action::PrepareBackups {
            proves_key: !record.is_proven_for(&settings.recipients),
            makes_bucket: settings.config.wants_own_bucket(),
            settings: Box::new(settings),
        });
    }
    if record.prepared.is_none() {
        return Continue(());
    }
    now.once(Task::ScheduleBackups, || Action::ScheduleBackups(now.members()))
}
