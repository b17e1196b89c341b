//! Bringing a stack to what is requested: a creation, its resumption, an upgrade and a restore are all this.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use cctl_cloud::{Stack, Transfer};
use cctl_engine::Plan;
use cctl_error::Code;

use super::planning::{Planned, plan, plan_stage, propose, read_inputs};
use super::request::Request;
use super::{Converged, Mode, dns, enforcer, new_addons, preflight, prices, saved_plan};
use crate::exec::Run;
use crate::exec::executor::roll_out;
use crate::invocation::{Consent, Event, Question};
use crate::model::{ClusterRecord, Error, NodeView, Operation, Result, RunPhase, StackRecord};
use crate::plan::limits::check_majority;
use crate::plan::node_actions::new_machines;
use crate::plan::{Approval, Approved, Diff, PlanInputs, Proposal, Roll, decisions, diff_of, guard};
use crate::rollout::{Desired, Stage, StagePurpose, finished, stages};

pub(super) async fn converge(run: &mut Run<'_>, mut request: Request) -> Result<Converged> {
    let mut inputs = read_inputs(run, &mut request).await?;
    prices::start_for_plan(run, &inputs).await?;
    let is_unattended = request.mode == Mode::Apply && run.invocation.frontend.consent() != Consent::Askable;
    // The user's own files may import what exists, and so have something to lose even in a first run.
    let has_own_files = inputs.stack() == Stack::Cluster && run.invocation.own_folder().is_some();
    if inputs.recorded.is_none() && is_unattended && !has_own_files {
        return create_unplanned(run, &request, inputs).await;
    }
    let Planned { proposal, shown, first, mut roll } = plan(run, &request, &mut inputs).await?;
    let permitted = &request.options.allow_destroy;
    guard::idle_permits(&proposal.diff, permitted)
        .into_iter()
        .for_each(|(notice, hint)| run.invocation.advise(notice, hint));
    let is_reviewed = saved_plan::save_or_compare(run, &request, &inputs, &proposal)?;
    let about_policies = enforcer::open_decision(run, &mut inputs, request.mode).await?;
    let about_rivals = new_addons::open_decisions(run, &mut inputs, request.mode).await?;
    if request.mode == Mode::Check {
        if request.operation == Operation::Create {
            run.addons.fetch(&inputs.kubernetes.due_addons).await?;
            new_addons::leave_out_missing(run, &mut inputs.kubernetes);
        }
        return Ok(Converged { proposal, applied: false, state: inputs.state });
    }
    if proposal.diff.is_empty() {
        // Only what cctl alone acts on may be new, or a killed run may have got through.
        run.engine.leave_draft(&inputs.goal, &inputs.moves)?;
        if inputs.edits_state() {
            edit_state(run, &inputs, &inputs.goal).await?;
            inputs.state = run.engine.state(inputs.stack()).await?;
        }
        finish(run, &request, &inputs, inputs.goal.clone()).await?;
        run.keep_result(inputs.stack(), inputs.operation, &inputs.state);
        return Ok(Converged { proposal, applied: false, state: inputs.state });
    }

    if let Some(known) = inputs.earlier_kubernetes().filter(|_| !inputs.is_restore()) {
        check_majority(inputs.target, known, &first.plan)?;
    }
    let about_addons = about_policies.into_iter().chain(about_rivals);
    decisions::check_none_is_open(inputs.settings.open_decision().into_iter().chain(about_addons))?;
    let mut approval = Approval::new(&inputs, &shown, &proposal.diff, permitted)?;
    let approved = approval.approve_first(first, roll.as_ref().map(|(scope, _)| scope))?;
    if !is_reviewed {
        run.invocation.confirm(Question::Apply(&proposal)).await?;
    }
    prepare(run, &mut inputs, &proposal.diff).await?;
    if let Some((scope, _)) = &mut roll {
        scope.is_side_by_side = preflight::has_room_side_by_side(run, &request, scope).await?;
    }
    if let Some(record) = inputs.goal.kubernetes_mut() {
        new_machines(inputs.target, approved.plan()).iter().for_each(|node| record.forget(node));
        if let Some((scope, stage)) = &mut roll {
            stages::open(scope, stage, record.clone());
        }
    }
    let entry = roll
        .as_ref()
        .map_or_else(|| inputs.goal.clone(), |(_, stage)| inputs.goal.with_cluster(stage.clone()));
    run.back_up(inputs.stack(), request.operation).await?;
    begin(run, &request, entry.clone()).await?;
    let changes_only_settings = roll.is_none()
        && inputs.kubernetes.changes.is_empty()
        && proposal.diff.objects.is_empty()
        && !proposal.diff.concerns_machines();
    match apply(run, &request, &inputs, &entry, approval, approved, roll).await {
        Err(error) if error.code() == Code::SettingsRejected && changes_only_settings => {
            finish_without_settings(run, &request, &inputs).await.and(Err(error))
        }
        outcome => conclude(run, &inputs, proposal, outcome).await,
    }
}

