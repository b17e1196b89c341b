//! Encrypting what is stored: AES-256-GCM, with a random nonce for each value.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::explain::{Failure, Result};

pub const KEY_VARIABLE: &str = "CCTLD_ENCRYPTION_KEY";

pub struct Seal(RandomizedNonceKey);

impl Seal {
    pub fn new(key: &str) -> Result<Self> {
        let bytes = BASE64_STANDARD.decode(key.trim()).unwrap_or_default();
        RandomizedNonceKey::new(&AES_256_GCM, &bytes).map(Self).map_err(|_| {
            let next = "make one with `openssl rand -base64 32`, and keep it apart from the database";
            Failure::new(format!("{KEY_VARIABLE} is not 32 bytes in base64\nnext: {next}"))
        })
    }

    /// It opens only for the same `place`, so no row can pass for another.
    pub fn close(&self, place: &str, value: &impl Serialize) -> String {
        let mut bytes = serde_json::to_vec(value).expect("all keys are strings");
        let nonce = self.0.seal_in_place_append_tag(Aad::from(place), &mut bytes).expect("it fits in memory");
        BASE64_STANDARD.encode([nonce.as_ref(), &bytes[..]].concat())
    }

    pub fn open<T: DeserializeOwned>(&self, place: &str, stored: &str) -> Result<T> {
        let opened = || {
            let mut bytes = BASE64_STANDARD.decode(stored).ok()?;
            let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
            let plain = self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(place), rest);
            serde_json::from_slice(plain.ok()?).ok()
        };
        opened().ok_or_else(|| {
            Failure::new(format!("{place} is damaged\nnext: restore it from a backup of the database"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_opens_only_whole_in_its_place_and_under_its_key() {
        let [seal, other] = [1, 2].map(|byte| Seal::new(&BASE64_STANDARD.encode([byte; 32])).unwrap());
        let stored = seal.close("here", &"secret");
        assert_ne!(stored, seal.close("here", &"secret"));
        assert_eq!(seal.open::<String>("here", &stored).unwrap(), "secret");
        for (seal, place, stored) in
            [(&seal, "there", &*stored), (&other, "here", &stored), (&seal, "here", &stored[4..])]
        {
            assert!(seal.open::<String>(place, stored).is_err());
        }
        assert!(Seal::new(&BASE64_STANDARD.encode([1; 16])).is_err());
    }
}
