//! `cctl etcd snapshots`, and what other commands say of scheduled snapshots.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cctl_cloud::{BackupBucket, Stack};
use cctl_engine::files;
use cctl_error::{Code, Hint};
use cctl_kubernetes::Host;
use cctl_kubernetes::backups::{BackupListing, BackupRecord};
use futures_util::future::join_all;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::status::read_stack;
use crate::exec::Run;
use crate::exec::ssh_access::SshAccess;
use crate::invocation::Invocation;
use crate::model::{Error, Result, StackRecord};
use crate::state::open;

#[derive(Serialize)]
pub struct ListedSnapshot {
    pub name: String,
    pub taken: Timestamp,
    pub size: u64,
    /// A folder's URL in a bucket, control-plane nodes, and `workspace`.
    pub places: Vec<String>,
}

/// Those in the workspace, on the nodes and in the bucket, the oldest first. The nodes list the bucket, so this
/// needs no credentials for it.
pub async fn snapshots(invocation: &Invocation) -> Result<Vec<ListedSnapshot>> {
    let mut all = BTreeMap::<String, ListedSnapshot>::new();
    let mut add = |name: &str, size: u64, place: &str| {
        let Some(taken) = time_in(name) else { return };
        let new = ListedSnapshot { name: name.to_owned(), taken, size, places: Vec::new() };
        let places = &mut all.entry(name.to_owned()).or_insert(new).places;
        if !places.iter().any(|known| known == place) {
            places.push(place.to_owned());
        }
    };
    if let Some(Scheduled { folder, listings, .. }) = scheduled(invocation).await? {
        for (name, size) in listings.iter().flat_map(|(_, listing)| &listing.bucket) {
            add(name, *size, &folder);
        }
        for (host, listing) in &listings {
            listing.node.iter().for_each(|(name, size)| add(name, *size, &host.name));
        }
    }
    for path in files::list(&invocation.workspace.data("snapshots"))? {
        let size = path.metadata().map_err(cctl_engine::Error::file("read", &path))?.len();
        add(&path.file_name().unwrap_or_default().to_string_lossy(), size, "workspace");
    }
    Ok(all.into_values().collect())
}

/// Copies a scheduled snapshot into the workspace, as it is.
pub async fn download_snapshot(invocation: &Invocation, name: &str) -> Result<PathBuf> {
    let scheduled = scheduled(invocation).await?;
    let holder = scheduled.as_ref().and_then(|own| {
        let has_it =
            |listing: &BackupListing| listing.node.contains_key(name) || listing.bucket.contains_key(name);
        Some((&own.access.ssh, &own.listings.iter().find(|(_, listing)| has_it(listing))?.0))
    });
    let (ssh, host) = holder.filter(|_| time_in(name).is_some() && !name.contains('/')).ok_or_else(|| {
        let message = format!("no node and no bucket has a snapshot {name:?}");
        Error::new(Code::InvalidArguments, message, Hint::cli("`cctl etcd snapshots` lists them"))
    })?;
    invocation.workspace.create()?;
    invocation.step("Downloading the snapshot");
    let path = invocation.workspace.data("snapshots").join(name);
    invocation.unless_stopped(BackupListing::download(ssh, host, name, &path)).await?;
    Ok(path)
}

struct Scheduled {
    access: SshAccess,
    /// The URL of the cluster's folder in the bucket.
    folder: String,
    listings: Vec<(Host, BackupListing)>,
}

