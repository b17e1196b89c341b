//! Finding the identities in a cluster's own stack, their roles, and the issuer that they trust.
//!
//! A storage account of the user's own files may have the cluster's tags too, so only the templates' addresses count.

use std::collections::BTreeSet;

use cctl_engine::Address;

use super::answers::{Assignment, RoleAssignment};
use super::api::Api;
use super::kind::{self, AUTHORIZATION, ResourceKind};
use super::resource::{Resource, UID, found, is_subscription};
use crate::{Found, Identity, Removal, Result};

/// An identity's tag that lists the subscriptions in which it has roles, besides its own.
const SUBSCRIPTIONS: &str = "cctl:subscriptions";

/// In the order of removal: a role outlives its identity, and anyone may take a deleted account's name.
pub(super) async fn find(api: &Api, cluster: &Identity) -> Result<Vec<Found>> {
    let (identities, accounts) = tokio::try_join!(
        own(api, cluster, kind::MANAGED_IDENTITY),
        own(api, cluster, kind::STORAGE_ACCOUNT)
    )?;
    let mut all =
        if identities.is_empty() { Vec::new() } else { assignments(api, cluster, &identities).await? };
    for (resource, address) in identities.into_iter().chain(accounts) {
        let child = match address.resource() {
            "azurerm_user_assigned_identity.service_accounts" => Some((
                "federated credential",
                "federatedIdentityCredentials/kubernetes",
                "azurerm_federated_identity_credential.service_accounts",
            )),
            "azurerm_storage_account.issuer" => Some((
                "container",
                "blobServices/default/containers/issuer",
                "azurerm_storage_container.issuer",
            )),
            _ => None,
        };
        if let Some((kind, path, declared)) = child {
            let id = format!("{}/{path}", resource.id());
            if api.exists(&id, resource.kind.version).await? {
                let address = Address::keyed(declared, address.key().unwrap_or_default());
                all.push(found(kind, id, Some(address), Removal::Indirect));
            }
        }
        all.push(found(resource.kind.name, resource.id(), Some(address), Removal::Direct));
    }
    Ok(all)
}

async fn own(api: &Api, cluster: &Identity, kind: &'static ResourceKind) -> Result<Vec<(Resource, Address)>> {
    let declared = [
        "azurerm_storage_account.issuer",
        "azurerm_user_assigned_identity.groups",
        "azurerm_user_assigned_identity.service_accounts",
        "azurerm_user_assigned_identity.workers",
    ];
    let with_address = |resource: Resource| {
        let is_own = resource.tag(UID) == Some(&cluster.uid) && !resource.is_in_other_group();
        let address = super::find::address(&resource, cluster)?;
        (is_own && declared.contains(&address.resource())).then_some((resource, address))
    };
    Ok(api.all(kind).await?.into_iter().filter_map(with_address).collect())
}

/// An assignment takes no tags, so its description is `cctl:UID ADDRESS`.
async fn assignments(
    api: &Api,
    cluster: &Identity,
    identities: &[(Resource, Address)],
) -> Result<Vec<Found>> {
    let others = identities.iter().filter_map(|(identity, _)| identity.tag(SUBSCRIPTIONS));
    let others = others.flat_map(str::split_whitespace).filter(|id| is_subscription(id));
    let subscriptions: BTreeSet<_> =
        others.chain([api.subscription.as_str()]).map(str::to_lowercase).collect();
    let (ownership, mut all) = (format!("cctl:{} ", cluster.uid), Vec::new());
    for subscription in subscriptions {
        let path = format!("/subscriptions/{subscription}/providers/Microsoft.Authorization/roleAssignments");
        for Assignment { id, properties: RoleAssignment { description, .. } } in
            api.list(&path, AUTHORIZATION, None).await?
        {
            if let Some(tag) = description.as_deref().and_then(|text| text.strip_prefix(&ownership)) {
                all.push(found(
                    kind::ROLE_ASSIGNMENT,
                    id,
                    crate::ownership_tag::address(tag),
                    Removal::Direct,
                ));
            }
        }
    }
    Ok(all)
}
