//! The SSH key that cctl makes for a config that names none, and the one that a user names.

use std::path::{Path, PathBuf};

use cctl_engine::files;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey, PublicKey};

use crate::{ClusterRecord, Error, Kind, Result, Workspace};

/// A key that is not on disk until a change is approved.
pub(crate) struct NewKey(PrivateKey);

impl NewKey {
    /// The key that an earlier cluster of this workspace left, or else a fresh one.
    pub fn find_or_make(workspace: &Workspace) -> Result<Self> {
        let key = match files::read(&path(workspace))? {
            Some(stored) => PrivateKey::from_openssh(stored).map_err(|error| unusable(workspace, error))?,
            None => {
                let mut seed = [0; 32];
                getrandom::fill(&mut seed).map_err(|error| unusable(workspace, error))?;
                Ed25519Keypair::from_seed(&seed).into()
            }
        };
        Ok(Self(key))
    }

    pub fn public(&self) -> String {
        self.0.public_key().to_string()
    }

    pub fn keep(&self, workspace: &Workspace) -> Result<()> {
        let path = path(workspace);
        if !path.exists() {
            files::write(
                &path,
                self.0.to_openssh(LineEnding::LF).map_err(|error| unusable(workspace, error))?.as_bytes(),
            )?;
        }
        Ok(())
    }
}

pub(crate) fn path(workspace: &Workspace) -> PathBuf {
    workspace.data("secrets/id_ed25519")
}

/// Refuses a key with which no node could be reached, before any is paid for. Of the formats that
/// `ssh` reads, only OpenSSH's own is looked into.
pub(crate) fn check_named(file: Option<&Path>, cluster: &ClusterRecord) -> Result<()> {
    let Some(file) = file else { return Ok(()) };
    let unfit = |fault: &str, hint: &str| {
        Err(Error::new(Kind::Usage, format!("the SSH key {} {fault}", file.display()), hint))
    };
    let Some(content) = files::read(file)? else { return unfit("does not exist", "correct --ssh-key") };
    let is_listed = |key: PrivateKey| {
        let mut listed = cluster.public_keys().filter_map(|listed| PublicKey::from_openssh(listed).ok());
        listed.any(|listed| listed.key_data() == key.public_key().key_data())
    };
    if !content.starts_with(b"-----BEGIN") || content.contains(&b'\r') || !content.ends_with(b"\n") {
        unfit(
            "is no private key that `ssh` reads",
            "name the private file, whose lines, the last one too, must end in a plain line feed",
        )
    } else if file.metadata().is_ok_and(|file| cctl_host::unix::mode(&file) & 0o077 != 0) {
        unfit("can be read by others, so `ssh` would ignore it", "run `chmod 600` on it")
    } else if !cluster.is_founded() && PrivateKey::from_openssh(content).is_ok_and(|key| !is_listed(key)) {
        unfit("is not one that the nodes will admit", "list its public half under `ssh.publicKeys`")
    } else {
        Ok(())
    }
}

fn unusable(workspace: &Workspace, error: impl std::fmt::Display) -> Error {
    let message = format!("cannot use the SSH key {}: {error}", path(workspace).display());
    Error::new(Kind::Failed, message, "move it away, or list keys of your own under `ssh.publicKeys`")
}
