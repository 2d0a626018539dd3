//! One search, from its body to its answer.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use shoal_dsl::json::Object;
use shoal_dsl::query::{Lookup, Statistics, lookups};
use shoal_dsl::{SearchSource, SortBy, TrackTotal};
use shoal_model::{ClusterState, Error, ErrorKind, Result, StateVersion};
use shoal_rpc::search::{ContextId, QueryRequest, ShardSearch, ShardTarget};

use super::failures::Shards;
use super::fan_out::{Arrival, Batch, Copies, Routes};
use super::gather::{Answer, Gather, Origin};
use super::manner::Manner;
use super::point::PointId;
use super::scope::{Scope, sliced};
use super::scroll_id::Part;
use super::{expand, lookup};
use crate::Coordinator;
use crate::admin::now_millis;
use crate::http::{Charge, Params};
use crate::placement::is_copy_fault;
use crate::resolve::IndexOptions;

/// With no `pre_filter_shard_size`, shards are skipped when there are more than this, or when a field is sorted by.
const PRE_FILTER_SHARDS: usize = 128;

pub(super) struct Search {
    pub scope: Scope,
    pub manner: Manner,
    pub source: Arc<SearchSource>,
    /// The documents that the query refers to. They are read before any shard is asked.
    lookups: Vec<Lookup>,
    pub now_millis: i64,
}

/// What every call of one search has in common.
pub(super) struct Common {
    source: Arc<SearchSource>,
    now_millis: i64,
    point: Option<ContextId>,
    /// Stored scripts belong to no shard, so a search that may use one needs the whole state.
    least_state: StateVersion,
}

impl Common {
    pub fn for_batch(&self, batch: Batch) -> ShardSearch {
        let Self { source, now_millis, point, least_state } = self;
        let state = batch.state.max(*least_state);
        ShardSearch { state, source: source.clone(), now_millis: *now_millis, shards: batch.shards, point: *point }
    }
}

impl Search {
    pub fn of(params: &Params, body: Object) -> Result<Self> {
        Self::new(Scope::of(params)?, Manner::of(params)?, body)
    }

    pub fn new(scope: Scope, manner: Manner, mut body: Object) -> Result<Self> {
        manner.shape(&mut body);
        let mut body = Value::Object(body);
        let lookups = lookups(&mut body)?;
        let source = Arc::new(SearchSource::parse(super::body_object(Some(body))?)?);
        source.suggest.as_ref().map(shoal_suggest::Suggest::parse).transpose()?;
        source.fetch.highlight.as_ref().map(shoal_highlight::Highlight::parse).transpose()?;
        let search = Self { scope, manner, source, lookups, now_millis: now_millis() };
        search.check()?;
        Ok(search)
    }

