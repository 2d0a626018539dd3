//! JSON, written straight to bytes.

use serde_json::Value;
use shoal_model::java::{float_text, is_plain};

use crate::write_real;

/// Puts in the commas.
pub(super) struct Writer<'a>(pub &'a mut Vec<u8>);

impl Writer<'_> {
    pub fn separate(&mut self) {
        if !matches!(self.0.last(), Some(b'{' | b'[')) {
            self.0.push(b',');
        }
    }

    pub fn key(&mut self, key: &str) -> &mut Self {
        self.separate();
        self.string(key);
        self.0.push(b':');
        self
    }

    pub fn open(&mut self, bracket: u8) {
        self.0.push(bracket);
    }

    pub fn close(&mut self, bracket: u8) {
        self.0.push(bracket);
    }

    /// Starts a collection of objects: itself an object if they are `keyed`, and else an array.
    pub fn open_collection(&mut self, keyed: bool) {
        self.open(if keyed { b'{' } else { b'[' });
    }

    pub fn close_collection(&mut self, keyed: bool) {
        self.close(if keyed { b'}' } else { b']' });
    }

    /// Starts an object in a collection. It has a key if the collection is keyed.
    pub fn open_member(&mut self, key: Option<&str>) {
        match key {
            Some(key) => drop(self.key(key)),
            None => self.separate(),
        }
        self.open(b'{');
    }

    pub fn string(&mut self, text: &str) {
        shoal_source::write_string(self.0, text);
    }

    pub fn integer(&mut self, value: impl itoa::Integer) {
        self.0.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
    }

    pub fn double(&mut self, value: f64) {
        if is_plain(value) || !value.is_finite() {
            write_real(self.0, value);
        } else {
            self.0.extend_from_slice(float_text(value).as_bytes());
        }
    }

    pub fn optional(&mut self, value: Option<f64>) {
        match value {
            Some(value) => self.double(value),
            None => self.0.extend_from_slice(b"null"),
        }
    }

    pub fn json(&mut self, value: &Value) {
        self.raw(value.to_string().as_bytes());
    }

    pub fn raw(&mut self, json: &[u8]) {
        self.0.extend_from_slice(json);
    }
}
