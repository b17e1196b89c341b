//! What a cluster's variables were last made from.

use std::collections::{BTreeMap, BTreeSet};

use cctl_cloud::{ClusterInputs, Decided, Identity, NodeId, NodeIdentities, Pins, Place, worker_revision};
use cctl_config::{Config, DefaultAddon, NodeGroup, Role};
use cctl_error::{Code, Hint};
use cctl_kubernetes::addons::Installed;
use cctl_kubernetes::backups::BackupRecord;
use cctl_kubernetes::settings::{
    ComponentSettings, HostSettings, Outbound, Settings, Upkeep, WorkloadIdentity,
};
use serde::{Deserialize, Serialize};

use super::{Error, IssuerRecord, KubernetesRecord, RestoreStage, Result, SettingsRecord, SourceRecord};

/// What a cluster has installed before it exists.
pub(crate) const NO_ADDONS: &Installed = &Installed::new();

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterRecord {
    /// Each group of a GPU type has `gpu` written out.
    #[serde(deserialize_with = "applied_config")]
    pub config: Config,
    pub pins: Pins,
    /// `None` on a target whose nodes run as nobody.
    pub node_identities: Option<NodeIdentities>,
    /// The autoscaled groups that exist, and whose size is therefore not cctl's to set.
    pub started_groups: BTreeSet<String>,
    /// The public half of the key that cctl made, if the config names none.
    pub made_key: Option<String>,
    pub kubernetes: Option<KubernetesRecord>,
    /// The Kubernetes of new workers, while the control plane is on its way to the config's.
    pub worker_version: Option<String>,
}

/// A group of a GPU type that lacks `gpu` was recorded before cctl set such groups up.
fn applied_config<'de, D: serde::Deserializer<'de>>(stored: D) -> std::result::Result<Config, D::Error> {
    let mut config = Config::deserialize(stored)?;
    config.decide_gpus(|_| false);
    Ok(config)
}

impl ClusterRecord {
    /// Whether `kubeadm init` has run.
    pub fn is_initialized(&self) -> bool {
        self.kubernetes.as_ref().is_some_and(KubernetesRecord::is_initialized)
    }

    /// Whether Kubernetes was once set up to the end, so that it may have workloads.
    pub(crate) fn is_in_use(&self) -> bool {
        self.kubernetes
            .iter()
            .any(|record| record.is_initialized() && (record.is_settled || !record.addons.is_empty()))
    }

    /// The Kubernetes of the control plane. `None` for a cluster without Kubernetes.
    pub fn version(&self) -> Option<&str> {
        Some(&self.config.kubernetes.as_ref()?.version)
    }

    pub(crate) fn set_version(&mut self, version: &str) {
        self.config.kubernetes.iter_mut().for_each(|kubernetes| version.clone_into(&mut kubernetes.version));
    }

    /// The revision that a group's new workers get.
    pub fn worker_revision(&self, group: &str) -> String {
        let version = self.worker_version.as_deref().or(self.version()).unwrap_or_default();
        worker_revision(group, &self.config, &self.pins, version)
    }

    /// Without one, no node ever becomes Ready, and no run waits for that.
    pub(crate) fn has_pod_network(&self) -> bool {
        self.config.kubernetes.iter().any(|kubernetes| kubernetes.addons.has_pod_network())
    }

    /// Whether a single worker is within its group's `count`, and so is neither a surge nor about to go.
    pub(crate) fn has_worker(&self, node: &NodeId) -> bool {
        let group = self.config.node_groups.get(node.group());
        group.is_some_and(|group| group.role == Role::Worker && node.index() < group.count)
    }

    /// The fewest workers that each group must have.
    pub(crate) fn least_sizes(&self) -> BTreeMap<String, u32> {
        let least = |(key, group): (&String, &NodeGroup)| {
            let bounds = group.autoscaling.filter(|_| self.started_groups.contains(key));
            (key.clone(), bounds.map_or(group.count, |bounds| bounds.min))
        };
        self.config.worker_groups().map(least).collect()
    }

