//! The resource group that `iam create` makes, and what is in it.

use std::collections::BTreeSet;

use cctl_engine::Address;
use futures_util::future::try_join_all;

use super::answers::{Envelope, Named, Principal, Reference, Role, RoleAssignment};
use super::api::Api;
use super::kind::{self, AUTHORIZATION, GROUPS, ResourceKind};
use super::outputs::{IDENTITY, RESOURCE_GROUP};
use super::resource::{Resource, UID, found, is_of_kind, segment};
use crate::{Found, Identity, NodeIdentities, Removal, Result};

pub(super) async fn find(api: &Api, identity: &Identity) -> Result<Vec<Found>> {
    let own = |kind, id, address| found(kind, id, Some(Address::new(address)), Removal::Direct);
    let groups: Vec<Envelope> = api.list(&api.path("/resourcegroups"), GROUPS, None).await?;
    let mut all = Vec::new();
    for group in groups.iter().filter(|group| group.tag(UID) == Some(&identity.uid)) {
        let scope = api.path(&format!("/resourceGroups/{}", group.name));
        let assignments = format!("{scope}/providers/Microsoft.Authorization/roleAssignments");
        let managed = api.all(kind::MANAGED_IDENTITY).await?.into_iter().find(|managed| {
            managed.name == identity.full_name() && managed.group.to_lowercase() == scope.to_lowercase()
        });
        if let Some(role) = role(api, &scope, &identity.uid).await? {
            let principal = managed.as_ref().map(|managed| managed.properties::<Principal>()).transpose()?;
            let at_scope = Some(("$filter", "atScope()"));
            for assignment in api.list::<Named<RoleAssignment>>(&assignments, AUTHORIZATION, at_scope).await?
            {
                let granted = assignment.properties;
                if granted.role_definition_id.ends_with(&role.name) {
                    // Whoever else was given the role loses it with the role, and is not adopted.
                    let is_own = principal.iter().any(|own| own.principal_id == granted.principal_id);
                    let address = is_own.then(|| Address::new("azurerm_role_assignment.nodes"));
                    let id = format!("{assignments}/{}", assignment.name);
                    all.push(found(kind::ROLE_ASSIGNMENT, id, address, Removal::Direct));
                }
            }
            all.push(own(kind::ROLE, format!("{}|{scope}", role.id), "azurerm_role_definition.nodes"));
        }
        if let Some(managed) = managed {
            let id = format!("{scope}/providers/{}/{}", managed.kind.path, managed.name);
            all.push(own(managed.kind.name, id, "azurerm_user_assigned_identity.nodes"));
        }
        all.push(own(kind::RESOURCE_GROUP, scope, "azurerm_resource_group.cluster"));
    }
    Ok(all)
}

pub(super) async fn role(api: &Api, scope: &str, uid: &str) -> Result<Option<Role>> {
    let path = format!("{scope}/providers/Microsoft.Authorization/roleDefinitions");
    let roles: Vec<Role> = api.list(&path, AUTHORIZATION, Some(("$filter", "type eq 'CustomRole'"))).await?;
    let ending = format!("-{uid}-control-plane");
    Ok(roles.into_iter().find(|role| role.properties.role_name.ends_with(&ending)))
}

/// The ids of all that Azure would delete with a group, in lower case.
pub(super) async fn contents(api: &Api, group: &str) -> Result<BTreeSet<String>> {
    let path = api.path(&format!("/resourceGroups/{group}"));
    if !api.exists(&path, GROUPS).await? {
        return Ok(BTreeSet::new());
    }
    let indexed: Vec<Reference> = api.list(&format!("{path}/resources"), GROUPS, None).await?;
    let listed = try_join_all(known_kinds().map(|kind| api.all(kind))).await?;
    let indexed = indexed.into_iter().map(|resource| resource.id);
    Ok(existing(group, indexed, listed.iter().flatten().map(Resource::id)))
}

fn known_kinds() -> impl Iterator<Item = &'static ResourceKind> {
    kind::OF_A_CLUSTER.iter().copied().chain([kind::MANAGED_IDENTITY, kind::STORAGE_ACCOUNT])
}

/// Resource Manager's index lags behind creations and deletions. So it counts only for the kinds that
/// cctl has not `listed` from their own services.
fn existing(
    group: &str,
    indexed: impl Iterator<Item = String>,
    listed: impl Iterator<Item = String>,
) -> BTreeSet<String> {
    let is_known = |id: &str| known_kinds().any(|kind| is_of_kind(id, kind));
    let ids = indexed.filter(|id| !is_known(id)).chain(listed).map(|id| id.to_lowercase());
    ids.filter(|id| segment(id, 4) == group.to_lowercase()).collect()
}

/// For example `disks/pvc-1`.
pub(super) fn short(id: &str) -> String {
    format!("{}/{}", segment(id, 7), segment(id, 8))
}

/// The machines that run as the identity, and all else that would go with the group.
pub(super) async fn dependants(api: &Api, identities: &NodeIdentities) -> Result<Vec<String>> {
    let (group, managed) = (&identities[RESOURCE_GROUP], identities[IDENTITY].to_lowercase());
    let mut ids = contents(api, group).await?;
    ids.remove(&managed);
    for kind in [kind::MACHINE, kind::SCALE_SET] {
        for machine in api.all(kind).await? {
            let mut assigned =
                machine.listed.identity.iter().flat_map(|identity| identity.user_assigned_identities.keys());
            if assigned.any(|id| id.to_lowercase() == managed) {
                ids.insert(machine.id().to_lowercase());
            }
        }
    }
    Ok(ids.iter().map(|id| format!("{} in the resource group {}", short(id), segment(id, 4))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_counts_only_for_what_no_service_was_asked_for() {
        let id = |group, rest| format!("/subscriptions/s/resourceGroups/{group}/providers/Microsoft.{rest}");
        let indexed = [
            id("Made", "Network/virtualNetworks/deleted"),
            id("Made", "Compute/virtualMachines/deleted/extensions/monitor"),
            id("Made", "KeyVault/vaults/theirs"),
        ];
        let listed = [id("MADE", "Compute/disks/new"), id("Other", "Compute/disks/elsewhere")];
        let ids = existing("Made", indexed.into_iter(), listed.into_iter());
        assert_eq!(Vec::from_iter(ids.iter().map(|id| short(id))), ["disks/new", "vaults/theirs"]);
    }
}
