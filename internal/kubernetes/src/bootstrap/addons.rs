//! Applying the add-ons, and removing what they no longer have.

use serde_json::Value;

use super::Bootstrap;
use super::charts::is_recorded;
use super::wait::{Outcome, Pending};
use crate::addons::{
    AddonObjects, HelmRelease, Inventory, LiveObject, Owner, Precious, Pruning, Rendered, chart,
};
use crate::helm::HelmSession;
use crate::{Api, Result};

impl Bootstrap<'_> {
    /// Applies what of an add-on needs no ready node. `inventory` has all that any add-on has or had.
    /// `has_ready_nodes` is false while the cluster is being set up.
    pub async fn install(
        &self,
        api: &Api<'_>,
        addon: &Rendered,
        inventory: &Inventory,
        has_ready_nodes: bool,
    ) -> Result<()> {
        match &addon.chart {
            Some(chart) if chart.is_bootstrap => {
                let waits = has_ready_nodes && self.has_pod_network();
                self.install_chart(api, addon, chart, inventory, waits).await?;
            }
            Some(_) => return Ok(()),
            None => {
                self.retry(async || api.delete_outdated_class(addon).await).await?;
                self.apply(api, addon.manifest_objects(false), inventory).await?;
            }
        }
        self.report_done(&addon.name, "applied");
        Ok(())
    }

    /// The manifests may put a chart's Secrets into its namespace, so that comes before them.
    pub async fn create_namespaces(&self, api: &Api<'_>, addons: &[Rendered]) -> Result<()> {
        for release in addons.iter().filter_map(Rendered::release) {
            self.retry(async || api.ensure_namespace(&release.namespace).await).await?;
        }
        Ok(())
    }

    /// Applies the rest of an add-on, once the nodes are ready.
    pub async fn install_late(&self, api: &Api<'_>, addon: &Rendered, inventory: &Inventory) -> Result<()> {
        match &addon.chart {
            Some(chart) => self.install_chart(api, addon, chart, inventory, self.has_pod_network()).await?,
            None => self.apply(api, addon.manifest_objects(true), inventory).await?,
        }
        self.report_done(&addon.name, "applied");
        Ok(())
    }

    async fn apply(&self, api: &Api<'_>, objects: Vec<Value>, inventory: &Inventory) -> Result<()> {
        if inventory.values().any(|addon| addon.release.is_some()) {
            let ids = AddonObjects::new(None, &objects).objects;
            let live = self.retry(async || api.objects(ids.keys()).await).await?;
            let is_from_chart = |object: &&LiveObject| matches!(&object.owner, Owner::Release(old) if is_recorded(inventory, old));
            let adopted: Vec<_> = live.iter().filter(is_from_chart).collect();
            self.retry(async || api.hand_over(&adopted, None).await).await?;
        }
        self.retry(async || api.apply(&objects).await).await
    }

    /// Custom resources go while their controller still runs, and what holds other objects goes last.
    pub async fn prune(&self, api: &Api<'_>, pruning: &Pruning) -> Result<()> {
        let is_custom = |object: &LiveObject| {
            let group = object.id.resource().split_once('.').map_or("", |(_, group)| group);
            object.owner == Owner::Manifests && group.contains('.') && !group.ends_with(".k8s.io")
        };
        self.delete(api, pruning, is_custom).await?;
        let pruning = &self.uninstall(api, pruning).await?;
        let holds_others = |object: &LiveObject| {
            matches!(object.facts.precious, Some(Precious::Namespace | Precious::Definition))
        };
        self.delete(api, pruning, |object| {
            !holds_others(object) && object.facts.precious != Some(Precious::PodNetwork)
        })
        .await?;
        self.delete(api, pruning, |_| true).await
    }

    /// Returns what is left to delete.
    async fn uninstall(&self, api: &Api<'_>, pruning: &Pruning) -> Result<Pruning> {
        let (mut left, stop) = (pruning.clone(), self.pace.stop);
        let mut staying: Vec<&HelmRelease> = Vec::new();
        for owner in pruning.objects.values().flatten() {
            if let Owner::Release(release) = owner
                && !pruning.releases.contains(release)
                && !staying.contains(&release)
            {
                staying.push(release);
            }
        }
        if pruning.releases.is_empty() && staying.is_empty() {
            return Ok(left);
        }
        let helm = self.retry(async || HelmSession::open(api).await).await?;
        let objects_of = async |release| {
            let objects = stop.unless_requested(helm.objects(release)).await??;
            Result::<_>::Ok(AddonObjects::new(Some(release), &objects).objects)
        };
        // A chart that sees the cluster may have kept what its offline rendering lacks.
        for release in staying {
            left.claimed.extend(objects_of(release).await?.into_keys());
        }
        for release in &pruning.releases {
            let mut doomed = objects_of(release).await?;
            doomed.retain(|_, object| !object.is_kept);
            let live = self.retry(async || api.objects(doomed.keys()).await).await?;
            // `helm uninstall` would also delete what another add-on has adopted, or the diff has not shown.
            match live.iter().all(|object| left.covers(object)) {
                true => stop.unless_requested(helm.uninstall(release, chart::TIMEOUT)).await??,
                false => self.retry(async || api.forget_revisions(release, "").await).await?,
            }
            self.report_done(&format!("chart {release}"), "removed");
        }
        Ok(left)
    }

    /// Deletes those of the objects that `is_next` accepts, and waits until they are gone.
    async fn delete(
        &self,
        api: &Api<'_>,
        pruning: &Pruning,
        is_next: impl Fn(&LiveObject) -> bool,
    ) -> Result<()> {
        let mut seen = std::collections::BTreeSet::new();
        self.until(async || {
            let mut live = api.objects(pruning.objects.keys()).await?;
            live.retain(|object| pruning.covers(object) && is_next(object));
            api.delete_objects(&live).await?;
            seen.extend(live.iter().map(|object| object.id.to_string()));
            let pending = |object: &LiveObject| {
                let finalizers = object.value["metadata"].get("finalizers");
                let remark = finalizers.map(|all| format!("it has the finalizers {all}")).unwrap_or_default();
                Pending { remark, ..Pending::new(&object.id.to_string(), "being deleted") }
            };
            Ok(Outcome::unless(live.iter().map(pending).collect()))
        })
        .await?;
        seen.iter().for_each(|id| self.report_done(id, "deleted"));
        Ok(())
    }
}
