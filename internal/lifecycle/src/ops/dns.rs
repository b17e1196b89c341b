//! Keeping the engine away from every DNS record but the cluster's own.

use cctl_cloud::dns::{Name, is_record};
use cctl_cloud::{Cloud, Found, Identity, Removal, Stack};
use cctl_engine::State;
use cctl_error::Code;

use crate::exec::Run;
use crate::invocation::{Event, Removals};
use crate::model::{Error, Result, StackRecord};
use crate::plan::PlanInputs;
use crate::plan::adoption::Adoption;
use crate::plan::dns::{DnsView, Lookup};

fn name_of(entry: &StackRecord) -> Option<Name> {
    entry.inputs.cluster().and_then(|cluster| Name::of(&cluster.config, &cluster.pins))
}

/// Reads the names that are in the state, on record or wanted. Without any, it asks the cloud nothing.
async fn look(
    run: &Run<'_>,
    cloud: &dyn Cloud,
    identity: &Identity,
    state: &State,
    wanted: Option<&Name>,
) -> Result<DnsView> {
    let Some(dns) = cloud.dns() else { return Ok(DnsView::default()) };
    let recorded = run.record().cluster.as_ref().filter(|entry| entry.identity == *identity);
    let (on_record, mut names) = (recorded.and_then(name_of), Vec::new());
    for resource in state.resources.iter().filter(|resource| is_record(&resource.address)) {
        let ((zone_id, targets), host) = (dns.stored(resource)?, resource.address.key().unwrap_or_default());
        names.push((Name { zone_id, host: host.to_owned() }, Some((resource.address.clone(), targets))));
    }
    for name in on_record.iter().chain(wanted) {
        if names.iter().all(|(known, _)| known != name) {
            names.push((name.clone(), None));
        }
    }
    let mut view = DnsView::default();
    for (name, stored) in names {
        let records = run.invocation.unless_stopped(dns.records(&name)).await?;
        view.lookups.push(Lookup { is_on_record: on_record.as_ref() == Some(&name), name, records, stored });
    }
    if let Some(entry) = recorded.filter(|_| view.lookups.iter().any(Lookup::needs_endpoint)) {
        view.endpoint =
            run.invocation.unless_stopped(cloud.inspect(identity, &entry.cluster()?.config)).await?.endpoint;
    }
    Ok(view)
}

/// What the state must gain and lose before the goal is planned. It refuses a name that is someone else's.
pub(super) async fn adoption(
    run: &Run<'_>,
    cloud: &dyn Cloud,
    goal: &StackRecord,
    state: &State,
) -> Result<Adoption> {
    let wanted = name_of(goal);
    let view = look(run, cloud, &goal.identity, state, wanted.as_ref()).await?;
    let adoption = view.adoption(wanted.as_ref())?;
    report_taken_over(run, &view);
    Ok(adoption)
}

/// Looks once more, since a plan may have waited long for its approval.
pub(super) async fn check_again(run: &Run<'_>, cloud: &dyn Cloud, inputs: &PlanInputs) -> Result<()> {
    let wanted = name_of(&inputs.goal);
    let view = look(run, cloud, &inputs.goal.identity, &inputs.state, wanted.as_ref()).await?;
    let adoption = view.adoption(wanted.as_ref())?;
    match adoption.superseded.iter().find(|address| !inputs.adoption.superseded.contains(address)) {
        None => Ok(()),
        Some(address) => Err(Error::new(
            Code::UnapprovedChange,
            format!("{address} has been changed since the plan was made"),
            "run the command again to see the new plan",
        )),
    }
}

/// The cluster's own record, if the state lacks it.
pub(super) async fn unrecorded(
    run: &Run<'_>,
    cloud: &dyn Cloud,
    identity: &Identity,
    state: &State,
) -> Result<Vec<Found>> {
    let view = look(run, cloud, identity, state, None).await?;
    let own = view.lookups.iter().filter(|lookup| lookup.stored.is_none() && view.own(lookup).is_some());
    Ok(own.map(|lookup| found(&lookup.name)).collect())
}

/// Deletes the cluster's own records, and takes all out of the state. It goes before the rest of a removal, since
/// only the load balancer shows whose a record is. Returns those that the state lacked.
pub(super) async fn remove(
    run: &Run<'_>,
    cloud: &dyn Cloud,
    entry: &StackRecord,
    approved: &Removals,
) -> Result<Vec<Found>> {
    let has_record =
        name_of(entry).is_some() || approved.recorded.iter().any(|(address, _)| is_record(address));
    let Some(dns) = cloud.dns().filter(|_| has_record) else { return Ok(Vec::new()) };
    let view = look(run, cloud, &entry.identity, &run.engine.state(Stack::Cluster).await?, None).await?;
    report_taken_over(run, &view);
    let mut unrecorded = Vec::new();
    for (lookup, record) in view.lookups.iter().filter_map(|lookup| Some((lookup, view.own(lookup)?))) {
        run.records.check_lock().await?;
        run.invocation.unless_stopped(dns.delete_record(&lookup.name, record)).await?;
        unrecorded.extend(lookup.stored.is_none().then(|| found(&lookup.name)));
    }
    unrecorded.iter().for_each(|found| run.invocation.frontend.event(Event::Swept(found)));
    let stored = Vec::from_iter(view.lookups.into_iter().filter_map(|lookup| Some(lookup.stored?.0)));
    if !stored.is_empty() {
        run.records.check_lock().await?;
        run.engine.forget(Stack::Cluster, &stored).await?;
    }
    Ok(unrecorded)
}

fn found(name: &Name) -> Found {
    Found { kind: "DNS record", id: name.host.clone(), adoption: None, removal: Removal::Direct }
}

fn report_taken_over(run: &Run<'_>, view: &DnsView) {
    for (name, _) in view.taken_over() {
        run.invocation
            .notice(format!("{} no longer points at this cluster, so its record is left alone", name.host));
    }
}
