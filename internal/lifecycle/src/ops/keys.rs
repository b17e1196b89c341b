//! `cctl keys rotate`: read the nodes' keys, let the planner pick a step, and carry it out.

use std::time::Duration;

use cctl_cloud::{Cloud, NodeId, Stack};
use cctl_error::{Code, Hint};
use cctl_kubernetes::keys::KeyKind;
use jiff::Timestamp;

use super::Mode;
use super::locked::{Subject, locked};
use crate::exec::{ClusterConnection, Run};
use crate::invocation::{Invocation, Question};
use crate::model::{Error, Result, StackRecord};
use crate::rollout::rotation::{KeyStage, Keyrings, Rotation, RotationStep, RotationTask, oldest_generation};

#[derive(Clone, Copy, Debug)]
pub struct RotateOptions {
    pub kind: KeyKind,
    /// Whether the old signing key goes without a wait for the kubelets to renew their pods' tokens.
    pub is_urgent: bool,
    /// For each step.
    pub time_limit: Duration,
}

/// Returns `None` once the old key is gone, and otherwise the time from which another run will drop it.
pub async fn rotate_key(invocation: &Invocation, options: RotateOptions) -> Result<Option<Timestamp>> {
    // It leaves the state where it is, as a check does.
    let subject = Subject { command: "cctl keys rotate", stack: None, mode: Mode::Check };
    locked(invocation, subject, async |run, _| rotate_key_in(run, options).await).await
}

/// The same, in a run that holds the lock.
pub async fn rotate_key_in(run: &mut Run<'_>, options: RotateOptions) -> Result<Option<Timestamp>> {
    let RotateOptions { kind, is_urgent, time_limit } = options;
    let (invocation, clusters, entry) =
        (run.invocation, run.clusters, run.record().upgradable(Stack::Cluster)?.clone());
    check_can_rotate(&entry, kind)?;
    let record = entry.running_kubernetes()?;
    let members = Vec::from_iter(record.members().cloned());
    let has_accounts =
        entry.cluster()?.accepted_workload_identity().is_some_and(|own| !own.accounts.is_empty());
    let cloud = match kind == KeyKind::Signing && has_accounts {
        true => Some(run.cloud_of(Stack::Cluster, &entry.identity).await?),
        false => None,
    };
    let mut cluster = clusters.connect(&entry, &run.engine.state(Stack::Cluster).await?, time_limit)?;

    invocation.step("Reading the keys");
    let mut keyrings = read_keyrings(run, cluster.as_ref(), &members, kind).await?;
    let recorded = record.rotations.get(&kind).copied();
    let old = recorded.unwrap_or_else(|| oldest_generation(&keyrings));
    let (rotation, mut done) = (Rotation { kind, old, is_published: cloud.is_some(), is_urgent }, Vec::new());
    if !matches!(rotation.next_step(&keyrings, &done)?, Some(RotationStep::Wait(_))) {
        let tokens = if kind == KeyKind::Signing { cluster.token_secrets().await? } else { Vec::new() };
        let effects = effects(options, recorded.is_some(), members.len(), &tokens);
        invocation.confirm(Question::RotateKey { kind, effects: &effects }).await?;
        if recorded.is_none() {
            cluster.restart_time_limit();
            cluster.snapshot(&members, true).await?;
        }
    }
    record_rotation(run, kind, Some(old)).await?;
    cluster.restart_time_limit();
    run.records.check_lock().await?;
    cluster.pause_upkeep(record.roll.is_open).await?;

    let resume_after = loop {
        // No API server restarts while another is away, and the run does not end before the last one is back.
        cluster.restart_time_limit();
        cluster.await_healthy(&members).await?;
        let step = match rotation.next_step(&keyrings, &done)? {
            None => break None,
            Some(RotationStep::Wait(left)) => break Some(run.clock.now() + left),
            Some(step) => step,
        };
        invocation.stop.check()?;
        run.records.check_lock().await?;
        execute(invocation, cluster.as_ref(), cloud.as_deref(), kind, &step).await?;
        if let RotationStep::Once(task) = step {
            done.push(task);
        }
        keyrings = read_keyrings(run, cluster.as_ref(), &members, kind).await?;
    };
    // The rotation is on record until after this, so that a rerun ends the pause of a run that was killed.
    run.records.check_lock().await?;
    cluster.resume_upkeep(record.roll.is_open).await?;
    if resume_after.is_none() {
        record_rotation(run, kind, None).await?;
    }
    Ok(resume_after)
}

