//! `nodes replace` and `nodes roll`, with each fault at many of their calls.

use std::collections::BTreeSet;

use cctl_lifecycle::{Code, Replacement};

use crate::history::{Edit, Fault, History, Run};
use crate::profile::PROFILES;
use crate::scenarios::cluster;
use crate::user::{Command, User};

/// The ids of the machines, which start with their groups and are their Nodes' names.
fn machines(user: &User) -> BTreeSet<String> {
    user.world.lock().unwrap().machines.values().map(|machine| machine.id.clone()).collect()
}

/// The request for a group or for its last node, and the machines that it names.
fn request(user: &User, group: &str, is_whole: bool) -> (Command, BTreeSet<String>) {
    let mut named = BTreeSet::from_iter(machines(user).into_iter().filter(|id| id.starts_with(group)));
    if is_whole {
        return (Command::Replace(Replacement::Group(group.into())), named);
    }
    let last = named.pop_last().unwrap();
    (Command::Replace(Replacement::Node(last.clone())), [last].into())
}

const REQUESTS: [(&str, bool); 4] =
    [("workers", false), ("workers", true), ("control-plane", false), ("control-plane", true)];

#[test]
fn the_diff_counts_the_named_nodes_and_each_is_replaced_once() {
    for (profile, (group, is_whole)) in PROFILES.iter().flat_map(|profile| REQUESTS.map(|one| (profile, one)))
    {
        let mut user = cluster(profile.name, 3);
        let (before, (command, named)) = (machines(&user), request(&user, group, is_whole));
        let (started, case) =
            (user.world.lock().unwrap().started, format!("{command:?} on {}", profile.name));

        let outcome = user.insist(&command, Vec::new());

        assert!(
            matches!(outcome, Some(Ok(_))),
            "{case}: {outcome:?} {:?}",
            user.world.lock().unwrap().violation
        );
        let shown =
            Vec::from_iter(user.impact.nodes.iter().map(|(key, nodes)| (key.as_str(), nodes.replaced)));
        assert_eq!(shown, [(group, named.len())], "{case}");
        assert_eq!(&before - &machines(&user), named, "{case}");
        // Single workers have a temporary one beside them.
        let surge = usize::from(group == "workers" && profile.worker.is_some());
        assert_eq!((user.world.lock().unwrap().started - started) as usize, named.len() + surge, "{case}");
        assert!(!user.has_changes(), "{case}");
    }
}

#[test]
fn a_rerun_or_an_upgrade_finishes_it_after_any_fault() {
    let faults = [
        Fault::KillBefore,
        Fault::KillDuring,
        Fault::LoseAnswer,
        Fault::Interrupt,
        Fault::LoseControlPlaneNode(1),
        Fault::LoseWorker(1),
        Fault::LoseZone(0),
    ];
    let shapes = REQUESTS.map(|one| (3, one)).into_iter().chain([(1, ("control-plane", false))]);
    for (count, (group, is_whole)) in shapes {
        for (at, fault) in (0..if is_whole { 70 } else { 35 }).flat_map(|at| faults.map(|fault| (at, fault)))
        {
            // Each fault meets every call on one of the targets, and in turn both ways to resume.
            let profile = PROFILES[at as usize % PROFILES.len()].name;
            let mut user = User::new(&History::new(profile, []), false);
            user.run(&Run::of([Edit::ControlPlaneCount(count), Edit::WorkerCount(3)]));
            let (before, (command, named)) = (machines(&user), request(&user, group, is_whole));
            let case = format!("{command:?} on {count} nodes of {profile}, {fault:?} after {at} calls");

            let has_ended = matches!(user.insist(&command, vec![(at, fault)]), Some(Ok(_)));
            let is_open =
                user.world.lock().unwrap().entries.record.cluster.as_ref().unwrap().unfinished.is_some();
            if !has_ended && (!is_open || at % 2 == 0) {
                user.insist(&command, Vec::new());
            }
            user.converge();

            let violation = user.world.lock().unwrap().violation.take();
            assert!(violation.is_none(), "{case}: {violation:?}");
            let gone = &before - &machines(&user);
            assert!(
                if fault.hits_process() { gone == named } else { gone.is_superset(&named) },
                "{case}: {gone:?}"
            );
        }
    }
}

#[test]
fn a_local_volume_needs_its_permit() {
    let mut user = cluster("aws", 1);
    user.run(&Run::of([Edit::LocalVolume(0)]));
    let (command, _) = request(&user, "workers", false);

    user.insist(&command, Vec::new()).unwrap().unwrap();

    let log = user.world.lock().unwrap().log.take().unwrap();
    let position = |start: &str| log.iter().position(|line| line.starts_with(start)).unwrap();
    assert!(position("> --allow-destroy persistentvolume/data-2") < position("Growing workers"));
}

#[test]
fn unknown_names_and_pending_edits_are_refused() {
    let mut user = cluster("aws", 1);
    let before = machines(&user);
    let refusal = |user: &mut User, replacement| {
        user.insist(&Command::Replace(replacement), Vec::new()).unwrap().unwrap_err().code()
    };
    assert_eq!(refusal(&mut user, Replacement::Node("workers".into())), Code::InvalidArguments);
    assert_eq!(refusal(&mut user, Replacement::Group("absent".into())), Code::InvalidArguments);
    user.edit(Edit::WorkerSize);
    assert_eq!(refusal(&mut user, Replacement::Group("workers".into())), Code::EditsPending);
    assert_eq!(machines(&user), before);
}
