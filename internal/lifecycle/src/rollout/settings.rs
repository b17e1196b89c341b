//! Bringing the nodes to the config's settings, in place.
//!
//! The record's accepted settings are what every new node gets. A scope is on record as behind from before its
//! first node can differ from those, until all its nodes are known to have them.

use std::ops::ControlFlow::Continue;
use std::sync::Arc;

use cctl_cloud::{NodeId, Worker};
use cctl_kubernetes::Trouble;
use cctl_kubernetes::settings::{Scope, Settings};

use super::RecordUpdate;
use super::situation::{Flow, Situation, fail, take};
use super::step::{Action, Addressee, Recipient, Standing, Step, Task};
use crate::model::{ClusterRecord, Error, SettingsRecord};

/// How many nodes get SSH keys and mirrors at once. sshd takes ten logins at a time.
const BATCH: usize = 6;

/// In the order in which they try new settings.
const COMPONENTS: [Scope; 4] = [Scope::ControlPlane, Scope::Workers, Scope::KubeProxy, Scope::Dns];

/// Keeps the cluster's ConfigMaps at the accepted settings. It comes before any node may join.
pub(super) fn publish(now: &Situation) -> Flow {
    let Some(SettingsRecord { accepted, behind }) = &now.kubernetes.settings else { return Continue(()) };
    let includes_kubeadm = behind.contains(&Scope::KubeadmConfig);
    if !includes_kubeadm && now.progress.deliveries.published.as_deref() == Some(accepted) {
        return Continue(());
    }
    let step = Step::from(Action::PublishSettings { settings: Arc::new(accepted.clone()), includes_kubeadm });
    take(if includes_kubeadm { step.after(RecordUpdate::CaughtUp(Scope::KubeadmConfig)) } else { step })
}

/// SSH keys and mirrors need no trial, and the rest of the run may depend on them. Keys are added first,
/// and removed only after a remaining one has logged in.
pub(super) fn update_hosts(now: &Situation) -> Flow {
    let Some((SettingsRecord { accepted, behind }, wanted)) = due(now) else { return Continue(()) };
    let widened = accepted.host.widened_to(&wanted.host);
    if widened != accepted.host {
        return take(RecordUpdate::AcceptHost(widened));
    }
    if behind.contains(&Scope::Hosts) {
        deliver(now, Scope::Hosts, accepted)?;
        catch_up(now, Scope::Hosts, accepted)?;
    }
    if accepted.host == wanted.host {
        return Continue(());
    }
    let keys = wanted.host.ssh_keys.iter().cloned().collect();
    take(
        Step::from(Action::ProveSshKey { keys, members: now.members() })
            .after(RecordUpdate::AcceptHost(wanted.host)),
    )
}

/// The settings are accepted once all that runs has worked with them. After a rejection, the same loop
/// leads back to the accepted ones. The control plane must be whole, and of one version.
pub(super) fn update_components(now: &Situation) -> Flow {
    let Some((record @ SettingsRecord { accepted, .. }, mut wanted)) = due(now) else { return Continue(()) };
    // A group that is being removed keeps its own settings for as long as it exists.
    let is_leaving = |id: &String| {
        let has_group = |cluster: &ClusterRecord| cluster.pins.group_ids.values().any(|own| own == id);
        has_group(now.record) && !has_group(now.desired.goal)
    };
    let kept = accepted.components.group_kubelets.clone().into_iter().filter(|(id, _)| is_leaving(id));
    wanted.components.group_kubelets.extend(kept);
    if let Some(identity) = wanted.components.workload_identity.as_mut().filter(|_| now.hosts().len() > 1) {
        identity.hold_signing(accepted.components.workload_identity.as_ref());
    }
    let rejections = &now.progress.deliveries.rejections;
    let rejected = || fail(cctl_kubernetes::Error::SettingsRejected(rejections.clone()).into());
    if !rejections.is_empty() {
        now.once(Task::DropRejectedSettings, || RecordUpdate::DropRejectedSettings)?;
    }
    let target = match rejections.len() {
        0 => {
            wanted.components.verifies_kubelets =
                wanted.components.verifies_kubelets && may_verify_kubelets(now, record)?;
            &wanted
        }
        1 => accepted,
        _ => return rejected(),
    };
    reach(now, record, target)?;
    if rejections.is_empty() { Continue(()) } else { rejected() }
}

/// The control plane tries settings before the workers do, so the kubelets' certificates take a round of their own.
fn may_verify_kubelets(now: &Situation, record: &SettingsRecord) -> Flow<bool> {
    if record.accepted.components.verifies_kubelets {
        return Continue(true);
    }
    if let Some(are_verifiable) = now.progress.deliveries.are_kubelets_verifiable {
        return Continue(are_verifiable);
    }
    let mut certified = record.accepted.clone();
    certified.components.has_serving_certificates = true;
    reach(now, record, &certified)?;
    let missed = shortfalls(now, Scope::Workers, &certified)?.into_iter().map(|(_, trouble)| trouble.subject);
    take(Action::CheckKubelets { missed: missed.collect() })
}

/// Takes the next step, until these components are accepted and all that can be reached has them.
fn reach(now: &Situation, SettingsRecord { accepted, behind }: &SettingsRecord, target: &Settings) -> Flow {
    if accepted.components.changes_etcd(&target.components) {
        now.once(Task::Snapshot, || Action::Snapshot { members: now.members(), may_prune: true })?;
    }
    let changed = accepted.components.scopes_to(&target.components, &now.desired.goal.pins.group_ids);
    for scope in COMPONENTS.into_iter().filter(|scope| changed.contains(scope) || behind.contains(scope)) {
        deliver(now, scope, target)?;
    }
    if accepted.components != target.components {
        return take(RecordUpdate::AcceptComponents(Box::new(target.components.clone())));
    }
    for scope in COMPONENTS.into_iter().filter(|scope| behind.contains(scope)) {
        catch_up(now, scope, accepted)?;
    }
    Continue(())
}

