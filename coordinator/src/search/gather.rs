//! The two phases of a search or of a page of a scroll: reducing the nodes' answers as they come, then fetching.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use shoal_dsl::SearchSource;
use shoal_dsl::json::Object;
use shoal_model::{NodeId, Result, ShardId, StateVersion};
use shoal_reduce::aggs::Partials;
use shoal_reduce::suggest::Suggestions;
use shoal_reduce::{RankedHit, Slot, Summary, merge_hits};
use shoal_rpc::search::{ContextId, FetchRequest, Fetched, Profile, QueryResponse, Reply};

use super::failures::Shards;
use super::fan_out::watched;
use super::scroll_id::{Contexts, Part};
use crate::Coordinator;

/// Everything that a response says.
pub(super) struct Answer {
    pub source: Arc<SearchSource>,
    pub shards: Shards,
    pub results: Results,
    pub is_scroll: bool,
    pub scroll_id: Option<String>,
    pub shows_reduce_phases: bool,
}

#[derive(Default)]
pub(super) struct Results {
    pub summary: Summary,
    pub page: Page,
    pub aggregations: Option<Partials>,
    pub suggestions: Suggestions,
    pub profiles: BTreeMap<ShardId, Object>,
}

impl Results {
    fn add_profiles(&mut self, profiles: Vec<Profile>) {
        profiles
            .into_iter()
            .for_each(|profile| self.profiles.entry(profile.shard).or_default().extend(profile.sections));
    }
}

/// The fetched hits of each node, and how they interleave.
#[derive(Default)]
pub(super) struct Page {
    runs: Vec<Fetched>,
    /// For each hit, its run and its place there.
    order: Vec<(usize, usize)>,
}

impl Page {
    pub fn whole(run: Fetched) -> Self {
        Self { order: (0..run.spans.len()).map(|place| (0, place)).collect(), runs: vec![run] }
    }

    pub fn hits(&self) -> impl Iterator<Item = &[u8]> {
        self.order.iter().filter_map(|&(run, place)| self.runs.get(run)?.hit(place))
    }

    /// With a comma after each hit.
    pub fn bytes(&self) -> usize {
        self.runs.iter().map(|run| run.json.len()).sum::<usize>() + self.order.len()
    }
}

/// Where an answer came from.
pub(super) struct Origin {
    pub node: NodeId,
    pub shard_count: usize,
    /// Empty if only their number is known.
    pub shards: Vec<ShardId>,
    /// How long a fetch from there may take before the node is checked on.
    pub patience: Option<Duration>,
}

/// A node whose hits are yet to be fetched.
struct Holder {
    origin: Origin,
    context: ContextId,
    on_page: Vec<(Slot, u64)>,
}

pub(super) struct Gather<'a> {
    coordinator: &'a Coordinator,
    pub results: Results,
    /// Those that this request opened.
    pub contexts: Contexts,
    ranked: Vec<RankedHit>,
    holders: Vec<Holder>,
    holder_of: foldhash::HashMap<Slot, usize>,
}

impl<'a> Gather<'a> {
    pub fn new(coordinator: &'a Coordinator) -> Self {
        Self {
            coordinator,
            results: Results::default(),
            contexts: Contexts::new(coordinator.transport.clone()),
            ranked: Vec::new(),
            holders: Vec::new(),
            holder_of: foldhash::HashMap::default(),
        }
    }

    pub async fn absorb(&mut self, origin: Origin, response: QueryResponse, source: &Arc<SearchSource>) -> Result<()> {
        let QueryResponse { summary, hits, page, aggregations, suggestions, profiles, context, .. } = response;
        self.results.summary.merge(summary);
        self.results.suggestions.merge(suggestions)?;
        self.results.add_profiles(profiles);
        if let Some(mut run) = page {
            self.results.add_profiles(std::mem::take(&mut run.profiles));
            self.results.page = Page::whole(run);
        } else if let Some(context) = context {
            self.holder_of.extend(hits.iter().map(|hit| (hit.slot, self.holders.len())));
            self.holders.push(Holder { origin, context, on_page: Vec::new() });
            merge_hits(&mut self.ranked, hits, source)?;
        }
        self.results.aggregations = match (self.results.aggregations.take(), aggregations) {
            (Some(mut merged), Some(more)) => {
                let (bytes, source) = (more.weight(), source.clone());
                let merge = move || {
                    if let Some(aggregations) = &source.aggregations {
                        merged.merge(more, aggregations);
                    }
                    Ok(merged)
                };
                Some(self.coordinator.compute(bytes, merge).await?)
            }
            (either, or) => either.or(or),
        };
        Ok(())
    }

    /// Fetches the page from the nodes that rank in it. Unless `scrolling`, that ends their contexts.
    pub async fn fetch(&mut self, from: usize, scrolling: bool, shards: &mut Shards) {
        if self.ranked.len() <= from {
            return;
        }
        for hit in &self.ranked[from..] {
            let run = self.holder_of[&hit.slot];
            let on_page = &mut self.holders[run].on_page;
            self.results.page.order.push((run, on_page.len()));
            on_page.push((hit.slot, hit.seq_no));
        }
        let (coordinator, holders) = (self.coordinator, std::mem::take(&mut self.holders));
        let mut fetches = Vec::with_capacity(holders.len());
        fetches.extend(holders.iter().map(|holder| holder.fetch(coordinator)));
        let replies = join_all(fetches).await;
        for (Holder { origin, context, .. }, reply) in holders.into_iter().zip(replies) {
            let mut run = Fetched::default();
            match reply {
                Some(Ok(reply)) => {
                    shards.failed_on(origin.node, reply.failures);
                    run = reply.answer;
                    if !scrolling {
                        self.contexts.forget(|part: &Part| (part.node, part.context) == (origin.node, context));
                    }
                }
                Some(Err(error)) => shards.node_failed(origin.node, origin.shard_count, &origin.shards, error),
                None => {}
            }
            self.results.add_profiles(std::mem::take(&mut run.profiles));
            self.results.page.runs.push(run);
        }
    }
}

impl Holder {
    async fn fetch(&self, coordinator: &Coordinator) -> Option<Result<Reply<Fetched>>> {
        if self.on_page.is_empty() {
            return None;
        }
        let Origin { node, patience, .. } = self.origin;
        let request = FetchRequest { context: self.context, hits: self.on_page.clone() };
        let call = async { coordinator.transport.data(node)?.fetch(request).await };
        Some(watched(coordinator, node, StateVersion::default(), patience, call).await)
    }
}
