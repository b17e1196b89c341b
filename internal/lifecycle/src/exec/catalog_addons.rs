//! The real add-ons: the catalog's, and the user's manifests and charts.

use async_trait::async_trait;
use cctl_cloud::{Cloud, Stack, Target};
use cctl_config::DefaultAddon;
use cctl_engine::State;
use cctl_error::ErrorKind;
use cctl_kubernetes::addons::{AddonSet, Fetched, Rendered, Request};

use super::Addons;
use crate::invocation::Invocation;
use crate::invocation::helm::find_helm;
use crate::model::{ClusterRecord, Result, StackRecord};

pub(crate) struct CatalogAddons<'a> {
    invocation: &'a Invocation,
    target: Option<&'static Target>,
    /// `None` once they are fetched.
    read: Option<AddonSet>,
    /// The names of the config's charts, and of the recorded ones that it no longer has.
    charts: Vec<String>,
    removed_charts: Vec<String>,
    fetched: Fetched,
}

impl<'a> CatalogAddons<'a> {
    pub fn new(invocation: &'a Invocation) -> Self {
        let (target, read, charts, removed_charts, fetched) = Default::default();
        Self { invocation, target, read, charts, removed_charts, fetched }
    }

    /// Only the first call fetches: the due add-ons, or all. It fails only for lack of a Helm that the run needs.
    async fn fetch_once(&mut self, due: &[String], takes_all: bool) -> Result<()> {
        let Some(read) = self.read.take() else { return Ok(()) };
        let needs_helm = !self.removed_charts.is_empty() || self.charts.iter().any(|name| due.contains(name));
        let helm = match needs_helm || takes_all && self.has_charts() {
            true => match find_helm(self.invocation).await {
                Err(error) if needs_helm || error.kind() == ErrorKind::Interrupted => return Err(error),
                found => found.ok(),
            },
            false => None,
        };
        let all = read.revisions().into_iter().map(|(name, _)| name);
        let names: Vec<_> = all.filter(|name| takes_all || due.contains(name)).collect();
        self.invocation.step("Fetching the add-ons");
        self.fetched = self.invocation.stop.unless_requested(read.fetch_with(&names, helm.as_ref())).await?;
        Ok(())
    }
}

#[async_trait(?Send)]
impl Addons for CatalogAddons<'_> {
    fn read(&mut self, cluster: &ClusterRecord) -> Result<Vec<(String, String)>> {
        let target = self.invocation.target(cluster.config.provider.name())?;
        let request = Request {
            target,
            config: &cluster.config,
            installed: cluster.installed_addons(),
            root: &self.invocation.workspace.path(""),
        };
        let read = AddonSet::read(request)?;
        let gained = cluster.gained_addons(&cluster.config);
        let read = if cluster.is_in_use() { read.for_running_cluster(request, &gained) } else { read };
        let recorded = cluster.kubernetes.iter().flat_map(|record| &record.inventory);
        let releases = recorded.filter(|(_, addon)| addon.release.is_some()).map(|(name, _)| name.clone());
        (self.target, self.charts) = (Some(target), read.charts());
        self.removed_charts = releases.filter(|name| !self.charts.contains(name)).collect();
        Ok(self.read.insert(read).revisions())
    }

    fn has_charts(&self) -> bool {
        !self.charts.is_empty()
    }

    async fn draft(&mut self, due: &[String], entry: &StackRecord, state: &State) -> Result<Vec<Rendered>> {
        self.fetch_once(due, true).await?;
        let due_charts: Vec<_> = self.charts.iter().filter(|name| due.contains(name)).cloned().collect();
        self.fetched.require(&due_charts)?;
        for (name, error) in &self.fetched.failures {
            self.invocation.notice(format!("this plan does not cover the objects of {name}: {error}"));
        }
        Ok(self
            .fetched
            .draft(self.invocation.target(&entry.identity.target)?, Some((&entry.identity, state))))
    }

    async fn fetch(&mut self, names: &[String]) -> Result<Vec<String>> {
        if !names.is_empty() {
            // Charts and manifests may need each other's CRDs.
            self.fetch_once(names, self.has_charts()).await?;
        }
        self.fetched.require(names)?;
        self.fetched.keep_only(names);
        self.fetched.left_out.retain(|(addon, _)| names.iter().any(|name| name == addon.name()));
        let mut late: Vec<_> =
            self.target.iter().flat_map(|target| self.fetched.draft(target, None)).collect();
        late.retain(Rendered::is_late);
        late.sort_by_key(|addon| addon.chart.is_none());
        Ok(late.into_iter().map(|addon| addon.name).collect())
    }

    fn take_left_out(&mut self) -> Vec<(DefaultAddon, cctl_kubernetes::Error)> {
        std::mem::take(&mut self.fetched.left_out)
    }

    async fn render(&self, entry: &StackRecord, state: &State, cloud: &dyn Cloud) -> Result<Vec<Rendered>> {
        let place = self.invocation.place(Stack::Cluster, &entry.identity)?;
        let inputs = entry.cluster()?.inputs(&entry.identity, &place);
        self.invocation
            .unless_stopped(self.fetched.render(cloud, &inputs, state, &self.invocation.session.secrets))
            .await
    }
}
