//! The keys that open snapshots: those on this machine, and the one that cctl makes if none of them would.

use std::collections::BTreeSet;
use std::path::PathBuf;

use cctl_kubernetes::backups::BackupKeys;

use crate::invocation::Invocation;
use crate::model::Result;

/// Those in these files, the workspace's, and the usual SSH keys.
pub(crate) fn at_hand(invocation: &Invocation, named: &[PathBuf]) -> Result<BackupKeys> {
    let mut usual = vec![invocation.workspace.backup_key_file(), invocation.workspace.ssh_key_file()];
    usual.extend(invocation.ssh_key_file.clone());
    let in_home = |home: PathBuf| [".ssh/id_ed25519", ".ssh/id_rsa"].map(|file| home.join(file));
    usual.extend(std::env::home_dir().into_iter().flat_map(in_home));
    Ok(BackupKeys::read(named, &usual)?)
}

/// The public half of the workspace's own key, which is made if need be, unless a key at hand can decrypt for these.
pub(crate) fn unless_proven(
    invocation: &Invocation,
    recipients: &BTreeSet<String>,
) -> Result<Option<String>> {
    if at_hand(invocation, &[])?.can_decrypt_for(recipients) {
        return Ok(None);
    }
    invocation.workspace.create()?;
    let path = invocation.workspace.backup_key_file();
    let public = BackupKeys::find_or_make(&path)?;
    invocation.notice(format!(
        "no SSH key on this machine can decrypt a snapshot, so snapshots are also encrypted to the key in {}. \
         Keep a copy of it elsewhere. A runner that is thrown away must save it, in private",
        path.display()
    ));
    Ok(Some(public))
}
