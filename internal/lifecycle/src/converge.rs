//! Bringing a stack to what is wanted: a creation, its resumption and an upgrade are all this.

use cctl_cloud::{Lost, Stack, Target, Transfer};
use cctl_engine::{Action, Migration, Module, Plan, Planned, Source, State, pending_migrations};
use cctl_kubernetes::{Authority, Snapshot};

use crate::adoption::Adoption;
use crate::draft::Draft;
use crate::kubernetes::{Intent, keep_authority, restore_change};
use crate::run::Run;
use crate::ssh_key::NewKey;
use crate::{
    Approval, Consent, Diff, Error, Event, MigrationRun, NodeOptions, Operation, Proposal, Question, Result,
    StackRecord, guard,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Only show what would change.
    Check,
    Apply,
}

pub struct Converged {
    pub proposal: Proposal,
    pub applied: bool,
    pub state: State,
}

pub(crate) struct Goal {
    pub operation: Operation,
    pub mode: Mode,
    pub entry: StackRecord,
    pub new_key: Option<NewKey>,
    pub new_authority: Option<Authority>,
    pub approval: Approval,
    pub nodes: NodeOptions,
    /// What the control plane is to start from anew.
    pub restore: Option<Snapshot>,
    /// What the user wants adopted.
    pub adoption: Adoption,
}

impl Goal {
    pub fn new(operation: Operation, mode: Mode, entry: StackRecord, approval: Approval) -> Self {
        let (nodes, adoption) = Default::default();
        Self {
            operation,
            mode,
            entry,
            new_key: None,
            new_authority: None,
            approval,
            nodes,
            restore: None,
            adoption,
        }
    }
}

/// A goal, with all that is worked out from it before the engine runs.
struct Work {
    goal: Goal,
    stack: Stack,
    target: &'static dyn Target,
    source: Source,
    module: Module,
    state: State,
    migrations: Vec<&'static Migration>,
    adoption: Adoption,
    lost: Vec<Lost>,
    intent: Intent,
}

impl Work {
    /// Whether the state has to be edited before the plan holds.
    fn edits_state(&self) -> bool {
        !self.migrations.is_empty() || !self.adoption.superseded.is_empty()
    }
}

