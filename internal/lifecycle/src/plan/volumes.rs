//! The PersistentVolumes that would be lost, or left without a node, if some nodes went.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use cctl_cloud::Worker;
use cctl_engine::{Action, Address};

use super::Roll;
use super::node_actions::NodeAction;
use super::workers::{Rank, addresses, count_of, rank};
use crate::model::{Cause, ClusterView, Observed, Threat, VolumeView};

/// A volume's address for `--allow-destroy` is this and its name, as kubectl writes it.
const PREFIX: &str = "persistentvolume/";

pub(crate) fn is_volume(address: &Address) -> bool {
    address.as_str().starts_with(PREFIX)
}

pub(crate) struct VolumeGuard<'a> {
    view: &'a ClusterView,
    permitted: &'a [Address],
    /// The machines that run, and that the plan does not remove.
    staying: BTreeSet<Ipv4Addr>,
}

impl<'a> VolumeGuard<'a> {
    pub fn new(roll: &Roll, observed: &Observed, view: &'a ClusterView, permitted: &'a [Address]) -> Self {
        let stays = |worker: &&Worker| {
            worker.is_up
                && roll.goal.config.node_groups.contains_key(&worker.group)
                && roll.stopped_workers.get(&worker.id) != Some(&NodeAction::Remove)
        };
        let workers = addresses(observed.workers.iter().filter(stays));
        Self { view, permitted, staying: observed.machines.values().copied().chain(workers).collect() }
    }

    /// The local volumes on nodes whose disks go.
    pub fn local(&self, wiped: &[Ipv4Addr]) -> Vec<Threat> {
        let local = self.view.volumes.iter().filter(|volume| volume.is_local);
        let lost = local.filter_map(|volume| {
            let node = wiped.iter().find(|node| volume.nodes.contains(node))?;
            self.threat(volume, node, Action::Delete, "a volume's data on the node's own disk")
        });
        lost.collect()
    }

    /// The zonal volumes that no node could take over from these.
    pub fn stranded(&self, leaving: &[Ipv4Addr]) -> Vec<Threat> {
        let zonal = self.view.volumes.iter().filter(|volume| !volume.is_local);
        let stranded = zonal.filter_map(|volume| {
            let mut users = leaving.iter().filter(|node| volume.nodes.contains(node));
            let node = users.find(|node| !self.has_successor(volume, node, leaving))?;
            self.threat(volume, node, Action::Forget, "a volume whose zone would have no worker")
        });
        stranded.collect()
    }

    pub fn all(&self, leaving: &[Ipv4Addr]) -> Vec<Threat> {
        [self.local(leaving), self.stranded(leaving)].concat()
    }

    /// Whether a pod on these nodes will never start again, because a permit has given its volume up.
    pub fn loses_pods(&self, wiped: &[Ipv4Addr], removed: &[Ipv4Addr]) -> bool {
        let strict = VolumeGuard { view: self.view, permitted: &[], staying: self.staying.clone() };
        !strict.local(wiped).is_empty() || !strict.stranded(removed).is_empty()
    }

    /// Up to `count` of these workers, in their order, that can go together without a threat.
    pub fn choose<'w>(&self, workers: impl IntoIterator<Item = &'w Worker>, count: usize) -> Vec<&'w Worker> {
        let mut chosen = Vec::new();
        for worker in workers {
            if chosen.len() == count {
                break;
            }
            chosen.push(worker);
            if !self.all(&addresses(chosen.iter().copied())).is_empty() {
                chosen.pop();
            }
        }
        chosen
    }

    /// A node with a taint that the leaving one lacks may not take that one's pods.
    fn has_successor(&self, volume: &VolumeView, node: &Ipv4Addr, leaving: &[Ipv4Addr]) -> bool {
        let others = volume.nodes.intersection(&self.staying).filter(|other| !leaving.contains(other));
        others.map(|other| &self.view.nodes[other]).any(|other| {
            other.is_ready && !other.is_cordoned && other.taints.is_subset(&self.view.nodes[node].taints)
        })
    }

    fn threat(
        &self,
        volume: &VolumeView,
        node: &Ipv4Addr,
        action: Action,
        loss: &'static str,
    ) -> Option<Threat> {
        let address = Address::new(format!("{PREFIX}{}", volume.name));
        let cause = Cause::Node { node: self.view.nodes[node].name.clone(), claim: volume.claim.clone() };
        let threat = Threat { address, action, loss, forced_by: Vec::new(), cause, rename: None };
        Some(threat).filter(|threat| !self.permitted.contains(&threat.address))
    }
}

