//! What a step puts on record.

use std::collections::{BTreeMap, BTreeSet};

use cctl_cloud::NodeId;
use cctl_kubernetes::addons::{Installed, Inventory};
use cctl_kubernetes::backups::BackupRecord;
use cctl_kubernetes::settings::{ComponentSettings, HostSettings, Scope};

use crate::model::{ClusterRecord, InitStage, KnownNode, MachinePins, RestoreStage, WorkerRevisions};

#[derive(Clone)]
pub(crate) enum RecordUpdate {
    HostKey(NodeId, String),
    Init(InitStage),
    Joined(NodeId),
    /// The config and pins become those of a stage, in which these nodes are other machines, or none.
    Stage {
        record: Box<ClusterRecord>,
        new_machines: Vec<NodeId>,
    },
    StandIn(NodeId),
    Paused(NodeId),
    BeforeRestart(MachinePins),
    Resumed,
    Leaving(NodeId),
    Left(NodeId),
    /// From here on, cctl.yaml cannot go back to the old version.
    Version(String),
    Upgraded(NodeId),
    Outdated(BTreeSet<String>),
    Revisions(BTreeMap<String, WorkerRevisions>),
    /// These single workers, by their ids, get new machines, which may have the same ids.
    Replaced {
        group: String,
        workers: Vec<String>,
    },
    /// An autoscaled group has `surge` more workers for now, and then goes back to `size`.
    Surge {
        group: String,
        size: u32,
        surge: u32,
    },
    SurgeEnded(String),
    GroupRolled(String),
    /// No node has them yet.
    AcceptHost(HostSettings),
    /// All that runs has worked with them.
    AcceptComponents(Box<ComponentSettings>),
    /// The recorded config gets the accepted settings back.
    DropRejectedSettings,
    Behind(Scope),
    CaughtUp(Scope),
    /// These add-ons are about to be applied, with these objects.
    AddonsBegun(Inventory),
    AddonsFinished(Installed, Inventory),
    Backups(Box<BackupRecord>),
    Restore(RestoreStage),
    /// No node is in etcd any more.
    ControlPlaneReset,
}

impl RecordUpdate {
    pub fn apply_to(self, cluster: &mut ClusterRecord) {
        let Some(mut kubernetes) = cluster.kubernetes.take() else { return };
        let (roll, settings) = (&mut kubernetes.roll, kubernetes.settings.iter_mut());
        match self {
            Self::HostKey(node, host_key) => {
                roll.outdated_machines.retain(|outdated, key| *outdated != node || *key == host_key);
                kubernetes.nodes.insert(node, KnownNode { host_key, has_joined: false });
            }
            Self::Init(stage) => kubernetes.stage = stage,
            Self::Joined(node) => kubernetes.set_joined(&node, true),
            Self::Stage { record, new_machines } => {
                *cluster = *record;
                new_machines.iter().for_each(|node| kubernetes.forget(node));
            }
            Self::StandIn(node) => roll.stand_in = Some(node),
            Self::Paused(node) => roll.paused = Some(node),
            Self::BeforeRestart(pins) => roll.before_restart = Some(pins),
            Self::Resumed => (roll.paused, roll.before_restart) = (None, None),
            Self::Leaving(node) => roll.leaving = Some(node),
            Self::Left(node) => {
                if roll.paused.as_ref() == Some(&node) {
                    (roll.paused, roll.before_restart) = (None, None);
                }
                roll.leaving = None;
                kubernetes.set_joined(&node, false);
            }
            Self::Version(version) => {
                let old = cluster.config.kubernetes.as_ref().map(|old| old.version.clone());
                cluster.worker_version = cluster.worker_version.take().or(old.clone());
                cluster.set_version(&version);
                roll.old_version = roll.old_version.take().or(old);
                roll.upgraded.clear();
            }
            Self::Upgraded(node) => drop(roll.upgraded.insert(node)),
            Self::Outdated(groups) => roll.outdated = groups,
            Self::Revisions(revisions) => roll.revisions = revisions,
            Self::Replaced { group, workers } => {
                if let Some(retired) = roll.retired.workers.get_mut(&group) {
                    retired.retain(|id| !workers.contains(id));
                }
                roll.revisions
                    .entry(group)
                    .and_modify(|group| group.known.retain(|id, _| !workers.contains(id)));
            }
            Self::Surge { group, size, surge } => {
                roll.sizes.insert(group.clone(), size);
                roll.surges.insert(group, surge);
            }
            Self::SurgeEnded(group) => {
                roll.sizes.remove(&group);
                roll.surges.remove(&group);
            }
            Self::GroupRolled(group) => {
                roll.outdated.remove(&group);
                roll.revisions.remove(&group);
                roll.retired.workers.remove(&group);
            }
            Self::AcceptHost(host) => settings.for_each(|settings| {
                settings.accepted.host = host.clone();
                settings.behind.insert(Scope::Hosts);
            }),
            Self::AcceptComponents(components) => settings.for_each(|settings| {
                // A scope that had nobody in it may have a new worker by now.
                let changed = settings.accepted.components.scopes_to(&components, &cluster.pins.group_ids);
                settings.behind.extend(changed.into_iter().chain([Scope::KubeadmConfig]));
                settings.accepted.components = (*components).clone();
            }),
            Self::DropRejectedSettings => settings.for_each(|settings| {
                settings.accepted.components.write_into(&mut cluster.config, &cluster.pins.group_ids);
            }),
            Self::Behind(scope) => settings.for_each(|settings| _ = settings.behind.insert(scope)),
            Self::CaughtUp(scope) => settings.for_each(|settings| _ = settings.behind.remove(&scope)),
            Self::AddonsBegun(addons) => kubernetes.begin_addons(addons),
            Self::AddonsFinished(revisions, inventory) => {
                (kubernetes.addons, kubernetes.inventory) = (revisions, inventory)
            }
            Self::Backups(record) => kubernetes.backups = Some(*record),
            Self::Restore(stage) => {
                kubernetes.restore.iter_mut().for_each(|restore| restore.stage = stage.clone())
            }
            Self::ControlPlaneReset => {
                roll.forget_control_plane();
                kubernetes.nodes.values_mut().for_each(|node| node.has_joined = false);
            }
        }
        cluster.kubernetes = Some(kubernetes);
    }
}
