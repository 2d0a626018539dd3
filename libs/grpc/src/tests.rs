use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use shoal_model::{Error, ErrorKind, Result};
use shoal_rpc::Services;
use shoal_rpc::master::{MasterService, Task};
use shoal_rpc::wire::{Link, Remote, decode, encode};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;

use crate::{GrpcLink, Wiring, serve};

const INCARNATION: u64 = 7;
const WIRING: Wiring = Wiring { patience: Duration::from_secs(60), tls: None };

/// Refuses each task with its name. Any other call waits for ever, and hands out a way to see it dropped.
struct Echo(mpsc::UnboundedSender<mpsc::Sender<()>>);

#[async_trait]
impl Link for Echo {
    async fn call(&self, _: &'static str, method: &'static str, request: Bytes) -> Result<Bytes> {
        if method == "submit" {
            return encode(&Err::<(), _>(Error::illegal_argument(decode::<Task>(&request)?.source())));
        }
        let (witness, _held) = mpsc::channel(1);
        self.0.send(witness).unwrap();
        pending().await
    }
}

/// Dropping the runtime is a crash.
fn start(address: &str) -> (Runtime, String, mpsc::UnboundedReceiver<mpsc::Sender<()>>) {
    let (runtime, (echo, calls)) = (Runtime::new().unwrap(), mpsc::unbounded_channel());
    let listener = runtime.block_on(TcpListener::bind(address)).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let services = Services { master: Some(Arc::new(Remote(Echo(echo)))), ..Services::default() };
    runtime.spawn(serve(listener, INCARNATION, services, WIRING, pending()));
    (runtime, address, calls)
}

fn client(address: &str, incarnation: u64) -> (Runtime, Arc<Remote<GrpcLink>>) {
    (Runtime::new().unwrap(), Arc::new(Remote(GrpcLink::new(address, incarnation, WIRING))))
}

fn echo(runtime: &Runtime, remote: &Remote<GrpcLink>, name: &str) -> Error {
    runtime.block_on(remote.submit(Task::AutoCreate { name: name.to_owned() })).unwrap_err()
}

#[test]
fn a_message_larger_than_every_window_goes_there_and_back() {
    let (_server, address, _) = start("127.0.0.1:0");
    let ((runtime, remote), name) = (client(&address, INCARNATION), "n".repeat(20 << 20));
    assert!(echo(&runtime, &remote, &name) == Error::illegal_argument(format!("auto create [{name}]")));
}

#[test]
fn a_call_for_another_process_or_an_unknown_method_is_refused() {
    let (_server, address, _) = start("127.0.0.1:0");
    let (runtime, stale) = client(&address, INCARNATION + 1);
    assert!(echo(&runtime, &stale, "a").reason().ends_with("another process has its address"));
    let (runtime, remote) = client(&address, INCARNATION);
    let answer = runtime.block_on(remote.0.call(shoal_rpc::master::SERVICE, "later", Bytes::new())).unwrap();
    assert!(decode::<Result<()>>(&answer).unwrap().unwrap_err().reason().contains("later] is not supported"));
}

#[test]
fn each_side_sees_the_other_go_and_the_link_connects_again() {
    let (server, address, mut calls) = start("127.0.0.1:0");
    let mut wait_on = |runtime: &Runtime, remote: Arc<Remote<GrpcLink>>| {
        (runtime.spawn(async move { remote.backlog(()).await }), calls.blocking_recv().unwrap())
    };
    let (runtime, remote) = client(&address, INCARNATION);
    let (cancelled, witness) = wait_on(&runtime, remote.clone());
    cancelled.abort();
    runtime.block_on(witness.closed());

    let (crashing, its_remote) = client(&address, INCARNATION);
    let (_, witness) = wait_on(&crashing, its_remote);
    drop(crashing);
    runtime.block_on(witness.closed());

    let (orphan, _) = wait_on(&runtime, remote.clone());
    drop(server);
    assert_eq!(runtime.block_on(orphan).unwrap().unwrap_err().kind(), ErrorKind::NodeNotConnected);
    assert_eq!(echo(&runtime, &remote, "a").kind(), ErrorKind::NodeNotConnected);
    let _restarted = start(&address);
    assert_eq!(echo(&runtime, &remote, "a").kind(), ErrorKind::IllegalArgument);
}
