//! Concurrent writes, compare-and-sets and searches, and what must hold after them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};

use super::rig::Cluster;
use crate::harness::{Client, Feed, eventually, lines};

pub const INDEX: &str = "work";
const PAUSE: Duration = Duration::from_millis(20);

/// What one client has been told.
#[derive(Default)]
struct Account {
    /// The tokens of documents that were acknowledged, or seen by a search.
    must_exist: BTreeSet<String>,
    /// The values that acknowledged compare-and-sets wrote.
    counted: Vec<u64>,
    counts_in_doubt: u64,
    /// The versions that acknowledged updates made.
    updated: Vec<u64>,
    updates_in_doubt: u64,
    failures: Vec<String>,
}

type Step = fn(&mut Account, &Client, &str);
const STEPS: [Step; 4] = [Account::insert, Account::count, Account::update, Account::search];

pub struct Workload {
    is_over: Arc<AtomicBool>,
    clients: Vec<(JoinHandle<Account>, Arc<AtomicU64>)>,
    follower: Option<JoinHandle<Feed>>,
}

impl Workload {
    /// Each coordinator gets one client of each kind.
    pub fn start(cluster: &Cluster, replicas: u32) -> Self {
        cluster.create(INDEX, 3, replicas);
        for id in ["counter", "updated"] {
            cluster.send(&format!("PUT /{INDEX}/_doc/{id}"), json!({"token": id, "value": 0})).has_status(201);
        }
        let (is_over, mut clients) = (Arc::new(AtomicBool::new(false)), Vec::new());
        for (url, step) in cluster.coordinators.iter().flat_map(|node| STEPS.map(|step| (node.url.clone(), step))) {
            let (is_over, successes, name) = (is_over.clone(), Arc::new(AtomicU64::new(0)), clients.len());
            let counted = successes.clone();
            let work = move || {
                let (client, mut account) = (Client::new(url), Account::default());
                for number in (0u64..).take_while(|_| !is_over.load(Relaxed)) {
                    let failures = account.failures.len();
                    step(&mut account, &client, &format!("c{name}n{number}"));
                    counted.fetch_add(u64::from(account.failures.len() == failures), Relaxed);
                    thread::sleep(PAUSE);
                }
                account
            };
            clients.push((thread::spawn(work), successes));
        }
        let (client, is_followed_enough) = (Client::new(cluster.url.clone()), is_over.clone());
        let follow = move || {
            let mut feed = Feed::new(INDEX, "timeout=1s");
            while !is_followed_enough.load(Relaxed) {
                feed.try_page(&client);
                thread::sleep(10 * PAUSE);
            }
            feed
        };
        Self { is_over, clients, follower: Some(thread::spawn(follow)) }
    }

    /// Waits until every client has had several more requests answered.
    pub fn progress(&self) {
        let goals: Vec<_> = self.clients.iter().map(|(_, successes)| successes.load(Relaxed) + 5).collect();
        for ((client, successes), goal) in self.clients.iter().zip(goals) {
            eventually("a client gets on", || (successes.load(Relaxed) >= goal || client.is_finished()).then_some(()));
        }
    }

    /// Checks the promises, and returns the requests that failed.
    pub fn finish(mut self, cluster: &Cluster, replicas: usize) -> Vec<String> {
        self.is_over.store(true, Relaxed);
        let accounts: Vec<_> = self.clients.drain(..).map(|(client, _)| client.join().unwrap()).collect();
        cluster.settle();
        cluster.call(&format!("POST /{INDEX}/_refresh")).ok(json!({"_shards": {"failed": 0}}));
        let documents = identical_copies(cluster, replicas);

        let mut feed = self.follower.take().unwrap().join().unwrap();
        feed.drain(cluster);
        let state = |(id, it): (&String, &Value)| (id.clone(), it["_version"].clone(), it["_source"].clone());
        assert!(
            feed.documents.iter().map(state).eq(documents.iter().map(state)),
            "the change feed tells another story"
        );
        let tokens: BTreeSet<_> = documents.values().map(|hit| hit["_source"]["token"].as_str().unwrap()).collect();
        assert_eq!(tokens.len(), documents.len(), "a document was indexed twice");
        let promised = accounts.iter().flat_map(|account| &account.must_exist);
        let lost: Vec<_> = promised.filter(|token| !tokens.contains(token.as_str())).collect();
        assert!(lost.is_empty(), "lost {lost:?}");

        let last = |id: &str| documents[id]["_version"].as_u64().unwrap() - 1;
        assert_eq!(documents["counter"]["_source"]["value"], last("counter"), "two increments read the same value");
        applied_once(accounts.iter().map(|it| (&it.counted, it.counts_in_doubt)), last("counter"));
        applied_once(accounts.iter().map(|it| (&it.updated, it.updates_in_doubt)), last("updated"));
        println!("{} documents, {} increments, {} updates", documents.len(), last("counter"), last("updated"));
        accounts.into_iter().flat_map(|account| account.failures).collect()
    }
}

impl Drop for Workload {
    fn drop(&mut self) {
        self.is_over.store(true, Relaxed);
    }
}

