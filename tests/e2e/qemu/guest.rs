//! A real Debian guest, under emulation.

use std::time::Duration;

use super::libvirt::{Libvirt, node};
use crate::testbed::{Engine, Inventory, Outcome, Running, Site, scenarios, tool, wait_until};

fn ssh(site: &Site<Libvirt>, host: &str, script: &str) -> Outcome {
    let mut ssh = site.cloud.on_host("ssh");
    ssh.args(["-F", "/dev/null", "-i"]).arg(site.path("cctl-data/secrets/id_ed25519"));
    let options = "BatchMode=yes IdentitiesOnly=yes ConnectTimeout=60 StrictHostKeyChecking=no UserKnownHostsFile=/dev/null";
    ssh.args(options.split(' ').flat_map(|option| ["-o", option])).arg(format!("debian@{host}")).arg(script);
    Running::start(ssh).finish()
}

fn wait_for_ssh(site: &Site<Libvirt>, host: &str) {
    wait_until("the guest has its address", || reaches(site, host, 2382));
    // Until then it may restart sshd.
    wait_until("cloud-init has finished", || {
        std::thread::sleep(Duration::from_secs(10));
        ssh(site, host, "test -e /run/cloud-init/result.json").code == Some(0)
    });
}

/// Whether the host's packets reach a port. A closed one refuses, and the filter says nothing.
fn reaches(site: &Site<Libvirt>, host: &str, port: u16) -> bool {
    let mut connect = site.cloud.on_host("timeout");
    connect.args(["15", "bash", "-c", &format!(": </dev/tcp/{host}/{port}")]);
    let outcome = Running::start(connect).finish();
    outcome.code == Some(0) || outcome.stderr.contains("refused")
}

#[test]
#[ignore = "slow: tests/run.sh --target qemu"]
fn a_real_guest_boots_both_ways_and_answers_over_ssh() {
    let (libvirt, guest) = (Libvirt::start("host-a"), tool("guest").display().to_string());
    let config = format!(
        "version: v1
name: real
provider:
  qemu:
    uri: {}
    image: {guest}/disk.qcow2
    accelerator: emulation
nodeGroups:
  main: {{ role: control-plane, count: 1, vcpus: 1, memory: 1024, diskSize: 8 }}
",
        libvirt.uri()
    );
    let site = Site::with(libvirt, Engine::Terraform, &config);
    let endpoint = scenarios::create(&site).endpoint;
    let (vm, address) = node(&site, "main-0");
    assert_ne!(address, endpoint);

    wait_for_ssh(&site, &address);
    let facts = "test -d /sys/firmware/efi && echo kept >note && hostname && df -BG --output=size /";
    ssh(&site, &address, facts).says(&vm).says("8G");
    ssh(&site, &endpoint, "cat /run/cloud-init/result.json; hostname").says(r#""errors": []"#).says(&vm);
    ssh(&site, &address, "sudo systemctl restart systemd-networkd && sleep 10 && echo back").says("back");
    assert_eq!([6443, 2379, 2382].map(|port| reaches(&site, &endpoint, port)), [true, false, true]);

    let sources = "network: { allowedSources: { api: [192.0.2.0/24], ssh: [] } }\nnodeGroups:";
    scenarios::change(&site, "nodeGroups:", sources);
    assert_eq!([22, 6443, 2382].map(|port| reaches(&site, &address, port)), [false, false, true]);

    site.edit(", ssh: []", "");
    site.edit("diskSize: 8", "diskSize: 9");
    let cmdline = "root=/dev/vda2 quiet mitigations=off cryptomgr.notests no5lvl mark=direct";
    let boot =
        format!("directBoot: {{ kernel: {guest}/kernel, initrd: {guest}/initrd, cmdline: {cmdline} }}");
    let shown = scenarios::change(&site, "accelerator:", &format!("{boot}\n    accelerator:"));
    assert!(shown.contains("1 node restarted"), "{shown}");
    wait_for_ssh(&site, &endpoint);
    let facts = "test ! -d /sys/firmware/efi && cat note /proc/cmdline && df -BG --output=size /";
    ssh(&site, &endpoint, facts).says("kept").says(cmdline).says("9G");

    scenarios::terminate(&site, &Inventory::default());
}
