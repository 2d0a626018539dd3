//! Filling a new primary before it starts. If that is cut short, the master assigns it again and it begins anew.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use shoal_engine::{Image, ImageFile, Reshard};
use shoal_model::restore::{RepositorySpec, Seed, SeedSource, SegmentOutline, ShardOutline, SnapshotSource};
use shoal_model::{CopyId, Error, ErrorKind, IndexId, NodeId, Result, ShardId, chance};
use shoal_repository::{Listing, Repository, parts};
use shoal_rpc::DataService;
use shoal_rpc::master::Task;
use shoal_rpc::shards::{RecoveryReport, RecoveryStage};
use shoal_rpc::snapshots::{Lend, Loan, ReadLent};

use crate::{DataNode, Shard};

const PIECES_AT_ONCE: usize = 2;
/// A source's primary is waited for, a minute in all.
const MOST_ATTEMPTS: usize = 120;
const RETRY_AFTER: Duration = Duration::from_millis(500);

impl DataNode {
    /// `empty` is the copy that was made for the assignment.
    pub(crate) async fn start_from_seed(self: Arc<Self>, empty: Arc<Shard>, seed: Result<Seed>) {
        let seedling = Seedling { node: self.clone(), empty };
        let started = async { self.prepare_primary(&seedling.fill(seed?).await?).await };
        match started.await {
            Ok(started) => self.report(Task::ShardsStarted(vec![started])).await,
            Err(error) => {
                // The fault may be the source's, so it says nothing of this node's disk.
                let reason = Error::new(ErrorKind::IllegalState, "the recovery failed").caused_by(error);
                self.give_up(seedling.empty.id, seedling.empty.since, reason);
            }
        }
    }
}

struct Seedling {
    node: Arc<DataNode>,
    empty: Arc<Shard>,
}

impl Seedling {
    async fn fill(&self, seed: Seed) -> Result<Arc<Shard>> {
        self.note(|report| report.seed = Some(seed.source.clone()));
        let _turn = self.node.snapshots.seed_turns.acquire().await;
        self.check_assigned()?;
        self.note(|report| report.stage = RecoveryStage::Files);
        let outline = match &seed.source {
            SeedSource::Snapshot(source) => self.download(source).await?,
            SeedSource::Index { index, mapping_version } => self.gather(*index, *mapping_version).await?,
        };
        self.install(Image::of(&ShardOutline { term: seed.term, ..outline })).await
    }

    async fn download(&self, source: &SnapshotSource) -> Result<ShardOutline> {
        let spec = RepositorySpec::find(&self.node.view.current(), &source.repository)?;
        let repository = &Repository::open(&spec).await?;
        let Listing { outline, files } = repository.read(source.listing).await?;
        self.expect(&outline);
        let _room = self.node.room_for_parts(&files, PIECES_AT_ONCE).await;
        for (segment, blob) in outline.segments.iter().zip(files) {
            self.stage(segment, stream::iter(parts(blob)), |part| repository.download_part(blob, part)).await?;
        }
        Ok(outline)
    }

    /// Takes this shard's documents from those shards of an index that share keys with it.
    async fn gather(&self, source: IndexId, mapping_version: u64) -> Result<ShardOutline> {
        let (keys, own) = (self.empty.meta().keys, self.empty.id.number);
        let sources = self.node.view.current().index(source).ok_or_else(source_is_gone)?.keys.shards;
        let mut gathered = ShardOutline::default();
        for number in own * sources / keys.shards..((own + 1) * sources).div_ceil(keys.shards) {
            let loan = Loan { source: ShardId { index: source, number }, ticket: chance::number() };
            let (lender, outline) = self.borrow(loan, mapping_version).await?;
            self.expect(&outline);
            let copied = self.copy_lent(&*lender, loan, &outline).await;
            // If this is lost, the loan ends by itself.
            drop(lender.end_loan(loan).await);
            copied?;
            // Each source numbered its operations from 0, and a shard's must ascend.
            let reshard = Reshard { first_seq_no: gathered.operations, keys: (keys.shards > sources).then_some(keys) };
            for segment in outline.segments {
                self.check_assigned()?;
                let (id, volume) = (self.empty.id, self.empty.engine.volume().clone());
                let rewrite = move || volume.reshard_staged(id, segment, reshard);
                gathered.segments.extend(self.node.snapshots.pool.run(rewrite).await??);
            }
            gathered.operations += outline.operations;
        }
        Ok(gathered)
    }

