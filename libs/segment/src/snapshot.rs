use std::sync::Arc;

use shoal_model::Result;
use shoal_rows::FieldId;

use crate::{DocId, DocSet, NO_MORE_DOCS, Segment};

/// One shard at one moment.
///
/// Its segments cover ascending, disjoint ranges of sequence numbers, and the documents of a segment ascend too. So
/// walking them in order is walking the shard in the order written, which is the same on every copy.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub segments: Vec<LiveSegment>,
}

#[derive(Clone)]
pub struct LiveSegment {
    pub segment: Arc<Segment>,
    pub deleted: Option<Arc<DocSet>>,
}

impl Snapshot {
    pub fn live_docs(&self) -> u64 {
        self.segments.iter().map(|segment| u64::from(segment.live_docs())).sum()
    }

    /// The place of the live document with this id: the index of its segment, and its number there.
    pub fn find(&self, id: &str) -> Result<Option<(usize, DocId)>> {
        for (index, segment) in self.segments.iter().enumerate().rev() {
            if let Some(doc) = segment.find(id)? {
                return Ok(Some((index, doc)));
            }
        }
        Ok(None)
    }
}

impl LiveSegment {
    #[inline]
    pub fn is_live(&self, doc: DocId) -> bool {
        self.deleted.as_ref().is_none_or(|deleted| !deleted.contains(doc))
    }

    pub fn deleted_docs(&self) -> u32 {
        self.deleted.as_ref().map_or(0, |deleted| deleted.len())
    }

    pub fn live_docs(&self) -> u32 {
        self.segment.num_docs() - self.deleted_docs()
    }

    pub fn find(&self, id: &str) -> Result<Option<DocId>> {
        let Some(ids) = self.segment.terms(FieldId::ID)? else { return Ok(None) };
        let Some(info) = ids.get(id.as_bytes()) else { return Ok(None) };
        if let Some(doc) = info.only_doc() {
            return Ok(self.is_live(doc).then_some(doc));
        }
        let mut postings = ids.postings(&info)?;
        while postings.doc() != NO_MORE_DOCS && !self.is_live(postings.doc()) {
            postings.advance();
        }
        Ok(Some(postings.doc()).filter(|&doc| doc != NO_MORE_DOCS))
    }
}
