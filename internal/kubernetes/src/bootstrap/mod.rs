//! The steps from running machines to a working cluster, and those that change it. Each is safe to take again.

mod control_plane;
mod drain;
mod health;
mod leave;
mod readiness;
mod renewal;
mod restore;
mod restored_nodes;
mod version;
mod wait;
mod watch;
mod workloads;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use cctl_cloud::{GROUP_LABEL, NodeCredentials};
use cctl_config::Config;
use cctl_engine::Stop;
use tokio::time::Instant;

pub use self::drain::Evicted;
use crate::addons::Rendered;
use crate::machine::Files;
use crate::script::quote;
use crate::{Api, Marks, Node, Result, Ssh};

pub struct Bootstrap<'a> {
    ssh: &'a Ssh,
    config: &'a Config,
    credentials: &'a NodeCredentials,
    /// By the group's key.
    files: BTreeMap<String, Files>,
    pace: Pace<'a>,
    deadline: Instant,
    /// How many of each machine's failures are from before this run, or before its order.
    old_failures: Mutex<BTreeMap<String, usize>>,
}

/// What ends a bootstrap early, and who hears of it.
pub struct Pace<'a> {
    pub time_limit: Duration,
    pub stop: &'a Stop,
    pub observer: &'a (dyn Fn(Status) + Sync),
}

/// How far a node or a workload is. It comes again and again, also when nothing has changed.
#[derive(Clone, Copy, Debug)]
pub struct Status<'a> {
    pub subject: &'a str,
    pub state: &'a str,
    /// What it said last. It may be empty.
    pub remark: &'a str,
    pub is_done: bool,
}

impl<'a> Bootstrap<'a> {
    pub fn new(
        ssh: &'a Ssh,
        config: &'a Config,
        credentials: &'a NodeCredentials,
        files: BTreeMap<String, Files>,
        pace: Pace<'a>,
    ) -> Self {
        let deadline = Instant::now() + pace.time_limit;
        Self { ssh, config, credentials, files, pace, deadline, old_failures: Mutex::default() }
    }

    /// Lets nodes join with the current token, and with no earlier one.
    pub async fn admit(&self, api: &Api<'_>) -> Result<()> {
        self.retry(async || api.admit(&self.credentials.join_token).await).await
    }

    pub async fn install(&self, api: &Api<'_>, addon: &Rendered) -> Result<()> {
        self.retry(async || api.apply(&addon.objects).await).await?;
        self.report_done(&addon.name, "applied");
        Ok(())
    }

    /// Changes the nodes' labels and taints from those in `old`, by group, to the config's.
    pub async fn mark(&self, api: &Api<'_>, old: &BTreeMap<String, Marks>) -> Result<()> {
        let (wanted, renames) = (Marks::of(self.config), self.config.renames());
        self.retry(async || {
            let mut script = String::new();
            for node in api.nodes().await? {
                let renamed = node.group.as_deref().and_then(|group| renames.get(group).copied());
                let group = renamed.or(node.group.as_deref());
                let Some((group, marks)) = group.and_then(|group| wanted.get_key_value(group)) else {
                    continue;
                };
                if let Some(patch) =
                    marks.patch(old.get(group).unwrap_or(marks), self.config.node_groups[group].role, &node)
                {
                    script += &format!(
                        "kubectl patch node {} --type merge -p {}\n",
                        quote(&node.name),
                        quote(&patch.to_string())
                    );
                }
                if renamed.is_some() {
                    let label = quote(&format!("{GROUP_LABEL}={group}"));
                    script += &format!("kubectl label --overwrite node {} {label}\n", quote(&node.name));
                }
            }
            api.run(&script).await.map(drop)
        })
        .await
    }

    pub async fn nodes(&self, api: &Api<'_>) -> Result<Vec<Node>> {
        self.retry(async || api.nodes().await).await
    }

    fn report_done(&self, subject: &str, state: &str) {
        (self.pace.observer)(Status { subject, state, remark: "", is_done: true });
    }
}
