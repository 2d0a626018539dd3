//! A primary's changes, for the change feed and for rebuilds.

mod filter;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::{join_all, select_all};
use shoal_engine::Portion;
use shoal_model::{Place, Result, ShardId};
use shoal_resources::Lane;
use shoal_rpc::changes::{AwaitChanges, Change, ChangeService, Extent, Page, ReadChanges, Survey, Wanted};

use crate::get::visible;
use crate::maintain::not_primary;
use crate::{DataNode, Shard};

/// A reader waits this long for the writes under way to be committed, and then takes what is.
const COMMIT_PATIENCE: Duration = Duration::from_millis(500);

#[async_trait]
impl ChangeService for DataNode {
    async fn extents(&self, Survey { state, shards, is_exact }: Survey) -> Result<Vec<Result<Extent>>> {
        self.view.catch_up(state).await?;
        let extent = async |(shard, place)| self.extent(shard, place, is_exact).await.map_err(not_primary);
        Ok(join_all(shards.into_iter().map(extent)).await)
    }

    async fn await_changes(&self, AwaitChanges { state, shards, patience }: AwaitChanges) -> Result<()> {
        self.view.catch_up(state).await?;
        let wait = |(shard, place): (ShardId, Place)| {
            let primary = self.shard(shard)?.primary()?;
            Ok(Box::pin(async move { primary.await_more_than(place.next).await }))
        };
        let waits = shards.into_iter().map(wait).collect::<Result<Vec<_>>>()?;
        if !waits.is_empty() {
            drop(tokio::time::timeout(patience, select_all(waits)).await);
        }
        Ok(())
    }

    async fn changes(&self, request: ReadChanges) -> Result<Vec<Result<Page>>> {
        self.view.catch_up(request.state).await?;
        let has_cold = |wanted: &Wanted| self.shard(wanted.shard).is_ok_and(|shard| shard.engine.has_cold());
        let pool = if request.shards.iter().any(has_cold) { &self.tiers.search_pool } else { &self.slow_search_pool };
        let (node, lane) = (self.shared()?, Lane::of(request.shards.first().map(|wanted| wanted.shard.index)));
        pool.offer(lane, move || node.read_changes(&request)).await?
    }
}

impl DataNode {
    async fn extent(&self, id: ShardId, place: Option<Place>, is_exact: bool) -> Result<Extent> {
        let shard = self.shard(id)?;
        let primary = shard.primary()?;
        if is_exact {
            // Whoever holds the writer may have looked at the index before it was paused.
            let (engine, term) = (shard.engine.clone(), primary.term);
            let mark = self.generic_pool.run(move || engine.writer(term)?.finish(None)).await??;
            primary.commit(&shard, mark).await?;
            primary.await_safe(&shard, mark, true).await?;
        } else if shard.engine.committed() < shard.engine.logged().operations {
            drop(tokio::time::timeout(COMMIT_PATIENCE, primary.commit(&shard, shard.engine.logged())).await);
        }
        if let Some(Err(expired)) = place.map(|place| shard.engine.check_place(place)) {
            // A primary that has been replaced without knowing it lacks what its successor has written.
            primary.await_safe(&shard, Default::default(), true).await?;
            return shard.checked(Err(expired));
        }
        let (end, is_whole) = shard.engine.end_of_changes();
        Ok(Extent { end, is_whole })
    }

    /// Blocks.
    fn read_changes(&self, request: &ReadChanges) -> Result<Vec<Result<Page>>> {
        let mut memory = self.budget.try_reserve(0, "<changes>")?;
        let (mut pages, mut room) = (Vec::new(), request.bytes);
        for (wanted, left) in request.shards.iter().zip((1..=request.shards.len()).rev()) {
            let page = self.shard(wanted.shard).map_err(not_primary).and_then(|shard| {
                shard.primary()?;
                self.read_page(&shard, wanted, room.div_ceil(left), request.is_raw)
            });
            let sources = page.iter().flat_map(|page| &page.changes).filter_map(|change| change.source.as_ref());
            let bytes: usize = sources.map(|source| source.len()).sum();
            memory.grow(bytes)?;
            room = room.saturating_sub(bytes);
            pages.push(page);
        }
        Ok(pages)
    }

    fn read_page(&self, shard: &Arc<Shard>, wanted: &Wanted, bytes: usize, is_raw: bool) -> Result<Page> {
        let portion = Portion { changes: wanted.most, bytes };
        let (mut changes, next) = shard.checked(shard.engine.changes(wanted.from, portion)).map_err(not_primary)?;
        // Read after the changes, so that it knows every field in them.
        let index = shard.index.current();
        let mapping = index.mapping()?;
        if let Some(query) = &wanted.filter {
            self.keep_matching(&mut changes, query, &index.meta, &mapping)?;
        }
        let show = |shoal_engine::Change { id, routing, moved_from, stamp, source }| {
            let shown = |it| if is_raw { Ok(it) } else { visible(&mapping, &it).map(Option::unwrap_or_default) };
            Ok(Change {
                id: id.into(),
                routing: routing.map(Into::into),
                moved_from: moved_from.map(Into::into),
                version: stamp.version,
                seq_no: stamp.seq_no,
                term: stamp.term,
                source: source.map(shown).transpose()?,
            })
        };
        Ok(Page { changes: changes.into_iter().map(show).collect::<Result<_>>()?, next, state: index.meta.version })
    }
}
