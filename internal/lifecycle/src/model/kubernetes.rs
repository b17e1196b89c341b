//! What the record holds of Kubernetes.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use cctl_cloud::{ClusterOutputs, NodeCredentials, NodeId, rekey};
use cctl_config::Config;
use cctl_error::{Code, Hint};
use cctl_kubernetes::addons::{Inventory, ObjectRecord};
use cctl_kubernetes::backups::BackupRecord;
use cctl_kubernetes::keys::KeyKind;
use cctl_kubernetes::settings::{Scope, Settings};
use cctl_kubernetes::{Host, LabelsAndTaints};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Error, IssuerRecord, Result, RollRecord, SourceRecord};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KubernetesRecord {
    pub ca_certificate: String,
    pub credentials: NodeCredentials,
    pub stage: InitStage,
    /// The control-plane nodes whose host keys cctl has verified.
    pub nodes: BTreeMap<NodeId, KnownNode>,
    /// The revision of each add-on that was applied, by its name.
    pub addons: BTreeMap<String, String>,
    /// The objects that each add-on has, and those that it may have had since the last finished run. An
    /// add-on that an older cctl has applied is missing until the next apply.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inventory: Inventory,
    /// The add-ons that a running cluster's new groups call for, until a run has finished with those.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub gained_addons: BTreeSet<String>,
    /// What each group's nodes were last given.
    #[serde(rename = "marks")]
    pub labels_and_taints: BTreeMap<String, LabelsAndTaints>,
    /// `None` as long as the nodes have their settings from the templates, as those of cctl 0.1.0 do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<SettingsRecord>,
    /// The fingerprint of the mirrors' logins that the last run was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mirror_logins: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issuer: Option<IssuerRecord>,
    /// The nodes that were not Ready before the last rollout began, which therefore does not wait for them.
    pub excused: BTreeSet<Ipv4Addr>,
    /// Whether the last rollout finished.
    pub is_settled: bool,
    pub roll: RollRecord,
    pub restore: Option<RestoreRecord>,
    /// `None` for a cluster that is older than scheduled snapshots, until it has had `backups`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backups: Option<BackupRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceRecord>,
    /// The unfinished rotations, each with the generation of the key that it replaces. The nodes' files hold the rest.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rotations: BTreeMap<KeyKind, u32>,
    /// Set by an `attach` that could not log in. The record then lacks the CA's certificate and the host keys,
    /// and has only assumed the add-ons.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unverified: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SettingsRecord {
    /// What new nodes get, and what a node goes back to. It never holds settings that are still on trial.
    pub accepted: Settings,
    /// The places that may have other settings.
    pub behind: BTreeSet<Scope>,
}

impl SettingsRecord {
    pub(crate) fn new(accepted: Settings) -> Self {
        Self { accepted, behind: BTreeSet::new() }
    }

    /// Whether the whole cluster has these settings.
    pub(crate) fn is_at(&self, settings: &Settings) -> bool {
        self.behind.is_empty() && self.accepted == *settings
    }
}

/// It only moves on, unless the first node is replaced before the cluster exists. So `kubeadm init`
/// makes one cluster for each uid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum InitStage {
    /// No node is known to have the CA's key.
    #[serde(rename = "new")]
    New,
    /// This node has it, and alone may run `kubeadm init`. No other can join yet.
    #[serde(rename = "founding")]
    Initializing(NodeId),
    #[serde(rename = "founded")]
    Initialized,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KnownNode {
    pub host_key: String,
    pub has_joined: bool,
}

/// The last restore, until the next upgrade.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RestoreRecord {
    pub checksum: String,
    pub taken: Timestamp,
    pub stage: RestoreStage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RestoreStage {
    /// Nodes of the old control plane may still run.
    Begun,
    /// None does, and this node alone may start from the data.
    Starting(NodeId),
    /// What is left is an ordinary rollout, which an upgrade can finish too.
    Serving,
}

