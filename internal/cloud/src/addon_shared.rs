//! The add-ons whose recipes need nothing of a target's own.

use cctl_catalog::Release;
use cctl_config::{Config, PodNetwork};

use crate::addon::{DefaultAddon, Recipe};
use crate::{
    addon_cilium, addon_flannel, addon_gpu, addon_metrics_server, addon_network_policy, addon_snapshots,
};

pub(crate) fn recipe(addon: DefaultAddon, release: &Release, config: &Config) -> Recipe {
    let has_cilium = config.kubernetes.iter().any(|own| own.addons.pod_network == PodNetwork::Cilium);
    match addon {
        DefaultAddon::PodNetwork if has_cilium => addon_cilium::recipe(release, config),
        DefaultAddon::PodNetwork => addon_flannel::recipe(release, config),
        DefaultAddon::NetworkPolicy => addon_network_policy::recipe(release),
        DefaultAddon::SnapshotController => addon_snapshots::controller(release),
        DefaultAddon::MetricsServer => addon_metrics_server::recipe(release),
        DefaultAddon::GpuPlugin => addon_gpu::recipe(release),
        DefaultAddon::CloudController | DefaultAddon::DiskDriver | DefaultAddon::Autoscaler => {
            unreachable!("a target that has the {} has its own recipe", addon.name())
        }
    }
}
