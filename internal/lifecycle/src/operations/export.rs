//! The cluster as a plain root module. It needs no engine and no cloud.

use std::path::Path;

use cctl_cloud::{ClusterInputs, Stack, Unset};
use cctl_engine::{Module, files};

use crate::store::Store;
use crate::{Error, Lifecycle, Location, Result};

pub struct Exported {
    /// Whether it is the module of a cluster that exists.
    pub exists: bool,
    pub unset: Vec<Unset>,
}

impl Lifecycle {
    /// An existing cluster is written as it was last applied, so that its state fits.
    pub async fn export(&self, folder: &Path) -> Result<Exported> {
        let config = self.required_config()?;
        if !files::list(folder)?.is_empty() {
            return Err(Error::refused(format!("{} is not empty", folder.display()), "name a new folder"));
        }
        let (local, entries) = Store::open(self, None, Location::default()).await?;
        self.check_config(&entries.record)?;
        let applied = local.module(Stack::Cluster).read()?;
        // Only the engine could read a remote record. The module's folder is its last trace here.
        let is_remote = Location::remembered(&self.workspace)?.is_some();
        let exists = entries.record.cluster.is_some() || (is_remote && !applied.templates.is_empty());

        let (source, unset) = if let Some(entry) = &entries.record.cluster {
            if entry.inputs.cluster().is_some_and(|last| last.config != *config) {
                self.notice("this is the cluster as it was last applied, and cctl.yaml has changed since");
            }
            (if applied.templates.is_empty() { self.source(entry)? } else { applied }, Vec::new())
        } else if exists {
            self.notice(
                "this is the cluster as this workspace last saw it; another runner may have changed it since",
            );
            (applied, Vec::new())
        } else {
            if config.state.is_some() {
                self.notice("the remote state was not read. If the cluster exists, run `cctl upgrade check` first, and export again");
            }
            let target = self.target(config.provider.name())?;
            let state = local.state(Stack::Iam).await?;
            let identities = target.iam().and_then(|iam| iam.named(config).or_else(|| iam.made(&state)));
            let inputs = ClusterInputs { config, node_identities: identities.as_ref(), decided: None };
            let (source, unset) = cctl_cloud::cluster_source(target, &inputs)?;
            (self.with_own_files(source)?, unset)
        };
        Module::new(folder, None).write(&source)?;
        Ok(Exported { exists, unset })
    }
}
