//! Listing all that has a stack's ownership tag.

use cctl_cloud::{Cloud, Found, Identity, Result, Stack};

use crate::model::{Operation, Record};

pub(super) async fn all(
    cloud: &dyn Cloud,
    record: &Record,
    stack: Stack,
    identity: &Identity,
) -> Result<Vec<Found>> {
    let mut found = cloud.find(stack, identity).await?;
    let entry = record.stack(stack).filter(|entry| entry.identity == *identity);
    let config = entry.and_then(|entry| entry.inputs.cluster()).map(|cluster| &cluster.config);
    if config.is_some_and(|config| config.node_groups.values().any(|group| !group.policies.is_empty())) {
        found.extend(cloud.find_group_identities(identity).await?);
    } else if stack == Stack::Cluster
        && entry.is_some_and(|entry| entry.unfinished == Some(Operation::Attach))
    {
        // The config may have lost its `policies`, and its user may never have had the permissions.
        found.extend(cloud.find_group_identities(identity).await.unwrap_or_default());
    }
    let cluster = entry.and_then(|entry| entry.inputs.cluster()).filter(|cluster| cluster.issuer().is_some());
    let Some((cluster, federation)) = cluster.zip(cloud.federation()) else { return Ok(found) };
    let has_accounts = cluster.config.kubernetes.iter().any(|own| !own.service_accounts.is_empty());
    match federation.find(identity).await {
        // Whoever has removed the last account may have given up the permissions too.
        Err(error) if !has_accounts && !error.is_transient() => Ok(found),
        more => Ok([more?, found].concat()),
    }
}
