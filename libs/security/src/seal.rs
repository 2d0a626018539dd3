//! Binding an id, such as a scroll's, to the caller whom it was given to.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::hmac;
use shoal_model::{ClusterState, Expected, RecordEdit, RecordKind, Result};

use crate::{Principal, Secret};

const KEYS: RecordKind = RecordKind("security_key");
const NAME: &str = "seal";

/// The cluster's key for that. A cluster that has one has had authentication turned on.
pub struct Seal(hmac::Key);

impl Seal {
    pub fn exists(state: &ClusterState) -> bool {
        state.records(KEYS, "").next().is_some()
    }

    pub fn of(state: &ClusterState) -> Option<Self> {
        let key = state.record(KEYS, NAME)?.value.as_str()?;
        Some(Self(hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes())))
    }

    pub fn creation() -> Result<RecordEdit> {
        KEYS.put(NAME, Expected::Absent, &Secret::random().0)
    }

    fn message(caller: &Principal, id: &str) -> String {
        format!("{id}\0{}", caller.owner())
    }

    pub fn close(&self, caller: &Principal, id: &str) -> String {
        format!("{id}.{}", BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&self.0, Self::message(caller, id).as_bytes())))
    }

    /// The id, if it was sealed for this caller.
    pub fn open<'a>(&self, caller: &Principal, sealed: &'a str) -> Option<&'a str> {
        let (id, tag) = sealed.rsplit_once('.')?;
        let tag = BASE64_URL_SAFE_NO_PAD.decode(tag).ok()?;
        hmac::verify(&self.0, Self::message(caller, id).as_bytes(), &tag).is_ok().then_some(id)
    }
}
