//! What a run changes of the nodes' settings, and which of those changes it may make.

use std::collections::BTreeSet;

use cctl_config::Kubeadm;
use cctl_engine::Action;
use cctl_kubernetes::settings::{ComponentSettings, GENERATION, HostSettings, Outbound, Scope, Settings};

use super::decisions::OpenDecision;
use super::{KubernetesChange, backups};
use crate::model::{ClusterRecord, InitStage, SettingsRecord};

/// The keys of `clusterConfiguration` that cannot change, each with its default and the reason.
const FIXED: [(&[&str], &str, &str); 4] = [
    (&["networking", "dnsDomain"], "cluster.local", "every running pod and every token has the old domain"),
    (&["etcd", "local", "dataDir"], "/var/lib/etcd", "etcd would start without its data"),
    (&["encryptionAlgorithm"], "", "the keys of the CAs and of the service accounts exist"),
    (&["caCertificateValidityPeriod"], "", "the CAs exist"),
];

#[derive(Default)]
pub(crate) struct SettingsPlan {
    pub changes: Vec<KubernetesChange>,
    pub restarts_api_server: bool,
    /// The security fixes would interrupt the API, and the config has not asked for them.
    needs_decision: bool,
}

impl SettingsPlan {
    /// `earlier` is what was last applied.
    pub fn new(goal: &ClusterRecord, earlier: Option<&ClusterRecord>) -> Self {
        let (Some(SettingsRecord { accepted, behind }), Some(wanted), Some(kubernetes), true) =
            (goal.settings(), goal.wanted_settings(), &goal.config.kubernetes, goal.is_initialized())
        else {
            return Self::default();
        };
        let needs_decision =
            kubernetes.hardening.is_none() && !accepted.components.is_hardened && goal.pins.nodes.len() == 1;
        let mut plan = Self { needs_decision, ..Self::default() };
        for change in accepted.components.changes_to(&wanted.components, &goal.pins.group_ids) {
            plan.restarts_api_server |= change.effect.restarts_api_server;
            match change.key.as_str() {
                "kubernetes.hardening" if needs_decision => {
                    plan.add(&change.key, &format!("{}. Set it to true or false first", change.effect.text));
                }
                "network.customEndpoint"
                    if earlier.into_iter().chain([goal]).any(|own| own.config.network.dns.is_some()) =>
                {
                    plan.add("network.dns", change.effect.text);
                }
                _ => plan.add(&change.key, change.effect.text),
            }
        }
        plan.add_host_changes(&accepted.host, &wanted.host);
        if let Some(old) =
            earlier.and_then(|earlier| earlier.config.kubernetes.as_ref()).map(|old| &old.mirrors)
        {
            let new = &kubernetes.mirrors;
            for (key, differs) in
                [("packages", old.packages != new.packages), ("binaries", old.binaries != new.binaries)]
            {
                if differs {
                    plan.add(
                        &format!("kubernetes.mirrors.{key}"),
                        "in place: all later downloads come from it",
                    );
                }
            }
        }
        if !behind.is_empty() && plan.changes.is_empty() {
            plan.add("node settings", "in place: they reach the nodes that an earlier run has missed");
        }
        backups::change(goal).into_iter().for_each(|detail| plan.add("backups", &detail));
        // An earlier run may have left a node with other flags.
        plan.restarts_api_server |= behind.contains(&Scope::ControlPlane);
        plan
    }

    pub fn open_decision(&self) -> Option<OpenDecision> {
        self.needs_decision.then(|| OpenDecision {
            reason: "the audit log and the CIS settings restart the only API server".to_owned(),
            choices: "set `kubernetes.hardening: true` for about a minute without the API, during which pods go on running, \
                      or `false` to stay without the hardening",
        })
    }

