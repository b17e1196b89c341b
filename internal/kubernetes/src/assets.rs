//! The files and images that a config needs, and copying the files into a mirror's folder.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use cctl_catalog::{Architecture, BINARY_SERVER, Download, Image, catalog};
use cctl_config::{Kubernetes, Phase};
use cctl_host::download::{self, Progress};
use reqwest::Url;
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::addons::source::{Source, shown};
use crate::addons::{Rendered, Request, wanted};
use crate::{Error, Result};

const KUBERNETES: &str = "Kubernetes";
const PROGRAMS: [&str; 3] = ["kubeadm", "kubelet", "kubectl"];
const REGISTRY: &str = "registry.k8s.io";

/// The name of the list of images in a mirror's folder.
pub const IMAGE_LIST: &str = "images.txt";

#[derive(Default, Serialize)]
pub struct Assets {
    pub files: Vec<FileAsset>,
    pub images: Vec<ImageAsset>,
    /// Whether it is incomplete without `add_charts`.
    #[serde(skip)]
    pub has_charts: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileAsset {
    /// `Kubernetes`, or an add-on's name.
    pub needed_by: String,
    /// Its maker's URL, without a query.
    pub url: String,
    /// `None` if it is not known in advance.
    pub sha256: Option<String>,
    #[serde(skip)]
    origin: Origin,
}

/// Where a file is read from, once the mirrors are applied.
enum Origin {
    Manifest(Source),
    /// Its checksum is at this URL with `.sha256` added.
    Program(String),
    /// A chart's archive, once it is pulled.
    Chart(Option<Vec<u8>>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ImageAsset {
    pub needed_by: String,
    #[serde(flatten)]
    pub image: Image,
}

/// It uses no network. The images in the user's own manifests are not listed, and `add_charts` adds those of charts.
pub fn list(request: Request, architectures: &[Architecture]) -> Result<Assets> {
    let Some(kubernetes) = &request.config.kubernetes else { return Ok(Assets::default()) };
    let mut assets = Assets { files: programs(kubernetes, architectures), ..Assets::default() };
    assets.add_images(KUBERNETES, kubeadm_images(kubernetes));
    for addon in wanted::all(request)? {
        assets.add_images(
            &addon.name,
            addon.default.iter().flat_map(|(chosen, _)| chosen.release.images().cloned()),
        );
        assets.has_charts |= addon.chart.is_some();
        if let Some(chart) = addon.chart.and_then(|chart| chart.published) {
            let (needed_by, origin) = (addon.name.clone(), Origin::Chart(None));
            assets.files.push(FileAsset { needed_by, url: chart.url(), sha256: chart.sha256, origin });
        }
        for (Download { url, sha256 }, source) in addon.sources {
            if !matches!(source, Source::Own { .. }) {
                let (needed_by, origin) = (addon.name.clone(), Origin::Manifest(source));
                assets.files.push(FileAsset { needed_by, url: shown(&url), sha256, origin });
            }
        }
    }
    assets.add_images("cctl verify", [catalog().verify_image.clone()]);
    Ok(assets)
}

fn programs(kubernetes: &Kubernetes, architectures: &[Architecture]) -> Vec<FileAsset> {
    let release = kubernetes.release();
    let server = kubernetes.mirrors.binaries.as_deref().unwrap_or(BINARY_SERVER).trim_end_matches('/');
    let program = |architecture, name| {
        let path = release.binary_path(architecture, name);
        let checksum = catalog()
            .minor(release.minor)
            .and_then(|known| known.checksum(release.patch, architecture, name));
        FileAsset {
            needed_by: KUBERNETES.to_owned(),
            url: format!("{BINARY_SERVER}/{path}"),
            sha256: checksum.map(str::to_owned),
            origin: Origin::Program(format!("{server}/{path}")),
        }
    };
    architectures.iter().flat_map(|architecture| PROGRAMS.map(|name| program(*architecture, name))).collect()
}

/// What `kubeadm config images list` prints. For a minor version that is newer than the catalog, the tags
/// of etcd, CoreDNS and pause are unknown, and those images are left out.
fn kubeadm_images(kubernetes: &Kubernetes) -> Vec<Image> {
    let (release, kubeadm) = (kubernetes.release(), &kubernetes.kubeadm);
    let registry = kubeadm.setting(&["imageRepository"]).unwrap_or_else(|| REGISTRY.to_owned());
    let proxy = (!kubeadm.skips(Phase::KubeProxy)).then_some("kube-proxy");
    let components = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"].into_iter().chain(proxy);
    let mut references: Vec<_> = components.map(|name| format!("{registry}/{name}:v{release}")).collect();
    if let Some(tags) = catalog().minor(release.minor).map(|known| known.kubeadm_images(release.patch)) {
        let overridable = |section: &[&str], repository: &str, name: &str, tag: &str| {
            let setting = |key, default: &str| {
                kubeadm.setting(&[section, &[key]].concat()).unwrap_or(default.to_owned())
            };
            format!("{}/{name}:{}", setting("imageRepository", repository), setting("imageTag", tag))
        };
        // Only the default registry keeps CoreDNS in a folder of its own.
        let dns_repository =
            if registry == REGISTRY { format!("{REGISTRY}/coredns") } else { registry.clone() };
        let dns = overridable(&["dns"], &dns_repository, "coredns", &tags.coredns);
        references.extend((!kubeadm.skips(Phase::CoreDns)).then_some(dns));
        references.push(format!("{registry}/pause:{}", tags.pause));
        references.push(overridable(&["etcd", "local"], &registry, "etcd", &tags.etcd));
    }
    references
        .into_iter()
        .map(|reference| Image { reference, architectures: Architecture::ALL.into() })
        .collect()
}

impl Assets {
    fn add_images(&mut self, needed_by: &str, images: impl IntoIterator<Item = Image>) {
        self.images
            .extend(images.into_iter().map(|image| ImageAsset { needed_by: needed_by.to_owned(), image }));
    }

    /// Adds the archives and the images of these rendered add-ons' charts. A chart does not say which
    /// architectures an image has.
    pub fn add_charts(&mut self, addons: &[Rendered]) {
        for (addon, chart) in addons.iter().filter_map(|addon| Some((addon, addon.chart.as_ref()?))) {
            for file in self.files.iter_mut().filter(|file| file.needed_by == addon.name) {
                file.sha256 = chart.archive().map(|archive| hex::encode(Sha256::digest(archive)));
                file.origin = Origin::Chart(chart.archive().map(Vec::from));
            }
            let mut references = BTreeSet::new();
            let workloads = addon.objects.iter().chain(&addon.extras);
            workloads
                .filter(|object| object["kind"] != "CustomResourceDefinition")
                .for_each(|object| find_images(&object["spec"], &mut references));
            references.retain(|own| self.images.iter().all(|known| known.image.reference != *own));
            let image = |reference| Image { reference, architectures: Vec::new() };
            self.add_images(&addon.name, references.into_iter().map(image));
        }
    }

    /// Saves each file as `FOLDER/HOST/PATH`, and the images' names in `IMAGE_LIST`. A file that is there
    /// with its known checksum is not downloaded again.
    pub async fn download(&self, folder: &Path, progress: Progress<'_>) -> Result<()> {
        for file in &self.files {
            let path = mirror_path(folder, &file.url)?;
            match &file.origin {
                Origin::Program(url) => save_program(url, file.sha256.as_deref(), &path, progress).await?,
                Origin::Chart(archive) => save(&path, archive.as_ref().ok_or(Error::HelmMissing)?)?,
                Origin::Manifest(source) => {
                    if file.sha256.is_none() || download::checksum(&path).await.ok() != file.sha256 {
                        save(&path, source.read(file.sha256.as_deref()).await?.1)?;
                    }
                }
            }
        }
        let list: String = self.images.iter().map(|asset| format!("{}\n", asset.image.reference)).collect();
        save(&folder.join(IMAGE_LIST), list)
    }
}

/// Those of containers, and those that a custom resource names for its operator.
fn find_images(value: &Value, found: &mut BTreeSet<String>) {
    found.extend(value["image"].as_str().filter(|image| !image.is_empty()).map(str::to_owned));
    let items = value.as_array().into_iter().flatten();
    items
        .chain(value.as_object().into_iter().flat_map(|fields| fields.values()))
        .for_each(|inner| find_images(inner, found));
}

/// Where `mirrors.addons: { "https://": FOLDER }` looks for a URL.
fn mirror_path(folder: &Path, url: &str) -> Result<PathBuf> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    match Url::parse(url).is_ok()
        && rest.contains('/')
        && rest.split('/').all(|part| !["", ".", ".."].contains(&part))
    {
        true => Ok(folder.join(rest)),
        false => Err(Error::invalid_input(
            format!("{url} does not name one file"),
            "write the URL without `..` and `//`, and end it with a file's name",
        )),
    }
}

/// With the user's usual permissions, since a web server may have to read it.
fn save(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let saved = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, content));
    Ok(saved.map_err(cctl_engine::Error::file("write", path))?)
}

