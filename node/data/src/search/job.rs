//! What the shards of one search have in common, and its query as each of them reads it.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

use shoal_dsl::SearchSource;
use shoal_dsl::query::{BoolQuery, Query, QueryKind, Statistics};
use shoal_model::{ClusterState, NodeId, Result};
use shoal_reduce::{RankedHit, Summary};
use shoal_resources::{Budget, Cancel, Pool};
use shoal_script::Scripts;
use shoal_search::{FilterCache, Hit, Plan, Rescorer, ShardContext, TopRequest, collapsed_hits, top_hits};
use shoal_segment::{Reading, catch_unreadable};

use super::cold::ignores_scores;
use super::member::{Member, Pinned};

#[derive(Clone)]
pub(super) struct Job {
    pub source: Arc<SearchSource>,
    pub now_millis: i64,
    pub statistics: Option<Arc<Statistics>>,
    pub scroll: bool,
    pub has_point: bool,
    pub total_as_int: bool,
    pub node: NodeId,
    pub state: Arc<ClusterState>,
    pub budget: Budget,
    pub filters: Arc<FilterCache>,
    pub ahead_pool: Pool,
    pub deadline: Option<Instant>,
}

/// A job at work on one shard.
pub(super) struct OnShard<'a> {
    pub job: &'a Job,
    pub member: &'a Member,
    pub pinned: &'a Pinned,
    pub cancel: &'a Cancel,
    pub scripts: Scripts,
    /// Of a shard that has cold segments.
    pub reading: Option<Reading>,
    /// It sees only a part of its shard, so nothing that it finds may be kept.
    is_rehearsal: bool,
}

impl Job {
    pub fn on<T>(&self, member: &Member, cancel: &Cancel, work: impl FnOnce(&OnShard<'_>) -> Result<T>) -> Result<T> {
        let reading = Reading::of(&member.pinned()?.view.snapshot, cancel, self.deadline);
        let on = OnShard { reading, is_rehearsal: false, ..self.as_rehearsal(member, cancel)? };
        catch_unreadable(|| work(&on))
    }

    pub fn as_rehearsal<'a>(&'a self, member: &'a Member, cancel: &'a Cancel) -> Result<OnShard<'a>> {
        let scripts = Scripts::new(self.state.clone(), self.budget.clone(), cancel.clone());
        Ok(OnShard { job: self, member, pinned: member.pinned()?, cancel, scripts, reading: None, is_rehearsal: true })
    }

    pub fn query(&self) -> Cow<'_, Query> {
        self.source.query.as_ref().map_or_else(Cow::default, Cow::Borrowed)
    }
}

impl OnShard<'_> {
    pub fn context(&self) -> ShardContext<'_> {
        let (job, view) = (self.job, &self.pinned.view);
        let snapshot = self.reading.as_ref().map_or(&view.snapshot, Reading::snapshot);
        ShardContext {
            shard: self.member.id.number,
            budget: Some(&job.budget),
            cache: (!self.is_rehearsal).then_some(&job.filters),
            statistics: job.statistics.as_deref(),
            scripts: Some(&self.scripts),
            allows_expensive_queries: job.state.settings().allow_expensive_queries,
            ..ShardContext::new(&view.index, &view.mapping, snapshot, job.now_millis, self.cancel)
        }
    }

    pub fn alias_filter(&self) -> Result<Option<Query>> {
        self.member.filter.as_deref().map(Query::parse).transpose()
    }

    pub fn alters_query(&self) -> bool {
        self.member.filter.is_some() || self.member.boost.is_some()
    }

    /// The query, within the aliases' filter and times the index's boost.
    pub fn compile(&self, post_filter: Option<&Query>) -> Result<Plan<'_>> {
        self.compile_query(self.job.query(), post_filter)
    }

    fn compile_query(&self, mut query: Cow<'_, Query>, post_filter: Option<&Query>) -> Result<Plan<'_>> {
        if self.alters_query() || post_filter.is_some() {
            let filter = self.alias_filter()?.into_iter().chain(post_filter.cloned()).collect();
            let both = BoolQuery { must: vec![query.into_owned()], filter, ..BoolQuery::default() };
            let mut altered = Query::from(QueryKind::Bool(both));
            altered.boost = self.member.boost.unwrap_or(1.0);
            query = Cow::Owned(altered);
        }
        Plan::compile(&query, &self.context())
    }

    /// The documents that the search looks at. Also says whether `terminate_after` cut them short.
    pub fn plan(&self, post_filter: Option<&Query>) -> Result<(Plan<'_>, bool)> {
        let (mut query, source, context) = (self.job.query(), &self.job.source, self.context());
        if context.snapshot.has_cold() && ignores_scores(source) {
            let mut unscored = query.into_owned();
            unscored.boost = 0.0;
            query = Cow::Owned(unscored);
        }
        let mut plan = self.compile_query(query, post_filter)?;
        if let Some((slice, (_, field))) = self.member.slice.zip(source.slice.as_ref()) {
            plan.keep_slice(field, slice.id, slice.max, &context)?;
        }
        if let Some(min_score) = source.min_score {
            plan.keep_from_score(min_score);
        }
        let cut_short = source.terminate_after.map(|count| plan.terminate_after(count, &context)).transpose()?;
        Ok((plan, cut_short == Some(true)))
    }

    /// The best hits, or the best of each group if `source` collapses, as its rescorers leave them.
    pub fn rank(
        &self,
        plan: &Plan<'_>,
        source: &SearchSource,
        request: &TopRequest<'_>,
    ) -> Result<(Vec<RankedHit>, Summary)> {
        let context = self.context();
        let (mut top, groups) = match &source.collapse {
            Some(collapse) => collapsed_hits(plan, &context, request, &collapse.field)?,
            None => (top_hits(plan, &context, request)?, Vec::new()),
        };
        top.hits.iter_mut().zip(groups).for_each(|(hit, group)| hit.sort.push(group));
        let rank = |Hit { segment, doc, seq_no, score, sort }| {
            let (slot, score) = (self.member.slot, score.unwrap_or(f32::NAN));
            RankedHit { slot, seq_no, segment: segment as u32, doc, score, sort, rescored_by: 0 }
        };
        let mut hits: Vec<_> = top.hits.into_iter().map(rank).collect();
        if !source.rescore.is_empty() {
            Rescorer::compile(&source.rescore, &context)?.apply(&mut hits)?;
            top.max_score = hits.first().map(|hit| hit.score);
            hits.truncate(source.window());
        }
        let summary = Summary {
            total: top.total,
            total_is_lower_bound: !top.total_is_exact,
            max_score: top.max_score,
            timed_out: top.timed_out,
            ..Summary::default()
        };
        Ok((hits, summary))
    }
}

pub(super) fn ranking(source: &SearchSource) -> TopRequest<'_> {
    TopRequest { sort: &source.sort, track_scores: source.track_scores, ..TopRequest::default() }
}
