//! Compute Engine: what all its kinds of resources have in common.

use serde_json::{Value, json};

use super::{Answer, Call, HOST, PROJECT, Project, Refusal, items, machines, relative, split, text};

/// Fields whose references neither must exist nor keep anything from being deleted.
const LOOSE: [&str; 7] =
    ["selfLink", "instanceGroup", "instances", "nextHopInstance", "users", "metadata", "source"];

pub(super) fn link(path: &str) -> String {
    format!("https://www.googleapis.com/compute/v1/{}", relative(path))
}

impl Project {
    pub(super) fn compute(&mut self, call: &Call) -> Answer {
        if let Some(answer) = machines::catalogue(call) {
            return answer.map(|described| self.with_quotas(call.path, described));
        }
        if call.path.ends_with("/getXpnHost") {
            let is_shared = self.resources.keys().any(|path| path.contains(HOST));
            return Ok(if is_shared { json!({ "name": HOST }) } else { json!({}) });
        }
        let (path, (parent, last)) = (call.path, split(call.path));
        // A collection has one segment more than `projects/P/global` or `projects/P/zones/Z`.
        let depth = path.split('/').count()
            - if path.contains("/global/") { 3 } else { 4 }.min(path.split('/').count());
        let mut body = call.body.clone();
        normalise(&mut body);
        let done = match (call.method, depth) {
            ("GET", _) if parent.ends_with("/aggregated") => return Ok(self.aggregated(call, last)),
            ("GET", 1) => return Ok(call.page("items", filtered(call, self.children(path)))),
            ("GET", 2) if parent.ends_with("/operations") => return Ok(self.operations[last].clone()),
            ("GET", 2) => {
                let by_id = self.children(parent).into_iter().find(|resource| resource["id"] == last);
                return by_id.map_or_else(|| self.get(path), Ok);
            }
            ("POST", 3) if last == "listManagedInstances" => return self.list_managed(parent),
            ("POST", 3) if last.starts_with("list") => return self.list_members(parent),
            ("POST", 1) => match self.check_room(&body) {
                Ok(()) => Ok(self.insert(path, body)?),
                refused => refused,
            },
            ("DELETE", 2) => self.get(path).map(|_| self.delete(path))?,
            ("PATCH" | "PUT", 2) => Ok(self.patch(path, &body).map(|_| self.fill_group(path))?),
            ("POST", 3) => Ok(self.act(call, parent, last, &body)?),
            _ => return Err(call.unknown()),
        };
        let target = match depth {
            1 => format!("{path}/{}", text(&call.body["name"])),
            2 => path.to_owned(),
            _ => parent.to_owned(),
        };
        Ok(self.operation(&target, done))
    }

    /// It is running in this answer, and has ended at the first look.
    fn operation(&mut self, target: &str, result: Result<(), Refusal>) -> Value {
        let (name, scope) = (format!("operation-{}", self.next()), split(split(target).0).0);
        let mut operation = json!({
            "kind": "compute#operation", "name": name, "status": "DONE", "targetLink": link(target),
            "targetId": self.resources.get(target).map_or("0", |resource| text(&resource["id"])),
            "selfLink": link(&format!("{scope}/operations/{name}")),
        });
        place(&mut operation, scope);
        let mut running = operation.clone();
        running["status"] = "RUNNING".into();
        if let Err(Refusal(status, code, message)) = result {
            operation["httpErrorStatusCode"] = status.into();
            operation["error"] = json!({ "errors": [{ "code": code, "message": message }] });
        }
        self.operations.insert(name, operation);
        running
    }

    pub(super) fn insert(&mut self, collection: &str, mut resource: Value) -> Result<(), Refusal> {
        let name = text(&resource["name"]).to_owned();
        let is_valid = name.len() <= 63
            && name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
        if !is_valid {
            return Err(Refusal(
                400,
                "invalid",
                format!("Invalid value for field 'resource.name': '{name}'"),
            ));
        }
        references(&resource).iter().try_for_each(|other| self.get(other).map(drop))?;
        self.check_disk_key(&resource)?;
        machines::check_settings(collection, &resource)?;
        let (path, serial) = (format!("{collection}/{name}"), self.next());
        resource["selfLink"] = link(&path).into();
        resource["id"] = serial.to_string().into();
        resource["creationTimestamp"] = format!("2026-01-01T00:00:00.{serial:06}-08:00").into();
        resource["fingerprint"] = "AAAA".into();
        resource["labelFingerprint"] = "AAAA".into();
        place(&mut resource, split(collection).0);
        if collection.ends_with("/addresses") {
            let network = if resource["addressType"] == "INTERNAL" { "10.0.0" } else { "203.0.113" };
            resource["address"] = format!("{network}.{}", serial % 256).into();
        }
        self.add(&path, resource)?;
        self.start_machines(&path)
    }

    pub(super) fn delete(&mut self, path: &str) -> Result<(), Refusal> {
        let is_user = |resource: &Value| references(resource).iter().any(|other| other == path);
        if let Some((user, _)) = self.resources.iter().find(|(_, resource)| is_user(resource)) {
            let message = format!("The resource '{path}' is already being used by '{user}'");
            return Err(Refusal(400, "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE", message));
        }
        self.end_machines(path);
        self.resources.remove(path);
        self.members.retain(|(group, instance)| group != path && instance != path);
        Ok(())
    }