/// `None` for a workspace without a cluster that has a schedule. It fails if no node answers.
async fn scheduled(invocation: &Invocation) -> Result<Option<Scheduled>> {
    let store = open::for_reading(invocation).await?;
    let Some(status) = read_stack(invocation, &store, Stack::Cluster).await? else { return Ok(None) };
    let cluster = status.entry.cluster()?;
    let Some(record) = cluster.backups().filter(|record| record.prepared.is_some()) else { return Ok(None) };
    let access = SshAccess::initialized(invocation, cluster, &status.state)?;
    let (members, folder) = (access.members(), record.folder_url(&status.entry.identity).unwrap_or_default());
    invocation.step("Asking the control plane for its snapshots");
    let read = join_all(members.iter().map(|host| BackupListing::read(&access.ssh, host)));
    let (outcomes, mut listings, mut failure) =
        (invocation.stop.unless_requested(read).await?, Vec::new(), None);
    for (host, outcome) in members.into_iter().zip(outcomes) {
        match outcome {
            Ok(listing) => {
                listing.error.iter().for_each(|error| {
                    invocation.notice(format!("{} cannot list the bucket: {error}", host.name))
                });
                listings.push((host, listing));
            }
            Err(error) => {
                invocation.notice(format!("going on without {}: {error}", host.name));
                failure = Some(error);
            }
        }
    }
    if let Some(error) = failure.filter(|_| listings.is_empty()) {
        if !folder.is_empty() {
            invocation.notice(format!(
                "the scheduled snapshots are in {folder}, which the cloud's own tools can list"
            ));
        }
        return Err(error.into());
    }
    Ok(Some(Scheduled { access, folder, listings }))
}

/// Each name that cctl or a node gives starts with the time.
fn time_in(name: &str) -> Option<Timestamp> {
    TimeZone::UTC.to_timestamp(DateTime::strptime("%Y%m%dT%H%M%S", name.get(..15)?).ok()?).ok()
}

/// Says where snapshots go and what a restore takes, unless that is as it was `before` the run.
pub(super) fn describe(run: &Run<'_>, before: Option<&BackupRecord>) {
    let Some((entry, kubernetes)) = run.record().cluster.as_ref().zip(run.record().kubernetes()) else {
        return;
    };
    let is_new = |record: &&BackupRecord| before.is_none_or(|before| before.prepared != record.prepared);
    let Some(record) = kubernetes.backups.as_ref().filter(is_new) else { return };
    let Some(every) = record.schedule().map(|config| &config.every) else { return };
    let invocation = run.invocation;
    match record.folder_url(&entry.identity) {
        Some(url) => invocation.notice(format!("a snapshot of etcd goes to {url} every {every}")),
        None => invocation.advise(
            format!("a snapshot of etcd is taken every {every}, but kept only on the control-plane nodes, and lost with them"),
            Hint::from("`backups.s3` names a bucket of your own"),
        ),
    }
    let has_made_ssh_key = entry.inputs.cluster().is_some_and(|cluster| cluster.made_key.is_some());
    let key = match &record.made_key {
        Some(_) => invocation.workspace.backup_key_file().display().to_string(),
        None if has_made_ssh_key => {
            format!("the nodes' SSH key ({})", invocation.workspace.ssh_key_file().display())
        }
        None => {
            "the private file of an Ed25519 or RSA key in `ssh.publicKeys` or `backups.recipients`".to_owned()
        }
    };
    invocation.notice(format!(
        "for a restore, keep these apart from this machine and from the bucket: cctl.yaml, {key}, and the fingerprint {}",
        kubernetes.credentials.ca_hash
    ));
}

/// Says what becomes of a cluster's snapshots when it is removed.
pub(super) async fn foretell_removal(run: &mut Run<'_>, entry: &StackRecord) -> Result<()> {
    let Some(kubernetes) = entry.cluster()?.kubernetes.as_ref() else { return Ok(()) };
    let (invocation, record) = (run.invocation, kubernetes.backups.clone().unwrap_or_default());
    let say_kept = |start: &str, BackupBucket { url, removal }: &BackupBucket| {
        invocation.notice(format!("{start} in {url}, and are still billed. `{removal}` deletes them"));
    };
    if kubernetes.is_unverified
        && let Some(storage) = run.cloud_of(Stack::Cluster, &entry.identity).await?.backup_storage()
    {
        say_kept("if the cluster has backups, they stay", &storage.backup_bucket(&entry.identity));
    }
    record.bucket.iter().for_each(|bucket| say_kept("the backups stay", bucket));
    let Some(config) = record.prepared.as_ref().map(|prepared| &prepared.config) else { return Ok(()) };
    match record.folder_url(&entry.identity) {
        Some(url) if config.s3.is_some() => invocation.notice(format!("the backups stay in {url}")),
        None if config.enabled => invocation.advise(
            "the scheduled snapshots are only on the control-plane nodes, and are deleted with them"
                .to_owned(),
            Hint::cli("`cctl etcd snapshot` saves one in the workspace first"),
        ),
        _ => {}
    }
    Ok(())
}
