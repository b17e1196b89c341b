//! Taking a snapshot. It needs a running etcd member, but no API server and no quorum.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;

use cctl_error::Hint;
use futures_util::future::join_all;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use super::{Description, Origin, SnapshotInfo};
use crate::api::first_to_run;
use crate::backups::install_programs;
use crate::machine::SHARED_KEYS;
use crate::script::write_file;
use crate::{Api, Error, Host, Result, Ssh, retry_ssh};

/// `own_etcd PATH BODY`
const CALL: &str = "test -e /var/lib/cctl/joined
cd /etc/kubernetes/pki
own_etcd() { curl -sS --fail --noproxy '*' --speed-limit 1 --speed-time 20 --cacert etcd/ca.crt \
    --cert etcd/healthcheck-client.crt --key etcd/healthcheck-client.key -d \"$2\" https://127.0.0.1:2379/v3/$1; }";

/// Only a member that has caught up with a majority answers a read.
const READ: &str = r#"own_etcd kv/range '{"key":"AA=="}'"#;

/// What `snapshot_file.py` says of the file that it has written.
#[derive(Deserialize)]
struct Summary {
    description: Description,
    checksum: String,
}

impl Api<'_> {
    /// The node encrypts it to these public keys.
    pub async fn take_snapshot(
        &self,
        cluster: Origin,
        recipients: &BTreeSet<String>,
        path: &Path,
    ) -> Result<SnapshotInfo> {
        let (host, had_quorum) = match first_to_run(self.ssh, &self.hosts, &format!("{CALL}\n{READ}")).await {
            Ok(host) => (host, true),
            Err(Error::Command { .. }) => (self.most_advanced().await?, false),
            Err(other) => return Err(other),
        };
        let order = json!({
            "cluster": cluster, "node": host.name, "hadQuorum": had_quorum, "recipients": recipients, "keys": SHARED_KEYS,
        });
        // It is in memory, since the node's disk may be full.
        let folder = format!("/run/cctl-snapshot-{}", Timestamp::now().as_nanosecond());
        let script = format!(
            "{}{}/usr/bin/python3 -B {folder}/snapshot_file.py {folder}/order {folder}/summary",
            install_programs(&folder),
            write_file(&format!("{folder}/order"), &order.to_string(), 0o600),
        );
        let size = save(self.ssh, host, &script, path).await?;
        let summary = format!("cat {folder}/summary\nrm -r {folder}");
        let summary = retry_ssh(async || self.ssh.run(host, &summary).await).await?;
        let Summary { description, checksum } = serde_json::from_str(&summary).map_err(|error| {
            Error::failed(format!("cannot read the snapshot's description: {error}"), "try a newer cctl")
        })?;
        Ok(SnapshotInfo { path: path.to_owned(), description, checksum, size })
    }

    /// Of the members that answer, the one that has applied the most.
    async fn most_advanced(&self) -> Result<&Host> {
        let ask = async |host| retry_ssh(async || self.revision(host).await).await;
        let revisions = join_all(self.hosts.iter().map(ask)).await;
        let answered = self
            .hosts
            .iter()
            .zip(&revisions)
            .filter_map(|(host, revision)| Some((host, revision.as_ref().ok()?)));
        answered.max_by_key(|(_, revision)| *revision).map(|(host, _)| host).ok_or_else(|| {
            let reasons: Vec<_> = revisions.iter().filter_map(|outcome| Some(outcome.as_ref().err()?.to_string())).collect();
            Error::failed(
                format!("no member of etcd answers: {}", reasons.join("; ")),
                Hint::cli("see whether `cctl status` tells of expired certificates, or look at a node with `cctl ssh NODE`"),
            )
        })
    }

    async fn revision(&self, host: &Host) -> Result<u64> {
        let status = self.ssh.run(host, &format!("{CALL}\nown_etcd maintenance/status {{}}")).await?;
        let status: Value = serde_json::from_str(&status).unwrap_or_default();
        let revision = status["header"]["revision"].as_str().and_then(|revision| revision.parse().ok());
        revision.ok_or_else(|| Error::failed("cannot read etcd's revision", "try a newer cctl"))
    }
}

/// Writes a script's output into a private file, all of it or nothing, and never over another. Returns its size.
pub(crate) async fn save(ssh: &Ssh, host: &Host, script: &str, path: &Path) -> Result<u64> {
    let failed = || cctl_engine::Error::file("write", path);
    let folder = path.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
    cctl_engine::files::create_folder(folder)?;
    let (draft, draft_path) = NamedTempFile::new_in(folder).map_err(failed())?.into_parts();
    let mut file = tokio::fs::File::from_std(draft);
    ssh.download(host, script, &mut file, path).await?;
    file.flush().await.map_err(failed())?;
    file.sync_all().await.map_err(failed())?;
    draft_path.persist_noclobber(path).map_err(|failure| match failure.error.kind() {
        ErrorKind::AlreadyExists => {
            Error::invalid_input(format!("{} exists already", path.display()), "move it away first")
        }
        _ => failed()(failure.error).into(),
    })?;
    std::fs::File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed())?;
    Ok(file.metadata().await.map_err(failed())?.len())
}
