//! `cctl terminate`.

use cctl_cloud::{Identity, Stack};
use cctl_engine::State;
use cctl_error::{Code, Hint};

use super::list::check_no_namesake;
use super::locked::{Subject, locked};
use super::teardown::{remove_all, survey, tear_down};
use super::{Mode, Removed, backups};
use crate::exec::Run;
use crate::invocation::{Invocation, Question};
use crate::model::{Error, Result};

const STACK: Stack = Stack::Cluster;

#[derive(Clone, Copy, Debug, Default)]
pub struct TerminateOptions {
    pub delete_volumes: bool,
    /// Whether a workspace without a cluster may succeed although the account has one of its name.
    pub allows_same_name: bool,
    /// Whether the removal starts although other people's resources seem to be in its way.
    pub ignores_blockers: bool,
}

/// Removes the cluster and, on request, the volumes that it and earlier ones kept.
pub async fn terminate(invocation: &Invocation, options: TerminateOptions) -> Result<Vec<Removed>> {
    if invocation.required_config()?.deletion_protection == Some(true) {
        return Err(protected());
    }
    let subject = Subject { command: "cctl terminate", stack: Some(STACK), mode: Mode::Apply };
    locked(invocation, subject, async |run, _| terminate_in(run, options).await).await
}

/// The same, in a run that holds the lock.
pub async fn terminate_in(run: &mut Run<'_>, options: TerminateOptions) -> Result<Vec<Removed>> {
    let TerminateOptions { delete_volumes, allows_same_name, ignores_blockers } = options;
    let (invocation, earlier) = (run.invocation, run.record().volume_owners());
    let (state, mut removed) = (run.engine.state(STACK).await?, Vec::new());
    // A runner's copy of the config may be older than the protection.
    let may_be_outdated =
        run.records.is_remote() && invocation.required_config()?.deletion_protection.is_none();
    match run.record().cluster.clone() {
        None => {
            run.check_unused(STACK, &state)?;
            // Kept volumes show that this workspace has removed its own cluster.
            if !allows_same_name && earlier.is_empty() {
                // In all regions, since a mistyped one must not pass for a removal.
                check_no_namesake(run, true, "leaves it alone").await?;
            }
        }
        Some(entry) if may_be_outdated && entry.inputs.is_protected() => return Err(protected()),
        Some(entry) => {
            let removals = survey(run, STACK, &entry.identity, &state, delete_volumes).await?;
            check_unblocked(run, &entry.identity, &state, ignores_blockers).await?;
            backups::foretell_removal(run, &entry).await?;
            invocation.confirm(Question::Remove(&removals)).await?;
            removed.push(tear_down(run, entry, &removals).await?);
        }
    }
    for identity in earlier {
        if !delete_volumes {
            let name = identity.full_name();
            let hint = Hint::cli("`cctl terminate --delete-volumes` deletes them");
            invocation.advise(format!("the volumes of {name} were kept"), hint);
            continue;
        }
        let removals = survey(run, STACK, &identity, &State::default(), true).await?;
        invocation.confirm(Question::Remove(&removals)).await?;
        removed.push(remove_all(run, None, &removals).await?);
        run.records.update(|record| record.kept_volumes.retain(|kept| *kept != identity)).await?;
    }
    Ok(removed)
}

/// The providers retry a deletion that something blocks for up to 20 minutes, and then do not say what it is.
async fn check_unblocked(run: &mut Run<'_>, identity: &Identity, state: &State, goes_on: bool) -> Result<()> {
    let (invocation, cloud) = (run.invocation, run.cloud_of(STACK, identity).await?);
    invocation.step("Looking for what would block the removal");
    let look = async { cloud.blockers(&cloud.find(STACK, identity).await?, state).await };
    let blockers = match invocation.unless_stopped(look).await {
        Err(Error::Cloud(error)) => {
            invocation.notice(format!("cannot tell whether anything blocks the removal: {error}"));
            return Ok(());
        }
        blockers => blockers?,
    };
    if blockers.is_empty() {
        return Ok(());
    }
    let message =
        format!("the cluster's network is in use by what is not the cluster's: {}", blockers.join(", "));
    // One of the user's own resources, such as a database, takes its interfaces with it.
    if goes_on || invocation.own_folder().is_some() {
        invocation.notice(format!("{message}. The removal cannot finish while any of that is left"));
        return Ok(());
    }
    let hint = "move or delete that, then run this command again. --ignore-blockers removes all else now, and then waits for it";
    Err(Error::new(Code::RemovalBlocked, message, Hint::cli(hint)))
}

fn protected() -> Error {
    let hint = "set `deletionProtection: false` in cctl.yaml first";
    Error::new(Code::DeletionProtected, "this cluster has deletion protection", hint)
}
