//! What a run changes in Kubernetes itself, where the engine's plan does not reach.

use std::collections::BTreeSet;

use cctl_cloud::GROUP_LABEL;
use cctl_config::DefaultAddon;
use cctl_engine::Action;
use cctl_kubernetes::LabelsAndTaints;

use super::addon_objects::ObjectPlan;
use crate::model::ClusterRecord;

#[derive(Clone, Debug, PartialEq)]
pub struct KubernetesChange {
    /// `Forget` for an add-on that stays in the cluster.
    pub action: Action,
    pub subject: String,
    pub detail: String,
}

/// What a run will do once the machines are there.
#[derive(Default)]
pub(crate) struct KubernetesPlan {
    pub changes: Vec<KubernetesChange>,
    /// The name and revision of each add-on that the config has.
    pub addons: Vec<(String, String)>,
    /// The names of those that must be applied.
    pub due_addons: Vec<String>,
    /// Those of them that have something to apply once the nodes are ready, in that order.
    pub late_addons: Vec<String>,
    /// The names of those whose objects are on record, and that the config no longer has.
    pub removed_addons: Vec<String>,
    pub objects: ObjectPlan,
}

impl KubernetesPlan {
    pub fn new(
        goal: &ClusterRecord,
        recorded: Option<&ClusterRecord>,
        addons: Vec<(String, String)>,
    ) -> Self {
        let (config, mut due_addons) = (&goal.config, Vec::new());
        let (Some(kubernetes), Some(record)) = (&config.kubernetes, &goal.kubernetes) else {
            return Self::default();
        };
        let mut changes = Vec::new();
        let mut change = |action, subject: &str, detail: String| {
            changes.push(KubernetesChange { action, subject: subject.to_owned(), detail });
        };
        if !record.is_initialized() {
            change(Action::Create, "Kubernetes", kubernetes.version.clone());
        } else if !record.is_settled {
            change(
                Action::Update,
                "Kubernetes",
                format!("resumes its unfinished {}", if record.roll.is_open { "roll" } else { "set-up" }),
            );
        }
        let running = recorded.filter(|_| record.is_initialized());
        let old = running.and_then(|running| running.config.kubernetes.as_ref()).map(|old| &old.version);
        if let Some(old) = record.roll.old_version.as_ref().or(old).filter(|old| **old != kubernetes.version)
        {
            let detail = format!("{old} → {}, with kube-proxy and DNS", kubernetes.version);
            change(Action::Update, "Kubernetes version", detail);
        }
        for (old, new) in config.renames() {
            if running.is_some_and(|running| running.config.node_groups.contains_key(old)) {
                change(Action::Update, &format!("{GROUP_LABEL} of {new}"), format!("{old} → {new}"));
            }
        }
        let earlier = recorded.and_then(|recorded| recorded.kubernetes.as_ref());
        if earlier.is_some_and(|earlier| earlier.credentials.join_token != record.credentials.join_token) {
            change(Action::Replace, "join token", "the old one is refused from then on".into());
        }
        for (name, revision) in &addons {
            match record.addons.get(name) {
                Some(old) if old == revision => continue,
                Some(old) => change(Action::Update, name, format!("{old} → {revision}")),
                None => change(Action::Create, name, revision.clone()),
            }
            due_addons.push(name.clone());
        }
        let mut gone: BTreeSet<_> = record.addons.keys().chain(record.inventory.keys()).collect();
        gone.retain(|name| addons.iter().all(|(wanted, _)| wanted != *name));
        for name in &gone {
            let (action, detail) = match record.inventory.get(*name) {
                _ if *name == DefaultAddon::NetworkPolicy.name() => {
                    (Action::Delete, "it stops enforcing NetworkPolicies")
                }
                Some(addon) if addon.release.is_some() => (Action::Delete, "its release is uninstalled"),
                Some(_) => (Action::Delete, "its objects are deleted, unless another add-on has them"),
                None => (Action::Forget, "its objects stay in the cluster until you delete them"),
            };
            change(action, name, detail.into());
        }
        let removed_addons =
            gone.into_iter().filter(|name| record.inventory.contains_key(*name)).cloned().collect();
        for (group, wanted) in LabelsAndTaints::of(config) {
            let Some(old) = record.labels_and_taints.get(&group) else { continue };
            for (kind, old, new) in
                [("labels", labels(old), labels(&wanted)), ("taints", taints(old), taints(&wanted))]
            {
                if old != new {
                    change(Action::Update, &format!("{kind} of {group}"), format!("[{old}] → [{new}]"));
                }
            }
        }
        Self { changes, addons, due_addons, removed_addons, ..Self::default() }
    }

    /// Whether it brings this add-on to a cluster that is in use.
    pub fn introduces(&self, addon: DefaultAddon, cluster: &ClusterRecord) -> bool {
        cluster.is_in_use()
            && self.due_addons.iter().any(|name| name == addon.name())
            && !cluster.installed_addons().contains_key(addon.name())
    }

    /// Goes on without an add-on that the cluster does not have yet.
    pub fn leave_out(&mut self, addon: DefaultAddon) {
        self.changes.retain(|change| change.subject != addon.name());
        self.addons.retain(|(name, _)| name != addon.name());
        self.due_addons.retain(|name| name != addon.name());
    }

    /// Leaves the removal of add-ons to a later run.
    pub fn postpone_removals(&mut self) {
        let removed = std::mem::take(&mut self.removed_addons);
        self.changes.retain(|change| !removed.contains(&change.subject));
    }
}

fn labels(wanted: &LabelsAndTaints) -> String {
    wanted.labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", ")
}

fn taints(wanted: &LabelsAndTaints) -> String {
    wanted.taints.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