/// Nodes check a program against the checksum beside it, so that is saved too.
async fn save_program(url: &str, known: Option<&str>, path: &Path, progress: Progress<'_>) -> Result<()> {
    let failed = |error: download::Error| {
        let hint = match error {
            download::Error::Request { .. } => {
                "check `kubernetes.version`, the network, and any `kubernetes.mirrors.binaries`"
            }
            download::Error::Checksum { .. } => {
                "try again, and if that ends the same, do not trust this source"
            }
            download::Error::Unwritable(_) => {
                "name a folder that you may write to, on a disk with free space"
            }
        };
        Error::failed(error.to_string(), hint)
    };
    let sha256 = match known {
        Some(known) => known.to_owned(),
        None => download::text(&format!("{url}.sha256")).await.map_err(failed)?.chars().take(64).collect(),
    };
    download::save_checked(url, &sha256, path, progress).await.map_err(failed)?;
    save(&path.with_added_extension("sha256"), sha256)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_url_leads_out_of_the_folder() {
        let path = |url| mirror_path(Path::new("m"), url).ok();
        assert_eq!(path("https://a.test:8443/b/c.yaml"), Some("m/a.test:8443/b/c.yaml".into()));
        for url in ["https://a.test/../../b", "https:///etc/b", "https://a.test/b/", "https://a.test"] {
            assert_eq!(path(url), None, "{url}");
        }
    }
}
