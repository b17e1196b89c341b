//! What a machine needs before its first cluster: an engine, providers, and the check of both.

mod doctor;
mod engines;
mod providers;

use std::io::{Cursor, Write};

use zip::CompressionMethod;
use zip::write::{SimpleFileOptions, ZipWriter};

/// An archive with one program in it.
fn archive(name: &str, program: &[u8], method: CompressionMethod) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    writer
        .start_file(name, SimpleFileOptions::default().compression_method(method).unix_permissions(0o755))
        .unwrap();
    writer.write_all(program).unwrap();
    writer.finish().unwrap().into_inner()
}

/// In Go's words.
fn platform() -> String {
    format!("linux_{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" })
}
