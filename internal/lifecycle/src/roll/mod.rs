//! Changing the nodes of a cluster that serves, a few at a time.
//!
//! A roll goes through stages. Each is a whole record that lies between the earlier one and the goal,
//! and is stored before the engine applies it. So a run after an interrupt works out what is left
//! just as the first one did.

mod approval;
mod control_plane;
mod course;
mod record;
mod scaling_group;
mod single_workers;
mod stages;
mod step;
mod version;
mod workers;

use std::collections::BTreeSet;

use cctl_cloud::{Target, Worker, worker_revision};
use cctl_config::Role;
use cctl_engine::{Address, Plan};

pub(crate) use self::record::RollRecord;
use crate::fate::{self, Fate};
use crate::planning::Work;
use crate::rename::current_key;
use crate::{ClusterRecord, KubernetesRecord};

pub(crate) struct Roll {
    target: &'static dyn Target,
    earlier: ClusterRecord,
    goal: ClusterRecord,
    /// The plan that was shown, which leads straight to the goal.
    approved: Plan,
    /// The workers from before this run.
    workers: Vec<Worker>,
    /// The groups that the state holds.
    existing: BTreeSet<String>,
    /// The control-plane nodes that change, in the order of their turns.
    pub turns: Vec<Turn>,
    /// Whether the control plane has yet to get to the goal's Kubernetes.
    pub changes_version: bool,
    /// The control-plane nodes that the first stage stops, whatever it holds.
    pub out_of_turn: BTreeSet<String>,
    /// Whether the workers' groups wait for the control plane.
    holds_workers: bool,
    /// The groups whose workers are replaced.
    pub outdated: BTreeSet<String>,
    /// The scaling groups that may have more workers than they should.
    oversized: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Turn {
    pub node: String,
    pub fate: Fate,
}

impl Roll {
    /// `None` if the plan can be applied as it is.
    pub fn new(work: &Work, plan: &Plan, workers: &[Worker]) -> Option<Self> {
        let (target, goal) = (work.target, work.goal.entry.inputs.cluster()?);
        let earlier =
            work.earlier.as_ref().filter(|earlier| earlier.is_founded() && work.goal.restore.is_none())?;
        let existing = target.node_groups(&work.state);
        let existing: BTreeSet<_> =
            existing.keys().map(|key| current_key(&goal.config, key).to_owned()).collect();
        let kept = || {
            let workers = goal.config.worker_groups().filter(|(key, _)| existing.contains(*key));
            workers.filter_map(|(key, group)| Some((key, earlier.config.node_groups.get(key)?, group)))
        };
        let record = earlier.kubernetes.as_ref()?;
        let outdated = kept().filter(|(key, ..)| {
            record.roll.outdated.contains(*key) || earlier.revision(key) != goal.revision(key)
        });
        let oversized = kept().filter(|(key, old, new)| {
            let most = new.autoscaling.map_or(new.count, |bounds| bounds.max);
            // An autoscaler may add to a group at any moment.
            let could_have = old.autoscaling.map_or(0, |bounds| bounds.max).max(count_of(workers, key));
            target.profile().has_scaling_groups()
                && (could_have > most || record.roll.sizes.contains_key(*key))
        });
        let turns = turns(work, plan, record);
        let changes_version = earlier.worker_version.is_some() || earlier.version() != goal.version();
        let roll = Self {
            holds_workers: changes_version || !turns.is_empty(),
            turns,
            changes_version,
            out_of_turn: BTreeSet::new(),
            outdated: outdated.map(|(key, ..)| key.clone()).collect(),
            oversized: oversized.map(|(key, ..)| key.clone()).collect(),
            target,
            earlier: earlier.clone(),
            goal: goal.clone(),
            approved: plan.clone(),
            workers: workers.to_vec(),
            existing,
        };
        let is_needed = roll.holds_workers
            || record.roll.is_open
            || !roll.outdated.is_empty()
            || !roll.oversized.is_empty()
            || !fate::stopped(target, plan, workers).is_empty()
            || record.nodes.keys().any(|node| !goal.pins.nodes.contains_key(node));
        is_needed.then_some(roll)
    }

