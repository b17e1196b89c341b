//! A SIGKILL just after libvirt has made a change that the engine has not heard of.

use std::fs;

use super::libvirt::{assert_is_cluster, node, site};
use crate::testbed::{Engine, Inventory, on_both_engines, scenarios};

const CREATE: &str = "create --yes --lock-timeout 10m";

// A creation makes 7 changes for the pool, network and filter, 6 for two uploads, 2 for the disks,
// and 6 for each VM.

on_both_engines!(
    #[ignore = "slow: tests/run.sh --target qemu"]
    a_killed_creation_resumes
);
fn a_killed_creation_resumes(engine: Engine) {
    for kills in [[0, 7], [15, 6]] {
        let site = site(engine);
        kills.into_iter().for_each(|changes| scenarios::kill(&site, CREATE, changes));

        let cluster = scenarios::create(&site).name;

        assert_is_cluster(&site, 2);
        for (vm, address) in ["main-0", "work-0"].map(|key| node(&site, key)) {
            let seed = fs::read(site.cloud.volume(&cluster, &format!("{vm}.iso"))).unwrap();
            assert!(String::from_utf8_lossy(&seed).contains(&format!("{address}/24")));
        }
        scenarios::kill(&site, "terminate --yes", kills[1]);
        scenarios::terminate(&site, &Inventory::default());
    }
}

on_both_engines!(
    #[ignore = "slow: tests/run.sh --target qemu"]
    a_killed_creation_leaves_nothing
);
fn a_killed_creation_leaves_nothing(engine: Engine) {
    let site = site(engine);
    for changes in [0, 8, 14, 25] {
        scenarios::kill(&site, CREATE, changes);
        scenarios::terminate(&site, &Inventory::default());
    }
}

#[test]
#[ignore = "slow: tests/run.sh --target qemu"]
fn the_sweep_alone_removes_everything() {
    let site = site(Engine::Tofu);
    scenarios::kill(&site, CREATE, 26);
    assert_is_cluster(&site, 2);
    for file in ["terraform.tfstate", "terraform.tfstate.backup"] {
        let _ = fs::remove_file(site.path("cctl-data/cluster").join(file));
    }
    site.take_engine_calls();

    scenarios::terminate(&site, &Inventory::default());

    assert_eq!(site.take_engine_calls(), [""; 0]);
}

#[test]
#[ignore = "slow: tests/run.sh --target qemu"]
fn a_creation_that_fails_leaves_nothing() {
    let site = site(Engine::Terraform);
    // Each VM is defined and does not start.
    fs::write(site.cloud.path("kernel"), "no kernel").unwrap();
    site.expect(1, CREATE).says("Failed to start domain");
    assert_eq!(site.inventory().0["vm"].len(), 2);
    scenarios::terminate(&site, &Inventory::default());

    site.edit("    accelerator:", "    poolFolder: /proc/nowhere\n    accelerator:");
    site.expect(1, CREATE).says("cannot start the pool");
    scenarios::terminate(&site, &Inventory::default());
}
