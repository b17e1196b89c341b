//! What a run does to the nodes and to the API.

use std::collections::BTreeMap;

use cctl_cloud::{Purpose, Worker};
use cctl_config::{NodeGroup, Role};
use cctl_engine::{Action, Plan};

use crate::fate::{self, Fate};
use crate::planning::Work;
use crate::roll::{Roll, count_of};
use crate::{ClusterRecord, Diff};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Impact {
    /// By the group's key. A group whose nodes stay as they are is not among them.
    pub nodes: BTreeMap<String, NodeChanges>,
    /// Why the API will not answer for a while, if that is so.
    pub api_interruption: Option<&'static str>,
}

/// Each node counts once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeChanges {
    pub added: usize,
    pub removed: usize,
    /// Other machines take their place.
    pub replaced: usize,
    /// They keep their disks. A control-plane node that only gets another Kubernetes is among them.
    pub restarted: usize,
    /// How that goes, as in `drained, one at a time`.
    pub manner: Option<String>,
}

impl NodeChanges {
    fn of(fates: impl Iterator<Item = Fate>) -> Self {
        let fates: Vec<_> = fates.collect();
        let [added, removed, replaced, restarted] =
            [Fate::Added, Fate::Removed, Fate::Replaced, Fate::Restarted]
                .map(|wanted| fates.iter().filter(|fate| **fate == wanted).count());
        Self { added, removed, replaced, restarted, manner: None }
    }

    fn stopped(&self) -> usize {
        self.removed + self.replaced + self.restarted
    }
}

/// All that the impact is read from.
pub(crate) struct Outlook<'a> {
    pub work: &'a Work,
    pub goal: &'a ClusterRecord,
    pub plan: &'a Plan,
    pub diff: &'a Diff,
    pub workers: &'a [Worker],
    pub roll: Option<&'a Roll>,
}

