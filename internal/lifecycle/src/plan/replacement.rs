//! Which nodes `cctl nodes replace` and `cctl nodes roll` retire.

use cctl_error::{Code, Hint};

use super::node_list::{NodeRow, NodeStatus};
use crate::model::{ClusterRecord, Error, KubernetesRecord, Result, WorkerRevisions};

#[derive(Clone, Debug)]
pub enum Replacement {
    /// By any of the names in its `NodeRow`.
    Node(String),
    Group(String),
}

impl Replacement {
    pub(crate) fn command(&self) -> String {
        match self {
            Self::Node(node) => format!("nodes replace {node}"),
            Self::Group(group) => format!("nodes roll {group}"),
        }
    }

    /// Puts the nodes into the goal's record. Returns the workers that were not named and go too, since a roll
    /// leaves no worker in its group that is outdated or does not serve.
    pub(crate) fn retire<'a>(
        &self,
        goal: &mut ClusterRecord,
        rows: &'a [NodeRow],
    ) -> Result<Vec<&'a NodeRow>> {
        let is_named = |row: &NodeRow| match self {
            Self::Node(name) => row.is_called(name),
            Self::Group(key) => row.group.as_ref() == Some(key),
        };
        let machines = || rows.iter().filter(|row| row.machine.is_some());
        let key = machines().find(|row| is_named(row)).and_then(|row| row.group.as_ref());
        let Some(key) = key.filter(|key| goal.config.node_groups.contains_key(*key)) else {
            let message = match self {
                Self::Node(name) => format!("none of the cluster's machines is called {name:?}"),
                Self::Group(key) => format!("the cluster has no machine in a group called {key:?}"),
            };
            return Err(Error::new(
                Code::InvalidArguments,
                message,
                Hint::cli("`cctl nodes list` has the names"),
            ));
        };
        let revision = (key != goal.config.control_plane().0).then(|| goal.worker_revision(key));
        let Some(KubernetesRecord { roll, nodes, .. }) = &mut goal.kubernetes else {
            return Ok(Vec::new());
        };
        let (named, mut others): (Vec<_>, Vec<_>) =
            machines().filter(|row| row.group.as_ref() == Some(key)).partition(|row| is_named(row));
        roll.retired.commands.insert(self.command());
        let Some(revision) = revision else {
            for node in named.iter().filter_map(|row| row.slot.clone()) {
                let host_key = nodes.get(&node).map(|known| known.host_key.clone());
                roll.outdated_machines.entry(node).or_insert(host_key.unwrap_or_default());
            }
            return Ok(Vec::new());
        };
        others.retain(|row| row.outdated || !matches!(row.status, NodeStatus::Ready | NodeStatus::Unknown));
        let ids = named.iter().chain(&others).filter_map(|row| row.machine.clone());
        roll.retired.workers.entry(key.clone()).or_default().extend(ids);
        if !roll.outdated.contains(key) {
            // So the diff counts the retired workers, and not the whole group.
            roll.revisions
                .insert(key.clone(), WorkerRevisions { known: Default::default(), others: revision });
        }
        Ok(others)
    }
}