    fn act(&mut self, call: &Call, path: &str, action: &str, body: &Value) -> Result<(), Refusal> {
        self.get(path)?;
        let members = items(&body["instances"]).iter().map(|member| relative(text(&member["instance"])));
        let mut members = members.map(|instance| (path.to_owned(), instance.to_owned()));
        let changes = match action {
            "addInstances" if members.all(|member| self.members.insert(member)) => json!({}),
            "addInstances" => return Err(Refusal(400, "memberAlreadyExists", "already a member".into())),
            "removeInstances" if members.all(|member| self.members.remove(&member)) => json!({}),
            "removeInstances" => return Err(Refusal(400, "memberNotFound", "not a member".into())),
            "deleteInstances" => self.delete_managed(path, body)?,
            "setLabels" | "setMachineType" | "expandIpCidrRange" => body.clone(),
            "resize" if path.contains("/disks/") => body.clone(),
            "setMetadata" => json!({ "metadata": body }),
            "stop" => json!({ "status": "TERMINATED" }),
            "start" => json!({ "status": "RUNNING" }),
            "resize" => json!({ "targetSize": call.query["size"].parse::<u64>().unwrap() }),
            _ => return Err(call.unknown()),
        };
        self.patch(path, &changes).map(|_| self.fill_group(path))
    }

    fn list_members(&self, group: &str) -> Answer {
        self.get(group)?;
        let members = self.members.iter().filter(|(own, _)| own == group);
        Ok(
            json!({ "items": members.map(|(_, instance)| json!({ "instance": link(instance) })).collect::<Vec<_>>() }),
        )
    }

    fn aggregated(&self, call: &Call, kind: &str) -> Value {
        let project = split(split(call.path).0).0;
        let is_wanted =
            |path: &str| path.starts_with(&format!("{project}/")) && split(split(path).0).1 == kind;
        let all =
            self.resources.iter().filter(|(path, _)| is_wanted(path)).map(|(_, resource)| resource.clone());
        let mut page = call.page("items", filtered(call, all.collect()));
        let mut scopes = json!({ "zones/us-east1-b": { "warning": { "code": "NO_RESULTS_ON_PAGE" } } });
        for resource in items(&page["items"]) {
            let scope: Vec<_> = relative(text(&resource["selfLink"])).split('/').skip(2).take(2).collect();
            let list = &mut scopes[scope.join("/")][kind];
            *list = items(list).iter().chain([resource]).cloned().collect();
        }
        page["items"] = scopes;
        page
    }
}

/// Knows `name eq PREFIX.*` and `labels.KEY=VALUE`.
fn filtered(call: &Call, mut resources: Vec<Value>) -> Vec<Value> {
    if let Some(filter) = call.query.get("filter") {
        let prefix = filter.strip_prefix("name eq ").and_then(|pattern| pattern.strip_suffix(".*"));
        let label = filter.strip_prefix("labels.").and_then(|label| label.split_once('='));
        resources.retain(|resource| match (prefix, label) {
            (Some(prefix), _) => text(&resource["name"]).starts_with(prefix),
            (_, Some((key, value))) => resource["labels"][key] == value.trim_matches('"'),
            _ => panic!("the stand-in does not know the filter {filter}"),
        });
    }
    resources
}

fn place(resource: &mut Value, scope: &str) {
    match split(split(scope).0).1 {
        "zones" => resource["zone"] = link(scope).into(),
        "regions" => resource["region"] = link(scope).into(),
        _ => {}
    }
}

/// Google answers with whole URLs, however a reference was written, and drops the provider's blanks.
fn normalise(value: &mut Value) {
    match value {
        Value::String(path) if path.starts_with("projects/") || path.starts_with("http://127.0.0.1") => {
            *path = link(path);
        }
        Value::Array(values) => {
            values.retain(|value| !value.is_null());
            values.iter_mut().for_each(normalise);
        }
        Value::Object(fields) => {
            fields.retain(|name, value| {
                name != "resourcePolicies" || !text(&value["workloadPolicy"]).is_empty()
            });
            // A key is not one of Compute Engine's resources.
            fields
                .iter_mut()
                .filter(|(name, _)| *name != "kmsKeyName")
                .for_each(|(_, value)| normalise(value));
        }
        _ => {}
    }
}

fn references(value: &Value) -> Vec<String> {
    match value {
        Value::String(url) if url.starts_with(&link(&format!("projects/{PROJECT}"))) => {
            let path = relative(url).split('?').next().unwrap();
            let is_stored =
                !["zones", "regions", "machineTypes", "diskTypes"].contains(&split(split(path).0).1);
            is_stored.then(|| path.to_owned()).into_iter().collect()
        }
        Value::Array(values) => values.iter().flat_map(references).collect(),
        Value::Object(fields) => {
            let binding = fields.iter().filter(|(name, _)| !LOOSE.contains(&name.as_str()));
            binding.flat_map(|(_, value)| references(value)).collect()
        }
        _ => Vec::new(),
    }
}
