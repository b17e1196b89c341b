//! What is particular to machines: the catalogue, boot disks, and the instances of managed groups.

use serde_json::{Value, json};

use super::compute::link;
use super::{Answer, Call, Project, REGION, Refusal, items, kms, not_found, relative, split, text};

/// Each machine type, with the letters of the zones that have it.
const TYPES: [(&str, &str); 9] = [
    ("c3-standard-4", "bcd"),
    ("c3-highmem-4", "bcd"),
    ("c3d-standard-4", "bcd"),
    ("n1-standard-1", "bcd"),
    ("g2-standard-4", "bcd"),
    ("n2d-standard-2", "bcd"),
    ("n2d-standard-4", "bcd"),
    ("e2-standard-2", "bcd"),
    ("t2a-standard-2", "cd"),
];

pub(super) fn catalogue(call: &Call) -> Option<Answer> {
    let zone = |letter| link(&format!("projects/{}/zones/{REGION}-{letter}", super::PROJECT));
    let described = match call.path.split('/').collect::<Vec<_>>()[1..] {
        [project] => Some(json!({ "name": project })),
        [_, "regions", name] => {
            (name == REGION).then(|| json!({ "name": name, "zones": (['d', 'b', 'c'].map(zone)) }))
        }
        [_, "zones", name] => {
            Some(json!({ "name": name, "region": link(&format!("projects/p/regions/{REGION}")) }))
        }
        [_, "zones", zone, "machineTypes", name] => {
            let is_there =
                |(known, zones): &(&str, &str)| *known == name && zones.contains(&zone[zone.len() - 1..]);
            let architecture = if name.starts_with("t2a") { "ARM64" } else { "X86_64" };
            TYPES.iter().any(is_there).then(|| {
                let vcpus: u32 = name.rsplit('-').next().unwrap().parse().unwrap();
                let mut described =
                    json!({ "name": name, "architecture": architecture, "guestCpus": vcpus, "memoryMb": vcpus * 4096 });
                if name.starts_with("g2") {
                    described["accelerators"] = json!([{ "guestAcceleratorType": "nvidia-l4", "guestAcceleratorCount": 1 }]);
                }
                described
            })
        }
        ["ubuntu-os-cloud", "global", "images", .., name] => {
            let name = name
                .strip_prefix("ubuntu-2404-lts-")
                .map_or(name.to_owned(), |processor| format!("ubuntu-2404-noble-{processor}-v20260101"));
            let features =
                ["UEFI_COMPATIBLE", "SEV_CAPABLE", "SEV_SNP_CAPABLE"].map(|name| json!({ "type": name }));
            name.starts_with("ubuntu-2404-noble-").then(|| {
                json!({
                    "name": name, "diskSizeGb": "10", "guestOsFeatures": features,
                    "architecture": if name.contains("arm64") { "ARM64" } else { "X86_64" },
                    "selfLink": link(&format!("projects/ubuntu-os-cloud/global/images/{name}")),
                })
            })
        }
        _ => return None,
    };
    Some(described.ok_or_else(|| not_found(call.path)))
}

/// What Google refuses of a template or a managed group that is well-formed.
pub(super) fn check_settings(collection: &str, resource: &Value) -> Result<(), Refusal> {
    let invalid = |message: &str| Err(Refusal(400, "invalid", message.into()));
    for disk in items(&resource["properties"]["disks"]).iter().map(|disk| &disk["initializeParams"]) {
        let is_provisioned = !disk["provisionedIops"].is_null() || !disk["provisionedThroughput"].is_null();
        if is_provisioned && !text(&disk["diskType"]).contains("hyperdisk") {
            return invalid("This disk type has no provisioned performance");
        }
    }
    let selections = resource["instanceFlexibilityPolicy"]["instanceSelections"].as_object();
    let is_even = ["", "EVEN"].contains(&text(&resource["distributionPolicy"]["targetShape"]));
    if selections.is_some_and(|all| !all.is_empty()) && (is_even || collection.contains("/zones/")) {
        return invalid("Instance flexibility needs a regional group whose target shape is not EVEN");
    }
    Ok(())
}