    /// Refuses to change a control plane that is half restored. A restore that has left the old one its
    /// majority holds nothing up, and an upgrade drops it.
    pub(crate) fn check_not_restoring(&self) -> Result<()> {
        let Some(kubernetes @ KubernetesRecord { restore: Some(restore), .. }) = &self.kubernetes else {
            return Ok(());
        };
        if restore.stage == RestoreStage::Serving || kubernetes.members().count() * 2 > self.pins.nodes.len()
        {
            return Ok(());
        }
        Err(Error::new(
            Code::OperationUnfinished,
            format!("the restore of the snapshot from {} is unfinished", restore.taken),
            Hint::cli("finish it with `cctl etcd restore FILE`, which also takes another snapshot"),
        ))
    }

    pub(crate) fn installed_addons(&self) -> &Installed {
        self.kubernetes.as_ref().map_or(NO_ADDONS, |kubernetes| &kubernetes.addons)
    }

    /// The add-ons that come with the groups of `config`, and that this cluster's groups have not called for.
    pub(crate) fn gained_addons(&self, config: &Config) -> BTreeSet<String> {
        let is_gained = |addon: &DefaultAddon| {
            self.is_in_use() && addon.in_catalog(config).is_some() && addon.in_catalog(&self.config).is_none()
        };
        let gained = [DefaultAddon::Autoscaler, DefaultAddon::GpuPlugin].into_iter().filter(is_gained);
        let unfinished = self.kubernetes.iter().flat_map(|record| record.gained_addons.clone());
        gained.map(|addon| addon.name().to_owned()).chain(unfinished).collect()
    }

    pub fn settings(&self) -> Option<&SettingsRecord> {
        self.kubernetes.as_ref()?.settings.as_ref()
    }

    pub fn backups(&self) -> Option<&BackupRecord> {
        self.kubernetes.as_ref()?.backups.as_ref()
    }

    pub(crate) fn source(&self) -> Option<&SourceRecord> {
        self.kubernetes.as_ref()?.source.as_ref()
    }

    pub(crate) fn issuer(&self) -> Option<&IssuerRecord> {
        self.kubernetes.as_ref()?.issuer.as_ref()
    }

    pub(crate) fn accepted_workload_identity(&self) -> Option<&WorkloadIdentity> {
        self.settings()?.accepted.components.workload_identity.as_ref()
    }

    /// The settings that the config asks for, in a cluster that was created with this generation of defaults.
    pub(crate) fn configured_settings(&self, generation: u32) -> Option<Settings> {
        let kubernetes = self.config.kubernetes.as_ref()?;
        let record = self.kubernetes.as_ref();
        let key = record.map_or("", |record| &record.credentials.control_plane_proof);
        let outbound =
            Outbound::new(&self.config, key, record.and_then(|record| record.mirror_logins.clone()));
        let components =
            ComponentSettings::new(&self.config, kubernetes, &self.pins.group_ids, generation, &outbound);
        let workload_identity = self.issuer().and_then(|issuer| {
            WorkloadIdentity::wanted(kubernetes, issuer.url.as_deref(), self.accepted_workload_identity())
        });
        Some(Settings {
            host: HostSettings::new(kubernetes, self.public_keys(), outbound)
                .with_spot_nodes_of(&self.config, generation)
                .with_upkeep(Upkeep::new(&self.config, &self.pins.group_ids, generation)),
            components: ComponentSettings { workload_identity, ..components },
        })
    }

    /// The same for this cluster.
    pub(crate) fn wanted_settings(&self) -> Option<Settings> {
        self.configured_settings(self.settings()?.accepted.components.generation)
    }

    /// The keys that the config admits.
    pub(crate) fn public_keys(&self) -> impl Iterator<Item = &str> {
        self.config.ssh.public_keys.iter().chain(&self.made_key).map(|key| key.trim())
    }

