//! Calls to the services of one project in one region.

use cctl_engine::Secrets;
use reqwest::{Method, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;

use super::answers::{CatalogEntry, Link};
use super::credentials::{Credentials, SECRETS};
use super::login::{Session, keystone_url, log_in};
use super::user::User;
use crate::rest::{Answer, Rest, Signs};
use crate::{Error, Result, json};

/// Cinder answers 400 for a volume that is still attached, and Nova for a try to detach it.
pub(super) const BUSY: &[&str] = &[
    "status must be available",
    "root device volume",
    "InUse",
    "has children",
    "is immutable and cannot be updated",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Service {
    Compute,
    Network,
    Volume,
    Image,
    LoadBalancer,
    Dns,
}

impl Service {
    /// Its types in the catalog, and the version that its URL there may lack.
    fn entry(self) -> (&'static [&'static str], &'static str) {
        match self {
            Self::Compute => (&["compute"], ""),
            Self::Network => (&["network"], "/v2.0"),
            Self::Volume => (&["volumev3", "block-storage"], ""),
            Self::Image => (&["image"], "/v2"),
            Self::LoadBalancer => (&["load-balancer"], "/v2.0"),
            Self::Dns => (&["dns"], "/v2"),
        }
    }

    fn url(self, catalog: &[CatalogEntry], region: &str, interface: &str) -> Option<String> {
        let (types, version) = self.entry();
        let services =
            types.iter().flat_map(|wanted| catalog.iter().filter(move |service| service.r#type == *wanted));
        let endpoint = services.flat_map(|service| &service.endpoints).find(|endpoint| {
            endpoint.interface == interface
                && endpoint.region.iter().chain(&endpoint.region_id).any(|own| own == region)
        })?;
        let url = endpoint.url.trim_end_matches('/');
        Some(match version {
            "" => url.to_owned(),
            _ => format!("{}{version}", url.trim_end_matches("/v2.0").trim_end_matches("/v2")),
        })
    }
}

pub(super) struct Api {
    pub project: String,
    pub region: String,
    pub credentials: Credentials,
    pub user: User,
    pub rest: Rest,
    pub secrets: Secrets,
    catalog: Vec<CatalogEntry>,
    token: Mutex<String>,
}

impl Api {
    pub async fn connect(credentials: Credentials, region: &str, secrets: &Secrets) -> Result<Self> {
        SECRETS.iter().filter_map(|key| credentials.get(key)).for_each(|secret| secrets.learn(secret));
        let rest = Rest::new(credentials.client()?, Signs { throttled: &[], busy: BUSY }, secrets)?;
        let Session { token, project, facts } = log_in(&rest, &credentials).await?;
        secrets.learn(&token);
        let api = Self {
            project,
            region: region.to_owned(),
            user: User::of(&facts),
            catalog: facts.catalog,
            token: token.into(),
            secrets: secrets.clone(),
            credentials,
            rest,
        };
        for service in [Service::Compute, Service::Network, Service::Volume, Service::Image] {
            api.url(service, "")?;
        }
        Ok(api)
    }

    /// Those that can run machines.
    pub fn regions(&self) -> std::collections::BTreeSet<&str> {
        let compute = self.catalog.iter().filter(|service| service.r#type == "compute");
        compute
            .flat_map(|service| &service.endpoints)
            .filter_map(|endpoint| endpoint.region.as_deref())
            .collect()
    }

    /// Whether the cloud has Octavia, and lets these credentials use it.
    pub async fn has_octavia(&self) -> Result<bool> {
        let Ok(mut url) = self.url(Service::LoadBalancer, "lbaas/loadbalancers") else { return Ok(false) };
        url.query_pairs_mut().append_pair("project_id", &self.project).append_pair("limit", "1");
        match self.send(Method::GET, &url, None).await? {
            answer if answer.status == StatusCode::FORBIDDEN => Ok(false),
            answer => self.rest.accept(answer).map(|_| true),
        }
    }

    /// Keystone's answer, whatever it says, about the user's own.
    pub async fn application_credentials(
        &self,
        method: Method,
        path: &str,
        body: Option<Value>,
    ) -> Result<Answer> {
        let url = format!(
            "{}/users/{}/application_credentials{path}",
            keystone_url(&self.credentials)?,
            self.user.id
        );
        self.send(method, &Url::parse(&url).expect("the login went to this URL"), body).await
    }

    /// Changes or deletes a resource. It is no error if that does not exist.
    pub async fn call(
        &self,
        method: Method,
        service: Service,
        path: &str,
        body: Option<Value>,
    ) -> Result<()> {
        let answer = self.send(method, &self.url(service, path)?, body).await?;
        match answer.status {
            // Cinder accepts a deletion in plain text.
            StatusCode::NOT_FOUND | StatusCode::ACCEPTED => Ok(()),
            _ => self.rest.accept(answer).map(drop),
        }
    }

    /// `None` if there is no such resource. All services but Glance wrap it in an object with one `key`.
    pub async fn get<T: DeserializeOwned>(
        &self,
        service: Service,
        path: &str,
        key: Option<&str>,
    ) -> Result<Option<T>> {
        let answer = self.send(Method::GET, &self.url(service, path)?, None).await?;
        match key {
            _ if answer.status == StatusCode::NOT_FOUND => Ok(None),
            Some(key) => self.rest.read_field(answer, key).map(Some),
            None => self.rest.read(answer).map(Some),
        }
    }

    /// The items under `key`, of all pages.
    pub async fn list<T: DeserializeOwned>(
        &self,
        service: Service,
        path: &str,
        key: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<T>> {
        let (mut all, mut position) = (Vec::new(), None);
        loop {
            let mut url = self.url(service, path)?;
            url.query_pairs_mut().extend_pairs(query).extend_pairs(&position);
            let answer = self.send(Method::GET, &url, None).await?;
            let marker = next_marker(url.path(), &answer.body)?;
            let listed: Vec<T> = self.rest.read_field(answer, key)?;
            let is_last = listed.is_empty();
            all.extend(listed);
            // Nova cuts this one list short without a link to the rest.
            let next = match key {
                "server_groups" => Some(("offset", all.len().to_string())),
                _ => marker.map(|marker| ("marker", marker)),
            };
            if is_last || next.is_none() || next == position {
                return Ok(all);
            }
            position = next;
        }
    }

    fn url(&self, service: Service, path: &str) -> Result<Url> {
        let (region, interface) = (&self.region, self.credentials.interface());
        let base = service.url(&self.catalog, region, interface);
        base.and_then(|base| Url::parse(&format!("{base}/{path}")).ok()).ok_or_else(|| {
            Error::invalid_input(
                format!(
                    "the catalog has no {interface} {} service in the region {region}",
                    service.entry().0[0]
                ),
                format!(
                    "check OS_INTERFACE, and `provider.openstack.region`: the cloud has [{}]",
                    Vec::from_iter(self.regions()).join(", ")
                ),
            )
        })
    }

    /// A token lasts an hour by default, and a run may last longer.
    async fn send(&self, method: Method, url: &Url, body: Option<Value>) -> Result<Answer> {
        let send = |token: &str| {
            let request = self.rest.client.request(method.clone(), url.clone()).header("x-auth-token", token);
            let request = request.header("accept", "application/json");
            self.rest.send(body.iter().fold(request, |request, body| request.json(body)))
        };
        let used = self.token.lock().await.clone();
        let answer = send(&used).await?;
        if answer.status != StatusCode::UNAUTHORIZED {
            return Ok(answer);
        }
        let mut token = self.token.lock().await;
        if *token == used {
            *token = log_in(&self.rest, &self.credentials).await?.token;
            self.secrets.learn(&token);
        }
        send(&token).await
    }
}

/// Only the marker is taken from a link: behind a proxy, its host is often an inner one.
fn next_marker(path: &str, page: &Value) -> Result<Option<String>> {
    let links = page.as_object().into_iter().flatten().find(|(key, _)| key.ends_with("_links"));
    let links: Option<Vec<Link>> =
        json::parse(&format!("GET {path}"), links.map(|(_, links)| links.clone()).into())?;
    let link = links.iter().flatten().find(|link| link.rel == "next").map(|link| link.href.as_str());
    // Glance has its link in a field of its own.
    let Some((_, query)) = link.or(page["next"].as_str()).and_then(|link| link.split_once('?')) else {
        return Ok(None);
    };
    let marker = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "marker");
    Ok(marker.map(|(_, marker)| marker.into_owned()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_endpoint_is_that_of_the_region_and_the_interface_with_one_version() {
        let endpoint =
            |region, interface, url| json!({ "region_id": region, "interface": interface, "url": url });
        let endpoints = [
            endpoint("a", "public", "https://a/"),
            endpoint("b", "internal", "https://in/v2.0/"),
            endpoint("b", "public", "https://b/v2"),
        ];
        let catalog =
            [serde_json::from_value(json!({ "type": "load-balancer", "endpoints": endpoints })).unwrap()];
        let url = |region, interface| Service::LoadBalancer.url(&catalog, region, interface);
        assert_eq!(url("a", "public").unwrap(), "https://a/v2.0");
        assert_eq!(url("b", "public").unwrap(), "https://b/v2.0");
        assert_eq!(url("b", "internal").unwrap(), "https://in/v2.0");
        assert_eq!(url("a", "internal"), None);
    }

    #[test]
    fn the_marker_is_that_of_the_next_page() {
        let next_marker = |page: &Value| next_marker("/ports", page).unwrap();
        let links = json!([{ "rel": "previous", "href": "http://a?marker=1" }, { "rel": "next", "href": "http://a?x=y&marker=2" }]);
        assert_eq!(next_marker(&json!({ "ports_links": links })).unwrap(), "2");
        assert_eq!(next_marker(&json!({ "next": "/v2/images?marker=3" })).unwrap(), "3");
        assert_eq!(next_marker(&json!({ "ports_links": [links[0]], "first": "/v2/images?marker=0" })), None);
    }
}
