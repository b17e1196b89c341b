//! A Helm release as cctl wants it. The config's list makes these, and so can the catalog.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cctl_catalog::Download;
use cctl_engine::Secrets;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::files::{self, File};
use super::inventory::HelmRelease;
use super::release::Chosen;
use super::source::Source;
use super::wanted::short_hash;
use crate::{Error, Result};

/// Helm's own default.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(300);

/// What `Chart::package` calls an archive, and a folder.
const ARCHIVE: &str = "chart.tgz";
const FOLDER: &str = "chart";

const CHECK_PATH: &str = "check `kubernetes.addons.charts`: its paths start at the folder of cctl.yaml, and a chart without a `repository` is a path";

/// The endings of the keys whose values are masked, even where no Secret has them.
const SECRET_KEYS: [&str; 6] = ["password", "passphrase", "token", "apikey", "secretkey", "accesskey"];

#[derive(Clone, Default)]
pub struct Chart {
    pub release: HelmRelease,
    /// `None` for a chart on this machine.
    pub published: Option<PublishedChart>,
    /// One archive, or the files of a folder. It is empty until a published chart is pulled.
    pub(crate) package: BTreeMap<PathBuf, Vec<u8>>,
    /// YAML or JSON. A later one wins.
    pub(crate) values: Vec<File>,
    /// What an offline rendering takes the cluster to serve, besides Kubernetes' own APIs.
    pub(crate) api_versions: Vec<String>,
    /// Whether the nodes need it to become ready. Any other chart is installed once they are.
    pub is_bootstrap: bool,
    pub(crate) timeout: Duration,
}

#[derive(Clone)]
pub struct PublishedChart {
    /// An HTTP repository, or a path in an OCI registry, with no closing slash.
    pub repository: String,
    pub name: String,
    pub version: String,
    /// Of its archive, if that is known in advance.
    pub sha256: Option<String>,
    /// Where `url` leads if a mirror applies to it.
    pub(crate) mirror: Option<String>,
}

impl PublishedChart {
    /// `root` is the folder that the mirrors' paths start at.
    pub(crate) fn new(
        repository: &str,
        name: &str,
        version: &str,
        mirrors: &BTreeMap<String, String>,
        root: &Path,
    ) -> Self {
        let [repository, name, version] =
            [repository.trim_end_matches('/'), name, version].map(str::to_owned);
        let chart = Self { repository, name, version, sha256: None, mirror: None };
        Self { mirror: mirror_of(&chart.url(), mirrors, root), ..chart }
    }

    /// The name by which mirrors and `cctl assets` know its archive. The repository may keep that elsewhere.
    pub(crate) fn url(&self) -> String {
        format!("{}/{}-{}.tgz", self.repository, self.name, self.version)
    }
}

fn mirror_of(url: &str, mirrors: &BTreeMap<String, String>, root: &Path) -> Option<String> {
    Source::mirrored(url, mirrors).map(|mirror| match mirror.contains("://") {
        true => mirror,
        false => root.join(mirror).display().to_string(),
    })
}

impl Chart {
    /// A default add-on that the nodes need. Its release has its maker's name for it.
    pub(crate) fn of_catalog(
        chosen: Chosen,
        archive: &Download,
        values: &Value,
        mirrors: &BTreeMap<String, String>,
        root: &Path,
    ) -> Self {
        let name = &chosen.known.name;
        let published = PublishedChart {
            repository: archive.url.rsplit_once('/').map_or("", |(folder, _)| folder).to_owned(),
            name: name.clone(),
            version: chosen.release.version.clone(),
            sha256: archive.sha256.clone(),
            // The archive's own URL needs no index.
            mirror: mirror_of(&archive.url, mirrors, root).or_else(|| Some(archive.url.clone())),
        };
        Self {
            release: HelmRelease { namespace: cctl_cloud::addon::NAMESPACE.into(), name: name.clone() },
            published: Some(published),
            values: vec![File { shown: "cctl's values".into(), text: values.to_string() }],
            is_bootstrap: true,
            // An upgrade goes from node to node.
            timeout: 6 * TIMEOUT,
            ..Self::default()
        }
    }

    /// Reads the chart's local files, so that a later edit cannot enter the run.
    pub(crate) fn read(
        entry: &cctl_config::Chart,
        mirrors: &BTreeMap<String, String>,
        root: &Path,
    ) -> Result<Self> {
        let read = |path: &String| {
            files::read_bytes(&root.join(path), path, CHECK_PATH)
                .map(|bytes| File::decode(path.clone(), &bytes))
        };
        let mut values: Vec<_> = entry.values_files.iter().map(read).collect::<Result<_>>()?;
        let mut inline = Value::from(entry.values.clone());
        inline.sort_all_objects();
        values.push(File { shown: "`values`".into(), text: inline.to_string() });
        let published = entry.repository.as_ref().zip(entry.version.as_ref());
        Ok(Self {
            release: HelmRelease { namespace: entry.namespace.clone(), name: entry.name.clone() },
            package: if published.is_some() { BTreeMap::new() } else { read_package(root, &entry.chart)? },
            published: published.map(|(repository, version)| {
                PublishedChart::new(repository, &entry.chart, version, mirrors, root)
            }),
            values,
            api_versions: entry.api_versions.clone(),
            is_bootstrap: entry.bootstrap,
            timeout: entry.timeout_seconds.map_or(TIMEOUT, |seconds| Duration::from_secs(seconds.into())),
        })
    }

