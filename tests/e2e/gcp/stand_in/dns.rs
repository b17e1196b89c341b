//! Cloud DNS.

use serde_json::{Value, json};

use super::{Answer, Call, Project, Refusal, items, split, text};

impl Project {
    pub(super) fn dns(&mut self, call: &Call) -> Answer {
        let (path, zone) = (call.path, call.path.split('/').take(4).collect::<Vec<_>>().join("/"));
        let record = |set: &Value| format!("{zone}/rrsets/{}/{}", text(&set["name"]), text(&set["type"]));
        let records = self.resources.iter().filter(|(own, _)| own.starts_with(&format!("{zone}/")));
        let mut records: Vec<_> = records.map(|(_, set)| set.clone()).collect();
        match (call.method, &path.split('/').collect::<Vec<_>>()[3..]) {
            ("POST", []) => {
                let path = format!("{path}/{}", text(&call.body["name"]));
                self.add(&path, call.body.clone())?;
                let id = self.next().to_string();
                self.patch(&path, &json!({ "id": id }))
            }
            ("GET", []) => {
                let mut zones = self.children(path);
                zones.retain(|zone| call.query.get("dnsName").is_none_or(|name| zone["dnsName"] == **name));
                Ok(call.page("managedZones", zones))
            }
            ("GET", [_] | [_, "rrsets", _, _]) => self.get(path),
            ("PUT" | "PATCH", [_]) => {
                // The id is the server's. The provider sends it back, as a number.
                let id = self.get(path)?["id"].clone();
                self.patch(path, &call.body)?;
                self.patch(path, &json!({ "id": id }))
            }
            ("DELETE", [_]) if !records.is_empty() => {
                Err(Refusal(400, "containerNotEmpty", format!("'{}' is not empty", split(path).1)))
            }
            ("DELETE", _) => self.get(path).inspect(|_| drop(self.resources.remove(path))),
            ("GET", [_, "rrsets"]) => {
                let asked =
                    |set: &Value, field| call.query.get(field).is_none_or(|value| set[field] == **value);
                records.retain(|set| asked(set, "name") && asked(set, "type"));
                self.get(&zone).map(|_| call.page("rrsets", records))
            }
            ("POST", [_, "changes"]) => {
                let domain = format!(".{}", text(&self.get(&zone)?["dnsName"]));
                for set in items(&call.body["additions"]) {
                    let name = text(&set["name"]);
                    if !format!(".{name}").ends_with(&domain) {
                        return Err(Refusal(400, "invalid", format!("'{name}' is not in the zone")));
                    }
                    if self.resources.contains_key(&format!("{zone}/rrsets/{name}/CNAME")) {
                        return Err(Refusal(
                            400,
                            "cnameResourceRecordSetConflict",
                            format!("'{name}' is a CNAME"),
                        ));
                    }
                }
                for set in items(&call.body["deletions"]) {
                    let held = self.get(&record(set))?;
                    if ["ttl", "rrdatas"].iter().any(|field| held[field] != set[field]) {
                        return Err(Refusal(412, "conditionNotMet", format!("{set} is not as it is held")));
                    }
                }
                for set in items(&call.body["deletions"]) {
                    self.resources.remove(&record(set));
                }
                for set in items(&call.body["additions"]) {
                    self.add(&record(set), set.clone())?;
                }
                Ok(json!({ "id": "1", "status": "pending" }))
            }
            ("GET", [_, "changes", _]) => Ok(json!({ "id": "1", "status": "done" })),
            _ => Err(call.unknown()),
        }
    }
}