/// Nothing is left to do once the nodes have their old settings back, so the old config has an empty plan.
async fn finish_without_settings(run: &mut Run<'_>, request: &Request, inputs: &PlanInputs) -> Result<()> {
    let mut entry = run.record().cluster_entry()?.clone();
    entry.kubernetes_mut().into_iter().for_each(|record| record.is_settled = true);
    finish(run, request, inputs, entry).await?;
    let state = run.engine.state(Stack::Cluster).await?;
    run.keep_result(Stack::Cluster, inputs.operation, &state);
    Ok(())
}

/// With nothing to destroy or adopt, and nobody to show a plan to, one engine call does.
async fn create_unplanned(run: &mut Run<'_>, request: &Request, mut inputs: PlanInputs) -> Result<Converged> {
    let proposal = propose(run, &inputs, diff_of(&inputs, &Plan::default(), &[], None));
    run.invocation.confirm(Question::Apply(&proposal)).await?;
    inputs.goal.providers = run.engine.init(&inputs.goal, &[]).await?;
    prepare(run, &mut inputs, &proposal.diff).await?;
    begin(run, request, inputs.goal.clone()).await?;
    let create = async {
        run.invocation.begin(RunPhase::Infrastructure);
        run.invocation.step("Creating");
        run.records.check_lock().await?;
        run.engine.create(inputs.stack()).await?;
        roll_out_and_finish(run, request, &inputs, None).await
    };
    let outcome = create.await;
    conclude(run, &inputs, proposal, outcome).await
}

/// Fetches what the run will need, and finds out all that could stop it, before anything is changed.
async fn prepare(run: &mut Run<'_>, inputs: &mut PlanInputs, diff: &Diff) -> Result<()> {
    let Some(cluster) = inputs.goal.inputs.cluster() else { return Ok(()) };
    if let Some(record) = cluster.kubernetes.as_ref().filter(|_| diff.concerns_nodes()) {
        record.check_verified()?;
        run.clusters.check_login(cluster)?;
        inputs.kubernetes.late_addons = run.addons.fetch(&inputs.kubernetes.due_addons).await?;
        new_addons::leave_out_missing(run, &mut inputs.kubernetes);
        let excused = match record.is_settled && cluster.has_pod_network() {
            true => unready_nodes(run, inputs, diff).await?,
            false => record.excused.clone(),
        };
        if let Some(record) = inputs.goal.kubernetes_mut() {
            (record.excused, record.is_settled) = (excused, false);
        }
    }
    let (invocation, identity) = (run.invocation, &inputs.goal.identity);
    let (cloud, place) =
        (run.cloud_of(Stack::Cluster, identity).await?, invocation.place(Stack::Cluster, identity)?);
    dns::check_again(run, cloud.as_ref(), inputs).await?;
    let progress = |transfer: Transfer| invocation.frontend.event(Event::Transfer(transfer));
    invocation
        .unless_stopped(cloud.prepare(
            &inputs.goal.cluster()?.inputs(identity, &place),
            &inputs.state,
            &progress,
        ))
        .await
}

/// Those that are not Ready now, unless the plan may be what mends them.
async fn unready_nodes(run: &Run<'_>, inputs: &PlanInputs, diff: &Diff) -> Result<BTreeSet<Ipv4Addr>> {
    use cctl_kubernetes::Error::{ApiDown, Unreachable};
    run.invocation.step("Asking Kubernetes for its nodes");
    let cluster = run.running_cluster(inputs)?;
    let mut nodes = match cluster.look(false).await {
        Err(Error::Kubernetes(error @ (Unreachable { .. } | ApiDown(_)))) => {
            run.invocation
                .notice(format!("the cluster does not answer now, and this run will wait for it: {error}"));
            return Ok(BTreeSet::new());
        }
        view => view?.nodes,
    };
    let may_be_mended =
        |node: &NodeView| node.group.as_ref().is_some_and(|group| diff.starts_machines_of(group));
    nodes.retain(|_, node| !node.is_ready && !may_be_mended(node));
    for node in nodes.values() {
        run.invocation.notice(format!("{} is not ready now, so this run does not wait for it", node.name));
    }
    Ok(nodes.into_keys().collect())
}

/// Makes the uid and the operation durable, before the first change.
async fn begin(run: &mut Run<'_>, request: &Request, entry: StackRecord) -> Result<()> {
    request.new_ca.iter().try_for_each(|ca| run.files.keep_ca(ca))?;
    let creating = entry.unfinished.filter(|operation| *operation == Operation::Create);
    save(run, request, StackRecord { unfinished: creating.or(Some(request.operation)), ..entry }).await
}

/// `entry` is the goal, or a roll's first stage.
async fn apply(
    run: &mut Run<'_>,
    request: &Request,
    inputs: &PlanInputs,
    entry: &StackRecord,
    approval: Approval,
    approved: Approved,
    roll: Option<(Roll, ClusterRecord)>,
) -> Result<()> {
    run.invocation.begin(RunPhase::Infrastructure);
    let stage = roll.as_ref().map(|(scope, stage)| (scope, stage));
    let approved = leave_draft(run, inputs, entry, approved, stage).await?;
    if let Some(zone) = entry.inputs.cluster().and_then(|cluster| cluster.pins.nat_zone()) {
        let cloud = run.cloud_of(Stack::Cluster, &entry.identity).await?;
        run.records.check_lock().await?;
        run.invocation.unless_stopped(cloud.route_through(&entry.identity, zone)).await?;
    }
    let Some((scope, record)) = roll else {
        apply_plan(run, inputs.stack(), approved).await?;
        return roll_out_and_finish(run, request, inputs, None).await;
    };
    let first = Stage { record, purpose: StagePurpose::First, replace: Vec::new() };
    roll_out_and_finish(run, request, inputs, Some((&scope, approval, first, approved))).await
}

