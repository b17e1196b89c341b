//! Working out what a request takes, and showing it. Nothing here begins a change.

use std::fmt::Display;

use cctl_cloud::{AuditFinding, Purpose, Stack, Worker};
use cctl_config::DefaultAddon;
use cctl_engine::{Additions, Plan, ProviderChange, pending_migrations};
use cctl_error::{ErrorKind, Hint};
use cctl_kubernetes::addons::UNASKED;
use futures_util::future::{OptionFuture, join4};

use super::addon_review::AddonReview;
use super::audit::Audit;
use super::request::Request;
use super::{Mode, dns, preflight, prices};
use crate::exec::{DraftRequest, PlanRequest, Run, observe};
use crate::invocation::Event;
use crate::model::{ClusterRecord, Observed, Operation, Result};
use crate::plan::adoption::Adoption;
use crate::plan::overrides::overridden;
use crate::plan::settings::SettingsPlan;
use crate::plan::volumes::forecast;
use crate::plan::warnings::upstream;
use crate::plan::{
    Diff, KubernetesPlan, MigrationRun, PendingPlan, PlanInputs, Proposal, Roll, copy, diff_of, leftovers,
    rename, restore, upgrade_obstacles,
};
use crate::rollout::stages;
use crate::state::masking;

/// What was shown, and what the engine applies first.
pub(super) struct Planned {
    pub proposal: Proposal,
    /// It leads straight to the goal.
    pub shown: Plan,
    /// The plan that was shown, or that of a roll's first stage.
    pub first: PendingPlan,
    /// With the record of its first stage.
    pub roll: Option<(Roll, ClusterRecord)>,
}

/// Reads the state, the cloud and the user's manifests. A resumed apply first ends what the killed one
/// has left halfway, which was approved then.
pub(super) async fn read_inputs(run: &mut Run<'_>, request: &mut Request) -> Result<PlanInputs> {
    let (invocation, mut goal) = (run.invocation, request.goal.clone());
    run.record().stack(goal.inputs.stack()).into_iter().for_each(|earlier| goal.retire_tags_of(earlier));
    let (stack, identity) = (goal.inputs.stack(), &goal.identity);
    let (target, cloud) = (invocation.target(&identity.target)?, run.cloud_of(stack, identity).await?);
    let (state, mut recorded) = (run.engine.state(stack).await?, run.record().stack(stack).cloned());
    masking::learn(&goal, &state, &invocation.session.secrets);
    let additions = Additions::of(&run.engine.source(&goal, &[])?);
    let mut adoption = match &recorded {
        None => run.check_unused(stack, &state).map(|()| Adoption::default())?,
        Some(recorded) if recorded.unfinished.is_none() && !state.resources.is_empty() => Adoption::default(),
        Some(_) => {
            invocation.step("Looking for what an earlier run did not record");
            Adoption::new(&run.find(stack, identity).await?, &state, &|resource| {
                target.resources.cloud_id(resource)
            })
        }
    };
    adoption.include(&dns::adoption(run, cloud.as_ref(), &goal, &state).await?);
    adoption.include(&request.adoption);
    adoption.duplicates.iter().for_each(|duplicate| report_stray(run, stack, duplicate));
    let mut lost = Vec::new();
    if stack == Stack::Cluster && !(state.resources.is_empty() && adoption.imports.is_empty()) {
        if request.mode == Mode::Apply && recorded.as_ref().is_some_and(|entry| entry.unfinished.is_some()) {
            run.records.check_lock().await?;
            invocation.unless_stopped(cloud.finish_interrupted_changes(&state)).await?;
        }
        lost = invocation.unless_stopped(cloud.lost(identity, &state)).await?;
    }
    let (mut kubernetes, mut moves) = (KubernetesPlan::default(), Vec::new());
    let mut settings = SettingsPlan::default();
    if let Some(cluster) = goal.inputs.cluster() {
        kubernetes =
            KubernetesPlan::new(cluster, run.records.record().cluster_record(), run.addons.read(cluster)?);
        let snapshot = request.restore.as_ref().map(|snapshot| &snapshot.info.description);
        kubernetes.changes.extend(copy::change(cluster, snapshot)?);
        if request.operation == Operation::Recovery {
            // There is no cluster yet that could tell whether they are safe to add.
            for addon in
                UNASKED.into_iter().chain([DefaultAddon::NetworkPolicy, DefaultAddon::SnapshotController])
            {
                if kubernetes.introduces(addon, cluster) {
                    kubernetes.leave_out(addon);
                }
            }
            kubernetes.postpone_removals();
            kubernetes.changes.extend(snapshot.map(restore::change));
        }
        if !matches!(request.operation, Operation::Recovery | Operation::Attach) {
            settings = SettingsPlan::new(cluster, run.records.record().cluster_record());
        }
        moves = rename::moves(target, &cluster.config, &state);
        if let Some(earlier) = recorded.as_mut().and_then(|recorded| recorded.cluster_mut()) {
            *earlier = rename::renamed(earlier, target, &cluster.config)?;
        }
    }
    lost.iter_mut().for_each(|lost| lost.address = rename::moved(&moves, &lost.address));
    Ok(PlanInputs {
        operation: request.operation,
        target,
        migrations: pending_migrations(target.migrations(stack), &goal.migrations),
        goal,
        recorded,
        state,
        nodes: request.nodes.clone(),
        moves,
        adoption,
        requested_adoption: std::mem::take(&mut request.adoption),
        lost,
        kubernetes,
        settings,
        additions,
    })
}

