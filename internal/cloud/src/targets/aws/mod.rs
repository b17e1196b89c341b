//! Amazon Web Services.

mod addons;
mod advice;
mod answers;
mod audit;
mod backup_storage;
mod blockers;
mod causes;
mod cloud;
mod disk_key;
mod dns;
mod federation;
mod find;
mod groups;
mod iam;
mod isolation;
mod kind;
mod launches;
mod limits;
mod live;
mod lookup;
mod nat;
mod network;
mod outputs;
mod ownership_tag;
mod parts;
mod policy_edit;
mod power;
mod preflight;
mod profile;
mod quotas;
mod remove;
mod target;
mod to_config;
mod variables;
mod workers;

pub(crate) use self::target::TARGET;
