//! Read-only checks that refuse a config before anything is created.
//!
//! A target reads its cloud in `Cloud::preflight` and hands the numbers to the pure functions in
//! `rules`. A check refuses only what is certain to fail, and looks only at what the run changes. If
//! the cloud denies a call or does not answer, the check is reported as not checked and the run goes on.

mod attempt;
mod demand;
mod disk_key;
mod finding;
#[cfg(test)]
pub(crate) mod fixtures;
pub(crate) mod groups;
mod images;
mod input;
mod kubernetes;
pub(crate) mod rules;
mod run;
pub(crate) mod subnet;

pub(crate) use attempt::attempt;
pub use demand::{Demand, NodeSpec};
pub(crate) use disk_key::DiskKey;
pub use finding::{Code, Finding, Outcome, Report};
pub use input::{Input, Running};
pub use run::run;
