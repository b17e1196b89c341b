//! The cluster as a plain root module. It needs no engine and no cloud.

use std::path::Path;

use cctl_cloud::{ClusterInputs, Stack, Unset};
use cctl_engine::{Module, files};
use cctl_error::Code;

use crate::invocation::{Invocation, RootModules};
use crate::model::{Error, Location, Result};
use crate::state::open;

pub struct Exported {
    /// Whether it is the module of a cluster that exists.
    pub exists: bool,
    pub unset: Vec<Unset>,
}

/// An existing cluster is written as it was last applied, so that its state fits.
pub async fn export(invocation: &Invocation, folder: &Path) -> Result<Exported> {
    let config = invocation.required_config()?;
    if !files::list(folder)?.is_empty() {
        return Err(Error::new(
            Code::FileExists,
            format!("{} is not empty", folder.display()),
            "name a new folder",
        ));
    }
    let (local, modules) =
        (open::at(invocation, None, Location::default()).await?, RootModules::new(invocation));
    let record = local.records.record();
    invocation.check_config(record)?;
    let applied = local.states.module(Stack::Cluster).read()?;
    // Only the engine could read a remote record. The module's folder is its last trace here.
    let is_remote = invocation.workspace.last_location()?.is_some();
    let exists = record.cluster.is_some() || (is_remote && !applied.templates.is_empty());

    let (source, unset) = if let Some(entry) = &record.cluster {
        if entry
            .inputs
            .cluster()
            .is_some_and(|last| last.config != config.with_gpus_decided(Some(&last.config)))
        {
            invocation.notice("this is the cluster as it was last applied, and cctl.yaml has changed since");
        }
        (if applied.templates.is_empty() { modules.source(entry)? } else { applied }, Vec::new())
    } else if exists {
        invocation.notice(
            "this is the cluster as this workspace last saw it; another runner may have changed it since",
        );
        (applied, Vec::new())
    } else {
        if config.state.is_some() {
            invocation.notice("the remote state was not read. If the cluster exists, run `cctl upgrade check` first, and export again");
        }
        if config.kubernetes.is_some() {
            invocation.notice("the module lacks `kubernetes.oidc`, the `kubelet` keys and the hardening, which only cctl brings to nodes");
        }
        let target = invocation.target(config.provider.name())?;
        let state = local.states.read(Stack::Iam).await?;
        let identities = target.iam.and_then(|iam| iam.named(config).or_else(|| iam.made(&state)));
        let inputs = ClusterInputs { config, node_identities: identities.as_ref(), decided: None };
        let (source, unset) = cctl_cloud::cluster_source(target, &inputs)?;
        (modules.with_user_files(source)?, unset)
    };
    Module::new(folder, None).write(&source)?;
    Ok(Exported { exists, unset })
}
