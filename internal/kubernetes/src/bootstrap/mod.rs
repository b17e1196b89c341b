//! The steps from running machines to a working cluster. Each is safe to take again.

mod control_plane;
mod health;
mod readiness;
mod renewal;
mod restore;
mod restored_nodes;
mod wait;
mod watch;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use cctl_cloud::NodeCredentials;
use cctl_config::Config;
use cctl_engine::Stop;
use tokio::time::Instant;

use self::wait::Outcome;
use crate::addons::Rendered;
use crate::machine::Files;
use crate::script::quote;
use crate::{Api, Marks, Result, Ssh};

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
        self.until(async || api.admit(&self.credentials.join_token).await.map(Outcome::Done)).await
    }

    pub async fn install(&self, api: &Api<'_>, addon: &Rendered) -> Result<()> {
        self.until(async || api.apply(&addon.objects).await.map(Outcome::Done)).await?;
        self.report_done(&addon.name, "applied");
        Ok(())
    }

    /// Changes the nodes' labels and taints from those in `old`, by group, to the config's.
    pub async fn mark(&self, api: &Api<'_>, old: &BTreeMap<String, Marks>) -> Result<()> {
        let wanted = Marks::of(self.config);
        self.until(async || {
            let mut script = String::new();
            for node in api.nodes().await? {
                let Some((group, marks)) = node.group.as_ref().and_then(|group| wanted.get_key_value(group))
                else {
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
            }
            api.run(&script).await.map(|_| Outcome::Done(()))
        })
        .await
    }

    fn report_done(&self, subject: &str, state: &str) {
        (self.pace.observer)(Status { subject, state, remark: "", is_done: true });
    }
}
