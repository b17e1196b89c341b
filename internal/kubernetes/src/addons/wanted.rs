//! The add-ons that a config asks for.

use std::path::Path;

use cctl_catalog::Download;
use cctl_cloud::Target;
use cctl_cloud::addon::Recipe;
use cctl_config::{Config, DefaultAddon, Kubernetes};
use sha2::{Digest, Sha256};

use super::chart::Chart;
use super::files::{self, File};
use super::release::{Chosen, Installed, releases};
use super::source::{self, Source};
use crate::Result;

/// The add-ons that may come without their own key, and that a cluster works without.
pub const UNASKED: [DefaultAddon; 3] =
    [DefaultAddon::MetricsServer, DefaultAddon::Autoscaler, DefaultAddon::GpuPlugin];

pub(crate) struct Wanted {
    pub name: String,
    /// Each file's own URL or path, with where it is read from.
    pub sources: Vec<(Download, Source)>,
    /// What else decides the revision: a manifest's whole URL, or the checksums under `addons.sources`.
    fingerprint: String,
    /// `None` for the user's own.
    pub default: Option<(Chosen, Recipe)>,
    /// With one, it is a Helm release, and has no `sources`.
    pub chart: Option<Chart>,
    /// Whether it calls the cloud, and the config has a proxy or CAs for that.
    pub uses_outbound: bool,
    /// Whether a run waits until its workloads are up.
    pub is_awaited: bool,
    /// Whether a run goes on without it if its files cannot be had, or the user has a copy.
    pub is_optional: bool,
}

/// What a config's add-ons are worked out from.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub target: &'a Target,
    pub config: &'a Config,
    pub installed: &'a Installed,
    /// The folder that the config's paths start at.
    pub root: &'a Path,
}

/// The files that the config puts in the place of an add-on's own.
fn replacements(chosen: Chosen, kubernetes: &Kubernetes) -> Vec<Download> {
    let sources = chosen.addon.sources(&kubernetes.addons).iter();
    sources
        .map(|source| Download { url: source.url.clone(), sha256: Some(source.sha256.to_lowercase()) })
        .collect()
}

/// In the order of application: the defaults, the charts that nodes need, the manifests, and the other charts.
pub(crate) fn all(Request { target, config, installed, root }: Request) -> Result<Vec<Wanted>> {
    let Some(kubernetes) = &config.kubernetes else { return Ok(Vec::new()) };
    let (addons, mut all) = (&kubernetes.addons, Vec::<Wanted>::new());
    let locate = |download: Download| {
        Source::locate(&download.url, &kubernetes.mirrors.addons, root).map(|source| (download, source))
    };
    for chosen in releases(config, installed)? {
        let own = replacements(chosen, kubernetes);
        let uses_outbound = matches!(
            chosen.addon,
            DefaultAddon::CloudController | DefaultAddon::DiskDriver | DefaultAddon::Autoscaler
        ) && (config.network.proxy.is_some() || config.network.ca_certificates.is_some());
        let checksums = own.iter().filter_map(|download| download.sha256.as_deref());
        let fingerprint = checksums.chain(uses_outbound.then_some("outbound")).collect();
        let downloads = if own.is_empty() { chosen.release.downloads() } else { own };
        let urls = downloads.iter().map(|download| download.url.clone()).collect();
        let recipe = Recipe { urls, ..target.addons.addon(chosen.addon, chosen.release, config) };
        let chart = recipe
            .chart_values
            .as_ref()
            .map(|values| Chart::of_catalog(chosen, &downloads[0], values, &kubernetes.mirrors.addons, root));
        let manifests = downloads.into_iter().filter(|_| chart.is_none());
        // Mirrors and manifests that were made for an earlier cctl do not expect these.
        let is_optional = UNASKED.contains(&chosen.addon) && !chosen.addon.is_asked_for(addons);
        all.push(Wanted {
            name: chosen.addon.name().to_owned(),
            sources: manifests.map(locate).collect::<Result<_>>()?,
            fingerprint,
            uses_outbound,
            is_awaited: !is_optional,
            is_optional: is_optional && !installed.contains_key(chosen.addon.name()),
            chart,
            default: Some((chosen, recipe)),
        });
    }
    let charts = addons.charts.iter().map(|entry| Chart::read(entry, &kubernetes.mirrors.addons, root));
    let (early, late): (Vec<_>, Vec<_>) =
        charts.collect::<Result<Vec<_>>>()?.into_iter().partition(|chart| chart.is_bootstrap);
    all.extend(early.into_iter().map(Wanted::of_chart));
    for reference in &addons.manifests {
        // Two URLs may differ only in what is not shown.
        let shown = source::shown(reference);
        let mut name = shown.clone();
        for count in 2.. {
            if all.iter().all(|earlier| earlier.name != name) {
                break;
            }
            name = format!("{shown} ({count})");
        }
        all.push(Wanted {
            name,
            sources: vec![locate(Download { url: reference.clone(), sha256: None })?],
            fingerprint: reference.clone(),
            is_awaited: false,
            is_optional: false,
            default: None,
            chart: None,
            uses_outbound: false,
        });
    }
    all.extend(late.into_iter().map(Wanted::of_chart));
    Ok(all)
}

