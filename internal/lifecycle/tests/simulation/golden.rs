//! A few rollouts as readable logs. A line with `>` is the user's, one with `!` is a fault, an indented one
//! is what happens to the cluster, and all others are what cctl says.

use crate::history::{Edit, Fault, History, Run};
use crate::user::User;

/// The log of these runs on a cluster that `shape` has made.
fn log(profile: &str, shape: &[Edit], runs: &[Run]) -> String {
    let mut user = User::new(&History::new(profile, []), true);
    user.run(&Run::of(shape));
    if !runs.is_empty() {
        user.world.lock().unwrap().log = Some(Vec::new());
    }
    runs.iter().for_each(|run| drop(user.run(run)));
    let log = user.world.lock().unwrap().log.take().unwrap();
    user.converge();
    let violation = user.world.lock().unwrap().violation.take();
    assert!(violation.is_none(), "{violation:?}\n{}", log.join("\n"));
    log.join("\n")
}

#[test]
fn a_creation() {
    insta::assert_snapshot!(log("aws", &[], &[]));
}

/// `tests/e2e/kubernetes/roll.rs` holds the steps of the same roll on real nodes against this log.
#[test]
fn one_control_plane_node_and_the_worker_are_replaced() {
    insta::assert_snapshot!(log(
        "aws",
        &[Edit::WorkerCount(1)],
        &[Run::of([Edit::WorkerSize, Edit::Replace(1)])]
    ));
}

#[test]
fn zones_with_volumes_keep_a_worker_on_aws() {
    let edits = [Edit::ZonalVolume(0), Edit::ZonalVolume(1), Edit::WorkerSize];
    insta::assert_snapshot!(log("aws", &[], &[Run::of(edits)]));
}

#[test]
fn zones_with_volumes_keep_a_worker_where_the_cloud_picks_the_zone() {
    let edits = [Edit::ZonalVolume(0), Edit::ZonalVolume(1), Edit::WorkerSize];
    insta::assert_snapshot!(log("azure", &[], &[Run::of(edits)]));
}

#[test]
fn a_version_upgrade_is_killed_and_resumed() {
    let killed = Run { faults: vec![(19, Fault::KillDuring)], ..Run::of([Edit::Version]) };
    insta::assert_snapshot!(log("gcp", &[], &[killed, Run::default()]));
}

#[test]
fn the_only_control_plane_node_is_replaced() {
    insta::assert_snapshot!(log("openstack", &[Edit::ControlPlaneCount(1)], &[Run::of([Edit::Image])]));
}

#[test]
fn a_cluster_wide_setting_restarts_one_node_at_a_time() {
    let shape = [Edit::ControlPlaneCount(3), Edit::WorkerCount(2)];
    insta::assert_snapshot!(log("qemu", &shape, &[Run::of([Edit::MachineSetting])]));
}

#[test]
fn settings_and_a_new_ssh_key_are_applied_in_place() {
    let edits = [Edit::SshKey, Edit::ApiServerFlag, Edit::Kubelet { of_group: true }];
    insta::assert_snapshot!(log("aws", &[Edit::WorkerCount(3)], &[Run::of(edits)]));
}

#[test]
fn rejected_settings_are_taken_back() {
    insta::assert_snapshot!(log("aws", &[], &[Run::of([Edit::BadKubeProxy])]));
}
