//! Reading manifests from this machine.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use super::MAX_BYTES;
use crate::{Error, Result};

/// Of all that a folder and its subfolders hold. It also ends a loop of links.
const MAX_ENTRIES: usize = 5_000;

pub(super) const CHECK_PATH: &str =
    "check `kubernetes.addons.manifests`: its paths start at the folder of cctl.yaml";

pub(super) struct File {
    /// Its path or URL, fit for a message.
    pub shown: String,
    pub text: String,
}

impl File {
    pub fn decode(shown: String, bytes: &[u8]) -> Self {
        Self { shown, text: encoding_rs::UTF_8.decode(bytes).0.into_owned() }
    }
}

/// One file, or a folder's manifests in the order of their paths. Never none.
pub(super) fn read_all(path: &Path, shown: &str) -> Result<Vec<File>> {
    if !path.is_dir() {
        return Ok(vec![read(path, shown, CHECK_PATH)?]);
    }
    let (mut files, mut pending, mut entries, mut size) = (Vec::new(), vec![path.to_owned()], 0, 0);
    while let Some(next) = pending.pop() {
        let name = Path::new(shown).join(next.strip_prefix(path).unwrap_or(&next)).display().to_string();
        if next.is_dir() {
            let listed = fs::read_dir(&next).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
            let mut listed: Vec<_> = listed.map_err(|error| unreadable(&name, &error, CHECK_PATH))?;
            listed.retain(|entry| {
                entry.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
            });
            listed.sort_by(|a, b| b.cmp(a));
            entries += listed.len();
            pending.extend(listed);
        } else if is_manifest(&next) {
            let file = read(&next, &name, CHECK_PATH)?;
            size += file.text.len();
            files.push(file);
        }
        if size > MAX_BYTES {
            return Err(too_large(shown));
        }
        if entries > MAX_ENTRIES {
            let message = format!("{shown} holds more than {MAX_ENTRIES} files and folders");
            return Err(Error::unfit(
                message,
                "name a folder that holds only manifests, and no link to itself",
            ));
        }
    }
    if files.is_empty() {
        return Err(Error::unfit(format!("{shown} holds no .yaml, .yml or .json file"), CHECK_PATH));
    }
    Ok(files)
}

fn is_manifest(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

pub(super) fn read(path: &Path, shown: &str, hint: &str) -> Result<File> {
    let mut bytes = Vec::new();
    // Opening a pipe would wait for its writer.
    let read = fs::metadata(path).and_then(|facts| match facts.is_file() {
        true => fs::File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes),
        false => Err(io::Error::other("it is not a file")),
    });
    if read.map_err(|error| unreadable(shown, &error, hint))? > MAX_BYTES {
        return Err(too_large(shown));
    }
    Ok(File::decode(shown.to_owned(), &bytes))
}

fn unreadable(shown: &str, error: &io::Error, hint: &str) -> Error {
    Error::unfit(format!("cannot read {shown}: {error}"), hint)
}

pub(super) fn too_large(shown: &str) -> Error {
    let hint = "check that it is the right one, or split it into several entries of `manifests`";
    Error::unfit(format!("{shown} is larger than {} MiB", MAX_BYTES >> 20), hint)
}
