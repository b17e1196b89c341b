//! The planner: from what is desired, recorded and observed to the next step. It does no I/O.
//!
//! A bootstrap, a restore and a roll are all the same loop around `next_step`. A run that resumes an
//! interrupted one is no special case: it starts with an empty `Progress`, and finds less left to do.

mod backups;
mod bootstrap;
mod control_plane;
mod copy;
mod deliveries;
mod launches;
mod next;
mod pending;
mod progress;
mod record_update;
mod restore;
pub(crate) mod rotation;
mod scaling_group;
mod settings;
mod single_workers;
mod situation;
pub(crate) mod stages;
mod step;
mod upkeep;
mod version;
mod workers;
mod workload_identity;

pub(crate) use launches::{LaunchVerdict, LaunchWatch};
pub(crate) use next::{finished, next_step};
pub(crate) use progress::Progress;
pub(crate) use record_update::RecordUpdate;
pub(crate) use situation::Desired;
pub(crate) use stages::{Stage, StagePurpose};
pub(crate) use step::{Action, Step};
pub use step::{Addressee, AwaitedNodes, DrainedNode, Recipient};
