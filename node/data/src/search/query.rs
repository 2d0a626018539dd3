//! The query phase: ranking and aggregating each shard, and reducing the node's shards to one answer.

use std::time::Instant;

use shoal_dsl::{SearchSource, TrackTotal};
use shoal_model::Result;
use shoal_reduce::aggs::Partials;
use shoal_reduce::suggest::Suggestions;
use shoal_reduce::{RankedHit, Slot, Summary, merge_hits};
use shoal_resources::Cancel;
use shoal_rpc::search::{Profile, ShardFailure};
use shoal_search::{After, Hit, Plan, TopRequest};

use super::cache::Caching;
use super::cold::unless_late;
use super::job::{Job, OnShard, ranking};
use super::member::Member;
use super::profile::Timings;
use super::scroll::Cursor;
use super::{fetch, limits};

/// What only the query phase needs to know.
#[derive(Clone)]
pub(super) struct QueryPhase {
    pub job: Job,
    pub deadline: Option<Instant>,
    pub max_buckets: usize,
    /// Present if shards that cannot match are skipped. This one is searched regardless, as its mapping gives empty
    /// aggregations their shape.
    pub skips_all_but: Option<Slot>,
    pub caching: Option<Caching>,
}

/// What some shards found.
#[derive(Clone, Default)]
pub(super) struct Results {
    /// A scroll's hits wait in the members' cursors instead.
    pub hits: Vec<RankedHit>,
    pub summary: Summary,
    pub aggregations: Option<Partials>,
    pub suggestions: Suggestions,
}

#[derive(Default)]
pub(super) struct Found {
    /// The shards that answered, in slot order.
    pub members: Vec<Member>,
    pub failures: Vec<ShardFailure>,
    pub profiles: Vec<Profile>,
    pub results: Results,
}

impl Results {
    fn merge(&mut self, other: Self, source: &SearchSource) -> Result<()> {
        self.summary.merge(other.summary);
        self.suggestions.merge(other.suggestions)?;
        match (&mut self.aggregations, other.aggregations, &source.aggregations) {
            (Some(merged), Some(more), Some(aggregations)) => merged.merge(more, aggregations),
            (none @ None, first, _) => *none = first,
            _ => {}
        }
        merge_hits(&mut self.hits, other.hits, source)
    }
}

impl Found {
    /// `later` is of shards in later slots.
    pub fn merge(&mut self, later: Self, source: &SearchSource) -> Result<()> {
        self.members.extend(later.members);
        self.failures.extend(later.failures);
        self.profiles.extend(later.profiles);
        self.results.merge(later.results, source)
    }
}

impl QueryPhase {
    pub fn search(&self, members: Vec<Member>, cancel: &Cancel) -> Result<Found> {
        let (job, mut all) = (&self.job, Found { members: Vec::with_capacity(members.len()), ..Found::default() });
        for mut member in members {
            cancel.check()?;
            match unless_late(job.on(&member, cancel, |on| self.answer(on, &mut all.profiles))) {
                Ok(mut results) => {
                    if job.scroll {
                        member.start_scroll(Cursor::new(std::mem::take(&mut results.hits), job.source.size));
                    }
                    all.results.merge(results, &job.source)?;
                    all.members.push(member);
                }
                Err(error) => {
                    member.drop_out(error)?;
                    all.failures.extend(member.failure());
                }
            }
        }
        Ok(all)
    }

    fn answer(&self, on: &OnShard<'_>, profiles: &mut Vec<Profile>) -> Result<Results> {
        let started = Instant::now();
        limits::check_query(on.job, &on.pinned.view.index)?;
        let cache = self.caching.as_ref().and_then(|caching| caching.place_of(on, self.skips_all_but.is_some()));
        let results = match cache.as_ref().and_then(|place| place.get(on)) {
            Some(cached) => cached,
            None => {
                self.rehearse_on_first_wait(on);
                let results = self.search_shard(on, started, profiles)?;
                cache.into_iter().for_each(|place| place.put(on, &results));
                results
            }
        };
        on.pinned.shard.record_query(&on.job.source, started.elapsed());
        Ok(results)
    }

