//! The locks of the azurerm backend that the engine cannot free.
//!
//! The engine takes a lease on the state's blob, and then writes its name into the blob's metadata. Killed
//! between the two, it leaves a lease that never expires and that `force-unlock` refuses.

use cctl_config::Azurerm;
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH};
use reqwest::{Client, Method, StatusCode, Url};

use super::answers::{StorageAccount, Unnamed};
use super::api::Api;
use super::environment::Environment;
use super::kind::STORAGE;
use super::shared_key::{self, BLOB_API};
use super::storage::account_id;
use super::tokens::Tokens;
use crate::environment::variable;
use crate::rest::{Answer, Rest, Signs};
use crate::{Error, Place, Result, Session};

pub struct OwnerlessLocks {
    rest: Rest,
    account: String,
    container: Url,
    login: Login,
}

/// The ways in which the engine logs in, in its order.
enum Login {
    AccountKey(String),
    SharedAccessSignature(String),
    Token(String),
}

impl OwnerlessLocks {
    pub async fn connect(settings: &Azurerm, session: &Session) -> Result<Self> {
        let (account, secrets) = (settings.storage_account_name.clone(), &session.secrets);
        let rest = Rest::new(Client::builder(), Signs::default(), secrets)?;
        let environment = Environment::find(&rest).await?;
        let mut server = format!("https://{account}.blob.{}", environment.storage);
        let login =
            match (variable("ARM_ACCESS_KEY"), variable("ARM_SAS_TOKEN"), &settings.resource_group_name) {
                (Some(key), ..) => Login::AccountKey(key),
                (_, Some(signature), _) => Login::SharedAccessSignature(signature),
                (.., Some(group)) if variable("ARM_USE_AZUREAD").is_none_or(|value| value != "true") => {
                    let api = Api::connect(&Place { region: String::new(), scope: None }, secrets).await?;
                    let id = account_id(&api, group, &account);
                    let described = api.get::<Unnamed<StorageAccount>>(&id, STORAGE).await?;
                    server = described
                        .and_then(|own| Some(own.properties.primary_endpoints?.blob))
                        .unwrap_or(server);
                    Login::AccountKey(shared_key::account_key(&api, &id, secrets).await?)
                }
                _ => {
                    let audience = Environment { manager: "https://storage.azure.com".into(), ..environment };
                    let tokens = Tokens::new(audience, rest.clone(), secrets);
                    Login::Token(tokens.get(&tokens.default_subscription().await?).await?)
                }
            };
        let container = format!("{}/{}", server.trim_end_matches('/'), settings.container_name);
        let container = Url::parse(&container).map_err(|error| {
            Error::invalid_input(format!("{container}: {error}"), "correct `state.azurerm`")
        })?;
        Ok(Self { rest, account, container, login })
    }

    /// Whether a blob has a lease and does not say whose it is.
    pub async fn is_on(&self, blob: &str) -> Result<bool> {
        let answer = self.send(Method::HEAD, blob, &[]).await?;
        if answer.status == StatusCode::NOT_FOUND {
            return Ok(false);
        }
        let headers = self.rest.accept(answer)?.headers;
        let is_leased = headers.get("x-ms-lease-status").is_some_and(|status| status == "locked");
        Ok(is_leased && headers.get("x-ms-meta-terraformlockid").is_none_or(|owner| owner.is_empty()))
    }

    pub async fn break_lease(&self, blob: &str) -> Result<()> {
        let at_once = [("x-ms-lease-action", "break"), ("x-ms-lease-break-period", "0")];
        self.rest.accept(self.send(Method::PUT, blob, &at_once).await?).map(drop)
    }

    /// The only PUT is that of a lease. `own` are headers in alphabetical order, between `x-ms-date` and `x-ms-version`.
    async fn send(&self, method: Method, blob: &str, own: &[(&str, &str)]) -> Result<Answer> {
        let mut url = self.container.clone();
        url.path_segments_mut().expect("it is an HTTP URL").extend(blob.split('/'));
        if let Login::SharedAccessSignature(signature) = &self.login {
            url.set_query(Some(signature.trim_start_matches('?')));
        }
        let is_lease = method == Method::PUT;
        if is_lease {
            url.query_pairs_mut().append_pair("comp", "lease");
        }
        let date = shared_key::now();
        let headers = [&[("x-ms-date", date.as_str())], own, &[("x-ms-version", BLOB_API)]].concat();
        let request = self.rest.client.request(method.clone(), url.clone()).header(CONTENT_LENGTH, 0);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let request = match &self.login {
            Login::SharedAccessSignature(_) => request,
            Login::Token(token) => request.bearer_auth(token),
            Login::AccountKey(key) => {
                let resource =
                    format!("/{}{}{}", self.account, url.path(), if is_lease { "\ncomp:lease" } else { "" });
                let signature = shared_key::sign(key, &method, 0, &headers, &resource)?;
                request.header(AUTHORIZATION, format!("SharedKey {}:{signature}", self.account))
            }
        };
        self.rest.send(request).await
    }
}
