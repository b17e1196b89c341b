//! The record sets of public and private DNS zones.

use serde_json::Value;

use super::store::{Store, kind};
use super::{Reply, refusal};
use crate::testbed::Request;

/// Answers a PUT or a DELETE. `None` if the path is not that of a record set.
pub fn change(store: &mut Store, path: &str, request: &Request, body: &Value) -> Option<Reply> {
    let [label, record_type, zone] = Vec::from_iter(path.rsplitn(3, '/')).try_into().ok()?;
    if !["dnszones", "privatednszones"].contains(&kind(zone).as_str()) {
        return None;
    }
    let (old, expected) = (store.get(path), request.header("if-match"));
    let has = |record_type: &str| store.get(&format!("{zone}/{record_type}/{label}")).is_some();
    Some(if store.get(zone).is_none() {
        refusal(404, "ParentResourceNotFound", zone)
    } else if !expected.is_empty() && old.as_ref().is_some_and(|old| old["etag"] != expected) {
        refusal(412, "PreconditionFailed", path)
    } else if request.method == "DELETE" {
        // It is done at once.
        (if store.delete(path).0 == 202 { 200 } else { 204 }, Value::Null)
    } else if has(if record_type == "CNAME" { "A" } else { "CNAME" }) {
        refusal(409, "Conflict", "a CNAME shares its name with no other record")
    } else {
        let mut body = body.clone();
        body["etag"] = uuid::Uuid::new_v4().to_string().into();
        store.put(path, body)
    })
}
