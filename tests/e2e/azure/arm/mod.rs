//! A stand-in for Azure Resource Manager and its sign-in, over TLS. It shows the provider's and
//! cctl's own checks and requests, and none of Azure's rules but those in `store`, `limits` and `dns`.

mod blobs;
mod catalog;
mod dns;
mod limits;
mod routes;
pub mod scale_sets;
mod store;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

pub use self::catalog::{CLOSED_REGION, FAMILY, REGION, REGION_WITHOUT_ZONES, STOCK_VERSION};
pub use self::routes::token;
use self::store::Store;
use crate::testbed::{Cloud, Gate, Inventory, Request, SECRET_KEY, next_port};

pub const SUBSCRIPTION: &str = "00000000-0000-0000-0000-00000000000a";
pub const TENANT: &str = "00000000-0000-0000-0000-00000000000b";
pub const CLIENT: &str = "00000000-0000-0000-0000-00000000000c";

type Reply = (u16, Value);

fn refusal(status: u16, code: &str, message: &str) -> Reply {
    (status, json!({ "error": { "code": code, "message": message } }))
}

/// Picks the change whose answer is withheld.
type Choice = Box<dyn FnMut(&Request) -> bool + Send>;

#[derive(Default)]
pub struct Inner {
    pub store: Store,
    /// The method and the path of each change, in order.
    pub changes: Vec<String>,
    /// What a user needs permission for, such as `virtualmachines/write`.
    pub needed: BTreeSet<String>,
    /// The path and the parameters of each request for a token.
    pub sign_ins: Vec<String>,
    /// The next machine is kept in the state Failed, as when a zone has no room.
    pub is_full: bool,
    /// The ids of the machines that do not run.
    pub deallocated: BTreeSet<String>,
    /// Each quota's name, other people's use of it, and its limit. Those of vCPUs are enforced.
    pub quotas: Vec<(&'static str, u32, u32)>,
    /// If set, each call is throttled once, and is then noted here.
    pub throttled: Option<BTreeSet<String>>,
    /// Each list starts with a page that has only the link to the next.
    pub has_empty_first_pages: bool,
    /// The version of the marketplace's images that is gone.
    pub withdrawn_image: Option<&'static str>,
    /// The paths of the blobs that have a lease and no metadata.
    pub leased_blobs: BTreeSet<String>,
    /// The text of each blob that was written, by its path.
    pub blobs: BTreeMap<String, String>,
    trap: Option<(Choice, Gate)>,
}

pub struct Arm {
    pub host: String,
    certificate: NamedTempFile,
    inner: Mutex<Inner>,
}

impl Arm {
    /// Serves until the tests end.
    pub fn start() -> Arc<Self> {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let mut certificate = NamedTempFile::new().unwrap();
        certificate.write_all(made.cert.pem().as_bytes()).unwrap();
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let tls =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let tls =
            Arc::new(tls.with_no_client_auth().with_single_cert(vec![made.cert.der().clone()], key).unwrap());

        let host = format!("127.0.0.1:{}", next_port());
        let listener = TcpListener::bind(&host).unwrap();
        let arm = Arc::new(Self { host, certificate, inner: Mutex::default() });
        let served = Arc::downgrade(&arm);
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let Some(arm) = served.upgrade() else { return };
                socket.set_nodelay(true).unwrap();
                let mut stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket);
                std::thread::spawn(move || {
                    while let Ok(request) = Request::read(&mut stream) {
                        let _ = stream.write_all(arm.answer(&request).as_bytes());
                    }
                });
            }
        });
        arm
    }

    fn answer(&self, request: &Request) -> String {
        let mut inner = self.lock();
        let before = inner.changes.len();
        let (status, body) = routes::route(&mut inner, &self.host, request);
        let is_change = inner.changes.len() > before;
        let trap = inner.trap.take_if(|(is_chosen, _)| is_change && is_chosen(request));
        drop(inner);
        if let Some((_, gate)) = trap {
            gate.hold();
        }
        // Without an operation to ask at once, the provider waits ten seconds after each change.
        let end = if body["properties"]["provisioningState"] == "Failed" { "/failed" } else { "" };
        let operation =
            format!("azure-asyncoperation: https://{}/operation{end}\r\nretry-after: 0\r\n", self.host);
        let operation = match is_change {
            true => operation.as_str(),
            false if request.method == "HEAD" && status == 200 => "x-ms-lease-status: locked\r\n",
            false if status == 429 => "retry-after: 0\r\n",
            false => "",
        };
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let length = body.len();
        format!(
            "HTTP/1.1 {status} -\r\n{operation}content-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
        )
    }

    pub fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap()
    }

    /// Carries out the first such change, and withholds its answer.
    pub fn withhold(&self, is_chosen: impl FnMut(&Request) -> bool + Send + 'static) -> Gate {
        let gate = Gate::default();
        self.lock().trap = Some((Box::new(is_chosen), gate.clone()));
        gate
    }

    /// Makes a resource as someone else would, and returns its id.
    #[track_caller]
    pub fn put(&self, id: &str, mut body: Value) -> String {
        body.as_object_mut().unwrap().entry("location").or_insert(REGION.into());
        let (status, answer) = self.lock().store.put(id, body);
        assert!([200, 201].contains(&status), "{answer}");
        id.to_owned()
    }

    /// All resources and the machines that do not run, at one moment.
    pub fn contents(&self) -> Value {
        let inner = self.lock();
        json!({ "resources": inner.store.resources, "deallocated": inner.deallocated })
    }

    /// All of a kind, such as `virtualmachines`.
    pub fn all(&self, kind: &str) -> Vec<Value> {
        let inner = self.lock();
        inner
            .store
            .resources
            .iter()
            .filter(|(id, _)| store::kind(id) == kind)
            .map(|(_, body)| body.clone())
            .collect()
    }
}

impl Cloud for Arm {
    fn environment(&self) -> Vec<(&'static str, String)> {
        vec![
            ("SSL_CERT_FILE", self.certificate.path().display().to_string()),
            ("ARM_METADATA_HOSTNAME", self.host.clone()),
            ("ARM_SUBSCRIPTION_ID", SUBSCRIPTION.into()),
            ("ARM_TENANT_ID", TENANT.into()),
            ("ARM_CLIENT_ID", CLIENT.into()),
            ("ARM_CLIENT_SECRET", SECRET_KEY.into()),
            ("ARM_USE_CLI", "false".into()),
        ]
    }

    fn inventory(&self) -> Inventory {
        self.lock().store.resources.keys().map(|id| ("resource", id.clone())).collect()
    }

    fn withhold_change(&self, after: usize) -> Gate {
        let mut seen = 0;
        self.withhold(move |_| {
            seen += 1;
            seen > after
        })
    }
}
