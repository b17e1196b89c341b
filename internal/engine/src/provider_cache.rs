//! The providers that all workspaces share, in the layout of a `filesystem_mirror`.
//!
//! The engine unpacks into a plugin cache in place, so a killed `init` would leave half a provider there
//! for all later ones. Each `init` gets a cache of its own instead, with links to what is whole. What it
//! adds is moved over once it has succeeded, and nothing in the shared folder is ever rewritten.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cctl_host::cache::{self, Unwritable};
use tempfile::TempDir;

use crate::{Result, files};

/// Host, namespace, name, version and platform.
const DEPTH: usize = 5;
const MOMENT: Duration = Duration::from_secs(3);

/// The shared folder, as one `init` sees it. One exists at a time, so that no provider is fetched twice.
pub struct ProviderCache {
    shared: PathBuf,
    own: TempDir,
    _turn: File,
}

impl ProviderCache {
    /// `waiting` gets the lock's path if another run holds it for more than a moment.
    pub async fn open(waiting: &(dyn Fn(PathBuf) + Sync)) -> Result<Self> {
        let (shared, work) = (cache::folder("providers")?, cache::folder("provider-drafts")?);
        let lock = work.with_extension("lock");
        let turn = match tokio::time::timeout(MOMENT, cache::lock(&lock)).await {
            Ok(turn) => turn?,
            Err(_) => {
                waiting(lock.clone());
                cache::lock(&lock).await?
            }
        };
        // The engine of a killed run may still write to its folder, so each has another name.
        let _ = files::remove(&work);
        files::create_folder(&work)?;
        let own = tempfile::tempdir_in(&work).map_err(Unwritable::at(&work))?;
        for build in builds(&shared)? {
            files::link(&shared.join(&build), &own.path().join(&build))?;
        }
        Ok(Self { shared, own, _turn: turn })
    }

    pub fn folder(&self) -> &Path {
        &self.shared
    }

    /// For the engine's environment. It would use its cache only for checksums that the lock file has,
    /// and those in the cache were verified when they came.
    pub(crate) fn variables(&self) -> [(String, String); 2] {
        [
            ("TF_PLUGIN_CACHE_DIR".to_owned(), self.own.path().display().to_string()),
            ("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE".to_owned(), "1".to_owned()),
        ]
    }

    /// Keeps what a successful `init` has fetched, and has the module's providers lead to it.
    pub(crate) fn keep(&self, providers: &Path) -> Result<()> {
        for build in builds(self.own.path())? {
            let (own, used) = (self.own.path().join(&build), providers.join(&build));
            let is_used = used.read_link().is_ok_and(|target| target.starts_with(self.own.path()));
            // From a mirror on disk, the engine only links.
            let lasting = match own.read_link() {
                Ok(target) => target,
                Err(_) => self.take_in(&own, &build)?,
            };
            if is_used {
                files::link(&lasting, &used)?;
            }
        }
        Ok(())
    }

    fn take_in(&self, own: &Path, build: &Path) -> Result<PathBuf> {
        let shared = self.shared.join(build);
        if !shared.exists() {
            for file in files::list(own)? {
                File::open(&file).and_then(|open| open.sync_all()).map_err(Unwritable::at(&file))?;
            }
            files::rename(own, &shared)?;
        }
        Ok(shared)
    }
}

/// The folders of the providers' builds, relative to the root.
fn builds(root: &Path) -> Result<Vec<PathBuf>> {
    let mut folders = vec![root.to_owned()];
    for _ in 0..DEPTH {
        let entries = folders.iter().map(|folder| files::list(folder)).collect::<Result<Vec<_>>>()?;
        folders = entries.into_iter().flatten().filter(|entry| entry.is_dir()).collect();
    }
    Ok(folders.iter().filter_map(|folder| Some(folder.strip_prefix(root).ok()?.to_owned())).collect())
}
