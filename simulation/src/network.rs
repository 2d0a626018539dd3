//! Links that behave as TCP does at its worst: calls are delayed and so reordered, a connection breaks with a request or
//! its answer on the way, and a partition is silent until it heals or a keep-alive gives up.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use shoal_model::{Error, ErrorKind, Node, Result};
use shoal_rpc::wire::Link;
use shoal_rpc::{Candidate, Dialer};
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};

use crate::world::{Host, Life, World, elapsed, roll};

const KEEP_ALIVE: Duration = Duration::from_secs(12);

#[derive(Default)]
pub struct Network {
    /// From and to. Nothing passes that way.
    pub cuts: watch::Sender<BTreeSet<(Host, Host)>>,
    /// How many messages in a thousand meet trouble.
    pub trouble: Mutex<u64>,
    trace: Mutex<DefaultHasher>,
}

fn broken() -> Error {
    Error::new(ErrorKind::NodeNotConnected, "the connection broke")
}

impl Network {
    pub fn trace(&self) -> u64 {
        self.trace.lock().finish()
    }

    fn has_trouble(&self) -> bool {
        roll(1000) < *self.trouble.lock()
    }

    /// Returns once a message has arrived.
    pub async fn travel(&self, from: Host, to: Host) -> Result<()> {
        sleep(Duration::from_millis(if self.has_trouble() { roll(1500) } else { roll(4) })).await;
        let mut cuts = self.cuts.subscribe();
        timeout(KEEP_ALIVE, cuts.wait_for(|cuts| !cuts.contains(&(from, to))))
            .await
            .map_err(|_| broken())?
            .map(drop)
            .unwrap();
        if self.has_trouble() { Err(broken()) } else { Ok(()) }
    }

    /// Completes once the hosts have been unable to converse for as long as a keep-alive waits.
    async fn severed(&self, one: Host, other: Host) {
        let is_cut = |cuts: &BTreeSet<_>| cuts.contains(&(one, other)) || cuts.contains(&(other, one));
        let mut cuts = self.cuts.subscribe();
        while cuts.wait_for(is_cut).await.is_ok() && timeout(KEEP_ALIVE, cuts.wait_for(|it| !is_cut(it))).await.is_ok()
        {
        }
    }
}

/// One process's way out.
#[derive(Clone)]
pub struct Port {
    pub world: Weak<World>,
    pub life: Life,
}

impl Port {
    pub fn world(&self) -> Result<Arc<World>> {
        self.world.upgrade().filter(|_| self.life.is_alive()).ok_or_else(broken)
    }
}

#[async_trait]
impl Dialer for Port {
    type Link = Wire;

    fn dial(&self, node: &Node) -> Wire {
        Wire { from: self.clone(), to: Host::of(node.id), incarnation: node.incarnation }
    }

    async fn find_master(&self) -> Result<Candidate> {
        self.ask_etcd(|etcd| etcd.candidate()).await?
    }
}

pub struct Wire {
    from: Port,
    to: Host,
    incarnation: u64,
}

#[async_trait]
impl Link for Wire {
    async fn call(&self, service: &'static str, method: &'static str, request: Bytes) -> Result<Bytes> {
        let (world, from, to, incarnation) = (self.from.world()?, self.from.life.clone(), self.to, self.incarnation);
        (elapsed(), from.host, to, method).hash(&mut *world.network.trace.lock());
        if method == "replicate" {
            world.is_replicating.notify_waiters();
        }
        let (reply, answer) = oneshot::channel();
        // The caller may give up long before its request arrives.
        let is_abandoned = world.network.has_trouble();
        let far_end = world.clone();
        tokio::spawn(async move {
            let (world, network, mut reply) = (&far_end, &far_end.network, reply);
            sleep(Duration::from_millis(if is_abandoned { roll(3000) } else { 0 })).await;
            let served = async {
                network.travel(from.host, to).await?;
                let process = world.process(to).filter(|it| it.node.incarnation == incarnation).ok_or_else(broken)?;
                let hung_up = async {
                    tokio::select! { biased; () = reply.closed() => {}, () = from.ended() => {} }
                    drop(network.travel(from.host, to).await);
                };
                tokio::select! {
                    biased;
                    () = process.life.ended() => Err(broken()),
                    answer = crate::flaws::dispatch(world, from.host, &process, service, method, request) => answer,
                    () = hung_up => Err(broken()),
                    () = network.severed(from.host, to) => Err(broken()),
                }
            };
            let answer = served.await;
            let answer = network.travel(to, from.host).await.and(answer);
            drop(reply.send(answer));
        });
        if is_abandoned {
            return Err(broken());
        }
        let answer = answer.await.map_err(|_| broken())?;
        self.from.world().and(answer)
    }
}
