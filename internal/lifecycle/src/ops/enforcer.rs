//! Bringing the policy enforcer to a cluster that has run without one.

use cctl_config::DefaultAddon::NetworkPolicy;
use cctl_error::ErrorKind;

use super::Mode;
use crate::exec::Run;
use crate::model::Result;
use crate::plan::decisions::OpenDecision;
use crate::plan::{PlanInputs, enforcer};

/// Asks the cluster whether the enforcer could cut workloads off. It leaves the diff alone, so that a plan which was
/// saved without access to the cluster stays valid.
pub(super) async fn open_decision(
    run: &Run<'_>,
    inputs: &mut PlanInputs,
    mode: Mode,
) -> Result<Option<OpenDecision>> {
    let cluster = inputs.goal.inputs.cluster();
    let Some(cluster) = cluster.filter(|cluster| inputs.kubernetes.introduces(NetworkPolicy, cluster)) else {
        return Ok(None);
    };
    let is_asked_for = cluster.config.kubernetes.iter().any(|own| own.addons.network_policy.is_some());
    run.invocation.step("Looking for NetworkPolicies that were never enforced");
    let survey = async { run.running_cluster(inputs)?.survey_policies().await }.await;
    match (survey.map(|survey| enforcer::open_decision(&survey, is_asked_for)), mode) {
        (Ok(Some(open)), Mode::Check) => {
            let hint = "To go on, set `kubernetes.addons.networkPolicy`";
            run.invocation.advise(format!("applying this plan will stop: {}", open.reason), hint.into());
        }
        (Ok(open), _) => return Ok(open),
        (Err(error), _) if error.kind() == ErrorKind::Interrupted => return Err(error),
        (Err(error), Mode::Check) => run.invocation.notice(format!(
            "this plan does not cover NetworkPolicies that were never enforced, nor an enforcer of your own. Both are checked before the first change: {error}"
        )),
        // This run may be what mends the API.
        (Err(error), _) => {
            run.invocation.notice(format!(
                "the policy enforcer is left to a later run, since the NetworkPolicies cannot be read: {error}"
            ));
            inputs.kubernetes.leave_out(NetworkPolicy);
        }
    }
    Ok(None)
}
