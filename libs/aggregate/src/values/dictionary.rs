//! What the ordinals that a reader gives stand for.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::ops::Range;
use std::rc::Rc;

use hashbrown::{DefaultHashBuilder, HashTable};
use shoal_model::Result;
use shoal_segment::{TermCursor, Terms};

use crate::memory::{Memory, table_entry};

/// Numbers terms as they are met. Their bytes lie end to end.
#[derive(Default)]
pub struct Interner {
    /// Each id with its hash, so that growing reads no term.
    table: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Interner {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn term(&self, id: u32) -> &[u8] {
        let start = id.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.bytes[start..self.ends[id as usize]]
    }

    /// None if the term is new and not `wanted`.
    pub fn id(&mut self, term: &[u8], memory: &mut Memory, wanted: impl FnOnce() -> bool) -> Result<Option<u32>> {
        // The table looks at both ends of a hash.
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let hash = self.hasher.hash_one(term) as u32;
        if let Some(&(id, _)) = self.table.find(spread(hash), |&(id, found)| found == hash && self.term(id) == term) {
            return Ok(Some(id));
        }
        if !wanted() {
            return Ok(None);
        }
        let (id, end) = (self.len() as u32, self.bytes.len() + term.len());
        memory.charge(table_entry::<(u32, u32)>())?;
        memory.reserve(&mut self.bytes, end)?;
        memory.push(&mut self.ends, end)?;
        self.bytes.extend_from_slice(term);
        self.table.insert_unique(spread(hash), (id, hash), |entry| spread(entry.1));
        Ok(Some(id))
    }
}

/// The terms of one segment, or those that a script has given so far. After them comes the `missing` term.
#[derive(Default)]
pub struct Dictionary<'a> {
    stored: Option<Stored<'a>>,
    computed: Option<Rc<RefCell<Interner>>>,
    /// The `missing` term, or a copy of the last computed one.
    spare: Option<Vec<u8>>,
}

struct Stored<'a> {
    terms: Terms<'a>,
    cursor: TermCursor<'a>,
    /// Only the terms that start with it are seen, and without it.
    prefix: Rc<[u8]>,
    ordinals: Range<u32>,
}

/// The ordinals of the terms that start with `prefix`, which is UTF-8.
pub(super) fn ordinals_under(terms: &Terms, prefix: &[u8]) -> Range<u32> {
    match prefix {
        [] => 0..terms.term_count(),
        _ => terms.lower_bound(prefix)..terms.lower_bound(&[prefix, &[u8::MAX]].concat()),
    }
}

impl<'a> Dictionary<'a> {
    pub(super) fn stored(terms: Option<Terms<'a>>, prefix: Rc<[u8]>, missing: Option<&[u8]>) -> Self {
        let stored = terms.map(|terms| Stored {
            terms,
            cursor: terms.cursor(),
            ordinals: ordinals_under(&terms, &prefix),
            prefix,
        });
        Self { stored, computed: None, spare: missing.map(<[u8]>::to_vec) }
    }

    pub(super) fn computed(terms: Rc<RefCell<Interner>>) -> Self {
        Self { stored: None, computed: Some(terms), spare: None }
    }

    /// That of a script grows as documents are read.
    pub fn len(&self) -> usize {
        match &self.computed {
            Some(terms) => terms.borrow().len(),
            None => self.stored.as_ref().map_or(0, |stored| stored.ordinals.len()) + usize::from(self.spare.is_some()),
        }
    }

    /// Cheapest for ascending ordinals.
    #[inline]
    pub fn term(&mut self, ordinal: usize) -> &[u8] {
        match (&mut self.stored, &self.computed) {
            (Some(stored), _) if ordinal < stored.ordinals.len() => {
                stored.cursor.seek_ord(stored.ordinals.start + ordinal as u32);
                &stored.cursor.term()[stored.prefix.len()..]
            }
            (_, Some(terms)) => {
                let copy = self.spare.get_or_insert_default();
                terms.borrow().term(ordinal as u32).clone_into(copy);
                copy
            }
            _ => self.spare.as_deref().unwrap_or_default(),
        }
    }

    /// The ordinal of a stored term, or else that which it would have. `missing` is found only if it is alone.
    pub fn find(&self, term: &[u8]) -> Result<usize, usize> {
        let Some(Stored { terms, prefix, ordinals, .. }) = &self.stored else {
            return self.spare.as_slice().binary_search_by(|only| only.as_slice().cmp(term));
        };
        let whole = [prefix, term].concat();
        let relative = |ordinal: u32| (ordinal - ordinals.start) as usize;
        terms.get(&whole).map(|info| relative(info.ord)).ok_or_else(|| relative(terms.lower_bound(&whole)))
    }
}
