//! Calling Blob Storage with a storage account's key, which whoever manages the account can get.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cctl_engine::Secrets;
use jiff::Timestamp;
use reqwest::header::AUTHORIZATION;
use reqwest::{Method, Url};

use super::answers::StorageKeys;
use super::api::Api;
use super::kind::STORAGE;
use crate::rest::Rest;
use crate::{Error, Result};

pub(super) const BLOB_API: &str = "2023-11-03";

pub(super) struct Blob<'a> {
    pub account: &'a str,
    pub key: &'a str,
    pub url: &'a str,
}

impl Blob<'_> {
    pub async fn put_json(&self, rest: &Rest, content: &str) -> Result<()> {
        let url = Url::parse(self.url).map_err(|error| Error::unexpected_answer(self.url, error))?;
        let date = now();
        let headers = [
            ("x-ms-blob-content-type", "application/json"),
            ("x-ms-blob-type", "BlockBlob"),
            ("x-ms-date", date.as_str()),
            ("x-ms-version", BLOB_API),
        ];
        let resource = format!("/{}{}", self.account, url.path());
        let signature = sign(self.key, &Method::PUT, content.len(), &headers, &resource)?;
        let request =
            headers.iter().fold(rest.client.put(url), |request, (name, value)| request.header(*name, *value));
        let request = request.header(AUTHORIZATION, format!("SharedKey {}:{signature}", self.account));
        rest.accept(rest.send(request.body(content.to_owned())).await?).map(drop)
    }
}

/// `account` is a resource id.
pub(super) async fn account_key(api: &Api, account: &str, secrets: &Secrets) -> Result<String> {
    let StorageKeys { keys } = api.post(&format!("{account}/listKeys"), STORAGE).await?;
    let key = keys.into_iter().next().ok_or_else(|| Error::unexpected_answer("listKeys", "it has no key"))?;
    secrets.learn(&key.value);
    Ok(key.value)
}

/// For `x-ms-date`.
pub(super) fn now() -> String {
    Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()
}

/// For a request that has, of the eleven standard headers that a signature covers, at most the body's length.
/// `headers` are Azure's own, in alphabetical order.
pub(super) fn sign(
    key: &str,
    method: &Method,
    length: usize,
    headers: &[(&str, &str)],
    resource: &str,
) -> Result<String> {
    let key = BASE64_STANDARD.decode(key.trim()).map_err(|_| {
        Error::invalid_input("the storage account's key is not in base64", "correct ARM_ACCESS_KEY")
    })?;
    let length = if length == 0 { String::new() } else { length.to_string() };
    let headers: String = headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
    let text = format!("{method}\n\n\n{length}{}{headers}{resource}", "\n".repeat(9));
    Ok(BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes())))
}