impl Project {
    pub(super) fn start_machines(&mut self, path: &str) -> Result<(), Refusal> {
        let (mut resource, (collection, name)) = (self.get(path)?, split(path));
        let (scope, kind) = split(collection);
        if kind == "instances" {
            let (disks, wanted) = (format!("{scope}/disks"), &resource["disks"][0]["initializeParams"]);
            let disk = json!({
                "name": name, "users": [link(path)], "sourceImage": wanted["sourceImage"], "labels": wanted["labels"],
                "sizeGb": wanted["diskSizeGb"],
                "type": link(&format!("{scope}/diskTypes/{}", split(text(&wanted["diskType"])).1)),
            });
            self.insert(&disks, disk)?;
            let source = link(&format!("{disks}/{name}"));
            let mut boot =
                json!({ "boot": true, "autoDelete": true, "mode": "READ_WRITE", "source": source });
            if let Some(key) = kms::disk_key(&resource) {
                boot["diskEncryptionKey"] = json!({ "kmsKeyName": format!("{key}/cryptoKeyVersions/1") });
            }
            resource["disks"] = json!([boot]);
            resource["status"] = "RUNNING".into();
            resource["metadata"]["fingerprint"] = "AAAA".into();
        } else if kind == "instanceGroupManagers" {
            resource["instanceGroup"] = link(&format!("{scope}/instanceGroups/{name}")).into();
            resource["status"] = json!({
                "isStable": true, "versionTarget": { "isReached": true }, "allInstancesConfig": { "effective": true },
                "stateful": { "perInstanceConfigs": {} },
            });
        }
        self.patch(path, &resource).map(|_| self.fill_group(path))
    }

    /// Starts or ends instances until a managed group has its size.
    pub(super) fn fill_group(&mut self, path: &str) {
        let group = self.resources[path].clone();
        let Some(size) = group["targetSize"].as_u64() else { return };
        let running = self.instances_of(path);
        running.iter().skip(size as usize).for_each(|instance| self.delete(instance).unwrap());
        let template = relative(text(&group["versions"][0]["instanceTemplate"])).split('?').next().unwrap();
        for index in running.len()..size as usize {
            let spread = items(&group["distributionPolicy"]["zones"]).iter().cycle().nth(index);
            let zone = split(text(spread.map_or(&group["zone"], |zone| &zone["zone"]))).1;
            let mut instance = self.resources[template]["properties"].clone();
            let number = self.next();
            instance["name"] = format!("{}-{number:04}", text(&group["baseInstanceName"])).into();
            instance["networkInterfaces"][0]["networkIP"] =
                format!("10.0.{}.{}", 16 + number / 256, number % 256).into();
            instance["metadata"]["createdBy"] = path.into();
            let project = path.split('/').nth(1).unwrap();
            self.insert(&format!("projects/{project}/zones/{zone}/instances"), instance).unwrap();
        }
    }

    /// An instance that is being deleted is listed one last time.
    pub(super) fn list_managed(&mut self, group: &str) -> Answer {
        self.get(group)?;
        let staying = self.instances_of(group).into_iter().map(|instance| (instance, "NONE"));
        let leaving = self.instances_with("leaves", group);
        leaving.iter().try_for_each(|instance| self.delete(instance))?;
        let all = staying.chain(leaving.into_iter().map(|instance| (instance, "DELETING")));
        let all =
            all.map(|(instance, action)| json!({ "instance": link(&instance), "currentAction": action }));
        Ok(json!({ "managedInstances": all.collect::<Vec<_>>() }))
    }

    /// Marks the instances, and gives the change to their group.
    pub(super) fn delete_managed(&mut self, group: &str, request: &Value) -> Answer {
        for instance in items(&request["instances"]).iter().map(|instance| relative(text(instance))) {
            if self.instances_of(group).iter().any(|own| own == instance) {
                let metadata = &mut self.resources.get_mut(instance).unwrap()["metadata"];
                metadata["leaves"] = metadata["createdBy"].take();
            } else if request["skipInstancesOnValidationError"] != true {
                return Err(Refusal(400, "memberNotFound", "not a member".into()));
            }
        }
        Ok(json!({ "targetSize": self.instances_of(group).len() }))
    }

    pub(super) fn end_machines(&mut self, path: &str) {
        self.instances_of(path).iter().for_each(|instance| self.delete(instance).unwrap());
        if path.contains("/instances/") {
            self.resources.remove(&path.replace("/instances/", "/disks/"));
        }
    }

    fn instances_of(&self, group: &str) -> Vec<String> {
        self.instances_with("createdBy", group)
    }

    fn instances_with(&self, key: &str, group: &str) -> Vec<String> {
        let is_member = |resource: &Value| resource["metadata"][key] == group;
        self.resources
            .iter()
            .filter(|(_, resource)| is_member(resource))
            .map(|(path, _)| path.clone())
            .collect()
    }
}
