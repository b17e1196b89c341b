//! Stands between cctl and moto, to cause the faults that moto cannot show.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::http::{self, Request};
use super::wait_until;

pub enum Verdict {
    Pass,
    /// An HTTP status, an AWS error code and a message. moto never sees the request.
    Refuse(u16, &'static str, String),
    /// A successful answer in moto's place.
    Answer(String),
    /// Closes the connection. moto never sees the request.
    Vanish,
    /// moto acts, and the answer is held back: the cloud has the resource, and the engine does not know.
    Withhold(Gate),
}

#[derive(Clone, Default)]
pub struct Gate {
    reached: Arc<AtomicBool>,
    open: Arc<AtomicBool>,
}

impl Gate {
    pub fn is_reached(&self) -> bool {
        self.reached.load(Ordering::SeqCst)
    }

    /// Marks the gate as reached, and returns once it is open.
    pub fn hold(&self) {
        self.reached.store(true, Ordering::SeqCst);
        wait_until("the gate opens", || self.open.load(Ordering::SeqCst));
    }

    pub fn open(&self) {
        self.open.store(true, Ordering::SeqCst);
    }
}

type Rule = Box<dyn FnMut(&Request) -> Verdict + Send>;

#[derive(Default)]
pub struct Proxy {
    pub rule: Mutex<Option<Rule>>,
    /// The actions that changed something in moto, in order.
    pub changes: Mutex<Vec<String>>,
    /// All such actions, which is what a user needs permission for.
    pub needed: Mutex<BTreeSet<String>>,
    /// moto's models are not safe for threads, so it gets one request at a time.
    pub turn: Mutex<()>,
}

impl Proxy {
    pub fn start(moto: u16) -> (Arc<Self>, u16) {
        let proxy = Arc::new(Self::default());
        let served = proxy.clone();
        (proxy, http::serve(move |request| served.handle(&request, moto)))
    }

    fn handle(&self, request: &Request, moto: u16) -> Vec<u8> {
        let verdict = self.rule.lock().unwrap().as_mut().map_or(Verdict::Pass, |rule| rule(request));
        match verdict {
            Verdict::Answer(body) => http::answer(200, body),
            Verdict::Vanish => Vec::new(),
            Verdict::Refuse(status, code, message) => {
                let error = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
                let body = match request.header("authorization") {
                    scope if scope.contains("/s3/") => error,
                    scope if scope.contains("/ec2/") => {
                        format!("<Response><Errors>{error}</Errors></Response>")
                    }
                    _ => format!("<ErrorResponse>{error}</ErrorResponse>"),
                };
                http::answer(status, body)
            }
            Verdict::Pass => self.forward(request, moto),
            Verdict::Withhold(gate) => {
                let answer = self.forward(request, moto);
                gate.hold();
                answer
            }
        }
    }

    fn forward(&self, request: &Request, moto: u16) -> Vec<u8> {
        let _turn = self.turn.lock().unwrap();
        if request.is_change() {
            self.changes.lock().unwrap().push(request.action());
            self.needed.lock().unwrap().insert(request.action());
        }
        request.send(moto).unwrap_or_default()
    }
}
