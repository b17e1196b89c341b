//! The workers that exist now.

use cctl_engine::State;

use super::api::Api;
use super::kind;
use super::mark::Mark;
use crate::json::text;
use crate::worker::groups_by_name;
use crate::{Identity, Result, Worker};

/// The states of an instance that runs, or is about to.
const UP: &[&str] = &["PENDING", "PROVISIONING", "STAGING", "RUNNING"];

pub(super) async fn list(api: &Api, identity: &Identity, cluster: &State) -> Result<Vec<Worker>> {
    let (mark, groups) = (Mark::new(identity), groups_by_name(cluster));
    let instances = kind::INSTANCE.list(api, Some(&mark)).await?;
    let up =
        instances.iter().filter(|instance| mark.is_on(instance) && UP.contains(&text(&instance["status"])));
    let workers = up.filter_map(|instance| {
        // A managed group adds a hyphen and four characters to its own name.
        let name = text(&instance["name"]);
        let group = groups.get(name.rsplit_once('-')?.0)?;
        Some(Worker::new(group, name, text(&instance["networkInterfaces"][0]["networkIP"])))
    });
    Ok(workers.collect())
}
