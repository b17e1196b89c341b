//! `cctl import`: adopting a resource that exists, as a part of an upgrade.

use cctl_cloud::Stack;
use cctl_engine::{Action, Address, Import, State, Versions};
use cctl_error::{Code, Hint};

use super::converge::converge;
use super::desired::cluster_request;
use super::iam::iam_request;
use super::locked::{Subject, locked};
use super::request::Request;
use super::{ApplyOptions, Converged, Mode};
use crate::exec::{DraftRequest, PlanRequest, Run};
use crate::invocation::Invocation;
use crate::model::{Error, Operation, Result, StackRecord};
use crate::plan::NodeOptions;
use crate::plan::adoption::Adoption;

pub async fn import(
    invocation: &Invocation,
    stack: Stack,
    import: Import,
    mode: Mode,
    options: ApplyOptions,
    nodes: NodeOptions,
) -> Result<Converged> {
    if invocation.is_blank() {
        return Err(Error::stack_missing(stack));
    }
    locked(invocation, Subject { command: "cctl import", stack: Some(stack), mode }, async |run, _| {
        let entry = run.record().upgradable(stack)?.clone();
        let adoption = adopt(run, &entry, import).await?;
        let request = match stack {
            Stack::Cluster => cluster_request(run, Operation::Upgrade, mode, options, nodes).await?,
            Stack::Iam => iam_request(run, entry, Operation::Upgrade, mode, options),
        };
        converge(run, Request { adoption, ..request }).await
    })
    .await
}

async fn adopt(run: &mut Run<'_>, entry: &StackRecord, import: Import) -> Result<Adoption> {
    let Import { address, id } = &import;
    let state = run.engine.state(entry.inputs.stack()).await?;
    let resources = run.invocation.target(&entry.identity.target)?.resources;
    let mut alike = state.resources.iter().filter(|resource| resource.address.kind() == address.kind());
    if let Some(known) = alike.find(|resource| resource.id() == id || resources.cloud_id(resource) == *id) {
        let hint = match known.address == *address {
            true => "there is nothing to import",
            false => "`cctl state mv` gives it another address",
        };
        let message = format!("{id} is managed already, as {}", known.address);
        return Err(Error::new(Code::InvalidArguments, message, Hint::cli(hint)));
    }
    let superseded = match state.resource(address) {
        Some(other) if !is_gone(run, entry, &state, address).await? => {
            return Err(Error::new(
                Code::InvalidArguments,
                format!("{address} is managed already: it is {}, which still exists", other.id()),
                Hint::cli("name another address, or first give that resource another with `cctl state mv`"),
            ));
        }
        other => other.map(|gone| gone.address.clone()),
    };
    Ok(Adoption {
        imports: vec![import],
        superseded: superseded.into_iter().collect(),
        ..Adoption::default()
    })
}

/// Only the provider knows that of every kind of resource, so it takes a plan.
async fn is_gone(run: &mut Run<'_>, entry: &StackRecord, state: &State, address: &Address) -> Result<bool> {
    run.invocation.step(format!("Looking whether {address} still exists"));
    run.cloud_of(entry.inputs.stack(), &entry.identity).await?;
    let versions = Versions::Held(&entry.providers);
    let draft =
        DraftRequest { entry, moves: &[], recorded: None, state, versions, forget: &[], migrations: &[] };
    run.engine.open_draft(draft).await?;
    let request = PlanRequest { entry, moves: &[], imports: &[], replace: &[], needs_attributes: false };
    let changes = run.engine.plan(request).await?.plan.changes;
    Ok(changes.iter().any(|change| change.action == Action::Create && change.address == *address))
}
