//! Turning nodes into a cluster, and operating that cluster.
//!
//! This crate is internal to cctl and offers no API: anything in it may change in any release.

pub mod addons;
mod error;
pub mod kubeconfig;

pub use error::{Error, Result};