    fn add_host_changes(&mut self, accepted: &HostSettings, wanted: &HostSettings) {
        if accepted.image_mirrors != wanted.image_mirrors {
            self.add("kubernetes.mirrors.images", "in place: every node's next pull uses them");
        }
        if accepted.outbound.mirror_logins != wanted.outbound.mirror_logins {
            self.add("kubernetes.mirrors.logins", "in place: containerd restarts, and containers run on");
        }
        if !accepted.calls_back {
            self.add(
                "joining",
                "in place: a new worker must answer a callback, so the join token alone admits none",
            );
        }
        if accepted.drains_spot_nodes != wanted.drains_spot_nodes {
            let detail = match wanted.drains_spot_nodes {
                true => "in place: a spot node drains itself when the cloud announces its end",
                false => "in place: no node watches for its end any more",
            };
            self.add("kubernetes.drainSpotNodes", detail);
        }
        for (key, effect) in accepted.upkeep.changes_to(&wanted.upkeep) {
            self.add(key, effect);
        }
        let (added, removed) = (wanted.keys_not_in(accepted).count(), accepted.keys_not_in(wanted).count());
        if removed > 0 {
            let detail = format!(
                "in place: {added} added and {removed} removed on every node, once a listed key has logged in"
            );
            self.add("ssh.publicKeys", &detail);
        } else if !accepted.revokes_other_keys {
            self.add(
                "ssh.publicKeys",
                "in place: every node refuses keys that are listed no more, once a listed one has logged in",
            );
        } else if accepted.ssh_keys != wanted.ssh_keys {
            self.add("ssh.publicKeys", &format!("in place: {added} added on every node"));
        }
    }

    fn add(&mut self, subject: &str, detail: &str) {
        self.changes.push(KubernetesChange {
            action: Action::Update,
            subject: subject.into(),
            detail: detail.into(),
        });
    }
}

/// The settings with which a run towards `goal` starts. `None` without Kubernetes.
pub(crate) fn at_start(goal: &ClusterRecord, earlier: Option<&ClusterRecord>) -> Option<SettingsRecord> {
    let Some((earlier, known)) = earlier.and_then(|earlier| Some((earlier, earlier.kubernetes.as_ref()?)))
    else {
        return goal.configured_settings(GENERATION).map(SettingsRecord::new);
    };
    let old = known.settings.clone().or_else(|| from_templates(earlier))?;
    if known.is_initialized() {
        return Some(old);
    }
    // Nothing runs that could try them, so the config counts as it is. Old keys stay until a new one has logged in.
    let mut accepted = goal.configured_settings(GENERATION)?;
    accepted.host = old.accepted.host.widened_to(&accepted.host);
    let mut behind = old.behind;
    // `kubeadm init` may have run with the old ones.
    if known.stage != InitStage::New && accepted != old.accepted {
        behind.extend(old.accepted.components.scopes_to(&accepted.components, &goal.pins.group_ids));
        behind.extend([Scope::Hosts, Scope::KubeadmConfig]);
    }
    Some(SettingsRecord { accepted, behind })
}

/// What the nodes of cctl 0.1.0 have. Each has the keys and mirrors that the config had when it started.
fn from_templates(cluster: &ClusterRecord) -> Option<SettingsRecord> {
    let Settings { host, components } = cluster.configured_settings(0)?;
    let components = ComponentSettings {
        is_hardened: false,
        has_serving_certificates: false,
        verifies_kubelets: false,
        uses_cloud_registry: false,
        outbound: Outbound::default(),
        oidc: None,
        kubelet: Default::default(),
        group_kubelets: Default::default(),
        ..components
    };
    let host =
        HostSettings { revokes_other_keys: false, calls_back: false, outbound: Outbound::default(), ..host };
    Some(SettingsRecord { accepted: Settings { host, components }, behind: BTreeSet::from([Scope::Hosts]) })
}

/// The first key that differs although it cannot change, and why it cannot.
pub(super) fn fixed_change(old: &Kubeadm, new: &Kubeadm) -> Option<(String, &'static str)> {
    let (keys, _, reason) = FIXED.into_iter().find(|(keys, default, _)| {
        let [old, new] = [old, new].map(|kubeadm| kubeadm.setting(keys).unwrap_or((*default).to_owned()));
        old != new
    })?;
    Some((format!("`{}` in `kubernetes.kubeadm.clusterConfiguration`", keys.join(".")), reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_exists_for_good_is_fixed() {
        let refused = |text: &str| {
            let new = Kubeadm { cluster_configuration: Some(text.into()), ..Kubeadm::default() };
            fixed_change(&Kubeadm::default(), &new).map(|(key, _)| key).unwrap_or_default()
        };
        assert!(refused("networking: { dnsDomain: other }").contains("networking.dnsDomain"));
        assert!(refused("etcd: { local: { dataDir: /data } }").contains("etcd.local.dataDir"));
        assert_eq!(refused("networking: { dnsDomain: cluster.local }"), "");
        assert_eq!(refused("etcd: { local: { imageTag: 3.6.4-0 } }"), "");
    }
}
