//! `cctl status`.

use cctl_cloud::{ClusterOutputs, Stack};
use cctl_lifecycle::Result;
use cctl_lifecycle::ops::{self, BackupSummary, NodeList, StackStatus, Status};
use clap::Args;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::Report;
use crate::context::Context;
use crate::render::{self, paint};

const UNHEALTHY: u8 = 3;

#[derive(Args)]
pub struct Arguments {
    /// Exit with 3 if there is a warning, a node is missing or not ready, or an operation is unfinished
    #[arg(long)]
    exit_code: bool,
}

impl Arguments {
    pub async fn run(self, context: &Context) -> Result<Report> {
        let status = ops::status(&context.invocation()?).await?;
        let (mut report, reasons) = (report(&status), ops::unhealthy(&status));
        if let Some(first) = reasons.first().filter(|_| self.exit_code) {
            report.text += &format!("{} {}\n", paint::warning("Unhealthy:"), render::harmless(first));
            report.exit_code = UNHEALTHY;
        }
        report.json["unhealthy"] = reasons.into();
        Ok(report)
    }
}

fn report(status: &Status) -> Report {
    let json = json!({
        "cluster": status.cluster.as_ref().map(stack_json),
        "kubernetes": kubernetes_json(status),
        "warnings": status.warnings,
        "iam": status.iam.as_ref().map(stack_json),
        "state": status.location.to_string(),
        "engine": status.engine,
        "running": status.running.as_ref().map(render::holder_json),
        "keptVolumesOf": status.kept_volumes,
    });
    Report::new(text(status), json)
}

fn text(status: &Status) -> String {
    let mut text = status.cluster.as_ref().map_or_else(
        || "No cluster is on record. `cctl list` finds those that exist in the account.\n".to_owned(),
        |cluster| cluster_text(cluster, status.nodes.as_ref()),
    );
    text.extend(status.backups.iter().map(backups_text));
    match &status.iam {
        Some(iam) => text += &(headline(Stack::Iam, iam) + "\n"),
        // A cluster that exists has identities from elsewhere, or needs none.
        None if status.cluster.is_none() => text += "No identities.\n",
        None => {}
    }
    let engine = status.engine.as_ref().map(|engine| format!(", last run by {engine}")).unwrap_or_default();
    text += &format!("The state is in {}{engine}.\n", status.location);
    for identity in &status.kept_volumes {
        text += &format!(
            "The volumes of {} were kept. `cctl terminate --delete-volumes` deletes them.\n",
            identity.full_name()
        );
    }
    text += &render::warnings_text(&status.warnings);
    text.extend(status.running.iter().map(|holder| {
        format!("{} {}\n", paint::warning("Running now:"), render::harmless(&holder.to_string()))
    }));
    text
}

fn backups_text(BackupSummary { every, url, last, fingerprint }: &BackupSummary) -> String {
    let age = last.map_or("No good one is known".to_owned(), |last| {
        let minutes = Timestamp::now().duration_since(last).as_mins().max(0);
        format!("The last good one is {}h {}m old", minutes / 60, minutes % 60)
    });
    let place = url.as_deref().map_or("the control-plane nodes only".to_owned(), render::harmless);
    format!("Backups go to {place} every {every}. {age}.\nTheir fingerprint is {fingerprint}.\n")
}

fn version(cluster: &StackStatus) -> Option<&str> {
    Some(&cluster.entry.inputs.cluster()?.config.kubernetes.as_ref()?.version)
}

fn kubernetes_json(status: &Status) -> Option<Value> {
    let (version, view) = (version(status.cluster.as_ref()?)?, status.nodes.as_ref());
    Some(json!({
        "version": version,
        "nodes": view.and_then(|view| view.as_deref().ok()).map(render::nodes_json),
        "certificates": status.certificates,
        "backups": status.backups,
        "error": view.and_then(|view| view.as_ref().err()).map(ToString::to_string),
    }))
}

fn cluster_text(cluster: &StackStatus, view: Option<&NodeList>) -> String {
    let outputs = ClusterOutputs::read(&cluster.state);
    let facts = [
        ("endpoint", outputs.as_ref().map(|outputs| outputs.endpoint.clone())),
        ("image", cluster.entry.inputs.image().map(str::to_owned)),
        ("node range", outputs.map(|outputs| outputs.node_cidr.to_string())),
    ];
    let facts =
        facts.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(cluster.facts.clone());
    let facts = facts
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| vec![paint::quiet(name), render::harmless(&value)]);
    let kubernetes = version(cluster).map(|version| {
        vec![paint::quiet("Kubernetes"), format!("{version}, {}", render::nodes_summary(view))]
    });
    let facts = render::table("  ", &kubernetes.into_iter().chain(facts).collect::<Vec<_>>());
    let nodes = view.and_then(|view| view.as_deref().ok()).unwrap_or_default();
    format!(
        "{}\n{facts}\n{}\n",
        headline(Stack::Cluster, cluster),
        render::groups_text(&cluster.groups, nodes)
    )
}

pub fn headline(stack: Stack, status: &StackStatus) -> String {
    let (identity, noun) =
        (&status.entry.identity, if stack == Stack::Cluster { "Cluster" } else { "Identities" });
    let unfinished = status.entry.unfinished.map(|operation| {
        format!(
            "\n  {} `{}` finishes it.",
            paint::warning(format!("Its last {operation} is unfinished.")),
            operation.command(stack)
        )
    });
    let resources = render::count(status.state.resources.len(), "resource");
    format!(
        "{noun} {} (uid {}) in {}: {resources}{}",
        paint::strong(&identity.name),
        identity.uid,
        render::place(identity),
        unfinished.unwrap_or_default()
    )
}

pub fn stack_json(status: &StackStatus) -> Value {
    let groups: Map<_, _> = status.groups.iter().map(|(name, group)| (name.clone(), json!(group))).collect();
    json!({
        "identity": status.entry.identity,
        "unfinished": status.entry.unfinished,
        "resources": status.state.resources.len(),
        "image": status.entry.inputs.image(),
        "nodeGroups": groups,
        "outputs": render::outputs_json(&status.state),
    })
}
