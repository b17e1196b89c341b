//! A scale set's machines and their interfaces, which follow from its capacity.

use serde_json::{Value, json};

/// Where the stand-in notes the instance ids that no machine gets again.
const DELETED: &str = "deletedInstances";

/// Each machine's id and address.
pub fn members(set: &Value) -> Vec<(String, String)> {
    let id = set["id"].as_str().unwrap();
    let member = |index| (format!("{id}/virtualMachines/{index}"), format!("10.0.1.{}", index + 4));
    let kept = (0u64..).filter(|index| set[DELETED][index.to_string()].is_null());
    kept.take(set["sku"]["capacity"].as_u64().unwrap() as usize).map(member).collect()
}

pub fn has(set: &Value, machine: &str) -> bool {
    members(set).iter().any(|(id, _)| id.eq_ignore_ascii_case(machine))
}

/// The set without these machines, or `None` if it lacks one of them.
pub fn without(mut set: Value, request: &Value) -> Option<Value> {
    for index in request["instanceIds"].as_array()? {
        let index = index.as_str()?;
        has(&set, &format!("{}/virtualMachines/{index}", set["id"].as_str()?)).then_some(())?;
        set[DELETED][index] = true.into();
        set["sku"]["capacity"] = (set["sku"]["capacity"].as_u64()? - 1).into();
    }
    Some(set)
}

/// Azure tells the power state only when it is asked for the instance view.
pub fn machine(id: &str, power_state: Option<&str>) -> Value {
    let index = id.rsplit('/').next();
    let statuses = Vec::from_iter(power_state.map(|state| json!({ "code": format!("PowerState/{state}") })));
    let properties =
        json!({ "latestModelApplied": true, "vmId": index, "instanceView": { "statuses": statuses } });
    json!({ "id": id, "name": index, "instanceId": index, "properties": properties })
}

/// Network spells a machine's id in another letter case than Compute.
pub fn interface((machine, address): (String, String)) -> Value {
    let properties = json!({
        "virtualMachine": { "id": machine.to_lowercase() },
        "ipConfigurations": [{ "name": "primary", "properties": { "privateIPAddress": address } }],
    });
    json!({ "id": format!("{machine}/networkInterfaces/primary"), "name": "primary", "properties": properties })
}
