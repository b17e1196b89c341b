//! Replacing the default StorageClass, whose parameters the API server does not let change.

use cctl_config::DefaultAddon;
use serde_json::Value;

use crate::addons::Rendered;
use crate::script::quote;
use crate::{Api, Result};

impl Api<'_> {
    /// Makes room for the disk driver's class. Volumes outlive their class, and a new claim waits for the next.
    pub(crate) async fn delete_outdated_class(&self, addon: &Rendered) -> Result<()> {
        let class = addon.objects.iter().find(|object| object["kind"] == "StorageClass");
        let Some(wanted) = class.filter(|_| addon.name == DefaultAddon::DiskDriver.name()) else {
            return Ok(());
        };
        let live: Vec<Value> = self.list("storageclasses --show-managed-fields").await?;
        if live.iter().any(|class| is_outdated(class, wanted)) {
            let name = quote(wanted["metadata"]["name"].as_str().unwrap_or_default());
            self.run(&format!("kubectl delete storageclass --ignore-not-found {name}")).await?;
        }
        Ok(())
    }
}

/// A class that the user has put in the place of cctl's is never deleted.
fn is_outdated(live: &Value, wanted: &Value) -> bool {
    let mut managers = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    live["metadata"]["name"] == wanted["metadata"]["name"]
        && live["parameters"] != wanted["parameters"]
        && managers.any(|entry| entry["manager"] == "cctl")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_cctls_own_class_with_other_parameters_is_outdated() {
        let class = |name: &str, manager: &str, key: &str| {
            let metadata = json!({ "name": name, "managedFields": [{ "manager": manager }] });
            json!({ "metadata": metadata, "parameters": { "kmsKeyId": key } })
        };
        let live = [
            ("gp3", "cctl", "old"),
            ("gp3", "cctl", "new"),
            ("gp3", "kubectl", "old"),
            ("io2", "cctl", "old"),
        ];
        let outdated = live
            .map(|(name, manager, key)| is_outdated(&class(name, manager, key), &class("gp3", "", "new")));
        assert_eq!(outdated, [true, false, false, false]);
    }
}
