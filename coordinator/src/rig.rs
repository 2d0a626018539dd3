//! For tests: a coordinator on a real socket, with a master and a data node that only record and echo.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::Value;
use shoal_mapping::Mapping;
use shoal_model::{
    Alias, Assignment, Change, ClusterId, ClusterState, CopyState, Diff, Error, IndexId, IndexMeta, IndexSettings,
    Node, NodeId, PrimaryTerm, Result, Roles, SeqNo, ShardRouting, StateVersion,
};
use shoal_resources::Budget;
use shoal_rpc::documents::{
    Action, Document, DocumentService, GetRequest, Outcome, ShardWrites, ShardWritten, WriteRequest, Written,
};
use shoal_rpc::master::{Backlog, Task};
use shoal_rpc::parts::Part;
use shoal_rpc::sessions::{Follow, Joined, Position, Session};
use shoal_rpc::shards::{Copies, Maintain, OfShards, RecoveryReport, ShardService, ShardStats};
use shoal_rpc::wire::{Link, Remote, decode, encode};
use shoal_rpc::{ClusterView, InProcess, MemberConfig, Membership};
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinHandle;

use crate::{Coordinator, CoordinatorConfig};

pub const NODE: NodeId = NodeId([1; 16]);
pub const MAX_CONTENT_LENGTH: usize = 1 << 20;
/// The source of every document that the data node finds.
pub const SOURCE: &str = r#"{"a":1.50,"b":{"c":[],"no":["x\u0085",{"d":{},"e":[[1,2]]}]}}"#;

/// `aliases` maps each name to an [`Alias`] as JSON.
pub fn index(name: &str, settings: Value, aliases: Value) -> Arc<IndexMeta> {
    let settings = IndexSettings::from_json(&settings).unwrap();
    Arc::new(IndexMeta {
        id: IndexId::random(),
        name: name.into(),
        version: StateVersion(0),
        created_millis: 0,
        keys: settings.key_space().unwrap(),
        mapping: Mapping::empty(&settings).unwrap().to_stored().into(),
        settings: Arc::new(settings),
        mapping_version: 0,
        is_closed: false,
        succession: Default::default(),
        lineage: Default::default(),
        aliases: serde_json::from_value::<BTreeMap<Arc<str>, Alias>>(aliases).unwrap(),
    })
}

pub fn routing(state: CopyState) -> ShardRouting {
    ShardRouting {
        primary: Some(Assignment { state, ..Assignment::initializing(NODE, StateVersion(0)) }),
        ..ShardRouting::default()
    }
}

pub struct Peers {
    pub state: ClusterView,
    /// What each write request held.
    pub writes: Mutex<Vec<Vec<ShardWrites>>>,
    /// A get of the id `slow` waits for a permit.
    pub release: Semaphore,
    /// Has a clone for each get that is waiting.
    pub waiting: Arc<()>,
}

impl Peers {
    pub fn publish(&self, changes: Vec<Change>) -> StateVersion {
        let state = self.state.current();
        self.state.apply(&Diff { term: state.term, version: state.version.next(), changes }).version
    }

    fn create(&self, index: &Arc<IndexMeta>) -> StateVersion {
        let shards = index.shards().map(|shard| Change::PutShard(shard, routing(CopyState::Started)));
        self.publish([Change::PutIndex(index.clone())].into_iter().chain(shards).collect())
    }
}

struct FakeMaster(Arc<Peers>);

