//! A primary's part: choosing what goes cold, uploading it, and having the master commit the manifest.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use shoal_cold::{Birth, Manifest, ManifestSegment, Shelf, digest};
use shoal_engine::{Cut, MergePolicy, fingerprint};
use shoal_model::chance::wall_clock_millis;
use shoal_model::cold::{Ages, ColdPointer, Tier};
use shoal_model::{ClusterState, IndexSettings, PrimaryTerm, Result};
use shoal_rpc::cold::ColdTask;
use shoal_rpc::master::Task;
use shoal_segment::{LiveSegment, Stub};
use tokio::time::Instant;

use crate::replication::Primary;
use crate::{DataNode, Shard};

/// Cold segments are merged only up to this size, as each merge is a download and an upload.
const LARGEST_COMPACTION: u64 = 1 << 30;

#[derive(Default)]
pub struct Uploads {
    /// When the segments were last looked over, and under which settings.
    last_look: Option<(Instant, Arc<IndexSettings>)>,
    /// The generation and the term that `done` is for.
    aim: (u64, PrimaryTerm),
    /// The stubs of what has gone up and is in no committed manifest yet, by fingerprint and length.
    done: HashMap<(u64, u64), Bytes>,
    /// Whether anything may have been written for it. Only a commit lets the master see that as garbage.
    has_begun: bool,
}

/// One try at the next manifest.
struct Attempt {
    shard: Arc<Shard>,
    shelf: Shelf,
    birth: Birth,
    /// Segments go cold if they hold no operation from this one on.
    before: u64,
    current: Option<ColdPointer>,
    uploads: Uploads,
}

impl DataNode {
    /// The copy has taken up the manifest in `state`, so its cold segments are all named there.
    pub(super) async fn lead(
        &self,
        shard: &Arc<Shard>,
        primary: &Primary,
        state: &ClusterState,
        uploads: &mut Uploads,
    ) -> Result<Option<Duration>> {
        let (id, term, settings) = (shard.id, primary.term, shard.meta().settings.clone());
        let tiering = state.shard(id).and_then(|routing| routing.tiering.as_deref()).cloned().unwrap_or_default();
        let mut ages = if settings.cold_after.is_some() { tiering.ages.clone() } else { Ages::default() };
        let operations = shard.engine.logged().operations;
        let until_older = settings.cold_after.and_then(|after| ages.advance(wall_clock_millis(), operations, after));
        let before = if settings.tier == Tier::Cold { u64::MAX } else { ages.aged };
        if ages != tiering.ages {
            self.membership.submit(Task::Cold(ColdTask::Age { shard: id, term, ages })).await?;
        }

        let birth = Birth::next(state, id, term);
        if uploads.aim != (birth.generation, term) {
            *uploads =
                Uploads { aim: (birth.generation, term), last_look: uploads.last_look.take(), ..Uploads::default() };
        }
        if before == 0 && !uploads.has_begun && tiering.pointer.as_ref().is_none_or(|it| it.segments == 0) {
            return Ok(until_older);
        }
        // A cold segment can be no grave, so a rebuild would lose the changes that it has yet to read. Its heir is
        // still being merged.
        let index = shard.meta();
        if (index.succession.heir.is_some() || !index.is_listed() && !index.is_retired()) && !uploads.has_begun {
            return Ok(until_older);
        }
        let interval = self.tiers.cold()?.config.upload_interval;
        let last_look = uploads.last_look.as_ref().filter(|(_, then)| *then == settings);
        if let Some(rest) = last_look.and_then(|(at, _)| interval.checked_sub(at.elapsed())) {
            return Ok(Some(until_older.map_or(rest, |other| other.min(rest))));
        }

        primary.commit(shard, shard.engine.logged()).await?;
        let (shard, shelf, current) = (shard.clone(), self.shelf(id)?, tiering.pointer);
        let mut attempt = Attempt { shard, shelf, birth, before, current, uploads: std::mem::take(uploads) };
        let written;
        (written, *uploads) = self.tiers.pool.run(move || (attempt.run(), attempt.uploads)).await?;
        if let Some(pointer) = written? {
            self.membership.submit(Task::Cold(ColdTask::Publish { shard: id, term, pointer })).await?;
        }
        uploads.last_look = Some((Instant::now(), settings));
        Ok(until_older)
    }
}

impl Attempt {
    /// Returns the pointer to commit, unless the current one will do. Blocks.
    fn run(&mut self) -> Result<Option<ColdPointer>> {
        let (engine, policy) = (self.shard.engine.clone(), MergePolicy::from(&*self.shard.meta().settings));
        let policy = MergePolicy { max_merged_bytes: policy.max_merged_bytes.min(LARGEST_COMPACTION), ..policy };
        // Writes go on meanwhile, and must not keep this from ending.
        let settled = self.before.min(engine.committed());
        while let Some(merge) = engine.compacting_merge(&policy, settled)? {
            merge.run()?;
        }
        let cut = engine.cut(self.before)?;
        // After the cut, so that its mapping knows every field there.
        let index = self.shard.meta();
        let is_current = match &self.current {
            Some(pointer) => describes(pointer, &cut) && pointer.index_version == index.version,
            None => cut.segments.is_empty() && self.before != u64::MAX,
        };
        if is_current && !self.uploads.has_begun {
            return Ok(None);
        }
        self.uploads.has_begun = true;
        let segments = cut.segments.iter().map(|live| self.in_bucket(live)).collect::<Result<_>>()?;
        let manifest = Manifest { index, history: cut.history, through: cut.through, segments };
        self.shelf.put_manifest(&manifest, self.birth).map(Some)
    }

    fn in_bucket(&mut self, LiveSegment { segment, deleted }: &LiveSegment) -> Result<ManifestSegment> {
        if let Some(stub) = segment.stub() {
            return Ok(ManifestSegment::new(stub, deleted.as_deref()));
        }
        let (shard, term, key) = (&self.shard, self.birth.term, (fingerprint(segment), segment.file_len()));
        let stub = match self.uploads.done.get(&key) {
            Some(stub) => Stub::open(stub.clone())?,
            None => self.shelf.upload(segment, key.0, self.birth, || shard.engine.logged_in(term).map(drop))?,
        };
        self.uploads.done.insert(key, stub.bytes().clone());
        Ok(ManifestSegment::new(&stub, deleted.as_deref()))
    }
}

fn describes(pointer: &ColdPointer, cut: &Cut) -> bool {
    let keys: Option<Vec<_>> = cut.segments.iter().map(|live| live.segment.stub().map(Stub::key)).collect();
    let deleted_docs: u64 = cut.segments.iter().map(|live| u64::from(live.deleted_docs())).sum();
    keys.is_some_and(|keys| digest(keys) == pointer.digest) && deleted_docs == pointer.deleted_docs
}
