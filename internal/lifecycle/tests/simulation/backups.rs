//! Scheduled snapshots and `create --from-snapshot`: their part of the model, and their runs under each fault.

use std::collections::BTreeMap;
use std::path::PathBuf;

use async_trait::async_trait;
use cctl_cloud::{BackupBucket, BackupStorage, Error, Identity, NodeIdentities};
use cctl_config::{BackupPlace, Backups, Config, Role};
use cctl_kubernetes::backups::{BackupKeys, BackupRecord};
use cctl_kubernetes::{Authority, Description, Origin, Snapshot};
use cctl_lifecycle::Code;
use cctl_lifecycle::ops::Source;
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::history::{Edit, Fault, History, Run};
use crate::process::{Exposure, Process};
use crate::profile::PROFILES;
use crate::user::User;
use crate::world::World;

#[derive(Default)]
pub struct BackupState {
    pub denies_buckets: bool,
    pub has_bucket: bool,
    pub has_key: bool,
    /// By the machine's id.
    pub schedules: BTreeMap<String, BackupRecord>,
    /// The snapshot that `create` is given, and whether it is to take the volumes over.
    pub source: Option<(PathBuf, bool)>,
    /// The cluster of that snapshot, as long as it exists.
    pub live_source: Option<Identity>,
    /// Whether the restored data still names the source's load balancers and volumes.
    pub is_attached: bool,
    /// Once the data is detached, whether its volumes can be mounted.
    pub mounts_volumes: Option<bool>,
}

impl BackupState {
    pub fn source(&self) -> Option<Source> {
        let (path, takes_volumes) = self.source.clone()?;
        let snapshot = Snapshot::read(&path, &BackupKeys::default()).unwrap();
        Some(Source { snapshot, fingerprint: None, takes_volumes })
    }
}

#[async_trait]
impl BackupStorage for Process {
    fn backup_bucket(&self, _: &Identity) -> BackupBucket {
        BackupBucket { url: "https://bucket".into(), removal: "delete it".into() }
    }

    async fn create_backup_bucket(
        &self,
        _: &Identity,
        _: &Config,
        _: &NodeIdentities,
    ) -> cctl_cloud::Result<()> {
        let create = |world: &mut World, _| {
            world.backups.has_bucket |= !world.backups.denies_buckets;
            Ok(!world.backups.denies_buckets)
        };
        match self.change(Exposure::Anything, create).await {
            Ok(true) => Ok(()),
            _ => Err(Error::Call {
                call: "a call".into(),
                reason: "it has failed".into(),
                is_transient: false,
            }),
        }
    }
}

pub fn schedule(world: &mut World, machine: String, record: &BackupRecord) {
    let stored = world.entries.record.cluster_record().unwrap().backups().cloned().unwrap_or_default();
    let is_known = record.bucket.is_none() || world.backups.has_bucket && stored.bucket == record.bucket;
    world.require(is_known, "backups go only to a bucket that is on record", format_args!("from {machine}"));
    // The simulated user's SSH keys cannot decrypt.
    let is_readable = record.made_key.is_some() && world.backups.has_key;
    world.require(is_readable, "someone can decrypt each backup", format_args!("of {machine}"));
    world.backups.schedules.insert(machine, record.clone());
}

/// Comes before all that lets a worker join or an add-on run.
pub fn check_is_detached(world: &mut World) {
    world.require(
        !world.backups.is_attached,
        "a copy never reaches its source",
        format_args!("pods may run"),
    );
}

/// The control-plane machines that lack the config's schedule.
pub fn differences(world: &World, config: &Config) -> Vec<String> {
    let recorded = world.entries.record.cluster_record().unwrap().backups();
    let wanted = config.backups.clone().or(recorded.map(|_| Backups::default()));
    let members = world.machines.values().filter(|machine| machine.role == Role::ControlPlane);
    let lacking = members.filter(|machine| {
        let own = world.backups.schedules.get(&machine.id).and_then(|own| own.prepared.as_ref());
        own.map(|own| &own.config) != wanted.as_ref()
    });
    lacking.map(|machine| format!("{machine}: it has another schedule of backups")).collect()
}

const FAULTS: [Fault; 6] = [
    Fault::KillBefore,
    Fault::KillDuring,
    Fault::LoseAnswer,
    Fault::Interrupt,
    Fault::SecondRun { skew: 0 },
    Fault::LoseControlPlaneNode(0),
];

/// Each fault, at each of the first calls of a run.
fn faulty_runs(calls: u32) -> impl Iterator<Item = Run> {
    (0..calls).flat_map(|call| FAULTS.map(|fault| Run { faults: vec![(call, fault)], ..Run::default() }))
}

#[track_caller]
fn converge(user: &mut User, run: &Run) {
    user.converge();
    let violation = user.world.lock().unwrap().violation.take();
    assert!(violation.is_none(), "after {:?}: {violation:?}", run.faults);
}

