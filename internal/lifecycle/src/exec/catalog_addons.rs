//! The real add-ons: the catalog's, and the user's manifests.

use async_trait::async_trait;
use cctl_cloud::{Cloud, Stack};
use cctl_engine::State;
use cctl_kubernetes::addons::{AddonSet, Fetched, Rendered, Request};

use super::Addons;
use crate::invocation::Invocation;
use crate::model::{ClusterRecord, Result, StackRecord};

pub(crate) struct CatalogAddons<'a> {
    invocation: &'a Invocation,
    read: Option<AddonSet>,
    fetched: Option<Fetched>,
}

impl<'a> CatalogAddons<'a> {
    pub fn new(invocation: &'a Invocation) -> Self {
        Self { invocation, read: None, fetched: None }
    }
}

#[async_trait(?Send)]
impl Addons for CatalogAddons<'_> {
    fn read(&mut self, cluster: &ClusterRecord) -> Result<Vec<(String, String)>> {
        let request = Request {
            target: self.invocation.target(cluster.config.provider.name())?,
            config: &cluster.config,
            installed: cluster.installed_addons(),
            root: &self.invocation.workspace.path(""),
        };
        let read = AddonSet::read(request)?;
        let read = if cluster.is_in_use() { read.for_running_cluster(request) } else { read };
        Ok(self.read.insert(read).revisions())
    }

    async fn fetch(&mut self, names: &[String]) -> Result<()> {
        if let Some(read) = self.read.take().filter(|_| !names.is_empty()) {
            self.invocation.step("Fetching the add-ons");
            self.fetched = Some(self.invocation.unless_stopped(read.fetch(names)).await?);
        }
        Ok(())
    }

    fn take_enforcer_failure(&mut self) -> Option<cctl_kubernetes::Error> {
        self.fetched.as_mut()?.enforcer_failure.take()
    }

    async fn render(&self, entry: &StackRecord, state: &State, cloud: &dyn Cloud) -> Result<Vec<Rendered>> {
        let Some(fetched) = &self.fetched else { return Ok(Vec::new()) };
        let place = self.invocation.place(Stack::Cluster, &entry.identity)?;
        let inputs = entry.cluster()?.inputs(&entry.identity, &place);
        self.invocation
            .unless_stopped(fetched.render(cloud, &inputs, state, &self.invocation.session.secrets))
            .await
    }
}
