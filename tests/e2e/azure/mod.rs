//! The azure target.
