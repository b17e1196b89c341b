//! A bounded history of each stack's state, variables and templates.

use std::path::PathBuf;

use cctl_cloud::Stack;
use cctl_engine::{Module, files};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::run::Run;
use crate::workspace::file_stamp;
use crate::{Operation, Result, StackRecord, Workspace, record};

const KEPT_PER_STACK: usize = 20;
const DESCRIPTION: &str = "backup.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Backup {
    pub id: String,
    pub taken: Timestamp,
    /// The operation that it preceded.
    pub before: Operation,
    pub resources: usize,
    pub entry: StackRecord,
    #[serde(skip)]
    folder: PathBuf,
}

impl Backup {
    pub fn stack(&self) -> Stack {
        self.entry.inputs.stack()
    }

    /// A backup is an ordinary root module with a local state.
    pub(crate) fn module(&self) -> Module {
        Module::new(&self.folder, None)
    }
}

/// Oldest first. A folder that is no whole backup is passed over, and left alone.
pub(crate) fn list(workspace: &Workspace) -> Result<Vec<Backup>> {
    let read = |folder: PathBuf| {
        let backup: Backup = record::decode(&files::read(&folder.join(DESCRIPTION)).ok()??, "").ok()?;
        folder.ends_with(&backup.id).then_some(Backup { folder, ..backup })
    };
    Ok(files::list(&workspace.data("backups"))?.into_iter().filter_map(read).collect())
}

impl Run<'_> {
    /// Backs a stack up. If that fails, as on a full disk, the change that it precedes must not start.
    pub async fn back_up(&self, stack: Stack, before: Operation) -> Result<()> {
        let (Some(entry), workspace) = (self.record.stack(stack), &self.lifecycle.workspace) else {
            return Ok(());
        };
        let state = self.state(stack).await?;
        let mut earlier = list(workspace)?;
        earlier.retain(|backup| backup.stack() == stack);
        // An operation that fails again and again must not push out the backups from before it.
        let is_same = |last: &Backup| {
            last.entry == *entry && last.module().local_state().is_ok_and(|last| last.raw == state.raw)
        };
        if earlier.last().is_some_and(is_same) {
            return Ok(());
        }

        let mut source = self.store.module(stack).read()?;
        // With a remote state, another runner may have applied newer variables than this folder has.
        let may_be_stale =
            self.store.location.remote.is_some() && entry.template_version == cctl_templates::VERSION;
        if may_be_stale || source.templates.is_empty() {
            source = self.lifecycle.source(entry)?;
        }
        let taken = Timestamp::now();
        let id = format!("{}-{}", file_stamp(taken), stack.name());
        let backup = Backup {
            folder: workspace.data("backups/.incomplete"),
            id,
            taken,
            before,
            resources: state.resources.len(),
            entry: entry.clone(),
        };
        files::remove(&backup.folder)?;
        backup.module().write(&source)?;
        files::write(&backup.module().state_file(), &state.raw)?;
        files::write(&backup.folder.join(DESCRIPTION), record::encode(&backup))?;
        files::rename(&backup.folder, &backup.folder.with_file_name(&backup.id))?;
        Ok(earlier.iter().rev().skip(KEPT_PER_STACK - 1).try_for_each(|old| files::remove(&old.folder))?)
    }
}
