//! Starting a new cluster from another one's snapshot, in the place of a plain `kubeadm init`.

use std::ops::ControlFlow::Continue;

use cctl_kubernetes::Inheritance;

use super::RecordUpdate;
use super::situation::{Flow, Situation, take};
use super::step::{Action, Step};
use crate::model::InitStage;

/// No worker can join until the join token is applied, which comes after this.
pub(super) fn start(now: &Situation) -> Flow {
    let Some(source) = &now.kubernetes.source else { return Continue(()) };
    match &now.kubernetes.stage {
        InitStage::New => now.hosts().into_iter().try_for_each(|first| {
            let begun = RecordUpdate::Init(InitStage::Initializing(first.clone()));
            take(Step::from(Action::PrepareRestore(first)).after(begun))
        }),
        InitStage::Initializing(first) => {
            let inheritance = Inheritance {
                source: source.cluster.full_name(),
                takes_volumes: source.takes_volumes,
                zones: now.record.pins.zones_in_use(&now.record.config),
            };
            take(
                Step::from(Action::StartCopy(first.clone(), inheritance))
                    .after(RecordUpdate::Init(InitStage::Initialized))
                    .after(RecordUpdate::Joined(first.clone())),
            )
        }
        InitStage::Initialized => Continue(()),
    }
}
