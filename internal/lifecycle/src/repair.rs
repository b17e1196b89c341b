//! Mending a state that a crash or a failed write has left behind.

use std::path::{Path, PathBuf};

use cctl_cloud::Stack;
use cctl_engine::{State, files};
use jiff::Timestamp;
use serde::de::IgnoredAny;

use crate::run::Run;
use crate::workspace::file_stamp;
use crate::{Error, Operation, Result, StackRecord, backups};

impl Run<'_> {
    pub async fn repair(&mut self, stack: Stack) -> Result<()> {
        let Some(entry) = self.record.stack(stack).cloned() else { return Ok(()) };
        if self.store.location.remote.is_none() {
            self.mend_torn_state(stack, &entry).await?;
        }
        self.push_errored_state(stack, &entry).await
    }

    /// Makes the next plan look for what the state lacks, whatever happens before it.
    async fn distrust_state(&mut self, stack: Stack, entry: &StackRecord) -> Result<()> {
        match entry.unfinished {
            Some(_) => Ok(()),
            None => {
                self.save(stack, Some(StackRecord { unfinished: Some(Operation::Restore), ..entry.clone() }))
                    .await
            }
        }
    }

    /// Terraform rewrites a local state in place, so a kill or a full disk can cut it short.
    async fn mend_torn_state(&mut self, stack: Stack, entry: &StackRecord) -> Result<()> {
        let module = self.store.module(stack);
        let content = files::read(&module.state_file())?.unwrap_or_default();
        if serde_json::from_slice::<IgnoredAny>(&content).is_ok() {
            return Ok(());
        }
        let backups = backups::list(&self.lifecycle.workspace)?;
        let own = backups.iter().filter(|backup| backup.entry.identity.uid == entry.identity.uid);
        let copies = own.map(|backup| backup.module().state_file()).chain([module.previous_state_file()]);
        let copies = copies.filter_map(|path| Some((read_state(&path)?, path)));
        let newest = copies.max_by_key(|(state, _)| state.serial);
        // A creation that was killed early has no state yet, and nothing is wrong with that.
        if content.is_empty() && newest.is_none() {
            return Ok(());
        }

        self.distrust_state(stack, entry).await?;
        if !content.is_empty() {
            files::rename(&module.state_file(), &self.rescued(stack, "torn"))?;
        }
        let outcome = match newest {
            Some((state, path)) => {
                files::write(&module.state_file(), state.raw)?;
                format!("restored it from {}", path.display())
            }
            None => "there is no copy of it".to_owned(),
        };
        self.lifecycle.notice(format!(
            "the {} state was torn or missing: {outcome}. What it lacks is found by its mark",
            stack.name()
        ));
        Ok(())
    }

    /// Pushes the state that the engine could not store. It is kept, whether or not that works.
    async fn push_errored_state(&mut self, stack: Stack, entry: &StackRecord) -> Result<()> {
        let errored = self.store.module(stack).errored_state_file();
        if !errored.exists() {
            return Ok(());
        }
        let (stored, kept) = (self.state(stack).await?, self.rescued(stack, "errored"));
        let is_newer = |state: &State| {
            stored.serial <= state.serial && (stored.resources.is_empty() || stored.lineage == state.lineage)
        };
        // Each failed write raises the serial, so it cannot show that another runner has finished since.
        let is_overtaken = entry.unfinished.is_none() && self.store.location.remote.is_some();
        let state = read_state(&errored).filter(|state| !is_overtaken && is_newer(state));
        self.distrust_state(stack, entry).await?;
        let outcome = match state {
            Some(state) => {
                self.back_up(stack, Operation::Restore).await?;
                self.engine.overwrite_state(&self.store.state_module(stack).await?, &state.raw).await?;
                "is stored now"
            }
            None => "is incomplete or outdated, and was not stored",
        };
        files::rename(&errored, &kept)?;
        self.lifecycle.notice(format!(
            "the state that the engine could not save {outcome}. It is kept as {}",
            kept.display()
        ));
        Ok(())
    }

    /// A place that is never cleaned up.
    pub fn rescued(&self, stack: Stack, what: &str) -> PathBuf {
        self.lifecycle.workspace.data(format!(
            "rescued/{}-{}-{what}.tfstate",
            file_stamp(Timestamp::now()),
            stack.name()
        ))
    }

    /// Refuses a state that holds resources of which the record knows nothing.
    pub fn check_unused(&self, stack: Stack, state: &State) -> Result<()> {
        match state.resources.len() {
            0 => Ok(()),
            count => Err(Error::refused(
                format!(
                    "the {} state in {} holds {count} resources, and has no record",
                    stack.name(),
                    self.store.location
                ),
                "if it is this workspace's, see `cctl state backups` and `cctl state restore`; if not, keep the state elsewhere",
            )),
        }
    }
}

fn read_state(path: &Path) -> Option<State> {
    State::parse(files::read(path).ok()??, "").ok()
}
