//! The kinds of machine and firmware. These guests start, and find nothing to boot.

use super::libvirt::{node, site};
use crate::testbed::{Engine, Inventory, scenarios};

#[test]
#[ignore = "slow: tests/run.sh --target qemu"]
fn each_firmware_starts_and_a_change_keeps_the_disk() {
    let site = site(Engine::Terraform);
    site.edit("worker, count: 1", "worker, count: 0");
    site.edit("    directBoot:", "    machine: pc\n    #");
    site.edit("emulation", "kvm");
    site.expect(2, "create --yes").says("cannot run x86-64 guests with KVM").says("accelerator: emulation");
    site.edit("kvm", "emulation");

    let cluster = scenarios::create(&site).name;
    let (vm, _) = node(&site, "main-0");
    let disk = std::fs::File::open(site.cloud.volume(&cluster, &format!("{vm}.qcow2"))).unwrap();
    // Then it is stopped, so that it needs no processor, and no minute to heed its power button.
    let assert_runs_with = |parts: &[&str]| {
        let xml = site.cloud.virsh(&format!("dumpxml {vm}"));
        site.cloud.virsh(&format!("destroy {vm}"));
        parts.iter().for_each(|part| assert!(xml.contains(part), "{part} is not in {xml}"));
    };
    assert_runs_with(&["pc-i440fx", "OVMF_CODE_4M.fd"]);

    scenarios::change(&site, "machine: pc", "secureBoot: true");
    assert_runs_with(&["pc-q35", "secure='yes'", "OVMF_VARS_4M.ms.fd"]);

    scenarios::change(&site, "secureBoot: true", "nvram: /usr/share/OVMF/OVMF_VARS_4M.snakeoil.fd");
    assert_runs_with(&["OVMF_CODE_4M.snakeoil.fd", "OVMF_VARS_4M.snakeoil.fd"]);

    scenarios::change(
        &site,
        "nvram: /usr/share/OVMF/OVMF_VARS_4M.snakeoil.fd",
        "firmware: /usr/share/OVMF/OVMF_CODE_4M.fd",
    );
    assert_runs_with(&["OVMF_CODE_4M.fd"]);

    assert_eq!(std::os::unix::fs::MetadataExt::nlink(&disk.metadata().unwrap()), 1);
    scenarios::terminate(&site, &Inventory::default());
}
