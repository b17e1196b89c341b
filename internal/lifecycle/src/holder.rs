//! Who holds a lock.

use std::fmt;
use std::path::PathBuf;

use cctl_host::unix;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    /// Unique to one run.
    pub run: String,
    pub command: String,
    pub user: String,
    pub host: String,
    pub pid: u32,
    pub since: Timestamp,
    /// Its workspace's lock file, and what tells that very file from any copy.
    pub(crate) lock_file: PathBuf,
    pub(crate) lock_file_id: String,
}

impl Holder {
    pub(crate) fn this_run(command: &str, lock_file: PathBuf, lock_file_id: String) -> Self {
        let user = ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        Self {
            run: uuid::Uuid::new_v4().to_string(),
            command: command.to_owned(),
            user: user.unwrap_or_else(|| format!("uid {}", unix::user_id())),
            host: unix::host_name(),
            pid: std::process::id(),
            since: Timestamp::now(),
            lock_file,
            lock_file_id,
        }
    }

    pub fn owner(&self) -> String {
        format!("`{}` by {} on {} (pid {})", self.command, self.user, self.host, self.pid)
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.run.is_empty() {
            true => f.write_str("a run that has only just started"),
            false => write!(f, "{}, since {:.0}", self.owner(), self.since),
        }
    }
}
