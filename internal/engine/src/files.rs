//! Private files that a crash or a full disk cannot tear.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use cctl_host::unix;

use crate::{Error, Result};

/// Creates a folder and its missing parents with mode 0700.
pub fn create_folder(path: &Path) -> Result<()> {
    unix::create_private_folder(path).map_err(Error::file("create", path))
}

/// Replaces a file at once and durably, with mode 0600. On failure, the old content stays.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, |file| file.write_all(content.as_ref()))
}

pub(crate) fn replace(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
    create_folder(folder)?;
    let replaced = || {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        fill(draft.as_file_mut())?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        File::open(folder)?.sync_all()
    };
    replaced().map_err(Error::file("write", path))
}

/// A file's content, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    if_present(fs::read(path)).map_err(Error::file("read", path))
}

/// Copies a file privately, if it exists.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    read(from)?.map_or(Ok(()), |content| write(to, content))
}

/// Moves a file or folder within one file system, if it exists.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    if from.symlink_metadata().is_err() {
        return Ok(());
    }
    to.parent().map_or(Ok(()), create_folder)?;
    fs::rename(from, to).map_err(Error::file("move", from))
}

/// Makes a link in the place of whatever is there.
pub(crate) fn link(target: &Path, path: &Path) -> Result<()> {
    remove(path)?;
    path.parent().map_or(Ok(()), create_folder)?;
    unix::symlink(target, path).map_err(Error::file("create", path))
}

/// Removes a file, link or whole folder, if it exists.
pub fn remove(path: &Path) -> Result<()> {
    let removed = path.symlink_metadata().and_then(|found| match found.is_dir() {
        true => fs::remove_dir_all(path),
        false => fs::remove_file(path),
    });
    if_present(removed).map(drop).map_err(Error::file("remove", path))
}

/// A folder's entries, sorted by name. A missing folder has none.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = if_present(entries).map_err(Error::file("list", folder))?.unwrap_or_default();
    paths.sort();
    Ok(paths)
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_keeps_the_old_content_and_leaves_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("record");
        write(&path, "old").unwrap();
        let failed = replace(&path, |file| {
            file.write_all(b"ne")?;
            Err(ErrorKind::StorageFull.into())
        });
        assert!(failed.is_err());
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(unix::mode(&path.metadata().unwrap()), 0o600);
        assert_eq!(list(folder.path()).unwrap(), [path]);
    }
}
