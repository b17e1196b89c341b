//! The workers that exist now, and the size of their scaling groups.

use cctl_engine::State;

use super::answers::{Instance, ScalingGroup};
use super::outputs::{GroupAttributes, subnet_in};
use super::ownership_tag;
use super::parts::SCALING_GROUP;
use crate::aws::api::{Api, EC2, SCALING};
use crate::json::attributes;
use crate::worker::{groups_by_name, scaling_group, wait_while};
use crate::{Identity, Result, Worker};

pub(super) async fn list(api: &Api, identity: &Identity, cluster: &State) -> Result<Vec<Worker>> {
    let filters = [
        ("Filter.1.Name", &*format!("tag:{}", ownership_tag::UID)),
        ("Filter.1.Value.1", &identity.uid),
        ("Filter.2.Name", "instance-state-name"),
        ("Filter.2.Value.1", "pending"),
        ("Filter.2.Value.2", "running"),
        ("Filter.2.Value.3", "stopping"),
        ("Filter.2.Value.4", "stopped"),
        ("MaxResults", "1000"),
    ];
    let groups = groups_by_name(cluster);
    let instances = api.list::<Instance>(&filters).await?;
    let workers = instances.iter().filter_map(|instance| {
        let tags = instance.tag_set.by_key();
        // One that was detached from its group has only the second.
        let group =
            ["aws:autoscaling:groupName", "Name"].iter().find_map(|tag| groups.get(*tags.get(tag)?))?;
        let is_up = !instance.instance_state.name.starts_with("stop");
        Some(Worker::new(group, &instance.instance_id, instance.private_ip_address.as_deref(), is_up))
    });
    let mut workers: Vec<_> = workers.collect();

    // A group knows before EC2 does that an instance comes or goes.
    for (name, key) in &groups {
        let Some(group) = describe(api, name).await? else { continue };
        for member in group.instances.iter() {
            let (id, stage) = (member.instance_id.as_str(), &member.lifecycle_state);
            if is_leaving(stage) {
                workers.retain(|worker| worker.id != id);
            } else if stage.starts_with("Pending") && workers.iter().all(|worker| worker.id != id) {
                workers.push(Worker::new(key, id, None, true));
            }
        }
    }
    Ok(workers)
}

pub(super) async fn resize(
    api: &Api,
    cluster: &State,
    group: &str,
    size: u32,
    zone: Option<&str>,
) -> Result<()> {
    let recorded: GroupAttributes = attributes(scaling_group(cluster, &[SCALING_GROUP], group)?)?;
    let [min, max, size] =
        [recorded.min_size.min(size), recorded.max_size.max(size), size].map(|number| number.to_string());
    // The template suspends `AZRebalance`, so the workers in the other subnets stay.
    let subnets = match zone {
        Some(zone) => subnet_in(cluster, &recorded, zone)?,
        None => recorded.vpc_zone_identifier.join(","),
    };
    let parameters = [
        ("AutoScalingGroupName", recorded.name.as_str()),
        ("VPCZoneIdentifier", &subnets),
        ("MinSize", &min),
        ("MaxSize", &max),
        ("DesiredCapacity", &size),
    ];
    api.call(&SCALING, "UpdateAutoScalingGroup", &parameters).await
}

pub(super) async fn remove(api: &Api, cluster: &State, worker: &Worker) -> Result<()> {
    let recorded: GroupAttributes = attributes(scaling_group(cluster, &[SCALING_GROUP], &worker.group)?)?;
    let name = recorded.name.as_str();
    let group = describe(api, name).await?;
    let Some((group, stage)) = group.as_ref().and_then(|group| Some((group, stage_of(group, worker)?)))
    else {
        // It was detached, or is gone.
        return api.call_if_present(&EC2, "TerminateInstances", &[("InstanceId.1", &worker.id)]).await;
    };
    if is_leaving(stage) {
        return Ok(());
    }

    // A group's size does not count an instance on standby.
    let smaller = group.desired_capacity.checked_sub(1).filter(|_| !stage.ends_with("Standby"));
    // AWS refuses to shrink a group below its least size.
    if let Some(size) = smaller.filter(|size| *size < group.min_size) {
        let parameters = [("AutoScalingGroupName", name), ("MinSize", &size.to_string())];
        api.call(&SCALING, "UpdateAutoScalingGroup", &parameters).await?;
    }
    let shrinks = smaller.is_some().to_string();
    let parameters = [("InstanceId", &*worker.id), ("ShouldDecrementDesiredCapacity", &shrinks)];
    api.call_if_present(&SCALING, "TerminateInstanceInAutoScalingGroup", &parameters).await?;
    wait_while(format!("Removing {}", worker.id), || async {
        let group = describe(api, name).await?;
        Ok(group.as_ref().and_then(|group| stage_of(group, worker)).is_some_and(|stage| !is_leaving(stage)))
    })
    .await
}

async fn describe(api: &Api, name: &str) -> Result<Option<ScalingGroup>> {
    Ok(api.list(&[("AutoScalingGroupNames.member.1", name)]).await?.pop())
}

fn stage_of<'a>(group: &'a ScalingGroup, worker: &Worker) -> Option<&'a str> {
    let member = group.instances.iter().find(|member| member.instance_id == worker.id)?;
    Some(&member.lifecycle_state)
}

fn is_leaving(stage: &str) -> bool {
    stage.starts_with("Terminat")
}