/// Makes the real module and its state fit a plan of the draft. Returns the plan that can be applied there.
pub(super) async fn leave_draft(
    run: &mut Run<'_>,
    inputs: &PlanInputs,
    entry: &StackRecord,
    approved: Approved,
    stage: Option<(&Roll, &ClusterRecord)>,
) -> Result<Approved> {
    run.engine.leave_draft(entry, &inputs.moves)?;
    if !inputs.edits_state() {
        return Ok(approved);
    }
    edit_state(run, inputs, entry).await?;
    // The plan that was shown belongs to the draft's copy of the state.
    run.invocation.step("Planning");
    Approval::approve_repeat(&approved, plan_stage(run, inputs, stage).await?)
}

pub(super) async fn apply_plan(run: &mut Run<'_>, stack: Stack, approved: Approved) -> Result<()> {
    if approved.plan().is_empty() {
        return Ok(());
    }
    run.invocation.step("Applying");
    run.records.check_lock().await?;
    run.engine.apply(stack, approved).await
}

async fn edit_state(run: &mut Run<'_>, inputs: &PlanInputs, entry: &StackRecord) -> Result<()> {
    let stack = inputs.stack();
    run.engine.init(entry, &inputs.moves).await?;
    if !inputs.adoption.superseded.is_empty() {
        run.records.check_lock().await?;
        run.engine.forget(stack, &inputs.adoption.superseded).await?;
    }
    for migration in &inputs.migrations {
        run.invocation.step(format!("Migrating the state: {}", migration.display_name));
        run.records.check_lock().await?;
        run.engine.migrate(stack, migration).await?;
        let mut entry = run.record().stack(stack).cloned();
        entry.iter_mut().for_each(|entry| entry.migrations.push(migration.name.to_owned()));
        run.save(stack, entry).await?;
    }
    Ok(())
}

async fn roll_out_and_finish(
    run: &mut Run<'_>,
    request: &Request,
    inputs: &PlanInputs,
    roll: Option<(&Roll, Approval, Stage, Approved)>,
) -> Result<()> {
    let is_unsettled =
        |goal: &&ClusterRecord| goal.kubernetes.as_ref().is_some_and(|record| !record.is_settled);
    let Some(goal) = inputs.goal.inputs.cluster().filter(|goal| roll.is_some() || is_unsettled(goal)) else {
        return finish(run, request, inputs, inputs.goal.clone()).await;
    };
    let desired = Desired {
        goal,
        roll: roll.as_ref().map(|(scope, ..)| *scope),
        is_restore: inputs.is_restore(),
        is_new: !inputs.goal.was_created && !inputs.is_restore() && roll.is_none(),
        nodes: &inputs.nodes,
        addons: &inputs.kubernetes,
        permitted: &request.options.allow_destroy,
    };
    let (approval, first) = roll.map(|(_, approval, stage, approved)| (approval, (stage, approved))).unzip();
    roll_out(run, &desired, approval, first, request.restore.as_ref()).await?;
    let settled = finished(&desired, run.record().cluster_entry()?.cluster()?);
    finish(run, request, inputs, inputs.goal.with_cluster(settled)).await
}

pub(super) async fn finish(
    run: &mut Run<'_>,
    request: &Request,
    inputs: &PlanInputs,
    entry: StackRecord,
) -> Result<()> {
    // The user's own files may have been left out of an attachment, and come back with the next run.
    let has_lost_state = request.operation == Operation::Attach;
    let mut entry = StackRecord { was_created: true, unfinished: None, has_lost_state, ..entry };
    entry.retired_tags.clear();
    entry.migrations.extend(inputs.migrations.iter().map(|migration| migration.name.to_owned()));
    save(run, request, entry).await
}

async fn save(run: &mut Run<'_>, request: &Request, entry: StackRecord) -> Result<()> {
    request.new_key.iter().try_for_each(|key| run.files.keep_ssh_key(key))?;
    run.save(entry.inputs.stack(), Some(StackRecord { template_version: cctl_templates::VERSION, ..entry }))
        .await
}

async fn conclude(
    run: &mut Run<'_>,
    inputs: &PlanInputs,
    proposal: Proposal,
    outcome: Result<()>,
) -> Result<Converged> {
    match outcome {
        Ok(()) => {
            let state = run.engine.state(inputs.stack()).await?;
            run.keep_result(inputs.stack(), inputs.operation, &state);
            Ok(Converged { proposal, applied: true, state })
        }
        Err(error) => Err(run.unfinished(inputs.stack(), inputs.operation, error).await),
    }
}
