//! The user's cache, which all workspaces and all runs share. Anything in it can be fetched again.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::unix;

const LOCK_PAUSE: Duration = Duration::from_millis(50);

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {source}", path.display())]
pub struct Unwritable {
    path: PathBuf,
    source: io::Error,
}

impl Unwritable {
    pub const HINT: &str = "make room there, or set XDG_CACHE_HOME to a folder that you may write";

    /// For `map_err`.
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        let path = path.to_owned();
        move |source| Self { path, source }
    }
}

/// Where one kind of thing is kept. It may not exist yet.
pub fn folder(name: &str) -> Result<PathBuf, Unwritable> {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let usual = std::env::home_dir().map(|home| home.join(".cache"));
    let root = named.into_iter().chain(usual).find(|path| path.is_absolute());
    let homeless = || Unwritable::at(Path::new("~/.cache"))(io::Error::other("there is no home folder"));
    Ok(root.ok_or_else(homeless)?.join("cctl").join(name))
}

/// Waits for the other runs that hold this lock, and creates its folder. It polls, so that Ctrl-C ends the wait.
pub async fn lock(path: &Path) -> Result<File, Unwritable> {
    let folder = path.parent().unwrap_or(path);
    let file = unix::create_private_folder(folder).and_then(|()| unix::open_private(path));
    let file = file.map_err(Unwritable::at(folder))?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_PAUSE).await,
            Err(TryLockError::Error(error)) => return Err(Unwritable::at(path)(error)),
        }
    }
}
