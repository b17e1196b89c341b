//! A scale set's machines and their interfaces, which follow from its capacity.

use serde_json::{Value, json};

/// Each machine's id and address.
pub fn members(set: &Value) -> Vec<(String, String)> {
    let id = set["id"].as_str().unwrap();
    let member = |index| (format!("{id}/virtualMachines/{index}"), format!("10.0.1.{}", index + 4));
    (0..set["sku"]["capacity"].as_u64().unwrap()).map(member).collect()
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
