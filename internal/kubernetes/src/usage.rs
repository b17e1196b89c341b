//! How full etcd and the nodes' disks are. Reading that needs no API.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use serde::Deserialize;

use crate::script::emit;
use crate::{Error, Host, Result, Ssh};

const PROGRAM: &str = include_str!("settings/node/usage.py");

/// What one control-plane node reports.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// `None` if its member does not answer.
    pub etcd: Option<EtcdUsage>,
    pub disk: DiskUsage,
    /// Of the workers that it was to ask, those that have answered.
    pub workers: BTreeMap<Ipv4Addr, DiskUsage>,
    pub has_upkeep_failed: bool,
}

/// In bytes.
#[derive(Debug, Deserialize)]
pub struct EtcdUsage {
    /// The file's, which counts against the quota.
    pub size: u64,
    pub used: u64,
    pub quota: u64,
}

/// In percent.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DiskUsage {
    pub bytes: u64,
    pub bytes_without_images: u64,
    pub inodes: u64,
}

impl Usage {
    pub async fn read(ssh: &Ssh, host: &Host, workers: &[Ipv4Addr]) -> Result<Self> {
        let workers: Vec<_> = workers.iter().map(Ipv4Addr::to_string).collect();
        let script = format!("{} | /usr/bin/python3 -I - {}", emit(PROGRAM), workers.join(" "));
        serde_json::from_str(&ssh.run(host, &script).await?).map_err(|error| {
            Error::failed(format!("cannot read how full {} is: {error}", host.name), "try a newer cctl")
        })
    }
}
