//! Searching the shards of this node: ranking and aggregating, fetching, and the contexts that last between the two.

mod cache;
mod cold;
mod contexts;
mod counters;
mod expense;
mod fetch;
mod inspect;
mod job;
mod limits;
mod member;
mod profile;
mod query;
mod quick;
mod scroll;
mod session;
mod suggest;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use shoal_dsl::query::Statistics;
use shoal_model::{Error, Result, ShardId, StateVersion};
use shoal_resources::{Budget, Cancel, Lane, Pool};
use shoal_rpc::search::{
    BACKLOG_MILLIS, ClearCaches, ExplainRequest, Explained, FetchRequest, Fetched, OpenPoint, PointReport,
    QueryRequest, QueryResponse, Release, Reply, ScrollRequest, SearchService, ShardSearch, ShardTarget,
    VectorsRequest,
};
use shoal_search::{CacheStats, FilterCache};

use self::cache::RequestCache;
use self::contexts::{Contexts, Shared};
pub(crate) use self::counters::SearchCounters;
use self::expense::{Expense, Expenses};
use self::job::{Job, OnShard};
use self::member::{Member, Pinned};
use self::query::{Found, QueryPhase};
use self::session::{Partly, Session};
use crate::DataNode;

/// Fewer documents than this are searched before another thread could wake up to help.
const DOCS_PER_THREAD: u64 = 50_000;
const SWEEP_CACHES_EVERY: Duration = Duration::from_secs(10);

/// What the searches of a node share.
pub(crate) struct Searches {
    contexts: Contexts,
    requests: Arc<RequestCache>,
    expenses: Arc<Expenses>,
    pub filters: Arc<FilterCache>,
    /// The queries that are running or waiting for a thread.
    in_hand: AtomicU32,
    /// Spent searching on network threads, since one of them last found that few were waiting.
    micros_since_quiet: AtomicU64,
}

impl Searches {
    pub fn new(budget: &Budget) -> Self {
        let filters = Arc::new(FilterCache::new(budget.clone()));
        let (contexts, requests, expenses) = Default::default();
        Self {
            contexts,
            requests,
            expenses,
            filters,
            in_hand: AtomicU32::new(0),
            micros_since_quiet: AtomicU64::new(0),
        }
    }

    /// The bytes of the request cache, and the figures of the filter cache.
    pub fn cache_usage(&self) -> (usize, CacheStats) {
        (self.requests.bytes(), self.filters.stats())
    }

    fn reply<T>(&self, (answer, failures): Partly<T>) -> Reply<T> {
        Reply { answer, failures, queue: self.in_hand.load(Relaxed) }
    }
}

impl DataNode {
    /// What was cached for segments that are gone would otherwise stay until newer entries push it out.
    pub(crate) async fn sweep_caches(self: Arc<Self>) {
        loop {
            tokio::time::sleep(SWEEP_CACHES_EVERY).await;
            self.searches.filters.sweep();
            self.searches.requests.sweep();
        }
    }
}

struct InHand<'a>(&'a AtomicU32);

impl<'a> InHand<'a> {
    fn count(counter: &'a AtomicU32) -> Self {
        counter.fetch_add(1, Relaxed);
        Self(counter)
    }
}

impl Drop for InHand<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[async_trait]
impl SearchService for DataNode {
    async fn statistics(&self, search: ShardSearch) -> Result<Reply<Statistics>> {
        let add = |sum: &mut Statistics, on: &OnShard<'_>| on.statistics().map(|more| sum.merge(more));
        self.inspect(search, add).await
    }

    async fn query(&self, request: QueryRequest) -> Result<Reply<QueryResponse>> {
        let (searches, in_hand) = (&self.searches, InHand::count(&self.searches.in_hand));
        let deadline = request.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let caching = searches.requests.admit(&request);
        let QueryRequest { search, statistics, scroll, max_buckets, may_skip, total_as_int, alone, .. } = request;
        let permit = scroll.map(|keep_alive| searches.contexts.admit_scroll(keep_alive)).transpose()?;
        let (job, members) = self.begin(search).await?;
        let job = Job { statistics, scroll: scroll.is_some(), total_as_int, deadline, ..job };
        let skips_all_but = members.first().filter(|_| may_skip).map(|member| member.slot);
        let phase = QueryPhase { job, deadline, max_buckets, skips_all_but, caching };
        let can_spread = threads_for(&members, self.search_pool.threads()) > 1;
        let expense = Arc::new(searches.expenses.begin(lane_of(&members), phase.job.source.json(), can_spread));
        let ((mut response, failures), session) = self.run_query(phase, members, alone, &expense).await?;
        if failures.is_empty() {
            expense.answered();
        }
        response.context = session.map(|session| searches.contexts.keep(session, permit, &self.view));
        drop(in_hand);
        Ok(searches.reply((response, failures)))
    }

