//! The steps from running machines to a working cluster, and those that change it. Each is safe to take again.

mod addons;
mod charts;
mod control_plane;
mod copy;
mod drain;
mod expired_workers;
mod health;
mod hold;
mod keys;
mod leave;
mod readiness;
mod renewal;
mod restore;
mod restored_nodes;
mod settings;
mod upkeep;
mod version;
mod wait;
mod watch;
mod workload_identity;
mod workloads;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use cctl_cloud::{GROUP_LABEL, NodeCredentials, Target};
use cctl_config::{Config, DefaultAddon};
use cctl_engine::Stop;
use tokio::time::Instant;

pub use self::copy::Inheritance;
pub use self::drain::Evicted;
pub(crate) use self::settings::COPY as SETTINGS_COPY;
pub use self::settings::Delivery;
use crate::addons::{Installed, Inventory};
use crate::kubeadm::{self, Kubeadm};
use crate::machine::Files;
use crate::script::quote;
use crate::settings::Settings;
use crate::{Api, LabelsAndTaints, MirrorLogins, Node, Result, Ssh};

pub struct Bootstrap<'a> {
    ssh: &'a Ssh,
    config: &'a Config,
    credentials: &'a NodeCredentials,
    /// By the group's key.
    files: BTreeMap<String, Files>,
    settings: NewNodeSettings<'a>,
    pace: Pace<'a>,
}

/// What a control-plane node gets before it joins.
#[derive(Clone, Copy)]
pub struct NewNodeSettings<'a> {
    /// `None` for a cluster that still has its settings in the templates' files.
    pub accepted: Option<&'a Settings>,
    /// The id of the control plane's group.
    pub control_plane_id: Option<&'a str>,
    /// The range of the nodes' network.
    pub node_range: &'a str,
    pub mirror_logins: &'a MirrorLogins,
}

/// The time that one or more steps have together. It starts when it is made.
pub struct TimeLimit {
    duration: Duration,
    deadline: Instant,
    /// How many of each machine's failures are from before this time, or before its order.
    old_failures: Mutex<BTreeMap<String, usize>>,
}

impl TimeLimit {
    pub fn new(duration: Duration) -> Self {
        Self { duration, deadline: Instant::now() + duration, old_failures: Mutex::default() }
    }
}

/// What ends a bootstrap early, and who hears of it.
pub struct Pace<'a> {
    pub time_limit: &'a TimeLimit,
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
        mut files: BTreeMap<String, Files>,
        settings: NewNodeSettings<'a>,
        pace: Pace<'a>,
    ) -> Self {
        // A state without kubeadm's configuration is reported by the first step that needs it.
        if let Some((own, accepted)) = files.get_mut(config.control_plane().0).zip(settings.accepted)
            && let Ok(base) = Kubeadm::read(own)
        {
            own.insert(kubeadm::FILE.to_owned(), accepted.components.configuration(&base).text());
        }
        Self { ssh, config, credentials, files, settings, pace }
    }

    /// Lets nodes join with the current token, and with no earlier one.
    pub async fn apply_join_token(&self, api: &Api<'_>) -> Result<()> {
        self.retry(async || api.admit(&self.credentials.join_token).await).await
    }

    /// It does not wait for `prune`, since it would go on dropping traffic, perhaps beside its successor.
    pub async fn remove_unwanted_enforcer(&self, api: &Api<'_>, installed: &Installed) -> Result<()> {
        let enforcer = DefaultAddon::NetworkPolicy;
        let is_wanted = self.config.kubernetes.iter().any(|kubernetes| enforcer.is_chosen(kubernetes));
        if is_wanted || !installed.contains_key(enforcer.name()) {
            return Ok(());
        }
        self.retry(async || api.delete_default_enforcer().await).await
    }

    /// Leaves a copy of the add-ons' revisions and objects in the cluster, for `cctl attach`.
    pub async fn keep_addon_revisions(
        &self,
        api: &Api<'_>,
        addons: &Installed,
        inventory: &Inventory,
    ) -> Result<()> {
        self.retry(async || api.keep_addon_revisions(addons, inventory).await).await
    }

    /// Changes the nodes' labels and taints from those in `old`, by group, to the config's.
    pub async fn apply_labels_and_taints(
        &self,
        api: &Api<'_>,
        target: &Target,
        old: &BTreeMap<String, LabelsAndTaints>,
    ) -> Result<()> {
        let (wanted, renames) = (LabelsAndTaints::of(self.config), self.config.renames());
        self.retry(async || {
            let mut script = String::new();
            for node in api.nodes().await? {
                let renamed = node.group.as_deref().and_then(|group| renames.get(group).copied());
                let group = renamed.or(node.group.as_deref());
                let Some((group, settings)) = group.and_then(|group| wanted.get_key_value(group)) else {
                    continue;
                };
                if let Some(patch) = settings.patch(
                    old.get(group).unwrap_or(settings),
                    target,
                    self.config.node_groups[group].role,
                    &node,
                ) {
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
