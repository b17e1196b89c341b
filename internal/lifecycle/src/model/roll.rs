//! What a roll must know of an earlier one that did not finish.

use std::collections::{BTreeMap, BTreeSet};

use cctl_cloud::{Image, Node, NodeId, NodeSettings, Worker, rekey};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RollRecord {
    /// While it is set, the recorded config and pins are those of a stage.
    pub is_open: bool,
    /// The control-plane node that is being removed from etcd.
    pub leaving: Option<NodeId>,
    /// The control-plane node that was stopped for a restart.
    pub paused: Option<NodeId>,
    /// That node's pins from before the restart. The record gets the new ones before the machine does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before_restart: Option<MachinePins>,
    /// The second node that holds a single one's data while that is replaced.
    pub stand_in: Option<NodeId>,
    /// The Kubernetes that some nodes may still run.
    pub old_version: Option<String>,
    /// The control-plane nodes that kubeadm has upgraded to the recorded version.
    pub upgraded: BTreeSet<NodeId>,
    /// The groups that may have workers of another revision than the recorded one.
    pub outdated: BTreeSet<String>,
    /// The control-plane nodes whose machines started with another `cloudInit` or that the user has asked to
    /// replace, with those machines' host keys. The key of a machine that cctl has never reached is empty.
    /// An entry stays until its node shows another key, since a run may be killed just before the replacement.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub outdated_machines: BTreeMap<NodeId, String>,
    /// What the workers of the outdated groups run, so that a diff can count them without the Kubernetes API.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub revisions: BTreeMap<String, WorkerRevisions>,
    /// The size that each autoscaled group goes back to after its surge.
    pub sizes: BTreeMap<String, u32>,
    /// How many workers cctl has added to each of those groups. A zone with a volume can take more than `surge`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub surges: BTreeMap<String, u32>,
    /// The images that `--upgrade-images` chose, by group. An early stage's pins do not have them all yet.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub images: BTreeMap<String, Image>,
    #[serde(default, skip_serializing_if = "Retired::is_empty")]
    pub retired: Retired,
}

/// What the user has asked to replace, although the config does not call for that. Such control-plane nodes
/// are in `RollRecord::outdated_machines`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Retired {
    /// The commands that asked for it. The same command again resumes the roll, and retires no further node.
    pub commands: BTreeSet<String>,
    /// The workers' ids, by group.
    pub workers: BTreeMap<String, BTreeSet<String>>,
}

impl Retired {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn has_worker(&self, worker: &Worker) -> bool {
        self.workers.get(&worker.group).is_some_and(|ids| ids.contains(&worker.id))
    }
}

/// All that the pins say of one control-plane node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MachinePins {
    pub node: Node,
    pub settings: NodeSettings,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerRevisions {
    /// The revision of each worker that existed when the group's roll began, by its id. It is `None`
    /// for one that had not joined.
    pub known: BTreeMap<String, Option<String>>,
    /// The revision of the workers that have started since.
    pub others: String,
}

impl RollRecord {
    /// For a restore, after which each node has joined anew.
    pub(crate) fn forget_control_plane(&mut self) {
        (self.leaving, self.paused, self.before_restart, self.upgraded) = Default::default();
    }

    pub(crate) fn rename_group(&mut self, old: &str, new: &str) {
        self.upgraded = self.upgraded.iter().map(|node| node.renamed(old, new)).collect();
        for node in [&mut self.leaving, &mut self.paused, &mut self.stand_in].into_iter().flatten() {
            *node = node.renamed(old, new);
        }
        let machines = std::mem::take(&mut self.outdated_machines).into_iter();
        self.outdated_machines = machines.map(|(node, key)| (node.renamed(old, new), key)).collect();
        if self.outdated.remove(old) {
            self.outdated.insert(new.to_owned());
        }
        rekey(&mut self.revisions, old, new);
        rekey(&mut self.sizes, old, new);
        rekey(&mut self.surges, old, new);
        rekey(&mut self.images, old, new);
        rekey(&mut self.retired.workers, old, new);
    }
}
