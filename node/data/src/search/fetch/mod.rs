//! The fetch phase: reading documents in the order they are stored, and writing their hits as JSON.

mod columns;
mod document;
mod fields;
mod hit;

use std::ops::Range;
use std::time::Instant;

use bytes::Bytes;
use serde_json::Value;
use shoal_dsl::FetchSpec;
use shoal_model::Result;
use shoal_reduce::RankedHit;
use shoal_resources::{Budget, Cancel, Reservation};
use shoal_rpc::search::{Fetched, ShardFailure};
use shoal_source::FetchSource;

use self::hit::HitWriter;
use super::job::{Job, OnShard};
use super::member::Member;
use super::profile;

/// A guess, to size the buffer before the first document is seen.
const USUAL_HIT_BYTES: usize = 512;

/// A hit, and its place on the page.
pub(super) type Placed<'a> = (usize, &'a RankedHit);

/// A page has `places`. Those that no hit takes stay empty, as do those of the shards that fail.
pub(super) fn page(
    job: &Job,
    members: &mut [Member],
    mut hits: Vec<Placed<'_>>,
    places: usize,
    cancel: &Cancel,
) -> Result<(Fetched, Vec<ShardFailure>)> {
    if hits.is_empty() {
        return Ok(Default::default());
    }
    let (mut page, mut failures, mut profiles) = (Page::new(&job.budget, places)?, Vec::new(), Vec::new());
    hits.sort_unstable_by_key(|(_, hit)| (hit.slot, hit.segment, hit.doc));
    for of_shard in hits.chunk_by(|(_, a), (_, b)| a.slot == b.slot) {
        let member = &mut members[members.partition_point(|member| member.slot < of_shard[0].1.slot)];
        let started = Instant::now();
        let fetched = job.on(member, cancel, |on| {
            let with_sources = job.source.fetch.source != FetchSource::Off;
            on.load_on_first_wait(of_shard.iter().map(|(_, hit)| (hit.segment, hit.doc)), with_sources);
            page.add(HitWriter::for_page(on)?, of_shard)?;
            let took = started.elapsed();
            on.pinned.shard.record_fetch(&job.source, took);
            profiles.extend(job.source.profile.then(|| profile::of_fetch(on, of_shard.len(), took)));
            Ok(())
        });
        if let Err(error) = fetched {
            member.drop_out(error)?;
            failures.extend(member.failure());
            of_shard.iter().for_each(|(place, _)| page.spans[*place] = 0..0);
        }
    }
    Ok((Fetched { json: Bytes::from_owner(page.json), spans: page.spans, profiles }, failures))
}

/// The JSON of some hits of one shard, in the order given.
pub(super) fn each(on: &OnShard<'_>, spec: &FetchSpec, hits: &[RankedHit]) -> Result<Vec<Vec<u8>>> {
    let mut placed: Vec<Placed<'_>> = hits.iter().enumerate().collect();
    placed.sort_unstable_by_key(|(_, hit)| (hit.segment, hit.doc));
    let mut page = Page::new(&on.job.budget, hits.len())?;
    page.add(HitWriter::for_main_query(on, spec)?, &placed)?;
    Ok(page.spans.into_iter().map(|span| page.json.bytes[span].to_vec()).collect())
}

struct Page {
    json: Charged,
    spans: Vec<Range<usize>>,
}

impl Page {
    fn new(budget: &Budget, places: usize) -> Result<Self> {
        let held = budget.try_reserve(places * USUAL_HIT_BYTES, "<fetch>")?;
        Ok(Self { json: Charged { bytes: Vec::with_capacity(held.bytes()), held }, spans: vec![0..0; places] })
    }

    fn add(&mut self, mut writer: HitWriter<'_>, hits: &[Placed<'_>]) -> Result<()> {
        let mut reader = None;
        for &(place, hit) in hits {
            let start = self.json.bytes.len();
            writer.write(hit, &mut reader, &mut self.json)?;
            self.spans[place] = start..self.json.bytes.len();
        }
        Ok(())
    }
}

/// Bytes that count against the budget until their last reader lets go.
struct Charged {
    bytes: Vec<u8>,
    held: Reservation,
}

impl Charged {
    /// Pays for what has been written and for `more`, before the buffer grows to hold it.
    fn make_room(&mut self, more: usize) -> Result<()> {
        let needed = self.bytes.len() + more;
        if needed > self.held.bytes() {
            self.held.grow(needed + needed / 2 - self.held.bytes())?;
            self.bytes.reserve_exact(self.held.bytes() - self.bytes.len());
        }
        Ok(())
    }
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

fn write_json(out: &mut Vec<u8>, value: &Value) {
    serde_json::to_writer(out, value).expect("writing to memory cannot fail");
}
