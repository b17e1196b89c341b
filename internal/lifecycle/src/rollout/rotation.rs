//! The order of a key's rotation. Every node accepts the new key before any uses it, and none drops the old one
//! while anything may depend on it.

use std::collections::BTreeMap;
use std::time::Duration;

use cctl_cloud::NodeId;
use cctl_error::Code;
use cctl_kubernetes::keys::{Key, KeyKind, Keyring};

use crate::model::{Error, Result};

/// A kubelet renews each token within 24 hours, however long that is valid.
const TOKEN_RENEWAL: Duration = Duration::from_secs(25 * 3600);

pub(crate) type Keyrings = BTreeMap<NodeId, Keyring>;

pub(crate) struct Rotation {
    pub kind: KeyKind,
    /// The generation of the key that is replaced.
    pub old: u32,
    /// Whether the cloud verifies tokens with a copy of the public keys.
    pub is_published: bool,
    /// Whether pods get new tokens at once, and not when their kubelets see fit.
    pub is_urgent: bool,
}

/// Each is safe to take again.
pub(crate) enum RotationStep {
    /// Makes a key, and gives it to this node after these.
    Generate {
        node: NodeId,
        generation: u32,
        keys: Vec<Key>,
    },
    Install {
        node: NodeId,
        stage: KeyStage,
        keys: Vec<Key>,
    },
    Once(RotationTask),
    /// Nothing can be done until the pods have renewed their tokens, which takes this long at most.
    Wait(Duration),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum KeyStage {
    Accept,
    Use,
    DropOld,
}

/// What a run does once, and whose effect it cannot observe.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RotationTask {
    PublishBothKeys,
    ReencryptSecrets { generation: u32 },
    RefreshPodTokens,
    ReissueTokenSecrets,
    PublishNewKey,
}

/// The generation that a rotation replaces if none is on record. The nodes may be in the middle of one all the
/// same, after a restore or in a workspace that was attached.
pub(crate) fn oldest_generation(keyrings: &Keyrings) -> u32 {
    keyrings.values().flat_map(|ring| &ring.keys).map(|key| key.generation).min().unwrap_or(0)
}

impl Rotation {
    /// `None` once only the new key is left.
    pub fn next_step(&self, keyrings: &Keyrings, done: &[RotationTask]) -> Result<Option<RotationStep>> {
        let all = || keyrings.values().flat_map(|ring| &ring.keys);
        if all().any(|key| all().any(|other| other.generation == key.generation && other != key)) {
            return Err(Error::new(
                Code::KubernetesError,
                format!("the control-plane nodes have different {} keys", self.kind),
                "undo what was edited in /etc/kubernetes/pki, or replace the node that differs",
            ));
        }
        let Some(new) = all().filter(|key| key.generation > self.old).max_by_key(|key| key.generation) else {
            return Ok(keyrings.iter().next().map(|(node, ring)| RotationStep::Generate {
                node: node.clone(),
                generation: self.old + 1,
                keys: ring.keys.clone(),
            }));
        };
        let others = |keys: &[Key]| Vec::from_iter(keys.iter().filter(|key| *key != new).cloned());
        let stage_of = |keys: &[Key]| match keys.iter().position(|key| key == new) {
            None => None,
            Some(0) if keys.len() == 1 => Some(KeyStage::DropOld),
            Some(0) => Some(KeyStage::Use),
            Some(_) => Some(KeyStage::Accept),
        };
        let install = |stage: KeyStage, is_due: &dyn Fn(&Keyring) -> bool| {
            let (node, ring) = keyrings.iter().find(|(_, ring)| is_due(ring))?;
            let keys = match stage {
                KeyStage::Accept => [others(&ring.keys), vec![new.clone()]].concat(),
                KeyStage::Use => [vec![new.clone()], others(&ring.keys)].concat(),
                KeyStage::DropOld => vec![new.clone()],
            };
            Some(RotationStep::Install { node: node.clone(), stage, keys })
        };
        // A node that has the files of a stage, and may not have read them, takes that stage again.
        let finish = |stage| install(stage, &|ring| !ring.is_loaded && stage_of(&ring.keys) == Some(stage));
        let advance = |from, to| install(to, &|ring| stage_of(&ring.keys) == from);
        let once =
            |task, is_needed: bool| (is_needed && !done.contains(&task)).then_some(RotationStep::Once(task));
        let publish = |task| once(task, self.is_published);

        let accept = || finish(KeyStage::Accept).or_else(|| advance(None, KeyStage::Accept));
        let start_using = || {
            let next = finish(KeyStage::Use).or_else(|| advance(Some(KeyStage::Accept), KeyStage::Use))?;
            publish(RotationTask::PublishBothKeys).or(Some(next))
        };
        let release_old = || {
            // The first node to drop it has seen to this.
            if keyrings.values().any(|ring| ring.keys.len() == 1) {
                return None;
            }
            if self.kind == KeyKind::Encryption {
                return once(RotationTask::ReencryptSecrets { generation: new.generation }, true);
            }
            let left = keyrings.values().map(|ring| TOKEN_RENEWAL.saturating_sub(ring.age)).max();
            let left = left.filter(|left| !left.is_zero());
            match left {
                Some(left) if !self.is_urgent => Some(RotationStep::Wait(left)),
                _ => once(RotationTask::RefreshPodTokens, left.is_some())
                    .or_else(|| once(RotationTask::ReissueTokenSecrets, true)),
            }
        };
        let drop_old =
            || finish(KeyStage::DropOld).or_else(|| advance(Some(KeyStage::Use), KeyStage::DropOld));
        let step = accept().or_else(start_using).or_else(release_old).or_else(drop_old);
        Ok(step.or_else(|| publish(RotationTask::PublishNewKey)))
    }
}
