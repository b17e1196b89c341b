//! What a run keeps on the machine that it runs on.

use std::collections::BTreeSet;
use std::path::PathBuf;

use async_trait::async_trait;
use cctl_cloud::{Identity, Stack};
use cctl_engine::State;
use cctl_kubernetes::Authority;

use crate::model::{Operation, Result, StackRecord};
use crate::state::{NewKey, RecordStore};

#[async_trait(?Send)]
pub trait LocalFiles {
    /// Notes where the state is, so that a later change of `state:` is noticed.
    fn remember_location(&self) -> Result<()>;

    async fn back_up(&self, entry: &StackRecord, before: Operation) -> Result<()>;

    /// Backs up what an operation has left.
    fn back_up_result(&self, entry: &StackRecord, after: Operation, state: &State) -> Result<()>;

    /// Mends a state that is torn, or that the engine could not store.
    async fn repair(&self, records: &mut RecordStore, stack: Stack) -> Result<()>;

    /// The file with a state that the engine could not store, if there is one.
    fn unsaved_state(&self, stack: Stack) -> Option<PathBuf>;

    /// The CA with this certificate, if its key is here.
    fn ca(&self, certificate: &str) -> Result<Option<Authority>>;

    fn keep_ca(&self, ca: &Authority) -> Result<()>;

    fn forget_ca(&self) -> Result<()>;

    /// The public half of the workspace's key for snapshots, unless another key at hand can decrypt for these.
    fn backup_key_unless_proven(&self, recipients: &BTreeSet<String>) -> Result<Option<String>>;

    fn keep_ssh_key(&self, key: &NewKey) -> Result<()>;

    /// Removes what belonged to a stack that is gone.
    fn remove_stack(&self, stack: Stack, identity: &Identity) -> Result<()>;
}
