//! One operation, from taking the lock to freeing it. Nothing changes before its checks pass.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Instant;

use cctl_cloud::{Cloud, Found, Identity, Place, Stack, Target};
use cctl_engine::{Address, Engine, State};

use crate::local_lock::LocalLock;
use crate::record::{EngineRecord, Record};
use crate::store::Store;
use crate::{Error, Event, Kind, Lifecycle, Mode, Operation, Result, StackRecord, Unfinished};

pub(crate) struct Run<'a> {
    pub lifecycle: &'a Lifecycle,
    pub engine: Engine,
    pub store: Store,
    pub record: Record,
    pub lock: LocalLock,
    pub deadline: Instant,
    /// With the target's name and the place that it was connected for.
    cloud: Option<(Box<dyn Cloud>, &'static str, Place)>,
    /// What the engine has begun to change, and not yet reported on.
    in_flight: Mutex<BTreeSet<Address>>,
}

/// What a run is about.
pub(crate) struct Subject {
    pub command: &'static str,
    /// The stack whose account the credentials must be for. `None` if the run leaves the cloud alone.
    pub stack: Option<Stack>,
    pub mode: Mode,
}

impl Lifecycle {
    /// Runs an operation under the lock.
    pub(crate) async fn locked<T>(
        &self,
        subject: Subject,
        operation: impl AsyncFnOnce(&mut Run) -> Result<T>,
    ) -> Result<T> {
        let mut run = Run::open(self, &subject).await?;
        let outcome = match run.lock(&subject).await {
            Ok(()) => operation(&mut run).await,
            Err(error) => Err(error),
        };
        let ended_badly =
            outcome.as_ref().is_err_and(|error| matches!(error.kind(), Kind::Failed | Kind::Interrupted));
        if run.store.unlock(ended_badly).await.is_err() {
            self.notice(format!(
                "the lock in {} could not be freed, and will expire by itself",
                run.store.location
            ));
        }
        outcome
    }

    /// Refuses a config that describes another cluster than the recorded one.
    pub(crate) fn check_config(&self, record: &Record) -> Result<()> {
        let (Some(config), Some(cluster)) = (&self.config, &record.cluster) else { return Ok(()) };
        let (identity, target) = (&cluster.identity, self.target(config.provider.name())?);
        let place = target.place(config);
        let pairs = [
            ("name", &identity.name, config.name.as_str()),
            ("target", &identity.target, target.name()),
            (target.profile().region.key, &identity.region, &place.region),
        ];
        match pairs.into_iter().find(|(_, recorded, configured)| recorded != configured) {
            None => Ok(()),
            Some((key, recorded, configured)) => Err(Error::refused(
                format!(
                    "the state is that of the cluster {}, whose {key} is {recorded}, and cctl.yaml says {configured}",
                    identity.full_name()
                ),
                format!(
                    "put the {key} back; for a second cluster, use a folder without this cctl-data, and a `state:` of its own"
                ),
            )),
        }
    }
}

impl<'a> Run<'a> {
    /// Takes the workspace's lock, and checks all that can be checked without writing to a backend.
    async fn open(lifecycle: &'a Lifecycle, subject: &Subject) -> Result<Self> {
        let deadline = Instant::now() + lifecycle.lock_timeout;
        let mut engine = lifecycle.find_engine().await?;
        lifecycle.workspace.create()?;
        let lock = LocalLock::acquire(lifecycle, subject.command, deadline).await?;
        engine.running_lock = Some(lock.running.clone());
        engine.log = lifecycle.log_level.map(|level| lifecycle.workspace.new_log(level)).transpose()?;
        let (store, entries) = Store::current(lifecycle, Some(&engine)).await?;
        let mut run = Self {
            lifecycle,
            engine,
            store,
            record: entries.record,
            lock,
            deadline,
            cloud: None,
            in_flight: Mutex::default(),
        };
        run.check(subject).await?;
        Ok(run)
    }

    async fn lock(&mut self, subject: &Subject) -> Result<()> {
        if let Some(entries) = self.store.lock(self.lifecycle, &self.lock, self.deadline).await? {
            // Another run may have changed the record while this one waited.
            if entries.record != self.record {
                self.record = entries.record;
                self.record.check_not_moved(None)?;
                self.check(subject).await?;
            }
            self.store.free_locks_of(self.lifecycle, &entries.ended_badly).await?;
        }
        if !self.record.is_empty() {
            self.store.location.remember(&self.lifecycle.workspace)?;
        }
        for stack in Stack::ALL {
            self.repair(stack).await?;
        }
        match self.pending_move() {
            Some(wanted) if subject.mode == Mode::Apply => self.relocate(wanted).await,
            _ => Ok(()),
        }
    }

    async fn check(&mut self, subject: &Subject) -> Result<()> {
        self.lifecycle.check_config(&self.record)?;
        if let Some(kubernetes) = self.record.kubernetes() {
            cctl_kubernetes::conceal(&kubernetes.credentials, &self.engine.secrets);
        }
        self.record.check_template_versions()?;
        self.engine = self.lifecycle.settle_engine(self.engine.clone(), &self.record).await?;
        match subject.stack.and_then(|stack| self.record.stack(stack)) {
            Some(recorded) => self.connect_to(recorded.inputs.stack(), &recorded.identity.clone()).await,
            None => Ok(()),
        }
    }

