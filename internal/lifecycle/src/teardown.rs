//! Removing a stack: what its state holds, and then all else that bears its mark.

use cctl_cloud::{Found, Identity, Removal, Stack};
use cctl_engine::{Source, State, files};
use cctl_kubernetes::kubeconfig;

use crate::adoption::unrecorded;
use crate::kubernetes::authority_file;
use crate::run::Run;
use crate::sweep::Sweep;
use crate::{ClusterRecord, Error, Operation, Removals, Result, StackRecord};

const DESTROY_ATTEMPTS: usize = 3;

#[derive(Debug)]
pub struct Removed {
    pub identity: Identity,
    /// How many resources the state held.
    pub recorded: usize,
    pub unrecorded: Vec<Found>,
    pub kept_volumes: Vec<Found>,
}

impl Run<'_> {
    /// What removing a stack would take with it.
    pub async fn survey(
        &self,
        stack: Stack,
        identity: &Identity,
        state: &State,
        delete_volumes: bool,
    ) -> Result<Removals> {
        self.lifecycle.step("Looking for all that bears the mark");
        let target = self.lifecycle.target(&identity.target)?;
        let found = self.find(stack, identity).await?;
        let others = unrecorded(&found, state, &|resource| target.cloud_id(resource))
            .filter(|found| found.removal != Removal::Indirect)
            .cloned();
        let (volumes, unrecorded) = others.partition(|found| found.removal == Removal::OnRequest);
        let recorded =
            state.resources.iter().map(|resource| (resource.address.clone(), target.part(&resource.address)));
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
    pub async fn tear_down(&mut self, entry: StackRecord, approved: &Removals) -> Result<Removed> {
        let stack = approved.stack;
        // A fault in the user's own files must show before the removal is on record.
        let source = self.lifecycle.source(&entry)?;
        self.back_up(stack, Operation::Terminate).await?;
        self.save(stack, Some(StackRecord { unfinished: Some(Operation::Terminate), ..entry.clone() }))
            .await?;
        let removal = async {
            if entry.inputs.cluster().is_some_and(ClusterRecord::is_founded) {
                self.lifecycle.release_load_balancers(&entry, &self.state(stack).await?).await?;
            }
            self.remove_all(Some(&source), approved).await
        };
        let removed = match removal.await {
            Ok(removed) => removed,
            Err(error) => return Err(self.unfinished(stack, Operation::Terminate, error).await),
        };
        if !removed.kept_volumes.is_empty() {
            self.record.kept_volumes.push(entry.identity);
        }
        files::remove(self.store.module(stack).folder())?;
        if stack == Stack::Cluster {
            let workspace = &self.lifecycle.workspace;
            files::remove(&authority_file(workspace))?;
            if let Err(error) =
                kubeconfig::retire(&approved.identity.full_name(), &workspace.kubeconfig_file())
            {
                self.lifecycle.notice(error.to_string());
            }
        }
        self.save(stack, None).await?;
        Ok(removed)
    }

    /// Without a source there is no state, and only the sweep is left to do.
    pub async fn remove_all(&self, source: Option<&Source>, approved: &Removals) -> Result<Removed> {
        let volumes = if approved.delete_volumes { approved.volumes.as_slice() } else { &[] };
        let mut sweep = Sweep::new(self, approved.stack, &approved.identity, volumes);
        if let Some(source) = source.filter(|_| !approved.recorded.is_empty()) {
            self.destroy(source, approved, &mut sweep).await?;
        }
        self.lifecycle.step("Making sure that nothing is left");
        let kept_volumes = sweep.finish().await?;
        Ok(Removed {
            identity: approved.identity.clone(),
            recorded: approved.recorded.len(),
            unrecorded: sweep.removed,
            kept_volumes,
        })
    }

    async fn destroy(&self, source: &Source, approved: &Removals, sweep: &mut Sweep<'_>) -> Result<()> {
        let (stack, target) = (approved.stack, self.lifecycle.target(&approved.identity.target)?);
        let (module, id) = (self.store.module(stack), |resource: &_| target.cloud_id(resource));
        module.write(source)?;
        self.init(stack, &module).await?;
        let mut attempt = 0;
        loop {
            attempt += 1;
            self.lifecycle.step("Removing");
            let (state, swept) = (self.state(stack).await?, sweep.removed.len());
            let observer = |event| self.observe(event);
            let destroyed = tokio::select! {
                destroyed = self.engine.destroy(&module, &observer) => destroyed,
                never = sweep.beside(&state, &id) => match never {},
            };
            match destroyed {
                Err(cctl_engine::Error::Failed(failure))
                    if attempt < DESTROY_ATTEMPTS
                        && !module.errored_state_file().exists()
                        && (sweep.removed.len() > swept
                            || failure.diagnostics.iter().all(|error| target.is_passing(&error.text()))) =>
                {
                    self.lifecycle.notice(format!("trying again after: {}", failure.diagnostics[0].summary));
                    sweep.catch_up(&state, &id).await?;
                }
                other => return other.map_err(Error::from),
            }
        }
    }
}
