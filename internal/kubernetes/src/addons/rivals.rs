//! Finding what of the user's own does the job of a default add-on, beside which that must not run.

use cctl_cloud::addon::OWN_ANNOTATION;
use cctl_config::{DefaultAddon, PodNetwork};
use serde_json::Value;

use super::inventory::{ObjectId, Precious};
use crate::{Api, Error, Result};

const METRICS_API: &str = "v1beta1.metrics.k8s.io";

/// cctl's Flannel has no annotation, and a copy with this name becomes cctl's.
const FLANNEL: &str = "daemonset.apps/kube-flannel/kube-flannel-ds";

#[derive(Debug, PartialEq)]
pub struct Rival {
    pub addon: DefaultAddon,
    pub object: ObjectId,
}

/// How the images of an add-on's copies end, without their tags.
fn images(addon: DefaultAddon) -> &'static [&'static str] {
    match addon {
        DefaultAddon::MetricsServer => &["metrics-server"],
        DefaultAddon::Autoscaler => {
            &["cluster-autoscaler", "cluster-autoscaler-amd64", "cluster-autoscaler-arm64"]
        }
        DefaultAddon::SnapshotController => &["snapshot-controller"],
        DefaultAddon::GpuPlugin => {
            &["nvidia/k8s-device-plugin", "nvidia/gpu-operator", "nvidia-gpu-device-plugin"]
        }
        _ => &[],
    }
}

/// Whether `Api::survey_rivals` could find one.
pub fn can_have_rival(addon: DefaultAddon) -> bool {
    addon == DefaultAddon::PodNetwork || !images(addon).is_empty()
}

pub(super) fn container_images(workload: &Value) -> impl Iterator<Item = &str> {
    let containers = workload["spec"]["template"]["spec"]["containers"].as_array().into_iter().flatten();
    containers.filter_map(|container| container["image"].as_str())
}

fn is_users(object: &Value) -> bool {
    object["metadata"]["annotations"].get(OWN_ANNOTATION).is_none()
}

fn is_copy(addon: DefaultAddon, object: &Value) -> bool {
    let is_known = |image: &str| {
        let name = cctl_catalog::image_name(image);
        let untagged = format!("{}/{name}", image.rsplit_once('/').map_or("", |(folder, _)| folder));
        images(addon).iter().any(|ending| untagged.ends_with(ending))
    };
    let serves_metrics = object["kind"] == "APIService" && object["metadata"]["name"] == METRICS_API;
    let runs_it = container_images(object).any(is_known);
    is_users(object) && (runs_it || serves_metrics && addon == DefaultAddon::MetricsServer)
}

/// For the objects of one of the user's manifests or charts.
pub(super) fn refuse(addon: DefaultAddon, source: &str, objects: &[Value]) -> Result<()> {
    match objects.iter().any(|object| is_copy(addon, object)) {
        true => Err(Error::invalid_input(
            format!("{source} brings its own {}, beside which cctl's cannot run", addon.name()),
            format!("set `kubernetes.addons.{}: custom`", addon.key()),
        )),
        false => Ok(()),
    }
}

/// At most one for each add-on, among a cluster's objects.
fn find(addons: &[DefaultAddon], network: PodNetwork, live: &[Value]) -> Vec<Rival> {
    let has_flannel = live.iter().any(|object| ObjectId::of_live(object) == ObjectId::new(FLANNEL));
    let rival = |&addon: &DefaultAddon| {
        let is_rival = |object: &&Value| match addon {
            DefaultAddon::PodNetwork if has_flannel && network == PodNetwork::Default => false,
            DefaultAddon::PodNetwork => {
                is_users(object) && Precious::of(object) == Some(Precious::PodNetwork)
            }
            _ => is_copy(addon, object),
        };
        Some(Rival { addon, object: ObjectId::of_live(live.iter().find(is_rival)?) })
    };
    addons.iter().filter_map(rival).collect()
}

impl Api<'_> {
    /// `network` is the pod network that the cluster is to have.
    pub async fn survey_rivals(&self, addons: &[DefaultAddon], network: PodNetwork) -> Result<Vec<Rival>> {
        Ok(find(addons, network, &self.list("deployments.apps,daemonsets.apps,apiservices -A").await?))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn daemon_set(namespace: &str, name: &str, pod: Value) -> Value {
        let metadata = json!({ "namespace": namespace, "name": name });
        json!({ "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": { "template": { "spec": pod } } })
    }

    fn found(network: PodNetwork, live: &[Value]) -> Vec<DefaultAddon> {
        find(&DefaultAddon::ALL, network, live).into_iter().map(|rival| rival.addon).collect()
    }

    #[test]
    fn a_copy_is_known_by_its_image_or_its_api_and_cctls_own_is_none() {
        for (image, expected) in [
            ("own.test:5000/bitnami/metrics-server:0.8@sha256:ab", Some(DefaultAddon::MetricsServer)),
            ("registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.0", Some(DefaultAddon::Autoscaler)),
            ("nvcr.io/nvidia/gpu-operator:v25", Some(DefaultAddon::GpuPlugin)),
            ("snapshot-controller", Some(DefaultAddon::SnapshotController)),
            ("registry.k8s.io/cpa/cluster-proportional-autoscaler:v1", None),
            ("rocm/k8s-device-plugin", None),
        ] {
            let mut object = daemon_set("a", "b", json!({ "containers": [{ "image": image }] }));
            assert_eq!(found(PodNetwork::Default, &[object.clone()]), Vec::from_iter(expected), "{image}");
            object["metadata"]["annotations"] = json!({ OWN_ANNOTATION: "true" });
            assert_eq!(found(PodNetwork::Default, &[object]), [], "{image}");
        }
        let adapter = json!({ "kind": "APIService", "metadata": { "name": METRICS_API } });
        assert_eq!(found(PodNetwork::Default, &[adapter]), [DefaultAddon::MetricsServer]);
    }

    #[test]
    fn only_flannel_may_take_over_from_a_pod_network_and_only_from_flannel() {
        let pod = json!({ "volumes": [{ "hostPath": { "path": "/etc/cni/net.d" } }] });
        let flannel = [daemon_set("kube-flannel", "kube-flannel-ds", pod.clone())];
        let own_cilium = [daemon_set("kube-system", "cilium", pod)];
        let is_free = |live: &[Value]| {
            [PodNetwork::Default, PodNetwork::Cilium].map(|network| found(network, live).is_empty())
        };
        assert_eq!(
            [is_free(&[]), is_free(&flannel), is_free(&own_cilium)],
            [[true, true], [true, false], [false, false]]
        );
    }
}
