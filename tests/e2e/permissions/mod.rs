//! What the clouds' policies allow: those of AWS's nodes, and those that the manual gives to cctl's user on AWS, Azure and GCP.

mod aws_calls;
pub mod aws_user;
mod azure_calls;
mod azure_user;
mod gcp_calls;
mod gcp_roles;
mod gcp_user;
mod manual;
mod policy;
mod published;
mod roles;

use crate::testbed::{Cloud, Site};
use crate::worker_groups::ask;

/// The calls that make the bucket for backups, and those of a later run that finds it. The nodes must have
/// the identities of `iam create`.
fn make_the_bucket_for_backups(site: &Site<impl Cloud>) {
    for _ in 0..2 {
        ask(site, "bucket");
    }
}

/// The calls that cctl itself makes in a roll. The group `workers` must have two nodes.
fn make_the_calls_of_a_roll(site: &Site<impl Cloud>) {
    let surged = ask(site, "resize workers 3");
    // The second call finds the worker gone, which takes other requests.
    for _ in 0..2 {
        assert_eq!(ask(site, &format!("remove workers {}", surged[0].id)).len(), 2);
    }
    ask(site, "start main-0");
}