impl Wanted {
    fn of_chart(chart: Chart) -> Self {
        Self {
            name: format!("chart {}", chart.release),
            sources: Vec::new(),
            fingerprint: String::new(),
            default: None,
            chart: Some(chart),
            uses_outbound: false,
            is_awaited: false,
            is_optional: false,
        }
    }

    /// `None` for the user's own.
    pub(super) fn addon(&self) -> Option<DefaultAddon> {
        self.default.as_ref().map(|(chosen, _)| chosen.addon)
    }

    /// The user's files. None if the add-on has a URL, even a mirrored one.
    pub(super) fn own_files(&self) -> Result<Vec<File>> {
        match &self.sources[..] {
            [(_, Source::Own { path, shown })] => files::read_all(path, shown),
            _ => Ok(Vec::new()),
        }
    }

    pub(super) fn revision(&self, own_files: &[File]) -> String {
        match &self.default {
            _ if let Some(chart) = &self.chart => chart.revision(),
            Some((_, recipe)) => {
                let recipe_text = serde_json::to_string(recipe).expect("a recipe is plain data");
                let fix = recipe.security_fix.map(|fix| format!(", {fix}")).unwrap_or_default();
                format!("{} ({}{fix})", recipe.release, short_hash(&(recipe_text + &self.fingerprint)))
            }
            // What a URL serves is taken to stay as it is. Its query may name a version.
            None if own_files.is_empty() => short_hash(&self.fingerprint),
            // A checkout with other line ends is no change.
            None => {
                short_hash(&Vec::from_iter(own_files.iter().flat_map(|file| file.text.lines())).join("\n"))
            }
        }
    }
}

pub(super) fn short_hash(text: &str) -> String {
    Sha256::digest(text)[..4].iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::super::AddonSet;
    use super::*;

    #[test]
    fn a_revision_changes_with_what_is_applied_and_with_nothing_else() {
        const CONFIG: &str = "
version: v1
name: demo
provider: { aws: { region: eu-central-1 } }
network: { podCidr: 10.244.0.0/16 }
nodeGroups: { main: { role: control-plane, count: 1, instanceType: m6a.large, diskSize: 30 } }
kubernetes:
  version: 1.34.3
  addons: { diskDriver: none, manifests: [a.yaml, 'https://a.test/b?v=1', 'https://a.test/b?v=2'] }
";
        let root = tempfile::tempdir().unwrap();
        let of = |old: &str, new: &str, file: &str| {
            std::fs::write(root.path().join("a.yaml"), file).unwrap();
            let config = cctl_config::parse(CONFIG.replace(old, new).as_bytes(), &cctl_cloud::check).unwrap();
            let target = cctl_cloud::target("aws").unwrap();
            AddonSet::read(Request {
                target,
                config: &config,
                installed: &Installed::new(),
                root: root.path(),
            })
            .unwrap()
            .revisions()
        };
        let first = of("", "", "a\nb\n");
        let changed = |old, new, file| {
            Vec::from_iter(
                of(old, new, file).into_iter().filter(|now| !first.contains(now)).map(|(name, _)| name),
            )
        };

        let names: Vec<_> = first.iter().map(|(name, _)| name).collect();
        assert_eq!(
            names,
            [
                "pod network",
                "cloud controller",
                "policy enforcer",
                "metrics server",
                "a.yaml",
                "https://a.test/b",
                "https://a.test/b (2)"
            ]
        );
        assert_eq!(changed("10.244", "10.245", "a\nb\n"), ["pod network"]);
        // The pod network and the enforcer call only the API.
        assert_eq!(
            changed("podCidr", "proxy: { url: 'http://p.test' }, podCidr", "a\nb\n"),
            ["cloud controller"]
        );
        assert_eq!(changed("1.34.3", "1.35.0", "a\nb\n"), ["cloud controller"]);
        assert_eq!(changed("v=1", "v=3", "a\nc\n"), ["a.yaml", "https://a.test/b"]);
        assert_eq!(changed("", "", "\u{feff}a\r\nb\r\n"), [""; 0]);
        let sourced = |digit: &str| {
            let key = format!(
                "sources: {{ podNetwork: [{{ url: 'https://a.test/c', sha256: {} }}] }}, diskDriver",
                digit.repeat(64)
            );
            of("diskDriver", &key, "a\nb\n").remove(0)
        };
        assert!(sourced("a") == sourced("A") && sourced("a") != sourced("b") && sourced("a") != first[0]);
        assert_eq!(changed("1.34.3", "1.34.4", "a\nb\n"), [""; 0]);
    }
}
