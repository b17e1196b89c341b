//! Finding the clusters in a subscription, and reading what one was made from.

use cctl_config::Config;
use futures_util::future::try_join_all;

use super::answers::{Frontends, Interface, Machine, PublicAddress, ScaleSet};
use super::api::Api;
use super::profile::PROFILE;
use super::resource::{Resource, UID, segment};
use super::{find, image, kind};
use crate::targets::live_key::LiveKey;
use crate::{IamOptions, Identity, Image, LiveCluster, LiveNodes, Result};

/// All that is billed for a cluster needs one of these to exist.
pub(super) async fn clusters(api: &Api) -> Result<Vec<Identity>> {
    let kinds =
        [kind::SECURITY_GROUP, kind::LOAD_BALANCER, kind::NAT_GATEWAY, kind::ADDRESS, kind::VIRTUAL_NETWORK];
    let listed = try_join_all(kinds.map(|kind| api.all(kind))).await?;
    let owner = |resource: &Resource| {
        let (uid, region) = (resource.tag(UID)?, resource.listed.location.as_ref()?);
        let region = region.replace(' ', "").to_lowercase();
        Identity::of_resource(&resource.name, uid, PROFILE.name, &api.subscription, &region)
    };
    Ok(listed.iter().flatten().filter(|resource| !resource.is_in_other_group()).filter_map(owner).collect())
}

/// Azure never shows a machine's user-data.
pub(super) async fn inspect(api: &Api, identity: &Identity, config: &Config) -> Result<LiveCluster> {
    // In this order, a node has its machine before its interface, and the public endpoint comes last.
    let kinds = [kind::MACHINE, kind::SCALE_SET, kind::INTERFACE, kind::LOAD_BALANCER, kind::ADDRESS];
    let (listed, mut live) = (try_join_all(kinds.map(|kind| api.all(kind))).await?, LiveCluster::default());
    let mut disk_key = LiveKey::default();
    let is_own =
        |resource: &&Resource| resource.tag(UID) == Some(&identity.uid) && !resource.is_in_other_group();
    for resource in listed.iter().flatten().filter(is_own) {
        let Some(address) = find::address(resource, identity) else { continue };
        let key = address.key().unwrap_or_default();
        match (address.resource(), LiveNodes::new(identity, &resource.name, key)) {
            (super::parts::MACHINE, Some(node)) => {
                let machine: Machine = resource.properties()?;
                live.iam_stack = iam_stack(resource);
                disk_key.control_plane = Some(machine.disk_encryption_set());
                let keys =
                    machine.os_profile.iter().filter_map(|os| os.linux_configuration.as_ref()?.ssh.as_ref());
                live.public_keys =
                    keys.flat_map(|ssh| &ssh.public_keys).map(|key| key.key_data.clone()).collect();
                live.nodes.push(complete(api, config, resource, machine, node).await?);
            }
            (super::parts::SCALE_SET, Some(nodes)) => {
                let ScaleSet { virtual_machine_profile } = resource.properties()?;
                disk_key.workers = Some(virtual_machine_profile.disk_encryption_set());
                live.nodes.push(complete(api, config, resource, virtual_machine_profile, nodes).await?);
            }
            ("azurerm_network_interface.control_plane", Some(owner)) => {
                let primary = resource.properties::<Interface>()?.ip_configurations.into_iter().next();
                let address = primary.and_then(|primary| primary.properties.private_ip_address?.parse().ok());
                live.nodes
                    .iter_mut()
                    .filter(|node| node.node() == owner.node())
                    .for_each(|node| node.address = address);
            }
            ("azurerm_lb.api", _) if key == "internal" => {
                let frontend = resource.properties::<Frontends>()?.frontend_ip_configurations.pop();
                live.endpoint = frontend.and_then(|frontend| frontend.properties.private_ip_address);
            }
            ("azurerm_public_ip.api", _) => {
                live.endpoint = resource.properties::<PublicAddress>()?.ip_address
            }
            _ => {}
        }
    }
    Ok(LiveCluster { provider: disk_key.provider(config), ..live })
}

fn iam_stack(machine: &Resource) -> Option<(String, IamOptions)> {
    let id = machine.listed.identity.as_ref()?.user_assigned_identities.keys().next()?;
    let (group, name) = (machine.tag("cctl:resource-group")?, segment(id, 8));
    let resource_group = (group != name).then(|| group.to_owned());
    Some((name.to_owned(), IamOptions { resource_group, ..IamOptions::default() }))
}

async fn complete(
    api: &Api,
    config: &Config,
    resource: &Resource,
    machine: Machine,
    mut nodes: LiveNodes,
) -> Result<LiveNodes> {
    let id = machine.storage_profile.image_reference.into_name();
    // Machines outlive a version that is withdrawn.
    let described = image::describe(api, &id).await?;
    let architecture = described.and_then(|(_, described)| image::architecture(&described.architecture?));
    let can_be_named = |name: &str| {
        name.eq_ignore_ascii_case(&id)
            || name.strip_suffix("latest").is_some_and(|product| id.starts_with(product))
    };
    nodes.set_image(config, Image::new(&id, architecture), can_be_named);
    let size = resource.listed.sku.as_ref();
    Ok(LiveNodes {
        zones: resource.listed.zones.clone(),
        has_gpu_tag: resource.tag("cctl:gpu").is_some(),
        count: size.and_then(|size| size.capacity),
        instance_type: machine
            .hardware_profile
            .map(|own| own.vm_size)
            .or(size.and_then(|size| size.name.clone())),
        ..nodes
    })
}
