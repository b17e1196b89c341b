//! Removing what was found.

use serde_json::Value;

use super::answers::{Envelope, Provisioning, Reference, Unnamed};
use super::api::Api;
use super::group;
use super::kind::{self, AUTHORIZATION, GROUPS, NETWORK};
use super::resource::{UID, segment};
use crate::json::parse;
use crate::{Error, Found, Result};

pub(super) async fn remove(api: &Api, found: &Found) -> Result<()> {
    // The provider joins two ids for an association, and for a role and its scope.
    let (id, other) = found.id.split_once('|').unwrap_or((&found.id, ""));
    match found.kind {
        kind::BALANCING_RULE => {
            let (balancer, name) = id.rsplit_once("/loadbalancingrules/").unwrap_or_default();
            edit(api, balancer, |properties| {
                let rules = properties["loadBalancingRules"].as_array_mut();
                rules.into_iter().for_each(|rules| rules.retain(|rule| rule["name"] != name));
            })
            .await
        }
        kind::GROUP_OF_INTERFACE => {
            edit(api, id, |properties| properties["networkSecurityGroup"] = Value::Null).await
        }
        kind::ROLE_ASSIGNMENT => api.delete(id, AUTHORIZATION).await,
        kind::ROLE => {
            let role =
                format!("{other}/providers/Microsoft.Authorization/roleDefinitions/{}", segment(id, 6));
            api.delete(&role, AUTHORIZATION).await
        }
        kind::RESOURCE_GROUP => remove_group(api, id).await,
        name => {
            let mut kinds =
                kind::OF_A_CLUSTER.iter().chain([&kind::MANAGED_IDENTITY, &kind::STORAGE_ACCOUNT]);
            let kind = kinds.find(|kind| kind.name == name).expect("all else goes with its parent");
            api.delete(id, kind.version).await
        }
    }
}

/// For what has no call of its own. The resource is written back whole, so it is kept as plain JSON.
async fn edit(api: &Api, id: &str, change: impl FnOnce(&mut Value)) -> Result<()> {
    let Some(mut body) = api.get::<Value>(id, NETWORK).await? else { return Ok(()) };
    let call = format!("GET {id}");
    let state: Unnamed<Provisioning> = parse(&call, body.clone())?;
    // Writing what is on its way out could bring it back.
    if state.properties.provisioning_state.as_deref() == Some("Deleting") {
        return Ok(());
    }
    let as_spelled: Reference = parse(&call, body.clone())?;
    change(&mut body["properties"]);
    api.replace(&as_spelled.id, NETWORK, &body).await
}

/// Azure deletes a group with all that is in it, so only an empty one is deleted.
async fn remove_group(api: &Api, id: &str) -> Result<()> {
    let Some(group) = api.get::<Envelope>(id, GROUPS).await? else { return Ok(()) };
    let (name, uid) = (&group.name, group.tag(UID).unwrap_or_default());
    let contents = group::contents(api, name).await?;
    let is_own =
        |id: &&String| segment(id, 7) == "userassignedidentities" && id.ends_with(&format!("-{uid}"));
    let others: Vec<_> = contents.iter().filter(|id| !is_own(id)).map(|id| group::short(id)).collect();
    if !others.is_empty() {
        return Err(Error::invalid_input(
            format!("the resource group {name} still holds {}", others.join(", ")),
            "move those to another group or delete them, then run this command again",
        ));
    }
    // A role outlives its group, and could not be found without it.
    if contents.is_empty() && group::role(api, id, uid).await?.is_none() {
        return api.delete(id, GROUPS).await;
    }
    let reason = "its identity or its role is still there".into();
    Err(Error::Call { call: format!("DELETE {id}"), reason, is_transient: true })
}
