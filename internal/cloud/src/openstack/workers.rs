//! The workers that exist now.

use cctl_engine::State;

use super::api::Api;
use super::kind::SERVER;
use crate::json::text;
use crate::worker::recorded;
use crate::{Result, Worker};

/// The statuses of an instance that does not run, and will not by itself.
const DOWN: &[&str] = &[
    "SHUTOFF",
    "PAUSED",
    "SUSPENDED",
    "SHELVED",
    "SHELVED_OFFLOADED",
    "RESCUE",
    "ERROR",
    "DELETED",
    "SOFT_DELETED",
];

pub(super) async fn list(api: &Api, cluster: &State) -> Result<Vec<Worker>> {
    let mut servers = SERVER.list(api).await?;
    servers.retain(|server| {
        !DOWN.contains(&text(&server["status"])) && server["OS-EXT-STS:task_state"] != "deleting"
    });
    Ok(recorded(cluster, |id| servers.iter().any(|server| server["id"] == id)))
}
