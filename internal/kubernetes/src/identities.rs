//! Narrowing the keys that `ssh` offers to certain ones, so that a login shows that the user holds one of those.

use std::fs;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

/// The options besides the files that say where keys are.
const PROVIDERS: [&str; 3] = ["identityagent", "pkcs11provider", "securitykeyprovider"];

/// Lines for an SSH config, from what `ssh -G` has printed in `folder`. `None` if it names none of these keys.
pub(crate) fn only(effective: &str, folder: &Path, public_keys: &[&str]) -> Option<String> {
    let options = effective.lines().filter_map(|line| line.split_once(' '));
    let is_wanted = |file: &str| {
        let path = match (file.strip_prefix("~/"), std::env::home_dir()) {
            (Some(inside), Some(home)) => home.join(inside),
            _ => folder.join(file),
        };
        let texts =
            [format!("{}.pub", path.display()).into(), path].map(|path| fs::read_to_string(path).ok());
        texts.iter().flatten().any(|text| public_keys.iter().any(|key| holds(text, key)))
    };
    let files: Vec<_> =
        options.clone().filter(|(name, file)| *name == "identityfile" && is_wanted(file)).collect();
    if files.is_empty() {
        return None;
    }
    let lines = files.into_iter().chain(options.filter(|(name, _)| PROVIDERS.contains(name)));
    Some(
        lines.map(|(name, value)| format!("  {name} \"{value}\"\n")).collect::<String>()
            + "  IdentitiesOnly yes\n",
    )
}

/// Whether a file is this public key, or its private half. A public key ends in its point or its modulus, which
/// the formats of private keys hold unchanged.
fn holds(file: &str, public_key: &str) -> bool {
    const END: usize = 32;
    let Some(encoded) = public_key.split_whitespace().nth(1) else { return false };
    let body: String = file.lines().filter(|line| !line.starts_with("-----")).collect();
    match (BASE64_STANDARD.decode(encoded), BASE64_STANDARD.decode(body)) {
        (Ok(public), Ok(private)) if public.len() >= END => {
            private.windows(END).any(|part| *part == public[public.len() - END..])
        }
        _ => file.split_whitespace().nth(1) == Some(encoded),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_files_of_the_named_keys_are_offered() {
        let folder = tempfile::tempdir().unwrap();
        let public = |byte: u8| format!("ssh-ed25519 {} a comment", BASE64_STANDARD.encode([byte; 51]));
        let private = |byte: u8| {
            let body = BASE64_STANDARD.encode([[0; 40], [byte; 40], [0; 40]].concat());
            format!("-----BEGIN-----\n{}\n{}\n-----END-----\n", &body[..70], &body[70..])
        };
        for (name, text) in
            [("old", private(1)), ("new", private(2)), ("0.pub", public(1)), ("1.pub", public(3))]
        {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let effective = "user cctl\nidentityagent /a b\nidentityfile old\nidentityfile new\n\
                         identityfile 0.pub\nidentityfile 1.pub\nidentityfile missing\n";
        assert_eq!(
            only(effective, folder.path(), &[&public(2), &public(3)]).unwrap(),
            "  identityfile \"new\"\n  identityfile \"1.pub\"\n  identityagent \"/a b\"\n  IdentitiesOnly yes\n"
        );
        assert_eq!(only(effective, folder.path(), &[&public(4)]), None);
    }
}
