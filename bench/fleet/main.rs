//! Simulated data nodes in one process, for `bench/scale`. Each has its own gRPC session with the real master, and keeps
//! only the state's version and its own shards. A recovery takes no time.
//!
//! `shoal-fleet ETCD NODES INDICES SHARDS` first writes a cluster of that size to an empty etcd. It then takes one command
//! a line, and answers each with its counters:
//!
//! | Command | Effect |
//! |---|---|
//! | `join COUNT` | Starts new nodes. |
//! | `kill FIRST STEP` | Closes the connections of every STEPth node from FIRST. |
//! | `freeze FIRST STEP`, `thaw` | Makes them silent, and ends that. |
//! | `count` | None. |

mod node;
mod post;
mod seed;

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;
use shoal_etcd::Etcd;
use shoal_rpc::Services;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;

use crate::node::{INCARNATION, Shared, SimulatedNode, wiring};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Running {
    task: JoinHandle<()>,
    is_frozen: watch::Sender<bool>,
}

fn start(node: SimulatedNode) -> Running {
    let (is_frozen, frozen) = watch::channel(false);
    Running { task: tokio::spawn(node.run(frozen)), is_frozen }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, url, nodes, indices, shards] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: shoal-fleet ETCD NODES INDICES SHARDS".into());
    };
    // Every node gives this address, where a coordinator is told that there is nothing to ask.
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?.to_string();
    tokio::spawn(shoal_grpc::serve(listener, INCARNATION, Services::default(), wiring(), std::future::pending()));

    let etcd = Arc::new(Etcd::new(std::slice::from_ref(url), "shoal", None).await?);
    let shared = Arc::new(Shared::new(etcd.clone(), address));
    let seeded = seed::write(etcd, &shared, nodes.parse()?, indices.parse()?, shards.parse()?).await?;
    let mut running: Vec<_> = seeded.into_iter().map(start).collect();

    let (sender, mut lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    while let Some(line) = lines.recv().await {
        let mut words = line.split_whitespace();
        let (verb, numbers) = (words.next(), words.map(str::parse).collect::<Result<Vec<usize>, _>>()?);
        let every = |first, step| running.iter().skip(first).step_by(step);
        match (verb, &numbers[..]) {
            (Some("join"), &[count]) => {
                let numbers = running.len()..running.len() + count;
                running.extend(numbers.map(|number| start(SimulatedNode::new(number, &shared))));
            }
            (Some("kill"), &[first, step]) => every(first, step).for_each(|node| node.task.abort()),
            (Some("freeze"), &[first, step]) => every(first, step).for_each(|node| _ = node.is_frozen.send(true)),
            (Some("thaw"), []) => running.iter().for_each(|node| _ = node.is_frozen.send(false)),
            (Some("count"), []) => {}
            _ => return Err(format!("unknown command [{line}]").into()),
        }
        let counters = json!({
            "recoveries": shared.post.recoveries.load(Relaxed),
            "received_bytes": shared.received_bytes.load(Relaxed),
            "snapshots": shared.snapshots.load(Relaxed),
            "sessions": shared.sessions.load(Relaxed),
        });
        println!("{counters}");
    }
    Ok(())
}
