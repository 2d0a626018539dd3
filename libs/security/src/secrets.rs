//! Passwords and tokens, and their hashes.

use std::fmt;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use shoal_model::{Error, ErrorKind, Result, chance};

const PASSWORD_CHARACTERS: std::ops::RangeInclusive<usize> = 8..=256;

/// Text that no log can show.
#[derive(Clone, PartialEq, Eq, serde::Deserialize)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

impl Secret {
    pub fn random() -> Self {
        Self(BASE64_URL_SAFE_NO_PAD.encode(chance::bytes::<24>()))
    }

    /// Argon2id with 19 MiB. It takes tens of milliseconds.
    pub(crate) fn slow_hash(&self) -> Result<String> {
        let hash = Argon2::default().hash_password(self.0.as_bytes());
        hash.map(|hash| hash.to_string()).map_err(|why| Error::new(ErrorKind::IllegalState, why.to_string()))
    }

    pub(crate) fn has_slow_hash(&self, hash: &str) -> bool {
        PasswordHash::new(hash).is_ok_and(|hash| Argon2::default().verify_password(self.0.as_bytes(), &hash).is_ok())
    }

    /// Enough for what is random. Comparing two of these leaks nothing about the secrets.
    pub(crate) fn quick_hash(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, self.0.as_bytes()))
    }
}

pub fn check_password(password: &Secret) -> Result<()> {
    if PASSWORD_CHARACTERS.contains(&password.0.chars().count()) {
        return Ok(());
    }
    let (least, most) = PASSWORD_CHARACTERS.into_inner();
    Err(Error::illegal_argument(format!("a password must have from {least} to {most} characters")))
}
