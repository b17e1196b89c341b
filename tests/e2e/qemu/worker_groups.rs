//! What an upgrade asks of the worker groups.

use cctl_config::Role;

use super::joining::site_for_kubeadm;
use super::libvirt::{node, site};
use crate::joining::add_kubernetes;
use crate::testbed::{Engine, on_both_engines, scenarios};
use crate::worker_groups::{
    a_group_may_shrink_and_its_removal_is_guarded, a_rename_replaces_nothing, ask, replace,
};

#[test]
#[ignore = "slow: tests/run.sh --target qemu"]
fn groups_are_renamed_and_removed() {
    let site = site(Engine::Terraform);
    site.edit("  work:", "  workers:");
    site.ok("create --yes");
    let running = site.cloud.virsh("list");

    a_rename_replaces_nothing(&site);
    assert_eq!(site.cloud.virsh("list"), running);
    a_group_may_shrink_and_its_removal_is_guarded(&site);

    site.edit("image.qcow2", "image.raw");
    let permitted = scenarios::refuse_then_permit(&site, "upgrade apply", "because `provider.qemu.image`");
    assert_eq!(permitted, [r#"terraform_data.control_plane["z-1-0"]"#]);
}

on_both_engines!(
    #[ignore = "slow: tests/run.sh --target qemu"]
    with_kubernetes_a_worker_keeps_its_size_until_it_is_replaced
);
fn with_kubernetes_a_worker_keeps_its_size_until_it_is_replaced(engine: Engine) {
    let site = site_for_kubeadm(engine);
    let libvirt = &site.cloud;
    add_kubernetes(&site);
    let run = |command| {
        site.expect(1, &format!("{command} --yes --timeout 5s")).says("waiting for SSH");
    };
    let has_size = |key, memory: u32, disk: u64| {
        let (vm, _) = node(&site, key);
        libvirt.virsh(&format!("dominfo {vm}")).contains(&format!(" {} KiB", memory << 10))
            && libvirt.virsh(&format!("domblkinfo {vm} vda")).contains(&(disk << 30).to_string())
    };
    run("create");
    let (first, _) = node(&site, "workers-0");
    let run_id = libvirt.run_id(&first);

    // The tags have the running VM defined anew.
    site.edit("count: 1, vcpus: 1, memory: 260, diskSize: 9", "count: 2, vcpus: 1, memory: 264, diskSize: 8");
    site.append("tags: { team: a }");
    run("upgrade apply");
    assert_eq!(libvirt.run_id(&first), run_id);
    assert!(has_size("workers-0", 260, 9) && has_size("workers-1", 264, 8));
    let slots: Vec<_> = ask(&site, "").into_iter().filter_map(|worker| worker.slot).collect();
    assert_eq!(slots, ["workers-0", "workers-1"]);

    replace(&site, Role::Worker, "workers-0");
    assert!(has_size("workers-0", 264, 8));
}