impl Outlook<'_> {
    pub fn impact(&self) -> Impact {
        let (key, _) = self.goal.config.control_plane();
        let (control_plane, interruption) = self.control_plane();
        let mut nodes = BTreeMap::from([(key.clone(), control_plane)]);
        nodes.extend(
            self.goal.config.worker_groups().map(|(key, group)| (key.clone(), self.workers(key, group))),
        );
        for change in &self.diff.groups {
            let whole = match (&change.old, &change.new) {
                (None, Some(new)) if self.work.earlier.is_none() => {
                    NodeChanges { added: new.count as usize, ..NodeChanges::default() }
                }
                (Some(old), None) => {
                    let removed = count_of(self.workers, &change.name) as usize;
                    let removed = if removed == 0 { old.count as usize } else { removed };
                    NodeChanges { removed, manner: Some(self.at_once().into()), ..NodeChanges::default() }
                }
                _ => continue,
            };
            nodes.insert(change.name.clone(), whole);
        }
        nodes.retain(|_, changes| changes.added + changes.stopped() > 0);
        let loses_way = self.diff.changes.iter().any(|(part, change)| {
            (change.action == Action::Replace || change.action.destroys() && part.precious.is_some())
                && !change.tainted
                && part.purpose == Purpose::LoadBalancer
        });
        let interruption =
            interruption.or(loses_way.then_some("its load balancer is replaced, or a part of it"));
        Impact { nodes, api_interruption: interruption.filter(|_| self.work.goal.entry.was_created) }
    }

    fn control_plane(&self) -> (NodeChanges, Option<&'static str>) {
        let (Work { target, earlier, .. }, size) = (self.work, self.goal.pins.nodes.len());
        let mut fates = fate::fates(*target, self.plan, Role::ControlPlane);
        let has_turn =
            |node: &String| self.roll.is_some_and(|roll| roll.turns.iter().any(|turn| turn.node == *node));
        let waits =
            |node: &String| has_turn(node) && self.roll.is_some_and(|roll| !roll.out_of_turn.contains(node));
        let is_lost = |node: &String| {
            target.machine(Role::ControlPlane, node).iter().any(|machine| self.diff.lost.contains(machine))
        };
        let at_once =
            fates.iter().filter(|(node, fate)| **fate != Fate::Added && !waits(node) && !is_lost(node));
        let at_once = at_once.count();
        let known = earlier.as_ref().and_then(|earlier| earlier.kubernetes.as_ref());
        for member in known.iter().flat_map(|known| known.members()) {
            fates.entry(member.to_owned()).and_modify(|fate| {
                *fate = if *fate == Fate::Added { Fate::Replaced } else { *fate };
            });
        }
        let changes_version = self.roll.is_some_and(|roll| roll.changes_version);
        let restores = self.work.goal.restore.is_some();
        for node in self.goal.pins.nodes.keys().filter(|_| changes_version || restores) {
            fates.entry(node.clone()).or_insert(Fate::Restarted);
        }
        let takes_turns = changes_version || fates.keys().any(waits);
        let changes = NodeChanges::of(fates.into_values());
        let is_alone = self.roll.is_some_and(|roll| !roll.keeps_quorum());
        let manner = match () {
            () if restores => Some("not drained, and joined one at a time"),
            () if at_once > 1 => Some("all at once"),
            () if takes_turns && is_alone && changes.replaced > 0 => {
                Some("a second node stands in, after an etcd snapshot")
            }
            () if takes_turns => Some("drained, one at a time, after an etcd snapshot"),
            () => None,
        };
        let interruption = match () {
            () if restores => Some("the whole control plane starts anew"),
            () if at_once * 2 >= size => Some("too many control-plane nodes stop at once"),
            () if size == 1 && (changes.restarted > 0 || changes_version) => {
                Some("the only control-plane node restarts")
            }
            () if is_alone && changes.replaced > 0 => {
                Some("the only control-plane node hands over to another and back")
            }
            () => None,
        };
        (NodeChanges { manner: manner.map(str::to_owned), ..changes }, interruption)
    }

    fn workers(&self, key: &String, group: &NodeGroup) -> NodeChanges {
        let (target, is_outdated) =
            (self.work.target, self.roll.is_some_and(|roll| roll.outdated.contains(key)));
        let is_planned = self
            .diff
            .changes
            .iter()
            .any(|(part, change)| part.group.as_ref() == Some(key) && change.action != Action::Keep);
        let mut changes = NodeChanges::default();
        let mut staying = group.count as usize;
        if !target.profile().has_scaling_groups() {
            let fates = fate::fates(target, self.plan, Role::Worker).into_iter();
            let own = fates.filter(|(node, _)| node.rsplit_once('-').is_some_and(|(group, _)| group == key));
            changes = NodeChanges::of(own.map(|(_, fate)| fate));
            staying -= changes.added.min(staying);
        } else if is_planned || is_outdated {
            let (live, bounds) = (count_of(self.workers, key), group.autoscaling);
            let bounds = bounds.filter(|_| self.goal.started_groups.contains(key));
            let size = bounds.map_or(group.count, |bounds| live.clamp(bounds.min, bounds.max));
            (changes.added, changes.removed) =
                (size.saturating_sub(live) as usize, live.saturating_sub(size) as usize);
            staying = live.min(size) as usize;
            changes.replaced = fate::group_fate(target, self.plan, key).map_or(0, |_| staying);
        }
        changes.manner = match group.surge.unwrap_or(1) {
            _ if !is_outdated || changes.replaced > 0 => {
                (changes.stopped() > 0).then(|| self.at_once().into())
            }
            0 => Some("drained, one at a time, each before its successor starts".into()),
            1 => Some("drained, one at a time, each once one more is ready".into()),
            surge => Some(format!("drained, {surge} at a time, once as many more are ready")),
        };
        if is_outdated {
            (changes.replaced, changes.restarted) = (staying, 0);
        }
        changes
    }

    fn at_once(&self) -> &'static str {
        if self.roll.is_some() { "drained first" } else { "not drained" }
    }
}
