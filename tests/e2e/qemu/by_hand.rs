//! What was stopped or deleted outside cctl shows as a change, and comes back.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;

use super::libvirt::{assert_is_cluster, node, site};
use crate::testbed::{Engine, Inventory, on_both_engines, scenarios};

on_both_engines!(
    #[ignore = "slow: tests/run.sh --target qemu"]
    what_was_stopped_or_deleted_comes_back
);
fn what_was_stopped_or_deleted_comes_back(engine: Engine) {
    let site = site(engine);
    let (libvirt, cluster) = (&site.cloud, scenarios::create(&site).name);
    let [main, worker] = ["main-0", "work-0"].map(|key| node(&site, key).0);
    // An open file keeps its inode from being used again.
    let disks =
        [&main, &worker].map(|vm| File::open(libvirt.volume(&cluster, &format!("{vm}.qcow2"))).unwrap());
    let kept = || disks.each_ref().map(|disk| disk.metadata().unwrap().nlink() == 1);
    let mend = |calls: &[String], reasons: &[&str]| {
        calls.iter().for_each(|call| drop(libvirt.virsh(call)));
        let shown = site.expect(3, "upgrade check --exit-code");
        reasons.iter().for_each(|reason| _ = shown.says(reason));
        site.ok("upgrade apply --yes");
        site.ok("upgrade check --exit-code");
        assert_is_cluster(&site, 2);
    };

    mend(
        &[format!("destroy {main}"), format!("undefine {main}"), format!("destroy {worker}")],
        &["comes back with its disk", "starts again with its disk"],
    );
    assert_eq!(kept(), [true, true]);

    let runs = || [&main, &worker].map(|vm| libvirt.run_id(vm));
    let before = runs();
    mend(
        &[format!("suspend {main}"), format!("pool-destroy {cluster}"), format!("pool-undefine {cluster}")],
        &["pool_start", "control_plane_vm"],
    );
    assert_eq!((kept(), runs()), ([true, true], before));

    // The worker, which does not heed its power button, is cut off after a minute.
    let network = format!("{cluster}-network");
    mend(
        &[format!("destroy {main}"), format!("net-destroy {network}"), format!("net-undefine {network}")],
        &["network_start", "restarts the node if it has lost the network"],
    );
    assert_eq!(
        (kept(), libvirt.virsh(&format!("net-port-list {network}")).lines().count()),
        ([true, true], 2)
    );

    fs::remove_file(libvirt.volume(&cluster, &format!("{worker}.iso"))).unwrap();
    fs::remove_file(libvirt.volume(&cluster, &format!("{main}.qcow2"))).unwrap();
    mend(
        &[format!("destroy {main}")],
        &["its disk was deleted outside cctl", "its seed was deleted outside cctl"],
    );
    assert_eq!(kept(), [false, true]);

    libvirt.virsh(&format!("pool-destroy {cluster}"));
    libvirt.virsh(&format!("pool-undefine {cluster}"));
    scenarios::terminate(&site, &Inventory::default());
}

#[test]
#[ignore = "slow: tests/run.sh --target qemu"]
fn a_deleted_image_comes_back_only_as_it_was() {
    let site = site(Engine::Terraform);
    site.edit("image.qcow2", "image.raw");
    let (libvirt, cluster) = (&site.cloud, scenarios::create(&site).name);
    let (source, content) = (libvirt.path("image.raw"), fs::read(libvirt.path("image.raw")).unwrap());
    let mut volumes = fs::read_dir(libvirt.volume(&cluster, "")).unwrap().map(|entry| entry.unwrap().path());
    let volume = volumes.find(|path| fs::read(path).unwrap() == content).unwrap();
    fs::remove_file(&volume).unwrap();

    fs::write(&source, "another image").unwrap();
    site.expect(1, "upgrade apply --yes").says("has changed since disks were made from it");
    fs::write(&source, &content).unwrap();
    site.ok("upgrade apply --yes");

    assert!(fs::read(volume).unwrap() == content);
    scenarios::terminate(&site, &Inventory::default());
}

#[test]
#[ignore = "slow: tests/run.sh --target qemu"]
fn a_node_on_an_external_snapshot_is_not_put_back_on_its_disk() {
    let site = site(Engine::Tofu);
    scenarios::create(&site);
    let (libvirt, main) = (&site.cloud, node(&site, "main-0").0);
    libvirt.virsh(&format!("snapshot-create-as {main} later --disk-only --no-metadata"));

    site.append("tags: { team: a }");
    site.expect(1, "upgrade apply --yes").says("as after an external snapshot");
    assert!(libvirt.virsh(&format!("domblklist {main} --inactive")).contains(".later"));

    libvirt.virsh(&format!("blockcommit {main} vda --active --pivot --shallow"));
    site.ok("upgrade apply --yes");
}