    async fn scroll(&self, request: ScrollRequest) -> Result<Reply<QueryResponse>> {
        let ScrollRequest { context, keep_alive, alone } = request;
        let Shared { session, has_cold, lane, turn } = self.searches.contexts.renew_scroll(context, keep_alive)?;
        let (turn, state, pool) = (turn.lock_owned().await, self.view.current(), self.pool_for(has_cold));
        let next_page = move |cancel: &Cancel| (session.lock().next_page(&state, alone, cancel), turn).0;
        let mut reply = self.run_cancellable(pool, lane, next_page).await?;
        reply.answer.context = Some(context);
        Ok(reply)
    }

    async fn fetch(&self, request: FetchRequest) -> Result<Reply<Fetched>> {
        let Shared { session, has_cold, lane, turn } = self.searches.contexts.for_fetch(request.context)?;
        let turn = turn.lock_owned().await;
        let fetch = move |cancel: &Cancel| (session.lock().fetch(&request.hits, cancel), turn).0;
        self.run_cancellable(self.pool_for(has_cold), lane, fetch).await
    }

    async fn release(&self, contexts: Release) -> Result<usize> {
        Ok(self.searches.contexts.release(contexts))
    }

    async fn open_point(&self, mut point: OpenPoint) -> Result<Reply<()>> {
        self.view.catch_up(point.state).await?;
        let members = self.pin(std::mem::take(&mut point.shards));
        self.searches.contexts.keep_point(&point, &members, &self.view)?;
        Ok(self.searches.reply(((), members.iter().filter_map(Member::failure).collect())))
    }

    async fn points(&self, (): ()) -> Result<Vec<PointReport>> {
        Ok(self.searches.contexts.points())
    }

    async fn explain(&self, request: ExplainRequest) -> Result<Reply<Option<Explained>>> {
        let ExplainRequest { search, id, routed } = request;
        self.inspect(search, move |found, on| on.explain(&id, routed).map(|explained| *found = explained)).await
    }

    async fn describe(&self, search: ShardSearch) -> Result<Reply<Vec<(ShardId, String)>>> {
        let add =
            |all: &mut Vec<_>, on: &OnShard<'_>| on.compile(None).map(|plan| all.push((on.member.id, plan.describe())));
        self.inspect(search, add).await
    }

    async fn term_vectors(&self, request: VectorsRequest) -> Result<Reply<Bytes>> {
        let VectorsRequest { search, id, source, options } = request;
        self.inspect(search, move |json, on| on.term_vectors(id.as_deref(), &source, &options).map(|it| *json = it))
            .await
    }

    async fn clear_caches(&self, request: ClearCaches) -> Result<()> {
        if request.requests {
            self.searches.requests.clear(&request.shards.into_iter().collect());
        }
        if request.filters {
            self.searches.filters.clear();
        }
        Ok(())
    }

    async fn probe(&self, (): ()) -> Result<StateVersion> {
        Ok(self.view.current().version)
    }
}

impl DataNode {
    async fn run_query(
        &self,
        phase: QueryPhase,
        mut members: Vec<Member>,
        alone: bool,
        expense: &Arc<Expense>,
    ) -> Result<(Partly<QueryResponse>, Option<Session>)> {
        let cancel = Cancel::new();
        let _abandon = cancel.on_drop();
        let (has_cold, index) = (members.iter().any(Member::has_cold), lane_of(&members));
        let is_slow = !has_cold && expense.is_expected_to_be_long();
        let (pool, lane) =
            if is_slow { (&self.slow_search_pool, expense.kind) } else { (self.pool_for(has_cold), index) };

        let mut found = Found::default();
        let is_quick = !has_cold && !phase.job.scroll && expense.is_expected_to_be_quick();
        if is_quick && quick::is_small(&phase.job.source) && self.is_quiet().await {
            let attempt = || {
                found = phase.search_some(&mut members, &Cancel::after(quick::ALLOWANCE))?;
                let finish = || Session::open(phase.job.clone(), std::mem::take(&mut found), alone, &cancel);
                members.is_empty().then(finish).transpose()
            };
            let began = Instant::now();
            let outcome = pool.run_here(lane, || expense.count(attempt));
            self.searches.micros_since_quiet.fetch_add(began.elapsed().as_micros() as u64, Relaxed);
            if let Some(answer) = outcome.unwrap_or(Ok(Ok(None)))?? {
                return Ok(answer);
            }
        }
        // Only the ordinary queue speaks for the index's other searches.
        let with_backlog = |refusal: Error| refusal.with(BACKLOG_MILLIS, pool.backlog().as_millis() as u64);
        pool.check_room(lane).map_err(|refusal| if is_slow || has_cold { refusal } else { with_backlog(refusal) })?;

        // Much work is spread over threads. Otherwise one trip to the pool searches, reduces and fetches.
        let mut groups = if has_cold { cold::split(members) } else { split(members, pool.threads()) };
        let unspread = if groups.len() == 1 { groups.pop() } else { None };
        let start = |group| {
            let (phase, cancel, expense) = (phase.clone(), cancel.clone(), expense.clone());
            pool.resume(lane, move || expense.count(|| phase.search(group, &cancel)))
        };
        let mut parts = Vec::new();
        for task in groups.into_iter().map(start).collect::<Vec<_>>() {
            parts.push(task.await??);
        }
        let finish = move || {
            parts.push(phase.search(unspread.unwrap_or_default(), &cancel)?);
            parts.into_iter().try_for_each(|part| found.merge(part, &phase.job.source))?;
            Session::open(phase.job, found, alone, &cancel)
        };
        let expense = expense.clone();
        pool.resume(lane, move || expense.count(finish)).await?
    }

