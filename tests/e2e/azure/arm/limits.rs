//! What Azure refuses although the request is well-formed.

use serde_json::Value;

use super::store::Store;
use super::{CLOSED_REGION, FAMILY, Reply, catalog, refusal};

/// A VM or a scale set.
struct Machines<'a> {
    size: &'a str,
    count: u64,
    /// The JSON pointer to what each machine is made from.
    profile: &'static str,
}

fn machines(body: &Value) -> Option<Machines<'_>> {
    if let Some(size) = body["properties"]["hardwareProfile"]["vmSize"].as_str() {
        return Some(Machines { size, count: 1, profile: "/properties" });
    }
    let (size, count) = (body["sku"]["name"].as_str()?, body["sku"]["capacity"].as_u64()?);
    Some(Machines { size, count, profile: "/properties/virtualMachineProfile" })
}

pub fn check_region(body: &Value) -> Result<(), Reply> {
    match body["location"] == CLOSED_REGION {
        true => Err(refusal(403, "RequestDisallowedByAzure", "this region takes no new tenants")),
        false => Ok(()),
    }
}

pub fn check_tags(body: &Value) -> Result<(), Reply> {
    let keys = Vec::from_iter(body["tags"].as_object().into_iter().flatten().map(|(key, _)| key));
    match keys.iter().find(|key| key.contains(['<', '>', '%', '&', '\\', '?', '/'])) {
        Some(key) => Err(refusal(400, "InvalidTagNameCharacters", key)),
        None if keys.len() > 50 => Err(refusal(400, "InvalidTagCount", "a resource takes 50 tags")),
        None => Ok(()),
    }
}

/// A machine gets its first size's disk controller, and keeps it.
pub fn fit_disk_controller(body: &mut Value) -> Result<(), Reply> {
    let Some(Machines { size, profile, .. }) = machines(body) else { return Ok(()) };
    let offered = catalog::capability(size, "DiskControllerTypes").unwrap_or_else(|| "SCSI".into());
    let storage = body.pointer_mut(&format!("{profile}/storageProfile")).and_then(Value::as_object_mut);
    let Some(storage) = storage else { return Ok(()) };
    match storage.entry("diskControllerType").or_insert(offered.as_str().into()) {
        own if *own == offered => Ok(()),
        own => Err(refusal(400, "InvalidParameter", &format!("the size cannot boot from {own}"))),
    }
}

/// How much of a quota the stored machines use.
pub fn usage(store: &Store, quota: &str) -> u64 {
    let vcpus = |body: &Value| {
        let Machines { size, count, profile } = machines(body)?;
        let is_spot = body.pointer(profile)?["priority"] == "Spot";
        let counts = if is_spot { quota == "lowPriorityCores" } else { ["cores", FAMILY].contains(&quota) };
        let each: u64 = catalog::capability(size, "vCPUs")?.parse().ok()?;
        counts.then_some(count * each)
    };
    store.resources.values().filter_map(vcpus).sum()
}

/// Makes a change, and takes it back if it asks for more than a quota has left.
pub fn within_quotas(
    store: &mut Store,
    quotas: &[(&str, u32, u32)],
    change: impl FnOnce(&mut Store) -> Reply,
) -> Reply {
    let before = store.clone();
    let reply = change(store);
    let is_exceeded = |(name, of_others, limit): &&(&str, u32, u32)| {
        let used = usage(store, name);
        used > usage(&before, name) && used + u64::from(*of_others) > u64::from(*limit)
    };
    let Some((name, ..)) = quotas.iter().find(is_exceeded) else { return reply };
    *store = before;
    refusal(409, "OperationNotAllowed", &format!("this would exceed the approved {name} quota"))
}
