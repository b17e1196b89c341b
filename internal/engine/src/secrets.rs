//! The secrets that a run knows of, so that no text that leaves it holds them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

pub const MASK: &str = "(sensitive)";

/// Masking a shorter value wherever it occurs would garble ordinary words.
const SHORTEST: usize = 8;

/// Words that mark an environment variable as a secret.
const SECRET_WORDS: &[&str] = &["SECRET", "PASSWORD", "PASSPHRASE", "TOKEN", "KEY"];

/// Words of the variables that hold either a key file or its path, as Google's do.
const KEY_FILE_WORDS: &[&str] = &["CREDENTIALS", "KEYFILE"];

/// Endings of the variables that only say where a secret is, or which one is meant.
const REFERENCES: &[&str] = &["_FILE", "_PATH", "_URI", "_URL", "_ID", "_NAME"];

/// Longest first, so that a secret which contains another is masked whole.
type Known = BTreeSet<(Reverse<usize>, String)>;

/// Clones share what they learn.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Known>>);

impl Secrets {
    pub fn from_environment() -> Self {
        let secrets = Self::default();
        for (name, value) in std::env::vars_os() {
            secrets.learn_variable(&name.to_string_lossy(), &value.to_string_lossy());
        }
        secrets
    }

    /// Learns the value if the name marks it as a secret, and the password in it if it is a URL.
    pub fn learn_variable(&self, name: &str, value: &str) {
        let name = name.to_uppercase();
        let has_one_of = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
        if has_one_of(SECRET_WORDS) && !REFERENCES.iter().any(|ending| name.ends_with(ending))
            || has_one_of(KEY_FILE_WORDS) && value.contains('{')
        {
            self.learn(value);
        }
        // A proxy's or an endpoint's URL: scheme://user:password@host.
        let login = value.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
        if let Some((_, password)) = login.and_then(|(login, _)| login.split_once(':')) {
            self.learn(password);
        }
    }

    pub fn learn(&self, secret: &str) {
        if secret.len() < SHORTEST {
            return;
        }
        let quoted = Value::from(secret).to_string();
        for form in [secret, &quoted[1..quoted.len() - 1]] {
            self.known().insert((Reverse(form.len()), form.to_owned()));
        }
    }

    /// Learns also how it reads within a longer text in base64, wherever in that it starts.
    pub fn learn_with_base64(&self, secret: &str) {
        self.learn(secret);
        for rest in (0..3).filter_map(|start| secret.as_bytes().get(start..)) {
            self.learn(&BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3]));
        }
    }

    /// Learns every string inside a value.
    pub fn learn_all(&self, value: &Value) {
        match value {
            Value::String(text) => self.learn(text),
            Value::Array(items) => items.iter().for_each(|item| self.learn_all(item)),
            Value::Object(fields) => fields.values().for_each(|field| self.learn_all(field)),
            _ => {}
        }
    }

    pub fn mask(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (_, secret) in self.known().iter() {
            if text.contains(secret) {
                text = text.replace(secret, MASK);
            }
        }
        text
    }

    /// Masks every string inside a value.
    pub fn mask_all(&self, value: &mut Value) {
        rewrite(value, &|text| self.mask(text));
    }

    /// As `mask_all`, for a resource's attributes. A whole file goes if it holds a secret: an imported
    /// one has lost its mark, and may also hold secrets that have been replaced since.
    pub(crate) fn mask_attributes(&self, value: &mut Value) {
        rewrite(value, &|text| match self.mask(text) {
            masked if masked != text && text.contains('\n') => MASK.to_owned(),
            masked => masked,
        });
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn rewrite(value: &mut Value, change: &impl Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, change)),
        Value::Object(fields) => fields.values_mut().for_each(|field| rewrite(field, change)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_a_secret_at_any_place_in_an_encoded_text() {
        let secrets = Secrets::default();
        secrets.learn_with_base64("0123456789abcdef");
        for before in ["token: ", "token:  ", "token:   "] {
            let masked =
                |secret| secrets.mask(&BASE64_STANDARD.encode(format!("{before}{secret}\n"))).contains(MASK);
            assert!(masked("0123456789abcdef") && !masked("fedcba9876543210"));
        }
    }

    #[test]
    fn masks_a_key_file_but_not_its_path() {
        for name in ["GOOGLE_CREDENTIALS", "GOOGLE_BACKEND_CREDENTIALS", "GCLOUD_KEYFILE_JSON"] {
            let secrets = Secrets::default();
            secrets.learn_variable(name, r#"{"private_key": "a"}"#);
            secrets.learn_variable(name, "/run/key.json");
            assert_eq!(secrets.mask(r#"{"private_key": "a"} /run/key.json"#), "(sensitive) /run/key.json");
        }
    }

    #[test]
    fn masks_secret_variables_but_not_their_neighbours() {
        let secrets = Secrets::default();
        secrets.learn_variable("AWS_SECRET_ACCESS_KEY", "hunter\"22");
        secrets.learn_variable("OS_PASSWORD", "hunter\"22-and-more");
        secrets.learn_variable("https_proxy", "http://me:pr0xy-p@ss@proxy:3128");
        secrets.learn_variable("AWS_WEB_IDENTITY_TOKEN_FILE", "/run/token");
        secrets.learn_variable("KEYBOARD", "international");
        assert_eq!(
            secrets.mask(r#"hunter"22-and-more hunter\"22 pr0xy-p@ss /run/token international"#),
            "(sensitive) (sensitive) (sensitive) /run/token international"
        );
    }
}