#[async_trait]
impl Link for FakeMaster {
    async fn call(&self, _: &'static str, method: &'static str, request: Bytes) -> Result<Bytes> {
        fn answer(value: impl serde::Serialize) -> Result<Bytes> {
            encode(&Ok::<_, Error>(value))
        }
        let view = &self.0.state;
        match method {
            "join" => {
                let (session, position) = (Session { node: NODE, number: 0 }, Position::of(&view.current()));
                answer(Some(Joined { session, master: NODE, position, interval: None }))
            }
            "attend" => std::future::pending().await,
            "follow" => {
                let applied = decode::<Follow>(&request)?.applied;
                let newer = view.wait_until(Duration::MAX, |state| Some(state.version) > applied).await;
                answer(Part::of_state(&newer.unwrap())?)
            }
            "submit" => {
                let Task::AutoCreate { name } = decode(&request)? else { return Err(Error::unsupported("this task")) };
                if name == "never" {
                    return Err(Error::index_not_found(&name));
                }
                answer(self.0.create(&index(&name, serde_json::json!({}), serde_json::json!({}))))
            }
            "acknowledge" => answer(()),
            "backlog" => answer(Backlog::default()),
            _ => Err(Error::unsupported(method)),
        }
    }
}

#[async_trait]
impl DocumentService for Peers {
    /// Refuses the source `bad`, and numbers the other writes from 0 in each shard.
    async fn write(&self, request: WriteRequest) -> Result<Vec<Result<ShardWritten>>> {
        let answer = |(action, seq_no): (&Action, u64)| {
            let (outcome, source) = match action {
                Action::Index(source) if source == "bad" => return Err(Error::parsing("bad")),
                Action::Index(_) => (Outcome::Created, None),
                Action::Update(update) => (Outcome::Noop, update.return_source.then_some(SOURCE.into())),
                Action::Delete | Action::Copy(_) => (Outcome::NotFound, None),
            };
            Ok(Written { outcome, version: 1, seq_no: SeqNo(seq_no), term: PrimaryTerm(1), source })
        };
        let answers = request.shards.iter().map(|shard| {
            let items = shard.writes.iter().map(|write| &write.action).zip(0..).map(answer).collect();
            Ok(ShardWritten { items, forced_refresh: false, copies: Copies { successful: 1, failures: Vec::new() } })
        });
        let answers = answers.collect();
        self.writes.lock().push(request.shards);
        Ok(answers)
    }

    /// Finds every id but `absent`, and panics at `panic`.
    async fn get(&self, request: GetRequest) -> Result<Vec<Result<Option<Document>>>> {
        assert!(request.items.iter().all(|get| get.id != "panic"), "asked to panic");
        if request.items.iter().any(|get| get.id == "slow") {
            let _waiting = self.waiting.clone();
            self.release.acquire().await.unwrap().forget();
        }
        let found = request.items.iter().map(|get| {
            let source = get.source.then_some(SOURCE.into());
            let fields = get.stored_fields.iter().map(|name| (name.clone(), "[1]".into())).collect();
            let document =
                Document { version: 2, seq_no: SeqNo(3), term: PrimaryTerm(1), routing: None, source, fields };
            Ok((get.id != "absent").then_some(document))
        });
        Ok(found.collect())
    }
}

#[async_trait]
impl ShardService for Peers {
    async fn maintain(&self, request: Maintain) -> Result<Vec<Result<Copies>>> {
        Ok(vec![Ok(Copies { successful: 1, failures: Vec::new() }); request.shards.len()])
    }

    async fn stats(&self, request: OfShards) -> Result<Vec<Result<ShardStats>>> {
        Ok(vec![Ok(ShardStats::default()); request.shards.len()])
    }

    async fn recoveries(&self, request: OfShards) -> Result<Vec<Result<RecoveryReport>>> {
        Ok(vec![Ok(RecoveryReport::default()); request.shards.len()])
    }
}

/// It holds nothing to search.
struct FakeData(Arc<Peers>);

#[async_trait]
impl Link for FakeData {
    async fn call(&self, service: &'static str, method: &'static str, request: Bytes) -> Result<Bytes> {
        match service {
            shoal_rpc::documents::SERVICE => shoal_rpc::documents::dispatch(&*self.0, method, request).await,
            shoal_rpc::shards::SERVICE => shoal_rpc::shards::dispatch(&*self.0, method, request).await,
            _ => Err(Error::unsupported(method)),
        }
    }
}

