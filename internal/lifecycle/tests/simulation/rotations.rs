//! `keys rotate`, with each fault at each of its calls.

use cctl_kubernetes::keys::KeyKind::{self, Encryption, Signing};
use cctl_kubernetes::settings::WorkloadIdentity;
use cctl_lifecycle::model::KubernetesRecord;
use cctl_lifecycle::{Code, Inputs, Replacement};

use crate::history::{Edit, Fault, History, Run};
use crate::keys::{first_key, let_a_day_pass, members};
use crate::profile::PROFILES;
use crate::scenarios::cluster;
use crate::user::{Command, User};

fn with_record<T>(user: &User, visit: impl FnOnce(&mut KubernetesRecord) -> T) -> T {
    let mut world = user.world.lock().unwrap();
    let Inputs::Cluster(cluster) = &mut world.entries.record.cluster.as_mut().unwrap().inputs else {
        unreachable!("it is the cluster's entry");
    };
    visit(cluster.kubernetes.as_mut().unwrap())
}

/// The simulated templates have no workload identity, so the record has it only for this command. Returns whether
/// the run has succeeded and left the old key for later.
fn rotate(user: &mut User, kind: KeyKind, is_urgent: bool, faults: Vec<(u32, Fault)>) -> Option<bool> {
    let set = |user: &User, identity| {
        with_record(user, |record| {
            record.settings.as_mut().unwrap().accepted.components.workload_identity = identity
        })
    };
    let accounts = ["apps/uploader".to_owned()].into();
    set(user, Some(WorkloadIdentity { issuer: None, is_signing: true, serves_beta_api: false, accounts }));
    user.world.lock().unwrap().keys.published.get_or_insert_with(|| vec![first_key()]);
    let outcome = user.insist(&Command::Rotate(kind, is_urgent), faults);
    set(user, None);
    outcome?.ok()
}

/// Finishes what is left of a rotation, and returns the generation of the only key.
fn finish(user: &mut User, kind: KeyKind, is_urgent: bool, case: &str) -> u32 {
    let has_begun = members(&user.world.lock().unwrap())[0].files[kind as usize] != [first_key()];
    if !has_begun || with_record(user, |record| !record.rotations.is_empty()) {
        let mut waits = rotate(user, kind, is_urgent, Vec::new());
        if waits == Some(true) {
            let_a_day_pass(&mut user.world.lock().unwrap());
            waits = rotate(user, kind, is_urgent, Vec::new());
        }
        assert_eq!(waits, Some(false), "{case}: {:?}", user.world.lock().unwrap().violation);
    }
    assert!(with_record(user, |record| record.rotations.is_empty()), "{case}");
    let world = user.world.lock().unwrap();
    assert!(world.violation.is_none(), "{case}: {:?}", world.violation);
    assert!(!world.upkeep.is_paused, "{case}");
    let members = members(&world);
    let keys = &members[0].files[kind as usize];
    let has_it = members.iter().all(|own| own.files[kind as usize] == *keys && own.loaded == own.files);
    let is_published = kind == Encryption || world.keys.published.as_ref() == Some(keys);
    assert!(keys.len() == 1 && has_it && is_published, "{case}");
    keys[0].generation
}

#[test]
fn no_key_in_use_is_lost_and_a_rerun_finishes_the_same_rotation() {
    let faults = [
        Fault::KillBefore,
        Fault::KillDuring,
        Fault::LoseAnswer,
        Fault::Interrupt,
        Fault::Suspend(300),
        Fault::LoseControlPlaneNode(0),
        Fault::LoseControlPlaneNode(2),
        Fault::LoseZone(1),
    ];
    for (kind, is_urgent) in [(Encryption, false), (Signing, false), (Signing, true)] {
        for (count, calls) in [(1, 22), (3, 42)] {
            for (at, fault) in (0..calls).flat_map(|at| faults.map(|fault| (at, fault))) {
                let profile = PROFILES[at as usize % PROFILES.len()].name;
                let case =
                    format!("{kind} {is_urgent} on {count} nodes of {profile}, {fault:?} after {at} calls");
                let mut user = User::new(&History::new(profile, []), false);
                user.run(&Run::of([Edit::ControlPlaneCount(count), Edit::WorkerCount(1)]));

                rotate(&mut user, kind, is_urgent, vec![(at, fault)]);
                // A lost node's successor joins in the middle of the rotation.
                user.converge();

                // The run that takes a sleeping one's lock may come too late, and so begin a rotation of its own.
                let most = if matches!(fault, Fault::Suspend(_)) { 2 } else { 1 };
                assert!((1..=most).contains(&finish(&mut user, kind, is_urgent, &case)), "{case}");
            }
        }
    }
}

#[test]
fn the_whole_control_plane_can_be_replaced_at_any_point_of_a_rotation() {
    for (kind, at) in [Encryption, Signing].into_iter().flat_map(|kind| (0..38).map(move |at| (kind, at))) {
        let (mut user, case) = (cluster("aws", 1), format!("{kind} after {at} calls"));
        rotate(&mut user, kind, false, vec![(at, Fault::KillBefore)]);

        let rolled = user.insist(&Command::Replace(Replacement::Group("control-plane".into())), Vec::new());

        assert!(matches!(rolled, Some(Ok(_))), "{case}: {rolled:?}");
        assert_eq!(finish(&mut user, kind, false, &case), 1, "{case}");
    }
}

#[test]
fn the_old_signing_key_stays_until_the_pods_have_renewed_their_tokens() {
    let mut user = cluster("aws", 1);
    assert_eq!([(); 2].map(|()| rotate(&mut user, Signing, false, Vec::new())), [Some(true); 2]);
    assert_eq!(user.world.lock().unwrap().keys.published.as_ref().map(Vec::len), Some(2));
    assert_eq!(finish(&mut user, Signing, true, "with --now"), 1);
}

#[test]
fn it_waits_for_a_nodes_upkeep_and_lets_that_go_on_between_its_runs() {
    let mut user = cluster("aws", 1);
    {
        let mut world = user.world.lock().unwrap();
        world.upkeep.held_until = world.now + 45;
    }

    assert_eq!(rotate(&mut user, Signing, false, Vec::new()), Some(true));

    let world = user.world.lock().unwrap();
    assert!(world.violation.is_none() && !world.upkeep.is_paused, "{:?}", world.violation);
}

#[test]
fn an_unfinished_upgrade_comes_first() {
    let mut user = cluster("aws", 1);
    user.run(&Run { faults: vec![(10, Fault::KillBefore)], ..Run::of([Edit::Image]) });
    let refused = user.insist(&Command::Rotate(Encryption, false), Vec::new());
    assert_eq!(refused.unwrap().unwrap_err().code(), Code::OperationUnfinished);
}
