//! End-to-end tests: real engines and the real AWS provider, against moto. `tests/run.sh` runs them.

mod clean_end;
mod engine;
mod failures;
mod faults;
mod identity;
mod life_cycle;
mod locks;
mod migrations;
mod no_lock_in;
mod remote_state;
mod repair;
mod secrets;
mod signals;
mod terminal;
mod testbed;
