//! Configs that are well formed, but that cannot lead to the cluster they describe.
//!
//! These rules are not checked when the file is read. A running cluster may break one already, and
//! must still be able to upgrade and to terminate.

use crate::kubeadm_keys::{CLUSTER, KUBE_PROXY, KUBELET, OBJECT};
use crate::{Config, DefaultAddon, Kubernetes, PatchTarget, PatchType, Phase, Violation, yaml};

/// A minor version gets about one patch release a month, for 14 months. None has had more than 20.
const HIGHEST_PATCH: u32 = 30;

pub fn check(config: &Config) -> Vec<Violation> {
    let Some(kubernetes) = &config.kubernetes else { return Vec::new() };
    let single = [
        check_release(kubernetes),
        check_pod_range(config),
        check_kube_proxy(kubernetes),
        crate::oidc::check_own_flags(kubernetes),
    ];
    let several = [check_kubeadm_keys(kubernetes), check_max_pods(config, kubernetes)];
    single.into_iter().flatten().chain(several.into_iter().flatten()).collect()
}

/// The flaws to refuse a run for, and those to warn of because the running cluster has them already.
pub fn check_change(config: &Config, running: Option<&Config>) -> (Vec<Violation>, Vec<Violation>) {
    let existing = running.map(check).unwrap_or_default();
    let has_grown = running.is_some_and(|running| fewest_nodes(config) > fewest_nodes(running));
    check(config).into_iter().partition(|violation| match violation.path == POD_RANGE {
        true => has_grown || !existing.iter().any(|old| old.path == POD_RANGE),
        false => !existing.contains(violation),
    })
}

fn check_release(kubernetes: &Kubernetes) -> Option<Violation> {
    let release = kubernetes.release();
    let newest = cctl_catalog::catalog().minor(release.minor)?.newest();
    (release.patch > HIGHEST_PATCH && !kubernetes.allow_unknown_version).then(|| {
        Violation::new(
            &["kubernetes", "version"],
            format!("there is no Kubernetes {release}"),
            format!("use {newest}, the newest release of 1.{} that this cctl knows", release.minor),
        )
    })
}

const POD_RANGE: [&str; 2] = ["network", "podCidr"];

/// How many nodes can get a range for their pods. `None` if a pod network of the user's may hand
/// out addresses in its own way, or if the config sets the size of those ranges.
pub fn node_capacity(config: &Config) -> Option<u64> {
    let kubernetes =
        config.kubernetes.as_ref().filter(|kubernetes| DefaultAddon::PodNetwork.is_chosen(kubernetes))?;
    let patches = kubernetes.kubeadm.patches.iter().map(|patch| &patch.patch);
    if patches
        .chain(&kubernetes.kubeadm.cluster_configuration)
        .any(|text| text.contains("node-cidr-mask-size"))
    {
        return None;
    }
    Some(1 << 24_u8.checked_sub(config.network.pod_cidr.prefix_len())?)
}

/// The nodes that a cluster has at least, whatever an autoscaler does.
pub fn fewest_nodes(config: &Config) -> u64 {
    let groups = config.node_groups.values();
    groups.map(|group| u64::from(group.autoscaling.map_or(group.count, |bounds| bounds.min))).sum()
}

fn check_pod_range(config: &Config) -> Option<Violation> {
    let (capacity, nodes) = (node_capacity(config)?, fewest_nodes(config));
    (nodes > capacity).then(|| {
        // One more node runs during a roll.
        let prefix = 24 - (nodes + 1).next_power_of_two().ilog2();
        Violation::new(
            &POD_RANGE,
            format!(
                "{} has a /24 for {capacity} nodes, and the cluster has {nodes}",
                config.network.pod_cidr
            ),
            format!("use fewer nodes or, for a new cluster, a /{prefix} or a larger range"),
        )
    })
}

/// A /24 has this many addresses besides the network's, the gateway's and the broadcast address.
const POD_ADDRESSES: u32 = 253;

fn check_max_pods(config: &Config, kubernetes: &Kubernetes) -> Vec<Violation> {
    let groups = config.node_groups.iter();
    let groups = groups.map(|(name, group)| (vec!["nodeGroups", name, "kubelet", "maxPods"], &group.kubelet));
    groups
        .chain([(vec!["kubernetes", "kubelet", "maxPods"], &kubernetes.kubelet)])
        .filter(|(_, kubelet)| kubelet.max_pods > Some(POD_ADDRESSES) && node_capacity(config).is_some())
        .map(|(path, _)| {
            let message = format!("a node has addresses for only {POD_ADDRESSES} pods");
            Violation::new(&path, message, format!("use at most {POD_ADDRESSES}"))
        })
        .collect()
}

fn check_kube_proxy(kubernetes: &Kubernetes) -> Option<Violation> {
    let kubeadm = &kubernetes.kubeadm;
    let key =
        if kubeadm.skip_phases.contains(&Phase::KubeProxy) { "skipPhases" } else { "clusterConfiguration" };
    (kubeadm.skips(Phase::KubeProxy) && DefaultAddon::PodNetwork.is_chosen(kubernetes)).then(|| {
        Violation::new(
            &["kubernetes", "kubeadm", key],
            "this leaves kube-proxy out, and cctl's pod networks do not replace it",
            "keep kube-proxy, or set `kubernetes.addons.podNetwork: custom` and bring a network that replaces it",
        )
    })
}

