//! The private keys on this machine that may open a snapshot. No error quotes one.

#![expect(
    deprecated,
    reason = "SSH keys, and the `age` that distributions have, know no post-quantum recipients"
)]

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use age::secrecy::ExposeSecret;
use age::{Decryptor, Encryptor, Identity, IdentityFile, Recipient, ssh, x25519};
use cctl_engine::files;
use cctl_error::Hint;

use crate::{Error, Result};

type Key = Box<dyn Identity + Send + Sync>;

#[derive(Default)]
pub struct BackupKeys(Vec<Key>);

impl BackupKeys {
    /// Each of `named` must hold a key. Those of `usual` that do not are left out.
    pub fn read(named: &[PathBuf], usual: &[PathBuf]) -> Result<Self> {
        let mut keys = Vec::new();
        for path in named {
            keys.extend(files::read(path)?.as_deref().and_then(parse).ok_or_else(|| {
                Error::invalid_input(
                    format!("{} is no file with an age identity, or with an SSH key that has no passphrase", path.display()),
                    Hint::cli("name another with --backup-key. For a key with a passphrase, decrypt the snapshot with `age -d`, and name the result"),
                )
            })?);
        }
        let present = usual.iter().filter(|path| path.is_file()).filter_map(|path| std::fs::read(path).ok());
        keys.extend(present.filter_map(|content| parse(&content)).flatten());
        Ok(Self(keys))
    }

    /// Tries it: encrypts a text to these public keys, and decrypts it.
    pub fn can_decrypt_for(&self, recipients: &BTreeSet<String>) -> bool {
        const TEXT: &[u8] = b"cctl";
        let attempt = |recipient: Box<dyn Recipient>| {
            let mut writer = Encryptor::with_recipients([recipient.as_ref()].into_iter())
                .ok()?
                .wrap_output(Vec::new())
                .ok()?;
            writer.write_all(TEXT).ok()?;
            let (encrypted, mut text) = (writer.finish().ok()?, Vec::new());
            let mut reader = Decryptor::new(&encrypted[..]).ok()?.decrypt(self.identities()).ok()?;
            reader.read_to_end(&mut text).ok().map(|_| text)
        };
        recipients.iter().filter_map(|text| recipient(text)).filter_map(attempt).any(|text| text == TEXT)
    }

    /// The public half of the age identity in this file, which is made if it does not exist.
    pub fn find_or_make(path: &Path) -> Result<String> {
        let Some(stored) = files::read(path)? else {
            let key = x25519::Identity::generate();
            let public = key.to_public().to_string();
            files::write(path, format!("# public key: {public}\n{}\n", key.to_string().expose_secret()))?;
            return Ok(public);
        };
        let found =
            cctl_host::text(&stored).lines().find_map(|line| line.trim().parse::<x25519::Identity>().ok());
        found.map(|key| key.to_public().to_string()).ok_or_else(|| {
            Error::invalid_input(format!("{} holds no age identity", path.display()), "move it away")
        })
    }

    pub(crate) fn identities(&self) -> impl Iterator<Item = &dyn Identity> {
        self.0.iter().map(|key| key.as_ref() as &dyn Identity)
    }
}

fn parse(content: &[u8]) -> Option<Vec<Key>> {
    let text: String = cctl_host::text(content).lines().map(|line| format!("{}\n", line.trim())).collect();
    match ssh::Identity::from_buffer(text.as_bytes(), None) {
        Ok(key @ ssh::Identity::Unencrypted(_)) => Some(vec![Box::new(key)]),
        _ => IdentityFile::from_buffer(text.as_bytes())
            .ok()?
            .into_identities()
            .ok()
            .filter(|keys| !keys.is_empty()),
    }
}

fn recipient(text: &str) -> Option<Box<dyn Recipient>> {
    match text.parse::<x25519::Recipient>() {
        Ok(native) => Some(Box::new(native)),
        Err(_) => Some(Box::new(text.parse::<ssh::Recipient>().ok()?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_private_key_at_hand_is_proof() {
        let folder = tempfile::tempdir().unwrap();
        let [own, other, junk] = ["own", "other", "junk"].map(|name| folder.path().join(name));
        let [own_public, other_public] = [&own, &other].map(|path| BackupKeys::find_or_make(path).unwrap());
        assert_eq!(BackupKeys::find_or_make(&own).unwrap(), own_public);
        std::fs::write(&junk, "planted").unwrap();

        let keys = BackupKeys::read(&[], &[junk.clone(), folder.path().join("absent"), own]).unwrap();
        assert!(!keys.can_decrypt_for(&[other_public.clone()].into()));
        assert!(keys.can_decrypt_for(&[other_public, own_public].into()));
        assert!(!BackupKeys::read(&[junk], &[]).err().unwrap().to_string().contains("planted"));
    }
}
