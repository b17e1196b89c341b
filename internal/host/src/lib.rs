//! The machine that cctl runs on: its Unix calls, the user's cache, and downloads into that.
//!
//! This crate is internal to cctl and offers no API: anything in it may change in any release.

pub mod cache;
pub mod download;
pub mod unix;

/// An error with all that led to it, since an HTTP client's own words name no cause.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain: Vec<_> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    chain.join(": ")
}
