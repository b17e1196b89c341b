//! What exists. It takes no lock, and with a local state it runs no engine.

use std::collections::BTreeMap;
use std::time::Duration;

use cctl_cloud::{GroupSummary, Identity, Stack};
use cctl_engine::State;
use cctl_error::{Code, Hint};
use cctl_kubernetes::backups::BackupStatus;
use cctl_kubernetes::{Certificates, Node, retry_ssh};
use futures_util::future::join_all;
use jiff::Timestamp;
use serde::Serialize;
use tokio::time::timeout;

use crate::exec::ssh_access::{SshAccess, ask_once};
use crate::invocation::Invocation;
use crate::model::{ClusterRecord, Error, Holder, Location, Operation, Result, StackRecord};
use crate::plan::warnings::{expiring, outdated, unfinished_rotations, upstream};
use crate::plan::{Warning, backups};
use crate::state::open::{self, Store};
use crate::state::{LocalLock, masking};

/// One dead node delays every status by this much.
const READING: Duration = Duration::from_secs(20);

/// The nodes, or why they cannot be seen.
pub type NodeList = Result<Vec<Node>>;

pub struct Status {
    pub location: Location,
    /// For example `OpenTofu 1.11.5`.
    pub engine: Option<String>,
    pub running: Option<Holder>,
    pub cluster: Option<StackStatus>,
    /// `None` until Kubernetes runs.
    pub nodes: Option<NodeList>,
    /// Of each control-plane node that answers.
    pub certificates: Vec<Certificates>,
    /// `None` unless snapshots are scheduled.
    pub backups: Option<BackupSummary>,
    pub warnings: Vec<Warning>,
    pub iam: Option<StackStatus>,
    /// Terminated clusters whose volumes were kept.
    pub kept_volumes: Vec<Identity>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BackupSummary {
    pub every: String,
    /// The cluster's folder in a bucket. `None` if they stay on the nodes.
    pub url: Option<String>,
    /// When the last good one was taken, as far as the nodes that answer know.
    pub last: Option<Timestamp>,
    /// That of the CA, which signs them.
    pub fingerprint: String,
}

pub struct StackStatus {
    pub entry: StackRecord,
    pub state: State,
    pub groups: BTreeMap<String, GroupSummary>,
    /// Of the target's own outputs, those worth a line, each with its label.
    pub facts: Vec<(&'static str, String)>,
}

/// What the record alone tells.
pub struct Recorded {
    pub cluster: Option<Identity>,
    /// Whether that cluster was once complete.
    pub was_created: bool,
    /// Whether it has no cluster, no identities and no kept volumes.
    pub is_empty: bool,
    /// Whether the config has that cluster's name, target and region.
    pub fits_config: bool,
    /// It lacks the time of the last one, which only the nodes know.
    pub backups: Option<BackupSummary>,
}

pub async fn recorded(invocation: &Invocation) -> Result<Recorded> {
    let store = open::current(invocation, None).await?;
    let record = store.records.record();
    Ok(Recorded {
        cluster: record.cluster.as_ref().map(|entry| entry.identity.clone()),
        was_created: record.cluster.as_ref().is_some_and(|entry| entry.was_created),
        backups: record
            .cluster
            .as_ref()
            .and_then(|entry| backup_summary(entry, entry.inputs.cluster()?, &[])),
        is_empty: record.is_empty(),
        fits_config: invocation.check_config(record).is_ok(),
    })
}

pub async fn status(invocation: &Invocation) -> Result<Status> {
    let store = open::for_reading(invocation).await?;
    let (record, now) = (store.records.record(), Timestamp::now());
    let cluster = read_stack(invocation, &store, Stack::Cluster).await?;
    let (mut nodes, mut certificates, mut warnings) = (None, Vec::new(), Vec::new());
    let mut backups = None;
    if let Some((status, inputs)) = cluster.as_ref().zip(record.cluster_record()) {
        if inputs.is_initialized() {
            let (listed, filling, reports);
            ((listed, certificates, filling), reports) = tokio::join!(
                examine_cluster(invocation, inputs, &status.state),
                backup_reports(invocation, inputs, &status.state)
            );
            invocation.stop.check()?;
            warnings = expiring(&certificates, now);
            warnings.extend(filling);
            warnings.extend(outdated(inputs, listed.as_deref().unwrap_or_default()));
            if inputs.kubernetes.iter().any(|record| !record.is_unverified) {
                warnings.extend(backups::warnings(inputs.backups(), &reports, now));
            }
            backups = backup_summary(&status.entry, inputs, &reports);
            nodes = Some(listed);
        }
        warnings.extend(unfinished_rotations(inputs));
        warnings.extend(upstream(&inputs.config, inputs.installed_addons(), now));
    }
    let lease = store.lease.as_ref().filter(|lease| lease.looks_alive(now));
    Ok(Status {
        cluster,
        nodes,
        certificates,
        backups,
        warnings,
        iam: read_stack(invocation, &store, Stack::Iam).await?,
        engine: record.engine.as_ref().map(|engine| format!("{} {}", engine.flavor, engine.version)),
        running: LocalLock::current_holder(&invocation.workspace).or(lease.map(|lease| lease.holder.clone())),
        kept_volumes: record.kept_volumes.clone(),
        location: store.records.location().clone(),
    })
}

/// One stack, which must exist.
pub async fn stack(invocation: &Invocation, stack: Stack) -> Result<StackStatus> {
    let store = open::for_reading(invocation).await?;
    read_stack(invocation, &store, stack).await?.ok_or_else(|| Error::stack_missing(stack))
}

pub(super) async fn read_stack(
    invocation: &Invocation,
    store: &Store,
    stack: Stack,
) -> Result<Option<StackStatus>> {
    let Some(entry) = store.records.record().stack(stack).cloned() else { return Ok(None) };
    let state = invocation.unless_stopped(store.states.read(stack)).await.map_err(|error| match error {
        Error::Engine(error @ cctl_engine::Error::Malformed { .. }) => {
            let command = entry.unfinished.unwrap_or(Operation::Upgrade).command(stack);
            let hint =
                format!("if a run is writing it, try again; if not, `{command}` restores it from a copy");
            Error::new(Code::FileDamaged, error.to_string(), Hint::cli(hint))
        }
        other => other,
    })?;
    store.records.record().teach(&invocation.session.secrets);
    masking::learn(&entry, &state, &invocation.session.secrets);
    store.states.module(stack).read()?.teach(&invocation.session.secrets);
    let reader = invocation.target(&entry.identity.target)?.state;
    Ok(Some(StackStatus { groups: reader.node_groups(&state), facts: reader.facts(&state), entry, state }))
}

/// The nodes, and from each control-plane node that can be reached, with or without an API, its certificates
/// and what is filling up.
async fn examine_cluster(
    invocation: &Invocation,
    cluster: &ClusterRecord,
    state: &State,
) -> (NodeList, Vec<Certificates>, Vec<Warning>) {
    let access = match SshAccess::initialized(invocation, cluster, state) {
        Ok(access) => access,
        Err(error) => return (Err(error), Vec::new(), Vec::new()),
    };
    let read = async |host| {
        let read = timeout(READING, retry_ssh(async || Certificates::read(&access.ssh, host).await));
        invocation.stop.unless_requested(read).await.ok()?.ok()?.ok()
    };
    invocation.step("Asking Kubernetes for its nodes");
    let (api, members) = (access.api(), access.members());
    let (nodes, certificates) =
        tokio::join!(ask_once(invocation, api.nodes()), join_all(members.iter().map(read)));
    let reached = members.iter().zip(&certificates).filter_map(|(host, read)| read.as_ref().map(|_| host));
    let (reached, listed) = (Vec::from_iter(reached), nodes.as_deref().unwrap_or_default());
    let filling = super::usage::warnings(invocation, cluster, &access.ssh, &reached, listed).await;
    (nodes, certificates.into_iter().flatten().collect(), filling)
}

/// Those of the control-plane nodes that answer.
async fn backup_reports(
    invocation: &Invocation,
    cluster: &ClusterRecord,
    state: &State,
) -> Vec<BackupStatus> {
    let is_scheduled = cluster.backups().is_some_and(|record| record.prepared.is_some());
    let Some(Ok(access)) = is_scheduled.then(|| SshAccess::initialized(invocation, cluster, state)) else {
        return Vec::new();
    };
    let members = access.members();
    let read = async |host| {
        let read = timeout(READING, BackupStatus::read(&access.ssh, host));
        invocation.stop.unless_requested(read).await.ok()?.ok()?.ok()
    };
    join_all(members.iter().map(read)).await.into_iter().flatten().collect()
}

fn backup_summary(
    entry: &StackRecord,
    cluster: &ClusterRecord,
    reports: &[BackupStatus],
) -> Option<BackupSummary> {
    let record = cluster.backups()?;
    Some(BackupSummary {
        every: record.schedule()?.every.clone(),
        url: record.folder_url(&entry.identity),
        last: backups::last_success(reports),
        fingerprint: cluster.kubernetes.as_ref()?.credentials.ca_hash.clone(),
    })
}
