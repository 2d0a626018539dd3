//! The replica's side of a recovery. It asks, and fetches files; the primary then sends operations and starts it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use shoal_engine::{Image, ImageFile};
use shoal_model::{CopyId, Error, ErrorKind, NodeId, Result, ShardRouting, StateVersion};
use shoal_rpc::replication::{Addressee, ReadSegment, Recover, Recovery, ReplicationService};
use shoal_rpc::shards::{Amount, RecoveryStage};

use crate::metrics::METRICS;
use crate::{DataNode, Shard};

/// Files are fetched again if one arrives damaged, or the primary has lost the operations after them.
const MOST_ROUNDS: usize = 4;
const MOST_ATTEMPTS: usize = 60;
const RETRY_AFTER: Duration = Duration::from_millis(500);
const PIECES_AT_ONCE: usize = 4;

struct Target {
    node: Arc<DataNode>,
    source: NodeId,
    replica: Addressee,
    state: StateVersion,
}

impl DataNode {
    pub(crate) async fn recover_from_primary(self: Arc<Self>, shard: Arc<Shard>) {
        let (id, since, state) = (shard.id, shard.since, self.lifecycle.state(&self));
        let Some((routing, source)) = state.shard(id).and_then(|it| Some((it, it.active_primary()?))) else { return };
        let replica = Addressee { shard: id, term: routing.term, since };
        let target = Target { node: self.clone(), source, replica, state: state.version_of(id) };
        if let Err(error) = target.run(shard).await.map(|()| METRICS.recoveries_done.inc()) {
            METRICS.recoveries_failed.inc();
            // The fault may be the primary's, so it says nothing of this node's copy.
            let reason = Error::new(ErrorKind::IllegalState, "the recovery failed").caused_by(error);
            self.give_up(id, since, reason);
        }
    }
}

