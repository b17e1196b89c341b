//! A stand-in for Designate with one zone. It knows that a name is within its zone, has one set of each type,
//! and shares no name with a CNAME, and that a change is pending when it is answered.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::testbed::dns_zone::DOMAIN;
use crate::testbed::{Gate, Request, http};

/// As the testbed's catalog has it.
const PORT: u16 = 9001;
const ZONE: &str = "00000000-0000-0000-0000-00000000d0e5";

#[derive(Default)]
pub struct Designate {
    /// By their ids.
    pub sets: Mutex<BTreeMap<String, Value>>,
    /// Holds back the answer to the next change.
    pub trap: Mutex<Option<Gate>>,
}

fn refusal(status: u16, kind: &str) -> (u16, Value) {
    (status, json!({ "code": status, "type": kind }))
}

fn pending(set: &Value, action: &str) -> (u16, Value) {
    let mut set = set.clone();
    (set["status"], set["action"]) = ("PENDING".into(), action.into());
    (202, set)
}

impl Designate {
    /// Serves until the tests end.
    pub fn start(host: &str) -> Arc<Self> {
        let (designate, listener) = (Arc::new(Self::default()), TcpListener::bind((host, PORT)).unwrap());
        let served = designate.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Ok(request) = Request::read(&stream) else { continue };
                let (status, body) = served.answer(&request);
                let gate = served.trap.lock().unwrap().take_if(|_| request.method != "GET");
                gate.iter().for_each(Gate::hold);
                let _ = stream.write_all(&http::json_answer(status, &body));
            }
        });
        designate
    }

    /// Stores a new set.
    pub fn add(&self, mut set: Value) -> (u16, Value) {
        let (mut sets, id) = (self.sets.lock().unwrap(), uuid::Uuid::new_v4().to_string());
        let mut named = sets.values().filter(|own| own["name"] == set["name"]);
        if !format!(".{}", set["name"].as_str().unwrap_or_default()).ends_with(&format!(".{DOMAIN}.")) {
            return refusal(400, "invalid_recordset_location");
        } else if let Some(other) = named.find(|own| own["type"] == set["type"] || own["type"] == "CNAME") {
            return match other["type"] == set["type"] {
                true => refusal(409, "duplicate_recordset"),
                false => refusal(400, "invalid_recordset_location"),
            };
        }
        for (field, value) in
            [("id", id.as_str()), ("zone_id", ZONE), ("status", "ACTIVE"), ("action", "NONE")]
        {
            set[field] = value.into();
        }
        pending(sets.entry(id).or_insert(set), "CREATE")
    }

    fn answer(&self, request: &Request) -> (u16, Value) {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let name = form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == "name");
        let list = |key: &str, mut all: Vec<Value>| {
            all.retain(|item| name.iter().all(|(_, name)| item["name"] == name.as_ref()));
            (200, json!({ key: all, "links": {} }))
        };
        let missing = || refusal(404, "recordset_not_found");
        match (request.method.as_str(), &Vec::from_iter(path.split('/'))[1..]) {
            _ if request.header("x-auth-token").is_empty() => refusal(401, "authentication_required"),
            ("GET", ["v2", "zones"]) => {
                list("zones", vec![json!({ "id": ZONE, "name": format!("{DOMAIN}."), "action": "NONE" })])
            }
            (_, ["v2", "zones", zone, ..]) if *zone != ZONE => refusal(404, "zone_not_found"),
            ("GET", ["v2", "zones", _, "recordsets"]) => {
                list("recordsets", self.sets.lock().unwrap().values().cloned().collect())
            }
            ("POST", ["v2", "zones", _, "recordsets"]) => {
                self.add(serde_json::from_slice(&request.body).unwrap())
            }
            ("GET", ["v2", "zones", _, "recordsets", id]) => {
                self.sets.lock().unwrap().get(*id).map_or_else(missing, |set| (200, set.clone()))
            }
            ("DELETE", ["v2", "zones", _, "recordsets", id]) => {
                self.sets.lock().unwrap().remove(*id).map_or_else(missing, |set| pending(&set, "DELETE"))
            }
            _ => refusal(405, "method_not_allowed"),
        }
    }
}
