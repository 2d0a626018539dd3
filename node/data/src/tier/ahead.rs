//! Asking the bucket side by side for what a request would ask it for in turn.

use std::sync::Arc;
use std::time::Instant;

use shoal_model::Result;
use shoal_resources::{Cancel, Pool};
use shoal_rows::FieldId;
use shoal_segment::{DocId, LiveSegment, Reading, Segment, Snapshot, catch_unreadable};

use super::Tiers;

/// Among how many threads the documents of a page are shared, for each of their parts.
const FETCHERS: usize = 16;

/// Reads a part of a document, only so that it is loaded.
type Part = fn(&Segment, DocId) -> Result<()>;

const ID: Part = |segment, doc| segment.keyword(FieldId::ID, doc).map(drop);
const SOURCE: Part = |segment, doc| segment.store().get(doc).map(drop);
const VERSION: Part = |segment, doc| segment.number(FieldId::VERSION, doc).map(drop);
const TERM: Part = |segment, doc| segment.number(FieldId::PRIMARY_TERM, doc).map(drop);

/// The request itself meets any failure again, and reports it.
pub fn rehearse(pool: &Pool, work: impl FnOnce() -> Result<()> + Send + 'static) {
    drop(pool.offer(shoal_resources::Lane::default(), || catch_unreadable(work)));
}

/// Loads the ids and the sources of hits, each given by its segment's place in a reading's snapshot.
pub fn load_hits(pool: &Pool, snapshot: &Snapshot, hits: &[(usize, DocId)], with_sources: bool) {
    let of_segments = hits.chunk_by(|a, b| a.0 == b.0).filter(|hits| snapshot.segments[hits[0].0].segment.is_cold());
    for share in of_segments.flat_map(|of_segment| of_segment.chunks(hits.len().div_ceil(FETCHERS))) {
        for part in [ID].into_iter().chain(with_sources.then_some(SOURCE)) {
            let (live, share) = (snapshot.segments[share[0].0].fork(), share.to_vec());
            rehearse(pool, move || share.iter().try_for_each(|(_, doc)| part(&live.segment, *doc)));
        }
    }
}

impl Tiers {
    /// Starts to load what it takes to look these ids up, unless that is all here. It goes on while the result is held.
    pub fn load_ids<'a>(&self, snapshot: &Snapshot, ids: impl Iterator<Item = &'a str> + Clone) -> Option<Reading> {
        let probe = Reading::of(snapshot, &Cancel::new(), Some(Instant::now()))?;
        let is_loaded = |id| match probe.snapshot().find(id)? {
            Some((place, doc)) => VERSION(&probe.snapshot().segments[place].segment, doc),
            None => Ok(()),
        };
        catch_unreadable(|| ids.clone().try_for_each(is_loaded)).err()?;

        let reading = Reading::of(snapshot, &Cancel::new(), None)?;
        let ids: Arc<[String]> = ids.map(str::to_owned).collect();
        for live in reading.snapshot().segments.iter().filter(|live| live.segment.is_cold()) {
            let (live, ids, pool) = (live.clone(), ids.clone(), self.ahead_pool.clone());
            rehearse(&self.ahead_pool, move || load_found(&pool, &live, &ids));
        }
        Some(reading)
    }
}

fn load_found(pool: &Pool, live: &LiveSegment, ids: &[String]) -> Result<()> {
    let docs: Arc<[DocId]> = ids.iter().filter_map(|id| live.find(id).transpose()).collect::<Result<_>>()?;
    for part in [VERSION, TERM, SOURCE].into_iter().filter(|_| !docs.is_empty()) {
        let (live, docs) = (live.fork(), docs.clone());
        rehearse(pool, move || docs.iter().try_for_each(|doc| part(&live.segment, *doc)));
    }
    Ok(())
}
