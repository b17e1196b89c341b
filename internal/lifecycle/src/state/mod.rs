//! Where the record and the states are kept: the locks, the backups, repairs, and moving them.

mod backend_ledger;
pub(crate) mod backup_key;
pub(crate) mod backups;
mod clock;
mod lease;
mod ledger;
mod local_lock;
pub(crate) mod masking;
pub(crate) mod open;
mod record_store;
pub(crate) mod relocate;
pub(crate) mod repair;
pub(crate) mod snapshots;
pub(crate) mod ssh_key;
mod states;

pub(crate) use clock::SystemClock;
pub use clock::{BackgroundTask, Clock};
pub use lease::LeaseRequest;
pub use ledger::{Change, Entries, Lease, Ledger};
pub(crate) use local_lock::LocalLock;
pub use record_store::RecordStore;
pub use ssh_key::{NewKey, make_ssh_key};
pub(crate) use states::States;