impl Run<'_> {
    pub async fn converge(&mut self, goal: Goal) -> Result<Converged> {
        let mut work = self.prepare(goal).await?;
        let is_first = self.record.stack(work.stack).is_none();
        if is_first && work.goal.mode == Mode::Apply && self.lifecycle.frontend.consent() != Consent::Askable
        {
            return self.create_unplanned(work).await;
        }

        let (draft, planned, migrations) = self.plan_draft(&work).await?;
        // For a first creation the stream says it all: everything is new.
        let plan = if is_first {
            planned.outline.clone()
        } else {
            self.engine.show(&draft.module, &planned).await?
        };
        let proposal = self.propose(&work, &plan, migrations);
        let is_reviewed = self.review(&work.goal, &work.source, &work.state, &proposal)?;
        if work.goal.mode == Mode::Check {
            return Ok(Converged { proposal, applied: false, state: work.state });
        }
        if proposal.diff.is_empty() {
            // Only what cctl alone acts on may be new, or a killed run may have got through.
            self.install(&work, &draft)?;
            self.finish(&work, work.goal.entry.clone()).await?;
            return Ok(Converged { proposal, applied: false, state: work.state });
        }

        if let Some(record) = self.record.kubernetes().filter(|_| work.goal.restore.is_none()) {
            proposal.diff.check_majority(record)?;
        }
        guard::check(&proposal.diff, &work.goal.approval.allow_destroy)?;
        if !is_reviewed {
            self.lifecycle.confirm(Question::Apply(&proposal)).await?;
        }
        self.fetch(&mut work, &proposal.diff).await?;
        self.back_up(work.stack, work.goal.operation).await?;
        self.begin(&work).await?;
        let applied = self.apply(&work, &draft, planned, &plan).await;
        self.conclude(&work, proposal, applied).await
    }

    async fn prepare(&self, goal: Goal) -> Result<Work> {
        let (stack, identity) = (goal.entry.inputs.stack(), &goal.entry.identity);
        let target = self.lifecycle.target(&identity.target)?;
        let state = self.state(stack).await?;
        let mut adoption = match self.record.stack(stack) {
            None => self.check_unused(stack, &state).map(|()| Adoption::default())?,
            Some(recorded) if recorded.unfinished.is_none() && !state.resources.is_empty() => {
                Adoption::default()
            }
            Some(_) => {
                self.lifecycle.step("Looking for what an earlier run did not record");
                Adoption::new(&self.find(stack, identity).await?, &state, &|resource| {
                    target.cloud_id(resource)
                })
            }
        };
        adoption.include(&goal.adoption);
        for duplicate in &adoption.duplicates {
            self.report_stray(stack, duplicate);
        }
        let lost = match stack {
            Stack::Cluster if !state.resources.is_empty() || !adoption.imports.is_empty() => {
                self.ask_cloud(self.cloud().lost(identity, &state)).await?
            }
            _ => Vec::new(),
        };
        let migrations = pending_migrations(target.migrations(stack), &goal.entry.migrations);
        let mut intent = match goal.entry.inputs.cluster() {
            Some(cluster) => {
                Intent::new(target, &self.lifecycle.workspace, cluster, self.record.kubernetes())?
            }
            None => Intent::default(),
        };
        intent.changes.extend(goal.restore.iter().map(restore_change));
        Ok(Work {
            intent,
            source: self.lifecycle.source(&goal.entry)?,
            module: self.store.module(stack),
            goal,
            stack,
            target,
            state,
            migrations,
            adoption,
            lost,
        })
    }

    /// With nothing to destroy or adopt, and nobody to show a plan to, one engine call does.
    async fn create_unplanned(&mut self, mut work: Work) -> Result<Converged> {
        let proposal = self.propose(&work, &Plan::default(), Vec::new());
        self.lifecycle.confirm(Question::Apply(&proposal)).await?;
        work.module.write(&work.source)?;
        self.init(&work.module).await?;
        self.fetch(&mut work, &proposal.diff).await?;
        self.begin(&work).await?;
        self.lifecycle.step("Creating");
        let applied = self.engine.apply_unplanned(&work.module, &|event| self.observe(event)).await;
        self.conclude(&work, proposal, applied.map_err(Error::from)).await
    }

    /// Fetches what the apply will need, before anything is changed.
    async fn fetch(&self, work: &mut Work, diff: &Diff) -> Result<()> {
        self.prepare_kubernetes(&mut work.intent, &mut work.goal.entry, diff, &work.state).await?;
        let StackRecord { identity, inputs, .. } = &work.goal.entry;
        let Some(cluster) = inputs.cluster() else { return Ok(()) };
        let (place, frontend) = (self.lifecycle.place(work.stack, identity)?, &self.lifecycle.frontend);
        let progress = |transfer: Transfer| frontend.event(Event::Transfer(transfer));
        self.ask_cloud(self.cloud().prepare(&cluster.inputs(identity, &place), &progress)).await
    }

    async fn plan_draft(&self, work: &Work) -> Result<(Draft, Planned, Vec<MigrationRun>)> {
        let is_remote = work.module.backend().is_some();
        // On a fresh runner the folder is only a cache, and filling it saves the next run's `init`.
        if let Some(recorded) =
            self.record.stack(work.stack).filter(|_| is_remote && !work.module.folder().exists())
        {
            work.module.write(&self.lifecycle.source(recorded)?)?;
            self.init(&work.module).await?;
        }
        let copy = Some(&work.state).filter(|_| !is_remote || work.edits_state());
        let draft = Draft::new(&self.lifecycle.workspace, &work.module, &work.source, copy)?;
        self.init(&draft.module).await?;
        let mut migrations = Vec::new();
        self.forget_superseded(work, &draft.module).await?;
        for migration in &work.migrations {
            let moves = self.engine.migrate(&draft.module, migration).await?;
            migrations.push(MigrationRun { display_name: migration.display_name, moves });
        }
        let planned = self.plan(work, &draft.module).await?;
        work.goal.adoption.check_planned(&planned)?;
        for import in &planned.not_imported {
            self.report_stray(work.stack, &format!("{} ({})", import.id, import.address));
        }
        Ok((draft, planned, migrations))
    }

    async fn apply(
        &mut self,
        work: &Work,
        draft: &Draft,
        mut planned: Planned,
        approved: &Plan,
    ) -> Result<()> {
        self.install(work, draft)?;
        if work.edits_state() {
            self.init(&work.module).await?;
            self.forget_superseded(work, &work.module).await?;
            for migration in &work.migrations {
                self.lifecycle.step(format!("Migrating the state: {}", migration.display_name));
                self.engine.migrate(&work.module, migration).await?;
                let mut entry = self.record.stack(work.stack).cloned();
                entry.iter_mut().for_each(|entry| entry.migrations.push(migration.name.to_owned()));
                self.save(work.stack, entry).await?;
            }
            // The plan that was shown belongs to the copy of the state.
            planned = self.plan(work, &work.module).await?;
            if let Some(surprise) = self.engine.show(&work.module, &planned).await?.beyond(approved).first() {
                let message =
                    format!("the plan now changes {} in a way that was not approved", surprise.address);
                return Err(Error::refused(message, "run the command again to see the new plan"));
            }
        } else if approved.changes.is_empty() && approved.outputs.is_empty() {
            return Ok(());
        }
        self.lifecycle.step("Applying");
        Ok(self.engine.apply(&work.module, planned, &|event| self.observe(event)).await?)
    }

    pub async fn init(&self, module: &Module) -> Result<()> {
        if !self.engine.is_initialised(module)? {
            self.lifecycle.step("Preparing the providers");
        }
        Ok(self.engine.init(module, &|event| self.observe(event)).await?)
    }

    async fn plan(&self, work: &Work, module: &Module) -> Result<Planned> {
        self.lifecycle.step("Planning");
        let tainted = work.state.resources.iter().filter(|resource| resource.tainted);
        let companions = tainted.filter_map(|resource| work.target.replaced_with(&resource.address));
        let asked = work
            .goal
            .nodes
            .replace
            .iter()
            .flat_map(|node| work.target.machine(cctl_config::Role::ControlPlane, node));
        let replace: Vec<_> =
            companions.chain(work.lost.iter().map(|lost| lost.address.clone())).chain(asked).collect();
        Ok(self.engine.plan(module, &work.adoption.imports, &replace, &|event| self.observe(event)).await?)
    }

    async fn forget_superseded(&self, work: &Work, module: &Module) -> Result<()> {
        if !work.adoption.superseded.is_empty() {
            self.engine.forget(module, &work.adoption.superseded).await?;
        }
        Ok(())
    }

    fn propose(&self, work: &Work, plan: &Plan, migrations: Vec<MigrationRun>) -> Proposal {
        let entry = &work.goal.entry;
        let mut diff = Diff {
            migrations,
            state_move: self.pending_move(),
            kubernetes: work.intent.changes.clone(),
            ..Diff::new(
                work.target,
                self.record.stack(work.stack).map(|earlier| &earlier.inputs),
                &entry.inputs,
                &work.state,
                plan,
            )
        };
        for Lost { address, reason } in &work.lost {
            diff.effects.insert(address.clone(), reason);
            // What a cluster that was once complete adopts may have served for long, however it looks now.
            let is_adopted = work.adoption.imports.iter().any(|import| import.address == *address);
            if !(is_adopted && entry.was_created) {
                diff.lost.insert(address.clone());
            }
        }
        // What the state lacks is not new if it is about to be adopted.
        if self.record.stack(work.stack).is_some() {
            let changes = |name: &String| {
                diff.changes.iter().any(|(part, change)| {
                    part.group.as_ref() == Some(name) && !change.imported && change.action != Action::Keep
                })
            };
            diff.groups.retain(|group| changes(&group.name));
        }
        work.goal.adoption.protect(&mut diff);
        let proposal = Proposal {
            operation: work.goal.operation,
            stack: work.stack,
            identity: entry.identity.clone(),
            engine: self.engine.binary.to_string(),
            location: self.store.location.clone(),
            image: entry.inputs.image().map(str::to_owned),
            diff,
        };
        self.lifecycle.frontend.event(Event::Planned(&proposal));
        proposal
    }

    fn report_stray(&self, stack: Stack, stray: &dyn std::fmt::Display) {
        let command = Operation::Terminate.command(stack);
        self.lifecycle.notice(format!("{stray} bears this mark and has no place in the state. It is left alone: remove it by hand, or later with `{command}`"));
    }

    /// Makes the draft's source and providers the real module's.
    fn install(&self, work: &Work, draft: &Draft) -> Result<()> {
        work.module.write(&work.source)?;
        Ok(work.module.take_init(&draft.module)?)
    }

    /// Makes the uid and the operation durable, before the first change.
    async fn begin(&mut self, work: &Work) -> Result<()> {
        if let Some(authority) = &work.goal.new_authority {
            keep_authority(authority, &self.lifecycle.workspace)?;
        }
        let creating = work.goal.entry.unfinished.filter(|operation| *operation == Operation::Create);
        let unfinished = creating.or(Some(work.goal.operation));
        self.record_goal(work, StackRecord { unfinished, ..work.goal.entry.clone() }).await
    }

    async fn finish(&mut self, work: &Work, entry: StackRecord) -> Result<()> {
        let mut entry =
            StackRecord { was_created: true, unfinished: None, providers: work.module.providers()?, ..entry };
        entry.migrations.extend(work.migrations.iter().map(|migration| migration.name.to_owned()));
        self.record_goal(work, entry).await
    }

    async fn record_goal(&mut self, work: &Work, entry: StackRecord) -> Result<()> {
        if let Some(key) = &work.goal.new_key {
            key.keep(&self.lifecycle.workspace)?;
        }
        self.save(work.stack, Some(StackRecord { template_version: cctl_templates::VERSION, ..entry })).await
    }

    /// What follows the engine's part.
    async fn complete(&mut self, work: &Work) -> Result<()> {
        let mut entry = work.goal.entry.clone();
        if let Some(kubernetes) = entry.kubernetes_mut().filter(|kubernetes| !kubernetes.is_settled) {
            *kubernetes = self
                .set_up_kubernetes(&work.intent, work.goal.nodes.time_limit, work.goal.restore.as_ref())
                .await?;
        }
        self.finish(work, entry).await
    }

    async fn conclude(&mut self, work: &Work, proposal: Proposal, applied: Result<()>) -> Result<Converged> {
        let finished = match applied {
            Ok(()) => self.complete(work).await,
            Err(error) => Err(error),
        };
        match finished {
            Ok(()) => Ok(Converged { proposal, applied: true, state: self.state(work.stack).await? }),
            Err(error) => Err(self.unfinished(work.stack, work.goal.operation, error).await),
        }
    }
}