/// A node that is down stays behind, and the next plan says so. One that serves must not.
pub(super) fn check_none_is_missed(now: &Situation) -> Flow {
    let Some((SettingsRecord { accepted, behind }, _)) = due(now) else { return Continue(()) };
    let mut troubles = Vec::new();
    for scope in behind {
        let missed = shortfalls(now, *scope, accepted)?.into_iter();
        troubles
            .extend(missed.filter(|(standing, _)| *standing == Standing::Ready).map(|(_, trouble)| trouble));
    }
    if troubles.is_empty() {
        return Continue(());
    }
    let message = "some nodes still have their old settings or SSH keys. Mend or remove them".to_owned();
    fail(Error::from(cctl_kubernetes::Error::Stuck { message, troubles }))
}

/// The record's settings and the goal's, unless there is nothing to do. A restore leaves that to the next upgrade.
fn due<'a>(now: &Situation<'a>) -> Option<(&'a SettingsRecord, Settings)> {
    let (record, wanted) = (now.kubernetes.settings.as_ref()?, now.desired.goal.wanted_settings()?);
    (!now.desired.is_restore && !record.is_at(&wanted)).then_some((record, wanted))
}

/// Takes the next step, until each recipient in the scope has been offered these settings.
fn deliver(now: &Situation, scope: Scope, settings: &Settings) -> Flow {
    let attempt = |one: &Addressee| now.progress.deliveries.attempt(scope, &one.recipient, settings);
    let all = addressees(now, scope)?;
    // The run goes on without a host or a worker, but not without the trial of anything else.
    let may_be_missed = matches!(scope, Scope::Hosts | Scope::Workers);
    let is_pending = |one: &&Addressee| attempt(one).is_none_or(|last| !last.is_applied && !may_be_missed);
    let mut pending: Vec<_> = all.iter().filter(is_pending).cloned().collect();
    // A control-plane node that is down goes first, since the others' restarts need it back.
    pending.sort_by_key(|one| scope == Scope::ControlPlane && one.standing == Standing::Ready);
    let Some(first) = pending.first().cloned() else { return Continue(()) };
    match (scope, &first.recipient) {
        (Scope::Hosts, _) => pending.truncate(BATCH),
        (_, Recipient::ControlPlane(node)) => {
            let was_missed = attempt(&first).is_some();
            now.check_health(if was_missed { now.members() } else { now.members_but(node) })?;
            pending.truncate(1);
        }
        // A kubelet that restarts may report its pods as not ready for a moment.
        _ => pending.truncate(1),
    }
    let step =
        Step::from(Action::DeliverSettings { scope, to: pending, settings: Arc::new(settings.clone()) });
    let is_behind = now.kubernetes.settings.as_ref().is_some_and(|record| record.behind.contains(&scope));
    take(if is_behind { step } else { step.before(RecordUpdate::Behind(scope)) })
}

fn catch_up(now: &Situation, scope: Scope, settings: &Settings) -> Flow {
    if shortfalls(now, scope, settings)?.is_empty() {
        take(RecordUpdate::CaughtUp(scope))
    } else {
        Continue(())
    }
}

fn shortfalls(now: &Situation, scope: Scope, settings: &Settings) -> Flow<Vec<(Standing, Trouble)>> {
    let shortfall = |one: Addressee| {
        Some((
            one.standing,
            now.progress.deliveries.attempt(scope, &one.recipient, settings)?.shortfall.clone()?,
        ))
    };
    Continue(addressees(now, scope)?.into_iter().filter_map(shortfall).collect())
}

fn addressees(now: &Situation, scope: Scope) -> Flow<Vec<Addressee>> {
    let view = now.view()?;
    let standing = |address| match view.nodes.get(&address) {
        Some(node) if node.is_ready => Standing::Ready,
        Some(_) => Standing::NotReady,
        None => Standing::NotJoined,
    };
    // One that is no Node may be joining with what an earlier run has given it.
    let control_plane = |node: NodeId| Addressee {
        name: node.to_string(),
        standing: standing(now.observed.machines[&node]).max(Standing::NotReady),
        recipient: Recipient::ControlPlane(node),
    };
    let worker = |worker: &Worker| {
        let mut ids = [now.desired.goal, now.record]
            .into_iter()
            .filter_map(|own| own.pins.group_ids.get(&worker.group));
        let (address, group_id) = (worker.address?, ids.next().cloned().unwrap_or_default());
        Some(Addressee {
            name: format!("{} {address}", worker.group),
            standing: standing(address),
            recipient: Recipient::Worker { id: worker.id.clone(), address, group_id },
        })
    };
    let (control_plane, workers) =
        (now.hosts().into_iter().map(control_plane), now.observed.workers.iter().filter_map(worker));
    let cluster = |name: &str| {
        vec![Addressee { name: name.into(), standing: Standing::Ready, recipient: Recipient::Cluster }]
    };
    Continue(match scope {
        Scope::Hosts => control_plane.chain(workers).collect(),
        Scope::ControlPlane => control_plane.collect(),
        Scope::Workers => workers.collect(),
        Scope::KubeProxy => cluster("kube-proxy"),
        Scope::Dns => cluster("CoreDNS"),
        Scope::KubeadmConfig => Vec::new(),
    })
}
