//! Finding an IAM stack's accounts, role and bindings, and who uses them.

use cctl_engine::Resource;
use serde::de::IgnoredAny;
use serde_json::json;

use super::answers::{AttachedAccount, IamResource, Instance, InstanceTemplate, Policy};
use super::api::{Api, last};
use super::ownership_tag::{self, OwnershipTag};
use super::service::{IAM, PROJECTS};
use super::{find, kind};
use crate::{Found, Identity, NodeIdentities, Removal, Result};

pub(super) async fn find(api: &Api, identity: &Identity) -> Result<Vec<Found>> {
    let (ownership, mut found) = (OwnershipTag::new(identity), Vec::new());
    let emails = ["", "-w"]
        .map(|ending| format!("{}{ending}@{}.iam.gserviceaccount.com", ownership.name, api.project));
    // A binding outlives its account, as `deleted:serviceAccount:EMAIL?uid=NUMBER`. Making one twice
    // does no harm, so none is adopted.
    let is_own =
        |member: &&String| member.split([':', '?']).any(|part| emails.iter().any(|email| email == part));
    for binding in policy(api).await?.bindings {
        for member in binding.members.iter().filter(is_own) {
            found.push(find::new(
                kind::BINDING,
                binding_id(api, &binding.role, member),
                None,
                Removal::Direct,
            ));
        }
    }

    // Deleted roles are not listed. Keys, and bindings on an account, go with that account.
    let roles: Vec<IamResource> = api.list(IAM, &api.path("roles"), None).await?;
    let accounts: Vec<IamResource> = api.list(IAM, &api.path("serviceAccounts"), None).await?;
    let all = roles
        .iter()
        .map(|role| (kind::ROLE, role))
        .chain(accounts.iter().map(|own| (kind::SERVICE_ACCOUNT, own)));
    for (kind, resource) in all {
        let (path, description) = (&resource.name, resource.description.as_deref());
        if last(path).replace('_', "-").starts_with(&ownership.name)
            && ownership.is_in_description(description)
        {
            found.push(find::new(
                kind,
                path.to_owned(),
                ownership_tag::address(description),
                Removal::Direct,
            ));
        }
    }
    Ok(found)
}

/// The policy goes back with its etag, so a change that someone else made meanwhile is never lost.
pub(super) async fn unbind(api: &Api, id: &str) -> Result<()> {
    let mut policy = policy(api).await?;
    let count = |policy: &Policy| policy.bindings.iter().map(|binding| binding.members.len()).sum::<usize>();
    let before = count(&policy);
    for binding in &mut policy.bindings {
        binding.members.retain(|member| binding_id(api, &binding.role, member) != id);
    }
    if count(&policy) < before {
        policy.bindings.retain(|binding| !binding.members.is_empty());
        policy.version = Some(CONDITIONS);
        let path = format!("projects/{}:setIamPolicy", api.project);
        api.post::<IgnoredAny>(PROJECTS, &path, &json!({ "policy": policy })).await?;
    }
    Ok(())
}

/// A template counts too: its group may be empty just now.
pub(super) async fn nodes_using(api: &Api, identities: &NodeIdentities) -> Result<Vec<String>> {
    let instances: Vec<Instance> = api.list_aggregated("instances", None, |_| true).await?;
    let templates: Vec<InstanceTemplate> = api.list_aggregated("instanceTemplates", None, |_| true).await?;
    let instances = instances.into_iter().map(|instance| (instance.name, instance.service_accounts));
    let templates =
        templates.into_iter().map(|template| (template.name, template.properties.service_accounts));
    let is_own = |account: &AttachedAccount| identities.values().any(|own| account.email == *own);
    let users = instances.chain(templates).filter(|(_, accounts)| accounts.iter().any(is_own));
    Ok(users.map(|(name, _)| name).collect())
}

/// The version of a policy that has conditions. Writing back a lower one would lose them.
const CONDITIONS: u8 = 3;

pub(super) async fn policy(api: &Api) -> Result<Policy> {
    let options = json!({ "options": { "requestedPolicyVersion": CONDITIONS } });
    api.post(PROJECTS, &format!("projects/{}:getIamPolicy", api.project), &options).await
}

pub(super) fn binding_id(api: &Api, role: &str, member: &str) -> String {
    format!("{}/{role}/{member}", api.project)
}

/// The provider ends a binding's id with its condition, which `find` leaves out.
pub(super) fn id_in_state(resource: &Resource) -> &str {
    let id = resource.id();
    let title = resource.attributes["condition"][0]["title"].as_str();
    title.and_then(|title| id.split_once(&format!("/{title}/"))).map_or(id, |(binding, _)| binding)
}
