//! Sorting a batch's writes into shards.

use std::sync::Arc;

use bytestring::ByteString;
use foldhash::HashMap;
use shoal_model::{Access, ClusterState, Error, Expect, IndexMeta, Result, ShardId};
use shoal_rpc::documents::Write;
use shoal_source::FetchSource;

use super::authorize::destination_of;
use super::batch::{Name, Operation, Verb};
use crate::resolve::Single;

/// What one name of a batch stands for.
pub(super) struct Destination {
    pub name: Arc<str>,
    /// The error is shared by every write that it refuses.
    pub target: Result<Single, Arc<Error>>,
    is_alias: bool,
    operations: usize,
}

impl Destination {
    /// `refusal` is why the index could not be created.
    pub fn resolve(state: &ClusterState, name: Name, refusal: Option<Error>) -> Self {
        let target = refusal.map_or_else(|| destination_of(state, &name.text), Err);
        let target = target.and_then(|target| target.index.check_block(Access::Write).map(|()| target));
        Self {
            is_alias: state.is_alias(&name.text),
            name: name.text,
            target: target.map_err(Arc::new),
            operations: name.operations,
        }
    }
}

/// What is remembered of a write, to answer for it.
pub(super) struct Ticket {
    pub verb: Verb,
    pub destination: usize,
    pub id: ByteString,
    pub routing: Option<ByteString>,
    pub fetch: Option<Arc<FetchSource>>,
    pub fate: Fate,
}

pub(super) enum Fate {
    Sent { parcel: usize, place: usize },
    Refused(Arc<Error>),
    Dropped,
}

/// The writes to one shard, in request order whatever names they came under.
pub(super) struct Parcel {
    pub index: Arc<IndexMeta>,
    pub shard: ShardId,
    pub writes: Arc<Vec<Write>>,
}

pub(super) fn route(
    destinations: &[Destination],
    operations: Vec<Operation>,
    mut fresh_ids: impl Iterator<Item = ByteString>,
) -> (Vec<Ticket>, Vec<Parcel>) {
    let mut sorter = Sorter::default();
    let mut tickets = Vec::with_capacity(operations.len());
    for Operation { verb, name, id, mut routing, expect, require_alias, action, fetch, is_dropped, .. } in operations {
        let destination = &destinations[name];
        let id = id.or_else(|| fresh_ids.next()).unwrap_or_default();
        let fate = match (&destination.target, action) {
            (_, Err(error)) => Fate::Refused(error.into()),
            _ if is_dropped => Fate::Dropped,
            _ if require_alias && !destination.is_alias => Fate::Refused(not_an_alias(&destination.name).into()),
            (Err(error), _) => Fate::Refused(error.clone()),
            (Ok(target), Ok(action)) => {
                match check_stream(&destination.name, &target.index, verb, expect, routing.is_some())
                    .and_then(|()| target.alias_routing(routing.as_deref()))
                {
                    Ok(imposed) => {
                        routing = imposed.cloned().or(routing);
                        let write = Write { id: id.clone(), routing: routing.clone(), expect, action };
                        let (parcel, place) = sorter.add(&target.index, write, destination.operations);
                        Fate::Sent { parcel, place }
                    }
                    Err(error) => Fate::Refused(error.into()),
                }
            }
        };
        tickets.push(Ticket { verb, destination: name, id, routing, fetch, fate });
    }
    (tickets, sorter.finish())
}

/// A data stream takes only new documents, and its indices only changes to those that they have.
fn check_stream(name: &str, index: &IndexMeta, verb: Verb, expect: Expect, is_routed: bool) -> Result<()> {
    let Some(stream) = index.stream() else { return Ok(()) };
    let instead = |what: &str| {
        format!(
            "index request with {what} targeting backing indices is disallowed, target corresponding data stream [{stream}] instead"
        )
    };
    Err(Error::illegal_argument(match (*name == **stream, verb) {
        (true, Verb::Create) if is_routed => format!(
            "index request targeting data stream [{stream}] specifies a custom routing. target the backing indices \
             directly or remove the custom routing."
        ),
        (true, Verb::Create) | (false, Verb::Update | Verb::Delete) => return Ok(()),
        (true, _) => "only write ops with an op_type of create are allowed in data streams".into(),
        (false, Verb::Create) => instead("op_type=create"),
        (false, Verb::Index) if matches!(expect, Expect::Operation(..)) => return Ok(()),
        (false, Verb::Index) => instead("op_type=index and no if_primary_term and if_seq_no set"),
    }))
}

fn not_an_alias(name: &str) -> Error {
    not_found_and(name, &format!("[require_alias] request flag is [true] and [{name}] is not an alias"))
}

#[derive(Default)]
pub(super) struct Sorter {
    parcels: Vec<(Arc<IndexMeta>, ShardId, Vec<Write>)>,
    places: HashMap<ShardId, usize>,
}

impl Sorter {
    /// `expected` is how many writes the whole index is likely to get. Returns the write's parcel, and its place there.
    pub fn add(&mut self, index: &Arc<IndexMeta>, write: Write, expected: usize) -> (usize, usize) {
        let shard = index.shard(index.keys.shard_of(&write.id, write.routing.as_deref()));
        let parcel = *self.places.entry(shard).or_insert_with(|| {
            let share = expected.div_ceil(index.keys.shards as usize);
            let writes = Vec::with_capacity(expected.min(share + share / 4));
            self.parcels.push((index.clone(), shard, writes));
            self.parcels.len() - 1
        });
        let (_, _, writes) = &mut self.parcels[parcel];
        writes.push(write);
        (parcel, writes.len() - 1)
    }

    pub fn finish(self) -> Vec<Parcel> {
        let parcel = |(index, shard, writes)| Parcel { index, shard, writes: Arc::new(writes) };
        self.parcels.into_iter().map(parcel).collect()
    }
}

/// A missing index, and why this write will not create it.
fn not_found_and(name: &str, why: &str) -> Error {
    let reason = format!("no such index [{name}] and {why}");
    Error::new(shoal_model::ErrorKind::IndexNotFound, reason).with("index", name).with("index_uuid", "_na_")
}
