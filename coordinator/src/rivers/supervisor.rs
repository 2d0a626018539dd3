//! Running the drivers of the rivers that fall to this coordinator.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use shoal_model::{ClusterState, Expected, Node, NodeId, StateVersion};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::driver::Driver;
use super::metrics::METRICS;
use super::progress::{Live, Progress};
use super::record::{RIVERS, River};
use crate::Coordinator;

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Supervisor {
    is_stopping: watch::Sender<bool>,
    task: JoinHandle<()>,
}

impl Supervisor {
    pub fn start(coordinator: Arc<Coordinator>) -> Self {
        let (is_stopping, stop) = watch::channel(false);
        Self { is_stopping, task: tokio::spawn(supervise(coordinator, stop)) }
    }

    /// Lets each driver settle its batch and save its progress, which takes a bounded time.
    pub async fn stop(self) {
        self.is_stopping.send_replace(true);
        drop(self.task.await);
    }
}

pub(super) fn coordinators(state: &ClusterState) -> Vec<Arc<Node>> {
    state.nodes().filter(|node| node.roles.coordinator).cloned().collect()
}

/// Rivers spread over the coordinators, and only its own move when one comes or goes.
pub(super) fn driver_of(coordinators: &[Arc<Node>], river: u64) -> Option<NodeId> {
    coordinators.iter().map(|node| node.id).max_by_key(|node| xxh3_64_with_seed(&node.0, river))
}

struct Started {
    version: StateVersion,
    live: Arc<Live>,
    is_stopping: watch::Sender<bool>,
}

async fn supervise(coordinator: Arc<Coordinator>, mut stop: watch::Receiver<bool>) {
    let (mut tasks, mut started) = (JoinSet::new(), HashMap::<tokio::task::Id, Started>::new());
    loop {
        let state = coordinator.state();
        let mut due = due_here(&coordinator, &state);
        for driver in started.values() {
            // Its successor starts once it has ended.
            if due.remove(&driver.live.river.name).is_none_or(|(_, version)| version != driver.version) {
                driver.is_stopping.send_replace(true);
            }
        }
        for (river, version) in due.into_values() {
            let progress = Mutex::new(Progress::of(&state, &river.name).unwrap_or_default());
            let (live, (is_stopping, stop)) = (Arc::new(Live { river, progress }), watch::channel(false));
            let drive = Driver::drive(coordinator.clone(), live.clone(), Expected::Version(version), stop);
            let task = tasks.spawn(while_in_touch(coordinator.clone(), drive));
            started.insert(task.id(), Started { version, live, is_stopping });
        }
        METRICS.survey(started.values().map(|driver| &*driver.live));
        let versions = |state: &ClusterState| Vec::from_iter(state.records(RIVERS, "").map(|(_, it)| it.version));
        let seen = versions(&state);
        tokio::select! {
            biased;
            () = stop.wait_for(|is_stopping| *is_stopping).map(drop) => break,
            Some(ended) = tasks.join_next_with_id() => {
                let has_panicked = ended.is_err();
                started.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
                if has_panicked {
                    tokio::time::sleep(LOOK_EVERY).await;
                }
            }
            _ = coordinator.view.wait_until(LOOK_EVERY, |now| versions(now) != seen) => {}
        }
    }
    started.values().for_each(|driver| _ = driver.is_stopping.send_replace(true));
    while tasks.join_next().await.is_some() {}
}

fn due_here(coordinator: &Coordinator, state: &ClusterState) -> HashMap<String, (River, StateVersion)> {
    if state.records(RIVERS, "").next().is_none() || !coordinator.membership.is_current() {
        return HashMap::new();
    }
    let (nodes, here) = (coordinators(state), coordinator.membership.node().id);
    let rivers = state.records(RIVERS, "").filter_map(|(_, it)| Some((it.parse::<River>().ok()?, it.version)));
    let due = rivers.filter(|(river, _)| river.has_driver() && driver_of(&nodes, river.id) == Some(here));
    due.map(|(river, version)| (river.name.clone(), (river, version))).collect()
}

/// Looks before every step, so a process that was frozen, and has a successor by now, sends nothing as it wakes.
async fn while_in_touch(coordinator: Arc<Coordinator>, work: impl Future<Output = ()>) {
    let mut work = pin!(work);
    poll_fn(|context| if coordinator.membership.is_current() { work.as_mut().poll(context) } else { Poll::Ready(()) })
        .await;
}