    pub(crate) fn inputs<'a>(&'a self, identity: &'a Identity, place: &'a Place) -> ClusterInputs<'a> {
        let decided = Decided {
            identity,
            scope: place.scope.as_deref(),
            pins: &self.pins,
            started_groups: &self.started_groups,
            made_key: self.made_key.as_deref(),
            worker_version: self.worker_version.as_deref(),
            has_node_settings: self.settings().is_some(),
            has_issuer: self.issuer().is_some_and(|issuer| issuer.exists),
            node_credentials: self.kubernetes.as_ref().map(|kubernetes| &kubernetes.credentials),
        };
        ClusterInputs {
            config: &self.config,
            node_identities: self.node_identities.as_ref(),
            decided: Some(decided),
        }
    }
}

#[cfg(test)]
mod tests {
    use cctl_cloud::{Image, Survey};
    use cctl_kubernetes::Authority;
    use serde_json::json;

    use super::*;
    use crate::model::InitStage;

    #[test]
    fn the_autoscaler_comes_with_the_first_autoscaled_group_also_in_a_resumed_run() {
        let [plain, scaled] = ["", ", autoscaling: { min: 0, max: 2 }"].map(|keys| {
            let text = format!(
                "{{ version: v1, name: a, provider: {{ aws: {{ region: r }} }}, kubernetes: {{ version: 1.34.3 }},
                   nodeGroups: {{ cp: {{ role: control-plane, count: 1 }}, w: {{ role: worker, count: 1{keys} }} }} }}"
            );
            cctl_config::parse(text.as_bytes(), &|_| Vec::new()).unwrap()
        });
        let running = |config: &Config, gained_addons| {
            let images = config.node_groups.keys().map(|key| (key.clone(), Image::new("i", None))).collect();
            let pins = Pins::new(config, Survey::new(config, images), None);
            let stored = json!({ "config": config, "pins": pins, "startedGroups": [] });
            let new = KubernetesRecord::new(config, String::new(), Authority::generate().unwrap().1);
            let record =
                KubernetesRecord { stage: InitStage::Initialized, is_settled: true, gained_addons, ..new };
            ClusterRecord { kubernetes: Some(record), ..serde_json::from_value(stored).unwrap() }
        };

        let gained = running(&plain, [].into()).gained_addons(&scaled);
        assert_eq!(Vec::from_iter(&gained), ["autoscaler"]);
        assert_eq!(running(&scaled, gained.clone()).gained_addons(&scaled), gained);
        assert!(running(&scaled, [].into()).gained_addons(&scaled).is_empty());
    }

    #[test]
    fn a_gpu_group_of_an_earlier_release_keeps_its_nodes_until_the_config_asks() {
        let text = "{ version: v1, name: a, provider: { aws: { region: r } }, kubernetes: { version: 1.34.3 }, nodeGroups: {
            cp: { role: control-plane, count: 1 }, w: { role: worker, count: 1, instanceType: g5.xlarge } } }";
        let config = cctl_config::parse(text.as_bytes(), &|_| Vec::new()).unwrap();
        let images = config.node_groups.keys().map(|key| (key.clone(), Image::new("i", None))).collect();
        let pins = Pins::new(&config, Survey::new(&config, images), None);
        let stored = |config: &Config| -> ClusterRecord {
            serde_json::from_value(json!({ "config": config, "pins": pins, "startedGroups": [] })).unwrap()
        };

        let earlier = stored(&config);
        assert!(!earlier.config.has_gpu_group());
        assert_eq!(config.with_gpus_decided(Some(&earlier.config)), earlier.config);

        let new = stored(&config.with_gpus_decided(None));
        assert!(new.config.has_gpu_group());
        assert_ne!(new.worker_revision("w"), earlier.worker_revision("w"));
    }
}