    pub fn rehearse(&self, on: &OnShard<'_>) -> Result<()> {
        on.cancel.check().and_then(|()| self.search_shard(on, Instant::now(), &mut Vec::new())).map(drop)
    }

    fn search_shard(&self, on: &OnShard<'_>, started: Instant, profiles: &mut Vec<Profile>) -> Result<Results> {
        let suggestions = on.suggest()?;
        if !suggestions.0.is_empty() && self.job.source.query.is_none() && self.job.source.aggregations.is_none() {
            return Ok(Results { suggestions, ..Results::default() });
        }
        let (source, mut timings) = (&*self.job.source, Timings::since(started, self.job.source.profile));
        let (plan, terminated_early) = on.plan(source.post_filter.as_ref())?;
        let separately = source.post_filter.is_some() && source.aggregations.is_some();
        let unfiltered = separately.then(|| on.plan(None)).transpose()?;
        let aggregated = unfiltered.as_ref().map_or(&plan, |(plan, _)| plan);
        let skipped = usize::from(self.skips_all_but.is_some() && !aggregated.can_match(&on.context())?);
        if skipped == 1 && self.skips_all_but != Some(on.member.slot) {
            return Ok(Results { summary: Summary { skipped, ..Summary::default() }, ..Results::default() });
        }
        timings.compiled();

        let rescored = source.rescore.iter().map(|rescore| rescore.window_size);
        let size = if source.size == 0 { 0 } else { rescored.fold(source.window(), usize::max) };
        let most_hits = size.min(on.member.docs() as usize);
        let _held = self.job.budget.try_reserve(most_hits * size_of::<Hit>() * (1 + source.sort.len()), "<query>")?;
        let after = source.search_after.as_deref().map(After::Values);
        let track_total_up_to = (source.track_total != TrackTotal::Off).then(|| source.track_total.limit());
        let request = TopRequest { size, after, track_total_up_to, deadline: self.deadline, ..ranking(source) };
        let (hits, mut summary) = on.rank(&plan, source, &request)?;
        timings.ranked();

        let aggregations = self.aggregate(on, aggregated, &mut summary)?;
        profiles.extend(timings.into_profile(on, &plan, summary.total));
        Ok(Results { hits, summary: Summary { terminated_early, skipped, ..summary }, aggregations, suggestions })
    }

    fn aggregate(&self, on: &OnShard<'_>, plan: &Plan<'_>, summary: &mut Summary) -> Result<Option<Partials>> {
        let Some(aggregations) = &self.job.source.aggregations else { return Ok(None) };
        let alias_filter = on.alias_filter()?;
        let input = shoal_aggregate::Input {
            plan,
            alias_filter: alias_filter.as_ref(),
            rescore: &self.job.source.rescore,
            deadline: self.deadline,
            slot: on.member.slot,
            max_buckets: self.max_buckets,
            budget: &self.job.budget,
            fetch: &|spec, hits| fetch::each(on, spec, hits),
        };
        let (partials, timed_out) = shoal_aggregate::run(aggregations, &on.context(), &input)?;
        summary.timed_out |= timed_out;
        Ok(Some(partials))
    }
}

impl OnShard<'_> {
    /// The next `size` hits of a scroll.
    pub fn rank_after(&self, last: &RankedHit, size: usize) -> Result<Vec<RankedHit>> {
        let (started, source) = (Instant::now(), &*self.job.source);
        let (plan, _) = self.plan(source.post_filter.as_ref())?;
        let (segment, doc) = (last.segment as usize, last.doc);
        let after = Some(After::Hit { sort: &last.sort, score: Some(last.score), segment, doc });
        let (hits, _) = self.rank(&plan, source, &TopRequest { size, after, ..ranking(source) })?;
        self.pinned.shard.record_query(source, started.elapsed());
        Ok(hits)
    }
}
