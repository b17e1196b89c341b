//! Giving a control-plane node its schedule.

use std::path::Path;

use cctl_cloud::Identity;
use cctl_config::BackupS3;
use cctl_engine::Secrets;
use serde_json::{Value, json};

use super::{BackupRecord, BackupStatus, FOLDER, PROGRAMS, SETTINGS, install_programs};
use crate::api::first_to_run;
use crate::machine::SHARED_KEYS;
use crate::script::write_file;
use crate::settings::METADATA_SERVICE;
use crate::{Api, Error, Host, Origin, Result, Ssh, retry_ssh};

const UNIT: &str = "/etc/systemd/system/cctl-backup";

const TIMER: &str =
    "[Timer]\nOnActiveSec=1min\nOnUnitActiveSec=1min\nAccuracySec=5s\n[Install]\nWantedBy=timers.target\n";

/// The first run comes at once, so that the user hears of a bucket that refuses. A long one goes on without cctl.
const START: &str = "
install -d -m 755 /var/lib/node_exporter/textfile_collector
systemctl daemon-reload
systemctl -q enable --now cctl-backup.timer
timeout 120 systemctl start cctl-backup.service 2>/dev/null || :
";

/// It is in no config, record or state. `root` is the folder that the config's paths start at.
pub fn secret_access_key(s3: &BackupS3, root: &Path, secrets: &Secrets) -> Result<String> {
    let (source, text) = match (&s3.secret_access_key_env, &s3.secret_access_key_file) {
        (Some(name), _) => (format!("the variable {name}"), std::env::var(name).unwrap_or_default()),
        (None, Some(file)) => {
            let content = cctl_engine::files::read(&root.join(file))?.unwrap_or_default();
            (format!("the file {file}"), cctl_host::text(&content).into_owned())
        }
        (None, None) => return Ok(String::new()),
    };
    if text.trim().is_empty() {
        let hint = "give it to this run as `backups.s3` says";
        return Err(Error::invalid_input(
            format!("{source} holds no secret access key for the backups"),
            hint,
        ));
    }
    secrets.learn_with_base64(text.trim());
    Ok(text.trim().to_owned())
}

/// A script that gives a joining node this member's secret access key, if it has one. A run need not have that
/// key, and may replace every node before it delivers the schedule.
pub(crate) async fn hand_on_secret(ssh: &Ssh, member: &Host) -> Result<String> {
    let path = format!("{SETTINGS}/secret");
    let secret = ssh.run(member, &format!("[ ! -e {path} ] || cat {path}")).await?;
    if secret.is_empty() {
        return Ok(String::new());
    }
    ssh.secrets.learn_with_base64(&secret);
    Ok(write_file(&path, &secret, 0o600))
}

impl Api<'_> {
    /// Returns what the node says after its first run.
    pub async fn schedule_backups(
        &self,
        host: &Host,
        cluster: &Identity,
        record: &BackupRecord,
        origin: &Origin,
        secret: &str,
    ) -> Result<BackupStatus> {
        let service = format!(
            "[Unit]\nConditionPathExists=/var/lib/cctl/joined\n[Service]\nType=oneshot\n\
             EnvironmentFile=-/etc/cctl/proxy.env\nExecStart=/usr/bin/python3 -B {PROGRAMS}/backup.py run\n\
             UMask=0077\nNice=10\nTimeoutStartSec=1h\nSyslogLevel=err\nLogLevelMax=notice\n"
        );
        let copy = BackupRecord { is_delivered: true, ..record.clone() };
        let script = [
            install_programs(PROGRAMS),
            write_file(&format!("{SETTINGS}/secret"), secret, 0o600),
            write_file(
                &format!("{SETTINGS}/schedule.json"),
                &schedule(host, cluster, record, origin).to_string(),
                0o600,
            ),
            write_file(&format!("{SETTINGS}/record.json"), &json!(copy).to_string(), 0o600),
            write_file(&format!("{UNIT}.service"), &service, 0o644),
            write_file(&format!("{UNIT}.timer"), TIMER, 0o644),
            format!("install -d -m 700 {FOLDER}{START}"),
        ]
        .concat();
        retry_ssh(async || self.ssh.run(host, &script).await).await?;
        BackupStatus::read(self.ssh, host).await
    }

    /// The secret access key that a member has, for a run that was not given it.
    pub async fn stored_secret_access_key(&self) -> Result<String> {
        let host = first_to_run(self.ssh, &self.hosts, &format!("test -s {SETTINGS}/secret")).await?;
        let secret = self.ssh.run(host, &format!("cat {SETTINGS}/secret")).await?;
        self.ssh.secrets.learn_with_base64(&secret);
        Ok(secret)
    }

    /// `None` if the cluster has never had a schedule.
    pub(crate) async fn backup_record(&self) -> Result<Option<BackupRecord>> {
        let text = self.run(&format!("cat {SETTINGS}/record.json 2>/dev/null || echo null")).await?;
        serde_json::from_str(&text).map_err(|error| {
            Error::failed(format!("cannot read {SETTINGS}/record.json: {error}"), "try a newer cctl")
        })
    }
}

/// As `backup.py` reads it.
fn schedule(host: &Host, cluster: &Identity, record: &BackupRecord, origin: &Origin) -> Value {
    let prepared = record.prepared.iter();
    let recipients = Vec::from_iter(prepared.flat_map(|own| &own.recipients).chain(&record.made_key));
    let s3 = record.prepared.as_ref().and_then(|own| own.config.s3.as_ref());
    let bucket = record.bucket_url().map(|url| {
        json!({
            "url": url,
            "folder": cluster.full_name(),
            "login": s3.map_or(cluster.target.as_str(), |_| "s3"),
            "metadata": METADATA_SERVICE,
            "region": s3.map_or(&cluster.region, |s3| &s3.region),
            "accessKeyId": s3.and_then(|s3| s3.access_key_id.as_ref()),
        })
    });
    json!({
        "every": record.schedule().map_or(0, |config| config.interval()),
        "keep": record.schedule().map(|config| config.keep),
        "bucket": bucket,
        "order": { "cluster": origin, "node": host.name, "hadQuorum": true, "recipients": recipients, "keys": SHARED_KEYS },
    })
}
