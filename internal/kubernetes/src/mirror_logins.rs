//! The logins of image mirrors. Their passwords are in no config, record or state.

use std::num::NonZeroU32;
use std::path::Path;

use aws_lc_rs::pbkdf2;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cctl_config::{Config, MirrorLogin};
use cctl_engine::Secrets;

use crate::{Error, Result};

const ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).expect("it is not 0");

/// A line of `HOST BASE64` for each, or why one cannot be read. That fails only what needs them.
pub struct MirrorLogins(Result<String, String>);

impl MirrorLogins {
    /// `root` is the folder that the config's paths start at.
    pub fn read(config: &Config, root: &Path, secrets: &Secrets) -> Self {
        let line = |(host, login): (&String, &MirrorLogin)| {
            let password =
                password(login, root).map_err(|why| format!("there is no password for {host}: {why}"))?;
            let encoded = BASE64_STANDARD.encode(format!("{}:{password}", login.username));
            secrets.learn_sensitive(&password.into());
            secrets.learn_with_base64(&encoded);
            Ok(format!("{host} {encoded}\n"))
        };
        Self(config.kubernetes.iter().flat_map(|own| &own.mirrors.logins).map(line).collect())
    }

    pub fn lines(&self) -> Result<&str> {
        let hint = "give it to this run as `kubernetes.mirrors.logins` says";
        self.0.as_deref().map_err(|reason| Error::invalid_input(reason, hint))
    }

    /// It shows a new password, and is slow to guess from. `None` if there are no logins.
    pub fn fingerprint(&self, salt: &str) -> Result<Option<String>> {
        let (lines, mut derived) = (self.lines()?, [0; 6]);
        Ok((!lines.is_empty()).then(|| {
            pbkdf2::derive(
                pbkdf2::PBKDF2_HMAC_SHA256,
                ROUNDS,
                salt.as_bytes(),
                lines.as_bytes(),
                &mut derived,
            );
            hex::encode(derived)
        }))
    }
}

fn password(login: &MirrorLogin, root: &Path) -> Result<String, String> {
    let (source, text) = match (&login.password_env, login.password_file.as_deref().unwrap_or_default()) {
        (Some(name), _) => (format!("the variable {name}"), std::env::var(name).unwrap_or_default()),
        (None, file) => {
            let bytes =
                std::fs::read(root.join(file)).map_err(|error| format!("cannot read {file}: {error}"))?;
            (file.to_owned(), cctl_host::text(&bytes).into_owned())
        }
    };
    match text.trim_end_matches(['\r', '\n']) {
        "" => Err(format!("{source} holds none")),
        password => Ok(password.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_masked_and_only_another_one_changes_the_fingerprint() {
        let text = "{ version: v1, name: a, provider: { aws: { region: r } }, nodeGroups: { a: { role: control-plane, count: 1 } },
            kubernetes: { version: 1.34.3, mirrors: { images: { a.io: 'https://m.io' }, logins: { m.io: { username: me, passwordFile: own } } } } }";
        let config = cctl_config::parse(text.as_bytes(), &|_| Vec::new()).unwrap();
        let (root, secrets) = (tempfile::tempdir().unwrap(), Secrets::default());
        let read = || MirrorLogins::read(&config, root.path(), &secrets);
        assert!(read().lines().unwrap_err().to_string().contains("m.io: cannot read own"));

        let [first, same, other] = ["first-one", "\u{feff}first-one\r\n", "second-one"].map(|password| {
            std::fs::write(root.path().join("own"), password).unwrap();
            read().fingerprint("salt").unwrap().unwrap()
        });
        assert!(first == same && first != other);
        assert_eq!(read().lines().unwrap(), "m.io bWU6c2Vjb25kLW9uZQ==\n");
        assert!(secrets.is_in("second-one") && secrets.is_in("bWU6c2Vjb25kLW9uZQ=="));
    }
}
