//! Which settings this run has brought to whom, and what came of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use cctl_kubernetes::settings::{Scope, Settings};
use cctl_kubernetes::{Delivery, Trouble};

use super::step::{Addressee, Recipient, Standing};

#[derive(Default)]
pub(crate) struct Deliveries {
    /// What the cluster holds for new workers, once this run has put it there.
    pub(super) published: Option<Arc<Settings>>,
    /// The first one turns the run back, and a second one ends it.
    pub(super) rejections: Vec<Trouble>,
    /// Whether every kubelet has its serving certificate, once this run has looked.
    pub are_kubelets_verifiable: Option<bool>,
    attempts: BTreeMap<(Scope, Recipient), Attempt>,
}

pub(super) struct Attempt {
    settings: Arc<Settings>,
    pub is_applied: bool,
    /// Why the recipient may still have other settings, if that is so.
    pub shortfall: Option<Trouble>,
}

impl Deliveries {
    /// The last attempt to bring these settings to a recipient.
    pub(super) fn attempt(
        &self,
        scope: Scope,
        recipient: &Recipient,
        settings: &Settings,
    ) -> Option<&Attempt> {
        self.attempts.get(&(scope, recipient.clone())).filter(|attempt| match scope {
            Scope::Hosts => attempt.settings.host == settings.host,
            _ => attempt.settings.components == settings.components,
        })
    }

    pub fn note(&mut self, scope: Scope, to: &Addressee, settings: &Arc<Settings>, delivery: Delivery) {
        let (key, is_applied) = ((scope, to.recipient.clone()), matches!(delivery, Delivery::Applied));
        let shortfall = match delivery {
            Delivery::Applied => None,
            // It takes what is published when it joins.
            Delivery::Missed(_) if to.standing == Standing::NotJoined => None,
            Delivery::Missed(reason) => Some(Trouble { subject: to.name.clone(), reason, log: Vec::new() }),
            // A node that was broken before says nothing about the settings.
            Delivery::Rejected(trouble)
                if scope == Scope::Hosts || scope == Scope::Workers && to.standing == Standing::NotReady =>
            {
                Some(trouble)
            }
            Delivery::Rejected(trouble) => {
                self.rejections.push(trouble);
                self.attempts.remove(&key);
                return;
            }
        };
        self.attempts.insert(key, Attempt { settings: settings.clone(), is_applied, shortfall });
    }

    /// Has all who did not get their settings tried again.
    pub(super) fn forget_failures(&mut self) {
        self.attempts.retain(|_, attempt| attempt.is_applied);
    }
}
