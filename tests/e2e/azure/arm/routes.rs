//! Which request gets which answer.

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::store::Store;
use super::{CLIENT, Inner, Reply, TENANT, blobs, catalog, dns, limits, refusal, scale_sets, store};
use crate::testbed::{Request, SECRET_KEY};

/// So small that most lists have a next page.
const PAGE: usize = 2;

/// The provider reads its claims. Its end is the secret that no run may print.
pub fn token() -> String {
    let parts = [json!({ "alg": "none" }), json!({ "oid": CLIENT, "tid": TENANT, "appid": CLIENT })];
    format!("{}.{SECRET_KEY}", parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join("."))
}

pub fn route(inner: &mut Inner, host: &str, request: &Request) -> Reply {
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    let (path, url) = (format!("/{}", path.trim_start_matches('/')), format!("https://{host}"));
    match path.as_str() {
        "/metadata/endpoints" => {
            let login = json!({ "loginEndpoint": url, "audiences": [url], "tenant": "common", "identityProvider": "AAD" });
            let cloud = json!({
                "name": "Local", "resourceManager": format!("{url}/"), "microsoftGraphResourceId": format!("{url}/"),
                "authentication": login, "suffixes": { "storage": "storage.invalid", "keyVaultDns": "vault.invalid" },
            });
            (200, cloud)
        }
        "/ci" => {
            let token = format!("{} {} {query}", request.method, request.header("authorization"));
            (200, json!({ if request.method == "GET" { "value" } else { "oidcToken" }: token }))
        }
        _ if path.starts_with("/blobs/") => blobs::answer(inner, &path, query, request),
        _ if path.ends_with("/token") => sign_in(inner, &path, query, request),
        _ if request.header("authorization") != format!("Bearer {}", token()) => {
            refusal(401, "InvalidAuthenticationToken", request.header("authorization"))
        }
        _ if is_throttled(inner, format!("{} {path}", request.method)) => {
            refusal(429, "TooManyRequests", "too many requests")
        }
        "/operation" => (200, json!({ "status": "Succeeded" })),
        "/operation/failed" => (
            200,
            json!({ "status": "Failed", "error": { "code": "AllocationFailed", "message": "no room" } }),
        ),
        _ if path.ends_with("/listKeys") => (200, json!({ "keys": [{ "value": blobs::KEY }] })),
        _ if request.method == "GET" => {
            // The provider does not start without this list.
            inner.needed.extend(path.ends_with("/providers").then(|| "providers/read".to_owned()));
            read(inner, &path, query, &url)
        }
        _ => change(inner, &path, &url, request),
    }
}

fn is_throttled(inner: &mut Inner, call: String) -> bool {
    inner.throttled.as_mut().is_some_and(|throttled| throttled.insert(call))
}

fn sign_in(inner: &mut Inner, path: &str, query: &str, request: &Request) -> Reply {
    let pairs = form_urlencoded::parse(query.as_bytes()).chain(form_urlencoded::parse(&request.body));
    let pairs: Vec<_> = pairs.map(|(name, value)| format!("{name}={value}")).collect();
    inner.sign_ins.push(format!("{path} {}", pairs.join(" ")));
    match pairs.iter().find_map(|pair| pair.strip_prefix("client_secret=")) {
        Some(wrong) if wrong != SECRET_KEY => (
            401,
            json!({ "error": "invalid_client", "error_description": format!("AADSTS7000215: {wrong}") }),
        ),
        _ => (200, json!({ "access_token": token(), "token_type": "Bearer", "expires_in": 3600 })),
    }
}

