//! Getting each shard's writes to its primary: waiting for one, and trying again when it has moved or gone silent.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use shoal_model::settings::ActiveShards;
use shoal_model::units::format_time;
use shoal_model::{ClusterState, Error, ErrorKind, LeftoverState, NodeId, Result, ShardRouting};
use shoal_rpc::documents::{ShardWrites, ShardWritten, WriteRequest};
use shoal_rpc::one_each;
use tokio::time::Instant;

use super::open_requests::OpenRequest;
use super::route::Parcel;
use super::send::WriteOptions;
use crate::Coordinator;

/// A node that knows better has a newer state, so a retry waits for one, but no longer than this.
const RETRY_AFTER: Duration = Duration::from_millis(100);

/// Parcels that travel together, by their places.
#[derive(Clone, Default)]
struct Flight<'a> {
    parcels: Vec<usize>,
    /// An earlier attempt that may have been applied. Later ones keep its id.
    in_doubt: Option<Arc<OpenRequest<'a>>>,
}

#[derive(Default)]
struct Landing<'a> {
    answered: Vec<(usize, Result<ShardWritten>)>,
    again: Vec<Flight<'a>>,
}

struct Delivery<'a> {
    coordinator: &'a Coordinator,
    parcels: &'a [Parcel],
    options: WriteOptions,
    began: Instant,
}

/// The result of each parcel, in order. A shard that is not ready holds up none that is.
pub(super) async fn deliver(
    coordinator: &Coordinator,
    parcels: &[Parcel],
    options: WriteOptions,
) -> Vec<Result<ShardWritten>> {
    let delivery = Delivery { coordinator, parcels, options, began: Instant::now() };
    let (mut answered, mut in_air) = (Vec::with_capacity(parcels.len()), FuturesUnordered::new());
    let mut waiting = vec![Flight { parcels: (0..parcels.len()).collect(), in_doubt: None }];
    loop {
        let state = coordinator.state();
        let legs = waiting.into_iter().flat_map(|flight| delivery.split(&state, flight));
        in_air.extend(legs.map(|(node, flight)| delivery.fly(state.clone(), node, flight)));
        let Some(landing) = in_air.next().await else { break };
        answered.extend(landing.answered);
        waiting = landing.again;
    }
    answered.sort_unstable_by_key(|(place, _)| *place);
    answered.into_iter().map(|(_, result)| result).collect()
}