/// In the format of cctl 0.1.0, which needs no key.
fn snapshot(version: &str) -> NamedTempFile {
    let description = Description {
        cluster: Origin { uid: "0123abcd".into(), name: "source".into(), ..Origin::default() },
        kubernetes_version: version.into(),
        ca_certificate: Authority::generate().unwrap().0.certificate,
        ..Description::default()
    };
    let mut header = json!(description);
    (header["format"], header["version"]) = ("cctl etcd snapshot".into(), 1.into());
    let with_sum = |body: &[u8]| [body, &Sha256::digest(body)[..]].concat();
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, with_sum(&[format!("{header}\nkeys\n").into_bytes(), with_sum(b"data")].concat()))
        .unwrap();
    file
}

fn with_source(profile: &str, file: &NamedTempFile, takes_volumes: bool) -> User {
    let user = User::new(&History::new(profile, []), false);
    user.world.lock().unwrap().backups.source = Some((file.path().to_owned(), takes_volumes));
    user
}

#[test]
fn a_copy_has_the_snapshots_ca_and_is_detached_whatever_befalls_its_creation() {
    let file = snapshot("1.34.3");
    let ca = Snapshot::read(file.path(), &BackupKeys::default()).unwrap().info.description;
    for profile in &PROFILES {
        for run in faulty_runs(26) {
            let mut user = with_source(profile.name, &file, false);
            user.run(&run);
            converge(&mut user, &run);
            let world = user.world.lock().unwrap();
            let record = world.entries.record.kubernetes().unwrap();
            assert_eq!(Some(&record.credentials.ca_hash), ca.fingerprint().as_ref(), "{:?}", run.faults);
            assert_eq!(
                (&record.ca_certificate, world.backups.mounts_volumes),
                (&ca.ca_certificate, Some(false))
            );
        }
    }
}

#[test]
fn a_copy_that_has_not_started_resumes_only_from_the_same_snapshot() {
    let (file, other) = (snapshot("1.34.3"), snapshot("1.34.3"));
    let mut user = with_source("aws", &file, false);
    user.run(&Run { faults: vec![(0, Fault::KillDuring)], ..Run::default() });
    for source in [None, Some((other.path().to_owned(), false)), Some((file.path().to_owned(), true))] {
        user.world.lock().unwrap().backups.source = source;
        assert_eq!(user.run(&Run::default()).map(|error| error.code()), Some(Code::OperationUnfinished));
    }
    assert!(user.world.lock().unwrap().etcd.is_empty());
}

#[test]
fn volumes_are_taken_over_only_from_a_source_that_is_gone() {
    let (file, newer) = (snapshot("1.34.3"), snapshot("1.35.1"));
    let refusal = |user: &mut User| {
        let code = user.run(&Run::default()).map(|error| error.code());
        let world = user.world.lock().unwrap();
        assert!(world.resources.is_empty() && world.entries.record.is_empty());
        code
    };
    assert_eq!(refusal(&mut with_source("aws", &newer, false)), Some(Code::SnapshotVersion));

    let mut user = with_source("aws", &file, true);
    user.world.lock().unwrap().backups.live_source =
        Identity::from_full_name("source-0123abcd", "aws", "simulated", "");
    assert_eq!(refusal(&mut user), Some(Code::ClusterExists));
    user.world.lock().unwrap().backups.live_source = None;
    converge(&mut user, &Run::default());
    assert_eq!(user.world.lock().unwrap().backups.mounts_volumes, Some(true));
}

#[test]
fn an_older_cluster_gets_backups_only_on_request_and_keeps_its_nodes() {
    for run in faulty_runs(18) {
        let mut user = User::new(&History::new("aws", []), false);
        user.run(&Run::of([Edit::ControlPlaneCount(3)]));
        let started = {
            let mut world = user.world.lock().unwrap();
            let cctl_lifecycle::Inputs::Cluster(cluster) =
                &mut world.entries.record.cluster.as_mut().unwrap().inputs
            else {
                unreachable!("it is the cluster's entry");
            };
            cluster.kubernetes.as_mut().unwrap().backups = None;
            world.backups = BackupState::default();
            world.started
        };
        assert!(!user.has_changes());
        user.set_backups(Backups { keep: 3, ..Backups::default() });
        assert!(user.has_changes());
        user.run(&run);
        converge(&mut user, &run);
        let loses_node = matches!(run.faults[0].1, Fault::LoseControlPlaneNode(_));
        assert!(loses_node || user.world.lock().unwrap().started == started, "{:?}", run.faults);
    }
}

#[test]
fn without_the_right_to_make_a_bucket_backups_stay_on_the_nodes_until_the_config_insists() {
    let mut user = User::new(&History::new("aws", []), true);
    user.world.lock().unwrap().backups.denies_buckets = true;
    converge(&mut user, &Run::default());
    let have_bucket = |user: &User| {
        Vec::from_iter(user.world.lock().unwrap().backups.schedules.values().map(|own| own.bucket.is_some()))
    };
    assert_eq!(have_bucket(&user), [false; 3]);
    assert!(
        user.world.lock().unwrap().log.iter().flatten().any(|line| line.contains("cannot set up the bucket"))
    );

    user.set_backups(Backups { place: Some(BackupPlace::Cloud), ..Backups::default() });
    assert_eq!(user.run(&Run::default()).map(|error| error.code()), Some(Code::CloudCallFailed));
    user.world.lock().unwrap().backups.denies_buckets = false;
    converge(&mut user, &Run::default());
    assert_eq!(have_bucket(&user), [true; 3]);
}
