//! What the record holds of Kubernetes, and the CA's key until a node has it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::path::PathBuf;

use cctl_cloud::{ClusterOutputs, NodeCredentials};
use cctl_config::Config;
use cctl_engine::files;
use cctl_kubernetes::{Authority, Host, Marks};
use serde::{Deserialize, Serialize};

use super::restore::RestoreRecord;
use crate::roll::RollRecord;
use crate::{Result, Workspace};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KubernetesRecord {
    pub(crate) ca_certificate: String,
    pub(crate) credentials: NodeCredentials,
    pub(crate) stage: Stage,
    /// The control-plane nodes that cctl has met, by `GROUP-INDEX`.
    pub(crate) nodes: BTreeMap<String, KnownNode>,
    /// The revision of each add-on that was applied, by its name.
    pub(crate) addons: BTreeMap<String, String>,
    /// The labels and taints that each group's nodes were last given.
    pub(crate) marks: BTreeMap<String, Marks>,
    /// The nodes that were not ready before the last set-up began, which therefore does not wait for them.
    pub(crate) excused: BTreeSet<Ipv4Addr>,
    /// Whether the last set-up got to its end.
    pub(crate) is_settled: bool,
    #[serde(default)]
    pub(crate) roll: RollRecord,
    pub(crate) restore: Option<RestoreRecord>,
}

/// It only moves on, unless the founder is replaced before the cluster exists. So `kubeadm init`
/// makes one cluster for each uid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Stage {
    /// No node is known to have the CA's key.
    New,
    /// This node has it, and alone may start the cluster. No other can join yet.
    Founding(String),
    Founded,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct KnownNode {
    pub host_key: String,
    pub has_joined: bool,
}

impl KubernetesRecord {
    /// The earlier record, and with it a new CA if there was none, or its key was lost before it
    /// reached a node.
    pub(crate) fn carry_on(
        earlier: Option<&Self>,
        config: &Config,
        workspace: &Workspace,
    ) -> Result<(Self, Option<Authority>)> {
        if let Some(earlier) = earlier
            && (earlier.stage != Stage::New || earlier.authority(workspace)?.is_some())
        {
            return Ok((Self { restore: None, ..earlier.clone() }, None));
        }
        let (authority, fresh) = Authority::generate()?;
        let ca_certificate = authority.certificate.clone();
        let record = match earlier.cloned() {
            // The nodes that run are still recognised by the secrets that they have.
            Some(earlier) => {
                let credentials = NodeCredentials { ca_hash: fresh.ca_hash, ..earlier.credentials };
                Self { ca_certificate, credentials, ..earlier }
            }
            None => Self {
                ca_certificate,
                credentials: fresh,
                stage: Stage::New,
                nodes: BTreeMap::new(),
                addons: BTreeMap::new(),
                marks: Marks::of(config),
                excused: BTreeSet::new(),
                is_settled: false,
                roll: RollRecord::default(),
                restore: None,
            },
        };
        Ok((record, Some(authority)))
    }

    pub fn is_founded(&self) -> bool {
        self.stage == Stage::Founded
    }

    /// The CA, if this workspace has its key.
    pub(crate) fn authority(&self, workspace: &Workspace) -> Result<Option<Authority>> {
        let stored = files::read(&authority_file(workspace))?.unwrap_or_default();
        let stored = String::from_utf8_lossy(&stored);
        let key = stored.strip_prefix(&self.ca_certificate);
        Ok(key.map(|key| Authority { certificate: self.ca_certificate.clone(), key: key.to_owned() }))
    }

    /// The control-plane nodes whose host keys are known.
    pub(crate) fn hosts(&self, outputs: &ClusterOutputs) -> Vec<Host> {
        let host = |(name, known): (&String, &KnownNode)| {
            let address = outputs.control_plane_nodes.get(name)?.address.parse().ok()?;
            Some(Host { name: name.clone(), address, key: known.host_key.clone() })
        };
        self.nodes.iter().filter_map(host).collect()
    }

    /// Those that have joined.
    pub(crate) fn members_among(&self, hosts: &[Host]) -> Vec<Host> {
        let has_joined = |host: &&Host| self.nodes.get(&host.name).is_some_and(|node| node.has_joined);
        hosts.iter().filter(has_joined).cloned().collect()
    }

    /// For a node that a plan makes anew or removes.
    pub(crate) fn forget(&mut self, node: &str) {
        self.nodes.remove(node);
        self.restore.iter_mut().for_each(|restore| restore.forget(node));
        if self.stage == Stage::Founding(node.to_owned()) {
            self.stage = Stage::New;
        }
    }
}

pub(crate) fn authority_file(workspace: &Workspace) -> PathBuf {
    workspace.data("secrets/ca.pem")
}

pub(crate) fn keep_authority(authority: &Authority, workspace: &Workspace) -> Result<()> {
    Ok(files::write(&authority_file(workspace), format!("{}{}", authority.certificate, authority.key))?)
}