/// A Kubernetes that is newer than the catalog may have keys that cctl does not know.
fn check_kubeadm_keys(kubernetes: &Kubernetes) -> Vec<Violation> {
    if cctl_catalog::catalog().minor(kubernetes.release().minor).is_none() {
        return Vec::new();
    }
    let kubeadm = &kubernetes.kubeadm;
    let mut texts = vec![
        ("clusterConfiguration".to_owned(), kubeadm.cluster_configuration.as_ref(), &CLUSTER),
        ("kubeProxyConfiguration".to_owned(), kubeadm.kube_proxy_configuration.as_ref(), &KUBE_PROXY),
    ];
    for (index, patch) in
        kubeadm.patches.iter().enumerate().filter(|(_, patch)| patch.r#type != PatchType::Json)
    {
        let keys = if patch.target == PatchTarget::Kubeletconfiguration { &KUBELET } else { &OBJECT };
        texts.push((format!("patches.{index}.patch"), Some(&patch.patch), keys));
    }
    let mut violations = Vec::new();
    for (key, text, keys) in texts {
        let Some(Ok((root, _))) = text.map(|text| yaml::parse(text)) else { continue };
        let path: Vec<_> = ["kubernetes", "kubeadm"].into_iter().chain(key.split('.')).collect();
        let violation = |(unknown, hint)| {
            Violation::new(&path, format!("kubeadm would ignore the key `{unknown}`"), hint)
        };
        violations.extend(keys.unknown(&root).into_iter().map(violation));
    }
    violations
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(kubernetes: &str, workers: &str) -> Config {
        let text = format!(
            "{{ version: v1, name: a, provider: {{ aws: {{ region: r }} }}, network: {{ podCidr: 10.244.0.0/22 }},
               kubernetes: {{ version: {kubernetes} }},
               nodeGroups: {{ cp: {{ role: control-plane, count: 3 }}, w: {{ role: worker, {workers} }} }} }}"
        );
        crate::parse(text.as_bytes(), &|_| Vec::new()).unwrap()
    }

    fn said(kubernetes: &str, workers: &str) -> String {
        let line = |violation: Violation| {
            format!("{}: {}; {}", violation.path.join("."), violation.message, violation.hint)
        };
        check(&config(kubernetes, workers)).into_iter().map(line).collect()
    }

    #[test]
    fn each_flaw_names_its_key() {
        let kubeadm = |keys: &str| said(&format!("1.34.3, kubeadm: {{ {keys} }}"), "count: 1");
        for (said, expected) in [
            (said("1.35.99", "count: 1"), "kubernetes.version: there is no Kubernetes 1.35.99; use 1.35."),
            (
                said("1.34.3", "count: 2"),
                "network.podCidr: 10.244.0.0/22 has a /24 for 4 nodes, and the cluster has 5",
            ),
            (
                said("1.34.3", "count: 1, kubelet: { maxPods: 254 }"),
                "w.kubelet.maxPods: a node has addresses",
            ),
            (kubeadm("skipPhases: [addon/kube-proxy]"), "kubeadm.skipPhases: this leaves kube-proxy out"),
            (
                kubeadm("clusterConfiguration: 'proxy: { disabled: true }'"),
                "clusterConfiguration: this leaves",
            ),
            (kubeadm("clusterConfiguration: 'apiserver: {}'"), "key `apiserver`; did you mean `apiServer`?"),
            (
                kubeadm("clusterConfiguration: 'etcd: { local: { extraArgs: [{ name: a, vale: b }] } }'"),
                "key `etcd.local.extraArgs.vale`; did you mean `value`?",
            ),
            (kubeadm("kubeProxyConfiguration: 'ipvs: { strictArp: true }'"), "did you mean `strictARP`?"),
            (
                kubeadm("patches: [{ target: kubeletconfiguration, patch: 'maxpods: 9' }]"),
                "patches.0.patch: kubeadm would ignore the key `maxpods`",
            ),
            (kubeadm("patches: [{ target: etcd, patch: 'containers: []' }]"), "key `containers`"),
        ] {
            assert!(said.contains(expected), "{expected}: {said}");
        }
    }

    #[test]
    fn what_may_work_is_not_refused() {
        let mask = "controllerManager: { extraArgs: [{ name: node-cidr-mask-size, value: \"25\" }] }";
        for (kubernetes, workers) in [
            ("1.35.12", "count: 1"),
            ("1.34.3", "count: 1, autoscaling: { min: 0, max: 9 }"),
            ("1.34.3, addons: { podNetwork: none }, kubeadm: { skipPhases: [addon/kube-proxy] }", "count: 9"),
            (&format!("1.34.3, kubeadm: {{ clusterConfiguration: '{mask}' }}"), "count: 2"),
            ("1.34.3, kubeadm: { clusterConfiguration: 'featureGates: { Any: true }' }", "count: 1"),
            (
                "1.34.3, kubeadm: { patches: [{ target: etcd, patch: '{ $patch: merge, spec: {} }' }] }",
                "count: 1",
            ),
            ("1.99.0, allowUnknownVersion: true, kubeadm: { clusterConfiguration: 'new: 1' }", "count: 1"),
        ] {
            assert_eq!(said(kubernetes, workers), "", "{kubernetes}");
        }
    }

    #[test]
    fn a_running_cluster_is_refused_only_what_makes_things_worse() {
        let flawed = |workers| config("1.34.3, kubeadm: { clusterConfiguration: 'apiserver: {}' }", workers);
        let counts = |workers, running: Option<&Config>| {
            let (refused, warned) = check_change(&flawed(workers), running);
            (refused.len(), warned.len())
        };
        let running = flawed("count: 3");
        assert_eq!(counts("count: 3", None), (2, 0));
        assert_eq!(["count: 2", "count: 3"].map(|workers| counts(workers, Some(&running))), [(0, 2); 2]);
        assert_eq!(counts("count: 4", Some(&running)), (1, 1));
    }
}