impl KubernetesRecord {
    pub(crate) fn new(config: &Config, ca_certificate: String, credentials: NodeCredentials) -> Self {
        Self {
            ca_certificate,
            credentials,
            stage: InitStage::New,
            nodes: BTreeMap::new(),
            addons: BTreeMap::new(),
            inventory: Inventory::new(),
            gained_addons: BTreeSet::new(),
            labels_and_taints: LabelsAndTaints::of(config),
            settings: None,
            mirror_logins: None,
            issuer: None,
            excused: BTreeSet::new(),
            is_settled: false,
            roll: RollRecord::default(),
            restore: None,
            backups: None,
            source: None,
            rotations: BTreeMap::new(),
            is_unverified: false,
        }
    }

    pub fn is_initialized(&self) -> bool {
        self.stage == InitStage::Initialized
    }

    /// Refuses whatever needs the nodes, as long as cctl has never logged in to them.
    pub(crate) fn check_verified(&self) -> Result<()> {
        let message = "this workspace was attached without logging in to the nodes";
        let hint = Hint::cli("run `cctl attach UID --ssh-key FILE` with a key that they admit");
        if self.is_unverified { Err(Error::new(Code::StackIncomplete, message, hint)) } else { Ok(()) }
    }

    /// The control-plane nodes that are in etcd.
    pub fn members(&self) -> impl Iterator<Item = &NodeId> {
        self.nodes.iter().filter(|(_, node)| node.has_joined).map(|(id, _)| id)
    }

    pub fn is_member(&self, node: &str) -> bool {
        self.nodes.get(node).is_some_and(|known| known.has_joined)
    }

    /// The control-plane nodes whose host keys are known, and that have a machine.
    pub(crate) fn hosts(&self, outputs: &ClusterOutputs) -> Vec<Host> {
        let host = |(id, known): (&NodeId, &KnownNode)| {
            let address = outputs.control_plane_nodes.get(id)?.address.parse().ok()?;
            Some(Host { name: id.to_string(), address, key: known.host_key.clone() })
        };
        self.nodes.iter().filter_map(host).collect()
    }

    /// Notes that these add-ons are about to be applied, so that a later run applies them again and prunes
    /// their new objects, even if the config has gone back by then.
    pub(crate) fn begin_addons(&mut self, addons: Inventory) {
        const UNFINISHED: &str = " (unfinished)";
        for (name, new) in addons {
            if let Some(revision) = self.addons.get_mut(&name).filter(|old| !old.ends_with(UNFINISHED)) {
                revision.push_str(UNFINISHED);
            }
            let recorded = self.inventory.entry(name).or_default();
            recorded.release = new.release;
            for (id, object) in new.objects {
                recorded.objects.entry(id).or_insert(ObjectRecord { digest: None, ..object });
            }
        }
    }

    pub(crate) fn set_joined(&mut self, node: &NodeId, has_joined: bool) {
        self.nodes.entry(node.clone()).and_modify(|known| known.has_joined = has_joined);
    }

    /// For a node that a plan makes anew or removes.
    pub(crate) fn forget(&mut self, node: &NodeId) {
        self.nodes.remove(node);
        if self.stage == InitStage::Initializing(node.clone()) {
            self.stage = InitStage::New;
        }
        if let Some(restore) = &mut self.restore
            && restore.stage == RestoreStage::Starting(node.clone())
        {
            restore.stage = RestoreStage::Begun;
        }
    }

    pub(crate) fn rename_group(&mut self, old: &str, new: &str) {
        self.nodes = self.nodes.iter().map(|(id, known)| (id.renamed(old, new), known.clone())).collect();
        if let InitStage::Initializing(first) = &mut self.stage {
            *first = first.renamed(old, new);
        }
        self.roll.rename_group(old, new);
        rekey(&mut self.labels_and_taints, old, new);
    }
}
