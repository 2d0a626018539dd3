//! The unit of work: some documents of one block, each with the bucket that owns it.

use std::ops::Range;

use shoal_model::Result;
use shoal_segment::{BlockMask, COLUMN_BLOCK, DocId};

/// What a collector that multiplies its entries gathers before it passes them on.
pub const BATCH: usize = COLUMN_BLOCK as usize;

/// Never empty. A document may come more than once, with different owners.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub docs: Docs<'a>,
    pub owners: Owners<'a>,
}

/// Never descending.
#[derive(Clone, Copy)]
pub enum Docs<'a> {
    Span { start: DocId, end: DocId },
    List(&'a [DocId]),
}

#[derive(Clone, Copy)]
pub enum Owners<'a> {
    One(u32),
    /// One for each document, all below `limit`.
    Each {
        owners: &'a [u32],
        limit: u32,
    },
}

impl Owners<'_> {
    #[inline]
    pub fn get(self, entry: usize) -> u32 {
        match self {
            Self::One(owner) => owner,
            Self::Each { owners, .. } => owners[entry],
        }
    }

    /// Above every owner.
    pub fn limit(self) -> usize {
        match self {
            Self::One(owner) => owner as usize + 1,
            Self::Each { limit, .. } => limit as usize,
        }
    }
}

impl Batch<'_> {
    /// Cuts a query's matches at the ends of blocks. They all belong to the one bucket at the top.
    pub fn split(matches: shoal_search::Docs, mut sink: impl FnMut(Batch) -> Result<()>) -> Result<()> {
        let mut send = |docs| sink(Batch { docs, owners: Owners::One(0) });
        let block_end = |doc: DocId| (doc | (COLUMN_BLOCK - 1)).saturating_add(1);
        match matches {
            shoal_search::Docs::Range(mut docs) => {
                while !docs.is_empty() {
                    let end = block_end(docs.start).min(docs.end);
                    send(Docs::Span { start: docs.start, end })?;
                    docs.start = end;
                }
            }
            shoal_search::Docs::List(mut docs) => {
                while let Some(&start) = docs.first() {
                    let list;
                    (list, docs) = docs.split_at(docs.partition_point(|&doc| doc < block_end(start)));
                    let end = start + list.len() as u32;
                    send(if list.last() == Some(&(end - 1)) { Docs::Span { start, end } } else { Docs::List(list) })?;
                }
            }
        }
        Ok(())
    }

    /// Cuts documents and their owners, which ascend, into batches.
    pub fn split_owned(pairs: &[(DocId, u32)], mut sink: impl FnMut(Batch) -> Result<()>) -> Result<()> {
        let (mut docs, mut owners) = (Vec::new(), Vec::new());
        for part in
            pairs.chunk_by(|a, b| a.0 / COLUMN_BLOCK == b.0 / COLUMN_BLOCK).flat_map(|block| block.chunks(BATCH))
        {
            docs.clear();
            docs.extend(part.iter().map(|pair| pair.0));
            owners.clear();
            owners.extend(part.iter().map(|pair| pair.1));
            let (least, most) =
                owners.iter().fold((u32::MAX, 0), |(least, most), &owner| (owner.min(least), owner.max(most)));
            let owners =
                if least == most { Owners::One(most) } else { Owners::Each { owners: &owners, limit: most + 1 } };
            sink(Batch { docs: Docs::List(&docs), owners })?;
        }
        Ok(())
    }

    #[inline]
    pub fn owner(self, entry: usize) -> u32 {
        self.owners.get(entry)
    }

    pub fn len(self) -> usize {
        match self.docs {
            Docs::Span { start, end } => (end - start) as usize,
            Docs::List(docs) => docs.len(),
        }
    }

    pub fn block(self) -> u32 {
        self.doc(0) / COLUMN_BLOCK
    }

    #[inline]
    pub fn doc(self, entry: usize) -> DocId {
        match self.docs {
            Docs::Span { start, .. } => start + entry as u32,
            Docs::List(docs) => docs[entry],
        }
    }

    /// The documents of some neighbouring entries.
    pub fn docs_of(&self, entries: Range<usize>) -> Docs<'_> {
        match self.docs {
            Docs::Span { start, .. } => {
                Docs::Span { start: start + entries.start as u32, end: start + entries.end as u32 }
            }
            Docs::List(docs) => Docs::List(&docs[entries]),
        }
    }

    /// Some of the entries, by their places, which never descend. An entry may be picked more than once.
    pub fn pick<'b>(self, places: &[u32], scratch: &'b mut Picked) -> Batch<'b> {
        scratch.docs.clear();
        match self.docs {
            Docs::Span { start, .. } => scratch.docs.extend(places.iter().map(|place| start + place)),
            Docs::List(docs) => scratch.docs.extend(places.iter().map(|&place| docs[place as usize])),
        }
        let owners = match self.owners {
            Owners::One(owner) => Owners::One(owner),
            Owners::Each { owners, limit } => {
                scratch.owners.clear();
                scratch.owners.extend(places.iter().map(|&place| owners[place as usize]));
                Owners::Each { owners: &scratch.owners, limit }
            }
        };
        Batch { docs: Docs::List(&scratch.docs), owners }
    }

    /// Replaces `places` with those of the entries that `wanted` accepts, without a branch on its answers.
    #[inline]
    pub fn places_where(self, places: &mut Vec<u32>, mut wanted: impl FnMut(usize) -> bool) {
        places.resize(self.len(), 0);
        let mut kept = 0;
        for entry in 0..places.len() {
            places[kept] = entry as u32;
            kept += usize::from(wanted(entry));
        }
        places.truncate(kept);
    }
}

/// Holds the result of [`Batch::pick`].
#[derive(Default)]
pub struct Picked {
    docs: Vec<DocId>,
    owners: Vec<u32>,
}

/// Whether the mask of a document's block has its bit set.
#[inline]
pub fn has_doc(mask: &BlockMask, doc: DocId) -> bool {
    mask[doc as usize / 64 % mask.len()] >> (doc % 64) & 1 == 1
}

/// The same documents, each owned by its own place. Whatever is picked from them then says where it came from.
pub fn by_place<'b>(batch: Batch<'b>, places: &'b mut Vec<u32>) -> Batch<'b> {
    let len = batch.len() as u32;
    places.extend(places.len() as u32..len);
    Batch { docs: batch.docs, owners: Owners::Each { owners: &places[..len as usize], limit: len } }
}
