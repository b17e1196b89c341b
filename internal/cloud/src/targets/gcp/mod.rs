//! Google Cloud.

mod addons;
mod advice;
mod answers;
mod api;
mod audit;
mod blockers;
mod causes;
mod cloud;
mod credentials;
mod disk_key;
mod federation;
mod find;
mod iam;
mod identities;
mod kind;
mod kubernetes;
mod launches;
mod limits;
mod live;
mod lookup;
mod outputs;
mod ownership_tag;
mod parts;
mod power;
mod preflight;
mod profile;
mod remove;
mod service;
mod storage;
mod target;
mod to_config;
mod variables;
mod volumes;
mod workers;

pub(crate) use self::storage::GcsBucket;
pub(crate) use self::target::TARGET;
