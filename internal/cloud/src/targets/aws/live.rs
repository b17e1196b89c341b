//! Finding the clusters in a region, and reading what one was made from.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cctl_config::Config;
use cctl_engine::{Address, Import};

use super::answers::{
    BalancerDetails, ElasticIp, Instance, LaunchData, RegionName, ScalingGroup, SecurityGroup, Tagged,
    UserData, Volume, Vpc,
};
use super::find;
use super::lookup::{self, ROOT_DEVICE};
use super::ownership_tag::UID;
use super::parts::{CONTROL_PLANE, SCALING_GROUP};
use super::profile::PROFILE;
use crate::aws::api::Api;
use crate::targets::live_key::LiveKey;
use crate::{IamOptions, Identity, Image, LiveCluster, LiveNodes, Result};

/// Each of its machines, gateways and load balancers needs one of these three to exist.
pub(super) async fn clusters(api: &Api, account: &str) -> Result<Vec<Identity>> {
    let (vpcs, groups, addresses) = tokio::try_join!(
        owners::<Vpc>(api, account),
        owners::<SecurityGroup>(api, account),
        owners::<ElasticIp>(api, account)
    )?;
    Ok([vpcs, groups, addresses].concat())
}

async fn owners<T: Tagged>(api: &Api, account: &str) -> Result<Vec<Identity>> {
    let owner = |resource: &T| {
        let tags = resource.tags().by_key();
        let uid = tags.get(UID)?;
        let mut names = tags.keys().filter_map(|key| key.strip_prefix("kubernetes.io/cluster/"));
        names.find_map(|name| Identity::of_resource(name, uid, PROFILE.name, account, &api.region))
    };
    Ok(api.filtered("tag-key", UID).await?.iter().filter_map(owner).collect())
}

/// EC2 lists only the regions that the account has enabled.
pub(super) async fn other_regions(api: &Api) -> Result<Vec<String>> {
    let names = api.list(&[]).await?.into_iter().map(|RegionName(name)| name);
    Ok(names.filter(|name| *name != api.region).collect())
}

pub(super) async fn inspect(api: &Api, identity: &Identity, config: &Config) -> Result<LiveCluster> {
    let (mut live, mut disk_key) = (LiveCluster::default(), LiveKey::default());
    for import in find::cluster(api, identity).await?.into_iter().filter_map(|found| found.adoption) {
        let (id, key) = (import.id.as_str(), import.address.key().unwrap_or_default());
        match import.address.resource() {
            "aws_subnet.private" => drop(live.network_zones.insert(key.to_owned())),
            "aws_nat_gateway.this" => drop(live.nat_zones.insert(key.to_owned())),
            "aws_vpc.this" => {
                let mut groups = api.filtered::<SecurityGroup>("vpc-id", id).await?.into_iter();
                live.imports.extend(groups.find(|group| group.group_name == "default").map(|group| Import {
                    address: Address::keyed("aws_default_security_group.unused", key),
                    id: group.group_id,
                }));
            }
            "aws_lb.api" => {
                let balancer = api.list::<BalancerDetails>(&[("LoadBalancerArns.member.1", id)]).await?.pop();
                live.endpoint = balancer.and_then(|balancer| balancer.dns_name);
            }
            CONTROL_PLANE => {
                for instance in api.list::<Instance>(&[("InstanceId.1", id)]).await? {
                    live.iam_stack = iam_stack(&instance);
                    // Without a key in the config, the disk's may just be the account's default.
                    if config.provider.disk_key().is_some() {
                        disk_key.control_plane = root_volume(api, id).await?.map(|root| root.kms_key_id);
                    }
                    live.nodes.extend(control_plane_node(api, identity, config, key, instance).await?);
                }
            }
            SCALING_GROUP => {
                for group in api.list(&[("AutoScalingGroupNames.member.1", id)]).await? {
                    live.nodes.extend(worker_group(api, identity, config, key, group, &mut disk_key).await?);
                }
            }
            _ => {}
        }
    }
    Ok(LiveCluster { provider: disk_key.provider(config), ..live })
}

/// The disk driver's volumes outlive the instance.
async fn root_volume(api: &Api, instance: &str) -> Result<Option<Volume>> {
    let attached = api.filtered::<Volume>("attachment.instance-id", instance).await?;
    Ok(attached.into_iter().find(|volume| volume.attachment_set.iter().any(|own| own.delete_on_termination)))
}

fn iam_stack(node: &Instance) -> Option<(String, IamOptions)> {
    let (_, profile) = node.iam_instance_profile.as_ref()?.arn.as_ref()?.rsplit_once('/')?;
    Some((profile.strip_suffix("-control-plane")?.to_owned(), IamOptions::default()))
}

async fn control_plane_node(
    api: &Api,
    identity: &Identity,
    config: &Config,
    key: &str,
    instance: Instance,
) -> Result<Option<LiveNodes>> {
    let name = instance.tag_set.by_key().get("Name").copied().unwrap_or_default();
    let Some(mut node) = LiveNodes::new(identity, name, key) else { return Ok(None) };
    let user_data =
        api.list(&[("InstanceId", &instance.instance_id), ("Attribute", "userData")]).await?.pop();
    node.set_image(config, image(api, &instance.image_id, instance.root_device_name).await?, |_| false);
    Ok(Some(LiveNodes {
        zones: Vec::from_iter(instance.placement.and_then(|placement| placement.availability_zone)),
        address: instance.private_ip_address.and_then(|address| address.parse().ok()),
        instance_type: Some(instance.instance_type),
        user_data: user_data.and_then(|UserData(encoded)| decoded(&encoded)),
        ..node
    }))
}

async fn worker_group(
    api: &Api,
    identity: &Identity,
    config: &Config,
    key: &str,
    group: ScalingGroup,
    disk_key: &mut LiveKey,
) -> Result<Option<LiveNodes>> {
    let name = group.auto_scaling_group_name.as_str();
    let Some(mut nodes) = LiveNodes::new(identity, name, key) else { return Ok(None) };
    let newest = [("LaunchTemplateName", name), ("LaunchTemplateVersion.1", "$Latest")];
    if let Some(template) = api.list_if_present::<LaunchData>(&newest).await?.pop() {
        let root = template.block_device_mapping_set.first();
        disk_key.workers = Some(root.and_then(|disk| disk.ebs.as_ref()?.kms_key_id.clone()));
        let root_device = root.map(|disk| disk.device_name.clone());
        nodes.set_image(config, image(api, &template.image_id, root_device).await?, |_| false);
        nodes.instance_type = Some(template.instance_type);
        nodes.user_data = template.user_data.as_deref().and_then(decoded);
    }
    Ok(Some(LiveNodes {
        count: Some(group.desired_capacity),
        zones: group.availability_zones.to_vec(),
        ..nodes
    }))
}

/// Machines outlive an image that is deregistered.
async fn image(api: &Api, id: &str, root_device: Option<String>) -> Result<Image> {
    let facts = root_device.map(|device| (ROOT_DEVICE.to_owned(), device)).into_iter().collect();
    let described = lookup::describe_image(api, id).await?;
    Ok(described.as_ref().map_or(Image { facts, ..Image::new(id, None) }, lookup::image))
}

fn decoded(user_data: &str) -> Option<String> {
    Some(cctl_host::text(&BASE64_STANDARD.decode(user_data).ok()?).into_owned())
}