    async fn begin(&self, search: ShardSearch) -> Result<(Job, Vec<Member>)> {
        let ShardSearch { state, source, now_millis, shards, point } = search;
        let state = self.view.catch_up(state).await?;
        let keep_alive = source.point.as_ref().and_then(|point| point.keep_alive);
        let members = match point {
            Some(id) => self.searches.contexts.at_point(id, shards, keep_alive)?,
            None => self.pin(shards),
        };
        let job = Job {
            source,
            now_millis,
            statistics: None,
            scroll: false,
            has_point: point.is_some(),
            total_as_int: false,
            node: self.id,
            state,
            budget: self.budget.clone(),
            filters: self.searches.filters.clone(),
            ahead_pool: self.tiers.ahead_pool.clone(),
            deadline: None,
        };
        Ok((job, members))
    }

    fn pin(&self, targets: Vec<ShardTarget>) -> Vec<Member> {
        let pin = |id| self.shard(id).and_then(|shard| Ok(Arc::new(Pinned { view: shard.searchable()?, shard })));
        targets
            .into_iter()
            .map(|target| (pin(target.shard), target))
            .map(|(pinned, it)| Member::new(it, pinned))
            .collect()
    }

    /// Builds an answer from each shard in turn.
    async fn inspect<T: Default + Send + 'static>(
        &self,
        search: ShardSearch,
        add: impl Fn(&mut T, &OnShard<'_>) -> Result<()> + Send + 'static,
    ) -> Result<Reply<T>> {
        let (job, mut members) = self.begin(search).await?;
        let (pool, lane) = (self.pool_for(members.iter().any(Member::has_cold)), lane_of(&members));
        pool.check_room(lane)?;
        let work = move |cancel: &Cancel| {
            let mut answer = T::default();
            for member in &mut members {
                cancel.check()?;
                let added = job.on(member, cancel, |on| add(&mut answer, on));
                added.or_else(|error| member.drop_out(error))?;
            }
            Ok((answer, members.iter().filter_map(Member::failure).collect()))
        };
        self.run_cancellable(pool, lane, work).await
    }

    fn pool_for(&self, has_cold: bool) -> &Pool {
        if has_cold { &self.tiers.search_pool } else { &self.search_pool }
    }

    async fn run_cancellable<T: Send + 'static>(
        &self,
        pool: &Pool,
        lane: Lane,
        work: impl FnOnce(&Cancel) -> Result<Partly<T>> + Send + 'static,
    ) -> Result<Reply<T>> {
        let cancel = Cancel::new();
        let _abandon = cancel.on_drop();
        Ok(self.searches.reply(pool.resume(lane, move || work(&cancel)).await??))
    }
}

/// A search of several indices takes the turns of the first.
fn lane_of(members: &[Member]) -> Lane {
    Lane::of(members.first().map(|member| member.id.index))
}

fn threads_for(members: &[Member], most: usize) -> u64 {
    match members {
        [_] => 1,
        _ => (members.iter().map(Member::docs).sum::<u64>() / DOCS_PER_THREAD).clamp(1, most as u64),
    }
}

/// Cuts the shards, in order, into at most `threads` groups of about as many documents each.
fn split(members: Vec<Member>, threads: usize) -> Vec<Vec<Member>> {
    let count = threads_for(&members, threads);
    if count == 1 {
        return vec![members];
    }
    let total: u64 = members.iter().map(Member::docs).sum();
    let mut groups: Vec<Vec<Member>> = (0..count).map(|_| Vec::new()).collect();
    let mut before = 0;
    for member in members {
        let docs = member.docs();
        groups[((before + docs / 2) * count / (total + 1)) as usize].push(member);
        before += docs;
    }
    groups.retain(|group| !group.is_empty());
    groups
}
