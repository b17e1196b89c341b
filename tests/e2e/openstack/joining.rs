//! The machines of a cluster with Kubernetes.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::project::{Project, id};
use super::relay::NOVA;
use super::site;
use crate::joining::{Machines, decoded, new_user_data_reaches_only_new_workers};
use crate::testbed::{Engine, on_both_engines, wait_until};

impl Machines for Project {
    fn runs(&self) -> BTreeSet<String> {
        let history = |server: &Value| {
            let path = format!("/v2.1/servers/{}/os-instance-actions", id(server));
            self.call("GET", NOVA, &path, &Value::Null).to_string()
        };
        self.list("servers").iter().map(history).collect()
    }

    fn workers(&self) -> BTreeSet<(String, String)> {
        let ports = self.list("ports");
        let workers = ports.iter().filter(|port| port["name"].as_str().unwrap().contains("-worker-"));
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        workers.map(|port| (text(&port["device_id"]), text(&port["fixed_ips"][0]["ip_address"]))).collect()
    }

    fn user_data(&self, worker: &str) -> String {
        decoded(Self::server_for_admin(worker)["OS-EXT-SRV-ATTR:user_data"].as_str().unwrap())
    }

    fn stop(&self, worker: &str) {
        self.call("POST", NOVA, &format!("/v2.1/servers/{worker}/action"), &json!({ "os-stop": null }));
        wait_until("the worker has stopped", || {
            self.list("servers").iter().any(|server| server["status"] == "SHUTOFF")
        });
    }
}

on_both_engines!(
    #[ignore = "slow: tests/run.sh --target openstack"]
    new_user_data_disturbs_no_node
);
fn new_user_data_disturbs_no_node(engine: Engine) {
    let site = site(engine);
    if engine == Engine::Tofu {
        site.edit("    image:", "    loadBalancer: none\n    image:");
    }
    new_user_data_reaches_only_new_workers(&site);
}
