//! When the control plane's own upkeep pauses for a run, and when it goes on.

use super::situation::{Flow, Situation};
use super::step::{Action, Task};

/// It needs the API. Without that, no node can take the upkeep's lock either.
pub(super) fn pause(now: &Situation) -> Flow {
    let is_roll_open = now.desired.roll.is_some() || now.kubernetes.roll.is_open;
    now.once(Task::PauseUpkeep, || Action::PauseUpkeep { is_roll_open })
}

/// A run's last step. A restore leaves an open roll to the next upgrade.
pub(super) fn resume(now: &Situation) -> Flow {
    let is_roll_open = now.desired.roll.is_none() && now.kubernetes.roll.is_open;
    now.once(Task::ResumeUpkeep, || Action::ResumeUpkeep { is_roll_open })
}
