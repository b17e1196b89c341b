//! What a config downloads, and its add-ons as they would be applied. None of this asks the cloud.

use std::path::Path;

use cctl_cloud::{Architecture, Transfer};
use cctl_config::Config;
use cctl_error::ErrorKind;
use cctl_kubernetes::addons::{AddonSet, Fetched, Rendered, Request};
use cctl_kubernetes::assets::{self, Assets};

use super::StackStatus;
use super::status::read_stack;
use crate::invocation::helm::find_helm;
use crate::invocation::{Event, Invocation};
use crate::model::{ClusterRecord, NO_ADDONS, Result};
use crate::state::open;

/// With no `architectures`, it lists the programs for those of the running nodes, or else for both. Charts
/// must be pulled to list their images, and only with `needs_charts` is it an error if they cannot be.
pub async fn assets(
    invocation: &Invocation,
    config: &Config,
    architectures: &[Architecture],
    needs_charts: bool,
) -> Result<Assets> {
    let status = cluster_if_readable(invocation).await?;
    let cluster = status.as_ref().and_then(|status| status.entry.inputs.cluster());
    let is_needed = |architecture: &Architecture| match (architectures, cluster) {
        ([], Some(cluster)) if cluster.config.node_groups == config.node_groups => cluster
            .pins
            .images
            .values()
            .any(|image| image.architecture.is_none_or(|own| own == *architecture)),
        ([], _) => true,
        (named, _) => named.contains(architecture),
    };
    let needed: Vec<_> = Architecture::ALL.into_iter().filter(is_needed).collect();
    let root = invocation.workspace.path("");
    let request = addon_request(invocation, config, cluster, &root)?;
    let mut assets = assets::list(request, &needed)?;
    let pull = async {
        let addons = AddonSet::read(request)?;
        let charts = addons.charts();
        Result::<_>::Ok(fetch_all(invocation, addons, &charts).await?.draft(request.target, None))
    };
    if assets.has_charts {
        match pull.await {
            Ok(addons) => assets.add_charts(&addons),
            Err(error) if needs_charts || error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) => invocation.notice(format!("this lacks the charts' images: {error}")),
        }
    }
    Ok(assets)
}

/// It fails only for those that are `required`.
async fn fetch_all(invocation: &Invocation, addons: AddonSet, required: &[String]) -> Result<Fetched> {
    let helm = if addons.charts().is_empty() { None } else { Some(find_helm(invocation).await?) };
    let names: Vec<_> = addons.revisions().into_iter().map(|(name, _)| name).collect();
    invocation.step("Fetching the add-ons");
    let mut fetched = invocation.stop.unless_requested(addons.fetch_with(&names, helm.as_ref())).await?;
    fetched.require(required)?;
    Ok(fetched)
}

pub async fn download_assets(invocation: &Invocation, assets: &Assets, folder: &Path) -> Result<()> {
    invocation.step("Downloading");
    let progress = |transfer: Transfer| invocation.frontend.event(Event::Transfer(transfer));
    invocation.unless_stopped(assets.download(folder, &progress)).await
}

/// Each Secret's values are masked.
pub async fn render_addons(invocation: &Invocation) -> Result<Vec<Rendered>> {
    let (config, root) = (invocation.required_config()?, invocation.workspace.path(""));
    let status = cluster_if_readable(invocation).await?;
    let cluster = status.as_ref().and_then(|status| status.entry.inputs.cluster());
    let config = &config.with_gpus_decided(cluster.map(|cluster| &cluster.config));
    let request = addon_request(invocation, config, cluster, &root)?;
    let addons = AddonSet::read(request)?;
    let addons = match cluster.filter(|cluster| cluster.is_in_use()) {
        Some(cluster) => addons.for_running_cluster(request, &cluster.gained_addons(config)),
        None => addons,
    };
    let names: Vec<_> = addons.revisions().into_iter().map(|(name, _)| name).collect();
    let fetched = fetch_all(invocation, addons, &names).await?;
    for (addon, error) in &fetched.left_out {
        invocation.notice(format!("this lacks the {}: {error}", addon.name()));
    }
    Ok(fetched.preview(request.target, status.as_ref().map(|status| (&status.entry.identity, &status.state))))
}

fn addon_request<'a>(
    invocation: &Invocation,
    config: &'a Config,
    cluster: Option<&'a ClusterRecord>,
    root: &'a Path,
) -> Result<Request<'a>> {
    let installed = cluster.map_or(NO_ADDONS, ClusterRecord::installed_addons);
    Ok(Request { target: invocation.target(config.provider.name())?, config, installed, root })
}

/// The machine that fills a mirror may have no way to a remote state.
async fn cluster_if_readable(invocation: &Invocation) -> Result<Option<StackStatus>> {
    let read = async {
        let store = open::for_reading(invocation).await?;
        read_stack(invocation, &store, cctl_cloud::Stack::Cluster).await
    };
    let status = read.await;
    invocation.stop.check()?;
    Ok(status.unwrap_or_else(|error| {
            invocation.notice(format!("this is for a new cluster, since the record cannot be read: {error}. A running cluster may have older add-ons"));
            None
        }))
}
