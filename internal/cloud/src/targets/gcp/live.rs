//! Finding the clusters in a project, and reading what one was made from.

use cctl_config::Config;
use serde::de::DeserializeOwned;

use super::answers::{Address, Disk, Machine, MachineTemplate, ManagedGroup, Resource};
use super::api::{Api, last, relative};
use super::parts::{CONTROL_PLANE, REGIONAL_WORKERS, ZONAL_WORKERS};
use super::profile::PROFILE;
use super::service::COMPUTE;
use super::{find, limits, lookup};
use crate::targets::live_key::LiveKey;
use crate::{Error, IamOptions, Identity, Image, LiveCluster, LiveNodes, Result};

/// All that is billed for a cluster needs an address or a subnetwork to exist.
pub(super) async fn clusters(api: &Api) -> Result<Vec<Identity>> {
    let list = |collection| api.list_aggregated::<Resource>(collection, None, |_| true);
    let (addresses, subnetworks) = tokio::try_join!(list("addresses"), list("subnetworks"))?;
    let owner = |resource: &Resource| {
        let (uid, _) = resource.description.as_ref()?.strip_prefix("cctl:")?.split_once(' ')?;
        Identity::of_resource(
            &resource.name,
            uid,
            PROFILE.name,
            &api.project,
            last(resource.region.as_ref()?),
        )
    };
    Ok(addresses.iter().chain(&subnetworks).filter_map(owner).collect())
}

pub(super) async fn inspect(api: &Api, identity: &Identity, config: &Config) -> Result<LiveCluster> {
    let (mut live, mut disk_key) = (LiveCluster::default(), LiveKey::default());
    for import in find::cluster(api, identity).await?.into_iter().filter_map(|found| found.adoption) {
        let (path, key) = (import.id.as_str(), import.address.key().unwrap_or_default());
        match (import.address.resource(), LiveNodes::new(identity, last(path), key)) {
            ("google_compute_address.endpoint", _) => {
                live.endpoint = Some(get::<Address>(api, path).await?.address)
            }
            (CONTROL_PLANE, Some(node)) => {
                let machine: Machine = get(api, path).await?;
                disk_key.control_plane = Some(machine.disk_key());
                let account =
                    machine.service_accounts.first().and_then(|account| account.email.split_once('@'));
                live.iam_stack = account.map(|(name, _)| (name.to_owned(), IamOptions::default()));
                live.nodes.push(complete(api, config, machine, node).await?);
            }
            (ZONAL_WORKERS | REGIONAL_WORKERS, Some(mut nodes)) => {
                let group: ManagedGroup = get(api, path).await?;
                if let Some(version) = group.versions.first() {
                    let MachineTemplate { properties } =
                        get(api, relative(&version.instance_template)).await?;
                    disk_key.workers = Some(properties.disk_key());
                    nodes = complete(api, config, properties, nodes).await?;
                }
                let spread =
                    group.distribution_policy.iter().flat_map(|policy| &policy.zones).map(|one| &one.zone);
                let zones = group.zone.iter().chain(spread).map(|zone| last(zone).to_owned()).collect();
                live.nodes.push(LiveNodes { count: Some(group.target_size), zones, ..nodes });
            }
            _ => {}
        }
    }
    Ok(LiveCluster { provider: disk_key.provider(config), ..live })
}

async fn complete(api: &Api, config: &Config, machine: Machine, mut nodes: LiveNodes) -> Result<LiveNodes> {
    let (source, parameters) =
        machine.disks.into_iter().next().map(|disk| (disk.source, disk.initialize_params)).unzip();
    let boot_disk = match source.flatten() {
        Some(source) => Some(get::<Disk>(api, relative(&source)).await?),
        None => parameters.flatten(),
    };
    if let Some(link) = boot_disk.and_then(|disk| disk.source_image) {
        // Machines outlive an image that is deleted.
        let id = relative(&link);
        let image = api.get(COMPUTE, id).await?.map_or_else(|| Image::new(id, None), lookup::pinned_image);
        let can_be_named = |name: &str| {
            name.contains("/family/") || limits::image_path(name, &api.project).as_deref() == Some(id)
        };
        nodes.set_image(config, image, can_be_named);
    }
    Ok(LiveNodes {
        zones: machine.zone.iter().map(|zone| last(zone).to_owned()).collect(),
        address: machine.network_interfaces.first().and_then(|own| own.network_ip.as_ref()?.parse().ok()),
        instance_type: Some(last(&machine.machine_type).to_owned()),
        user_data: machine
            .metadata
            .items
            .into_iter()
            .find(|item| item.key == "user-data")
            .and_then(|item| item.value),
        ..nodes
    })
}

/// For what was listed a moment ago.
async fn get<T: DeserializeOwned>(api: &Api, path: &str) -> Result<T> {
    let gone = || Error::Call {
        call: format!("GET {path}"),
        reason: "it has just been deleted".into(),
        is_transient: true,
    };
    api.get(COMPUTE, path).await?.ok_or_else(gone)
}
