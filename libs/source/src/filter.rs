//! `_source` includes and excludes.

use jiter::Peek;
use shoal_model::Result;

use crate::patterns::{Patterns, Progress};
use crate::read::Reader;

/// Keeps the parts of a document whose dotted paths are included and not excluded.
///
/// A pattern covers everything under what it matches, and its `*` crosses dots. No includes means everything. An
/// object or array that ends up empty stays only if it is itself included, and is not an element of an array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFilter {
    includes: Patterns,
    excludes: Patterns,
}

struct Path {
    included: Progress,
    excluded: Progress,
}

impl SourceFilter {
    pub fn new(
        includes: impl IntoIterator<Item = impl AsRef<str>>,
        excludes: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        Self { includes: Patterns::new(includes), excludes: Patterns::new(excludes) }
    }

    pub(crate) fn keeps_everything(&self) -> bool {
        self.includes.is_empty() && self.excludes.is_empty()
    }

    /// Appends what is kept of `source`, which is always an object.
    pub fn apply(&self, source: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let included = if self.includes.is_empty() { Progress::INSIDE } else { self.includes.start() };
        self.object(&mut Reader::new(source), &Path { included, excluded: self.excludes.start() }, out).map(drop)
    }

    fn object(&self, reader: &mut Reader<'_>, parent: &Path, out: &mut Vec<u8>) -> Result<bool> {
        reader.copy_members(out, |reader, name, out| {
            let included = self.includes.advance(&parent.included, name)?;
            if included.is_dead() {
                return reader.copy_if(false, out);
            }
            let excluded = self.excludes.advance(&parent.excluded, name)?;
            if self.excludes.matches(&excluded) {
                return reader.copy_if(false, out);
            }
            let wanted = self.includes.matches(&included);
            let inner = Path {
                included: self.includes.advance(&included, b".")?,
                excluded: self.excludes.advance(&excluded, b".")?,
            };
            if inner.included.is_dead() || wanted && inner.excluded.is_dead() {
                return reader.copy_if(wanted, out);
            }
            Ok(self.value(reader, &inner, wanted, out)? || wanted)
        })
    }

    /// Filters a value whose members, at any depth of arrays, continue the path `inner`.
    fn value(&self, reader: &mut Reader<'_>, inner: &Path, wanted: bool, out: &mut Vec<u8>) -> Result<bool> {
        match reader.peek()? {
            Peek::Object => self.object(reader, inner, out),
            Peek::Array => reader.copy_elements(out, |reader, out| self.value(reader, inner, wanted, out)),
            _ => reader.copy_if(wanted, out),
        }
    }
}
