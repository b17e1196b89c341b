//! The rules for the keys that only a cluster with Kubernetes has.

use std::collections::BTreeSet;

use cctl_catalog::catalog;

use crate::yaml::{self, Content, Node};
use crate::{Config, Kubeadm, Kubernetes, NodeGroup, PatchType, Taint, Violation};

/// Keys of the ClusterConfiguration that other keys or cctl decide, each with the next step.
const DECIDED: &[(&[&str], &str)] = &[
    (&["clusterName"], "cctl sets it to the cluster's full name"),
    (&["kubernetesVersion"], "use `kubernetes.version`"),
    (&["controlPlaneEndpoint"], "use `network.customEndpoint`"),
    (&["certificatesDir"], "cctl needs the certificates in their usual place"),
    (&["networking", "podSubnet"], "use `network.podCidr`"),
    (&["networking", "serviceSubnet"], "use `network.serviceCidr`"),
    (&["etcd", "external"], "etcd runs on the control-plane nodes"),
];

/// Lists to which cctl adds items of its own.
const EXTENDED: &[&str] = &["certSANs", "extraArgs", "extraVolumes"];

const LABEL_FORM: &str = "use at most 63 letters, digits, -, _ and ., with a letter or digit at each end";

pub(crate) fn check(config: &Config, violations: &mut Vec<Violation>) {
    let Some(kubernetes) = &config.kubernetes else { return refuse_without_kubernetes(config, violations) };
    violations.extend(check_version(kubernetes));
    crate::addon_rules::check(config, kubernetes, violations);
    if config.network.allowed_sources.ssh.is_empty() {
        violations.push(Violation::new(
            &["network", "allowedSources", "ssh"],
            "cctl sets Kubernetes up over SSH, and nobody may reach that port",
            "list the range that cctl, or its jump host, comes from",
        ));
    }
    check_kubeadm(&kubernetes.kubeadm, violations);
    crate::oidc::check(kubernetes, violations);
    crate::outbound::check(config, violations);
    if kubernetes.cloud_registry == Some(true) && ["openstack", "qemu"].contains(&config.provider.name()) {
        let hint = "remove it, and give pods `imagePullSecrets` or the mirror a login";
        violations.push(Violation::new(
            &["kubernetes", "cloudRegistry"],
            "this target has no registry",
            hint,
        ));
    }
    crate::service_accounts::check(kubernetes, violations);
    check_cloud_init(&["kubernetes"], &kubernetes.cloud_init, violations);
    for (name, group) in &config.node_groups {
        check_cloud_init(&["nodeGroups", name], &group.cloud_init, violations);
        check_labels(name, group, violations);
        if name.ends_with(['-', '_']) {
            let message = "a group's name becomes its nodes' label, which cannot end like this";
            violations.push(Violation::new(&["nodeGroups", name], message, "end it with a letter or digit"));
        }
        check_taints(name, group, violations);
    }
}

fn refuse_without_kubernetes(config: &Config, violations: &mut Vec<Violation>) {
    let mut refuse = |path: &[&str], is_set: bool| {
        let message = format!("`{}` has no effect without `kubernetes`", path[path.len() - 1]);
        violations
            .extend(is_set.then(|| Violation::new(path, message, "remove it, or add `kubernetes.version`")));
    };
    refuse(&["ssh", "jumpHost"], config.ssh.jump_host.is_some());
    refuse(&["network", "proxy"], config.network.proxy.is_some());
    refuse(&["network", "caCertificates"], config.network.ca_certificates.is_some());
    for (name, group) in &config.node_groups {
        refuse(&["nodeGroups", name, "labels"], !group.labels.is_empty());
        refuse(&["nodeGroups", name, "gpu"], group.gpu == Some(true));
        refuse(&["nodeGroups", name, "autoRepair"], group.auto_repair);
        refuse(&["nodeGroups", name, "taints"], group.taints.is_some());
        refuse(&["nodeGroups", name, "kubelet"], !group.kubelet.is_empty());
        refuse(&["nodeGroups", name, "cloudInit"], !group.cloud_init.is_empty());
    }
}

fn check_version(kubernetes: &Kubernetes) -> Option<Violation> {
    let (oldest, newest) = (catalog().oldest_minor().minor, catalog().newest_minor().minor);
    let Kubernetes { version, allow_unknown_version, .. } = kubernetes;
    let (message, hint) = match kubernetes.release().minor {
        minor if minor < oldest => (
            format!("this cctl cannot install Kubernetes {version}"),
            format!("use a release of 1.{oldest} to 1.{newest}"),
        ),
        minor if minor > newest && !allow_unknown_version => (
            format!("Kubernetes {version} is newer than this cctl knows"),
            format!(
                "use a release of 1.{oldest} to 1.{newest}, or add `allowUnknownVersion: true` beside `version`"
            ),
        ),
        _ => return None,
    };
    Some(Violation::new(&["kubernetes", "version"], message, hint))
}

