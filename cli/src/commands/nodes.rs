//! `cctl nodes`.

use cctl_cloud::Stack;
use cctl_lifecycle::ops::{self, NodeListing};
use cctl_lifecycle::{NodeRow, NodeStatus, Operation, Replacement, Result};
use clap::Subcommand;
use jiff::Timestamp;
use serde_json::json;

use super::Report;
use super::create::TimeLimit;
use super::upgrade::{self, Permits};
use crate::context::Context;
use crate::render::{self, paint};

#[derive(Subcommand)]
pub enum Command {
    /// Show each machine with its Node
    List,
    /// Drain one node and give it a new machine
    Replace {
        /// A name from `cctl nodes list`, a machine's id, a private address, or GROUP-INDEX
        node: String,
        #[command(flatten)]
        permits: Permits,
        #[command(flatten)]
        time_limit: TimeLimit,
    },
    /// Replace all nodes of a group, as an upgrade does
    Roll {
        /// Its key under `nodeGroups`
        group: String,
        #[command(flatten)]
        permits: Permits,
        #[command(flatten)]
        time_limit: TimeLimit,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Report> {
        let invocation = context.invocation()?;
        let (subject, replacement, permits, time_limit) = match self {
            Self::List => return Ok(listing(ops::list_nodes(&invocation).await?)),
            Self::Replace { node, permits, time_limit } => {
                (node.clone(), Replacement::Node(node), permits, time_limit)
            }
            Self::Roll { group, permits, time_limit } => {
                (format!("the nodes of {group}"), Replacement::Group(group), permits, time_limit)
            }
        };
        let rolled =
            ops::replace_nodes(&invocation, &replacement, permits.approval(None), time_limit.options())
                .await?;
        let done = format!("{} {}.\n", paint::good("Replaced"), render::harmless(&subject));
        Ok(upgrade::report(&rolled, done, Operation::Upgrade.command(Stack::Cluster), None))
    }
}

fn listing(NodeListing { nodes, not_checked }: NodeListing) -> Report {
    let header = ["NAME", "GROUP", "STATUS", "ZONE", "VERSION", "AGE", "OUTDATED", "ADDRESS", "MACHINE"];
    let rows = [header.map(paint::quiet).to_vec()].into_iter().chain(nodes.iter().map(row));
    let mut text = render::table("", &Vec::from_iter(rows));
    for reason in &not_checked {
        text += &format!("{} {}\n", paint::warning("not checked:"), render::harmless(reason));
    }
    Report::new(text, json!({ "nodes": nodes, "notChecked": not_checked }))
}

fn row(node: &NodeRow) -> Vec<String> {
    let cell = |text: Option<&str>| render::harmless(text.unwrap_or("-"));
    let status = format!("{:?}{}", node.status, if node.cordoned { ",Cordoned" } else { "" });
    vec![
        cell(Some(&node.name)),
        cell(node.group.as_deref()),
        if node.status == NodeStatus::Ready { paint::good(status) } else { paint::warning(status) },
        cell(node.zone.as_deref()),
        cell(node.version.as_deref()),
        cell(node.created.map(age).as_deref()),
        if node.outdated { paint::warning("yes") } else { "no".to_owned() },
        cell(node.address.map(|address| address.to_string()).as_deref()),
        cell(node.machine.as_deref()),
    ]
}

fn age(created: Timestamp) -> String {
    match Timestamp::now().duration_since(created).as_mins().max(0) {
        minutes @ ..120 => format!("{minutes}m"),
        minutes @ ..2880 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}
