//! Fetching one manifest over HTTP.

use std::error::Error as _;
use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{Client, Url};

use super::MAX_BYTES;
use super::files::too_large;
use super::source::shown;
use crate::{Error, Result};

const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const SILENCE: Duration = Duration::from_secs(15);
const TIME_LIMIT: Duration = Duration::from_secs(180);

enum Fault {
    Request(reqwest::Error, Option<Duration>),
    TooLarge,
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        Self::Request(error, None)
    }
}

pub(super) async fn download(url: &Url) -> Result<Vec<u8>> {
    let mut attempt = 1;
    loop {
        let (error, asked_for) = match try_once(url).await {
            Ok(bytes) => return Ok(bytes),
            Err(Fault::TooLarge) => return Err(too_large(&shown(url.as_str()))),
            Err(Fault::Request(error, asked_for)) => (error.without_url(), asked_for),
        };
        let is_passing = match error.status() {
            Some(status) => status.is_server_error() || [408, 429].contains(&status.as_u16()),
            None => !error.is_redirect() && !error.is_builder(),
        };
        if !is_passing || attempt == ATTEMPTS {
            return Err(failure(url, &error));
        }
        tokio::time::sleep(asked_for.unwrap_or(FIRST_PAUSE * (1 << (attempt - 1))).min(LONGEST_PAUSE)).await;
        attempt += 1;
    }
}

async fn try_once(url: &Url) -> Result<Vec<u8>, Fault> {
    // What is fetched runs as the cluster's administrator, so no redirect may leave TLS.
    let client = Client::builder().https_only(url.scheme() == "https").user_agent("cctl");
    let client = client.connect_timeout(SILENCE).read_timeout(SILENCE).timeout(TIME_LIMIT).build()?;
    let response = client.get(url.clone()).send().await?;
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let mut response = response
        .error_for_status()
        .map_err(|error| Fault::Request(error, seconds.map(Duration::from_secs)))?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_BYTES {
            return Err(Fault::TooLarge);
        }
    }
    Ok(bytes)
}

fn failure(url: &Url, error: &reqwest::Error) -> Error {
    let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
    let (reason, hint) = match error.status() {
        Some(status) if status.is_client_error() => (
            format!("HTTP {status}"),
            "check the URL and its login, and any mirror under `kubernetes.mirrors.addons`",
        ),
        Some(status) => {
            (format!("HTTP {status}"), "try again later, or name a mirror under `kubernetes.mirrors.addons`")
        }
        None => (
            cause.map_or_else(|| error.to_string(), ToString::to_string),
            "check this machine's network and proxy, or name a mirror under `kubernetes.mirrors.addons`",
        ),
    };
    Error::failed(format!("cannot download {}: {reason}", shown(url.as_str())), hint)
}
