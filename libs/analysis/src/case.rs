//! Changes case as Java does: one code point for one, whatever surrounds it. So `İ` is `i`, a final `Σ` is `σ`, and
//! `ß` has no capital.

use std::cell::RefCell;

/// Buffers above this size are not worth keeping.
const MAX_KEPT_BYTES: usize = 4096;

thread_local! {
    static SPARE_BUFFERS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Case {
    Lower,
    Upper,
}

impl Case {
    /// Returns `term` itself if it is ASCII that needs no change.
    #[inline]
    pub fn apply<'a>(self, term: &'a str, scratch: &'a mut Scratch) -> &'a str {
        let is_ascii = term.is_ascii();
        let changes =
            |byte: u8| if self == Self::Lower { byte.is_ascii_uppercase() } else { byte.is_ascii_lowercase() };
        if is_ascii && !term.bytes().any(changes) {
            return term;
        }
        let out = scratch.cleared();
        match (self, is_ascii) {
            (Self::Lower, true) => {
                out.push_str(term);
                out.make_ascii_lowercase();
            }
            (Self::Lower, false) => out.extend(term.chars().map(lower)),
            (Self::Upper, _) => out.extend(term.chars().map(upper)),
        }
        out
    }
}

pub(crate) fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn upper(c: char) -> char {
    // Greek letters with an iota below have a one-letter capital besides the two-letter one that Rust gives.
    let capital = match u32::from(c) {
        point @ (0x1F80..=0x1F87 | 0x1F90..=0x1F97 | 0x1FA0..=0x1FA7) => char::from_u32(point + 8),
        point @ (0x1FB3 | 0x1FC3 | 0x1FF3) => char::from_u32(point + 9),
        _ => Some(c.to_uppercase()).filter(|capitals| capitals.len() == 1).and_then(|mut capitals| capitals.next()),
    };
    capital.unwrap_or(c)
}

/// Room for a rewritten term, borrowed from the thread at first use, so that analysis does not allocate.
#[derive(Default)]
pub(crate) struct Scratch(Option<String>);

impl Scratch {
    #[inline]
    pub fn cleared(&mut self) -> &mut String {
        let buffer = self.0.get_or_insert_with(|| SPARE_BUFFERS.with_borrow_mut(Vec::pop).unwrap_or_default());
        buffer.clear();
        buffer
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        if let Some(buffer) = self.0.take().filter(|buffer| buffer.capacity() <= MAX_KEPT_BYTES) {
            SPARE_BUFFERS.with_borrow_mut(|spare| spare.push(buffer));
        }
    }
}