    async fn borrow(&self, loan: Loan, mapping_version: u64) -> Result<(Arc<dyn DataService>, ShardOutline)> {
        use ErrorKind::{NodeNotConnected, NotPrimary, Timeout};
        let ask = async || {
            let state = self.node.view.current();
            let no_primary = || Error::new(NotPrimary, "a shard of the source index has no primary");
            let primary = state.shard(loan.source).ok_or_else(source_is_gone)?.active_primary();
            let lender = self.service_of(primary.ok_or_else(no_primary)?)?;
            let outline = lender.lend(Lend { state: state.version_of(loan.source), loan, mapping_version }).await?;
            Ok::<_, Error>((lender, outline))
        };
        for _ in 1..MOST_ATTEMPTS {
            match ask().await {
                Err(error) if matches!(error.kind(), NodeNotConnected | NotPrimary | Timeout) => {
                    self.check_assigned()?
                }
                outcome => return outcome,
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
        ask().await
    }

    fn service_of(&self, node: NodeId) -> Result<Arc<dyn DataService>> {
        if node == self.node.id { Ok(self.node.clone()) } else { self.node.transport.data(node) }
    }

    async fn copy_lent(&self, lender: &dyn DataService, loan: Loan, outline: &ShardOutline) -> Result<()> {
        for (place, segment) in outline.segments.iter().enumerate() {
            let (step, end) = (u64::from(self.node.piece_bytes()), segment.length);
            let pieces = stream::iter(0..end.div_ceil(step)).map(|it| it * step..end.min((it + 1) * step));
            let read = |piece: Range<u64>| {
                let (offset, length) = (piece.start, (piece.end - piece.start) as u32);
                lender.read_lent(ReadLent { loan, segment: place, offset, length })
            };
            self.stage(segment, pieces, read).await?;
        }
        Ok(())
    }

    /// Writes a file to the volume, and checks it whole.
    async fn stage<F: Future<Output = Result<Bytes>> + Send>(
        &self,
        segment: &SegmentOutline,
        pieces: impl Stream<Item = Range<u64>> + Send,
        read: impl Fn(Range<u64>) -> F + Sync,
    ) -> Result<()> {
        let (id, volume, pool) = (self.empty.id, self.empty.engine.volume(), &self.node.snapshots.pool);
        let (file, read) = (ImageFile::of(segment), &read);
        let fetch = |piece: Range<u64>| async move {
            let waited = self.node.await_bandwidth(piece.end - piece.start).await;
            self.note(|report| report.throttled_millis += waited.as_millis() as u64 / PIECES_AT_ONCE as u64);
            Ok::<_, Error>((piece.start, read(piece).await?))
        };
        let mut pieces = pieces.map(fetch).buffered(PIECES_AT_ONCE).boxed();
        while let Some((offset, bytes)) = pieces.try_next().await? {
            self.check_assigned()?;
            let (on, length) = (volume.clone(), bytes.len() as u64);
            pool.run(move || on.stage(id, file, offset, &bytes)).await??;
            self.note(|report| report.bytes.recovered += length);
        }
        let on = volume.clone();
        pool.run(move || on.verify_staged(id, file)).await??;
        self.note(|report| report.files.recovered += 1);
        Ok(())
    }

    async fn install(&self, image: Image) -> Result<Arc<Shard>> {
        let (empty, node) = (&self.empty, &self.node);
        let _storage = node.lifecycle.storage.lock().await;
        self.check_assigned()?;
        empty.close(empty.refusal(ErrorKind::UnavailableShards, "is still recovering"));
        let (id, volume, volumes) = (empty.id, empty.engine.volume().clone(), node.volumes.clone());
        let index = empty.index.clone();
        let install = move || {
            volumes.install(&volume, id, CopyId::random(), &image, Vec::new())?;
            index.open_engine(&volume, id)
        };
        node.adopt(id, empty.since, node.generic_pool.run(install).await??)
    }

    fn expect(&self, outline: &ShardOutline) {
        self.note(|report| {
            report.files.total += outline.segments.len() as u64;
            report.bytes.total += outline.segments.iter().map(|segment| segment.length).sum::<u64>();
        });
    }

    fn check_assigned(&self) -> Result<()> {
        let Shard { id, since, .. } = *self.empty;
        if self.node.lifecycle.is_assigned(id, since) { Ok(()) } else { Err(self.node.not_here(id)) }
    }

    fn note(&self, edit: impl FnOnce(&mut RecoveryReport)) {
        self.node.lifecycle.edit_journey(self.empty.id, self.empty.since, |journey| edit(&mut journey.report));
    }
}

fn source_is_gone() -> Error {
    Error::new(ErrorKind::IndexNotFound, "the source index has been deleted")
}
