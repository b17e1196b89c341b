//! Cloud KMS keys, as far as disks need them. A test gives a key its state when it creates it.

use serde_json::Value;

use super::{Answer, Call, Project, Refusal};

impl Project {
    pub(super) fn kms(&mut self, call: &Call) -> Answer {
        match (call.method, call.query.get("cryptoKeyId")) {
            ("GET", _) => self.get(call.path),
            ("POST", Some(id)) => self.add(&format!("{}/{id}", call.path), call.body.clone()),
            _ => Err(call.unknown()),
        }
    }

    /// Refuses an instance whose boot disk names a key that cannot encrypt.
    pub(super) fn check_disk_key(&self, instance: &Value) -> Result<(), Refusal> {
        match disk_key(instance) {
            Some(name) if self.get(name)?["primary"]["state"] != "ENABLED" => {
                Err(Refusal(400, "badRequest", format!("Cloud KMS error when using key {name}")))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn disk_key(instance: &Value) -> Option<&str> {
    instance["disks"][0]["diskEncryptionKey"]["kmsKeyName"].as_str()
}
