//! Putting a cluster's credential into kubeconfig files, and taking it out again.

mod credential;

pub use credential::Credential;
