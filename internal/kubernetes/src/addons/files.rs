//! Reading manifests and charts from this machine.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::MAX_BYTES;
use crate::{Error, Result};

/// Of all that a folder and its subfolders hold. It also ends a loop of links.
const MAX_ENTRIES: usize = 5_000;

pub(super) const CHECK_PATH: &str =
    "check `kubernetes.addons.manifests`: its paths start at the folder of cctl.yaml";

#[derive(Clone)]
pub(crate) struct File {
    /// Its path or URL, fit for a message.
    pub shown: String,
    pub text: String,
}

impl File {
    pub fn decode(shown: String, bytes: &[u8]) -> Self {
        Self { shown, text: cctl_host::text(bytes).into_owned() }
    }
}

/// One file, or a folder's manifests in the order of their paths. Never none.
pub(super) fn read_all(path: &Path, shown: &str) -> Result<Vec<File>> {
    if !path.is_dir() {
        return Ok(vec![read(path, shown)?]);
    }
    let found = read_folder(path, shown, is_manifest, CHECK_PATH)?;
    if found.is_empty() {
        return Err(Error::invalid_input(format!("{shown} holds no .yaml, .yml or .json file"), CHECK_PATH));
    }
    let decode = |(name, bytes): (PathBuf, Vec<u8>)| {
        File::decode(Path::new(shown).join(name).display().to_string(), &bytes)
    };
    Ok(found.into_iter().map(decode).collect())
}

/// The wanted files in a folder and its subfolders, without hidden ones, in the order of their paths within it.
pub(super) fn read_folder(
    path: &Path,
    shown: &str,
    is_wanted: fn(&Path) -> bool,
    hint: &str,
) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let (mut files, mut pending, mut entries, mut size) = (Vec::new(), vec![path.to_owned()], 0, 0);
    while let Some(next) = pending.pop() {
        let within = next.strip_prefix(path).unwrap_or(&next);
        let name = Path::new(shown).join(within).display().to_string();
        if next.is_dir() {
            let listed = fs::read_dir(&next).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
            let mut listed: Vec<_> = listed.map_err(|error| unreadable(&name, &error, hint))?;
            listed.retain(|entry| {
                entry.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
            });
            listed.sort_by(|a, b| b.cmp(a));
            entries += listed.len();
            pending.extend(listed);
        } else if is_wanted(&next) {
            let bytes = read_bytes(&next, &name, hint)?;
            size += bytes.len();
            files.push((within.to_owned(), bytes));
        }
        if size > MAX_BYTES {
            return Err(too_large(shown));
        }
        if entries > MAX_ENTRIES {
            let message = format!("{shown} holds more than {MAX_ENTRIES} files and folders");
            return Err(Error::invalid_input(
                message,
                "name a folder that holds only the add-on, and no link to itself",
            ));
        }
    }
    Ok(files)
}

fn is_manifest(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

fn read(path: &Path, shown: &str) -> Result<File> {
    Ok(File::decode(shown.to_owned(), &read_bytes(path, shown, CHECK_PATH)?))
}

pub(crate) fn read_bytes(path: &Path, shown: &str, hint: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // Opening a pipe would wait for its writer.
    let read = fs::metadata(path).and_then(|facts| match facts.is_file() {
        true => fs::File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes),
        false => Err(io::Error::other("it is not a file")),
    });
    if read.map_err(|error| unreadable(shown, &error, hint))? > MAX_BYTES {
        return Err(too_large(shown));
    }
    Ok(bytes)
}

fn unreadable(shown: &str, error: &io::Error, hint: &str) -> Error {
    Error::invalid_input(format!("cannot read {shown}: {error}"), hint)
}

pub(super) fn too_large(shown: &str) -> Error {
    let hint = "check that it is the right one, or split it into several entries of `manifests`";
    Error::invalid_input(format!("{shown} is larger than {} MiB", MAX_BYTES >> 20), hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_gives_its_manifests_in_order_and_refuses_what_cannot_be_read() {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| folder.path().join(path);
        let read = |path: &str| {
            read_all(&at(path), path).map(|all| Vec::from_iter(all.into_iter().map(|file| file.shown)))
        };
        let error = |path: &str| read(path).unwrap_err().to_string();
        for path in ["f/b", "f/.git", "empty", "loop"] {
            fs::create_dir_all(at(path)).unwrap();
        }
        for path in ["c.json", "b/z.YML", "a.yaml", "README.md", ".hidden.yaml", ".git/a.yaml"] {
            fs::write(at("f").join(path), "").unwrap();
        }
        fs::File::create(at("large")).unwrap().set_len(1 << 40).unwrap();
        for link in ["loop/a", "loop/b"] {
            cctl_host::unix::symlink(".", at(link)).unwrap();
        }

        assert_eq!(read("f").unwrap(), ["f/a.yaml", "f/b/z.YML", "f/c.json"]);
        assert_eq!(error("empty"), "empty holds no .yaml, .yml or .json file");
        assert_eq!(error("large"), "large is larger than 32 MiB");
        assert_eq!(error("loop"), "loop holds more than 5000 files and folders");
        assert_eq!(error("/dev/null"), "cannot read /dev/null: it is not a file");
        assert!(error("gone").starts_with("cannot read gone: No such file"));
    }
}
