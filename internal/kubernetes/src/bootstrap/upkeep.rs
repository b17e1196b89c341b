//! Keeping the control plane's own upkeep out of a run's way. `upkeep_lock.py` is the other side.

use serde_json::json;

use super::Bootstrap;
use super::wait::{Outcome, Pending};
use crate::script::quote;
use crate::{Api, Result};

/// A run that fails leaves its pause, since a node may still be at work for it. It ends after so many seconds.
const LONGEST_PAUSE: u32 = 12 * 3600;

/// Only the nodes' clocks count. An etcd that is out of space takes no node's lock either.
const WRITE: &str = r#"
said=$(kubectl apply --server-side --force-conflicts --field-manager cctl -f - 2>&1 <<<"${object/@until/$(($(date +%s) + seconds))}") ||
  [[ $said = *"database space exceeded"* ]] || { echo "$said" >&2 && exit 1; }
"#;

/// Prints the node that is at work.
const HOLDER: &str = r#"
hold=$(kubectl -n kube-system get configmap cctl-upkeep --ignore-not-found -o 'jsonpath={.data.heldUntil} {.data.holder}')
awk -v now="$(date +%s)" '$1 + 0 > now + 0 { print $2 }' <<<"$hold"
"#;

fn write(seconds: u32, is_roll_open: bool) -> String {
    let object = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": { "namespace": "kube-system", "name": "cctl-upkeep" },
        "data": { "pausedUntil": "@until", "isRollOpen": is_roll_open.to_string() },
    });
    format!("seconds={seconds} object={}{WRITE}", quote(&object.to_string()))
}

impl Bootstrap<'_> {
    /// No node begins any upkeep from now on. It returns once the one that is at work has finished.
    pub async fn pause_upkeep(&self, api: &Api<'_>, is_roll_open: bool) -> Result<()> {
        let script = write(LONGEST_PAUSE, is_roll_open) + HOLDER;
        self.until(async || {
            let holder = api.run(&script).await?;
            let pending = holder.lines().map(|node| Pending::new(node, "finishing its upkeep"));
            Ok(Outcome::unless(pending.collect()))
        })
        .await
    }

    /// While `is_roll_open`, still no worker is repaired.
    pub async fn resume_upkeep(&self, api: &Api<'_>, is_roll_open: bool) -> Result<()> {
        self.retry(async || api.run(&write(0, is_roll_open)).await.map(drop)).await
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::process::Command;

    use super::*;

    /// What a pause prints at the time 1000, if it succeeds. `apply` stands for that command of kubectl.
    fn pause(apply: &str, hold: &str) -> Option<String> {
        let script = format!(
            "date() {{ echo 1000; }}\nkubectl() {{ if [ $1 = apply ]; then {apply}; else printf '{hold}'; fi; }}\n{}{HOLDER}",
            write(5, true)
        );
        let output = Command::new("bash").args(["-euo", "pipefail", "-c", &script]).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    #[test]
    fn a_pause_names_the_node_at_work_and_fails_unless_it_is_stored_or_etcd_is_full() {
        let stores = r#"grep '"pausedUntil":"1005"'"#;
        for (hold, said) in [("1001 main-0", "main-0\n"), ("999 main-0", ""), (" ", ""), ("", "")] {
            assert_eq!(pause(stores, hold).as_deref(), Some(said), "{hold}");
        }
        assert_eq!(pause("echo denied; false", ""), None);
        assert_eq!(pause("echo etcdserver: mvcc: database space exceeded; false", "").as_deref(), Some(""));
    }
}
