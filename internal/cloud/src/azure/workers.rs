//! The workers that exist now.

use cctl_engine::State;
use futures_util::future::{try_join, try_join_all};
use serde_json::Value;

use super::api::Api;
use super::kind;
use super::parts::SCALE_SET;
use crate::json::{items, text};
use crate::{Result, Worker};

/// A scale set's interfaces are served under Compute's path, by this version of Network's API.
const INTERFACES: &str = "2018-10-01";

/// How the codes of the statuses start which say that a machine is stopped or on its way out.
const DOWN: &[&str] = &["powerstate/stop", "powerstate/deallocat", "provisioningstate/deleting"];

pub(super) async fn list(api: &Api, cluster: &State) -> Result<Vec<Worker>> {
    let sets = cluster.resources.iter().filter(|resource| resource.address.resource() == SCALE_SET);
    let lists = sets.filter_map(|set| Some(of_set(api, set.address.key()?, set.id())));
    Ok(try_join_all(lists).await?.concat())
}

async fn of_set(api: &Api, group: &str, set: &str) -> Result<Vec<Worker>> {
    let [machines, interfaces] = ["virtualMachines", "networkInterfaces"].map(|list| format!("{set}/{list}"));
    let listed = try_join(
        api.list(&machines, kind::COMPUTE, Some(("$expand", "instanceView"))),
        api.list(&interfaces, INTERFACES, None),
    );
    let (machines, interfaces) = match listed.await {
        Err(_) if api.get(set, kind::COMPUTE).await?.is_none() => return Ok(Vec::new()),
        listed => listed?,
    };
    let workers = machines.iter().filter(|machine| is_up(&machine["properties"])).map(|machine| {
        let id = text(&machine["id"]);
        let mut all = interfaces.iter().map(|interface| &interface["properties"]);
        let own = all.find(|interface| text(&interface["virtualMachine"]["id"]).eq_ignore_ascii_case(id));
        let address = own.map(|own| text(&own["ipConfigurations"][0]["properties"]["privateIPAddress"]));
        Worker::new(group, id, address.unwrap_or_default())
    });
    Ok(workers.collect())
}

fn is_up(machine: &Value) -> bool {
    let statuses = items(&machine["instanceView"]["statuses"]);
    let mut codes = statuses.iter().map(|status| text(&status["code"]).to_lowercase());
    machine["provisioningState"] != "Deleting"
        && !codes.any(|code| DOWN.iter().any(|down| code.starts_with(down)))
}