impl Target {
    async fn run(&self, mut shard: Arc<Shard>) -> Result<()> {
        let (mut outcome, mut is_obsolete) = (Ok(()), self.may_lack_objects(&shard));
        for _ in 0..MOST_ROUNDS {
            let (engine, state, replica) = (&shard.engine, self.state, self.replica);
            let is_obsolete = std::mem::take(&mut is_obsolete);
            let ask = |primary: Arc<dyn ReplicationService>| async move {
                let (copy, history, committed) = (engine.copy(), engine.history(), engine.committed());
                let committed = if is_obsolete { u64::MAX } else { committed };
                primary.recover(Recover { state, replica, copy, history, committed }).await
            };
            let image = match self.call(ask).await? {
                Recovery::Files { image } => Arc::new(Image::decode(&image)?),
                Recovery::Operations { from, to } => {
                    tracing::info!("shard {} is recovering operations [{from}] to [{to}]", replica.shard);
                    self.note(|journey| {
                        journey.observe(from, false);
                        (journey.report.stage, journey.operations_from) = (RecoveryStage::Operations, from);
                        journey.report.operations.total = to.saturating_sub(from);
                    });
                    return Ok(());
                }
            };
            outcome = self.fetch_all(&shard, &image).await;
            match &outcome {
                Ok(()) => shard = self.install(&shard, image).await?,
                Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::ResourceNotFound) => {}
                Err(_) => break,
            }
        }
        outcome.and(Err(Error::new(ErrorKind::IllegalState, "the primary keeps losing the operations after its files")))
    }

    /// The bucket keeps nothing for a copy that is not in sync, so one with an earlier manifest asks for files.
    fn may_lack_objects(&self, shard: &Shard) -> bool {
        let state = self.node.lifecycle.state(&self.node);
        let is_kept = |routing: &ShardRouting| {
            shard.has_segments_of(routing) || routing.in_sync_copies().any(|copy| copy == shard.engine.copy())
        };
        shard.engine.has_cold() && !state.shard(shard.id).is_some_and(is_kept)
    }

    async fn fetch_all(&self, shard: &Shard, image: &Image) -> Result<()> {
        let (files, bytes) = (image.files.len() as u64, image.files.iter().map(|file| file.length).sum());
        tracing::info!("shard {} is recovering {files} files of {bytes} bytes", shard.id);
        self.note(|journey| {
            journey.report.stage = RecoveryStage::Files;
            journey.report.files = Amount { total: files, ..Amount::default() };
            journey.report.bytes = Amount { total: bytes, ..Amount::default() };
        });
        for file in &image.files {
            self.fetch(shard, *file).await?;
        }
        Ok(())
    }

    async fn fetch(&self, shard: &Shard, file: ImageFile) -> Result<()> {
        let (id, volume, pool) = (shard.id, shard.engine.volume(), &self.node.recovery_pool);
        let on = volume.clone();
        let had = pool.run(move || on.staged_bytes(id, file)).await??;
        self.note(|journey| journey.report.bytes.reused += had);

        let mut next = had;
        let pieces = std::iter::from_fn(|| {
            let (offset, length) = (next, (file.length - next).min(self.node.piece_bytes().into()));
            next += length;
            (length > 0).then_some((offset, length as u32))
        });
        let mut pieces = stream::iter(pieces).map(|piece| self.read(file, piece)).buffered(PIECES_AT_ONCE);
        while let Some((offset, bytes)) = pieces.try_next().await? {
            let (on, length) = (volume.clone(), bytes.len() as u64);
            pool.run(move || on.stage(id, file, offset, &bytes)).await??;
            self.note(|journey| journey.report.bytes.recovered += length);
            METRICS.recovered_bytes.inc_by(length);
        }
        let on = volume.clone();
        pool.run(move || on.verify_staged(id, file)).await??;
        self.note(|journey| match had == file.length {
            true => journey.report.files.reused += 1,
            false => journey.report.files.recovered += 1,
        });
        Ok(())
    }

    async fn read(&self, file: ImageFile, (offset, length): (u64, u32)) -> Result<(u64, bytes::Bytes)> {
        let waited = self.node.await_bandwidth(length.into()).await;
        self.note(|journey| journey.report.throttled_millis += waited.as_millis() as u64 / PIECES_AT_ONCE as u64);
        let request = ReadSegment { replica: self.replica, fingerprint: file.fingerprint, offset, length };
        Ok((offset, self.call(|primary| async move { primary.read_segment(request).await }).await?))
    }

    async fn install(&self, old: &Shard, image: Arc<Image>) -> Result<Arc<Shard>> {
        let (id, node, volume) = (old.id, &self.node, old.engine.volume().clone());
        let _storage = node.lifecycle.storage.lock().await;
        self.check_assigned()?;
        old.close(old.refusal(ErrorKind::UnavailableShards, "is being replaced by its primary's files"));
        let (volumes, index) = (node.volumes.clone(), old.index.clone());
        let install = move || {
            volumes.install(&volume, id, CopyId::random(), &image, Vec::new())?;
            index.open_engine(&volume, id).inspect(|engine| engine.remember_deletes(&image))
        };
        node.adopt(id, old.since, node.generic_pool.run(install).await??)
    }

    /// Tries again while the primary may only be out of reach for the moment.
    async fn call<T, F>(&self, call: impl Fn(Arc<dyn ReplicationService>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        use ErrorKind::{NodeNotConnected, NotPrimary, Timeout, UnavailableShards};
        let mut attempts = 0;
        loop {
            self.check_assigned()?;
            attempts += 1;
            let outcome = async { call(self.node.transport.replication(self.source)?).await }.await;
            let kind = outcome.as_ref().err().map(Error::kind);
            if attempts == MOST_ATTEMPTS
                || !matches!(kind, Some(NodeNotConnected | NotPrimary | Timeout | UnavailableShards))
            {
                return outcome;
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    fn check_assigned(&self) -> Result<()> {
        let Addressee { shard, since, .. } = self.replica;
        if self.node.lifecycle.is_assigned(shard, since) { Ok(()) } else { Err(self.node.not_here(shard)) }
    }

    fn note(&self, edit: impl FnOnce(&mut super::Journey)) {
        self.node.lifecycle.edit_journey(self.replica.shard, self.replica.since, edit);
    }
}