fn read(inner: &Inner, path: &str, query: &str, url: &str) -> Reply {
    let parameter = |wanted: &str| {
        let found = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == wanted);
        found.map(|(_, value)| value.into_owned()).unwrap_or_default()
    };
    let page = |all: Vec<Value>| {
        let (start, size) = match parameter("skip").parse() {
            Ok(start) => (start, PAGE),
            Err(_) => (0, if inner.has_empty_first_pages { 0 } else { PAGE }),
        };
        let rest = query.split('&').filter(|pair| !pair.starts_with("skip=")).collect::<Vec<_>>().join("&");
        let next = (start + size < all.len()).then(|| format!("{url}{path}?{rest}&skip={}", start + size));
        Some(json!({ "value": all.into_iter().skip(start).take(size).collect::<Vec<_>>(), "nextLink": next }))
    };
    let lower = path.to_lowercase();
    let segments: Vec<_> = lower.split('/').skip(1).collect();
    let body = match segments[..] {
        ["subscriptions", id] => Some(json!({ "subscriptionId": id })),
        ["subscriptions", _, "locations"] => Some(json!({ "value": catalog::locations() })),
        [.., "microsoft.compute", "skus"] => {
            page(catalog::sizes(parameter("$filter").split('\'').nth(1).unwrap_or_default()))
        }
        [.., "locations", _, "usages"] => {
            let usage = |(name, of_others, limit): &(&str, u32, u32)| {
                let used = u64::from(*of_others) + limits::usage(&inner.store, name);
                json!({ "name": { "value": name }, "currentValue": used, "limit": limit })
            };
            page(inner.quotas.iter().map(usage).collect())
        }
        _ if inner.withdrawn_image.is_some_and(|version| lower.ends_with(version)) => None,
        _ if let Some((_, image)) = lower.split_once("/publishers/") => catalog::marketplace(image),
        _ if let Some((_, image)) = lower.split_once("/communitygalleries/") => catalog::community(image),
        [.., "virtualmachines", _, "instanceview"] => {
            let is_off = inner.deallocated.iter().any(|id| path.starts_with(&format!("{id}/")));
            Some(
                json!({ "statuses": [{ "code": if is_off { "PowerState/deallocated" } else { "PowerState/running" } }] }),
            )
        }
        [.., "virtualmachinescalesets", _, list @ ("virtualmachines" | "networkinterfaces")] => {
            let describe = |(id, address): (String, String)| {
                let state = if inner.deallocated.contains(&id) { "deallocated" } else { "running" };
                match list {
                    "networkinterfaces" => scale_sets::interface((id, address)),
                    _ => scale_sets::machine(&id, (parameter("$expand") == "instanceView").then_some(state)),
                }
            };
            let set = inner.store.get(path.rsplit_once('/').unwrap().0);
            set.and_then(|set| page(scale_sets::members(&set).into_iter().map(describe).collect()))
        }
        [.., "virtualmachinescalesets", _, "virtualmachines", _, "networkinterfaces"] => page(Vec::new()),
        [.., "virtualmachinescalesets", _, "virtualmachines", _] => {
            let set = inner.store.get(path.rsplitn(3, '/').last().unwrap());
            set.filter(|set| scale_sets::has(set, path)).map(|_| scale_sets::machine(path, None))
        }
        _ if segments.len() % 2 == 1 => {
            let filter = parameter("$filter");
            let role = filter.strip_prefix("roleName eq '").and_then(|rest| rest.strip_suffix('\''));
            let named = filter.split_once("name eq '").map(|(_, rest)| rest.to_owned());
            let mut all = inner.store.list(path);
            all.retain(|item| {
                named.as_ref().is_none_or(|rest| item["name"] == rest.split('\'').next().unwrap())
            });
            all.retain(|item| role.is_none_or(|role| item["properties"]["roleName"] == role));
            page(all)
        }
        [.., "storageaccounts", _, "blobservices" | "fileservices", "default"] => {
            let account = inner.store.get(path.rsplitn(3, '/').last().unwrap());
            inner.store.get(path).or(account.map(|_| json!({ "properties": {} })))
        }
        _ => inner.store.get(path),
    };
    body.map_or_else(|| refusal(404, "ResourceNotFound", path), |body| (200, body))
}

fn change(inner: &mut Inner, path: &str, url: &str, request: &Request) -> Reply {
    let (method, mut body) =
        (request.method.as_str(), serde_json::from_slice::<Value>(&request.body).unwrap_or_default());
    if method == "PUT" && store::kind(path) == "storageaccounts" {
        body["properties"]["primaryEndpoints"]["blob"] = format!("{url}/blobs/").into();
    }
    let (reply, action) = match method {
        "PUT" | "DELETE" if let Some(reply) = dns::change(&mut inner.store, path, request, &body) => {
            (reply, format!("{}/{}", store::kind(path), if method == "PUT" { "write" } else { "delete" }))
        }
        "PUT" | "PATCH" => {
            let write = if method == "PUT" { Store::put } else { Store::patch };
            let reply = limits::within_quotas(&mut inner.store, &inner.quotas, |own| write(own, path, body));
            (reply, format!("{}/write", store::kind(path)))
        }
        "DELETE" => {
            // Its successor has the same id, and runs.
            inner.deallocated.remove(path);
            (inner.store.delete(path), format!("{}/delete", store::kind(path)))
        }
        _ => {
            let (resource, verb) = path.rsplit_once('/').unwrap();
            if verb == "deallocate" {
                inner.deallocated.insert(resource.to_owned());
            } else if verb == "start" {
                inner.deallocated.remove(resource);
            }
            let reply = match inner.store.get(resource).filter(|_| verb == "delete") {
                Some(set) => match scale_sets::without(set, &body) {
                    Some(smaller) => (202, inner.store.put(resource, smaller).1),
                    None => refusal(400, "InvalidParameter", "no such instance id"),
                },
                None => (202, Value::Null),
            };
            (reply, format!("{}/{}/action", store::kind(resource), verb.to_lowercase()))
        }
    };
    inner.needed.insert(action);
    if reply.0 < 300 {
        inner.changes.push(format!("{method} {path}"));
    }
    if method == "PUT"
        && reply.0 < 300
        && store::kind(path) == "virtualmachines"
        && std::mem::take(&mut inner.is_full)
    {
        let machine = inner.store.resources.get_mut(&path.to_lowercase()).unwrap();
        machine["properties"]["provisioningState"] = "Failed".into();
        return (200, machine.clone());
    }
    reply
}
