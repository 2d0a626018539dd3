//! A node's share of a snapshot. It goes on between calls, so that it outlives the coordinator that began it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use shoal_engine::Exported;
use shoal_model::chance::wall_clock_millis;
use shoal_model::restore::{Blob, Files, Progress, SnapshotId, StoredShard};
use shoal_model::{Error, ErrorKind, Result, ShardId};
use shoal_repository::{Listing, Repository, blob_id, parts};
use shoal_rpc::snapshots::{Upload, Uploaded};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use crate::{DataNode, Shard};

const LONGEST_ANSWER: Duration = Duration::from_secs(1);
/// A part is read, labelled and framed.
const COPIES_OF_A_PART: usize = 3;

type Slots = watch::Sender<BTreeMap<ShardId, Slot>>;

/// Dropping it ends its uploads.
#[derive(Default)]
pub struct Run {
    slots: Slots,
    alive: watch::Sender<()>,
}

struct Slot {
    progress: Progress,
    began: Instant,
    outcome: Option<Result<StoredShard>>,
}

impl Slot {
    fn progress(&self) -> Progress {
        match self.outcome {
            Some(_) => self.progress,
            None => Progress { took_millis: self.began.elapsed().as_millis() as u64, ..self.progress },
        }
    }
}

impl Run {
    pub fn progress(&self) -> Vec<(ShardId, Progress, Option<Result<()>>)> {
        let end = |slot: &Slot| slot.outcome.as_ref().map(|outcome| outcome.as_ref().map(drop).map_err(Clone::clone));
        self.slots.borrow().iter().map(|(shard, slot)| (*shard, slot.progress(), end(slot))).collect()
    }

    /// Whether the shard was new, or had failed and so begins again.
    fn enter(&self, shard: ShardId) -> bool {
        self.slots.send_if_modified(|slots| {
            let is_new = slots.get(&shard).is_none_or(|slot| matches!(slot.outcome, Some(Err(_))));
            if is_new {
                let progress = Progress { start_millis: wall_clock_millis(), ..Progress::default() };
                slots.insert(shard, Slot { progress, began: Instant::now(), outcome: None });
            }
            is_new
        })
    }
}

impl DataNode {
    pub(super) async fn upload_shards(&self, request: Upload) -> Result<Uploaded> {
        let Upload { state, repository, snapshot, begin, awaited } = request;
        self.view.catch_up(state).await?;
        let repository = Repository::open(&repository).await?;
        let run = self.snapshots.uploads.get_or_insert(self, snapshot, Run::default);
        for (shard, known) in begin.into_iter().filter(|(shard, _)| run.enter(*shard)) {
            let (repository, slots, mut alive) = (repository.clone(), run.slots.clone(), run.alive.subscribe());
            self.spawn(|node| async move {
                let upload = ShardUpload { node, repository, snapshot, shard, known, slots };
                tokio::select! {
                    _ = alive.changed() => {}
                    outcome = upload.run() => upload.end(outcome),
                }
            });
        }

        let (mut left, mut slots) = (awaited.clone(), run.slots.subscribe());
        let have_ended = |slots: &BTreeMap<ShardId, Slot>| {
            while left.pop_if(|shard| slots.get(shard).is_none_or(|slot| slot.outcome.is_some())).is_some() {}
            left.is_empty()
        };
        drop(timeout(LONGEST_ANSWER, slots.wait_for(have_ended)).await);
        let forgotten = || Some(Err(Error::new(ErrorKind::NotPrimary, "this node is not copying the shard")));
        let outcome = |shard| slots.borrow().get(&shard).map_or_else(forgotten, |slot| slot.outcome.clone());
        let ended = awaited.into_iter().filter_map(|shard| Some((shard, outcome(shard)?))).collect();
        Ok(Uploaded { state: self.lifecycle.state(self).version, ended })
    }
}

struct ShardUpload {
    node: Arc<DataNode>,
    repository: Repository,
    snapshot: SnapshotId,
    shard: ShardId,
    /// What earlier snapshots have stored of it.
    known: Vec<Blob>,
    slots: Slots,
}

impl ShardUpload {
    async fn run(&self) -> Result<StoredShard> {
        // Before the wait for a turn, so that all shards are of about the same moment.
        let (shard, exported) = self.node.export(self.shard).await?;
        let (exported, index) = (Arc::new(exported), shard.meta().name.clone());
        let blobs = exported.outline.segments.iter().map(|segment| {
            // By name, so that an index which was restored shares its files with the one that it came from.
            let id = format!("{index}/{}/{}/{}", self.shard.number, segment.fingerprint, segment.length);
            let new = self.repository.new_blob(self.snapshot, blob_id(id.as_bytes()), segment.length);
            self.known.iter().copied().find(|known| known.id == new.id).unwrap_or(new)
        });
        let files: Vec<Blob> = blobs.collect();
        let new: Vec<_> = files.iter().copied().enumerate().filter(|(_, blob)| blob.writer == self.snapshot).collect();
        self.note(|progress| {
            progress.total = Files { count: files.len() as u64, bytes: files.iter().map(|it| it.length).sum() };
            progress.incremental = Files { count: new.len() as u64, bytes: new.iter().map(|it| it.1.length).sum() };
        });

        let _turn = self.node.snapshots.upload_turns.acquire().await;
        let _room = self.node.room_for_parts(&files, COPIES_OF_A_PART).await;
        for (segment, blob) in new {
            self.copy(&shard, &exported, segment, blob).await?;
        }
        let listing = Listing { outline: exported.outline.clone(), files };
        let stored = self.repository.write(self.snapshot, &listing, &self.known).await?;
        let progress = self.slots.borrow().get(&self.shard).map(Slot::progress).unwrap_or_default();
        Ok(StoredShard { listing: stored, files: listing.files, term: listing.outline.term, progress })
    }

    async fn copy(&self, shard: &Shard, exported: &Arc<Exported>, segment: usize, blob: Blob) -> Result<()> {
        for part in parts(blob) {
            let (exported, offset, length) = (exported.clone(), part.start, part.end - part.start);
            let pool = if exported.is_cold(segment) { &self.node.tiers.search_pool } else { &self.node.snapshots.pool };
            let read = pool.run(move || exported.read(segment, offset, length as usize));
            let bytes = read.await?.inspect_err(|error| shard.fail_if_corrupt(error))?;
            self.repository.upload_part(blob, offset, bytes).await?;
            self.note(|progress| progress.processed.bytes += length);
        }
        self.note(|progress| progress.processed.count += 1);
        Ok(())
    }

    fn note(&self, edit: impl FnOnce(&mut Progress)) {
        self.slots.send_if_modified(|slots| {
            slots.entry(self.shard).and_modify(|slot| edit(&mut slot.progress));
            false
        });
    }

    fn end(&self, outcome: Result<StoredShard>) {
        self.slots.send_modify(|slots| {
            slots.entry(self.shard).and_modify(|slot| (slot.progress, slot.outcome) = (slot.progress(), Some(outcome)));
        });
    }
}
