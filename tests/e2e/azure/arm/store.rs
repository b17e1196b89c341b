//! What the stand-in holds. Besides echoing, it has those habits of Azure that deleting a cluster depends
//! on: children live in their parent, what is referred to cannot go, a VM's disk outlives it, a
//! group takes all that is in it, and Compute lists groups in capitals.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Reply, TENANT, limits, refusal, scale_sets};

const CHILDREN: [&str; 8] = [
    "subnets",
    "securityRules",
    "routes",
    "ipConfigurations",
    "frontendIPConfigurations",
    "backendAddressPools",
    "probes",
    "loadBalancingRules",
];

#[derive(Clone, Default)]
pub struct Store {
    /// By id in lower case.
    pub resources: BTreeMap<String, Value>,
    /// How long a group's index goes on listing what is deleted.
    pub index_lag: Duration,
    /// By id in lower case, each with the time until which the index lists it.
    deleted: BTreeMap<String, (Value, Instant)>,
    serial: u32,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn name(id: &str) -> &str {
    id.rsplit('/').next().unwrap()
}

/// For example `virtualmachines`.
pub fn kind(id: &str) -> String {
    id.rsplit('/').nth(1).unwrap_or_default().to_lowercase()
}

/// A role is made in a group, and belongs to the subscription.
fn canonical(path: &str) -> String {
    match path.find("/providers/Microsoft.Authorization/roleDefinitions/") {
        Some(at) => format!("{}{}", prefix(path, 2), &path[at..]),
        None => path.replacen("/resourcegroups/", "/resourceGroups/", 1),
    }
}

fn prefix(id: &str, segments: usize) -> String {
    id.split('/').take(segments + 1).collect::<Vec<_>>().join("/")
}

/// The parent's key, and the name of its list.
fn parent(id: &str) -> Option<(String, &'static str)> {
    let list = CHILDREN.into_iter().find(|list| list.eq_ignore_ascii_case(&kind(id)))?;
    Some((prefix(id, 8).to_lowercase(), list))
}

/// The other resources that a body names, in lower case.
fn references(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(references).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, field)| match key.as_str() {
                "id" | "roleDefinitionId" if text(field).starts_with("/subscriptions/") => {
                    vec![text(field).to_lowercase()]
                }
                "userAssignedIdentities" => {
                    field.as_object().into_iter().flatten().map(|(id, _)| id.to_lowercase()).collect()
                }
                "imageReference" => Vec::new(),
                _ => references(field),
            })
            .collect(),
        _ => Vec::new(),
    }
}

