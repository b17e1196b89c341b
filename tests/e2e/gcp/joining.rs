//! The machines of a cluster with Kubernetes.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::google::Google;
use super::site;
use crate::joining::{Machines, new_user_data_reaches_only_new_workers};
use crate::testbed::Engine;

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

impl Google {
    fn instance(&self, name: &str) -> Value {
        self.all(&format!("/instances/{name}")).remove(0)
    }
}

impl Machines for Google {
    fn runs(&self) -> BTreeSet<String> {
        let changes = self.take_changes();
        assert!(!changes.iter().any(|change| change.contains("/stop")), "{changes:?}");
        self.all("/instances/").iter().map(|instance| instance["id"].to_string()).collect()
    }

    fn workers(&self) -> BTreeSet<(String, String)> {
        let instances = self.all("/instances/");
        let workers = instances.iter().filter(|instance| instance["labels"]["cctl-role"] == "worker");
        workers
            .map(|worker| (text(&worker["name"]), text(&worker["networkInterfaces"][0]["networkIP"])))
            .collect()
    }

    fn user_data(&self, worker: &str) -> String {
        let metadata = &self.instance(worker)["metadata"]["items"];
        text(&metadata.as_array().unwrap().iter().find(|item| item["key"] == "user-data").unwrap()["value"])
    }

    fn stop(&self, worker: &str) {
        let link = text(&self.instance(worker)["selfLink"]);
        self.post(&format!("{}/stop", &link[link.find("/compute/v1/").unwrap()..]), json!({}));
    }
}

#[test]
#[ignore = "slow: tests/run.sh --target gcp"]
fn new_user_data_disturbs_no_node() {
    new_user_data_reaches_only_new_workers(&site(Engine::Terraform));
}

#[test]
#[ignore = "slow: tests/run.sh --target gcp"]
fn new_user_data_disturbs_no_node_of_a_regional_group() {
    let site = site(Engine::Tofu);
    site.edit("worker, count: 1,", "worker, count: 1, zones: [europe-west1-b, europe-west1-c],");
    new_user_data_reaches_only_new_workers(&site);
}
