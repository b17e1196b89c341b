//! Helm on this machine, with a way to the cluster: a tunnel over SSH, and a certificate that soon expires.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::history::{DESCRIPTION, History};
use super::{Helm, scratch};
use crate::addons::{Chart, HelmRelease, manifest};
use crate::kubeconfig::ADMINISTRATORS;
use crate::{Api, Error, Host, Result, Signed, Ssh, sign};

/// It outlasts the longest `timeoutSeconds`, for the hooks, the pods and a rollback.
const CERTIFICATE_LIFETIME: Duration = Duration::from_secs(6 * 3600);

/// Like cctl's manifests, a release takes back the fields that others have changed.
const APPLY: [&str; 2] = ["--server-side=true", "--force-conflicts"];
const WAIT: &str = "--wait=watcher";

pub(crate) struct HelmSession<'a> {
    helm: Helm,
    ssh: &'a Ssh,
    host: Host,
    tunnel: TcpListener,
    kubeconfig: String,
}

impl<'a> HelmSession<'a> {
    pub async fn open(api: &Api<'a>) -> Result<Self> {
        let (ssh, helm, host) = (api.ssh, Helm::find(&api.ssh.secrets).await?, api.member().await?);
        let groups = [ADMINISTRATORS.to_owned()];
        let Signed { ca, certificate, key } =
            sign(ssh, std::slice::from_ref(&host), "cctl", &groups, CERTIFICATE_LIFETIME).await?;
        let no_port = |error| {
            Error::failed(format!("cannot listen on 127.0.0.1: {error}"), "let cctl open a port on loopback")
        };
        let tunnel = TcpListener::bind("127.0.0.1:0").await.map_err(no_port)?;
        let server = format!("https://{}", tunnel.local_addr().map_err(no_port)?);
        let cluster =
            json!({ "server": server, "tls-server-name": "kubernetes", "certificate-authority-data": ca });
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "cctl",
            "contexts": [{ "name": "cctl", "context": { "cluster": "cctl", "user": "cctl" } }],
            "clusters": [{ "name": "cctl", "cluster": cluster }],
            "users": [{ "name": "cctl", "user": { "client-certificate-data": certificate, "client-key-data": key } }],
        });
        Ok(Self { helm, ssh, host, tunnel, kubeconfig: kubeconfig.to_string() })
    }

    pub async fn history(&self, release: &HelmRelease) -> Result<History> {
        match self.read(&["history", "--output=json"], release).await? {
            Some(text) => serde_json::from_str(&text).map_err(|_| unreadable(release)),
            None => Ok(History::default()),
        }
    }

    /// Those of its last revision, which an upgrade or an uninstall would delete.
    pub async fn objects(&self, release: &HelmRelease) -> Result<Vec<Value>> {
        manifest::of_release(release, self.read(&["get", "manifest"], release).await?.unwrap_or_default())
    }

    /// The objects that an upgrade would apply.
    pub async fn dry_run(&self, chart: &Chart) -> Result<Vec<Value>> {
        #[derive(Deserialize)]
        struct Release {
            #[serde(default)]
            manifest: String,
        }
        let flags = ["--dry-run=server", "--take-ownership", "--output=json"];
        let output = self.upgrade_with(chart, &flags).await?;
        let release: Release = serde_json::from_str(&output).map_err(|_| unreadable(&chart.release))?;
        manifest::of_release(&chart.release, release.manifest)
    }

    /// Installs or upgrades. With `waits`, it fails unless the pods become ready and the Jobs complete.
    pub async fn upgrade(&self, chart: &Chart, addon_revision: &str, waits: bool) -> Result<()> {
        let (description, timeout) =
            (format!("--description={DESCRIPTION}{addon_revision}"), flag(chart.timeout));
        let mut flags = vec![description.as_str(), &timeout];
        flags.extend([WAIT, "--wait-for-jobs"].into_iter().filter(|_| waits));
        self.upgrade_with(chart, &flags).await.map(drop)
    }

    pub async fn roll_back(&self, chart: &Chart, number: u32, waits: bool) -> Result<()> {
        let (number, timeout) = (number.to_string(), flag(chart.timeout));
        let mut flags = [&[number.as_str(), &timeout][..], &APPLY].concat();
        flags.extend(waits.then_some(WAIT));
        self.run(&["rollback"], &chart.release, None, &flags).await.map(drop)
    }

    pub async fn uninstall(&self, release: &HelmRelease, timeout: Duration) -> Result<()> {
        self.run(&["uninstall"], release, None, &["--ignore-not-found", WAIT, &flag(timeout)]).await.map(drop)
    }

    async fn upgrade_with(&self, chart: &Chart, flags: &[&str]) -> Result<String> {
        let flags = [&["--install", "--reset-values"][..], &APPLY, flags].concat();
        self.run(&["upgrade"], &chart.release, Some(chart), &flags).await
    }

    /// `None` if there is no such release.
    async fn read(&self, command: &[&str], release: &HelmRelease) -> Result<Option<String>> {
        match self.run(command, release, None, &[]).await {
            Err(Error::ChartFailed { message, .. }) if message.ends_with("release: not found") => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    async fn run(
        &self,
        command: &[&str],
        release: &HelmRelease,
        chart: Option<&Chart>,
        flags: &[&str],
    ) -> Result<String> {
        let (folder, namespace) = (scratch()?, format!("--namespace={}", release.namespace));
        cctl_engine::files::write(&folder.path().join("kubeconfig"), &self.kubeconfig)?;
        let files = chart.map(|chart| chart.write(folder.path())).transpose()?.unwrap_or_default();
        let files: Vec<_> = files.iter().map(String::as_str).collect();
        let arguments = [command, &[release.name.as_str(), &namespace], &files, flags].concat();
        let outcome = tokio::select! {
            outcome = self.helm.run(folder.path(), &arguments) => outcome,
            error = self.ssh.forward_to_api(&self.host, &self.tunnel) => return Err(error),
        };
        outcome.map_err(|said| Error::ChartFailed {
            message: format!("`helm {}` of {release} failed: {said}", command[0]),
            troubles: Vec::new(),
        })
    }
}

fn flag(timeout: Duration) -> String {
    format!("--timeout={}s", timeout.as_secs())
}

/// The parser's error could quote a Secret.
fn unreadable(release: &HelmRelease) -> Error {
    Error::failed(format!("cannot read what Helm says of {release}"), "try a newer cctl")
}