    /// A title, and in parentheses a hash of all that decides the release. Mirrors and line ends do not count.
    pub(crate) fn revision(&self) -> String {
        let normal = |text: &str| Vec::from_iter(text.lines()).join("\n");
        let mut parts: Vec<_> = self.values.iter().map(|file| normal(&file.text)).collect();
        let title = match &self.published {
            Some(published) => {
                parts.push(published.url());
                parts.extend(published.sha256.clone());
                format!("{} {}", published.name, published.version)
            }
            None => {
                for (path, bytes) in &self.package {
                    let content =
                        str::from_utf8(bytes).map_or_else(|_| hex::encode(Sha256::digest(bytes)), normal);
                    parts.extend([path.display().to_string(), content]);
                }
                "local chart".to_owned()
            }
        };
        format!("{title} ({})", short_hash(&parts.join("\0")))
    }

    pub(crate) fn archive(&self) -> Option<&[u8]> {
        self.package.get(Path::new(ARCHIVE)).map(Vec::as_slice)
    }

    pub(crate) fn set_archive(&mut self, archive: Vec<u8>) {
        self.package = [(ARCHIVE.into(), archive)].into();
    }

    /// Writes the chart and its values into a folder, and returns the arguments that name them to Helm.
    pub(crate) fn write(&self, folder: &Path) -> Result<Vec<String>> {
        let write = |path: &Path, content: &[u8]| {
            let path = folder.join(path);
            cctl_engine::files::create_folder(path.parent().unwrap_or(folder))?;
            std::fs::write(&path, content).map_err(cctl_engine::Error::file("write", &path))
        };
        self.package.iter().try_for_each(|(path, content)| write(path, content))?;
        let mut arguments = vec![format!("./{}", if self.archive().is_some() { ARCHIVE } else { FOLDER })];
        for (index, file) in self.values.iter().enumerate() {
            write(Path::new(&values_name(index)), file.text.as_bytes())?;
            arguments.push(format!("--values={}", values_name(index)));
        }
        Ok(arguments)
    }

    /// One of Helm's messages, with the user's names for the files that `write` has made.
    pub(crate) fn with_own_names(&self, message: &str) -> String {
        let files = self.values.iter().enumerate();
        files.fold(message.to_owned(), |message, (index, file)| {
            message.replace(&values_name(index), &file.shown)
        })
    }

    /// Helm may quote a value that it refuses, and a chart may put a password into an ordinary object.
    pub(crate) fn conceal(&self, secrets: &Secrets) {
        let mut unvisited: Vec<Value> =
            self.values.iter().filter_map(|file| serde_saphyr::from_str(&file.text).ok()).collect();
        while let Some(value) = unvisited.pop() {
            match value {
                Value::Array(items) => unvisited.extend(items),
                Value::Object(fields) => {
                    for (key, field) in fields {
                        let key = key.to_lowercase().replace(['_', '-'], "");
                        match field.as_str() {
                            Some(text) if SECRET_KEYS.iter().any(|ending| key.ends_with(ending)) => {
                                secrets.learn_with_base64(text);
                            }
                            _ => unvisited.push(field),
                        }
                    }
                }
                _ => {}
            }
        }
    }
}

fn values_name(index: usize) -> String {
    format!("cctl-values-{index}.yaml")
}

fn read_package(root: &Path, shown: &str) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let path = root.join(shown);
    if !path.is_dir() {
        return Ok([(ARCHIVE.into(), files::read_bytes(&path, shown, CHECK_PATH)?)].into());
    }
    if !path.join("Chart.yaml").is_file() {
        return Err(Error::invalid_input(format!("{shown} has no Chart.yaml"), CHECK_PATH));
    }
    let mut all = files::read_folder(&path, shown, |_| true, CHECK_PATH)?;
    all.extend(std::fs::read(path.join(".helmignore")).map(|bytes| (".helmignore".into(), bytes)));
    Ok(all.into_iter().map(|(name, bytes)| (Path::new(FOLDER).join(name), bytes)).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_revision_follows_the_chart_and_its_values_and_nothing_else() {
        let root = tempfile::tempdir().unwrap();
        let write =
            |path: &str, text: &str| cctl_engine::files::write(&root.path().join(path), text).unwrap();
        let revision = |keys: Value| {
            let mut entry =
                json!({ "name": "a", "namespace": "b", "chart": "web", "valuesFiles": ["v.yaml"] });
            entry.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
            Chart::read(&serde_json::from_value(entry).unwrap(), &[].into(), root.path()).unwrap().revision()
        };
        write("web/Chart.yaml", "name: web\n");
        write("v.yaml", "a: 1\n");
        let first = revision(json!({ "values": { "a": 1, "b": 2 } }));

        write("web/Chart.yaml", "name: web\r\n");
        write("web/.git/HEAD", "");
        assert_eq!(revision(json!({ "values": { "b": 2, "a": 1 }, "timeoutSeconds": 20 })), first);
        let mut seen = vec![first, revision(json!({}))];
        for path in ["v.yaml", "web/templates/a.yaml", "web/.helmignore"] {
            write(path, "a: 2\n");
            seen.push(revision(json!({})));
        }
        seen.push(revision(json!({ "repository": "oci://a.test", "version": "1.0.0" })));
        assert!(seen[5].starts_with("web 1.0.0 ("));
        assert_eq!(std::collections::BTreeSet::from_iter(&seen).len(), 6);
    }
}