/// Plans the way to the goal, shows it, and plans its first stage if it has several. The goal gets the
/// providers that were planned with.
pub(super) async fn plan(run: &mut Run<'_>, request: &Request, inputs: &mut PlanInputs) -> Result<Planned> {
    let FirstLook { providers, migrations, mut first, findings } =
        Box::pin(first_look(run, request, inputs)).await?;
    inputs.requested_adoption.check_planned(&first.plan)?;
    let mut shown = first.plan.clone();
    shown.changes.extend(leftovers::deletions(inputs, &first.not_imported));
    for import in &first.not_imported {
        if !shown.changes.iter().any(|change| change.address == import.address && change.imported) {
            report_stray(run, inputs.stack(), &format!("{} ({})", import.id, import.address));
        }
    }
    let workers = live_workers(run, inputs, &shown).await?;
    let mut roll = None;
    if let Some(mut scope) = Roll::new(inputs, &shown, &workers)? {
        let mut stage = stages::first(&scope)?;
        // A check needs it only to tell which control-plane nodes cannot be held.
        if request.mode == Mode::Apply && stage != scope.goal || !scope.updates.is_empty() {
            run.invocation.step("Planning the first step");
            first = plan_stage(run, inputs, Some((&scope, &stage))).await?;
            if let Some(other) = stages::first_before_restart(&scope, &stage, &first.plan)? {
                first = plan_stage(run, inputs, Some((&scope, &other))).await?;
                stage = other;
            }
            scope.drop_updates_in(&first.plan);
        }
        roll = Some((scope, stage));
    }

    let scope = roll.as_ref().map(|(scope, _)| scope);
    let mut diff = Diff { migrations, providers, findings, ..diff_of(inputs, &shown, &workers, scope) };
    if let Some(scope) = scope {
        look_for_volumes(run, inputs, scope, &mut diff).await?;
        look_for_upgrade_obstacles(run, inputs, scope, &mut diff).await?;
    }
    Ok(Planned { proposal: propose(run, inputs, diff), shown, first, roll })
}

/// The engine's plan of the goal, and what was asked meanwhile.
struct FirstLook {
    providers: Vec<ProviderChange>,
    migrations: Vec<MigrationRun>,
    first: PendingPlan,
    findings: Vec<AuditFinding>,
}

