//! A run's local files, in `cctl-data`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use async_trait::async_trait;
use cctl_cloud::{Identity, Stack};
use cctl_engine::{Engine, State, files, rescue};
use cctl_kubernetes::{Authority, kubeconfig};

use super::LocalFiles;
use crate::invocation::{Invocation, RootModules};
use crate::model::{Operation, Result, StackRecord};
use crate::state::repair::Repair;
use crate::state::{NewKey, RecordStore, States, backup_key, backups};

pub(crate) struct WorkspaceFiles<'a> {
    pub invocation: &'a Invocation,
    pub engine: &'a Engine,
    pub states: &'a States,
    pub modules: &'a RootModules<'a>,
}

#[async_trait(?Send)]
impl LocalFiles for WorkspaceFiles<'_> {
    fn remember_location(&self) -> Result<()> {
        self.invocation.workspace.remember_location(&self.states.location)
    }

    async fn back_up(&self, entry: &StackRecord, before: Operation) -> Result<()> {
        backups::take(&self.invocation.workspace, self.states, self.modules, entry, before).await
    }

    fn back_up_result(&self, entry: &StackRecord, after: Operation, state: &State) -> Result<()> {
        backups::take_result(&self.invocation.workspace, self.states, self.modules, entry, after, state)
    }

    async fn repair(&self, records: &mut RecordStore, stack: Stack) -> Result<()> {
        let Self { invocation, engine, states, modules } = *self;
        Repair { invocation, engine, states, modules }.run(records, stack).await
    }

    fn unsaved_state(&self, stack: Stack) -> Option<PathBuf> {
        let module = self.states.module(stack);
        rescue::find(&module).or(Some(module.errored_state_file()).filter(|path| path.exists()))
    }

    fn ca(&self, certificate: &str) -> Result<Option<Authority>> {
        let stored = files::read(&self.invocation.workspace.ca_file())?.unwrap_or_default();
        let key = cctl_host::text(&stored).strip_prefix(certificate).map(str::to_owned);
        Ok(key.map(|key| Authority { certificate: certificate.to_owned(), key }))
    }

    fn keep_ca(&self, ca: &Authority) -> Result<()> {
        Ok(files::write(&self.invocation.workspace.ca_file(), format!("{}{}", ca.certificate, ca.key))?)
    }

    fn forget_ca(&self) -> Result<()> {
        Ok(files::remove(&self.invocation.workspace.ca_file())?)
    }

    fn backup_key_unless_proven(&self, recipients: &BTreeSet<String>) -> Result<Option<String>> {
        backup_key::unless_proven(self.invocation, recipients)
    }

    fn keep_ssh_key(&self, key: &NewKey) -> Result<()> {
        key.keep(&self.invocation.workspace)
    }

    fn remove_stack(&self, stack: Stack, identity: &Identity) -> Result<()> {
        files::remove(self.states.module(stack).folder())?;
        if stack == Stack::Cluster {
            self.forget_ca()?;
            let own_file = self.invocation.workspace.kubeconfig_file();
            if let Err(error) = kubeconfig::retire(&identity.full_name(), &own_file) {
                self.invocation.notice(error.to_string());
            }
        }
        Ok(())
    }
}
