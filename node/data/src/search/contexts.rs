//! What this node keeps open: scrolls, points in time, and searches between their query and their fetch.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use shoal_model::{ClusterState, Error, ErrorKind, Result, ShardId};
use shoal_resources::Lane;
use shoal_rpc::ClusterView;
use shoal_rpc::search::{ContextId, OpenPoint, PointReport, Release, ShardTarget};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use super::counters::Opened;
use super::member::{Member, Pinned};
use super::session::Session;

const MAX_SCROLLS: usize = 500;
const MAX_POINTS: usize = 300;
/// How long a fetch may take to come, while the coordinator waits for slower nodes.
const FETCH_KEEP_ALIVE: Duration = Duration::from_secs(5 * 60);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Shared {
    pub session: Arc<Mutex<Session>>,
    pub has_cold: bool,
    pub lane: Lane,
    /// Requests for one scroll wait here, and not in the pool.
    pub turn: Arc<tokio::sync::Mutex<()>>,
}

pub(super) struct Contexts {
    table: Arc<Mutex<Table>>,
    scrolls: Arc<Semaphore>,
    points: Arc<Semaphore>,
}

#[derive(Default)]
struct Table {
    open: BTreeMap<ContextId, Context>,
    /// The sweeper runs only while something is open.
    sweeping: bool,
}

struct Context {
    held: Held,
    shards: usize,
    renewed: Instant,
    keep_alive: Duration,
    _permit: Option<OwnedSemaphorePermit>,
}

enum Held {
    ForFetch(Shared),
    Scroll(Shared),
    Point { shards: BTreeMap<ShardId, Kept>, created_millis: i64 },
}

/// A shard of a point in time.
struct Kept {
    pinned: Arc<Pinned>,
    filter: Option<Arc<Value>>,
    _opened: Opened,
}

/// The right to keep one scroll open.
pub(super) struct ScrollPermit(Duration, OwnedSemaphorePermit);

impl Default for Contexts {
    fn default() -> Self {
        let (scrolls, points) = (Semaphore::new(MAX_SCROLLS).into(), Semaphore::new(MAX_POINTS).into());
        Self { table: Arc::default(), scrolls, points }
    }
}

impl Contexts {
    pub fn admit_scroll(&self, keep_alive: Duration) -> Result<ScrollPermit> {
        Ok(ScrollPermit(keep_alive, admit(&self.scrolls, "scroll", MAX_SCROLLS)?))
    }

    pub fn keep(&self, session: Session, scroll: Option<ScrollPermit>, view: &ClusterView) -> ContextId {
        let (id, shards) = (ContextId::random(), session.shards());
        let session = Shared {
            has_cold: session.has_cold(),
            lane: session.lane(),
            turn: Arc::default(),
            session: Arc::new(Mutex::new(session)),
        };
        let (held, keep_alive, _permit) = match scroll {
            Some(ScrollPermit(keep_alive, permit)) => (Held::Scroll(session), keep_alive, Some(permit)),
            None => (Held::ForFetch(session), FETCH_KEEP_ALIVE, None),
        };
        let mut table = self.table.lock();
        table.open.insert(id, Context { held, shards, renewed: Instant::now(), keep_alive, _permit });
        self.start_sweeping(&mut table, view);
        id
    }

