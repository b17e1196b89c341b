//! Removing one resource that was found.

use std::time::Duration;

use reqwest::Method;
use serde::de::IgnoredAny;

use super::answers::Operation;
use super::api::{self, Api, relative};
use super::service::{COMPUTE, DNS, IAM};
use super::{identities, kind, kubernetes};
use crate::{Error, Found, Result};

/// A refusal shows within moments. A deletion can take minutes, and the next search tells its end.
const LOOKS: u32 = 4;
const PAUSE: Duration = Duration::from_millis(500);

pub(super) async fn remove(api: &Api, found: &Found) -> Result<()> {
    let delete = |service| api.call::<IgnoredAny>(Method::DELETE, service, &found.id);
    let failure = |reason: String, is_transient| Error::Call {
        call: format!("Deleting {found}"),
        reason,
        is_transient,
    };
    match found.kind {
        kind::BINDING => identities::unbind(api, &found.id).await,
        kind::ROLE | kind::SERVICE_ACCOUNT | kind::POOL => delete(IAM).await.map(drop),
        kind::DNS_RECORD | kind::DNS_ZONE => delete(DNS).await.map(drop),
        _ => {
            if found.kind == kind::FIREWALL.name
                && let Some(part) = kubernetes::dependent(api, &found.id).await?
            {
                return Err(failure(format!("{part} has to go first"), true));
            }
            let started = api.call(Method::DELETE, COMPUTE, &found.id).await?;
            let Some(operation) = watch(api, started).await? else { return Ok(()) };
            match operation.errors().iter().find(|error| error.code != "RESOURCE_NOT_FOUND") {
                Some(error) => {
                    let reason = error.to_string();
                    let is_transient = api::is_busy(&reason) || operation.http_error_status_code >= Some(500);
                    Err(failure(reason, is_transient))
                }
                None => Ok(()),
            }
        }
    }
}

async fn watch(api: &Api, mut operation: Option<Operation>) -> Result<Option<Operation>> {
    for look in 0..LOOKS {
        let Some(running) = operation.as_ref().filter(|operation| !operation.is_done()) else { break };
        tokio::time::sleep(PAUSE * look).await;
        operation = api.get(COMPUTE, relative(&running.self_link)).await?;
    }
    Ok(operation)
}
