//! What Google checks for a request: its own permission, and those for what its body uses.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::gcp::google::{Fault, Google};
use crate::testbed::Request;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub permission: String,
    /// The service account that a machine is to run as. Any other call is checked on the project.
    pub account: Option<String>,
}

/// The calls that the stand-in gets during `run`.
pub fn record(google: &Google, run: impl FnOnce()) -> Vec<Call> {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let log = requests.clone();
    google.set_rule(move |request| {
        log.lock().unwrap().push(request.clone());
        Fault::None
    });
    run();
    let requests = requests.lock().unwrap();
    // A request without a token is for the metadata server.
    let signed_in = requests.iter().filter(|request| !request.header("authorization").is_empty());
    Vec::from_iter(BTreeSet::from_iter(signed_in.flat_map(calls_of)))
}

fn calls_of(request: &Request) -> Vec<Call> {
    let (method, path) = (request.method.as_str(), request.path.split('?').next().unwrap());
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let (path, custom_verb) = path.split_once(':').map_or((path, None), |(path, verb)| (path, Some(verb)));
    let in_project = path.split_once("/projects/").map_or("", |(_, rest)| rest);
    let segments = Vec::from_iter(in_project.split('/').skip(1));
    let permissions = match path.split('/').nth(1).unwrap() {
        // Everyone may read and use its images.
        "compute" if in_project.starts_with("ubuntu-os-cloud/") => Vec::new(),
        "compute" => compute(method, &segments, &body),
        "dns" => dns(method, &segments, &body),
        "iam" => {
            let kind = if segments.get(2) == Some(&"keys") { "serviceAccountKeys" } else { segments[0] };
            vec![format!("iam.{kind}.{}", custom_verb.unwrap_or(verb(method, segments.len() % 2 == 1)))]
        }
        "manager" => vec![format!("resourcemanager.projects.{}", custom_verb.unwrap_or(verb(method, false)))],
        "storage" if path.ends_with("/iam") => {
            vec![format!("storage.buckets.{}IamPolicy", if method == "GET" { "get" } else { "set" })]
        }
        "storage" => vec![format!("storage.buckets.{}", verb(method, path.ends_with("/b")))],
        _ => panic!("the test does not know the permission for {method} {path}"),
    };
    let mut calls =
        Vec::from_iter(permissions.into_iter().map(|permission| Call { permission, account: None }));
    let accounts =
        values(&body, "serviceAccounts").into_iter().flat_map(|accounts| values(accounts, "email"));
    calls.extend(accounts.map(|email| Call {
        permission: "iam.serviceAccounts.actAs".into(),
        account: email.as_str().map(str::to_owned),
    }));
    calls
}

fn verb(method: &str, is_for_collection: bool) -> &'static str {
    match method {
        "GET" if is_for_collection => "list",
        "GET" => "get",
        "POST" => "create",
        "DELETE" => "delete",
        _ => "update",
    }
}

/// `segments` follow the project's id.
fn compute(method: &str, segments: &[&str], body: &Value) -> Vec<String> {
    let (scope, rest) = match segments {
        [] | ["getXpnHost"] => return vec!["compute.projects.get".into()],
        ["regions" | "zones", _] => ("global", segments),
        [scope @ ("regions" | "zones"), _, rest @ ..] | [scope, rest @ ..] => (*scope, rest),
    };
    let kind = match (scope, rest[0]) {
        ("global", "operations") => "globalOperations",
        ("regions", "operations") => "regionOperations",
        ("zones", "operations") => "zoneOperations",
        ("regions", "backendServices") => "regionBackendServices",
        ("regions", "healthChecks") => "regionHealthChecks",
        (_, kind) => kind,
    };
    let verb = match (kind, rest.get(2).copied()) {
        ("addresses", None) if body["addressType"] == "INTERNAL" => "createInternal",
        (_, None) => verb(method, rest.len() == 1),
        (_, Some("listInstances" | "listManagedInstances")) => "get",
        ("instanceGroups" | "instanceGroupManagers", Some(_)) => "update",
        (_, Some(custom)) => custom,
    };
    let dependent = dependent_permissions(kind, verb, body).into_iter().map(|name| format!("compute.{name}"));
    dependent.chain([format!("compute.{kind}.{verb}")]).collect()
}

fn dependent_permissions(kind: &str, verb: &str, body: &Value) -> Vec<&'static str> {
    // A managed group is checked for the instances that it will make.
    const NEW_INSTANCE: &[&str] = &[
        "disks.create",
        "disks.setLabels",
        "instances.create",
        "instances.setLabels",
        "instances.setMetadata",
        "instances.setServiceAccount",
        "instances.setTags",
        "subnetworks.use",
    ];
    let has = |field| !values(body, field).is_empty();
    let is_part_of_network = ["firewalls", "routers", "subnetworks"].contains(&kind);
    let rules: [(bool, &[&str]); 13] = [
        (kind == "instances" && verb == "create" || has("instanceTemplate"), NEW_INSTANCE),
        (has("instanceTemplate"), &["instanceTemplates.useReadOnly"]),
        (kind == "instanceGroupManagers" && verb == "delete", &["instanceGroups.delete"]),
        // The path does not say whether the address is an internal one.
        (kind == "addresses" && verb == "delete", &["addresses.deleteInternal"]),
        (is_part_of_network && !["get", "list"].contains(&verb), &["networks.updatePolicy"]),
        (!is_part_of_network && has("network"), &["networks.use"]),
        (has("subnetwork"), &["subnetworks.use"]),
        (has("IPAddress") || has("natIps"), &["addresses.use"]),
        (has("networkIP"), &["addresses.useInternal"]),
        (has("instance"), &["instances.use"]),
        (has("group"), &["instanceGroups.use"]),
        (has("healthChecks"), &["regionHealthChecks.useReadOnly"]),
        (has("backendService"), &["regionBackendServices.use"]),
    ];
    rules.into_iter().filter(|(applies, _)| *applies).flat_map(|(_, names)| names).copied().collect()
}

fn dns(method: &str, segments: &[&str], body: &Value) -> Vec<String> {
    let kind = match segments.get(2).copied() {
        None => "managedZones",
        Some("rrsets") => "resourceRecordSets",
        Some(kind) => kind,
    };
    let has = |field| !values(body, field).is_empty();
    let dependent = [
        (has("networkUrl"), "networks.bindPrivateDNSZone"),
        (has("additions"), "resourceRecordSets.create"),
        (has("deletions"), "resourceRecordSets.delete"),
        (has("additions") && has("deletions"), "resourceRecordSets.update"),
        (kind == "resourceRecordSets" && method != "GET", "changes.create"),
    ];
    let dependent =
        dependent.into_iter().filter(|(applies, _)| *applies).map(|(_, name)| format!("dns.{name}"));
    dependent.chain([format!("dns.{kind}.{}", verb(method, [1, 3].contains(&segments.len())))]).collect()
}

/// The values of all fields with this name, at any depth.
fn values<'a>(value: &'a Value, wanted: &str) -> Vec<&'a Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| values(item, wanted)).collect(),
        Value::Object(fields) => {
            let nested = fields.values().flat_map(|field| values(field, wanted));
            fields.get(wanted).filter(|field| !field.is_null()).into_iter().chain(nested).collect()
        }
        _ => Vec::new(),
    }
}
