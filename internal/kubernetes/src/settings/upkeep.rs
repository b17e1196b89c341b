//! What nodes do without an operator: the work of `upkeep.py` on the control plane, and security updates.

use std::collections::{BTreeMap, BTreeSet};

use cctl_config::Config;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::approver;
use super::cloud_registry::METADATA_SERVICE;
use crate::kubeadm::Kubeadm;
use crate::machine::Files;

/// The first generation of clusters that has all this by default.
const SINCE: u32 = 3;

/// An update of containerd restarts it on every node within the same hour, and may be a new major version.
/// One of keepalived would move the endpoint. Each entry is a regular expression for the start of a name.
const APT: &str = r#"APT::Periodic::Update-Package-Lists "1";
APT::Periodic::Unattended-Upgrade "1";
Unattended-Upgrade::Automatic-Reboot "false";
Unattended-Upgrade::Package-Blacklist { "containerd"; "keepalived"; "kubelet"; "kubeadm"; "kubectl"; };
"#;

const NO_APT: &str = "APT::Periodic::Unattended-Upgrade \"0\";\n";

/// Ubuntu restarts each service whose libraries were updated.
const NEEDRESTART: &str =
    "$nrconf{override_rc}{qr(^(containerd|kubelet|keepalived|systemd-networkd|cctl-))} = 0;\n";

/// An update of systemd restarts networkd all the same, which would then delete the pod network's routes.
const NETWORKD: &str = "[Network]\nManageForeignRoutes=no\nManageForeignRoutingPolicyRules=no\n";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Upkeep {
    /// Whether control-plane nodes renew their certificates and defragment etcd.
    pub maintains_control_plane: bool,
    /// The ids of the groups with `autoRepair`.
    pub repaired_groups: BTreeSet<String>,
    /// `None` leaves them to the image.
    pub security_updates: Option<bool>,
}

impl Upkeep {
    /// `group_ids` has each group's id by its key, and `generation` is the one that the cluster was created with.
    pub fn new(config: &Config, group_ids: &BTreeMap<String, String>, generation: u32) -> Self {
        let (kubernetes, is_default) = (config.kubernetes.as_ref(), generation >= SINCE);
        let repaired = config.node_groups.iter().filter(|(_, group)| group.auto_repair);
        Self {
            maintains_control_plane: kubernetes.and_then(|own| own.upkeep).unwrap_or(is_default),
            repaired_groups: repaired.filter_map(|(key, _)| group_ids.get(key).cloned()).collect(),
            security_updates: kubernetes.and_then(|own| own.security_updates).or(is_default.then_some(true)),
        }
    }

    pub(super) fn is_off(&self) -> bool {
        *self == Self::default()
    }

    /// Each key that differs, and what that does to running nodes.
    pub fn changes_to(&self, wanted: &Self) -> Vec<(&'static str, &'static str)> {
        let upkeep = match wanted.maintains_control_plane {
            true => {
                "in place: control-plane nodes renew their certificates and defragment etcd, one at a time"
            }
            false => "in place: only `cctl certificates renew` renews the certificates",
        };
        let repair = match wanted.repaired_groups.is_empty() {
            true => "in place: the control plane replaces no worker",
            false => {
                "in place: the control plane replaces workers that stay NotReady, in the groups with this key"
            }
        };
        let updates = match wanted.security_updates {
            Some(true) => "in place: nodes install them daily, with no reboot and no restart of containerd",
            Some(false) => "in place: nodes install none",
            None => "in place: each node's image decides",
        };
        let changes = [
            (self.maintains_control_plane != wanted.maintains_control_plane, "kubernetes.upkeep", upkeep),
            (self.repaired_groups != wanted.repaired_groups, "autoRepair", repair),
            (self.security_updates != wanted.security_updates, "kubernetes.securityUpdates", updates),
        ];
        changes.into_iter().filter(|(differs, ..)| *differs).map(|(_, key, effect)| (key, effect)).collect()
    }

    /// The files that `cctl-settings` finds staged. It removes those that it does not find.
    pub(super) fn files(&self, target: &str, base: &Kubeadm) -> Files {
        let updates: &[_] = match self.security_updates {
            Some(true) => {
                &[("apt.conf", APT), ("needrestart.conf", NEEDRESTART), ("networkd.conf", NETWORKD)]
            }
            Some(false) => &[("apt.conf", NO_APT)],
            None => &[],
        };
        let mut files: Files =
            updates.iter().map(|(name, text)| (format!("updates/{name}"), (*text).to_owned())).collect();
        if self.maintains_control_plane || !self.repaired_groups.is_empty() {
            let prefix = approver::worker_prefix(base);
            let settings = json!({
                "maintainsControlPlane": self.maintains_control_plane,
                "repairedGroups": Vec::from_iter(self.repaired_groups.iter().map(|id| format!("{prefix}{id}"))),
                "cloud": target,
                "metadata": METADATA_SERVICE,
                "api": "https://{host}",
                "scaleSets": approver::scale_sets(base),
            });
            files.insert("upkeep.json".to_owned(), settings.to_string());
        }
        files
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::settings::GENERATION;

    fn upkeep(generation: u32, kubernetes: &str, workers: &str) -> Upkeep {
        let text = format!(
            "{{ version: v1, name: a, provider: {{ aws: {{ region: r }} }}, kubernetes: {{ version: 1.34.3, {kubernetes} }},
               nodeGroups: {{ cp: {{ role: control-plane, count: 3 }}, w: {{ role: worker, count: 1, {workers} }} }} }}"
        );
        let config = cctl_config::parse(text.as_bytes(), &|_| Vec::new()).unwrap();
        Upkeep::new(&config, &[("w".to_owned(), "bbbbbb".to_owned())].into(), generation)
    }

    fn files(upkeep: &Upkeep) -> Files {
        let cluster = json!({ "kind": "ClusterConfiguration", "clusterName": "a-1" });
        upkeep.files("aws", &Kubeadm::new(vec![cluster]))
    }

    #[test]
    fn an_older_cluster_gets_only_what_its_config_asks_for() {
        let (old, new) = (upkeep(2, "", ""), upkeep(GENERATION, "", ""));
        assert!(old.is_off() && files(&old).is_empty());
        assert_eq!(upkeep(0, "upkeep: true, securityUpdates: true", ""), new);
        let keys = Vec::from_iter(old.changes_to(&new).into_iter().map(|(key, _)| key));
        assert_eq!(keys, ["kubernetes.upkeep", "kubernetes.securityUpdates"]);

        let off = files(&upkeep(GENERATION, "upkeep: false, securityUpdates: false", ""));
        assert_eq!(off, Files::from([("updates/apt.conf".to_owned(), NO_APT.to_owned())]));
    }

    #[test]
    fn a_repaired_group_has_the_clouds_name_for_it() {
        let files = files(&upkeep(2, "", "autoRepair: true"));
        let settings: Value = serde_json::from_str(&files["upkeep.json"]).unwrap();
        assert_eq!(settings["repairedGroups"], json!(["a-1-worker-bbbbbb"]));
        assert_eq!(settings["maintainsControlPlane"], false);
    }
}
