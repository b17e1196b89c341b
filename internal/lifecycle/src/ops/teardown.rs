//! Removing a stack: what its state holds, and then all else that has its ownership tag.

use std::time::Duration;

use cctl_cloud::{Cloud, ClusterOutputs, Found, Identity, Removal, Stack};
use cctl_engine::{Additions, Address, State};
use cctl_error::ErrorKind;

use super::dns;
use crate::exec::Run;
use crate::exec::sweep::Sweep;
use crate::invocation::Removals;
use crate::model::{ClusterRecord, Error, Operation, Result, StackRecord};
use crate::plan::adoption::unrecorded;

const DESTROY_ATTEMPTS: usize = 3;

#[derive(Debug)]
pub struct Removed {
    pub identity: Identity,
    /// How many resources the state held.
    pub recorded: usize,
    pub unrecorded: Vec<Found>,
    pub kept_volumes: Vec<Found>,
}

/// What removing a stack would take with it.
pub(super) async fn survey(
    run: &mut Run<'_>,
    stack: Stack,
    identity: &Identity,
    state: &State,
    delete_volumes: bool,
) -> Result<Removals> {
    run.invocation.step("Looking for all that has the ownership tag");
    let resources = run.invocation.target(&identity.target)?.resources;
    let found = run.find(stack, identity).await?;
    let others = unrecorded(&found, state, &|resource| resources.cloud_id(resource));
    let others = others.filter(|found| found.removal != Removal::Indirect).cloned();
    let (volumes, unrecorded): (_, Vec<_>) = others.partition(|found| found.removal == Removal::OnRequest);
    let cloud = run.cloud_of(stack, identity).await?;
    let unrecorded = [dns::unrecorded(run, cloud.as_ref(), identity, state).await?, unrecorded].concat();
    let recorded =
        state.resources.iter().map(|resource| (resource.address.clone(), resources.part(&resource.address)));
    Ok(Removals {
        stack,
        identity: identity.clone(),
        recorded: recorded.collect(),
        unrecorded,
        volumes,
        delete_volumes,
    })
}

/// Removes a stack. Its folder and its record go only once nothing else is left.
pub(super) async fn tear_down(run: &mut Run<'_>, entry: StackRecord, approved: &Removals) -> Result<Removed> {
    let stack = approved.stack;
    // A fault in the user's own files must show before the removal is on record.
    let own = Additions::of(&run.engine.source(&entry, &[])?).addresses;
    let is_recorded = |own: &&Address| approved.recorded.iter().any(|(address, _)| address.is_within(own));
    let missing: Vec<_> = own.iter().filter(|own| !is_recorded(own)).map(Address::as_str).collect();
    if entry.may_lack_resources(approved.recorded.len())
        && entry.unfinished != Some(Operation::Terminate)
        && !missing.is_empty()
    {
        run.invocation.notice(format!(
            "the state was lost, and lacks these resources of your own files, so remove them yourself if they exist: {}",
            missing.join(", ")
        ));
    }
    run.back_up(stack, Operation::Terminate).await?;
    // The removal runs on this cctl's templates, so an older one must keep out from here on.
    let (unfinished, template_version) = (Some(Operation::Terminate), cctl_templates::VERSION);
    run.save(stack, Some(StackRecord { unfinished, template_version, ..entry.clone() })).await?;
    let removal = async {
        if entry.inputs.cluster().is_some_and(ClusterRecord::is_initialized) {
            release_load_balancers(run, &entry).await?;
        }
        remove_all(run, Some(&entry), approved).await
    };
    let removed = match removal.await {
        Ok(removed) => removed,
        Err(error) => return Err(run.unfinished(stack, Operation::Terminate, error).await),
    };
    run.files.remove_stack(stack, &entry.identity)?;
    let forget = |record: &mut crate::model::Record| {
        if stack == Stack::Cluster {
            record.kept_volumes = record.volume_owners();
        }
        *record.stack_mut(stack) = None;
        record.kept_volumes.extend((!removed.kept_volumes.is_empty()).then_some(entry.identity));
    };
    run.records.update(forget).await?;
    Ok(removed)
}

/// Without an entry there is no state, and only the sweep is left to do.
pub(super) async fn remove_all(
    run: &mut Run<'_>,
    entry: Option<&StackRecord>,
    approved: &Removals,
) -> Result<Removed> {
    let cloud = run.cloud_of(approved.stack, &approved.identity).await?;
    let (has_state, mut unrecorded) = (entry.is_some() && !approved.recorded.is_empty(), Vec::new());
    if let Some(entry) = entry {
        if has_state {
            run.engine.init(entry, &[]).await?;
        }
        unrecorded = dns::remove(run, cloud.as_ref(), entry, approved).await?;
    }
    let mut sweep = Sweep::new(run, cloud.as_ref(), approved);
    if has_state {
        destroy(run, cloud.as_ref(), approved, &mut sweep).await?;
    }
    run.invocation.step("Making sure that nothing is left");
    let kept_volumes = sweep.finish().await?;
    let (identity, recorded) = (approved.identity.clone(), approved.recorded.len());
    unrecorded.extend(sweep.removed);
    Ok(Removed { identity, recorded, unrecorded, kept_volumes })
}

/// Whatever goes wrong here, the sweep removes the load balancers, though it cannot tidy up after them
/// as their controller does.
async fn release_load_balancers(run: &Run<'_>, entry: &StackRecord) -> Result<()> {
    let state = run.engine.state(Stack::Cluster).await?;
    // Without its outputs, an earlier removal has got past this already.
    if ClusterOutputs::read(&state).is_none() {
        return Ok(());
    }
    run.invocation.step("Having Kubernetes release its load balancers");
    run.records.check_lock().await?;
    let release =
        async { run.clusters.connect(entry, &state, Duration::ZERO)?.release_load_balancers().await };
    match release.await {
        Err(error) if error.kind() != ErrorKind::Interrupted => {
            run.invocation.notice(format!(
                "going on without Kubernetes, whose load balancers are found by their ownership tag: {error}"
            ));
            Ok(())
        }
        outcome => outcome,
    }
}

async fn destroy(run: &Run<'_>, cloud: &dyn Cloud, approved: &Removals, sweep: &mut Sweep<'_>) -> Result<()> {
    let (stack, resources) = (approved.stack, run.invocation.target(&approved.identity.target)?.resources);
    let id = |resource: &_| resources.cloud_id(resource);
    let mut attempt = 0;
    loop {
        attempt += 1;
        run.invocation.step("Removing");
        let (state, swept) = (run.engine.state(stack).await?, sweep.removed.len());
        run.records.check_lock().await?;
        run.invocation.unless_stopped(cloud.remove_unreadable(&state)).await?;
        let destroyed = tokio::select! {
            biased;
            destroyed = run.engine.destroy(stack) => destroyed,
            never = sweep.beside(&state, &id) => match never {},
        };
        match destroyed {
            Err(Error::Engine(cctl_engine::Error::Failed(failure)))
                if attempt < DESTROY_ATTEMPTS
                    && run.files.unsaved_state(stack).is_none()
                    && (sweep.removed.len() > swept
                        || failure.diagnostics.iter().all(|error| resources.is_transient(&error.text()))) =>
            {
                run.invocation.notice(format!("trying again after: {}", failure.diagnostics[0].summary));
                sweep.catch_up(&state, &id).await?;
            }
            other => return other,
        }
    }
}
