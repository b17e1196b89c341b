//! The preflight checks of the user's own disk encryption set.

use cctl_config::Addon;

use super::answers::{ActiveKey, Assignment, EncryptionSet, Principal, Role, Unnamed, VaultKey};
use super::api::Api;
use super::kind::{AUTHORIZATION, ENCRYPTION_SET, KEY_VAULT, MANAGED_IDENTITY};
use super::outputs::IDENTITY;
use super::resource::segment;
use crate::Result;
use crate::preflight::{Code, DiskKey, Finding, Input, attempt};

const KEY: DiskKey =
    DiskKey { config_key: "provider.azure.diskEncryptionSet", variable: "disk_encryption_set" };

/// Azure asks this of whoever writes a disk, a VM or a scale set that refers to the set.
const READ: &str = "microsoft.compute/diskencryptionsets/read";

pub(super) async fn check(api: &Api, input: &Input<'_>) -> Vec<Finding> {
    let Some(id) = input.config.provider.disk_key() else { return Vec::from_iter(KEY.check_removal(input)) };
    attempt(Code::DiskEncryption, "the disk encryption set", "reading it", check_set(api, input, id)).await
}

async fn check_set(api: &Api, input: &Input<'_>, id: &str) -> Result<Vec<Finding>> {
    let name = segment(id, 8);
    let unusable = |fault: &str, hint: &str| {
        Ok(vec![KEY.unusable(input, format!("the disk encryption set {name} {fault}"), hint)])
    };
    if !segment(id, 2).eq_ignore_ascii_case(&api.subscription) {
        return unusable(
            "is in another subscription",
            "use a set in the cluster's. Its key may stay where it is",
        );
    }
    let Some(EncryptionSet { location, properties }) = api.get(id, ENCRYPTION_SET.version).await? else {
        return unusable("does not exist", "name one that `az disk-encryption-set list` shows");
    };
    if !location.replace(' ', "").eq_ignore_ascii_case(&api.region) {
        return unusable(&format!("is in {location}"), &format!("name one in {}", api.region));
    }
    let hint = "name a set of the type EncryptionAtRestWithCustomerKey";
    let has_driver =
        input.config.kubernetes.as_ref().is_some_and(|own| own.addons.disk_driver == Addon::Default);
    let of_type = match properties.encryption_type.as_deref() {
        Some("ConfidentialVmEncryptedWithCustomerKey") => {
            return unusable("is for confidential disk encryption, which the nodes do not use", hint);
        }
        Some("EncryptionAtRestWithPlatformAndCustomerKeys") if has_driver => Finding::warning(
            Code::DiskEncryption,
            KEY.config_key,
            format!("{name} is for double encryption, which the default StorageClass does not ask for"),
            format!("{hint}, or make a StorageClass of your own that sets `diskEncryptionType`"),
        ),
        _ => Finding::passed(Code::DiskEncryption, format!("the disk encryption set {name} exists")),
    };
    let (key, access) = tokio::join!(
        attempt(
            Code::DiskEncryption,
            "the disk encryption set's key",
            "reading its vault, as the role Reader does",
            check_key(api, input, properties.active_key)
        ),
        attempt(
            Code::DiskEncryption,
            "whether the control plane may read the disk encryption set",
            "reading the subscription, as the role Reader does",
            check_access(api, input, id)
        ),
    );
    Ok([vec![of_type], key, access].concat())
}

/// Resource Manager shows a key's attributes, so cctl needs no access to the vault's contents.
async fn check_key(api: &Api, input: &Input<'_>, key: Option<ActiveKey>) -> Result<Vec<Finding>> {
    let Some(ActiveKey { key_url, source_vault: Some(vault) }) = key else { return Ok(Vec::new()) };
    let [.., "keys", name, version] = key_url.split('/').collect::<Vec<_>>()[..] else {
        return Ok(Vec::new());
    };
    let path = format!("{}/keys/{name}/versions/{version}", vault.id);
    let described = api.get::<Unnamed<VaultKey>>(&path, KEY_VAULT).await?;
    let is_disabled = described.is_some_and(|key| !key.properties.attributes.enabled);
    let finding = || KEY.unusable(input, format!("the key {key_url} is disabled"), "enable it in its vault");
    Ok(Vec::from_iter(is_disabled.then(finding)))
}

/// Only a warning: the nodes start without the right, and the identity may have it through a group.
async fn check_access(api: &Api, input: &Input<'_>, set: &str) -> Result<Vec<Finding>> {
    let has_controllers = input.config.kubernetes.as_ref().is_some_and(|kubernetes| {
        kubernetes.addons.cloud_controller != Addon::None || kubernetes.addons.disk_driver != Addon::None
    });
    let identity = input.node_identities.and_then(|identities| identities.get(IDENTITY));
    let Some(identity) = identity.filter(|_| has_controllers) else { return Ok(Vec::new()) };
    let Some(Unnamed { properties: Principal { principal_id } }) =
        api.get(identity, MANAGED_IDENTITY.version).await?
    else {
        return Ok(Vec::new());
    };
    let path = api.path("/providers/Microsoft.Authorization/roleAssignments");
    let filter = format!("principalId eq '{principal_id}'");
    for Assignment { properties, .. } in api.list(&path, AUTHORIZATION, Some(("$filter", &filter))).await? {
        if properties.principal_id == principal_id && covers(&properties.scope, set) {
            let role = api.get::<Role>(&properties.role_definition_id, AUTHORIZATION).await?;
            let blocks = role.iter().flat_map(|role| &role.properties.permissions);
            if blocks.flat_map(|block| &block.actions).any(|action| allows_reading(action)) {
                return Ok(Vec::new());
            }
        }
    }
    Ok(vec![Finding::warning(
        Code::DiskEncryption,
        KEY.config_key,
        "no role lets the control plane's identity read the set, so volumes and Services' load balancers will fail",
        format!(
            "run `az role assignment create --role Reader --assignee-principal-type ServicePrincipal \
             --assignee-object-id {principal_id} --scope '{set}'`"
        ),
    )])
}

/// Azure lists an assignment outside the subscription only if the subscription inherits it.
fn covers(scope: &str, id: &str) -> bool {
    let scope = format!("{}/", scope.to_lowercase());
    !scope.starts_with("/subscriptions/") || format!("{}/", id.to_lowercase()).starts_with(&scope)
}

/// A role's action has at most one wildcard.
fn allows_reading(action: &str) -> bool {
    let action = action.to_lowercase();
    action
        .split_once('*')
        .map_or(action == READ, |(start, end)| READ.starts_with(start) && READ.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_role_counts_only_with_the_action_and_at_or_above_the_set() {
        let set = "/subscriptions/s/resourceGroups/Keys/providers/Microsoft.Compute/diskEncryptionSets/disks";
        let group = |name| format!("/subscriptions/s/resourcegroups/{name}");
        let scopes =
            [set.into(), "/".into(), "/subscriptions/s".into(), group("keys"), group("key"), group("demo")];
        assert_eq!(scopes.map(|scope: String| covers(&scope, set)), [true, true, true, true, false, false]);

        let actions = ["*", "*/read", "Microsoft.Compute/*", READ, "Microsoft.Compute/disks/read", "*/write"];
        assert_eq!(actions.map(allows_reading), [true, true, true, true, false, false]);
    }
}
