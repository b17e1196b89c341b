//! What a run changes in Kubernetes itself, where the engine's plan does not reach.

use cctl_cloud::{Purpose, Target};
use cctl_config::{Config, Role};
use cctl_engine::Action;
use cctl_kubernetes::Marks;
use cctl_kubernetes::addons::{self, Fetched};
use serde_json::{Value, json};

use super::record::KubernetesRecord;
use crate::{ClusterRecord, Diff, Error, Result, Workspace};

#[derive(Clone, Debug, PartialEq)]
pub struct KubernetesChange {
    /// `Forget` for an add-on that stays in the cluster.
    pub action: Action,
    pub subject: String,
    pub detail: String,
}

/// What a run will do once the machines are there.
#[derive(Default)]
pub(crate) struct Intent {
    pub changes: Vec<KubernetesChange>,
    /// The names of all add-ons that the config has.
    pub wanted_addons: Vec<String>,
    /// Those of them that must be applied.
    pub due_addons: Vec<String>,
    pub fetched: Option<Fetched>,
}

impl Intent {
    pub fn new(
        target: &dyn Target,
        workspace: &Workspace,
        goal: &ClusterRecord,
        earlier: Option<&KubernetesRecord>,
    ) -> Result<Self> {
        let (config, mut intent) = (&goal.config, Self::default());
        let (Some(kubernetes), Some(record)) = (&config.kubernetes, &goal.kubernetes) else {
            return Ok(intent);
        };
        let mut changes = Vec::new();
        let mut change = |action, subject: &str, detail: String| {
            changes.push(KubernetesChange { action, subject: subject.to_owned(), detail });
        };
        if !record.is_founded() {
            change(Action::Create, "Kubernetes", kubernetes.version.clone());
        } else if !record.is_settled {
            change(Action::Update, "Kubernetes", "resumes its unfinished set-up".into());
        }
        if earlier.is_some_and(|earlier| earlier.credentials.join_token != record.credentials.join_token) {
            change(Action::Replace, "join token", "the old one is refused from then on".into());
        }
        for (name, revision) in addons::revisions(target, config, &workspace.path(""))? {
            intent.wanted_addons.push(name.clone());
            match record.addons.get(&name) {
                Some(old) if *old == revision => continue,
                Some(old) => change(Action::Update, &name, format!("{old} → {revision}")),
                None => change(Action::Create, &name, revision),
            }
            intent.due_addons.push(name);
        }
        for name in record.addons.keys().filter(|name| !intent.wanted_addons.contains(name)) {
            change(Action::Forget, name, "its objects stay in the cluster until you delete them".into());
        }
        for (group, marks) in Marks::of(config) {
            let Some(old) = record.marks.get(&group) else { continue };
            for (kind, old, new) in
                [("labels", labels(old), labels(&marks)), ("taints", taints(old), taints(&marks))]
            {
                if old != new {
                    change(Action::Update, &format!("{kind} of {group}"), format!("[{old}] → [{new}]"));
                }
            }
        }
        Ok(Self { changes, ..intent })
    }
}

fn labels(marks: &Marks) -> String {
    marks.labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", ")
}

fn taints(marks: &Marks) -> String {
    marks.taints.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

impl Diff {
    /// Whether there is anything to do in Kubernetes, or any node to wait for.
    pub(crate) fn concerns_nodes(&self) -> bool {
        let starts_nodes = self.changes.iter().any(|(part, change)| {
            matches!(part.purpose, Purpose::ControlPlane | Purpose::Workers)
                && (matches!(change.action, Action::Create | Action::Replace)
                    || self.effects.contains_key(&change.address))
        });
        starts_nodes || !self.groups.is_empty() || !self.kubernetes.is_empty()
    }

    pub(crate) fn starts_machines_of(&self, group: &str) -> bool {
        self.changes.iter().any(|(part, change)| {
            part.group.as_deref() == Some(group) && matches!(change.action, Action::Create | Action::Replace)
        })
    }

    /// Refuses a plan after which too few of etcd's members would be left to take in the new ones.
    pub(crate) fn check_majority(&self, record: &KubernetesRecord) -> Result<()> {
        let members: Vec<_> =
            record.nodes.iter().filter(|(_, node)| node.has_joined).map(|(name, _)| name.as_str()).collect();
        let new: Vec<_> =
            members.iter().copied().filter(|name| self.new_machines().any(|new| new == *name)).collect();
        if new.is_empty() || new.len() * 2 < members.len() {
            return Ok(());
        }
        Err(Error::refused(
            format!(
                "this plan puts new machines in the place of {}, and etcd would not have a majority left",
                new.join(", ")
            ),
            "undo the change in cctl.yaml. If those machines are lost, so is the cluster: run `cctl terminate`",
        ))
    }

    /// The control-plane nodes that will be other machines, with other host keys, or none.
    pub(crate) fn new_machines(&self) -> impl Iterator<Item = &str> {
        let new = self.changes.iter().filter(|(part, change)| {
            part.purpose == Purpose::ControlPlane
                && part.precious.is_some()
                && (change.action == Action::Create || change.action.destroys())
        });
        new.filter_map(|(_, change)| change.address.key())
    }
}

/// Refuses what only the first nodes of a cluster can be given.
pub(crate) fn check_can_change(target: &dyn Target, earlier: &ClusterRecord, config: &Config) -> Result<()> {
    const ANEW: &str = "put it back, or terminate this cluster and create another";
    if earlier.config.kubernetes.is_some() != config.kubernetes.is_some() {
        return Err(Error::refused("`kubernetes` cannot be added to a cluster or taken from it", ANEW));
    }
    if !earlier.is_founded() {
        return Ok(());
    }
    let control_plane = |config: &Config| {
        let group = config.node_groups.iter().find(|(_, group)| group.role == Role::ControlPlane);
        group.map(|(key, group)| (key.clone(), group.count)).unwrap_or_default()
    };
    let fixed = |config: &Config| -> Vec<(&str, Value)> {
        let (network, Some(kubernetes)) = (&config.network, &config.kubernetes) else { return Vec::new() };
        vec![
            ("`kubernetes.version`", json!(kubernetes.version)),
            ("`kubernetes.kubeadm`", json!(kubernetes.kubeadm)),
            ("whether there is a cloud controller", json!(target.profile().has_cloud_controller(kubernetes))),
            ("`network.podCidr`", json!(network.pod_cidr)),
            ("`network.serviceCidr`", json!(network.service_cidr)),
            ("`network.customEndpoint`", json!(network.custom_endpoint)),
            ("`network.internalLoadBalancer`", json!(network.internal_load_balancer)),
            ("the name of the control plane's group", json!(control_plane(config).0)),
        ]
    };
    if let Some(((what, _), _)) =
        fixed(&earlier.config).into_iter().zip(fixed(config)).find(|(old, new)| old != new)
    {
        return Err(Error::refused(format!("{what} cannot change once Kubernetes runs"), ANEW));
    }
    if control_plane(config).1 < control_plane(&earlier.config).1 {
        return Err(Error::refused(
            "the control plane cannot shrink, since etcd would lose its majority",
            ANEW,
        ));
    }
    Ok(())
}
