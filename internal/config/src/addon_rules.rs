//! The rules for `kubernetes.addons`, and for the mirrors of add-ons.

use crate::{Addon, Config, DefaultAddon, Kubernetes, PodNetwork, Violation};

pub(crate) fn check(config: &Config, kubernetes: &Kubernetes, violations: &mut Vec<Violation>) {
    let addons = &kubernetes.addons;
    for addon in DefaultAddon::ALL {
        let key = addon.key();
        let is_needed_by_nodes = matches!(addon, DefaultAddon::PodNetwork | DefaultAddon::CloudController);
        let has_chart = addons.charts.iter().any(|chart| chart.bootstrap || !is_needed_by_nodes);
        if addon.written(addons) == Some(Addon::Custom) && addons.manifests.is_empty() && !has_chart {
            let hint = "list it under `kubernetes.addons.manifests`, or under `charts` with `bootstrap: true`, or write `none`";
            violations.push(Violation::new(
                &["kubernetes", "addons", key],
                "no manifest brings this add-on",
                hint,
            ));
        }
        if let Some(obstacle) = addon.obstacle(config, addons).filter(|_| addon.is_asked_for(addons)) {
            violations.push(Violation::new(&["kubernetes", "addons", key], obstacle, "remove this key"));
        }
        violations.extend(check_release_and_sources(config, kubernetes, addon));
        for (index, source) in addon.sources(addons).iter().enumerate() {
            let path = ["kubernetes", "addons", "sources", key, &index.to_string(), "url"];
            refuse_login(&path, &source.url, violations);
        }
    }
    if addons.network_policy.is_some() && addons.pod_network == PodNetwork::Cilium {
        let path = ["kubernetes", "addons", "networkPolicy"];
        violations.push(Violation::new(&path, "Cilium enforces NetworkPolicies itself", "remove this key"));
    } else if addons.network_policy == Some(Addon::Default) && addons.pod_network != PodNetwork::Default {
        violations.push(Violation::new(
            &["kubernetes", "addons", "networkPolicy"],
            "cctl installs its policy enforcer only beside the default pod network",
            "remove this key, or write `custom` if your manifests enforce policies",
        ));
    }
    crate::charts::check(&addons.charts, violations);
    for (index, url) in addons.manifests.iter().enumerate() {
        refuse_login(&["kubernetes", "addons", "manifests", &index.to_string()], url, violations);
    }
    for (start, url) in &kubernetes.mirrors.addons {
        [start, url]
            .iter()
            .for_each(|url| refuse_login(&["kubernetes", "mirrors", "addons", start], url, violations));
    }
}

fn check_release_and_sources(
    config: &Config,
    kubernetes: &Kubernetes,
    addon: DefaultAddon,
) -> Option<Violation> {
    let named = addon.release(&kubernetes.addons);
    let section = match (named, addon.sources(&kubernetes.addons)) {
        (None, []) => return None,
        (None, _) => "sources",
        (Some(_), _) => "releases",
    };
    let path = ["kubernetes", "addons", section, addon.key()];
    let Some(known) = addon.in_catalog(config) else {
        return Some(Violation::new(
            &path,
            format!("cctl installs no {} in this cluster", addon.name()),
            "remove this key",
        ));
    };
    let (named, minor) = (named?, kubernetes.release().minor);
    let message = match known.release(named) {
        Some(release) if release.supports(minor) => return None,
        Some(release) => format!("{} is not for Kubernetes 1.{minor}", release.title),
        None => format!("this cctl knows no release `{}` of {}", named.escape_debug(), known.name),
    };
    let hint = format!("use {}, or remove this key", known.default_release(minor).version);
    Some(Violation::new(&path, message, hint))
}

/// The config goes into version control and into the record. A password may hold a slash.
fn refuse_login(path: &[&str], url: &str, violations: &mut Vec<Violation>) {
    let Some((before, _)) = url.split_once("://").and_then(|(_, rest)| rest.split_once('@')) else { return };
    let (host, after) = before.split_once('/').map_or((before, None), |(host, after)| (host, Some(after)));
    if after.is_none() || host.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err()) {
        let hint = "cctl.yaml holds no secrets: download the file beforehand, and name that";
        violations.push(Violation::new(path, "this URL has a login", hint));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_enforcer_comes_only_with_the_default_pod_network() {
        let has_enforcer = |addons: &str| {
            let text = format!(
                "{{ version: v1, name: a, provider: {{ aws: {{ region: r }} }},
                   nodeGroups: {{ cp: {{ role: control-plane, count: 1 }} }},
                   kubernetes: {{ version: 1.34.3, addons: {{ manifests: [a.yaml], {addons} }} }} }}"
            );
            let config = crate::parse(text.as_bytes(), &|_| Vec::new()).ok()?;
            Some(DefaultAddon::NetworkPolicy.is_chosen(&config.kubernetes?))
        };
        assert_eq!(has_enforcer("diskDriver: none"), Some(true));
        for without in
            ["podNetwork: custom", "podNetwork: none", "networkPolicy: custom", "networkPolicy: none"]
        {
            assert_eq!(has_enforcer(without), Some(false), "{without}");
        }
        assert_eq!(has_enforcer("podNetwork: custom, networkPolicy: default"), None);
        assert_eq!(has_enforcer("podNetwork: cilium"), Some(false));
        assert_eq!(has_enforcer("podNetwork: cilium, networkPolicy: custom"), None);
    }

    #[test]
    fn an_addon_comes_where_it_has_a_use_and_its_key_is_refused_elsewhere() {
        let optional = |group: &str, addons: &str| {
            let text = format!(
                "{{ version: v1, name: a, provider: {{ aws: {{ region: r }} }},
                   nodeGroups: {{ cp: {{ role: control-plane, count: 1 }}, w: {{ role: worker, count: 1, {group} }} }},
                   kubernetes: {{ version: 1.34.3, addons: {{ {addons} }} }} }}"
            );
            let config = crate::parse(text.as_bytes(), &|_| Vec::new()).ok()?;
            let chosen = DefaultAddon::ALL[4..].iter().filter(|addon| addon.in_catalog(&config).is_some());
            Some(Vec::from_iter(chosen.map(|addon| addon.key())).join(" "))
        };
        let (plain, scaled) = ("instanceType: m6i.large", "autoscaling: { min: 0, max: 2 }");
        for (group, addons, expected) in [
            (plain, "", Some("metricsServer")),
            (plain, "podNetwork: none", Some("")),
            (plain, "snapshotController: default, metricsServer: none", Some("snapshotController")),
            (plain, "autoscaler: default", None),
            (plain, "gpuPlugin: default", None),
            (scaled, "", Some("metricsServer autoscaler")),
            (scaled, "cloudController: none", Some("metricsServer")),
            (scaled, "cloudController: none, autoscaler: default", None),
            ("instanceType: g5.xlarge", "", Some("metricsServer gpuPlugin")),
            (plain, "podNetwork: cilium, releases: { podNetwork: v0.28.9 }", None),
        ] {
            assert_eq!(optional(group, addons).as_deref(), expected, "{group}, {addons}");
        }
    }
}
