//! The gcp target.
