//! Nested objects, each of which is a document of its own.

use jiter::{Jiter, JiterError, Peek};
use shoal_rows::FieldId;

use crate::Mapping;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nested {
    /// A column that only these objects have: each one's place among its siblings.
    pub id: FieldId,
    pub path: String,
    /// The nearest nested object above it.
    pub parent: Option<FieldId>,
    /// Whether its values are also its parent's.
    pub(crate) copies_to_parent: bool,
    /// Whether they are also the root's, and would not reach it through its parent.
    pub(crate) copies_to_root: bool,
}

impl Mapping {
    pub fn has_nested(&self) -> bool {
        !self.layout.nested.is_empty()
    }

    /// Each comes after its parent.
    pub fn nested_paths(&self) -> &[Nested] {
        &self.layout.nested
    }

    pub fn nested(&self, path: &str) -> Option<&Nested> {
        self.layout.nested.iter().find(|nested| nested.path == path)
    }

    pub fn nested_by_id(&self, id: FieldId) -> Option<&Nested> {
        self.layout.nested_by_id(id)
    }

    /// The JSON of one nested object. `steps` leads to it from the root, each with a place among siblings.
    pub fn nested_source<'s>(&self, root_source: &'s [u8], steps: &[(&Nested, u64)]) -> Option<&'s [u8]> {
        let (mut source, mut within) = (root_source, 0);
        for &(nested, mut skipped) in steps {
            let mut json = Jiter::new(source);
            let start = find(&mut json, nested.path.get(within..)?, &mut skipped).ok()??;
            json.next_skip().ok()?;
            (source, within) = (&source[start..json.current_index()], nested.path.len() + 1);
        }
        Some(source)
    }
}

/// Moves to the object at `path` that comes after `skipped` others, and gives where it starts. The depth of a stored
/// source is limited.
fn find(json: &mut Jiter<'_>, path: &str, skipped: &mut u64) -> Result<Option<usize>, JiterError> {
    match json.peek()? {
        Peek::Array => {
            let mut next = json.known_array()?;
            while next.is_some() {
                if let found @ Some(_) = find(json, path, skipped)? {
                    return Ok(found);
                }
                next = json.array_step()?;
            }
        }
        Peek::Object if !path.is_empty() => {
            let mut next = json.known_object()?;
            while let Some(key) = next {
                let rest = path.strip_prefix(key.trim_end_matches('.'));
                match rest.and_then(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }) {
                    None => json.next_skip()?,
                    Some(rest) => {
                        if let found @ Some(_) = find(json, rest, skipped)? {
                            return Ok(found);
                        }
                    }
                }
                next = json.next_key()?;
            }
        }
        Peek::Object if *skipped == 0 => return Ok(Some(json.current_index())),
        peek => {
            *skipped -= u64::from(peek == Peek::Object);
            json.known_skip(peek)?;
        }
    }
    Ok(None)
}
