//! The stand-in as a server: its sign-in, its inventory, and the faults that it can be given.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::stand_in::{Limits, PROJECT, Project};
use crate::testbed::http::{self, Request};
use crate::testbed::{Cloud, Gate, Inventory, SECRET_KEY};

pub enum Fault {
    None,
    /// The answer to give in the stand-in's place.
    Answer(u16, Value),
    /// The stand-in acts, and its answer is held back.
    Withhold(Gate),
}

type Rule = Box<dyn FnMut(&Request) -> Fault + Send>;

#[derive(Default)]
struct Shared {
    project: Project,
    rule: Option<Rule>,
    changes: Vec<String>,
}

pub struct Google {
    pub host: String,
    shared: Arc<Mutex<Shared>>,
}

fn is_change(request: &Request) -> bool {
    request.method != "GET" && !["/list", ":getIamPolicy"].iter().any(|read| request.path.contains(read))
}

impl Google {
    pub fn start() -> Arc<Self> {
        let shared = Arc::<Mutex<Shared>>::default();
        let served = shared.clone();
        let port = http::serve(move |request| handle(&served, &request));
        Arc::new(Self { host: format!("127.0.0.1:{port}"), shared })
    }

    pub fn set_rule(&self, rule: impl FnMut(&Request) -> Fault + Send + 'static) {
        self.shared.lock().unwrap().rule = Some(Box::new(rule));
    }

    pub fn limits<T>(&self, access: impl FnOnce(&mut Limits) -> T) -> T {
        access(&mut self.shared.lock().unwrap().project.limits)
    }

    /// `resource` is a path within the project.
    pub fn allows(&self, account: &str, permission: &str, resource: &str) -> bool {
        self.shared.lock().unwrap().project.allows(
            account,
            permission,
            &format!("projects/{PROJECT}/{resource}"),
        )
    }

    /// Withholds the answer to the first change whose path has this in it.
    pub fn withhold(&self, part: &'static str) -> Gate {
        self.withhold_first(move |request| request.path.contains(part))
    }

    fn withhold_first(&self, mut is_it: impl FnMut(&Request) -> bool + Send + 'static) -> Gate {
        let gate = Gate::default();
        let mut unused = Some(gate.clone());
        self.set_rule(move |request| {
            unused.take_if(|_| is_change(request) && is_it(request)).map_or(Fault::None, Fault::Withhold)
        });
        gate
    }

    /// `METHOD PATH` of each change since this was last asked.
    pub fn take_changes(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.lock().unwrap().changes)
    }

    /// A call of someone else's.
    #[track_caller]
    pub fn post(&self, url: &str, body: Value) -> Value {
        let (status, answer) =
            self.shared.lock().unwrap().project.answer("POST", url, body.to_string().as_bytes());
        assert_eq!(status, 200, "{answer}");
        answer
    }

    /// Makes a resource of Compute Engine, and returns its path.
    #[track_caller]
    pub fn insert(&self, collection: &str, resource: Value) -> String {
        self.insert_in(PROJECT, collection, resource)
    }

    #[track_caller]
    pub fn insert_in(&self, project: &str, collection: &str, resource: Value) -> String {
        let path = format!("projects/{project}/{collection}");
        let made = format!("{path}/{}", resource["name"].as_str().unwrap());
        self.post(&format!("/compute/v1/{path}"), resource);
        made
    }

    /// The resources whose paths have this in them.
    pub fn all(&self, part: &str) -> Vec<Value> {
        let resources = &self.shared.lock().unwrap().project.resources;
        resources
            .iter()
            .filter(|(path, _)| path.contains(part))
            .map(|(_, resource)| resource.clone())
            .collect()
    }
}

fn handle(shared: &Mutex<Shared>, request: &Request) -> Vec<u8> {
    // The provider asks a real host who it is, and gives up soon only on this answer from its proxy.
    if request.method == "CONNECT" {
        return http::answer(501, "");
    }
    let mut shared = shared.lock().unwrap();
    let fault = shared.rule.as_mut().map_or(Fault::None, |rule| rule(request));
    let (status, body) = match &fault {
        Fault::Answer(status, body) => (*status, body.clone()),
        _ if request.header("authorization") != format!("Bearer {SECRET_KEY}") => (
            401,
            json!({ "error": { "code": 401, "message": "Request had invalid authentication credentials." } }),
        ),
        _ => {
            shared.changes.extend(is_change(request).then(|| format!("{} {}", request.method, request.path)));
            shared.project.answer(&request.method, &request.path, &request.body)
        }
    };
    drop(shared);
    if let Fault::Withhold(gate) = fault {
        gate.hold();
    }
    http::json_answer(status, &body)
}

impl Cloud for Google {
    fn environment(&self) -> Vec<(&'static str, String)> {
        let url = |path: &str| format!("http://{}/{path}", self.host);
        vec![
            ("GOOGLE_OAUTH_ACCESS_TOKEN", SECRET_KEY.into()),
            ("GOOGLE_COMPUTE_CUSTOM_ENDPOINT", url("compute/v1/")),
            ("GOOGLE_STORAGE_CUSTOM_ENDPOINT", url("storage/v1/")),
            ("GOOGLE_DNS_CUSTOM_ENDPOINT", url("dns/v1/")),
            ("GOOGLE_KMS_CUSTOM_ENDPOINT", url("kms/v1/")),
            ("GOOGLE_IAM_CUSTOM_ENDPOINT", url("iam/v1/")),
            ("GOOGLE_IAM_BETA_CUSTOM_ENDPOINT", url("iam/v1/")),
            ("GOOGLE_IAM_CREDENTIALS_CUSTOM_ENDPOINT", url("credentials/v1/")),
            ("GOOGLE_RESOURCE_MANAGER_CUSTOM_ENDPOINT", url("manager/v1/")),
            ("GCE_METADATA_HOST", self.host.clone()),
            ("HTTPS_PROXY", url("")),
        ]
    }

    /// A resource counts with its id, so that one which was made anew under its old name differs.
    fn inventory(&self) -> Inventory {
        let project = &self.shared.lock().unwrap().project;
        let live = project.resources.iter().filter(|(_, resource)| resource["deleted"] != true);
        let resources = live.map(|(path, resource)| format!("{path} {}", resource["id"]));
        let listed = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let bindings =
            project.policies.values().flat_map(|policy| listed(&policy["bindings"])).flat_map(|binding| {
                listed(&binding["members"]).into_iter().map(move |member| {
                    format!("{member} {} {}", binding["role"], binding["condition"]["expression"])
                })
            });
        Inventory([("resource", resources.collect()), ("binding", bindings.collect())].into())
            .since(&Inventory::default())
    }

    fn withhold_change(&self, after: usize) -> Gate {
        let mut seen = 0..;
        self.withhold_first(move |_| seen.next() == Some(after))
    }
}
