//! What a plan does to each single machine.

use std::collections::BTreeMap;

use cctl_cloud::{Purpose, Target, Worker};
use cctl_config::Role;
use cctl_engine::{Action, Change, Plan};

/// Of two, the later one says more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fate {
    Restarted,
    Added,
    Replaced,
    Removed,
}

/// By `GROUP-INDEX`. The workers of a scaling group are in no plan.
pub(crate) fn fates(target: &dyn Target, plan: &Plan, role: Role) -> BTreeMap<String, Fate> {
    let mut fates = BTreeMap::new();
    for change in &plan.changes {
        let Some(node) = node_of(target, change, role) else { continue };
        let is_machine = match role {
            Role::ControlPlane => target.part(&change.address).precious.is_some(),
            Role::Worker => target.machine(role, node).contains(&change.address),
        };
        let fate = match change.action {
            _ if target.restarts(change) => Fate::Restarted,
            Action::Create if is_machine => Fate::Added,
            Action::Replace if is_machine => Fate::Replaced,
            Action::Delete if is_machine => Fate::Removed,
            _ => continue,
        };
        fates.entry(node.to_owned()).and_modify(|known| *known = fate.max(*known)).or_insert(fate);
    }
    fates
}

/// The `GROUP-INDEX` of the node of this role that a resource belongs to.
pub(crate) fn node_of<'c>(target: &dyn Target, change: &'c Change, role: Role) -> Option<&'c str> {
    let (part, key) = (target.part(&change.address), change.address.key()?);
    let purpose = if role == Role::Worker { Purpose::Workers } else { Purpose::ControlPlane };
    key.split('/')
        .next()
        .filter(|node| part.purpose == purpose && part.group.is_some_and(|group| group != *node))
}

/// What becomes of a worker group as a whole, if it is destroyed.
pub(crate) fn group_fate(target: &dyn Target, plan: &Plan, group: &str) -> Option<Fate> {
    let whole = plan.changes.iter().find(|change| {
        let part = target.part(&change.address);
        change.action.destroys()
            && (part.purpose, part.group.as_deref()) == (Purpose::Workers, Some(group))
            && part.precious.is_some()
    })?;
    Some(if whole.action == Action::Delete { Fate::Removed } else { Fate::Replaced })
}

/// Those of these workers that a plan stops.
pub(crate) fn stopped<'w>(
    target: &dyn Target,
    plan: &Plan,
    workers: &'w [Worker],
) -> Vec<(&'w Worker, Fate)> {
    let single = fates(target, plan, Role::Worker);
    let fate = |worker: &Worker| match &worker.slot {
        Some(slot) => single.get(slot).copied().filter(|fate| *fate != Fate::Added),
        None => group_fate(target, plan, &worker.group),
    };
    workers.iter().filter_map(|worker| Some((worker, fate(worker)?))).collect()
}
