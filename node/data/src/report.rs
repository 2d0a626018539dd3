//! What this node holds: its volumes, its shards together, and their segments.

use async_trait::async_trait;
use shoal_mapping::FieldKind;
use shoal_model::Result;
use shoal_resources::Lane;
use shoal_resources::vitals::Space;
use shoal_rows::FieldId;
use shoal_rpc::holdings::{Depth, Holdings, HoldingsService, SegmentReport};
use shoal_rpc::shards::{OfShards, ShardStats};
use shoal_segment::{LiveSegment, Segment, Snapshot};

use crate::{DataNode, Shard};

#[async_trait]
impl HoldingsService for DataNode {
    async fn holdings(&self, depth: Depth) -> Result<Holdings> {
        let node = self.shared()?;
        self.management_pool.offer(Lane::default(), move || node.take_stock(depth)).await
    }

    async fn segments(&self, OfShards { state, shards }: OfShards) -> Result<Vec<Result<Vec<SegmentReport>>>> {
        self.view.catch_up(state).await?;
        Ok(shards.into_iter().map(|id| self.shard(id)?.segment_reports()).collect())
    }
}

impl DataNode {
    /// Blocks. A volume or a shard that has just failed is left out.
    fn take_stock(&self, depth: Depth) -> Holdings {
        let volumes = self.volumes.working_paths().filter_map(|(path, volume)| {
            let space = volume.space().ok()?;
            Some((path.display().to_string(), Space { total: space.total_bytes, free: space.free_bytes }))
        });
        let filters = self.searches.filters.stats();
        let mut holdings = Holdings {
            volumes: volumes.collect(),
            buffer_limit: self.upkeep.buffer_limit as u64,
            filter_hits: filters.hits,
            filter_misses: filters.misses,
            filter_evictions: filters.evictions,
            ..Holdings::default()
        };
        for shard in if depth == Depth::Nothing { Vec::new() } else { self.all_shards() } {
            let Some(Ok(stats)) = shard.meta().is_listed().then(|| shard.report()) else { continue };
            holdings.sum += &stats;
            if shard.primary().is_ok() {
                holdings.primary_docs.0 += stats.docs;
                holdings.primary_docs.1 += stats.deleted_docs;
            }
            if depth == Depth::EachShard {
                holdings.shards.push((shard.id, stats));
            }
        }
        holdings
    }

    /// What the node knows of a shard, and the shard itself does not.
    pub(crate) fn add_its_part(&self, shard: &Shard, snapshot: &Snapshot, stats: &mut ShardStats) {
        for bytes in snapshot.segments.iter().flat_map(|live| self.searches.filters.held_for(&live.segment)) {
            stats.cached_filters += 1;
            stats.cached_filter_bytes += bytes as u64;
        }
        if let Some(routing) = self.view.current().shard(shard.id).filter(|_| shard.leading().is_some()) {
            stats.recoveries_as_source = routing.replicas.iter().filter(|copy| !copy.is_started()).count() as u64;
        }
        stats.recoveries_as_target = (!shard.is_started()).into();
        stats.recovery_throttled_millis = self.recovery_of(shard.id).map_or(0, |report| report.throttled_millis);
    }
}

impl Shard {
    pub(crate) fn measure_segments(&self, snapshot: &Snapshot, stats: &mut ShardStats) -> Result<()> {
        if snapshot.segments.is_empty() {
            return Ok(());
        }
        let mapping = self.index.current().mapping()?;
        let segments = || snapshot.segments.iter().map(|live| &live.segment);
        for field in mapping.fields().filter(|field| matches!(field.kind, FieldKind::Completion(_))) {
            stats.completion.insert(field.name.clone(), segments().map(|it| it.dictionary_bytes(field.id)).sum());
        }
        for (field, bytes) in segments().flat_map(|segment| segment.uninverted_bytes()) {
            if let Some(field) = mapping.field_by_id(field) {
                *stats.fielddata.entry(field.name.clone()).or_default() += bytes;
            }
        }
        for (part, bytes) in segments().flat_map(|segment| segment.part_bytes()) {
            *stats.parts.entry(part.to_owned()).or_default() += bytes;
        }
        let rest = segments().map(|it| it.file_len()).sum::<u64>().saturating_sub(stats.parts.values().sum());
        stats.parts.insert("postings".to_owned(), rest);
        Ok(())
    }

    fn segment_reports(&self) -> Result<Vec<SegmentReport>> {
        let (snapshot, flushed) = (self.checked(self.engine.searchable())?, self.engine.stats().flushed_operations);
        let report = |live: &LiveSegment| {
            let (first, last) = live.segment.column_bounds(FieldId::SEQ_NO).unwrap_or_default();
            SegmentReport {
                generation: first,
                docs: live.live_docs().into(),
                deleted_docs: live.deleted_docs().into(),
                bytes: live.segment.file_len(),
                fielddata_bytes: live.segment.uninverted_bytes().map(|(_, bytes)| bytes).sum(),
                is_flushed: last < flushed,
                format: Segment::FORMAT,
            }
        };
        Ok(snapshot.segments.iter().map(report).collect())
    }
}
