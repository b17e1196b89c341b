//! The records between the earlier one and the goal.

use cctl_cloud::Worker;
use cctl_config::NodeGroup;

use super::{Roll, count_of, index_of};
use crate::{ClusterRecord, KubernetesRecord, Result};

impl Roll {
    /// All that stops no node: the network, new and lost control-plane nodes, and the workers' groups
    /// unless they must wait for the control plane.
    pub fn first_stage(&self) -> Result<ClusterRecord> {
        let mut stage = self.goal.clone();
        for turn in &self.turns {
            let held = self.earlier.pins.nodes.get_key_value(&turn.node);
            stage.pins.nodes.extend(held.map(|(key, node)| (key.clone(), node.clone())));
        }
        if self.holds_workers {
            let has_begun = |key: &String| self.earlier.config.node_groups.contains_key(key);
            let (control_plane, _) = self.goal.config.control_plane();
            stage.config.node_groups.retain(|key, _| key == control_plane || has_begun(key));
            stage.worker_version.clone_from(&self.earlier.worker_version);
            stage.set_version(self.earlier.version());
        }
        self.keep_workers(&mut stage, self.holds_workers, &self.workers);
        self.fit(stage, &self.earlier)
    }

    /// Each group starts its new workers as the goal has them, and none has lost an old one yet.
    pub(super) fn workers_stage(&self, workers: &[Worker]) -> ClusterRecord {
        let mut stage = self.goal.clone();
        self.keep_workers(&mut stage, false, workers);
        stage
    }

    /// Completes the first stage by the record of Kubernetes, in which the roll is open from then on.
    pub fn open(&self, first: &mut ClusterRecord, record: &KubernetesRecord) {
        let record = first.kubernetes.insert(record.clone());
        record.nodes.retain(|node, _| first.pins.nodes.contains_key(node));
        record.is_settled = false;
        record.roll.is_open = true;
        if !self.holds_workers {
            record.roll.outdated.clone_from(&self.outdated);
        }
    }

    pub(super) fn fit(&self, mut stage: ClusterRecord, before: &ClusterRecord) -> Result<ClusterRecord> {
        let groups = &stage.config.node_groups;
        stage.pins.images.retain(|key, _| groups.contains_key(key));
        self.target.fit_pins(&mut stage.pins, &stage.config, &before.pins)?;
        Ok(stage)
    }

    /// Left to the engine, a group would shrink by any of its workers, and undrained.
    fn keep_workers(&self, stage: &mut ClusterRecord, is_held: bool, workers: &[Worker]) {
        let ClusterRecord { config, pins, .. } = &self.earlier;
        for (key, old) in config.worker_groups().filter(|(key, _)| self.existing.contains(*key)) {
            // What an earlier stage has failed to start is not asked for again.
            let own = workers.iter().filter(|worker| worker.group == *key);
            let room = own.filter_map(index_of).max().map_or(count_of(workers, key), |last| last + 1);
            let wanted = self.goal.config.node_groups.get(key);
            if wanted.is_none() && room == 0 {
                stage.config.node_groups.remove(key);
                continue;
            }
            if is_held || wanted.is_none() {
                let count = if old.autoscaling.is_some() { old.count } else { room };
                // Without zones of its own, it would follow the control plane's.
                let held = NodeGroup { zones: pins.zones(config, old), count, ..old.clone() };
                stage.config.node_groups.insert(key.clone(), held);
                stage.pins.images.insert(key.clone(), pins.images[key].clone());
                stage.pins.group_ids.insert(key.clone(), pins.group_ids[key].clone());
            }
            let group = stage.config.node_groups.get_mut(key).expect("it is there");
            match &mut group.autoscaling {
                Some(bounds) => {
                    bounds.max = bounds.max.max(room).max(old.autoscaling.map_or(0, |old| old.max));
                    stage.started_groups.insert(key.clone());
                }
                None => group.count = group.count.max(room),
            }
        }
    }
}

impl ClusterRecord {
    pub(super) fn set_version(&mut self, version: &str) {
        self.config.kubernetes.iter_mut().for_each(|kubernetes| version.clone_into(&mut kubernetes.version));
    }
}
