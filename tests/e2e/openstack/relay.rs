//! Stands between one test and the services, at a loopback address of its own, to withhold answers.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use crate::testbed::{Gate, wait_until};

pub const KEYSTONE: u16 = 5000;
pub const NOVA: u16 = 8774;
pub const CINDER: u16 = 8776;
pub const GLANCE: u16 = 9292;
pub const NEUTRON: u16 = 9696;
pub const OCTAVIA: u16 = 9876;

/// Gets the method and the path of each change, and picks those whose answer is held back.
type Rule = Box<dyn FnMut(&str, &str) -> bool + Send>;

pub struct Relay {
    pub host: String,
    rule: Mutex<Option<(Rule, Gate)>>,
    in_flight: AtomicUsize,
}

impl Relay {
    pub fn start() -> Arc<Self> {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        // As long as 127.0.0.1, so that it can take its place in an answer of a stated length.
        let host = format!("127.1.{}.{}", number / 9, number % 9 + 1);
        let relay = Arc::new(Self { host, rule: Mutex::default(), in_flight: AtomicUsize::new(0) });
        for port in [KEYSTONE, NOVA, CINDER, GLANCE, NEUTRON, OCTAVIA] {
            let (listener, relay) = (TcpListener::bind((relay.host.as_str(), port)).unwrap(), relay.clone());
            std::thread::spawn(move || {
                for client in listener.incoming().flatten() {
                    let relay = relay.clone();
                    std::thread::spawn(move || relay.pass(&client, port));
                }
            });
        }
        relay
    }

    pub fn withhold(&self, rule: impl FnMut(&str, &str) -> bool + Send + 'static) -> Gate {
        let gate = Gate::default();
        *self.rule.lock().unwrap() = Some((Box::new(rule), gate.clone()));
        gate
    }

    /// Returns once the services have acted on all that was sent.
    pub fn drain(&self) {
        wait_until("the services have answered", || self.in_flight.load(Ordering::SeqCst) == 0);
    }

    fn pass(&self, mut client: &TcpStream, port: u16) -> io::Result<()> {
        let mut reader = BufReader::new(client.try_clone()?);
        let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head: Vec<_> = lines.filter(|line| !line.to_lowercase().starts_with("connection:")).collect();
        let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ');
        let (method, path) = (words.next().unwrap(), words.next().unwrap());

        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        server.write_all(format!("{}\r\nconnection: close\r\n\r\n", head.join("\r\n")).as_bytes())?;
        // An image is uploaded in chunks, so a body is copied and not parsed.
        let mut upstream = server.try_clone()?;
        std::thread::spawn(move || {
            let _ = io::copy(&mut reader, &mut upstream);
            upstream.shutdown(Shutdown::Write)
        });
        let mut answer = String::new();
        self.in_flight.fetch_add(1, Ordering::SeqCst);
        let read = server.read_to_string(&mut answer);
        self.in_flight.fetch_sub(1, Ordering::SeqCst);
        read?;

        if port == KEYSTONE {
            answer = answer.replace("127.0.0.1", &self.host);
        } else if method != "GET" {
            let gate = self
                .rule
                .lock()
                .unwrap()
                .as_mut()
                .and_then(|(rule, gate)| rule(method, path).then(|| gate.clone()));
            gate.iter().for_each(Gate::hold);
        }
        client.write_all(answer.as_bytes())?;
        client.shutdown(Shutdown::Both)
    }
}
