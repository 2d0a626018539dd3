//! Finding the keys of a document in the mapping, and noticing when an object repeats one.

use std::ops::Range;

use shoal_model::{Error, Result};
use shoal_source::duplicate_key;

use super::faults;
use crate::layout::{Child, Layout};

#[cold]
fn repeated(key: &str) -> Error {
    faults::unparsable(duplicate_key(key))
}

/// For mapped keys. Documents of one kind list theirs in one order, so a comparison usually replaces a hash look-up.
pub struct KeyOrder {
    /// One for each slot, then one for the start of each object.
    links: Vec<Link>,
    visits: u64,
}

#[derive(Clone, Copy)]
struct Link {
    /// The slot that came next last time.
    next: usize,
    /// The last visit that met this slot.
    seen_in: u64,
}

/// One pass over one JSON object.
pub struct Visit {
    object: usize,
    number: u64,
    link: usize,
}

impl KeyOrder {
    pub fn new(layout: &Layout) -> Self {
        Self {
            links: vec![Link { next: usize::MAX, seen_in: 0 }; layout.slots.len() + layout.objects.len()],
            visits: 0,
        }
    }

    #[inline]
    pub fn visit(&mut self, layout: &Layout, object: usize) -> Visit {
        self.visits += 1;
        Visit { object, number: self.visits, link: layout.slots.len() + object }
    }

    #[inline]
    pub fn find(&mut self, layout: &Layout, visit: &mut Visit, key: &str) -> Result<Option<Child>> {
        let mut slot = self.links[visit.link].next;
        if layout.slots.get(slot).is_none_or(|expected| *expected.key != *key) {
            let Some(&found) = layout.objects[visit.object].slots.get(key) else { return Ok(None) };
            self.links[visit.link].next = found;
            slot = found;
        }
        visit.link = slot;
        if std::mem::replace(&mut self.links[slot].seen_in, visit.number) == visit.number {
            return Err(repeated(key));
        }
        Ok(Some(layout.slots[slot].child))
    }
}

/// For all other keys: those of the objects that are open, innermost last.
#[derive(Default)]
pub struct KeyStack {
    text: String,
    keys: Vec<Range<usize>>,
}

/// A key's place in the stack, which it keeps until its object closes.
#[derive(Clone, Copy)]
pub struct KeyPlace(usize);

impl KeyStack {
    pub fn clear(&mut self) {
        self.text.clear();
        self.keys.clear();
    }

    /// Starts an object.
    #[inline]
    pub fn open(&self) -> KeyPlace {
        KeyPlace(self.keys.len())
    }

    pub fn push(&mut self, key: &str) -> KeyPlace {
        let start = self.text.len();
        self.text.push_str(key);
        self.keys.push(start..self.text.len());
        KeyPlace(self.keys.len() - 1)
    }

    pub fn get(&self, KeyPlace(place): KeyPlace) -> &str {
        &self.text[self.keys[place].clone()]
    }

    /// Ends an object, and fails if two of its keys are equal.
    #[inline]
    pub fn close(&mut self, KeyPlace(first): KeyPlace) -> Result<()> {
        let own = &mut self.keys[first..];
        let Some(start) = own.first().map(|key| key.start) else { return Ok(()) };
        let bytes = |key: &Range<usize>| &self.text.as_bytes()[key.clone()];
        own.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| bytes(a).cmp(bytes(b))));
        if let Some([key, _]) = own.array_windows().find(|[a, b]| bytes(a) == bytes(b)) {
            return Err(repeated(&self.text[key.clone()]));
        }
        self.keys.truncate(first);
        self.text.truncate(start);
        Ok(())
    }
}
