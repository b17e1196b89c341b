//! Calls to Azure Resource Manager. A path is a resource's id, or that of a list.

use cctl_engine::Secrets;
use reqwest::header::{CONTENT_LENGTH, IF_MATCH};
use reqwest::{Client, Method, RequestBuilder};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::answers::{Page, Sku};
use super::environment::Environment;
use super::kind::{self, ResourceKind};
use super::resource::{Resource, is_subscription};
use super::tokens::Tokens;
use crate::rest::{Rest, Signs};
use crate::{Error, Place, Result};

/// Parts of the errors for a resource that something still holds, or that is just changing.
pub(super) const BUSY: &[&str] = &[
    "InUse",
    "CannotBeDeleted",
    "CannotDelete",
    "CannotRemove",
    "AnotherOperationInProgress",
    "marked for deletion",
    "NicReservedForAnotherVm",
    "PreconditionFailed",
    "ReferencedResourceNotProvisioned",
    "RetryableError",
    "RoleDefinitionHasAssignments",
];

/// A subscription that has never used a service, and a cloud that lacks it, hold nothing of it.
pub(super) const UNUSED: &[&str] =
    &["MissingSubscriptionRegistration", "SubscriptionNotRegistered", "InvalidResourceNamespace"];

pub(super) struct Api {
    pub subscription: String,
    pub region: String,
    /// The region's VM sizes, which take seconds to list.
    pub sizes: OnceCell<Vec<Sku>>,
    pub rest: Rest,
    pub secrets: Secrets,
    tokens: Tokens,
}

impl Api {
    pub async fn connect(place: &Place, secrets: &Secrets) -> Result<Self> {
        let rest = Rest::new(Client::builder(), Signs { throttled: &[], busy: BUSY }, secrets)?;
        let tokens = Tokens::new(Environment::find(&rest).await?, rest.clone(), secrets);
        let subscription = match &place.scope {
            Some(id) => id.to_lowercase(),
            None => tokens.default_subscription().await?.to_lowercase(),
        };
        if !is_subscription(&subscription) {
            let hint = "give the id that `az account list` shows, not the name";
            return Err(Error::invalid_input(format!("{subscription:?} is not a subscription's id"), hint));
        }
        let api = Self {
            subscription,
            region: place.region.clone(),
            sizes: OnceCell::new(),
            rest,
            secrets: secrets.clone(),
            tokens,
        };
        // Credentials without any right here would be told that every list is empty.
        api.rest
            .call::<IgnoredAny>(api.request(Method::GET, &api.path(""), kind::SUBSCRIPTIONS).await?)
            .await?;
        Ok(api)
    }

    pub fn environment(&self) -> &Environment {
        &self.tokens.environment
    }

    /// A path within the subscription.
    pub fn path(&self, rest: &str) -> String {
        format!("/subscriptions/{}{rest}", self.subscription)
    }

    /// `None` if it does not exist.
    pub async fn get<T: DeserializeOwned>(&self, path: &str, version: &str) -> Result<Option<T>> {
        self.rest.call_if_present(self.request(Method::GET, path, version).await?).await
    }

    pub async fn exists(&self, path: &str, version: &str) -> Result<bool> {
        Ok(self.get::<IgnoredAny>(path, version).await?.is_some())
    }

    /// Writes back what was read, unless it has changed since.
    pub async fn replace(&self, path: &str, version: &str, body: &Value) -> Result<()> {
        let request = self.request(Method::PUT, path, version).await?.json(body);
        self.rest
            .call::<IgnoredAny>(request.header(IF_MATCH, body["etag"].as_str().unwrap_or("*")))
            .await
            .map(drop)
    }

    /// Only starts the change.
    pub async fn send(&self, method: Method, path: &str, version: &str, body: &Value) -> Result<()> {
        self.rest.call::<IgnoredAny>(self.request(method, path, version).await?.json(body)).await.map(drop)
    }

    /// An action that has a result.
    pub async fn post<T: DeserializeOwned>(&self, path: &str, version: &str) -> Result<T> {
        self.rest.call(self.request(Method::POST, path, version).await?.header(CONTENT_LENGTH, 0)).await
    }

    /// Only starts the deletion.
    pub async fn delete(&self, path: &str, version: &str) -> Result<()> {
        match self
            .rest
            .call_if_present::<IgnoredAny>(self.request(Method::DELETE, path, version).await?)
            .await
        {
            // A lock is a conflict that no waiting resolves.
            Err(Error::Call { call, reason, .. }) if reason.contains("ScopeLocked") => {
                Err(Error::Call { call, reason, is_transient: false })
            }
            deleted => deleted.map(drop),
        }
    }

    /// Deletes what was read, unless it has changed since.
    pub async fn delete_unchanged(&self, path: &str, version: &str, etag: &str) -> Result<()> {
        let request = self.request(Method::DELETE, path, version).await?.header(IF_MATCH, etag);
        self.rest.call_if_present::<IgnoredAny>(request).await.map(drop)
    }

    /// The items of every page.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        version: &str,
        query: Option<(&str, &str)>,
    ) -> Result<Vec<T>> {
        let mut request = self.request(Method::GET, path, version).await?.query(query.as_slice());
        let mut items = Vec::new();
        loop {
            let page: Page<T> = self.rest.call(request).await?;
            items.extend(page.value);
            let Some(next) = page.next_link.filter(|next| !next.is_empty()) else {
                return Ok(items);
            };
            // Only the link's path and query are taken, so that the token goes to no other host.
            let next = next.splitn(4, '/').nth(3).unwrap_or_default();
            request = self.authorised(Method::GET, &format!("/{next}")).await?;
        }
    }

    /// All of a kind, from its own service: Resource Manager's index lags behind a creation.
    pub async fn all(&self, kind: &'static ResourceKind) -> Result<Vec<Resource>> {
        match self.list(&self.path(&format!("/providers/{}", kind.path)), kind.version, None).await {
            Err(Error::Call { reason, .. }) if UNUSED.iter().any(|code| reason.contains(code)) => {
                Ok(Vec::new())
            }
            listed => Ok(listed?.into_iter().map(|listed| Resource::new(kind, listed)).collect()),
        }
    }

    async fn request(&self, method: Method, path: &str, version: &str) -> Result<RequestBuilder> {
        Ok(self.authorised(method, path).await?.query(&[("api-version", version)]))
    }

    async fn authorised(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let url = format!("{}{path}", self.tokens.environment.manager);
        Ok(self.rest.client.request(method, url).bearer_auth(self.tokens.get(&self.subscription).await?))
    }
}
