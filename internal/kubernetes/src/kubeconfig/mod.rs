//! Putting a cluster's credential into kubeconfig files, and taking it out again.

mod credential;
mod document;
mod file;
mod single_sign_on;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

pub use self::credential::{Credential, Login};
use self::credential::{LISTS, entry};
use self::file::{File, Lock};
pub use self::single_sign_on::SingleSignOn;
use crate::{Error, Result};

/// The group to which kubeadm gives all rights.
pub const ADMINISTRATORS: &str = "kubeadm:cluster-admins";

pub struct Stored {
    /// The file that holds the key.
    pub file: PathBuf,
    /// Whether only its owner may read it.
    pub is_private: bool,
    /// Whether the cluster's context is now the current one.
    pub is_current: bool,
}

/// The files that kubectl reads, the one that wins first.
pub fn search_path() -> Result<Vec<PathBuf>> {
    let listed = env::var_os("KUBECONFIG").unwrap_or_default();
    let listed: Vec<_> = env::split_paths(&listed).filter(|path| path != "").collect();
    if !listed.is_empty() {
        return Ok(listed);
    }
    let homeless =
        || Error::invalid_input("there is no home folder to hold a kubeconfig", "set KUBECONFIG or HOME");
    Ok(vec![env::home_dir().ok_or_else(homeless)?.join(".kube/config")])
}

/// Stores it as kubectl would: an entry changes in the first file that has it, and a new one goes
/// to the first file that exists, or else to the last.
pub fn merge(credential: &impl Login, paths: &[PathBuf], make_current: bool) -> Result<Stored> {
    update(paths, |files| Ok(put(credential, files, make_current)))
}

/// Stores it in a private file of the cluster's own, with its context as the current one.
pub fn write(credential: &impl Login, path: &Path, may_hold_others: bool) -> Result<Stored> {
    update(&[path.to_owned()], |files| {
        if !may_hold_others && !files[0].document.holds_only(credential.name()) {
            return Err(Error::invalid_input(
                format!("{} was left as it is, since it holds entries of another cluster", path.display()),
                "name another file, or name this one in KUBECONFIG and use --merge",
            ));
        }
        files[0].make_private();
        Ok(put(credential, files, true))
    })
}

/// Takes a cluster's entries out of a file. Whether it had any.
pub fn remove(cluster: &str, path: &Path) -> Result<bool> {
    update(&[path.to_owned()], |files| {
        files[0].document.remove(cluster);
        Ok(files[0].has_changed())
    })
}

/// Deletes a file of the cluster's own. If other tools have added to it, only the cluster's entries go.
pub fn retire(cluster: &str, path: &Path) -> Result<()> {
    match File::read(path)?.document.holds_only(cluster) {
        true => Ok(cctl_engine::files::remove(path)?),
        false => remove(cluster, path).map(drop),
    }
}

fn put(credential: &impl Login, files: &mut [File], make_current: bool) -> Stored {
    let name = credential.name();
    let usual = files.iter().position(File::exists).unwrap_or(files.len() - 1);
    let mut home = usual;
    for list in LISTS {
        home = files.iter().position(|file| file.document.entry(list, name).is_some()).unwrap_or(usual);
        let document = &mut files[home].document;
        document.put(list, name, entry(credential, list, document.entry(list, name)));
    }
    let current =
        files.iter().find_map(|file| file.document.current_context()).map(|current| current == name);
    if current.is_none() || make_current && current == Some(false) {
        files[usual].document.set_current_context(name);
    }
    // The users come last.
    let (file, is_private) = (files[home].path.clone(), files[home].is_private());
    Stored { file, is_private, is_current: make_current || current != Some(false) }
}

/// Writes the files that an edit changes, and those only: the others may be in read-only folders.
/// The edit is made anew on what they hold once they are locked.
fn update<T>(paths: &[PathBuf], edit: impl Fn(&mut [File]) -> Result<T>) -> Result<T> {
    let (mut locked, mut locks) = (BTreeSet::new(), Vec::new());
    loop {
        let mut files = paths.iter().map(|path| File::read(path)).collect::<Result<Vec<_>>>()?;
        let outcome = edit(&mut files)?;
        files.retain(File::has_changed);
        files.iter().try_for_each(File::check_is_writable)?;
        if files.iter().all(|file| locked.contains(&file.path)) {
            return files.iter().try_for_each(File::write).map(|()| outcome);
        }
        for file in files.iter().filter(|file| locked.insert(file.path.clone())) {
            locks.push(Lock::take(&file.path)?);
        }
    }
}