    fn known(&self) -> &KubernetesRecord {
        self.earlier.kubernetes.as_ref().expect("only Kubernetes is rolled")
    }

    /// Drops the turns that cannot wait: the first stage changes those nodes whatever it holds.
    pub fn drop_turns_in(&mut self, first: &Plan) {
        let changed = fate::fates(self.target, first, Role::ControlPlane);
        let stopped = self.turns.iter().filter(|turn| changed.contains_key(&turn.node));
        self.out_of_turn = stopped.map(|turn| turn.node.clone()).collect();
        self.turns.retain(|turn| changed.get(&turn.node).is_none_or(|fate| *fate < turn.fate));
    }

    /// Whether etcd has a majority without any one node.
    pub fn keeps_quorum(&self) -> bool {
        let known = self.known();
        let members = known.members().filter(|node| known.roll.stand_in.as_deref() != Some(node));
        members.count().max(self.goal.pins.nodes.len()) >= 3
    }

    /// What the plan destroys of the control plane, and nothing is lost with.
    pub fn rolled(&self) -> BTreeSet<Address> {
        let known = self.known();
        let is_safe = |node: &str| match self.turns.iter().find(|turn| turn.node == node) {
            _ if known.members().all(|member| member != node) => true,
            Some(Turn { fate: Fate::Replaced, .. }) => self.keeps_quorum(),
            Some(Turn { fate: Fate::Removed, .. }) => known.roll.stand_in.as_deref() == Some(node),
            _ => false,
        };
        let destroyed = self.approved.changes.iter().filter(|change| change.action.destroys());
        let safe = destroyed
            .filter(|change| fate::node_of(self.target, change, Role::ControlPlane).is_some_and(is_safe));
        safe.map(|change| change.address.clone()).collect()
    }
}

/// A node that is lost, or that cctl has never reached, holds nothing and needs no turn.
fn turns(work: &Work, plan: &Plan, record: &KubernetesRecord) -> Vec<Turn> {
    let lost = plan.changes.iter().filter(|change| {
        let is_lost = change.tainted || work.lost.iter().any(|lost| lost.address == change.address);
        is_lost && work.target.part(&change.address).precious.is_some()
    });
    let lost: Vec<_> =
        lost.filter_map(|change| fate::node_of(work.target, change, Role::ControlPlane)).collect();
    let is_paused = |node: &str| record.roll.paused.as_deref() == Some(node);
    let mut turns: Vec<_> = fate::fates(work.target, plan, Role::ControlPlane)
        .into_iter()
        .filter(|(node, _)| record.nodes.contains_key(node) && !lost.contains(&node.as_str()))
        .filter(|(node, fate)| *fate != Fate::Added && !(*fate == Fate::Restarted && is_paused(node)))
        .map(|(node, fate)| Turn { node, fate })
        .collect();
    // One that is out of service comes first, since the others' turns need it back.
    turns.sort_by_key(|Turn { node, fate }| {
        (!is_paused(node), !work.goal.nodes.replace.contains(node), *fate == Fate::Removed)
    });
    turns
}

pub(crate) fn count_of(workers: &[Worker], group: &str) -> u32 {
    workers.iter().filter(|worker| worker.group == group).count() as u32
}

/// Only a single worker has one.
fn index_of(worker: &Worker) -> Option<u32> {
    worker.slot.as_ref()?.rsplit_once('-')?.1.parse().ok()
}

impl ClusterRecord {
    fn version(&self) -> &str {
        &self.config.kubernetes.as_ref().expect("only Kubernetes is rolled").version
    }

    /// That of a group's new workers.
    fn revision(&self, group: &str) -> String {
        worker_revision(
            group,
            &self.config,
            &self.pins,
            self.worker_version.as_deref().unwrap_or(self.version()),
        )
    }
}
