//! The lock of the control plane's own upkeep, as far as cctl has to do with it.

use crate::history::{Edit, Fault, History, Run};
use crate::profile::PROFILES;
use crate::user::User;
use crate::world::World;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct UpkeepLock {
    /// Until then, a control-plane node renews its certificates, defragments etcd or repairs a worker.
    pub held_until: u64,
    pub is_paused: bool,
    pub is_roll_open: bool,
}

/// Comes before cctl stops a machine or restarts its programs.
pub fn check_no_node_is_at_work(world: &mut World) {
    let left = world.upkeep.held_until.saturating_sub(world.now);
    world.require(left == 0, "cctl waits for a node's upkeep", format_args!("it goes on for {left} s"));
}

#[test]
fn a_run_waits_for_it_and_an_unfinished_roll_keeps_it_paused() {
    let faults = [Fault::KillBefore, Fault::KillDuring, Fault::LoseAnswer, Fault::Interrupt];
    for profile in &PROFILES {
        let mut open_rolls = 0;
        for (at, edit) in
            (0..4).chain((4..120).step_by(7)).flat_map(|at| [(at, Edit::Image), (at, Edit::ApiServerFlag)])
        {
            let mut user = User::new(&History::new(profile.name, []), false);
            user.run(&Run::of([Edit::ControlPlaneCount(3), Edit::WorkerCount(2)]));
            {
                let mut world = user.world.lock().unwrap();
                world.upkeep.held_until = world.now + 45;
            }
            let fault = faults[at as usize % faults.len()];
            let context = format!("{edit:?} on {}, with {fault:?} after {at} calls", profile.name);

            user.run(&Run { faults: vec![(at, fault)], ..Run::of([edit]) });
            {
                let world = user.world.lock().unwrap();
                if world.nodes.values().any(|node| node.is_cordoned) {
                    open_rolls += 1;
                    assert!(world.upkeep.is_paused && world.upkeep.is_roll_open, "{context}");
                }
            }

            user.converge();
            let world = user.world.lock().unwrap();
            assert!(world.violation.is_none(), "{context}: {:?}", world.violation);
            assert!(!world.upkeep.is_paused && !world.upkeep.is_roll_open, "{context}");
        }
        assert!(open_rolls > 0, "{}", profile.name);
    }
}
