//! The workers that exist now.

use cctl_engine::State;

use super::api::{Api, EC2};
use super::find::INSTANCES;
use super::mark;
use crate::worker::groups_by_name;
use crate::{Identity, Result, Worker};

pub(super) async fn list(api: &Api, identity: &Identity, cluster: &State) -> Result<Vec<Worker>> {
    let filters = [
        ("Filter.1.Name", &*format!("tag:{}", mark::UID)),
        ("Filter.1.Value.1", &identity.uid),
        ("Filter.2.Name", "instance-state-name"),
        ("Filter.2.Value.1", "pending"),
        ("Filter.2.Value.2", "running"),
        ("MaxResults", "1000"),
    ];
    let groups = groups_by_name(cluster);
    let instances = api.list(&EC2, "DescribeInstances", &filters, INSTANCES).await?;
    let workers = instances.iter().filter_map(|instance| {
        let tags = instance.tags();
        // One that was detached from its group has only the second.
        let group =
            ["aws:autoscaling:groupName", "Name"].iter().find_map(|tag| groups.get(*tags.get(tag)?))?;
        Some(Worker::new(group, instance.text("instanceId"), instance.text("privateIpAddress")))
    });
    Ok(workers.collect())
}
