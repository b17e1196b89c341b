//! Keeping a default add-on from a cluster that has the user's own, or whose mirrors lack it.

use cctl_config::DefaultAddon;
use cctl_error::{ErrorKind, Hint};
use cctl_kubernetes::addons::{Rival, can_have_rival};

use super::Mode;
use crate::exec::Run;
use crate::model::Result;
use crate::plan::decisions::OpenDecision;
use crate::plan::{KubernetesPlan, PlanInputs};

/// Asks a running cluster for rivals of the add-ons that it is to get. One that no key asks for gives way, and
/// any other stops the run. The diff stays as it is, so that a plan which was saved without access stays valid.
pub(super) async fn open_decisions(
    run: &Run<'_>,
    inputs: &mut PlanInputs,
    mode: Mode,
) -> Result<Vec<OpenDecision>> {
    let Some(cluster) = inputs.goal.inputs.cluster().filter(|_| !inputs.is_restore()) else {
        return Ok(Vec::new());
    };
    let mut new = DefaultAddon::ALL.to_vec();
    new.retain(|addon| can_have_rival(*addon) && inputs.kubernetes.introduces(*addon, cluster));
    let Some(keys) =
        cluster.config.kubernetes.as_ref().map(|own| own.addons.clone()).filter(|_| !new.is_empty())
    else {
        return Ok(Vec::new());
    };
    run.invocation.step("Looking for add-ons of your own");
    let look = async { run.running_cluster(inputs)?.survey_rivals(&new, keys.pod_network).await };
    let rivals = match look.await {
        Ok(rivals) => rivals,
        Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
        Err(error) if mode == Mode::Check => {
            run.invocation.notice(format!(
                "this plan does not cover add-ons of your own in the cluster. They are looked for before the first change: {error}"
            ));
            return Ok(Vec::new());
        }
        Err(error) if new.contains(&DefaultAddon::PodNetwork) => return Err(error),
        // This run may be what mends the API.
        Err(error) => {
            for addon in new {
                leave_out(
                    run,
                    &mut inputs.kubernetes,
                    addon,
                    &format!("the cluster cannot be read: {error}"),
                );
            }
            return Ok(Vec::new());
        }
    };
    let mut open = Vec::new();
    for Rival { addon, object } in rivals {
        let reason = format!("the cluster has its own {} already, in {object}", addon.name());
        if !addon.is_asked_for(&keys) {
            leave_out(run, &mut inputs.kubernetes, addon, &reason);
            continue;
        }
        let choices = match addon {
            DefaultAddon::PodNetwork => "put `kubernetes.addons.podNetwork` back, or create another cluster",
            _ => "delete your own in a run before this one, or set that add-on to `custom` or `none`",
        };
        if mode == Mode::Check {
            run.invocation.advise(
                format!("applying this plan will stop: {reason}"),
                format!("To go on, {choices}").into(),
            );
        }
        open.push(OpenDecision { reason, choices });
    }
    Ok(open)
}

/// Goes on without the add-ons that the last fetch has left out.
pub(super) fn leave_out_missing(run: &mut Run<'_>, plan: &mut KubernetesPlan) {
    for (addon, error) in run.addons.take_left_out() {
        if addon != DefaultAddon::NetworkPolicy {
            leave_out(run, plan, addon, &error.to_string());
            continue;
        }
        run.invocation.advise(
            format!("NetworkPolicies stay without effect, since the enforcer cannot be fetched: {error}"),
            Hint::cli("Add what `cctl assets` lists to your mirrors, or set `kubernetes.addons.networkPolicy: none`")
                .or_on_server("Add it to your mirrors, or set `kubernetes.addons.networkPolicy: none`"),
        );
        plan.leave_out(addon);
    }
}

fn leave_out(run: &Run<'_>, plan: &mut KubernetesPlan, addon: DefaultAddon, reason: &str) {
    run.invocation.advise(
        format!("cctl's {} is left out: {reason}", addon.name()),
        format!("A later run installs it with `kubernetes.addons.{}: default`", addon.key()).into(),
    );
    plan.leave_out(addon);
}
