//! What a command starts from: the workspace, the config, the flags, and whoever is told and asked.

pub(crate) mod engines;
mod frontend;
pub(crate) mod helm;
mod root_modules;
mod settings;
pub(crate) mod workspace;

pub use frontend::{Consent, Event, Frontend, HeldLock, Question, Removals};
pub(crate) use root_modules::RootModules;
pub use settings::Invocation;
pub(crate) use settings::iam_of;
pub use workspace::Workspace;
pub(crate) use workspace::file_stamp;
