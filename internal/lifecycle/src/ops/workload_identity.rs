//! Putting the issuer of a cluster's service accounts on record.

use cctl_cloud::federation::is_issuer;
use cctl_cloud::{Cloud, Identity, Stack};
use cctl_error::{Code, ErrorKind};

use crate::exec::Run;
use crate::model::{ClusterRecord, Error, IssuerRecord, Result, StackRecord};
use crate::plan::settings;

/// Completes a goal, which must have its uid. `earlier` is what was last applied.
pub(super) async fn add_issuer(
    run: &Run<'_>,
    cloud: &dyn Cloud,
    goal: &mut StackRecord,
    earlier: Option<&ClusterRecord>,
) -> Result<()> {
    let identity = goal.identity.clone();
    let cluster = goal.cluster_mut().filter(|cluster| has_accounts(cluster) || cluster.issuer().is_some());
    let Some((cluster, federation)) = cluster.zip(cloud.federation()) else { return Ok(()) };
    earlier.into_iter().try_for_each(|earlier| check_version(earlier, cluster))?;
    let exists = cluster.issuer().is_some()
        && run
            .engine
            .state(Stack::Cluster)
            .await?
            .resources
            .iter()
            .any(|resource| is_issuer(&resource.address));
    let issuer = IssuerRecord { url: federation.issuer(&identity), exists };
    cluster.kubernetes.iter_mut().for_each(|record| record.issuer = Some(issuer.clone()));
    let settings = settings::at_start(cluster, earlier);
    cluster.kubernetes.iter_mut().for_each(|record| record.settings.clone_from(&settings));
    Ok(())
}

/// Completes the record of a cluster that is being attached, whose config may have lost its accounts.
pub(super) async fn recover_issuer(
    run: &Run<'_>,
    cloud: &dyn Cloud,
    identity: &Identity,
    cluster: &mut ClusterRecord,
) -> Result<()> {
    let Some(federation) = cloud.federation().filter(|_| cluster.kubernetes.is_some()) else { return Ok(()) };
    let found = match run.invocation.unless_stopped(federation.find(identity)).await {
        Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
        // Only a cluster with accounts needs the permissions, and its adoption reports their lack.
        found => found.unwrap_or_default(),
    };
    if found.is_empty() && !has_accounts(cluster) && cluster.accepted_workload_identity().is_none() {
        return Ok(());
    }
    let exists =
        found.iter().filter_map(|found| found.adoption.as_ref()).any(|import| is_issuer(&import.address));
    let issuer = IssuerRecord { url: federation.issuer(identity), exists };
    cluster.kubernetes.iter_mut().for_each(|record| record.issuer = Some(issuer.clone()));
    // Without a login, the settings are taken from the config.
    let assumed = cluster.wanted_settings();
    if let Some(record) = cluster.kubernetes.as_mut().filter(|record| record.is_unverified)
        && let Some((settings, assumed)) = record.settings.as_mut().zip(assumed)
    {
        settings.accepted = assumed;
    }
    Ok(())
}

fn has_accounts(cluster: &ClusterRecord) -> bool {
    cluster.config.kubernetes.iter().any(|kubernetes| !kubernetes.service_accounts.is_empty())
}

/// The API servers get their flags before an upgrade, and those depend on the minor version.
fn check_version(earlier: &ClusterRecord, goal: &ClusterRecord) -> Result<()> {
    let minor = |cluster: &ClusterRecord| cluster.config.kubernetes.as_ref().map(|own| own.release().minor);
    let is_upgrading = minor(earlier) != minor(goal) || earlier.worker_version.is_some();
    if is_upgrading
        && earlier.is_initialized()
        && has_accounts(goal)
        && earlier.accepted_workload_identity().is_none()
    {
        return Err(Error::new(
            Code::InvalidVersionChange,
            "a cluster cannot get its first service account while it gets another Kubernetes",
            "finish the upgrade without `kubernetes.serviceAccounts`, then add that key",
        ));
    }
    Ok(())
}