impl<'a> Delivery<'a> {
    /// By the node that is ready for them, if any is.
    fn split(&self, state: &ClusterState, flight: Flight<'a>) -> BTreeMap<Option<NodeId>, Flight<'a>> {
        let mut legs = BTreeMap::new();
        for place in flight.parcels {
            let empty = || Flight { parcels: Vec::new(), in_doubt: flight.in_doubt.clone() };
            legs.entry(self.ready_node(state, place, &flight.in_doubt)).or_insert_with(empty).parcels.push(place);
        }
        legs
    }

    async fn fly(&self, state: Arc<ClusterState>, node: Option<NodeId>, flight: Flight<'a>) -> Landing<'a> {
        match node {
            Some(node) => self.send(&state, node, flight).await,
            None => self.wait(flight).await,
        }
    }

    async fn wait(&self, flight: Flight<'a>) -> Landing<'a> {
        let is_hopeless = |state: &ClusterState, place: usize| {
            let shard = self.parcels[place].shard;
            let has_retired = flight.in_doubt.is_none() && state.index(shard.index).is_some_and(|it| it.is_retired());
            has_retired || state.shard(shard).is_none_or(is_damaged)
        };
        let has_news = |state: &ClusterState| {
            flight
                .parcels
                .iter()
                .any(|&it| is_hopeless(state, it) || self.ready_node(state, it, &flight.in_doubt).is_some())
        };
        let news = self.coordinator.view.wait_until(self.time_left(&flight), has_news).await;
        let (is_late, state) = (news.is_err(), news.unwrap_or_else(|state| state));
        let (over, parcels): (Vec<_>, _) = flight.parcels.iter().partition(|&&it| is_late || is_hopeless(&state, it));
        let answered =
            over.into_iter().map(|place| (place, Err(flight.verdict(self.unavailable(&state, place))))).collect();
        Landing { answered, again: vec![Flight { parcels, ..flight }] }
    }

    async fn send(&self, state: &ClusterState, node: NodeId, flight: Flight<'a>) -> Landing<'a> {
        let open = flight.in_doubt.clone().unwrap_or_else(|| Arc::new(self.coordinator.open_requests.open()));
        let parcels = || flight.parcels.iter().map(|&place| &self.parcels[place]);
        let request = WriteRequest {
            attempt: open.attempt(flight.in_doubt.is_some()),
            state: parcels().map(|parcel| state.version_of(parcel.shard)).max().unwrap_or_default(),
            refresh: self.options.refresh,
            shards: parcels().map(|it| ShardWrites { shard: it.shard, writes: it.writes.clone() }).collect(),
        };
        let answer = match self.coordinator.transport.data(node) {
            Ok(service) => service.write(request).await,
            Err(unsent) => Err(Error::new(ErrorKind::NotPrimary, unsent.to_string())),
        };

        let (mut landing, mut refused) = (Landing::default(), Flight::default());
        let mut in_doubt = Flight { parcels: Vec::new(), in_doubt: Some(open) };
        for (&place, answer) in flight.parcels.iter().zip(one_each(answer, flight.parcels.len())) {
            let next = match answer.as_ref().map_err(Error::kind) {
                Ok(_) | Err(ErrorKind::IndexNotFound) => None,
                Err(ErrorKind::NodeNotConnected | ErrorKind::OutcomeUnknown) => Some(&mut in_doubt),
                Err(_) if flight.in_doubt.is_some() => Some(&mut in_doubt),
                Err(ErrorKind::NotPrimary) => Some(&mut refused),
                Err(_) => None,
            };
            match next {
                Some(next) if !self.time_left(next).is_zero() => next.parcels.push(place),
                Some(next) => landing.answered.push((place, answer.map_err(|error| next.verdict(error)))),
                None => landing.answered.push((place, answer)),
            }
        }
        landing.again.extend([refused, in_doubt].into_iter().filter(|flight| !flight.parcels.is_empty()));
        if !landing.again.is_empty() {
            drop(self.coordinator.view.wait_until(RETRY_AFTER, |now| now.version != state.version).await);
        }
        landing
    }

    fn time_left(&self, flight: &Flight<'_>) -> Duration {
        let window = flight.in_doubt.as_ref().map(|open| open.retry_until.saturating_duration_since(Instant::now()));
        self.options.timeout.saturating_sub(self.began.elapsed()).min(window.unwrap_or(Duration::MAX))
    }

    /// A write that may have been applied needs only an answer, however few copies are left.
    fn ready_node(
        &self,
        state: &ClusterState,
        place: usize,
        in_doubt: &Option<Arc<OpenRequest<'_>>>,
    ) -> Option<NodeId> {
        let (_, have, needed) = self.copies(state, place);
        let primary = state.shard(self.parcels[place].shard).and_then(ShardRouting::active_primary);
        primary.filter(|_| have >= needed || in_doubt.is_some())
    }

    /// What was asked for, how many copies of the shard are active, and how many must be.
    fn copies(&self, state: &ClusterState, place: usize) -> (ActiveShards, u32, u32) {
        let parcel = &self.parcels[place];
        let settings = &state.index(parcel.index.id).unwrap_or(&parcel.index).settings;
        let asked = self.options.active_shards.unwrap_or(settings.wait_for_active_shards);
        let have = state.shard(parcel.shard).map_or(0, |routing| routing.active_copies().count() as u32);
        (asked, have, asked.required(settings.number_of_replicas))
    }

    fn unavailable(&self, state: &ClusterState, place: usize) -> Error {
        let (index, shard) = (&self.parcels[place].index.name, self.parcels[place].shard);
        let Some(routing) = state.shard(shard) else { return Error::index_not_found(index) };
        if let Some(retired) = state.index(shard.index).filter(|index| index.is_retired()) {
            return retired.superseded();
        }
        let timeout = format_time(self.options.timeout);
        let why = match (&routing.failure, routing.active_primary()) {
            (Some(failure), None) => format!("primary shard is not active: {failure}"),
            (None, None) => format!("primary shard is not active Timeout: [{timeout}]"),
            (_, Some(_)) => {
                let (asked, have, needed) = self.copies(state, place);
                let asked = if asked == ActiveShards::All { "ALL".to_owned() } else { needed.to_string() };
                format!(
                    "Not enough active copies to meet shard count of [{asked}] (have {have}, needed {needed}). \
                     Timeout: [{timeout}]"
                )
            }
        };
        Error::new(ErrorKind::UnavailableShards, format!("[{index}][{}] {why}", shard.number))
    }
}

/// No primary will come without somebody's help.
fn is_damaged(routing: &ShardRouting) -> bool {
    let mut leftovers = routing.leftovers.iter().map(|leftover| leftover.state).peekable();
    routing.primary.is_none() && leftovers.peek().is_some() && leftovers.all(|state| state == LeftoverState::Damaged)
}

impl Flight<'_> {
    /// What the client is told when `error` is the last word.
    fn verdict(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::IndexNotFound => error,
            _ if self.in_doubt.is_some() => {
                let reason = "the outcome of the write is unknown: it may or may not have been applied";
                Error::new(ErrorKind::OutcomeUnknown, reason).caused_by(error)
            }
            ErrorKind::NotPrimary => Error::new(ErrorKind::UnavailableShards, error.to_string()),
            _ => error,
        }
    }
}
