//! From the engine's plan to cctl's: the diff, its impact on the nodes, the guard and the approval.
//! It does no I/O.

pub(crate) mod adoption;
mod approval;
pub(crate) mod attachment;
mod causes;
pub(crate) mod decisions;
mod diff;
mod edits;
pub(crate) mod enforcer;
pub(crate) mod first_boot;
pub(crate) mod guard;
mod impact;
mod inputs;
mod kubernetes_changes;
pub(crate) mod leftovers;
pub(crate) mod limits;
pub(crate) mod live_record;
pub(crate) mod node_actions;
pub(crate) mod overrides;
mod own_files;
mod proposal;
pub(crate) mod rename;
pub(crate) mod restore;
mod roll;
pub(crate) mod saved;
mod security;
pub(crate) mod settings;
pub(crate) mod stale;
pub(crate) mod tags;
pub(crate) mod volumes;
pub(crate) mod warnings;
pub(crate) mod workers;
mod workload_identity;

pub(crate) use approval::Approval;
pub use approval::{Approved, PendingPlan};
pub use diff::{Diff, GroupChange, Impact, MigrationRun, NodeChanges};
pub(crate) use impact::diff_of;
pub use inputs::NodeOptions;
pub(crate) use inputs::PlanInputs;
pub use kubernetes_changes::KubernetesChange;
pub(crate) use kubernetes_changes::KubernetesPlan;
pub use proposal::Proposal;
pub(crate) use roll::{NodeUpdate, Roll, shared_settings};
pub use saved::SavedPlan;
pub use warnings::{Warning, WarningKind};