fn check_kubeadm(kubeadm: &Kubeadm, violations: &mut Vec<Violation>) {
    let path = |key| ["kubernetes", "kubeadm", key];
    if let Some(text) = &kubeadm.kube_proxy_configuration {
        read(&path("kubeProxyConfiguration"), text, false, violations);
    }
    let own = path("clusterConfiguration");
    if let Some(root) =
        kubeadm.cluster_configuration.as_ref().and_then(|text| read(&own, text, false, violations))
    {
        for (keys, hint) in DECIDED.iter().filter(|(keys, _)| root.find(keys).is_some()) {
            violations.push(Violation::new(&own, format!("`{}` cannot be set here", keys.join(".")), *hint));
        }
        for key in EXTENDED {
            if root.find(&["apiServer", key]).is_some_and(|node| !matches!(node.content, Content::List(_))) {
                let hint = "write it as in kubeadm's v1beta4, where an argument is `- { name: N, value: V }`";
                violations.push(Violation::new(&own, format!("`apiServer.{key}` must be a list"), hint));
            }
        }
    }
    for (index, patch) in kubeadm.patches.iter().enumerate() {
        let path = ["kubernetes", "kubeadm", "patches", &index.to_string(), "patch"];
        read(&path, &patch.patch, patch.r#type == PatchType::Json, violations);
    }
}

fn check_cloud_init(parent: &[&str], parts: &[String], violations: &mut Vec<Violation>) {
    for (index, part) in parts.iter().enumerate() {
        let index = index.to_string();
        let path = [parent, &["cloudInit", &index]].concat();
        if part.lines().next().is_some_and(|header| header.trim_end() == "#cloud-config") {
            read(&path, part, false, violations);
        } else if !part.starts_with("#!") {
            let hint = "write `- |`, and under it `#cloud-config` or `#!/bin/sh` as the first line";
            violations.push(Violation::new(&path, "cloud-init would not know what this text is", hint));
        }
    }
}

/// YAML within a text, which must be a mapping, or else a list.
fn read(path: &[&str], text: &str, is_list: bool, violations: &mut Vec<Violation>) -> Option<Node> {
    let problem = match yaml::parse(text) {
        Ok((root, problems)) if problems.is_empty() => match (&root.content, is_list) {
            (Content::Mapping(_), false) | (Content::List(_), true) => return Some(root),
            _ => {
                let (form, hint) = match is_list {
                    true => ("a list", "write one `- { op: …, path: … }` for each step"),
                    false => ("a mapping", "write `key: value` lines"),
                };
                violations.push(Violation::new(path, format!("the YAML in this text must be {form}"), hint));
                return None;
            }
        },
        Ok((_, mut problems)) => problems.remove(0),
        Err(problem) => problem,
    };
    violations.push(Violation::new(
        path,
        format!("in line {} of this text: {}", problem.line, problem.message),
        problem.hint,
    ));
    None
}

fn check_labels(name: &str, group: &NodeGroup, violations: &mut Vec<Violation>) {
    for (key, value) in &group.labels {
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        let is_under = |parent: &str| domain == parent || domain.ends_with(&format!(".{parent}"));
        let is_reserved = (is_under("kubernetes.io") || is_under("k8s.io"))
            && !(is_under("node.kubernetes.io") || is_under("kubelet.kubernetes.io"));
        let fault = match pair_fault(key, value) {
            None if is_reserved => Some((
                format!("Kubernetes lets no node give itself a label under {domain}"),
                "use a prefix of your own, or node.kubernetes.io",
            )),
            None if domain == "cctl" => {
                Some(("cctl sets the labels under cctl/".into(), "use another prefix"))
            }
            fault => fault,
        };
        violations.extend(
            fault.map(|(message, hint)| Violation::new(&["nodeGroups", name, "labels", key], message, hint)),
        );
    }
}

fn check_taints(name: &str, group: &NodeGroup, violations: &mut Vec<Violation>) {
    let mut seen = BTreeSet::new();
    for (index, text) in group.taints.iter().flatten().enumerate() {
        let Taint { key, value, effect } = Taint::new(text);
        let fault = if !["NoSchedule", "PreferNoSchedule", "NoExecute"].contains(&effect.as_str()) {
            let hint = "write KEY=VALUE:EFFECT, where EFFECT is NoSchedule, PreferNoSchedule or NoExecute";
            Some(("this taint has no valid effect".to_owned(), hint))
        } else if !seen.insert((key.clone(), effect)) {
            Some(("an earlier taint has this key and effect".to_owned(), "remove one of the two"))
        } else {
            pair_fault(&key, &value)
        };
        let path = ["nodeGroups", name, "taints", &index.to_string()];
        violations.extend(fault.map(|(message, hint)| Violation::new(&path, message, hint)));
    }
}

/// Labels and taints have the same keys and values.
fn pair_fault(key: &str, value: &str) -> Option<(String, &'static str)> {
    let is_word = |text: &str, inner: &str| {
        let is_end = |c: char| c.is_ascii_alphanumeric();
        text.len() <= 63
            && text.starts_with(is_end)
            && text.ends_with(is_end)
            && text.chars().all(|c| is_end(c) || inner.contains(c))
    };
    let is_domain = |domain: &str| {
        domain.len() <= 253
            && domain == domain.to_lowercase()
            && domain.split('.').all(|part| is_word(part, "-"))
    };
    let (domain, name) = key.split_once('/').map_or((None, key), |(domain, name)| (Some(domain), name));
    if !domain.is_none_or(is_domain) {
        Some((
            format!("`{}` has no valid prefix", key.escape_debug()),
            "put a lower-case DNS name before the /",
        ))
    } else if !is_word(name, "-_.") {
        Some((format!("`{}` is not a valid key", key.escape_debug()), LABEL_FORM))
    } else if !value.is_empty() && !is_word(value, "-_.") {
        Some((format!("`{}` is not a valid value", value.escape_debug()), LABEL_FORM))
    } else {
        None
    }
}
