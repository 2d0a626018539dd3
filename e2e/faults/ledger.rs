//! A writer that keeps account of what the server has acknowledged, and holds the server to it.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::harness::{Client, lines};

const WORDS: [&str; 8] = ["cod", "herring", "reef", "tide", "kelp", "trawl", "brine", "shoal"];

/// A document's source and version, or `None` if it does not exist.
type Document = Option<(Value, u64)>;

/// The only writer of its ids, so it knows what each must hold.
pub struct Ledger {
    index: &'static str,
    prefix: String,
    ids: usize,
    rng: Rng,
    acknowledged: BTreeMap<String, Document>,
    /// The sources that unanswered writes would leave. Each may or may not have been applied.
    in_doubt: BTreeMap<String, Option<Value>>,
    pub acknowledged_writes: usize,
}

struct Write {
    action: &'static str,
    id: String,
    body: Option<Value>,
    leaves: Option<Value>,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Acknowledged,
    /// Some of the writes got a 429.
    Refused,
    Unanswered,
}

impl Ledger {
    pub fn new(index: &'static str, ids: usize, seed: u64) -> Self {
        let (acknowledged, in_doubt, rng) = (BTreeMap::new(), BTreeMap::new(), Rng::with_seed(seed));
        Self { index, prefix: format!("w{seed}"), ids, rng, acknowledged, in_doubt, acknowledged_writes: 0 }
    }

    /// Sends one random request: a bulk, or a single index, update or delete.
    pub fn write(&mut self, client: &Client) -> Outcome {
        let size = if self.rng.bool() { 1 } else { self.rng.usize(2..30) };
        let writes: Vec<_> = self.rng.choose_multiple(0..self.ids, size).into_iter().map(|id| self.plan(id)).collect();
        let Some(answers) = self.send(client, &writes) else {
            self.in_doubt.extend(writes.into_iter().map(|write| (write.id, write.leaves)));
            return Outcome::Unanswered;
        };
        assert_eq!(answers.len(), writes.len());
        let mut outcome = Outcome::Acknowledged;
        for (write, (status, answer)) in writes.into_iter().zip(answers) {
            if status == 429 {
                outcome = Outcome::Refused;
            } else {
                self.acknowledge(write, status, &answer);
            }
        }
        outcome
    }

    fn plan(&mut self, number: usize) -> Write {
        let id = format!("{}-{number}", self.prefix);
        let stamp = self.rng.u32(..);
        match (self.rng.u8(..10), self.source(&id).cloned()) {
            (0..2, _) => Write { action: "delete", id, body: None, leaves: None },
            (2..5, Some(mut source)) => {
                source["updated"] = stamp.into();
                Write { action: "update", id, body: Some(json!({"doc": {"updated": stamp}})), leaves: Some(source) }
            }
            _ => {
                let words: Vec<_> = (0..self.rng.usize(1..40)).map(|_| WORDS[self.rng.usize(..WORDS.len())]).collect();
                // A field that is new now and then, so that mapping changes are under way too.
                let source =
                    json!({"writer": self.prefix, "text": words.join(" "), format!("f{}", stamp % 150): stamp});
                Write { action: "index", id, body: Some(source.clone()), leaves: Some(source) }
            }
        }
    }

    fn source(&self, id: &str) -> Option<&Value> {
        self.acknowledged.get(id)?.as_ref().map(|(source, _)| source)
    }

    /// The status and the body of each write's answer.
    fn send(&self, client: &Client, writes: &[Write]) -> Option<Vec<(u16, Value)>> {
        let index = self.index;
        if let [Write { action, id, body, .. }] = writes {
            let line = match *action {
                "delete" => format!("DELETE /{index}/_doc/{id}"),
                "update" => format!("POST /{index}/_update/{id}"),
                _ => format!("PUT /{index}/_doc/{id}"),
            };
            let reply = client.try_send(&line, lines(body.clone())).ok()?;
            return Some(vec![(reply.status, reply.json)]);
        }
        let items =
            writes.iter().flat_map(|write| [Some(json!({write.action: {"_id": write.id}})), write.body.clone()]);
        let reply = client.try_send(&format!("POST /{index}/_bulk"), lines(items.flatten())).ok()?.has_status(200);
        let answers = writes.iter().zip(reply["items"].as_array().unwrap()).map(|(write, item)| &item[write.action]);
        Some(answers.map(|answer| (answer["status"].as_u64().unwrap() as u16, answer.clone())).collect())
    }

    fn acknowledge(&mut self, write: Write, status: u16, answer: &Value) {
        let expected = match (self.source(&write.id), &write.leaves) {
            (Some(_), _) => 200,
            (None, Some(_)) => 201,
            (None, None) => 404,
        };
        assert_eq!(status, expected, "{} {}: {answer}", write.action, write.id);
        let version = answer["_version"].as_u64().unwrap();
        if let Some(Some((_, previous))) = self.acknowledged.get(&write.id) {
            assert_eq!(version, previous + 1, "{answer}");
        }
        self.acknowledged.insert(write.id, write.leaves.map(|source| (source, version)));
        self.acknowledged_writes += 1;
    }

    /// Checks that a realtime get finds every acknowledged write and no refused one, and settles those in doubt.
    pub fn check_gets(&mut self, client: &Client) {
        let ids: Vec<_> = (0..self.ids).map(|number| format!("{}-{number}", self.prefix)).collect();
        let reply = client.send(&format!("GET /{}/_mget", self.index), json!({"ids": ids})).has_status(200);
        for (number, id) in ids.into_iter().enumerate() {
            let got = &reply["docs"][number];
            let exists = got["found"].as_bool().unwrap_or_else(|| panic!("{got}"));
            let found = exists.then(|| (got["_source"].clone(), got["_version"].as_u64().unwrap()));
            let applied =
                self.in_doubt.remove(&id).is_some_and(|leaves| leaves == exists.then(|| got["_source"].clone()));
            let acknowledged = self.acknowledged.insert(id, found.clone()).flatten();
            assert!(applied || found == acknowledged, "{acknowledged:?} was acknowledged, but found {got}");
        }
    }

    /// Checks that gets, and a search after a refresh, find exactly what was acknowledged.
    pub fn check(&mut self, client: &Client) {
        self.check_gets(client);
        client.call(&format!("POST /{}/_refresh", self.index)).ok(json!({"_shards": {"failed": 0}}));
        let search = json!({"size": 10_000, "query": {"match": {"writer": self.prefix}}});
        let reply = client.send(&format!("GET /{}/_search", self.index), search).ok(json!({"_shards": {"failed": 0}}));
        let mut found: Vec<_> =
            reply.hits().iter().map(|hit| (hit["_id"].as_str().unwrap(), &hit["_source"])).collect();
        found.sort_by_key(|&(id, _)| id);
        let expected: Vec<_> =
            self.acknowledged.keys().filter_map(|id| Some((id.as_str(), self.source(id)?))).collect();
        assert_eq!(found, expected);
    }
}
