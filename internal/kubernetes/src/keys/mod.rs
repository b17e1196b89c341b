//! The keys that all API servers share and that can be rotated, as a control-plane node's files hold them.
//!
//! Those files hold every key of a rotation, each with its generation. So a node that joins meanwhile, and a
//! snapshot, get the rotation's whole state with the files that they copy anyway.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The scripts that a node runs. `node.sh` only defines functions.
pub(crate) const FUNCTIONS: &str =
    concat!(include_str!("../settings/node/containers.sh"), include_str!("node.sh"));
pub(crate) const STALE_SECRETS: &str = include_str!("stale_secrets.py");

/// Starts a line before a PEM block, where every parser skips it.
const GENERATION: &str = "cctl generation ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum KeyKind {
    /// It encrypts Secrets in etcd.
    Encryption,
    /// It signs the service accounts' tokens.
    Signing,
}

/// It has no `Debug`, since it is secret.
#[derive(Clone, PartialEq)]
pub struct Key {
    /// The key that the cluster started with has 0.
    pub generation: u32,
    /// Base64 for encryption, and PEM for signing.
    pub secret: String,
}

/// One node's keys of one kind.
#[derive(Clone)]
pub struct Keyring {
    /// The first one encrypts or signs, and all are accepted.
    pub keys: Vec<Key>,
    /// False if the node's programs may have started before its files were written.
    pub is_loaded: bool,
    /// Since the files were written, or since the node joined with a copy of them.
    pub age: Duration,
}

impl fmt::Display for KeyKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Encryption { "encryption" } else { "signing" })
    }
}

impl KeyKind {
    /// With one of these flags of the user's, the API server no longer takes its keys from cctl's files alone.
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Encryption => &["encryption-provider-config", "etcd-prefix", "etcd-servers-overrides"],
            Self::Signing => &[
                "service-account-key-file",
                "service-account-signing-key-file",
                "service-account-signing-endpoint",
            ],
        }
    }

    /// Under /etc/kubernetes/pki.
    pub(crate) fn file(self) -> &'static str {
        if self == Self::Encryption { "encryption.yaml" } else { "sa.key" }
    }

    pub(crate) fn write(self, keys: &[Key]) -> String {
        match self {
            Self::Encryption => format!("{}\n", encryption_configuration(keys)),
            Self::Signing => {
                keys.iter().map(|key| format!("{GENERATION}{}\n{}", key.generation, key.secret)).collect()
            }
        }
    }

    /// `None` for a file that has anything which `write` would lose.
    pub(crate) fn read(self, file: &str) -> Option<Vec<Key>> {
        let keys = if self == Self::Encryption { encryption_keys(file) } else { signing_keys(file) }?;
        let is_unique =
            |key: &Key| keys.iter().filter(|other| other.generation == key.generation).count() == 1;
        (!keys.is_empty() && keys.iter().all(is_unique)).then_some(keys)
    }
}

/// The name by which etcd's values refer to the key that has encrypted them.
pub(crate) fn encryption_key_name(generation: u32) -> String {
    if generation == 0 { "first".to_owned() } else { format!("key-{generation}") }
}

fn encryption_configuration(keys: &[Key]) -> Value {
    let keys: Value = keys
        .iter()
        .map(|key| json!({ "name": encryption_key_name(key.generation), "secret": key.secret }))
        .collect();
    json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{ "resources": ["secrets"], "providers": [{ "secretbox": { "keys": keys } }] }],
    })
}

fn encryption_keys(file: &str) -> Option<Vec<Key>> {
    let found: Value = serde_saphyr::from_str(file).ok()?;
    let key = |key: &Value| {
        let number = key["name"].as_str()?.strip_prefix("key-");
        let generation = number.map_or(Some(0), |number| number.parse().ok())?;
        Some(Key { generation, secret: key["secret"].as_str()?.to_owned() })
    };
    let listed = found.pointer("/resources/0/providers/0/secretbox/keys")?.as_array()?;
    listed.iter().map(key).collect::<Option<Vec<_>>>().filter(|keys| encryption_configuration(keys) == found)
}

fn signing_keys(file: &str) -> Option<Vec<Key>> {
    let (mut keys, mut generation) = (Vec::<Key>::new(), 0);
    for line in file.lines() {
        if let Some(number) = line.strip_prefix(GENERATION) {
            generation = number.parse().ok()?;
            continue;
        }
        if line.starts_with("-----BEGIN") {
            keys.push(Key { generation, secret: String::new() });
        }
        keys.last_mut()?.secret.extend([line, "\n"]);
    }
    Some(keys)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    const FIRST: &str = "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\n\
        resources: [{resources: [secrets], providers: [{secretbox: {keys: [{name: first, secret: \"b2xk\"}]}}]}]\n";

    #[test]
    fn the_first_encryption_key_keeps_its_name_and_an_edited_file_is_refused() {
        let kind = KeyKind::Encryption;
        let mut keys = kind.read(FIRST).unwrap();
        keys.insert(0, Key { generation: 1, secret: "bmV3".into() });

        let written = kind.write(&keys);

        assert!(written.contains(r#"[{"name":"key-1","secret":"bmV3"},{"name":"first","secret":"b2xk"}]"#));
        assert!(kind.read(&written) == Some(keys));
        for (old, new) in
            [("[secrets]", "[secrets, configmaps]"), ("first", "mine"), ("}}]}]", "}}, {identity: {}}]}]")]
        {
            assert!(kind.read(&FIRST.replace(old, new)).is_none(), "{new}");
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_join_and_a_snapshot_copy_each_file_that_a_rotation_writes() {
        let script = format!("echo {}", crate::machine::SHARED_KEYS);
        let shared =
            String::from_utf8(Command::new("bash").args(["-c", &script]).output().unwrap().stdout).unwrap();
        for file in [KeyKind::Encryption.file(), KeyKind::Signing.file(), "sa.pub"] {
            assert!(shared.split_whitespace().any(|own| own == file), "{file}");
        }
    }

    /// The node's script uses GNU's tools.
    #[cfg(target_os = "linux")]
    #[test]
    fn a_new_signing_key_is_of_the_same_type_and_each_key_gets_its_public_half() {
        for (options, sign) in [
            ("RSA -pkeyopt rsa_keygen_bits:2048", "(2048 bit"),
            ("EC -pkeyopt ec_paramgen_curve:P-384", "NIST CURVE: P-384"),
        ] {
            let (folder, kind) = (tempfile::tempdir().unwrap(), KeyKind::Signing);
            let run = |script: &str| {
                let script = format!("set -euo pipefail\n{FUNCTIONS}\n{script}");
                let ended = Command::new("bash").args(["-c", &script]).current_dir(&folder).output().unwrap();
                assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
                String::from_utf8(ended.stdout).unwrap()
            };
            let first = run(&format!(
                "openssl genpkey -algorithm {options} | openssl pkey -traditional | tee sa.key"
            ));
            let old_public = run("openssl pkey -pubout <sa.key");
            let mut keys = kind.read(&first).unwrap();
            keys.insert(0, Key { generation: 1, secret: run("new_signing_key") });

            fs::write(folder.path().join("sa.key"), kind.write(&keys)).unwrap();

            assert!(kind.read(&run("cat sa.key")) == Some(keys));
            assert!(run("openssl pkey -noout -text_pub <sa.key").contains(sign));
            let new_public = run("openssl pkey -pubout <sa.key");
            assert_ne!(new_public, old_public);
            assert_eq!(run("public_keys <sa.key"), new_public + &old_public);
        }
    }
}