fn is_within(id: &str, outer: &str) -> bool {
    id.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn merge(old: &mut Value, patch: Value) {
    match (old, patch) {
        (Value::Object(old), Value::Object(patch)) => {
            for (key, value) in patch {
                if key == "tags" {
                    old.insert(key, value);
                } else {
                    merge(old.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (old, patch) => *old = patch,
    }
}

impl Store {
    pub fn get(&self, path: &str) -> Option<Value> {
        let id = canonical(path);
        let Some((parent, list)) = parent(&id) else {
            return self.resources.get(&id.to_lowercase()).cloned();
        };
        let children = self.resources.get(&parent)?["properties"][list].as_array()?;
        children.iter().find(|child| text(&child["name"]).eq_ignore_ascii_case(name(&id))).cloned()
    }

    /// All of a type, or all in a group.
    pub fn list(&self, path: &str) -> Vec<Value> {
        let path = path.to_lowercase();
        let (scope, wanted) = match path.split_once("/providers/") {
            Some((scope, _)) if name(&path) == "roledefinitions" => (prefix(scope, 2), name(&path)),
            Some((scope, _)) => (scope.to_owned(), name(&path)),
            None => (path.rsplit_once('/').unwrap().0.to_owned(), name(&path)),
        };
        let is_wanted = |id: &str| match wanted {
            "resources" => id.contains("/providers/") && !id.contains("/microsoft.authorization/"),
            _ => kind(id) == wanted,
        };
        let stale =
            self.deleted.iter().filter(|(_, (_, until))| wanted == "resources" && Instant::now() < *until);
        let known = self.resources.iter().chain(stale.map(|(id, (resource, _))| (id, resource)));
        let listed = known.filter(|(id, _)| is_within(id, &scope) && is_wanted(id));
        let shout = |(id, resource): (&String, &Value)| {
            let mut resource = resource.clone();
            if id.contains("/microsoft.compute/") {
                let mut segments: Vec<_> = text(&resource["id"]).split('/').map(str::to_owned).collect();
                segments[4] = segments[4].to_uppercase();
                resource["id"] = segments.join("/").into();
            }
            resource
        };
        listed.map(shout).collect()
    }

    pub fn patch(&mut self, path: &str, patch: Value) -> Reply {
        let Some(mut resource) = self.get(path) else { return refusal(404, "ResourceNotFound", path) };
        merge(&mut resource, patch);
        self.put(path, resource)
    }

    pub fn put(&mut self, path: &str, mut body: Value) -> Reply {
        let id = canonical(path);
        if kind(&id) != "resourcegroups" && self.get(&prefix(path, 4)).is_none() {
            return refusal(404, "ResourceGroupNotFound", path);
        }
        let is_missing =
            |other: &&String| !is_within(other, &prefix(&id, 8).to_lowercase()) && self.get(other).is_none();
        if let Some(missing) = references(&body).iter().find(is_missing) {
            return refusal(400, "InvalidResourceReference", missing);
        }
        if let Err(refused) = limits::check_region(&body)
            .and_then(|()| limits::check_tags(&body))
            .and_then(|()| limits::fit_disk_controller(&mut body))
        {
            return refused;
        }
        body["name"] = name(&id).into();
        if let Some((parent, list)) = parent(&id) {
            let Some(mut whole) = self.get(&parent) else { return refusal(404, "ResourceNotFound", &parent) };
            let mut children = whole["properties"][list].as_array().cloned().unwrap_or_default();
            children.retain(|child| child["name"] != body["name"]);
            children.push(body);
            whole["properties"][list] = children.into();
            self.keep(text(&whole["id"].clone()), whole);
        } else {
            self.keep(&id, body);
        }
        (if kind(&id).starts_with("role") { 201 } else { 200 }, self.get(&id).unwrap())
    }

    fn keep(&mut self, id: &str, mut body: Value) {
        let old = self.get(id).unwrap_or_default();
        body["id"] = id.into();
        body["type"] = id.split('/').skip(6).take(2).collect::<Vec<_>>().join("/").into();
        body["properties"]["provisioningState"] = "Succeeded".into();
        for list in CHILDREN {
            for child in body["properties"].get_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
            {
                child["id"] = format!("{id}/{list}/{}", text(&child["name"])).into();
                let before = self.get(text(&child["id"])).unwrap_or_default();
                let properties = &mut child["properties"];
                properties["provisioningState"] = "Succeeded".into();
                if list == "subnets" {
                    properties["privateLinkServiceNetworkPolicies"] = "Enabled".into();
                }
                if properties.get("subnet").is_some() {
                    properties["privateIPAddress"] = self.lasting(&before, "privateIPAddress", "10.0.0.");
                }
            }
        }
        self.fill_in(id, &mut body, &old);
        self.resources.insert(id.to_lowercase(), body);
    }

    /// A value that Azure chooses once.
    fn lasting(&mut self, old: &Value, property: &str, start: &str) -> Value {
        old["properties"].get(property).cloned().unwrap_or_else(|| {
            self.serial += 1;
            format!("{start}{}", 100 + self.serial).into()
        })
    }

    fn fill_in(&mut self, id: &str, body: &mut Value, old: &Value) {
        let (location, tags) = (body["location"].clone(), body["tags"].clone());
        let properties = &mut body["properties"];
        if kind(id) == "virtualmachines" {
            properties["vmId"] = old["properties"].get("vmId").cloned().unwrap_or_else(scale_sets::new_vm_id);
        }
        match kind(id).as_str() {
            "publicipaddresses" => properties["ipAddress"] = self.lasting(old, "ipAddress", "203.0.113."),
            "userassignedidentities" => {
                for key in ["principalId", "clientId"] {
                    properties[key] = self.lasting(old, key, "00000000-0000-0000-0000-000000000");
                }
                properties["tenantId"] = TENANT.into();
            }
            "loadbalancers" => {
                for list in ["backendAddressPools", "probes", "loadBalancingRules"] {
                    properties.as_object_mut().unwrap().entry(list).or_insert(json!([]));
                }
            }
            "virtualmachinescalesets" => {
                properties["virtualMachineProfile"]["extensionProfile"]["extensions"] = json!([]);
                scale_sets::start_machines(body, old, self.resources.values());
            }
            // The provider waits until these two differ.
            "roledefinitions" => {
                properties["createdOn"] = "2026-01-01T00:00:00Z".into();
                properties["updatedOn"] = "2026-01-02T00:00:00Z".into();
            }
            "roleassignments" => {
                properties["scope"] = id.split("/providers/Microsoft.Authorization/").next().into()
            }
            "virtualmachines" if old.is_null() => {
                let disk_name = self.lasting(old, "", &format!("{}_OsDisk_1_", name(id)));
                let disk_id = format!("{}/disks/{}", prefix(id, 6), text(&disk_name));
                let os_disk = &mut properties["storageProfile"]["osDisk"];
                merge(os_disk, json!({ "name": disk_name, "managedDisk": { "id": disk_id } }));
                let mut disk = json!({
                    "name": disk_name, "location": location, "tags": tags, "managedBy": id,
                    "sku": { "name": os_disk["managedDisk"]["storageAccountType"] },
                    "properties": { "creationData": { "createOption": "FromImage" }, "diskSizeGB": os_disk["diskSizeGB"] },
                });
                if let Some(set) = os_disk["managedDisk"]["diskEncryptionSet"].get("id") {
                    disk["properties"]["encryption"] = json!({ "diskEncryptionSetId": set });
                }
                self.keep(&disk_id, disk);
            }
            _ => {}
        }
    }

    pub fn delete(&mut self, path: &str) -> Reply {
        let id = canonical(path).to_lowercase();
        if self.get(path).is_none() {
            return (204, Value::Null);
        }
        let uses_it = |(other, body): &(&String, &Value)| {
            !is_within(&id, other)
                && !is_within(other, &id)
                && references(body).iter().any(|reference| is_within(reference, &id))
        };
        if let Some((user, _)) = self.resources.iter().find(uses_it) {
            return refusal(400, "InUseResourceCannotBeDeleted", &format!("{id} is in use by {user}"));
        }
        if let Some((parent, list)) = parent(&id) {
            let children =
                self.resources.get_mut(&parent).unwrap()["properties"][list].as_array_mut().unwrap();
            children.retain(|child| text(&child["id"]).to_lowercase() != id);
        }
        if let Some(resource) = self.resources.remove(&id) {
            self.deleted.insert(id.clone(), (resource, Instant::now() + self.index_lag));
        }
        self.resources.retain(|other, _| !is_within(other, &id));
        for disk in self.resources.values_mut().filter(|disk| text(&disk["managedBy"]).to_lowercase() == id) {
            disk["managedBy"] = Value::Null;
        }
        let is_at_once = [
            "/microsoft.authorization/",
            "/microsoft.managedidentity/",
            "/microsoft.storage/",
            "/availabilitysets/",
        ]
        .iter()
        .any(|kind| id.contains(kind));
        (if is_at_once { 200 } else { 202 }, Value::Null)
    }
}
