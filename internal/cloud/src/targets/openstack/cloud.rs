//! The capabilities of OpenStack that call its API.

use std::collections::BTreeMap;

use async_trait::async_trait;
use cctl_config::Config;
use cctl_engine::State;

use super::api::Api;
use super::credentials::Credentials;
use super::{
    addon_login, audit, blockers, downloads, find, live, lookup, power, preflight, remove, unfinished,
    unplugged, unreadable, workers,
};
use crate::addon::{DefaultAddon, Files};
use crate::dns::Dns;
use crate::preflight::{Finding, Input};
use crate::{
    AuditFinding, Cloud, ClusterInputs, Connector, Found, Identity, ImageStatus, LiveCluster, Lost, NodeId,
    Pins, Place, Progress, Result, Session, Stack, Worker,
};

pub(super) struct Login;

#[async_trait]
impl Connector for Login {
    async fn connect(&self, place: &Place, session: &Session) -> Result<Box<dyn Cloud>> {
        Ok(Box::new(Api::connect(Credentials::find(place)?, &place.region, &session.secrets).await?))
    }
}

#[async_trait]
impl Cloud for Api {
    fn account(&self) -> &str {
        &self.project
    }

    fn engine_variables(&self) -> BTreeMap<&'static str, String> {
        let (mut variables, folder) = (self.credentials.for_provider(), downloads::folder(&self.credentials));
        variables.extend(folder.map(|folder| (downloads::FOLDER_VARIABLE, folder.display().to_string())));
        variables
    }

    async fn pin(&self, config: &Config, pinned: Option<&Pins>) -> Result<Pins> {
        if pinned.is_none() {
            addon_login::check(self, config)?;
        }
        lookup::pin(self, config, pinned).await
    }

    async fn preflight(&self, input: &Input<'_>) -> Vec<Finding> {
        preflight::check(self, input).await
    }

    async fn image_status(&self, id: &str) -> Result<Option<ImageStatus>> {
        preflight::image_status(self, id).await
    }

    async fn prepare(
        &self,
        inputs: &ClusterInputs<'_>,
        cluster: &State,
        progress: Progress<'_>,
    ) -> Result<()> {
        downloads::prepare(self, inputs, cluster, progress).await
    }

    async fn finish_interrupted_changes(&self, cluster: &State) -> Result<()> {
        unreadable::finish_resizes(self, cluster).await
    }

    async fn remove_unreadable(&self, cluster: &State) -> Result<()> {
        unreadable::remove(self, cluster).await
    }

    async fn lost(&self, identity: &Identity, cluster: &State) -> Result<Vec<Lost>> {
        unreadable::check(self, cluster).await?;
        Ok([unfinished::settle(self, identity, cluster).await?, unplugged::instances(self, cluster).await?]
            .concat())
    }

    async fn workers(&self, _: &Identity, cluster: &State) -> Result<Vec<Worker>> {
        workers::list(self, cluster).await
    }

    fn dns(&self) -> Option<&dyn Dns> {
        Some(self)
    }

    async fn start_machine(&self, cluster: &State, node: &NodeId) -> Result<()> {
        power::start(self, cluster, node).await
    }

    async fn clusters(&self) -> Result<Vec<Identity>> {
        live::clusters(self).await
    }

    async fn other_regions(&self) -> Result<Vec<String>> {
        Ok(self.regions().into_iter().filter(|region| *region != self.region).map(str::to_owned).collect())
    }

    async fn inspect(&self, identity: &Identity, config: &Config) -> Result<LiveCluster> {
        live::inspect(self, identity, config).await
    }

    async fn audit(&self, _: Stack, _: &Identity, managed: &State) -> Result<Vec<AuditFinding>> {
        audit::cluster(self, managed).await
    }

    async fn blockers(&self, own: &[Found], cluster: &State) -> Result<Vec<String>> {
        blockers::list(self, own, cluster).await
    }

    async fn find(&self, _: Stack, identity: &Identity) -> Result<Vec<Found>> {
        Ok([addon_login::find(self, identity).await?, find::cluster(self, identity).await?].concat())
    }

    async fn addon_login(&self, addon: DefaultAddon, identity: &Identity) -> Result<Files> {
        addon_login::files(self, addon, identity).await
    }

    async fn remove(&self, found: &Found) -> Result<()> {
        remove::remove(self, found).await
    }
}
