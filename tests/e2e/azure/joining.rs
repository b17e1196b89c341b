//! The machines of a cluster with Kubernetes.

use std::collections::BTreeSet;

use super::arm::{Arm, scale_sets};
use super::site;
use crate::joining::{Machines, decoded, new_user_data_reaches_only_new_workers};
use crate::testbed::{Engine, on_both_engines};

impl Machines for Arm {
    fn runs(&self) -> BTreeSet<String> {
        // To restart, reimage or update a machine is a POST.
        let changes = self.lock().changes.clone();
        assert!(
            changes.iter().all(|call| call.starts_with("PUT") || call.starts_with("PATCH")),
            "{changes:#?}"
        );
        let control_plane = self.all("virtualmachines").into_iter().map(|node| node["id"].to_string());
        control_plane.chain(self.workers().into_iter().map(|(id, _)| id)).collect()
    }

    fn workers(&self) -> BTreeSet<(String, String)> {
        self.all("virtualmachinescalesets").iter().flat_map(scale_sets::members).collect()
    }

    fn user_data(&self, _: &str) -> String {
        let model = &self.all("virtualmachinescalesets")[0]["properties"]["virtualMachineProfile"];
        decoded(model["osProfile"]["customData"].as_str().unwrap())
    }

    fn stop(&self, worker: &str) {
        self.lock().deallocated.insert(worker.to_owned());
    }
}

on_both_engines!(
    #[ignore = "slow: tests/run.sh --target azure"]
    new_user_data_disturbs_no_node
);
fn new_user_data_disturbs_no_node(engine: Engine) {
    let site = site(engine);
    site.edit("count: 2", "count: 1");
    new_user_data_reaches_only_new_workers(&site);
}
