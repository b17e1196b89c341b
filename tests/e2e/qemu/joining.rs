//! The machines of a cluster with Kubernetes.

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;

use super::libvirt::{Libvirt, site};
use crate::joining::{Machines, add_kubernetes, new_user_data_reaches_only_new_workers};
use crate::testbed::{Engine, Site, on_both_engines};

impl Machines for Libvirt {
    fn runs(&self) -> BTreeSet<String> {
        self.virsh("list --id").lines().map(str::to_owned).collect()
    }

    fn workers(&self) -> BTreeSet<(String, String)> {
        let network = self.virsh(&format!("net-dumpxml {}", self.virsh("net-list --name")));
        let host = Regex::new("name='([^']*-worker-[^']*)' ip='([^']*)'").unwrap();
        host.captures_iter(&network).map(|found| (found[1].to_owned(), found[2].to_owned())).collect()
    }

    fn user_data(&self, worker: &str) -> String {
        let seed = self.volume(worker.split_once("-worker-").unwrap().0, &format!("{worker}.iso"));
        String::from_utf8_lossy(&fs::read(seed).unwrap()).into_owned()
    }

    fn stop(&self, worker: &str) {
        self.virsh(&format!("destroy {worker}"));
    }
}

pub fn site_for_kubeadm(engine: Engine) -> Site<Libvirt> {
    let site = site(engine);
    site.edit("vcpus: 1, memory: 256", "vcpus: 2, memory: 1800");
    site.edit("  work:", "  workers:");
    site
}

on_both_engines!(
    #[ignore = "slow: tests/run.sh --target qemu"]
    new_user_data_disturbs_no_node
);
fn new_user_data_disturbs_no_node(engine: Engine) {
    new_user_data_reaches_only_new_workers(&site_for_kubeadm(engine));
}

#[test]
#[ignore = "slow: tests/run.sh --target qemu"]
fn a_script_that_is_given_the_join_token_shows_its_error() {
    for engine in [Engine::Terraform, Engine::Tofu, Engine::OldestTerraform, Engine::OldestTofu] {
        let site = site_for_kubeadm(engine);
        add_kubernetes(&site);
        fs::write(site.cloud.path("kernel"), "no kernel").unwrap();

        let failed = site.expect(1, "create --yes --tf-log trace");

        assert!(!failed.says("Failed to start domain").text().contains("cloud-config"));
        let logs = site.files("cctl-data/logs").into_values().map(|log| String::from_utf8(log).unwrap());
        let logs: String = logs.collect();
        assert!(logs.contains("local-exec") && !logs.contains("JoinConfiguration"));
    }
}