    /// Keeps those of `members` that are pinned.
    pub fn keep_point(&self, point: &OpenPoint, members: &[Member], view: &ClusterView) -> Result<()> {
        let mut table = self.table.lock();
        let context = match table.open.entry(point.id) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Context {
                held: Held::Point { shards: BTreeMap::new(), created_millis: point.created_millis },
                shards: 0,
                renewed: Instant::now(),
                keep_alive: point.keep_alive,
                _permit: Some(admit(&self.points, "Point In Time", MAX_POINTS)?),
            }),
        };
        let Held::Point { shards, .. } = &mut context.held else { return Err(missing(point.id)) };
        for member in members {
            let Ok(pinned) = member.pinned.clone() else { continue };
            let _opened = Opened::new(&pinned.shard, |stats| &mut stats.points);
            shards.insert(member.id, Kept { pinned, filter: member.filter.clone(), _opened });
        }
        context.shards = shards.len();
        self.start_sweeping(&mut table, view);
        Ok(())
    }

    fn start_sweeping(&self, table: &mut Table, view: &ClusterView) {
        if !std::mem::replace(&mut table.sweeping, true) {
            tokio::spawn(sweep(Arc::downgrade(&self.table), view.clone()));
        }
    }

    /// The shards as a point in time has them. Each use renews it, and none shortens it.
    pub fn at_point(
        &self,
        id: ContextId,
        targets: Vec<ShardTarget>,
        keep_alive: Option<Duration>,
    ) -> Result<Vec<Member>> {
        let mut table = self.table.lock();
        let Some(context) = table.open.get_mut(&id) else { return Err(missing(id)) };
        let Held::Point { shards, .. } = &context.held else { return Err(missing(id)) };
        (context.renewed, context.keep_alive) =
            (Instant::now(), context.keep_alive.max(keep_alive.unwrap_or_default()));
        let member = |target: ShardTarget| match shards.get(&target.shard) {
            Some(kept) => Member::new(ShardTarget { filter: kept.filter.clone(), ..target }, Ok(kept.pinned.clone())),
            None => Member::new(target, Err(missing(id))),
        };
        Ok(targets.into_iter().map(member).collect())
    }

    pub fn points(&self) -> Vec<PointReport> {
        let report = |(&id, context): (&ContextId, &Context)| {
            let &Held::Point { ref shards, created_millis } = &context.held else { return None };
            let shards = shards.keys().copied().collect();
            Some(PointReport { id, shards, created_millis, keep_alive: context.keep_alive })
        };
        self.table.lock().open.iter().filter_map(report).collect()
    }

    pub fn renew_scroll(&self, id: ContextId, asked: Option<Duration>) -> Result<Shared> {
        let mut table = self.table.lock();
        let Some(Context { held: Held::Scroll(session), renewed, keep_alive, .. }) = table.open.get_mut(&id) else {
            return Err(missing(id));
        };
        (*renewed, *keep_alive) = (Instant::now(), asked.unwrap_or(*keep_alive));
        Ok(session.clone())
    }

    /// Closes the context, unless it is a scroll's.
    pub fn for_fetch(&self, id: ContextId) -> Result<Shared> {
        let mut table = self.table.lock();
        match table.open.get(&id).map(|context| &context.held) {
            Some(Held::Scroll(session)) => Ok(session.clone()),
            Some(Held::ForFetch(session)) => {
                let session = session.clone();
                table.open.remove(&id);
                Ok(session)
            }
            Some(Held::Point { .. }) | None => Err(missing(id)),
        }
    }

    pub fn release(&self, which: Release) -> usize {
        // Dropping a snapshot may unmap files, so that happens outside the lock.
        let closed: Vec<Context> = match (which, &mut self.table.lock().open) {
            (Release::These(ids), open) => ids.iter().filter_map(|id| open.remove(id)).collect(),
            (Release::AllScrolls, open) => {
                open.extract_if(.., |_, it| matches!(it.held, Held::Scroll(_))).map(|(_, it)| it).collect()
            }
        };
        closed.iter().map(|context| context.shards).sum()
    }
}

impl Context {
    /// Lets go of the shards of deleted indices on the way.
    fn is_over(&mut self, now: Instant, state: &ClusterState) -> bool {
        let has_expired = now.saturating_duration_since(self.renewed) >= self.keep_alive;
        match &mut self.held {
            // A session that a request is using is not idle, whatever its clock says.
            Held::ForFetch(Shared { session, .. }) | Held::Scroll(Shared { session, .. }) => {
                session.try_lock().is_some_and(|mut session| has_expired || !session.drop_deleted(state))
            }
            Held::Point { shards, .. } => {
                has_expired || shards.is_empty() || shards.keys().any(|shard| state.index(shard.index).is_none())
            }
        }
    }
}

async fn sweep(table: Weak<Mutex<Table>>, view: ClusterView) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(table) = table.upgrade() else { return };
        let mut table = table.lock();
        let (now, state) = (Instant::now(), view.current());
        let closed: Vec<_> = table.open.extract_if(.., |_, context| context.is_over(now, &state)).collect();
        table.sweeping = !table.open.is_empty();
        let goes_on = table.sweeping;
        drop(table);
        drop(closed);
        if !goes_on {
            return;
        }
    }
}

fn admit(places: &Arc<Semaphore>, kind: &str, most: usize) -> Result<OwnedSemaphorePermit> {
    places.clone().try_acquire_owned().map_err(|_| {
        let reason = format!("Trying to create too many {kind} contexts. Must be less than or equal to: [{most}].");
        Error::new(ErrorKind::Rejected, reason)
    })
}

fn missing(id: ContextId) -> Error {
    Error::new(ErrorKind::SearchContextMissing, format!("No search context found for id [{}]", id.0))
}
