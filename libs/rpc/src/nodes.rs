//! What a node of any role says about itself.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shoal_model::{Error, ErrorKind, NodeId, Result};
use shoal_resources::vitals::{self, ThreadTime, Vitals};

use crate::wire::service;

service! {
    pub trait NodeService {
        fn condition(()) -> Condition;
        /// What each thread uses during this long, the busiest first.
        fn threads(Duration) -> Vec<ThreadTime>;
        /// Carries out the query's order, and reports the tasks that it applied to.
        fn tasks(TaskQuery) -> Vec<TaskReport>;
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Condition {
    pub vitals: Vitals,
    pub traffic: Traffic<u64>,
    /// The sections of `_nodes/stats` that only a coordinator has, by name.
    pub sections: Map<String, Value>,
    /// How often a coordinator has answered each route.
    pub routes: BTreeMap<String, u64>,
    pub started_millis: i64,
}

/// Between this process and other nodes. A call and its answer are a message each.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Traffic<T> {
    pub open_inbound: T,
    pub opened_outbound: T,
    pub received: T,
    pub received_bytes: T,
    pub sent: T,
    pub sent_bytes: T,
}

pub static TRAFFIC: Traffic<AtomicU64> = Traffic {
    open_inbound: AtomicU64::new(0),
    opened_outbound: AtomicU64::new(0),
    received: AtomicU64::new(0),
    received_bytes: AtomicU64::new(0),
    sent: AtomicU64::new(0),
    sent_bytes: AtomicU64::new(0),
};

impl Traffic<AtomicU64> {
    pub(crate) fn count_received(&self, message: &[u8]) {
        self.received.fetch_add(1, Relaxed);
        self.received_bytes.fetch_add(message.len() as u64, Relaxed);
    }

    pub(crate) fn count_sent(&self, message: &[u8]) {
        self.sent.fetch_add(1, Relaxed);
        self.sent_bytes.fetch_add(message.len() as u64, Relaxed);
    }

    fn read(&self) -> Traffic<u64> {
        Traffic {
            open_inbound: self.open_inbound.load(Relaxed),
            opened_outbound: self.opened_outbound.load(Relaxed),
            received: self.received.load(Relaxed),
            received_bytes: self.received_bytes.load(Relaxed),
            sent: self.sent.load(Relaxed),
            sent_bytes: self.sent_bytes.load(Relaxed),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TaskId {
    pub node: NodeId,
    pub number: u64,
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.node, self.number)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskQuery {
    pub number: Option<u64>,
    /// Patterns. With none, every action is meant.
    pub actions: Vec<String>,
    pub parent: Option<TaskId>,
    /// If given, only the tasks of this caller are meant.
    #[serde(default)]
    pub owner: Option<String>,
    pub order: TaskOrder,
    /// Whether descriptions and progress are wanted.
    pub is_detailed: bool,
    /// How long the tasks may take to end, if the answer is to wait for that.
    pub wait: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum TaskOrder {
    #[default]
    Report,
    Cancel,
    /// To so many documents a second, or to no limit.
    Rethrottle(Option<f64>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskReport {
    pub id: TaskId,
    pub action: String,
    pub parent: Option<TaskId>,
    pub opaque_id: Option<String>,
    pub started_millis: i64,
    pub running_time: Duration,
    pub is_cancellable: bool,
    pub cancelled_millis: Option<i64>,
    pub details: Option<TaskDetails>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskDetails {
    pub description: String,
    pub status: Option<Value>,
    /// What its request holds of the memory budget.
    pub memory_bytes: u64,
    /// How often a thread has taken it up, and whether one has it now.
    pub turns: u64,
    pub is_on_a_thread: bool,
}

/// What the process alone can tell, which is all that a master or a data node has to say: they run no tasks.
pub struct ThisProcess;

#[async_trait]
impl NodeService for ThisProcess {
    async fn condition(&self, (): ()) -> Result<Condition> {
        Ok(Condition { vitals: blocking(vitals::measure).await?, traffic: TRAFFIC.read(), ..Condition::default() })
    }

    async fn threads(&self, interval: Duration) -> Result<Vec<ThreadTime>> {
        let read = async || blocking(vitals::threads).await?.ok_or_else(|| Error::unsupported("[hot_threads] here"));
        let before: HashMap<_, _> = read().await?.into_iter().map(|thread| (thread.id, thread.cpu_time)).collect();
        tokio::time::sleep(interval).await;
        let mut threads = read().await?;
        for thread in &mut threads {
            thread.cpu_time = thread.cpu_time.saturating_sub(before.get(&thread.id).copied().unwrap_or_default());
        }
        threads.sort_by_key(|thread| std::cmp::Reverse(thread.cpu_time));
        Ok(threads)
    }

    async fn tasks(&self, _: TaskQuery) -> Result<Vec<TaskReport>> {
        Ok(Vec::new())
    }
}

async fn blocking<T: Send + 'static>(read: fn() -> T) -> Result<T> {
    tokio::task::spawn_blocking(read).await.map_err(|error| Error::new(ErrorKind::IllegalState, error.to_string()))
}
