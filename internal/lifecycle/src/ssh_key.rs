//! The SSH key that cctl makes for a config that names none.

use std::path::PathBuf;

use cctl_engine::files;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};

use crate::{Error, Kind, Result, Workspace};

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

fn unusable(workspace: &Workspace, error: impl std::fmt::Display) -> Error {
    let message = format!("cannot use the SSH key {}: {error}", path(workspace).display());
    Error::new(Kind::Failed, message, "move it away, or list keys of your own under `ssh.publicKeys`")
}
