//! `cctl etcd`.

use std::path::PathBuf;

use cctl_kubernetes::SnapshotInfo;
use cctl_lifecycle::ops::{self, ListedSnapshot};
use cctl_lifecycle::{NodeOptions, Result};
use clap::Subcommand;
use indicatif::HumanBytes;
use serde_json::{Value, json};

use super::Report;
use super::create::TimeLimit;
use super::upgrade::Permits;
use crate::context::Context;
use crate::new_file;
use crate::render::{self, paint};

#[derive(Subcommand)]
pub enum Command {
    /// Save the cluster's data and keys in an encrypted file
    Snapshot {
        /// It must not exist yet [default: a new file in cctl-data/snapshots]
        file: Option<PathBuf>,
    },
    /// List the scheduled snapshots, and those in the workspace
    Snapshots {
        /// Copy this one from the bucket or a node into cctl-data/snapshots
        #[arg(long, value_name = "NAME")]
        download: Option<String>,
    },
    /// Start the control plane anew from a snapshot, on new machines where they are lost
    Restore {
        /// A scheduled snapshot, or a file that `cctl etcd snapshot` or an upgrade has written
        file: PathBuf,
        /// An age identity or an SSH key that opens it, besides the workspace's and ~/.ssh's. May be repeated
        #[arg(long, value_name = "FILE")]
        backup_key: Vec<PathBuf>,
        /// Take a snapshot of cctl 0.1.0, which has no signature, although the cluster has scheduled ones
        #[arg(long)]
        allow_unsigned: bool,
        /// Give this control-plane node, as GROUP-INDEX, a new machine. May be repeated
        #[arg(long, value_name = "NODE")]
        replace: Vec<String>,
        #[command(flatten)]
        permits: Permits,
        #[command(flatten)]
        time_limit: TimeLimit,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Report> {
        let invocation = context.invocation()?;
        match self {
            Self::Snapshot { file } => {
                file.iter().try_for_each(|file| new_file::check_is_new(file))?;
                let snapshot = ops::snapshot(&invocation, file.as_deref()).await?;
                let text = format!(
                    "{} a snapshot of {} to {} ({}).\nIt is encrypted. Keep a copy away from this machine, and a key that opens it.\n",
                    paint::good("Wrote"),
                    snapshot.description.cluster.name,
                    render::harmless(&snapshot.path.display().to_string()),
                    HumanBytes(snapshot.size),
                );
                Ok(Report::new(text, json!({ "snapshot": snapshot_json(&snapshot) })))
            }
            Self::Snapshots { download: None } => Ok(listing(&ops::snapshots(&invocation).await?)),
            Self::Snapshots { download: Some(name) } => {
                let path = ops::download_snapshot(&invocation, &name).await?;
                let file = std::path::absolute(&path).unwrap_or(path).display().to_string();
                let text = format!("{} {}.\n", paint::good("Wrote"), render::harmless(&file));
                Ok(Report::new(text, json!({ "snapshot": { "file": file } })))
            }
            Self::Restore { file, backup_key, allow_unsigned, replace, permits, time_limit } => {
                let snapshot = ops::open_snapshot(&invocation, &file, &backup_key).await?;
                let (json, taken) = (snapshot_json(&snapshot.info), snapshot.info.description.taken);
                let approval = permits.approval(None);
                let nodes = NodeOptions { replace, ..time_limit.options() };
                let restored =
                    ops::restore_snapshot(&invocation, snapshot, allow_unsigned, approval, nodes).await?;
                let name = restored.proposal.identity.full_name();
                let text = format!("{} {name} from the snapshot of {taken}.\n", paint::good("Restored"));
                let outputs = render::outputs_json(&restored.state);
                Ok(Report::new(
                    text,
                    json!({ "applied": restored.applied, "snapshot": json, "outputs": outputs }),
                ))
            }
        }
    }
}

fn listing(snapshots: &[ListedSnapshot]) -> Report {
    let row = |ListedSnapshot { name, size, places, .. }: &ListedSnapshot| {
        vec![render::harmless(name), HumanBytes(*size).to_string(), render::harmless(&places.join(", "))]
    };
    let text = match snapshots {
        [] => "There are no snapshots. `cctl etcd snapshot` takes one.\n".to_owned(),
        all => render::table("", &Vec::from_iter(all.iter().map(row))),
    };
    Report::new(text, json!({ "snapshots": snapshots }))
}

fn snapshot_json(SnapshotInfo { path, description, checksum, size }: &SnapshotInfo) -> Value {
    json!({
        "file": std::path::absolute(path).unwrap_or_else(|_| path.clone()).display().to_string(),
        "uid": description.cluster.uid,
        "kubernetesVersion": description.kubernetes_version,
        "taken": description.taken,
        "node": description.node,
        "hadQuorum": description.had_quorum,
        "size": size,
        "checksum": checksum,
    })
}
