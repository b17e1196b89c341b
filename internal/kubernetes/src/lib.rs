//! Turning nodes into a cluster, and operating that cluster.
//!
//! This crate is internal to cctl and offers no API: anything in it may change in any release.

pub mod addons;
mod admission;
mod api;
mod bootstrap;
mod credentials;
mod error;
mod etcd;
pub mod kubeconfig;
mod machine;
mod marks;
mod nodes;
mod script;
mod services;
mod signing;
mod snapshot;
mod ssh;

pub use api::Api;
pub use bootstrap::{Bootstrap, Pace, Status};
pub use credentials::{Authority, conceal, new_join_token};
pub use error::{Error, Result, Trouble};
pub use marks::Marks;
pub use nodes::Node;
pub use signing::{Signed, sign};
pub use snapshot::Snapshot;
pub use ssh::{Host, Route, Ssh, persist};