    pub async fn run(mut self, coordinator: &Coordinator, charge: &Charge) -> Result<Answer> {
        let Some(limit) = self.manner.cancel_after else { return self.run_phases(coordinator, charge).await };
        tokio::time::timeout(limit, self.run_phases(coordinator, charge)).await.unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::TaskCancelled, "cancelled, as [cancel_after_time_interval] has passed"))
        })
    }

    /// Reads the documents that the query and the aliases' filters refer to.
    pub async fn look_up(
        &mut self,
        coordinator: &Coordinator,
        shards: &mut [ShardTarget],
        charge: &Charge,
    ) -> Result<()> {
        if !self.lookups.is_empty() {
            let mut body = Value::Object(self.source.json().clone());
            let bytes =
                lookup::fill(coordinator, &self.scope, &mut body, std::mem::take(&mut self.lookups), charge).await?;
            let parse = move || SearchSource::parse(super::body_object(Some(body))?);
            self.source = Arc::new(coordinator.compute(bytes, parse).await?);
        }
        lookup::fill_filters(coordinator, &self.scope, shards, charge).await
    }

    pub fn common(&self, state: &ClusterState, point: Option<ContextId>) -> Common {
        let least_state = if self.source.may_use_scripts() { state.scripts_version() } else { StateVersion::default() };
        Common { source: self.source.clone(), now_millis: self.now_millis, point, least_state }
    }

    async fn run_phases(&mut self, coordinator: &Coordinator, charge: &Charge) -> Result<Answer> {
        let state = coordinator.state();
        let point = self.source.point.as_ref().map(|point| PointId::decode(&point.id)).transpose()?;
        let keep_alive = self.source.point.as_ref().map_or(self.manner.scroll, |point| point.keep_alive);
        keep_alive.map(|keep_alive| super::check_keep_alive(&state, keep_alive)).transpose()?;
        let mut targets = point.as_ref().map_or_else(|| self.scope.shards(&state), |point| point.shards(&state))?;
        if let Some((slice, _)) = self.source.slice {
            targets = sliced(&targets, slice);
        }
        self.scope.boost(&state, &self.source.indices_boost, &mut targets)?;
        self.look_up(coordinator, &mut targets, charge).await?;

        let copies = point.as_ref().map_or(Copies::Preferred(&self.scope.preference), |it| Copies::Fixed(&it.nodes));
        let timeout = self.source.timeout.or(state.settings().search_timeout).filter(|timeout| !timeout.is_zero());
        let mut phases = Phases {
            coordinator,
            search: self,
            routes: Routes::new(coordinator, state.clone(), copies).with_timeout(timeout),
            common: self.common(&state, point.as_ref().map(|point| point.id)),
            state,
            targets,
            timeout,
        };
        // One shard's statistics are global already.
        let is_global = self.manner.global_statistics && phases.targets.len() > 1;
        let statistics = if is_global { Some(phases.statistics().await?) } else { None };
        let mut answer = loop {
            if let Some(answer) = phases.query_and_fetch(statistics.as_ref()).await? {
                break answer;
            }
        };
        if self.source.collapse.as_ref().is_some_and(|collapse| !collapse.inner_hits.is_empty()) {
            expand::add_inner_hits(coordinator, self, &mut answer, charge).await?;
        }
        Ok(answer)
    }

    fn check(&self) -> Result<()> {
        let Self { scope, manner, source, .. } = self;
        if let (TrackTotal::UpTo(limit), true) = (source.track_total, manner.style.total_as_int) {
            return Err(Error::illegal_argument(format!(
                "[rest_total_hits_as_int] cannot be used if the tracking of total hits is not accurate, got {limit}"
            )));
        }
        let (scrolls, has_point) = (manner.scroll.is_some(), source.point.is_some());
        let by_shard_doc = source.sort.iter().any(|spec| spec.by == SortBy::ShardDoc);
        let counts = source.track_total == TrackTotal::Exact;
        let rules = [
            (scrolls && !counts, "disabling [track_total_hits] is not allowed in a scroll context"),
            (scrolls && source.from > 0, "using [from] is not allowed in a scroll context"),
            (scrolls && source.size == 0, "[size] cannot be [0] in a scroll context"),
            (scrolls && !source.rescore.is_empty(), "using [rescore] is not allowed in a scroll context"),
            (scrolls && manner.request_cache == Some(true), "[request_cache] cannot be used in a scroll context"),
            (scrolls && has_point, "using [point in time] is not allowed in a scroll context"),
            (has_point && !scope.indices.is_empty(), "[indices] cannot be used with point in time"),
            (has_point && scope.options != IndexOptions::OPEN, "[indicesOptions] cannot be used with point in time"),
            (has_point && !scope.routing.is_empty(), "[routing] cannot be used with point in time"),
            (has_point && !scope.preference.is_none(), "[preference] cannot be used with point in time"),
            (
                by_shard_doc && !has_point,
                "_shard_doc is only supported with point-in-time (PIT). Add a PIT or remove _shard_doc.",
            ),
        ];
        let mut faults = rules.into_iter().filter_map(|(broken, fault)| broken.then_some(fault)).peekable();
        if faults.peek().is_some() { Err(Error::validation(faults)) } else { Ok(()) }
    }

    fn may_skip(&self, shards: usize) -> bool {
        let (source, manner) = (&self.source, &self.manner);
        let by_field = source.sort.first().is_some_and(|spec| spec.field().is_some());
        source.suggest.is_none()
            && shards > manner.pre_filter_shards.unwrap_or(if by_field { 1 } else { PRE_FILTER_SHARDS })
            && manner.scroll.is_none()
            && source.query.is_some()
            && !source.aggregations.as_ref().is_some_and(|aggregations| aggregations.needs_every_shard())
    }
}

