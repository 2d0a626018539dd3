//! A search whose shards have been queried: its ranking, and the snapshots that the ranking points into.

use std::collections::HashMap;

use shoal_model::{ClusterState, Error, ErrorKind, Result};
use shoal_reduce::{RankedHit, Slot, SortValue, Summary};
use shoal_resources::{Cancel, Lane, Reservation};
use shoal_rpc::search::{Fetched, QueryResponse, ShardFailure};

use super::job::Job;
use super::member::Member;
use super::query::{Found, Results};
use super::{fetch, scroll};

/// An answer, and the shards that had no part in it.
pub(super) type Partly<T> = (T, Vec<ShardFailure>);

pub(super) struct Session {
    job: Job,
    /// In slot order.
    members: Vec<Member>,
    ranked: Vec<RankedHit>,
    summary: Summary,
    held: Option<Reservation>,
}

impl Session {
    /// The answer to a query, and the session if a later request will need it.
    pub fn open(job: Job, found: Found, alone: bool, cancel: &Cancel) -> Result<(Partly<QueryResponse>, Option<Self>)> {
        let Found { members, mut failures, profiles, results: Results { hits, summary, aggregations, suggestions } } =
            found;
        // The time limit is for the query alone.
        let job = Job { deadline: None, ..job };
        let mut session = Self { job, members, ranked: hits, summary, held: None };
        let (response, late_failures) = session.offer(alone, cancel)?;
        failures.extend(late_failures);
        // The coordinator has been told of these, and counts them out of the scroll.
        session.members.retain(|member| member.pinned.is_ok());
        let needed = if session.job.scroll { session.shards() > 0 } else { !alone && !session.ranked.is_empty() };
        Ok(((QueryResponse { aggregations, suggestions, profiles, ..response }, failures), needed.then_some(session)))
    }

    pub fn has_cold(&self) -> bool {
        self.members.iter().any(Member::has_cold)
    }

    pub fn lane(&self) -> Lane {
        super::lane_of(&self.members)
    }

    pub fn shards(&self) -> usize {
        self.members.len()
    }

    pub fn next_page(&mut self, state: &ClusterState, alone: bool, cancel: &Cancel) -> Result<Partly<QueryResponse>> {
        self.drop_deleted(state);
        let (response, failures) = self.offer(alone, cancel)?;
        Ok((QueryResponse { source: Some(self.job.source.clone()), ..response }, failures))
    }

    /// A scroll moves past the hits that are fetched.
    pub fn fetch(&mut self, wanted: &[(Slot, u64)], cancel: &Cancel) -> Result<Partly<Fetched>> {
        // Two requests for one scroll can interleave, so that a hit which was offered is gone.
        let places: HashMap<(Slot, u64), usize> = wanted.iter().copied().zip(0..).collect();
        let place_of = |hit: &RankedHit| places.get(&(hit.slot, hit.seq_no)).copied();
        let hits = self.ranked.iter().filter_map(|hit| Some((place_of(hit)?, hit))).collect();
        let fetched = fetch::page(&self.job, &mut self.members, hits, wanted.len(), cancel)?;
        self.ranked.retain(|hit| place_of(hit).is_none());
        Ok(fetched)
    }

    /// Lets go of the shards whose indices are gone, and says whether any shard is left.
    pub fn drop_deleted(&mut self, state: &ClusterState) -> bool {
        for member in self.members.iter_mut().filter(|member| state.index(member.id.index).is_none()) {
            if let Ok(pinned) = &member.pinned {
                let reason = format!("No search context found: the index [{}] was deleted", pinned.view.index.name);
                member.let_go(Error::new(ErrorKind::SearchContextMissing, reason));
            }
        }
        self.members.iter().any(|member| member.pinned.is_ok())
    }

    fn offer(&mut self, alone: bool, cancel: &Cancel) -> Result<Partly<QueryResponse>> {
        if self.job.scroll {
            scroll::fill(&self.job, &mut self.members, &mut self.ranked, cancel)?;
        }
        if self.job.scroll || !alone {
            self.charge()?;
        }
        let mut response = QueryResponse { summary: self.summary, ..QueryResponse::default() };
        if alone {
            let page = self.ranked.get(self.job.source.from..).unwrap_or_default();
            let hits = page.iter().enumerate().collect();
            response.page = Some(fetch::page(&self.job, &mut self.members, hits, page.len(), cancel)?.0);
            self.ranked.clear();
        } else {
            response.hits = self.ranked.clone();
        }
        Ok((response, self.members.iter().filter_map(Member::failure).collect()))
    }

    /// Brings the reservation into line with the hits that are kept between requests.
    fn charge(&mut self) -> Result<()> {
        let waiting: usize = self.members.iter().map(|member| member.cursor.waiting_bytes()).sum();
        let bytes = waiting + self.ranked.iter().map(hit_bytes).sum::<usize>() + size_of_val(&self.members[..]);
        let held = match &mut self.held {
            Some(held) => held,
            none => none.insert(self.job.budget.try_reserve(0, "<search_context>")?),
        };
        held.shrink(held.bytes().saturating_sub(bytes));
        held.grow(bytes - held.bytes())
    }
}

pub(super) fn hit_bytes(hit: &RankedHit) -> usize {
    let text = |value: &SortValue| if let SortValue::Bytes(bytes) = value { bytes.len() } else { 0 };
    size_of::<RankedHit>() + size_of_val(&hit.sort[..]) + hit.sort.iter().map(text).sum::<usize>()
}
