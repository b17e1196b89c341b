//! All that an operation works with while it holds the lock.

use std::sync::Arc;

use async_trait::async_trait;
use cctl_cloud::{Cloud, Found, Identity, Place, Session, Stack, Target};
use cctl_engine::State;
use cctl_error::Code;

use super::{Addons, ClusterAccess, ClusterConnection, Engine, LocalFiles, find};
use crate::invocation::{Event, Invocation};
use crate::model::{Error, Operation, Record, Result, StackRecord, Unfinished};
use crate::plan::PlanInputs;
use crate::state::{Clock, RecordStore, masking};

pub struct Run<'a> {
    pub invocation: &'a Invocation,
    pub records: &'a mut RecordStore,
    pub engine: &'a mut dyn Engine,
    pub clouds: CloudAccess<'a>,
    pub clusters: &'a dyn ClusterAccess,
    pub addons: &'a mut dyn Addons,
    pub files: &'a dyn LocalFiles,
    pub clock: Arc<dyn Clock>,
}

#[async_trait(?Send)]
pub trait CloudConnector {
    async fn connect(&self, target: &'static Target, place: &Place) -> cctl_cloud::Result<Box<dyn Cloud>>;
}

/// Connects with the credentials in the environment.
pub(crate) struct TargetConnector(pub Session);

#[async_trait(?Send)]
impl CloudConnector for TargetConnector {
    async fn connect(&self, target: &'static Target, place: &Place) -> cctl_cloud::Result<Box<dyn Cloud>> {
        target.connector.connect(place, &self.0).await
    }
}

/// The connection to the cloud, which is made when it is first needed.
pub struct CloudAccess<'a> {
    invocation: &'a Invocation,
    connector: &'a dyn CloudConnector,
    /// With the target's name and the place that it was made for.
    current: Option<(Arc<dyn Cloud>, &'static str, Place)>,
}

impl<'a> CloudAccess<'a> {
    pub fn new(invocation: &'a Invocation, connector: &'a dyn CloudConnector) -> Self {
        Self { invocation, connector, current: None }
    }

    /// Connects to a region with whatever credentials there are.
    pub(crate) async fn connect(&mut self, target: &'static Target, place: &Place) -> Result<Arc<dyn Cloud>> {
        match &self.current {
            Some((cloud, name, connected)) if (*name, connected) == (target.name(), place) => {
                Ok(cloud.clone())
            }
            _ => {
                self.invocation.frontend.event(Event::Connecting(target));
                let cloud = self.invocation.unless_stopped(self.connector.connect(target, place)).await?;
                Ok(self.current.insert((cloud.into(), target.name(), place.clone())).0.clone())
            }
        }
    }

    /// Connects to where a stack lives, and refuses the credentials of another account.
    pub(crate) async fn connect_to(&mut self, stack: Stack, identity: &Identity) -> Result<Arc<dyn Cloud>> {
        let (target, place) =
            (self.invocation.target(&identity.target)?, self.invocation.place(stack, identity)?);
        let cloud = self.connect(target, &place).await?;
        check_account(cloud.as_ref(), identity).map(|()| cloud)
    }
}

impl<'a> Run<'a> {
    pub(crate) fn record(&self) -> &Record {
        self.records.record()
    }

    /// Connects to the cluster as it runs before a plan is applied.
    pub(crate) fn running_cluster(&self, inputs: &PlanInputs) -> Result<Box<dyn ClusterConnection + 'a>> {
        self.clusters.connect(self.record().cluster_entry()?, &inputs.state, inputs.nodes.time_limit)
    }

    /// Stores a stack's entry in the record, or drops it.
    pub(crate) async fn save(&mut self, stack: Stack, entry: Option<StackRecord>) -> Result<()> {
        self.files.remember_location()?;
        self.records.save_stack(stack, entry).await
    }

    /// Backs a stack up, if it is on record.
    pub(crate) async fn back_up(&self, stack: Stack, before: Operation) -> Result<()> {
        match self.record().stack(stack) {
            Some(entry) => self.files.back_up(entry, before).await,
            None => Ok(()),
        }
    }

    /// Ends an operation that has changed, or confirmed, this state.
    pub(crate) fn keep_result(&self, stack: Stack, after: Operation, state: &State) {
        let Some(entry) = self.record().stack(stack) else { return };
        masking::learn(entry, state, &self.invocation.session.secrets);
        if let Err(error) = self.files.back_up_result(entry, after, state) {
            self.invocation.notice(format!("the new state has no backup: {error}"));
        }
    }

    /// The cloud in which a stack lives. The engine has the same credentials from then on.
    pub(crate) async fn cloud_of(&mut self, stack: Stack, identity: &Identity) -> Result<Arc<dyn Cloud>> {
        let cloud = self.clouds.connect_to(stack, identity).await?;
        self.engine.set_credentials(cloud.engine_variables());
        Ok(cloud)
    }

    /// All that has a stack's ownership tag.
    pub(crate) async fn find(&mut self, stack: Stack, identity: &Identity) -> Result<Vec<Found>> {
        let cloud = self.cloud_of(stack, identity).await?;
        // Anyone's resource that is deleted just now can fail a listing that takes several calls.
        match self.invocation.unless_stopped(find::all(cloud.as_ref(), self.record(), stack, identity)).await
        {
            Err(Error::Cloud(error)) if error.is_transient() => {
                self.invocation
                    .unless_stopped(find::all(cloud.as_ref(), self.record(), stack, identity))
                    .await
            }
            found => found,
        }
    }

    /// Refuses a state that holds resources of which the record knows nothing.
    pub(crate) fn check_unused(&self, stack: Stack, state: &State) -> Result<()> {
        match state.resources.len() {
            0 => Ok(()),
            count => Err(Error::new(
                Code::StateConflict,
                format!(
                    "the {} state in {} holds {count} resources, and has no record",
                    stack.name(),
                    self.records.location()
                ),
                cctl_error::Hint::cli(
                    "if it is this workspace's, see `cctl state backups` and `cctl state restore`; if not, keep the state elsewhere",
                ),
            )),
        }
    }

    /// Puts in order what a failed operation left, and adds to its error what exists now.
    pub(crate) async fn unfinished(&mut self, stack: Stack, operation: Operation, cause: Error) -> Error {
        // Whatever fails here is done again at the start of the next run.
        let _ = self.files.repair(self.records, stack).await;
        let (state, unsaved_state) = (self.engine.state(stack).await.ok(), self.files.unsaved_state(stack));
        if let Some(state) = state.as_ref().filter(|_| unsaved_state.is_none()) {
            self.keep_result(stack, operation, state);
        }
        Error::Unfinished(Box::new(Unfinished {
            cause,
            operation,
            stack,
            existing: state
                .map(|state| state.resources.into_iter().map(|resource| resource.address).collect()),
            in_doubt: self.engine.take_in_doubt(),
            unsaved_state,
            rolled_back: false,
        }))
    }
}

/// Refuses the credentials of any other account than a stack's.
pub(crate) fn check_account(cloud: &dyn Cloud, identity: &Identity) -> Result<()> {
    let (given, own) = (cloud.account(), &identity.account);
    if given == own {
        return Ok(());
    }
    let message =
        format!("{} lives in the account {own}, and these credentials are for {given}", identity.full_name());
    Err(Error::new(Code::WrongAccount, message, format!("use credentials for {own}")))
}