pub struct Rig {
    pub transport: Arc<InProcess>,
    pub peers: Arc<Peers>,
    pub budget: Budget,
    pub address: SocketAddr,
    pub stop: Option<oneshot::Sender<()>>,
    pub server: JoinHandle<()>,
    coordinator: Arc<Coordinator>,
    runtime: Runtime,
}

impl Rig {
    pub fn start() -> Self {
        let peers = Arc::new(Peers {
            state: ClusterView::new(Arc::new(ClusterState::empty(ClusterId::random()))),
            writes: Mutex::default(),
            release: Semaphore::new(0),
            waiting: Arc::default(),
        });
        let transport = Arc::new(InProcess::default());
        peers.publish(Vec::new());
        transport.serve_master(Arc::new(Remote(FakeMaster(peers.clone()))));
        transport.serve_data(NODE, Arc::new(Remote(FakeData(peers.clone()))));
        let budget = Budget::new(16 << 20);
        let roles = Roles { master: false, data: false, coordinator: true };
        let config = CoordinatorConfig {
            node: Node::new(NodeId::random(), "rig", roles),
            rest: Default::default(),
            cluster_name: "test".into(),
            publish_address: "127.0.0.1:9200".into(),
            max_content_length: MAX_CONTENT_LENGTH,
            budget: budget.clone(),
        };
        let runtime = Runtime::new().unwrap();
        let membership = Membership::new(MemberConfig { node: config.node.clone(), checks: None }, transport.clone());
        let joined = async {
            membership.spawn(None);
            membership.joined().await
        };
        runtime.block_on(joined).unwrap();
        let coordinator = Coordinator::new(config, transport.clone(), membership).unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let (stop, stopped) = oneshot::channel();
        let server = runtime.spawn(coordinator.clone().serve(listener, async { drop(stopped.await) }, Duration::ZERO));
        Self { transport, peers, budget, address, stop: Some(stop), server, coordinator, runtime }
    }

    /// An index whose shards are started.
    pub fn create(&self, name: &str, settings: Value, aliases: Value) -> Arc<IndexMeta> {
        let index = index(name, settings, aliases);
        self.catch_up(self.peers.create(&index));
        index
    }

    pub fn catch_up(&self, version: StateVersion) {
        self.runtime.block_on(self.coordinator.view.catch_up(version)).unwrap();
    }

    /// How often the coordinator looks an index up to answer a request, which must succeed.
    pub fn looks_for(&self, line: &str) -> usize {
        let state = self.coordinator.state();
        let before = state.looks();
        assert_eq!(self.ask(line, "").status, 200, "{line}");
        state.looks() - before
    }

    /// `line` is a method and a URL.
    pub fn ask(&self, line: &str, json: &str) -> Answer {
        self.ask_with(line, &["Content-Type: application/json"], json.as_bytes())
    }

    pub fn ask_with(&self, line: &str, headers: &[&str], body: &[u8]) -> Answer {
        Answer::read(self.send(line, headers, body))
    }

    pub fn send(&self, line: &str, headers: &[&str], body: &[u8]) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let framed = headers.contains("Content-Length") || headers.contains("Transfer-Encoding");
        let length = if framed { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
        let head = format!("{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}{length}\r\n");
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        stream
    }
}

pub struct Answer {
    pub status: u16,
    head: String,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut bytes = Vec::new();
        // A server that closes with part of a refused body unread resets the connection after its answer.
        let _ = stream.read_to_end(&mut bytes);
        let end = memchr::memmem::find(&bytes, b"\r\n\r\n").unwrap();
        let head = String::from_utf8(bytes[..end].to_vec()).unwrap();
        Self { status: head[9..12].parse().unwrap(), head, body: bytes[end + 4..].to_vec() }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// The status and the reason of a failed request.
    pub fn refusal(&self) -> (u16, String) {
        let error = &self.json()["error"];
        (self.status, error.get("reason").unwrap_or(error).as_str().unwrap_or_default().to_owned())
    }
}

/// Panics if `condition` stays false for half a minute.
pub fn eventually(condition: impl Fn() -> bool) {
    let held = (0..30_000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(1));
        condition()
    });
    assert!(held, "the condition never held");
}
