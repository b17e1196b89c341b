//! Workload identity pools and their providers. What is deleted keeps its id.

use serde_json::{Value, json};

use super::{Answer, Call, PROJECT, Project, Refusal, split};

impl Project {
    pub(super) fn pools(&mut self, call: &Call) -> Answer {
        let (path, verb) = call.path.split_once(':').unwrap_or((call.path, ""));
        let id = ["workloadIdentityPoolId", "workloadIdentityPoolProviderId"]
            .iter()
            .find_map(|key| call.query.get(*key));
        match (call.method, verb, id) {
            ("GET", "", _) => return self.get(path),
            ("GET", "listAttestationRules", _) => return self.get(path).map(|_| json!({})),
            ("POST", "", Some(id)) if (4..=32).contains(&id.len()) => {
                if path.ends_with("/providers") {
                    self.live(split(path).0)?;
                }
                let (path, mut resource) = (format!("{path}/{id}"), call.body.clone());
                resource["name"] = path.replacen(PROJECT, "1", 1).into();
                resource["state"] = "ACTIVE".into();
                self.add(&path, resource)?;
            }
            ("PATCH", "", _) => {
                let mut resource = self.live(path)?;
                // Only the fields in the mask change, and one that the body lacks is cleared.
                for field in call.query["updateMask"].replace("_json", "Json").split(',') {
                    let new = field.split('.').fold(&call.body, |outer, key| &outer[key]);
                    *field.split('.').fold(&mut resource, |outer, key| &mut outer[key]) = new.clone();
                }
                self.resources.insert(path.to_owned(), resource);
            }
            ("DELETE", "", _) => {
                self.live(path)?;
                for (_, resource) in self.resources.iter_mut().filter(|(own, _)| own.starts_with(path)) {
                    (resource["state"], resource["deleted"]) = ("DELETED".into(), true.into());
                }
            }
            _ => return Err(call.unknown()),
        }
        Ok(json!({ "name": format!("{path}/operations/{}", self.next()), "done": true }))
    }

    fn live(&self, path: &str) -> Result<Value, Refusal> {
        let resource = self.get(path)?;
        if resource["deleted"] == true { Err(super::not_found(path)) } else { Ok(resource) }
    }
}