/// A node whose join was cut short has a copy of the keys already, and would start with those.
fn check_can_rotate(entry: &StackRecord, kind: KeyKind) -> Result<()> {
    entry.running_kubernetes()?;
    if let Some(operation) = entry.unfinished {
        let hint = Hint::cli(format!("finish it with `{}`", operation.command(Stack::Cluster)));
        return Err(Error::new(
            Code::OperationUnfinished,
            format!("the last {operation} is unfinished"),
            hint,
        ));
    }
    let settings = &entry.cluster()?.config.kubernetes;
    match kind.flags().iter().find(|flag| settings.iter().any(|own| own.kubeadm.sets_api_server_flag(flag))) {
        None => Ok(()),
        Some(flag) => Err(Error::new(
            Code::InvalidArguments,
            format!(
                "`kubernetes.kubeadm` gives the API server --{flag}, so cctl does not manage the {kind} key"
            ),
            "rotate that key by hand",
        )),
    }
}

async fn read_keyrings(
    run: &Run<'_>,
    cluster: &dyn ClusterConnection,
    members: &[NodeId],
    kind: KeyKind,
) -> Result<Keyrings> {
    let mut keyrings = Keyrings::new();
    for node in members {
        let keyring = cluster.keyring(node, kind).await.inspect_err(|error| {
            if error.code() == Code::NodeUnreachable {
                run.invocation.notice(
                    "a rotation needs every control-plane node. `cctl upgrade apply` replaces a lost one",
                );
            }
        })?;
        keyrings.insert(node.clone(), keyring);
    }
    Ok(keyrings)
}

fn effects(options: RotateOptions, is_resumed: bool, nodes: usize, token_secrets: &[String]) -> Vec<String> {
    let mut effects = Vec::from_iter(is_resumed.then_some("This goes on with the unfinished rotation."));
    effects.push(match nodes {
        1 => "The only API server restarts for each of three stages, which interrupts the API. Pods go on running.",
        _ => "The API servers restart one at a time, for each of three stages.",
    });
    effects.push(match options.kind {
        KeyKind::Encryption => "Every Secret is stored anew.",
        KeyKind::Signing if options.is_urgent => "Every kubelet restarts, and then all tokens of the old key are refused.",
        KeyKind::Signing => "All tokens of the old key are refused after a run at least 25 hours from the new key's first use.",
    });
    let reissued = token_secrets
        .iter()
        .map(|name| format!("The Secret {name} then gets a new token, and its copies stop working."));
    effects.into_iter().map(str::to_owned).chain(reissued).collect()
}

async fn execute(
    invocation: &Invocation,
    cluster: &dyn ClusterConnection,
    cloud: Option<&dyn Cloud>,
    kind: KeyKind,
    step: &RotationStep,
) -> Result<()> {
    match step {
        RotationStep::Generate { node, generation, keys } => {
            invocation.step(format!("Making a new key on {node}"));
            let new = cluster.new_key(node, kind, *generation).await?;
            cluster.install_keys(node, kind, &[&keys[..], &[new]].concat()).await
        }
        RotationStep::Install { node, stage, keys } => {
            invocation.step(match stage {
                KeyStage::Accept => format!("Adding the new key on {node}"),
                KeyStage::Use => format!("Switching to the new key on {node}"),
                KeyStage::DropOld => format!("Dropping the old key on {node}"),
            });
            cluster.install_keys(node, kind, keys).await
        }
        RotationStep::Once(RotationTask::PublishBothKeys | RotationTask::PublishNewKey) => {
            invocation.step("Giving the cloud the public keys");
            cluster.configure_workload_identity(cloud.expect("the planner publishes only with a cloud")).await
        }
        RotationStep::Once(RotationTask::ReencryptSecrets { generation }) => {
            invocation.step("Encrypting the Secrets with the new key");
            cluster.reencrypt_secrets(*generation).await
        }
        RotationStep::Once(RotationTask::RefreshPodTokens) => {
            invocation.step("Giving the pods new tokens");
            for node in cluster.refresh_pod_tokens().await? {
                invocation.notice(format!(
                    "{node} was not reached. Restart its kubelet, so that its pods get valid tokens"
                ));
            }
            Ok(())
        }
        RotationStep::Once(RotationTask::ReissueTokenSecrets) => {
            invocation.step("Renewing the tokens in Secrets");
            cluster.reissue_token_secrets().await
        }
        RotationStep::Wait(_) => Ok(()),
    }
}

/// `old` is `None` once the rotation has finished.
async fn record_rotation(run: &mut Run<'_>, kind: KeyKind, old: Option<u32>) -> Result<()> {
    let mut entry = run.record().cluster_entry()?.clone();
    if let Some(record) = entry.kubernetes_mut() {
        record.rotations.remove(&kind);
        record.rotations.extend(old.map(|old| (kind, old)));
    }
    run.save(Stack::Cluster, Some(entry)).await
}