/// Asks the cloud and the cluster while the engine plans. None of them is cut short by another's failure, and a
/// refusal of the preflight checks goes before the engine's error, whose cause it names better.
async fn first_look(run: &mut Run<'_>, request: &Request, inputs: &mut PlanInputs) -> Result<FirstLook> {
    let (invocation, recorded) = (run.invocation, run.record().cluster.clone());
    let cloud = run.cloud_of(inputs.stack(), &inputs.goal.identity).await?;
    let review = AddonReview::prepare(run, inputs, request.mode).await?;
    let audit = Audit::prepare(run, inputs).await?;
    let preflight = || preflight::enforce_with(invocation, cloud.as_ref(), request, recorded.as_ref());
    let engine = async {
        let (providers, migrations) = open_draft(run, request, inputs).await?;
        invocation.step("Planning");
        Result::<_>::Ok((providers, migrations, plan_stage(run, inputs, None).await?))
    };
    let (checked, reviewed, findings, planned) = join4(
        OptionFuture::from(request.defers_preflight.then(preflight)),
        OptionFuture::from(review.map(|review| review.look(invocation))),
        OptionFuture::from(audit.as_ref().map(|audit| audit.findings(invocation))),
        engine,
    )
    .await;
    checked.transpose()?;
    let (providers, migrations, first) = planned?;
    reviewed.transpose()?.into_iter().try_for_each(|addons| addons.add_to(inputs, invocation))?;
    Ok(FirstLook { providers, migrations, first, findings: findings.transpose()?.unwrap_or_default() })
}

/// Returns how the providers change, and the migrations that ran on the draft's state.
pub(super) async fn open_draft(
    run: &mut Run<'_>,
    request: &Request,
    inputs: &mut PlanInputs,
) -> Result<(Vec<ProviderChange>, Vec<MigrationRun>)> {
    let recorded = run.record().stack(inputs.stack()).cloned();
    let draft = DraftRequest {
        entry: &inputs.goal,
        moves: &inputs.moves,
        recorded: recorded.as_ref(),
        state: &inputs.state,
        versions: request.options.versions(&inputs.goal.providers),
        forget: &inputs.adoption.superseded,
        migrations: &inputs.migrations,
    };
    let draft = run.engine.open_draft(draft).await?;
    let providers = draft.providers.changes_since(&inputs.goal.providers);
    inputs.goal.providers = draft.providers;
    Ok((providers, draft.migrations))
}

/// Plans the goal, or a roll's first stage, which leaves each control-plane node alone until its update.
pub(super) async fn plan_stage(
    run: &mut Run<'_>,
    inputs: &PlanInputs,
    stage: Option<(&Roll, &ClusterRecord)>,
) -> Result<PendingPlan> {
    let entry = stage.map(|(_, stage)| inputs.goal.with_cluster(stage.clone()));
    let request = PlanRequest {
        entry: entry.as_ref().unwrap_or(&inputs.goal),
        moves: &inputs.moves,
        imports: &inputs.adoption.imports,
        replace: &inputs
            .forced_replacements(|node| stage.is_some_and(|(roll, _)| roll.update_of(node).is_some())),
        // In a first creation, the config says all that there is to say of the templates' resources.
        needs_attributes: inputs.recorded.is_some() || !inputs.additions.addresses.is_empty(),
    };
    run.engine.plan(request).await
}

/// Completes a diff and shows it.
pub(super) fn propose(run: &Run<'_>, inputs: &PlanInputs, mut diff: Diff) -> Proposal {
    let (goal, location) = (&inputs.goal, run.records.location());
    diff.state_move = run.invocation.wanted_location().filter(|wanted| wanted != location);
    if let Some(cluster) = goal.inputs.cluster() {
        diff.warnings.extend(upstream(&cluster.config, cluster.installed_addons(), run.clock.now()));
    }
    diff.warnings.extend(overridden(&inputs.additions.overrides));
    diff.price = prices::change(run, inputs);
    for edit in &mut diff.edits {
        [&mut edit.old, &mut edit.new]
            .into_iter()
            .for_each(|value| run.invocation.session.secrets.mask_all(value));
    }
    let proposal = Proposal {
        operation: inputs.operation,
        stack: inputs.stack(),
        identity: goal.identity.clone(),
        engine: run.engine.description(),
        location: location.clone(),
        image: goal.inputs.image().map(str::to_owned),
        diff,
    };
    run.invocation.frontend.event(Event::Planned(&proposal));
    proposal
}

