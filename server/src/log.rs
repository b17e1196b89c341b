//! The log, on standard error.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use cctl_engine::{Action, Event};
use jiff::Timestamp;

static IS_QUIET: AtomicBool = AtomicBool::new(false);

thread_local! {
    static SUBJECT: RefCell<String> = RefCell::default();
}

/// Starts each entry of this thread, until it is dropped.
pub struct Subject;

impl Subject {
    pub fn new(name: impl Display) -> Self {
        SUBJECT.set(format!("{name}: "));
        Self
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        SUBJECT.take();
    }
}

pub fn only_trouble() {
    IS_QUIET.store(true, Ordering::Relaxed);
}

pub fn info(message: impl Display) {
    if !IS_QUIET.load(Ordering::Relaxed) {
        write("INFO", message);
    }
}

pub fn warn(message: impl Display) {
    write("WARN", message);
}

pub fn error(message: impl Display) {
    write("ERROR", message);
}

pub fn verb(action: Action) -> String {
    format!("{action:?}").to_lowercase()
}

pub fn engine(event: Event) {
    match event {
        Event::Drifted(change) => info(format!("{}: changed from outside", change.address)),
        Event::Planned(change) => info(format!("{}: plan to {}", change.address, verb(change.action))),
        Event::Started { address, action } => info(format!("{address}: {} begins", verb(action))),
        Event::Continuing { address, elapsed } => info(format!("{address}: still at work after {elapsed:?}")),
        Event::Completed { address, action, elapsed, .. } => {
            info(format!("{address}: {} is done after {elapsed:?}", verb(action)))
        }
        Event::Errored { address, action } => warn(format!("{address}: {} has failed", verb(action))),
        Event::Diagnostic(warning) => warn(warning.text()),
        Event::Waiting(lock) => info(format!("waiting for the run that holds {}", lock.display())),
        Event::Refreshed { .. } | Event::Rescued(_) | Event::Other(_) => {}
    }
}

/// Later lines are indented, so that no user's text can pass for an entry.
fn write(level: &str, message: impl Display) {
    let text = SUBJECT.with_borrow(|subject| format!("{subject}{message}"));
    let text = text.trim_end().replace(|c: char| c.is_control() && c != '\n', " ");
    let entry = format!("{:.3} {level} {}\n", Timestamp::now(), text.replace('\n', "\n  "));
    let _ = std::io::stderr().write_all(entry.as_bytes());
}
