//! `cctl create --from-snapshot`.

use cctl_cloud::Stack;
use cctl_error::{Code, Hint};
use cctl_kubernetes::Snapshot;

use super::create::converge_or_roll_back;
use super::desired::cluster_request;
use super::list::check_no_namesake;
use super::locked::{Subject, locked};
use super::{Converged, CreateOptions, Mode, backups, isolation, preflight};
use crate::exec::Run;
use crate::invocation::Invocation;
use crate::model::{Error, Operation, Result};
use crate::plan::{NodeOptions, copy};

const STACK: Stack = Stack::Cluster;

pub struct Source {
    pub snapshot: Snapshot,
    /// That of the CA which must have signed it. `None` if the user takes the snapshot on trust.
    pub fingerprint: Option<String>,
    pub takes_volumes: bool,
}

/// Creates a cluster with a uid, a network and an endpoint of its own, and with the snapshot's CA and data.
pub async fn create_from_snapshot(
    invocation: &Invocation,
    options: &CreateOptions,
    nodes: NodeOptions,
    source: Source,
) -> Result<Converged> {
    invocation.required_config()?;
    copy::check_trust(&source.snapshot, source.fingerprint.as_deref())?;
    let subject = Subject { command: "cctl create", stack: Some(STACK), mode: options.mode };
    locked(invocation, subject, async |run, _| {
        let created = create_from_snapshot_in(run, options, nodes, source).await?;
        if options.mode == Mode::Apply {
            backups::describe(run, None);
            isolation::follow_cluster(run, Operation::Create).await?;
        }
        Ok(created)
    })
    .await
}

/// The same, in a run that holds the lock, and for a snapshot that is trusted.
pub async fn create_from_snapshot_in(
    run: &mut Run<'_>,
    options: &CreateOptions,
    nodes: NodeOptions,
    Source { snapshot, takes_volumes, .. }: Source,
) -> Result<Converged> {
    run.record().check_attached(STACK)?;
    if run.record().is_created(STACK) {
        return Err(Error::new(
            Code::ClusterExists,
            format!(
                "this workspace has the cluster {} already",
                run.record().cluster_entry()?.identity.full_name()
            ),
            Hint::cli(
                "`cctl etcd restore` restores that one. For a copy, use another folder and a `state:` of its own",
            ),
        ));
    }
    let is_new = run.record().cluster.is_none();
    if is_new && !options.allows_same_name {
        check_no_namesake(run, false, "creates a second one").await?;
    }
    let mut request =
        cluster_request(run, Operation::Create, options.mode, options.apply_options(), nodes).await?;
    let source = copy::begin(&mut request.goal, is_new, &snapshot, takes_volumes)?.cluster;
    if takes_volumes {
        let cloud = run.cloud_of(STACK, &request.goal.identity).await?;
        if run.invocation.unless_stopped(cloud.clusters()).await?.iter().any(|own| own.uid == source.uid) {
            return Err(Error::new(
                Code::ClusterExists,
                format!("{} still exists, and may be using its volumes", source.full_name()),
                Hint::cli(
                    "leave out --take-volumes, or remove it with `cctl terminate`, after `cctl attach` if its workspace is lost",
                ),
            ));
        }
    }
    (request.new_ca, request.restore) = (None, Some(snapshot));
    preflight::enforce(run, &request).await?;
    converge_or_roll_back(run, request, options.rollback_on_failure).await
}
