//! When the cloud gets the cluster's keys, and the service accounts' pods their logins.

use std::ops::ControlFlow::Continue;

use cctl_kubernetes::settings::{Scope, WorkloadIdentity};

use super::situation::{Flow, Situation};
use super::step::{Action, Task};

/// It is due as soon as every API server has its flags. In a new cluster that is before the user's manifests
/// start their pods. Otherwise the planner comes back here once the settings have changed.
pub(super) fn configure(now: &Situation) -> Flow {
    let Some(accepted) = now.record.accepted_workload_identity() else { return Continue(()) };
    let wanted = now.desired.goal.wanted_settings().and_then(|wanted| wanted.components.workload_identity);
    let has_flags = wanted.as_ref().and_then(WorkloadIdentity::api_server_patch)
        == accepted.api_server_patch()
        && now.record.settings().is_some_and(|settings| !settings.behind.contains(&Scope::ControlPlane));
    if has_flags || now.desired.is_restore {
        now.once(Task::ConfigureWorkloadIdentity, || Action::ConfigureWorkloadIdentity)?;
    }
    Continue(())
}
