//! What a control-plane node says of its scheduled snapshots. Asking needs no API.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{FOLDER, PROGRAMS};
use crate::script::quote;
use crate::{Error, Host, Result, Ssh, retry_ssh};

/// As of the node's last run, which is at most a minute old.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackupStatus {
    #[serde(skip)]
    pub node: String,
    /// When the last snapshot was taken that this node has put in its place.
    #[serde(default, with = "jiff::fmt::serde::timestamp::second::optional")]
    pub last_success: Option<Timestamp>,
    pub error: Option<String>,
    /// `None` if its program has never got through a run.
    pub is_etcd_healthy: Option<bool>,
}

/// The size of each snapshot, by its name.
#[derive(Deserialize)]
pub struct BackupListing {
    pub node: BTreeMap<String, u64>,
    pub bucket: BTreeMap<String, u64>,
    /// Why the bucket could not be listed.
    pub error: Option<String>,
}

impl BackupStatus {
    pub async fn read(ssh: &Ssh, host: &Host) -> Result<Self> {
        let script = format!(
            r#"cat {FOLDER}/status.json 2>/dev/null || echo '{{"error":"no run of the unit cctl-backup has ended"}}'"#
        );
        let status: Self = ask(ssh, host, &script).await?;
        Ok(Self {
            node: host.name.clone(),
            error: status.error.map(|error| ssh.secrets.mask(&error)),
            ..status
        })
    }
}

impl BackupListing {
    pub async fn read(ssh: &Ssh, host: &Host) -> Result<Self> {
        ask(ssh, host, &backup("list")).await
    }

    /// Saves a snapshot that this node or its bucket has.
    pub async fn download(ssh: &Ssh, host: &Host, name: &str, path: &Path) -> Result<u64> {
        crate::snapshot::save(ssh, host, &backup(&format!("get {}", quote(name))), path).await
    }
}

fn backup(arguments: &str) -> String {
    format!(
        "set -a\n[ ! -e /etc/cctl/proxy.env ] || . /etc/cctl/proxy.env\n\
         /usr/bin/python3 -B {PROGRAMS}/backup.py {arguments}"
    )
}

async fn ask<T: DeserializeOwned>(ssh: &Ssh, host: &Host, script: &str) -> Result<T> {
    serde_json::from_str(&retry_ssh(async || ssh.run(host, script).await).await?).map_err(|error| {
        Error::failed(format!("cannot read the backups of {}: {error}", host.name), "try a newer cctl")
    })
}
