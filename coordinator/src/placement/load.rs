//! What this coordinator has seen of each data node: how quickly it answers, and whether it answers at all.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use shoal_model::{Error, ErrorKind, NodeId, Result, StateVersion};
use shoal_rpc::Transport;
use tokio::time::{Instant, sleep, timeout};

use crate::Coordinator;

/// How long a call runs before its node is first probed. The pauses then double.
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A probe waits in no queue, so a node that is merely busy answers it well within this.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
/// What was observed fades, so that a node which was slow is tried again.
const HALF_LIFE: Duration = Duration::from_secs(1);
const WEIGHT_OF_NEWEST: f64 = 0.3;
/// Differences in latency that are small beside this are noise, and leave the choice to the queues.
const BASE_MICROS: f64 = 500.0;

#[derive(Default)]
pub(super) struct Loads(pub Mutex<BTreeMap<NodeId, Load>>);

#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub suspected: bool,
    /// This coordinator's searches that are running there.
    outstanding: u32,
    latency_micros: f64,
    /// The other searches that the node had when it last answered.
    queue: u32,
    observed: Option<Instant>,
}

impl Load {
    /// What one more shard would wait there, after `assigned` others of the same search.
    pub fn cost(&self, assigned: usize, now: Instant) -> u64 {
        let fade = self.fade(now);
        let ahead = f64::from(self.outstanding) + f64::from(self.queue) * fade + assigned as f64;
        ((BASE_MICROS + self.latency_micros * fade) * (1.0 + ahead)) as u64
    }

    fn fade(&self, now: Instant) -> f64 {
        self.observed.map_or(0.0, |then| (-(now - then).div_duration_f64(HALF_LIFE)).exp2())
    }

    pub fn observe(&mut self, latency: Duration, queue: u32, now: Instant) {
        let kept = (1.0 - WEIGHT_OF_NEWEST) * self.fade(now);
        self.latency_micros = kept * self.latency_micros + (1.0 - kept) * latency.as_micros() as f64;
        (self.queue, self.observed) = (queue, Some(now));
    }
}

/// A search that is running on a node.
pub(crate) struct Outstanding<'a> {
    loads: &'a Loads,
    node: NodeId,
    started: Instant,
}

impl Outstanding<'_> {
    pub fn answered(self, queue: u32) {
        let now = Instant::now();
        self.loads.0.lock().entry(self.node).or_default().observe(now - self.started, queue, now);
    }
}

impl Drop for Outstanding<'_> {
    fn drop(&mut self) {
        if let Some(load) = self.loads.0.lock().get_mut(&self.node) {
            load.outstanding = load.outstanding.saturating_sub(1);
        }
    }
}

impl Coordinator {
    pub(crate) fn count_outstanding(&self, node: NodeId) -> Outstanding<'_> {
        let loads = &*self.chooser.loads;
        loads.0.lock().entry(node).or_default().outstanding += 1;
        Outstanding { loads, node, started: Instant::now() }
    }

    /// The outcome of a call, or `NodeNotConnected` once its node is frozen or stuck behind `version`. A call that is
    /// merely slow goes on: sending it elsewhere too would double the load when there is least room for that.
    pub(crate) async fn unless_stalled<T>(
        &self,
        node: NodeId,
        version: StateVersion,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let stalled = async {
            let mut pause = FIRST_PAUSE;
            sleep(pause).await;
            while is_ready(&*self.transport, node, version).await {
                pause = LONGEST_PAUSE.min(pause * 2);
                sleep(pause).await;
            }
        };
        tokio::select! {
            biased;
            outcome = call => outcome,
            () = stalled => {
                self.suspect(node);
                Err(Error::new(ErrorKind::NodeNotConnected, format!("node [{node}] is not responding")))
            }
        }
    }

    /// Makes a node the last choice, until it answers a probe with a current state.
    pub(crate) fn suspect(&self, node: NodeId) {
        if std::mem::replace(&mut self.chooser.loads.0.lock().entry(node).or_default().suspected, true) {
            return;
        }
        let (loads, transport, view) = (Arc::downgrade(&self.chooser.loads), self.transport.clone(), self.view.clone());
        tokio::spawn(async move {
            while loads.strong_count() > 0 && view.current().node(node).is_some() {
                let version = view.current().version;
                sleep(FIRST_PAUSE).await;
                if is_ready(&*transport, node, version).await {
                    break;
                }
            }
            loads.upgrade().map(|loads| loads.0.lock().remove(&node))
        });
    }
}

async fn is_ready(transport: &dyn Transport, node: NodeId, version: StateVersion) -> bool {
    let probe = async { transport.data(node)?.probe(()).await };
    matches!(timeout(PROBE_TIMEOUT, probe).await, Ok(Ok(applied)) if applied >= version)
}