/// Whether a group's new workers can start in the zone that a node's label names. Azure's labels have
/// the region before the zone.
pub(crate) fn can_start_in(roll: &Roll, group: &str, label: &str) -> bool {
    roll.zones(group).iter().any(|zone| {
        label == zone || label.strip_suffix(zone.as_str()).is_some_and(|rest| rest.ends_with('-'))
    })
}

/// What a roll will do to the nodes, as far as that is known before it starts. Each step checks again.
#[derive(Default)]
pub(crate) struct Forecast {
    pub drained: Vec<Ipv4Addr>,
    pub threats: Vec<Threat>,
}

pub(crate) fn forecast(roll: &Roll, observed: &Observed, view: &ClusterView) -> Forecast {
    let guard = VolumeGuard::new(roll, observed, view, &[]);
    // Each list is a part of the one before it: `removed` get no successor in their zone.
    let (mut drained, mut wiped, mut removed) = (Vec::new(), Vec::new(), Vec::new());
    for (node, address) in &observed.machines {
        let action = roll.update_of(node).map(|update| update.action);
        drained.extend((action.is_some() || roll.changes_version).then_some(*address));
        wiped.extend(action.filter(|action| *action != NodeAction::Restart).map(|_| *address));
    }
    for worker in &observed.workers {
        match (roll.stopped_workers.get(&worker.id), &worker.slot) {
            (None, _) => {}
            (Some(NodeAction::Restart), _) => drained.extend(worker.address),
            (Some(NodeAction::Replace), Some(_)) => wiped.extend(worker.address),
            (Some(_), _) => removed.extend(worker.address),
        }
    }
    let mut gains_workers = false;
    for (key, group) in roll.goal.config.worker_groups() {
        let own = observed.workers.iter().filter(|worker| worker.group == *key);
        let ranked = rank(own, view, roll.outdated.get(key), &roll.opening().retired, |_| true);
        let live = count_of(&observed.workers, key);
        let own_size = roll.known.roll.sizes.get(key).copied().unwrap_or(live);
        let size = match group.autoscaling.filter(|_| roll.existing.contains(key)) {
            Some(bounds) => own_size.clamp(bounds.min, bounds.max),
            None => group.count,
        };
        gains_workers |= size > live;
        for old in ranked.iter().filter(|one| roll.outdated.contains_key(key) && one.rank != Rank::Current) {
            let zone = view.node_of(old.worker).and_then(|node| node.zone.as_deref());
            let loses_zone = zone.is_some_and(|zone| !can_start_in(roll, key, zone));
            if loses_zone { &mut removed } else { &mut wiped }.extend(old.worker.address);
        }
        if roll.oversized.contains(key) {
            let (order, surplus) = (ranked.iter().map(|one| one.worker), live.saturating_sub(size) as usize);
            let safe = guard.choose(order.clone(), surplus);
            let others = order.filter(|worker| !safe.contains(worker));
            removed.extend(addresses(safe.iter().copied().chain(others).take(surplus)));
        }
    }
    wiped.extend(&removed);
    drained.extend(&wiped);
    // A new worker may start in the zone that another one leaves.
    let stranded = if gains_workers { Vec::new() } else { guard.stranded(&removed) };
    Forecast { drained, threats: [guard.local(&wiped), stranded].concat() }
}
