//! The default add-ons and their releases.

use serde::{Deserialize, Serialize};

use crate::{Image, catalog, image_name};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Addon {
    /// Its maker's name for it.
    pub name: String,
    /// Its key under `kubernetes.addons`, or `cilium` for that value of `podNetwork`.
    pub key: String,
    /// `None` if every target has it.
    pub target: Option<String>,
    pub repository: String,
    /// Newest first.
    pub releases: Vec<Release>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Release {
    /// The add-on's name and the version, such as `Flannel v0.28.9`. Clusters' records hold it.
    #[serde(skip)]
    pub title: String,
    pub version: String,
    /// The minor versions of Kubernetes that it is installed on.
    pub minors: Vec<u32>,
    /// Why a cluster that has this release should move on from it.
    pub known_problem: Option<String>,
    /// The start of each file's URL.
    folder: String,
    files: Vec<File>,
    #[serde(default)]
    images: Vec<Image>,
    /// They take the place of the images of the same name in the manifests.
    #[serde(default)]
    pub newer_images: Vec<Image>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: String,
    sha256: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Download {
    pub url: String,
    /// `None` if it is not known in advance.
    pub sha256: Option<String>,
}

impl Addon {
    pub(crate) fn name_releases(&mut self) {
        for release in &mut self.releases {
            release.title = format!("{} {}", self.name, release.version);
        }
    }

    pub fn release(&self, version: &str) -> Option<&Release> {
        self.releases.iter().find(|release| release.version == version)
    }

    /// The release that a new cluster of this minor version gets.
    pub fn default_release(&self, minor: u32) -> &Release {
        self.releases.iter().find(|release| release.supports(minor)).unwrap_or(&self.releases[0])
    }
}

impl Release {
    /// A Kubernetes that is newer than the catalog counts as the newest one in it.
    pub fn supports(&self, minor: u32) -> bool {
        self.minors.contains(&minor.min(catalog().newest_minor().minor))
    }

    pub fn downloads(&self) -> Vec<Download> {
        let download = |file: &File| Download {
            url: format!("{}{}", self.folder, file.name),
            sha256: file.sha256.clone(),
        };
        self.files.iter().map(download).collect()
    }

    /// Every image that the add-on runs once cctl has edited it.
    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.images.iter().chain(&self.newer_images)
    }

    /// The image with this name, such as `csi-resizer`. The tests build every release's edits, and so
    /// find a name that is missing.
    pub fn image(&self, name: &str) -> &Image {
        let found = self.images().find(|image| image_name(&image.reference) == name);
        found.unwrap_or_else(|| panic!("the catalog has no image {name} for {}", self.title))
    }
}
