//! Numbers the distinct terms of a field as they arrive.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::bits::{u32_at, word_at};
use crate::terms::{shared_prefix, sort_key};

#[derive(Default)]
pub struct TermTable {
    hasher: RandomState,
    slots: HashTable<Slot>,
    spellings: Spellings,
}

/// Most terms are short enough for their slot to settle equality, without a look at their bytes.
#[derive(Clone, Copy)]
struct Slot {
    /// The term itself if it has at most eight bytes; otherwise its hash.
    print: u64,
    len: u32,
    id: u32,
}

/// The terms by number.
#[derive(Default)]
pub struct Spellings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl TermTable {
    #[inline]
    pub fn intern(&mut self, term: &[u8]) -> u32 {
        let (print, len) = (self.print(term), term.len() as u32);
        let hash = self.hasher.hash_one(print);
        let same =
            |slot: &Slot| slot.print == print && slot.len == len && (len <= 8 || self.spellings.get(slot.id) == term);
        match self.slots.find(hash, same) {
            Some(slot) => slot.id,
            None => self.insert(hash, print, term),
        }
    }

    fn insert(&mut self, hash: u64, print: u64, term: &[u8]) -> u32 {
        let id = self.spellings.len();
        self.spellings.bytes.extend_from_slice(term);
        self.spellings.ends.push(self.spellings.bytes.len());
        self.slots
            .insert_unique(hash, Slot { print, len: term.len() as u32, id }, |slot| self.hasher.hash_one(slot.print));
        id
    }

    #[inline]
    fn print(&self, term: &[u8]) -> u64 {
        match term.len() {
            0 => 0,
            len @ 1..4 => u64::from(term[0]) | u64::from(term[len / 2]) << 8 | u64::from(term[len - 1]) << 16,
            len @ 4..8 => u64::from(u32_at(term, 0)) | u64::from(u32_at(term, len - 4)) << 32,
            8 => word_at(term, 0),
            _ => {
                let mut hasher = self.hasher.build_hasher();
                hasher.write(term);
                hasher.finish()
            }
        }
    }

    pub fn into_spellings(self) -> Spellings {
        self.spellings
    }
}

impl Spellings {
    pub fn len(&self) -> u32 {
        self.ends.len() as u32
    }

    #[inline]
    pub fn get(&self, id: u32) -> &[u8] {
        let id = id as usize;
        &self.bytes[id.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[id]]
    }

    /// The term numbers, in the byte order of their terms.
    pub fn sorted(&self) -> Vec<u32> {
        let mut keyed: Vec<(u64, u32)> = (0..self.len()).map(|id| (0, id)).collect();
        // Sorts by eight bytes at a time, so that comparing never leaves the array; ties go round again.
        let mut unsorted = vec![(0..keyed.len(), 0)];
        while let Some((range, depth)) = unsorted.pop() {
            let (mut start, group) = (range.start, &mut keyed[range]);
            let rest = |id| self.get(id).get(depth..).unwrap_or_default();
            let Some(&(_, first)) = group.first() else { continue };
            if group.iter().all(|&(_, id)| rest(id).is_empty()) {
                // They differ only in trailing zeros, which keys cannot tell from padding.
                group.sort_unstable_by_key(|&(_, id)| self.get(id).len());
                continue;
            }
            let shared = group.iter().fold(rest(first), |all, &(_, id)| &all[..shared_prefix(all, rest(id))]).len();
            group.iter_mut().for_each(|(key, id)| *key = sort_key(&rest(*id)[shared..]));
            group.sort_unstable_by_key(|&(key, _)| key);
            for tie in group.chunk_by(|a, b| a.0 == b.0) {
                if tie.len() > 1 {
                    unsorted.push((start..start + tie.len(), depth + shared + 8));
                }
                start += tie.len();
            }
        }
        keyed.into_iter().map(|(_, id)| id).collect()
    }
}
