//! What a machine needs before its first cluster: an engine, providers, and the check of both.

mod doctor;
mod engines;
mod providers;

/// In Go's words.
fn platform() -> String {
    format!("linux_{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" })
}