/// The cloud is asked only if a worker may be concerned.
async fn live_workers(run: &mut Run<'_>, inputs: &PlanInputs, plan: &Plan) -> Result<Vec<Worker>> {
    let (Some(earlier), Some(goal)) = (inputs.earlier(), inputs.goal.inputs.cluster()) else {
        return Ok(Vec::new());
    };
    let is_concerned = match &earlier.kubernetes {
        Some(kubernetes) if kubernetes.is_initialized() => {
            let retires = goal.kubernetes.iter().any(|own| !own.roll.retired.is_empty());
            kubernetes.roll.is_open || retires || !plan.is_empty()
        }
        _ => plan
            .changes
            .iter()
            .any(|change| inputs.target.resources.part(&change.address).purpose == Purpose::Workers),
    };
    if !is_concerned {
        return Ok(Vec::new());
    }
    let cloud = run.cloud_of(Stack::Cluster, &inputs.goal.identity).await?;
    let mut workers =
        observe::workers(run, cloud.as_ref(), &inputs.goal.identity, &inputs.state, &goal.config).await?;
    workers.extend(leftovers::unlisted_workers(inputs, plan, &workers));
    Ok(workers)
}

/// Adds to a diff the volumes that the roll would cost, and names the pods that it would end for good.
/// A check may have no SSH key, and a roll may be what mends the API, so neither is an error here.
async fn look_for_volumes(run: &Run<'_>, inputs: &PlanInputs, roll: &Roll, diff: &mut Diff) -> Result<()> {
    if diff.impact.nodes.values().all(|nodes| nodes.removed + nodes.replaced + nodes.restarted == 0) {
        return Ok(());
    }
    run.invocation.step("Looking at the volumes and pods on the nodes that stop");
    let look = async {
        let cluster = run.running_cluster(inputs)?;
        let view = cluster.look(true).await?;
        let machines = observe::machines(&inputs.state, &roll.goal.config);
        let forecast = forecast(
            roll,
            &Observed { machines, workers: roll.workers.clone(), ..Observed::default() },
            &view,
        );
        let drained: Vec<_> =
            forecast.drained.iter().filter_map(|node| Some(view.nodes.get(node)?.name.as_str())).collect();
        Result::<_>::Ok((forecast.threats, cluster.unmanaged_pods(&drained).await?))
    };
    match look.await {
        Ok((threats, pods)) => {
            diff.volumes = threats;
            if !pods.is_empty() {
                let pods = pods.join(", ");
                run.invocation.notice(format!("the drains will delete pods that no controller starts again: {pods}"));
            }
        }
        Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
        Err(error) => run.invocation.notice(format!(
            "this plan does not cover the volumes and pods on the nodes that stop, which are checked before each drain: {error}"
        )),
    }
    Ok(())
}

/// As with the volumes, a cluster that cannot be asked is no error.
async fn look_for_upgrade_obstacles(
    run: &Run<'_>,
    inputs: &PlanInputs,
    roll: &Roll,
    diff: &mut Diff,
) -> Result<()> {
    let Some(minor) = upgrade_obstacles::new_minor(roll) else { return Ok(()) };
    let look = async { run.running_cluster(inputs)?.survey_upgrade().await };
    match look.await {
        Ok(survey) => diff.warnings.extend(upgrade_obstacles::warnings(&survey, minor)),
        Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
        Err(error) => run.invocation.notice(format!(
            "this plan does not cover removed APIs, disruption budgets and webhooks that may stop the upgrade: {error}"
        )),
    }
    Ok(())
}

fn report_stray(run: &Run<'_>, stack: Stack, stray: &dyn Display) {
    let command = Operation::Terminate.command(stack);
    let hint = Hint::cli(format!("It is left alone: remove it by hand, or later with `{command}`"))
        .or_on_server("It is left alone until the cluster is deleted");
    run.invocation.advise(format!("{stray} has this stack's ownership tag and no place in the state"), hint);
}
