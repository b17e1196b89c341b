//! Carrying out steps and observing, through narrow traits. The simulator implements the same traits.

mod announce;
mod backups;
mod catalog_addons;
mod cluster;
mod draft;
mod engine;
pub(crate) mod executor;
mod files;
mod find;
mod keys;
mod launches;
pub(crate) mod observe;
mod run;
pub(crate) mod ssh_access;
mod ssh_cluster;
pub(crate) mod sweep;
mod terraform;
mod workspace_files;

pub(crate) use catalog_addons::CatalogAddons;
pub use cluster::{
    Addons, ClusterAccess, ClusterConnection, ControlPlane, EtcdRestore, Nodes, SettingsDelivery,
};
pub use engine::{DraftRequest, Engine, PlanRequest, PreparedDraft};
pub use files::LocalFiles;
pub use keys::KeyRotation;
pub use run::{CloudAccess, CloudConnector, Run};
pub(crate) use run::{TargetConnector, check_account};
pub(crate) use ssh_cluster::SshClusterAccess;
pub(crate) use terraform::Terraform;
pub(crate) use workspace_files::WorkspaceFiles;
