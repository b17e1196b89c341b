//! A store-and-echo stand-in for one project of Google Cloud. No emulator exists.
//!
//! Of the cloud's rules it knows these: names are valid and unique, what a resource refers to exists
//! and cannot be deleted, changes are operations, lists have pages, and policies have etags.
//! A test can switch on those in `limits`.

mod access;
mod compute;
mod dns;
mod iam;
mod kms;
mod limits;
mod machines;
mod pools;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use serde_json::{Value, json};

pub use self::limits::Limits;

pub const PROJECT: &str = "dummy-project";
/// It shares its networks with the other, once it has one.
pub const HOST: &str = "dummy-project-host";
pub const REGION: &str = "europe-west1";

/// Not one of Google's paths. It gives all resources and the unmanaged groups' members at one moment.
pub const CONTENTS: &str = "/contents";

/// Small, so that every list of a cluster's resources has several pages.
const PAGE: usize = 4;

type Answer = Result<Value, Refusal>;

#[derive(Debug)]
pub struct Refusal(u16, &'static str, String);

struct Call<'a> {
    method: &'a str,
    /// From `projects/` on.
    path: &'a str,
    query: BTreeMap<String, String>,
    body: Value,
    first_page: usize,
}

#[derive(Default)]
pub struct Project {
    /// By their paths.
    pub resources: BTreeMap<String, Value>,
    /// Pairs of an unmanaged group and an instance.
    members: BTreeSet<(String, String)>,
    operations: BTreeMap<String, Value>,
    pub policies: BTreeMap<String, Value>,
    pub limits: Limits,
    /// By their email addresses.
    account_creations: BTreeMap<String, Instant>,
    serial: u64,
}

impl Project {
    pub fn answer(&mut self, method: &str, url: &str, body: &[u8]) -> (u16, Value) {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let path = path.replace("%40", "@");
        let call = Call {
            method,
            path: relative(&path),
            query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            body: serde_json::from_slice(body).unwrap_or_default(),
            first_page: if self.limits.has_empty_first_pages && path.starts_with("/compute/") {
                0
            } else {
                PAGE
            },
        };
        let project = call.path.split(['/', ':']).nth(1).unwrap_or_default();
        let answer = match path.split('/').nth(1).unwrap_or_default() {
            _ if path == CONTENTS => Ok(json!({ "resources": self.resources, "members": self.members })),
            "storage" if let Some(bucket) = path.strip_suffix("/iam") => {
                self.bucket_policy(split(bucket).1, &call)
            }
            "storage" if method == "POST" => {
                self.add(&format!("b/{}", text(&call.body["name"])), call.body.clone())
            }
            "storage" => self.get(&format!("b/{}", split(&path).1)),
            _ if !project.starts_with(PROJECT) && !["-", "ubuntu-os-cloud"].contains(&project) => {
                Err(Refusal(403, "forbidden", format!("Permission denied on project {project}")))
            }
            "compute" => self.throttle(&call).and_then(|()| self.compute(&call)),
            "kms" => self.kms(&call),
            "dns" => self.dns(&call),
            _ if call.path.contains("/workloadIdentityPools") => self.pools(&call),
            _ => self.iam(&call),
        };
        answer.map_or_else(|refusal| (refusal.0, json!({ "error": refusal.to_json() })), |value| (200, value))
    }

    /// It is kept in the bucket's resource. A new bucket's has the project's owners.
    fn bucket_policy(&mut self, name: &str, call: &Call) -> Answer {
        let path = format!("b/{name}");
        if call.method == "PUT" {
            self.patch(&path, &json!({ "policy": call.body }))?;
        }
        let owners = json!({ "role": "roles/storage.legacyBucketOwner", "members": [format!("projectOwner:{PROJECT}")] });
        Ok(self.get(&path)?.get("policy").cloned().unwrap_or(json!({ "bindings": [owners] })))
    }

    fn next(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn get(&self, path: &str) -> Answer {
        self.resources.get(path).cloned().ok_or_else(|| not_found(path))
    }

    fn add(&mut self, path: &str, resource: Value) -> Answer {
        if self.resources.contains_key(path) {
            return Err(Refusal(409, "alreadyExists", format!("The resource '{path}' already exists")));
        }
        self.resources.insert(path.to_owned(), resource.clone());
        Ok(resource)
    }

    fn patch(&mut self, path: &str, changes: &Value) -> Answer {
        let resource = self.resources.get_mut(path).ok_or_else(|| not_found(path))?;
        for (name, value) in changes.as_object().into_iter().flatten() {
            resource[name] = value.clone();
        }
        Ok(resource.clone())
    }

    fn children(&self, collection: &str) -> Vec<Value> {
        let inside = self.resources.iter().filter(|(path, _)| split(path).0 == collection);
        inside.map(|(_, resource)| resource.clone()).collect()
    }
}

impl Refusal {
    fn to_json(&self) -> Value {
        let Self(code, reason, message) = self;
        json!({ "code": code, "message": message, "errors": [{ "reason": reason, "message": message }] })
    }
}

impl Call<'_> {
    fn page(&self, field: &str, all: Vec<Value>) -> Value {
        let token = self.query.get("pageToken").and_then(|token| token.parse().ok());
        let (start, size) = token.map_or((0, self.first_page), |start| (start, PAGE));
        let mut page = json!({ field: all.iter().skip(start).take(size).collect::<Vec<_>>() });
        if start + size < all.len() {
            page["nextPageToken"] = (start + size).to_string().into();
        }
        page
    }

    fn unknown(&self) -> Refusal {
        Refusal(400, "badRequest", format!("the stand-in does not know {} {}", self.method, self.path))
    }
}

fn not_found(path: &str) -> Refusal {
    Refusal(404, "notFound", format!("The resource '{path}' was not found"))
}

fn relative(link: &str) -> &str {
    link.find("projects/").map_or(link, |start| &link[start..])
}

/// A path's collection and name.
fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
