//! The cold tier on a data node.
//!
//! A primary uploads segments and has the master commit a manifest of them. Every copy then takes that up in place of
//! its own segments. Whatever may wait for the bucket runs on the pools here, so a slow bucket holds up no hot shard.

mod ahead;
mod holds;
mod publish;
mod revive;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use shoal_cold::{Cold, Home, Shelf, digest};
use shoal_model::cold::ColdPointer;
use shoal_model::{Error, ErrorKind, Result, ShardId, ShardRouting};
use shoal_resources::{Pool, PoolKind};
use shoal_segment::Stub;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

pub use self::ahead::{load_hits, rehearse};
use self::publish::Uploads;
use crate::{DataNode, Shard};

/// These threads mostly wait, so there are more of them than cores.
const WRITE_THREADS: usize = 16;
const AHEAD_THREADS: usize = 64;
const SHARDS_AT_ONCE: usize = 4;
const AHEAD_QUEUE: usize = 1000;
const LEAST_PAUSE: Duration = Duration::from_millis(100);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);

pub struct Tiers {
    pub cold: Option<Arc<Cold>>,
    pub search_pool: Pool,
    pub write_pool: Pool,
    /// Asks for what a request is about to need. Work that does not fit is simply not done.
    pub ahead_pool: Pool,
    /// Moves segments between the tiers.
    pub pool: Pool,
    /// The shards for which this node may need objects that their manifests do not name.
    watched: Mutex<BTreeSet<ShardId>>,
}

/// A copy's own part. It has a task only while there is something to do or to wait for.
#[derive(Default)]
pub struct Tending {
    /// The generation of the manifest that the copy has taken up, durably.
    generation: AtomicU64,
    /// Held while the copy's cold segments change.
    pub turn: tokio::sync::Mutex<Uploads>,
    task: Mutex<TaskState>,
    woken: Notify,
}

#[derive(Default)]
struct TaskState {
    is_running: bool,
    has_news: bool,
}

impl Tiers {
    pub fn new(cold: Option<Arc<Cold>>, cores: usize) -> Self {
        Self {
            cold,
            search_pool: Pool::of(PoolKind::SearchCold),
            write_pool: Pool::new("write_cold", WRITE_THREADS.max(cores), None),
            ahead_pool: Pool::new("read_ahead", AHEAD_THREADS, Some(AHEAD_QUEUE)),
            pool: Pool::background("tier", SHARDS_AT_ONCE),
            watched: Mutex::default(),
        }
    }

    fn cold(&self) -> Result<&Arc<Cold>> {
        self.cold.as_ref().ok_or_else(|| Error::new(ErrorKind::Repository, "this node has no [cold.url]"))
    }
}

impl Tending {
    /// Has a task that waits look again, as when its copy has closed.
    pub fn wake(&self) {
        self.woken.notify_one();
    }
}

impl Shard {
    /// Brings the copy's segments to the tiers that they belong in, in the background.
    pub fn tend(self: &Arc<Self>) {
        let mut task = self.tier.task.lock();
        task.has_news = true;
        if std::mem::replace(&mut task.is_running, true) {
            self.tier.wake();
        } else if let Some(node) = self.node.upgrade() {
            node.spawn(|node| node.keep_tending(self.clone()));
        }
    }

    /// After a write, or a change to the index.
    pub fn tend_if_cold(self: &Arc<Self>) {
        if self.index.current().meta.settings.wants_cold() && self.leading().is_some() {
            self.tend();
        }
    }

    /// Whether it has just the cold segments of the shard's manifest.
    pub fn has_segments_of(&self, routing: &ShardRouting) -> bool {
        digest(self.engine.cold_keys()) == routing.cold_pointer().map_or(0, |pointer| pointer.digest)
    }
}

impl DataNode {
    async fn keep_tending(self: Arc<Self>, shard: Arc<Shard>) {
        let mut retry_after = FIRST_RETRY;
        loop {
            shard.tier.task.lock().has_news = false;
            let wait = match self.tend_once(&shard).await {
                _ if shard.checked(shard.engine.check()).is_err() => return,
                Ok(wait) => wait,
                Err(error) => {
                    let (index, number) = (shard.meta(), shard.id.number);
                    tracing::warn!("[{}][{number}] is not yet in the tier that it should be: {error}", index.name);
                    shard.fail_if_corrupt(&error);
                    sleep(retry_after).await;
                    retry_after = (retry_after * 2).min(LONGEST_RETRY);
                    continue;
                }
            };
            retry_after = FIRST_RETRY;
            let goes_on = {
                let mut task = shard.tier.task.lock();
                task.is_running = task.has_news || wait.is_some();
                task.is_running
            };
            if !goes_on {
                return;
            }
            sleep(LEAST_PAUSE).await;
            let _ = timeout(wait.unwrap_or_default().saturating_sub(LEAST_PAUSE), shard.tier.woken.notified()).await;
        }
    }

    /// Returns when to look again, if nothing happens meanwhile.
    async fn tend_once(&self, shard: &Arc<Shard>) -> Result<Option<Duration>> {
        let mut uploads = shard.tier.turn.lock().await;
        let state = self.lifecycle.state(self);
        let Some(routing) = state.shard(shard.id).filter(|_| shard.is_started()) else { return Ok(None) };
        if let Some(pointer) = routing.cold_pointer().filter(|it| it.generation != shard.tier.generation.load(SeqCst)) {
            if !shard.has_segments_of(routing) {
                if shard.engine.committed() < pointer.operations {
                    return Ok(Some(LEAST_PAUSE));
                }
                let (shelf, shard, pointer) = (self.shelf(shard.id)?, shard.clone(), pointer.clone());
                self.tiers.pool.run(move || take_up(&shelf, &shard, &pointer)).await??;
            }
            self.settle_in(shard).await?;
            shard.tier.generation.store(pointer.generation, SeqCst);
        }
        match shard.primary() {
            Ok(primary) if primary.term == routing.term => self.lead(shard, &primary, &state, &mut uploads).await,
            _ => Ok(None),
        }
    }

    /// Lets go of the segments that have been replaced, in memory and on disk.
    async fn settle_in(&self, shard: &Arc<Shard>) -> Result<()> {
        if !shard.engine.stats().needs_flush {
            return Ok(());
        }
        self.upkeep.refresh(shard.clone()).await??;
        self.upkeep.flush(vec![shard.clone()]).await.into_iter().collect()
    }

    fn shelf(&self, shard: ShardId) -> Result<Shelf> {
        Ok(self.tiers.cold()?.shelf(Home { cluster: self.view.current().cluster, shard }))
    }
}

/// Blocks.
fn take_up(shelf: &Shelf, shard: &Shard, pointer: &ColdPointer) -> Result<()> {
    let own = shard.engine.latest();
    let at_hand = |key: &str| {
        let mut stubs = own.segments.iter().filter_map(|live| live.segment.stub());
        stubs.find(|stub| stub.key() == key).map(|stub| stub.bytes().clone())
    };
    let (manifest, stubs) = shelf.read(pointer, at_hand)?;
    drop(own);
    shard.engine.take_up(stubs.iter().map(Stub::bytes).cloned().collect(), manifest.through, false)
}
