//! `cctl support-bundle`. It takes no lock, changes nothing, and gathers what it can of a cluster that is broken.

use std::collections::BTreeMap;
use std::time::Duration;

use cctl_cloud::Stack;
use cctl_error::Code;
use cctl_kubernetes::support::{Redactor, TABLES, node_report};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::access::log_in;
use super::nodes_list::{list_nodes_of, or_note};
use super::status::{StackStatus, read_stack};
use crate::exec::ssh_access::{SshAccess, ask_once};
use crate::invocation::Invocation;
use crate::model::{Error, Result};
use crate::plan::{NodeRow, NodeStatus};
use crate::state::open;

/// Of the workers, so many are read, and those that are not Ready first.
const WORKERS: usize = 10;
/// sshd on the way to the nodes drops logins beyond ten at a time.
const AT_ONCE: usize = 4;
const ONE_NODE: Duration = Duration::from_secs(180);

/// All of it is masked.
#[derive(Default)]
pub struct SupportBundle {
    /// By their paths in the archive.
    pub files: BTreeMap<String, String>,
    /// What could not be gathered, and why.
    pub not_checked: Vec<String>,
}

pub async fn support_bundle(invocation: &Invocation) -> Result<SupportBundle> {
    let (redactor, mut bundle) = (Redactor::new(&invocation.session.secrets), SupportBundle::default());
    invocation
        .config
        .iter()
        .for_each(|config| cctl_kubernetes::conceal_proxy(config, &invocation.session.secrets));
    let read = async {
        let store = open::for_reading(invocation).await?;
        let status = read_stack(invocation, &store, Stack::Cluster).await?;
        Ok((
            store.records.record().engine.clone(),
            status.ok_or_else(|| Error::stack_missing(Stack::Cluster))?,
        ))
    };
    let (engine, status) = match read.await {
        Err(error) if invocation.is_blank() => return Err(error),
        read => or_note("the record and the state", read, &mut bundle.not_checked)?.unzip(),
    };
    let mut nodes = Vec::new();
    if let Some(status) = &status {
        let listing = list_nodes_of(invocation, status).await?;
        bundle.not_checked.extend(listing.not_checked);
        nodes = listing.nodes;
        let access = SshAccess::new(invocation, status.entry.cluster()?, &status.state);
        if let Some(access) = or_note("the nodes' logs", access, &mut bundle.not_checked)? {
            let knows_secrets = read_api(invocation, &access, &redactor, &mut bundle).await?;
            read_nodes(invocation, &access, &nodes, knows_secrets, &mut bundle).await?;
        }
    }

    // Only now are all secrets known.
    let SupportBundle { files, not_checked } = &mut bundle;
    files.values_mut().chain(not_checked.iter_mut()).for_each(|text| *text = redactor.text(text));
    let applied =
        status.as_ref().and_then(|status| status.entry.inputs.cluster()).map(|cluster| &cluster.config);
    for (name, config) in [("config.json", invocation.config.as_ref()), ("applied-config.json", applied)] {
        files.extend(config.map(|config| (name.to_owned(), redactor.config(config))));
    }
    let summary = json!({
        "cctl": env!("CARGO_PKG_VERSION"),
        "platform": format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
        "engine": engine,
        "cluster": status.as_ref().map(cluster_summary),
        "nodes": nodes,
        "notChecked": not_checked,
    });
    files.insert("summary.json".to_owned(), redactor.json(summary));
    Ok(bundle)
}

/// The record holds secrets, so each of its fields is chosen here.
fn cluster_summary(StackStatus { entry, state, groups, .. }: &StackStatus) -> Value {
    let kubernetes = entry.inputs.cluster().and_then(|cluster| cluster.kubernetes.as_ref()).map(|record| {
        json!({
            "addons": record.addons,
            "members": Vec::from_iter(record.members()),
            "isSettled": record.is_settled,
            "isRolling": record.roll.is_open,
            "outdatedGroups": record.roll.outdated,
            "rotations": record.rotations,
        })
    });
    json!({
        "identity": entry.identity,
        "unfinished": entry.unfinished,
        "templateVersion": entry.template_version,
        "providers": entry.providers,
        "image": entry.inputs.image(),
        "nodeGroups": groups,
        "resources": Vec::from_iter(state.resources.iter().map(|resource| &resource.address)),
        "kubernetes": kubernetes,
    })
}

/// Events and add-ons may quote a Secret, so neither is gathered unless the Secrets could be read. Returns whether
/// they could.
async fn read_api(
    invocation: &Invocation,
    access: &SshAccess,
    redactor: &Redactor,
    bundle: &mut SupportBundle,
) -> Result<bool> {
    invocation.step("Asking Kubernetes for its workloads and events");
    let (api, gaps) = (access.api(), &mut bundle.not_checked);
    let taught = ask_once(invocation, api.teach_secrets(redactor)).await;
    if or_note("workloads, events and the add-ons' logs", taught, gaps)?.is_none() {
        return Ok(false);
    }
    for (name, arguments) in TABLES {
        let table = or_note(name, ask_once(invocation, api.table(arguments)).await, gaps)?;
        bundle.files.extend(table.map(|table| (format!("kubernetes/{name}.txt"), table)));
    }
    Ok(true)
}

async fn read_nodes(
    invocation: &Invocation,
    access: &SshAccess,
    nodes: &[NodeRow],
    with_addons: bool,
    bundle: &mut SupportBundle,
) -> Result<()> {
    invocation.step("Reading the nodes' logs");
    let control_plane = &access.outputs.control_plane_nodes;
    let (mut chosen, mut workers): (Vec<_>, Vec<_>) = nodes
        .iter()
        .filter(|node| {
            node.group.is_some() && !matches!(node.status, NodeStatus::NoMachine | NodeStatus::Stopped)
        })
        .filter_map(|node| Some((node, node.address?.to_string())))
        .partition(|(_, address)| control_plane.values().any(|machine| machine.address == *address));
    workers.sort_by_key(|(node, _)| node.status == NodeStatus::Ready);
    if workers.len() > WORKERS {
        bundle.not_checked.push(format!("the logs of {} more workers", workers.len() - WORKERS));
    }
    chosen.extend(workers.into_iter().take(WORKERS));
    let read = async |address: &str| {
        let report =
            async { Ok(node_report(&access.ssh, &log_in(access, address).await?, with_addons).await?) };
        let late =
            |_| Err(Error::new(Code::NodeUnreachable, "it did not answer in time", "look at its machine"));
        invocation.stop.unless_requested(timeout(ONE_NODE, report)).await?.unwrap_or_else(late)
    };
    let reports: Vec<Result<String>> =
        stream::iter(&chosen).map(|(_, address)| read(address)).buffered(AT_ONCE).collect().await;
    for ((node, address), report) in chosen.iter().zip(reports) {
        let report = or_note(&format!("the logs of {}", node.name), report, &mut bundle.not_checked)?;
        bundle.files.extend(report.map(|report| (format!("nodes/{address}.log"), report)));
    }
    Ok(())
}
