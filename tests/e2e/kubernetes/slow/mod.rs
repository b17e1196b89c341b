//! Small clusters, each for a path that `life_cycle` does not take. `tests/run.sh --kubernetes` runs them.

mod admission;
mod broker;
mod certificates;
mod charts;
mod cis;
mod cloud_registry;
mod company;
mod control_plane;
mod failed_launch;
mod issuer;
mod last_release;
mod lost_runner;
mod lost_workspace;
mod maintenance;
mod manual;
mod mirrors;
mod operator;
mod restore;
mod rolling;
mod scaling;
mod security_groups;
mod service;
mod settings;
mod targets;
mod workload_identity;
