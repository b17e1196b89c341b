//! What Helm does without a cluster: pulling a chart, and rendering it.

use std::path::Path;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Helm, scratch};
use crate::addons::{Chart, PublishedChart, files, manifest};
use crate::{Error, Result};

impl Helm {
    /// The chart's archive, from its mirror if it has one.
    pub(crate) async fn pull(&self, chart: &PublishedChart) -> Result<Vec<u8>> {
        let PublishedChart { repository, name, version, sha256, mirror } = chart;
        let archive = match mirror {
            Some(path) if !path.contains("://") => {
                let hint =
                    "fill the mirror with `cctl assets download`, or correct `kubernetes.mirrors.addons`";
                files::read_bytes(Path::new(path), path, hint)?
            }
            _ => {
                let mirrored = mirror.as_ref().and_then(|url| url.rsplit_once('/'));
                let repository = mirrored.map_or(repository.as_str(), |(repository, _)| repository);
                let folder = scratch()?;
                self.pull_into(folder.path(), repository, chart).await.map_err(|said| {
                    Error::invalid_input(
                        format!("cannot pull {name} {version} from {repository}: {said}"),
                        "check the chart's `repository`, `chart` and `version`. Log in with `helm registry login` or \
                         `helm repo add`, or name a mirror under `kubernetes.mirrors.addons`",
                    )
                })?;
                let pulled = cctl_engine::files::list(folder.path())?.pop().unwrap_or_default();
                files::read_bytes(&pulled, &chart.url(), "check the chart's `repository`")?
            }
        };
        let actual = hex::encode(Sha256::digest(&archive));
        match sha256 {
            Some(expected) if *expected != actual => Err(Error::invalid_input(
                format!("{} has the checksum {actual}, and not {expected}", chart.url()),
                "a mirror must serve the chart unchanged",
            )),
            _ => Ok(archive),
        }
    }

    async fn pull_into(
        &self,
        folder: &Path,
        repository: &str,
        chart: &PublishedChart,
    ) -> Result<String, String> {
        let (name, version) = (&chart.name, format!("--version={}", chart.version));
        if repository.starts_with("oci://") {
            return self.run(folder, &["pull", &version, &format!("{repository}/{name}")]).await;
        }
        // A mirror may be a folder of archives, without an index.
        if let Some(url) = &chart.mirror
            && let Ok(said) = self.run(folder, &["pull", url]).await
        {
            return Ok(said);
        }
        // Helm uses a repository's login only under the name that the user has given that repository.
        let known = self.run(folder, &["repo", "list", "--output=json"]).await.unwrap_or_default();
        let known: Vec<Value> = serde_json::from_str(&known).unwrap_or_default();
        let is_this =
            |entry: &&Value| entry["url"].as_str().is_some_and(|url| url.trim_end_matches('/') == repository);
        match known.iter().find(is_this).and_then(|entry| entry["name"].as_str()) {
            Some(alias) => {
                self.run(folder, &["repo", "update", "--", alias]).await?;
                self.run(folder, &["pull", &version, "--", &format!("{alias}/{name}")]).await
            }
            None => self.run(folder, &["pull", &version, &format!("--repo={repository}"), name]).await,
        }
    }

    /// The release's objects, and then those that Helm creates and never removes: `crds/` and the hooks.
    /// It fails if the values break the chart's schema.
    pub(crate) async fn template(&self, chart: &Chart, kubernetes: &str) -> Result<(Vec<Value>, Vec<Value>)> {
        chart.conceal(&self.secrets);
        let (folder, release) = (scratch()?, &chart.release);
        let mut arguments = vec!["template".to_owned(), release.name.clone()];
        arguments.extend(chart.write(folder.path())?);
        arguments
            .extend([format!("--namespace={}", release.namespace), format!("--kube-version={kubernetes}")]);
        arguments.extend(chart.api_versions.iter().map(|api| format!("--api-versions={api}")));
        let render = async |flags: &[&str]| {
            let all: Vec<_> = arguments.iter().map(String::as_str).chain(flags.iter().copied()).collect();
            let text = self.run(folder.path(), &all).await.map_err(|said| {
                Error::invalid_input(
                    format!("cannot render the chart {release}: {}", chart.with_own_names(&said)),
                    "correct the chart or its values under `kubernetes.addons.charts`. If it asks for an API that \
                     the cluster has, list that under its `apiVersions`",
                )
            })?;
            manifest::of_release(release, text)
        };
        let (objects, mut extras) =
            (render(&["--no-hooks"]).await?, render(&["--include-crds", "--skip-tests"]).await?);
        let key = |object: &Value| crate::addons::ObjectId::of(object, Some(release));
        let released: std::collections::BTreeSet<_> = objects.iter().map(key).collect();
        extras.retain(|object| !released.contains(&key(object)));
        Ok((objects, extras))
    }
}