    /// Connects to a region with whatever credentials there are.
    pub async fn connect(&mut self, target: &'static dyn Target, place: &Place) -> Result<&dyn Cloud> {
        if self.cloud.as_ref().is_none_or(|(_, name, connected)| (*name, connected) != (target.name(), place))
        {
            self.lifecycle.frontend.event(Event::Connecting(target));
            let cloud = self.ask_cloud(target.connect(place, &self.engine.secrets)).await?;
            self.cloud = Some((cloud, target.name(), place.clone()));
            let variables = self.cloud().engine_variables().into_iter();
            self.engine.variables = variables.map(|(name, value)| (name.to_owned(), value)).collect();
        }
        Ok(self.cloud())
    }

    /// Connects to where a stack lives.
    pub async fn connect_to(&mut self, stack: Stack, identity: &Identity) -> Result<()> {
        self.connect(self.lifecycle.target(&identity.target)?, &self.lifecycle.place(stack, identity)?)
            .await?;
        self.check_account(identity)
    }

    pub fn check_account(&self, identity: &Identity) -> Result<()> {
        check_account(self.cloud(), identity)
    }

    pub fn cloud(&self) -> &dyn Cloud {
        self.cloud.as_ref().expect("a run connects before it asks the cloud").0.as_ref()
    }

    /// Asks the cloud, unless a stop is requested first.
    pub async fn ask_cloud<T>(&self, call: impl Future<Output = cctl_cloud::Result<T>>) -> Result<T> {
        Ok(self.lifecycle.stop.unless_requested(call).await??)
    }

    /// All that bears a stack's mark.
    pub async fn find(&self, stack: Stack, identity: &Identity) -> Result<Vec<Found>> {
        // Anyone's resource that is deleted just now can fail a listing that takes several calls.
        match self.ask_cloud(self.cloud().find(stack, identity)).await {
            Err(Error::Cloud(error)) if error.is_passing() => {
                self.ask_cloud(self.cloud().find(stack, identity)).await
            }
            found => found,
        }
    }

    /// A stack's state, whose secrets are masked from here on.
    pub async fn state(&self, stack: Stack) -> Result<State> {
        Ok(self.engine.state(&self.store.state_module(stack).await?).await?)
    }

    /// Stores a stack's entry in the record, or drops it.
    pub async fn save(&mut self, stack: Stack, entry: Option<StackRecord>) -> Result<()> {
        let binary = &self.engine.binary;
        let mut record = Record {
            engine: Some(EngineRecord { flavor: binary.flavor, version: binary.version.to_string() }),
            ..self.record.clone()
        };
        *record.stack_mut(stack) = entry;
        self.store.location.remember(&self.lifecycle.workspace)?;
        self.store.save(&record).await?;
        self.record = record;
        Ok(())
    }

    /// Passes the engine's events on.
    pub fn observe(&self, event: cctl_engine::Event) {
        use cctl_engine::Event::{Completed, Errored, Started};
        let mut in_flight = self.in_flight.lock().expect("not poisoned");
        match &event {
            Started { address, .. } => drop(in_flight.insert(address.clone())),
            // A stop cancels the provider's calls, which the cloud may have carried out all the same.
            Errored { .. } if self.lifecycle.stop.requested().is_some() => {}
            Completed { address, .. } | Errored { address, .. } => drop(in_flight.remove(address)),
            _ => {}
        }
        self.lifecycle.frontend.event(Event::Engine(event));
    }

    /// Puts in order what a failed operation left, and adds to its error what exists now.
    pub async fn unfinished(&mut self, stack: Stack, operation: Operation, cause: Error) -> Error {
        // Whatever fails here is done again at the start of the next run.
        let _ = self.repair(stack).await;
        let existing = self.state(stack).await.ok();
        let existing =
            existing.map(|state| state.resources.into_iter().map(|resource| resource.address).collect());
        let in_doubt =
            std::mem::take(&mut *self.in_flight.lock().expect("not poisoned")).into_iter().collect();
        let unsaved_state = Some(self.store.module(stack).errored_state_file()).filter(|path| path.exists());
        Error::Unfinished(Box::new(Unfinished {
            unsaved_state,
            cause,
            operation,
            stack,
            existing,
            in_doubt,
            rolled_back: false,
        }))
    }
}

/// Refuses the credentials of any other account than a stack's.
pub(crate) fn check_account(cloud: &dyn Cloud, identity: &Identity) -> Result<()> {
    let account = cloud.account();
    if account == identity.account {
        return Ok(());
    }
    Err(Error::refused(
        format!(
            "{} lives in the account {}, and these credentials are for {account}",
            identity.full_name(),
            identity.account
        ),
        format!("use credentials for {}", identity.account),
    ))
}