struct Phases<'a> {
    coordinator: &'a Coordinator,
    search: &'a Search,
    state: Arc<ClusterState>,
    routes: Routes<'a>,
    common: Common,
    targets: Vec<ShardTarget>,
    timeout: Option<Duration>,
}

impl Phases<'_> {
    fn tally(&self) -> Shards {
        let allow_partial = self.search.manner.allow_partial.unwrap_or(self.state.settings().allow_partial_results);
        Shards::new(self.state.clone(), self.targets.len(), allow_partial)
    }

    /// A shard that fails here is left for the query phase to report.
    async fn statistics(&mut self) -> Result<Arc<Statistics>> {
        let (shards, common) = (self.tally(), &self.common);
        let request = |batch| common.for_batch(batch);
        let mut fan = self.routes.fan_out(self.targets.clone(), shards, &request, |node, it| node.statistics(it))?;
        let mut sum = Statistics::default();
        while let Some(part) = fan.next_answer().await? {
            sum.merge(part);
        }
        Ok(Arc::new(sum))
    }

    /// Gives nothing if a copy was lost before its hits were fetched, and the search must start over without it.
    async fn query_and_fetch(&mut self, statistics: Option<&Arc<Statistics>>) -> Result<Option<Answer>> {
        let (Search { source, manner, .. }, shards, common) = (self.search, self.tally(), &self.common);
        let (timeout, may_skip) = (self.timeout, self.search.may_skip(self.targets.len()));
        let max_buckets = self.state.settings().max_buckets;
        let request = |batch: Batch| QueryRequest {
            alone: batch.alone,
            search: common.for_batch(batch),
            statistics: statistics.cloned(),
            scroll: manner.scroll,
            timeout,
            max_buckets,
            request_cache: manner.request_cache,
            may_skip,
            total_as_int: manner.style.total_as_int,
        };
        let mut gather = Gather::new(self.coordinator);
        self.routes.tells_alone = true;
        let mut fan = self.routes.fan_out(self.targets.clone(), shards, &request, |node, it| node.query(it))?;
        while let Some(Arrival { batch, answer, superseded }) = fan.next().await? {
            let (node, shard_count) = (batch.node, batch.shards.len());
            let part = answer.context.map(|context| Part { node, context, shards: shard_count as u32 });
            if superseded {
                gather.contexts.release(part);
                continue;
            }
            gather.contexts.add(part);
            let shards = batch.shards.iter().filter(|_| !batch.alone).map(|target| target.shard).collect();
            let patience = if batch.has_fallback { Some(Duration::ZERO) } else { timeout };
            gather.absorb(Origin { node, shard_count, shards, patience }, answer, source).await?;
        }
        let mut shards = fan.finish();
        shards.check(gather.results.summary.timed_out)?;

        let (is_scroll, earlier) = (manner.scroll.is_some(), shards.known_failures().count());
        gather.fetch(source.from, is_scroll, &mut shards).await;
        let mut starts_over = false;
        for (shard, node, error) in shards.known_failures().skip(earlier) {
            // A node that has restarted knows nothing of the search.
            let is_lost = is_copy_fault(error) || error.kind() == ErrorKind::SearchContextMissing;
            starts_over |= is_lost && self.routes.rule_out(shard, node, error);
        }
        if starts_over {
            return Ok(None);
        }
        shards.check(false)?;
        Ok(Some(Answer {
            source: source.clone(),
            shows_reduce_phases: manner.reduce_batch.is_some_and(|batch| batch < shards.total),
            shards,
            is_scroll,
            scroll_id: if is_scroll { gather.contexts.keep() } else { None },
            results: gather.results,
        }))
    }
}
