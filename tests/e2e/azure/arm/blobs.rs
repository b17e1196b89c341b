//! Of Blob Storage, only the leases that a killed engine leaves, and writing a whole blob.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use rustls::crypto::aws_lc_rs::cipher_suite::TLS13_AES_128_GCM_SHA256;
use serde_json::Value;

use super::{Inner, Reply};
use crate::testbed::Request;

pub const KEY: &str = "ZHVtbXktYWNjb3VudC1rZXk=";

pub fn answer(inner: &mut Inner, path: &str, query: &str, request: &Request) -> Reply {
    let login =
        request.header("authorization").strip_prefix("SharedKey ").and_then(|login| login.split_once(':'));
    let (account, given) = login.unwrap_or_default();
    let container = format!(
        "/storageaccounts/{account}/blobservices/default/containers/{}",
        path.split('/').nth(2).unwrap_or_default()
    );
    let status = match request.method.as_str() {
        _ if given != signature(account, path, query, request) => 403,
        "PUT"
            if request.header("x-ms-blob-type") == "BlockBlob"
                && inner.store.resources.keys().any(|id| id.ends_with(&container)) =>
        {
            inner.blobs.insert(path.to_owned(), String::from_utf8(request.body.clone()).unwrap());
            201
        }
        "HEAD" if inner.leased_blobs.contains(path) => 200,
        "PUT"
            if query == "comp=lease"
                && request.header("x-ms-lease-action") == "break"
                && inner.leased_blobs.remove(path) =>
        {
            202
        }
        _ => 404,
    };
    (status, Value::Null)
}

/// As "Authorize with Shared Key" has it: the verb, eleven standard headers, Azure's own, and the resource.
fn signature(account: &str, path: &str, query: &str, request: &Request) -> String {
    let own = request.headers.iter().filter(|(name, _)| name.starts_with("x-ms-"));
    let mut own: Vec<_> = own.map(|(name, value)| format!("{name}:{value}")).collect();
    own.sort();
    let parameters = query.split_terminator('&').map(|pair| pair.replacen('=', ":", 1));
    let mut standard = vec![String::new(); 11];
    standard[2] = if request.body.is_empty() { String::new() } else { request.body.len().to_string() };
    request.header("content-type").clone_into(&mut standard[4]);
    let start = [request.method.clone()].into_iter().chain(standard);
    let lines: Vec<_> = start.chain(own).chain([format!("/{account}{path}")]).chain(parameters).collect();
    let hmac = TLS13_AES_128_GCM_SHA256.tls13().unwrap().hkdf_provider;
    let key = rustls::crypto::tls13::OkmBlock::new(&BASE64_STANDARD.decode(KEY).unwrap());
    BASE64_STANDARD.encode(hmac.hmac_sign(&key, lines.join("\n").as_bytes()))
}