/// Each acknowledged write has a place of its own, and only writes in doubt can fill the others.
fn applied_once<'a>(accounts: impl Iterator<Item = (&'a Vec<u64>, u64)>, last: u64) {
    let (mut places, mut in_doubt) = (BTreeSet::new(), 0);
    for (acknowledged, unanswered) in accounts {
        in_doubt += unanswered;
        acknowledged.iter().for_each(|place| assert!(places.insert(*place) && *place <= last, "{place} was undone"));
    }
    assert!(!places.is_empty() && last <= places.len() as u64 + in_doubt, "{last} applied of {}", places.len());
}

/// Every document by its id, once each copy of each shard is found to hold the same.
fn identical_copies(cluster: &Cluster, replicas: usize) -> BTreeMap<String, Value> {
    let rows = cluster.call(&format!("GET /_cat/shards/{INDEX}?format=json")).json;
    let mut shards: BTreeMap<&str, Vec<BTreeMap<String, Value>>> = BTreeMap::new();
    for row in rows.as_array().unwrap() {
        let (shard, node) = (row["shard"].as_str().unwrap(), row["node"].as_str().unwrap());
        let search = format!("POST /{INDEX}/_search?preference=_shards:{shard}%7C_only_nodes:{node}");
        let found = cluster.send(&search, json!({"size": 10_000_000, "version": true, "seq_no_primary_term": true}));
        let found = found.ok(json!({"_shards": {"successful": 1}}));
        let documents = found.hits().iter().map(|hit| (hit["_id"].as_str().unwrap().to_owned(), hit.clone()));
        shards.entry(shard).or_default().push(documents.collect());
    }
    for (shard, copies) in &shards {
        assert_eq!(copies.len(), replicas + 1);
        let mut ids = copies.iter().flat_map(BTreeMap::keys);
        let differing = ids.find(|id| copies.iter().any(|copy| copy.get(*id) != copies[0].get(*id)));
        let views = differing.map(|id| copies.iter().map(|copy| copy.get(id)).collect::<Vec<_>>());
        assert_eq!(views, None, "the copies of shard {shard} differ");
    }
    shards.into_values().flat_map(|mut copies| copies.remove(0)).collect()
}

impl Account {
    /// Any answer but one of `expected` is a failure. A client's mistake or a bug is never excused.
    fn ask(&mut self, client: &Client, line: &str, body: impl ToString, expected: &[u16]) -> Option<(u16, Value)> {
        match client.try_send(line, body) {
            Ok(reply) if expected.contains(&reply.status) => return Some((reply.status, reply.json)),
            Ok(reply) => {
                assert!([429, 503].contains(&reply.status), "{line}: {}", reply.text());
                self.failures.push(format!("{line}: {}", reply.text()));
            }
            Err(error) => self.failures.push(format!("{line}: {error}")),
        }
        None
    }

    /// With ids that Shoal makes up, so that a retry which is applied twice shows as two documents.
    fn insert(&mut self, client: &Client, token: &str) {
        let tokens: Vec<_> = (0..4).map(|item| format!("{token}i{item}")).collect();
        let body = lines(tokens.iter().flat_map(|token| [json!({"index": {}}), json!({"token": token})]));
        let Some((_, answer)) = self.ask(client, &format!("POST /{INDEX}/_bulk?timeout=20s"), body, &[200]) else {
            return;
        };
        for (token, item) in tokens.into_iter().zip(answer["items"].as_array().unwrap()) {
            match item["index"]["status"].as_u64() {
                Some(201) => drop(self.must_exist.insert(token)),
                Some(429 | 503) => self.failures.push(item.to_string()),
                _ => panic!("{item}"),
            }
        }
    }

    fn count(&mut self, client: &Client, _: &str) {
        let get = format!("GET /{INDEX}/_doc/counter?preference=_primary");
        let Some((_, read)) = self.ask(client, &get, "", &[200]) else { return };
        let value = read["_source"]["value"].as_u64().unwrap();
        assert!(self.counted.last().is_none_or(|own| *own <= value), "the primary went back to {value}");
        let guard = format!("if_seq_no={}&if_primary_term={}", read["_seq_no"], read["_primary_term"]);
        let put = format!("PUT /{INDEX}/_doc/counter?{guard}&timeout=20s");
        match self.ask(client, &put, json!({"token": "counter", "value": value + 1}), &[200, 409]) {
            Some((200, _)) => self.counted.push(value + 1),
            Some(_) => {}
            None => self.counts_in_doubt += 1,
        }
    }

    fn update(&mut self, client: &Client, token: &str) {
        let line = format!("POST /{INDEX}/_update/updated?retry_on_conflict=10&timeout=20s");
        match self.ask(client, &line, json!({"doc": {"last": token}, "detect_noop": false}), &[200, 409]) {
            Some((200, answer)) => self.updated.push(answer["_version"].as_u64().unwrap() - 1),
            Some(_) => {}
            None => self.updates_in_doubt += 1,
        }
    }

    /// The newest documents are those that a rollback would take.
    fn search(&mut self, client: &Client, _: &str) {
        let body = json!({"size": 30, "sort": [{"_seq_no": "desc"}]});
        let Some((_, found)) = self.ask(client, &format!("POST /{INDEX}/_search"), body, &[200]) else { return };
        if found["_shards"]["successful"] != found["_shards"]["total"] {
            self.failures.push(format!("a partial search: {}", found["_shards"]));
        }
        let hits = found["hits"]["hits"].as_array().unwrap();
        self.must_exist.extend(hits.iter().map(|hit| hit["_source"]["token"].as_str().unwrap().to_owned()));
    }
}
