//! The clients: what they ask, and the record of what they were told.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::Verdict;
use crate::linearize::{Effect, Event, MOST_EVENTS, Outcome};
use crate::world::{COORDINATORS, Host, World, elapsed, note, pick, roll};

pub const INDEX: &str = "catch";
pub const SHARDS: u64 = 2;
const KEYS: u64 = 6;
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Answer {
    pub status: u16,
    pub body: Value,
    pub has_warning: bool,
}

/// Through any coordinator. `None` if it died or took too long.
pub async fn call(world: &World, line: &str, body: Value) -> Option<Answer> {
    let host = Host::Coordinator(roll(COORDINATORS.into()) as u8);
    let Some(process) = world.process(host) else {
        return Some(Answer { status: 503, body: json!({"error": "the connection was refused"}), has_warning: false });
    };
    let (method, uri) = line.split_once(' ').unwrap();
    let text = match &body {
        Value::Null => String::new(),
        Value::Array(lines) => lines.iter().map(|line| format!("{line}\n")).collect(),
        body => body.to_string(),
    };
    let request = hyper::Request::builder().method(method).uri(uri).header("content-type", "application/json");
    let (began, request) = (elapsed(), request.body(Bytes::from(text)).unwrap());
    let response = tokio::select! {
        biased;
        () = process.life.ended() => None,
        response = timeout(PATIENCE, process.coordinator.as_ref()?.answer(request)) => response.ok(),
    };
    note(|| format!("{host:?} since {began:?}: {line} {body} gave {:?}", response.as_ref().map(|it| it.body())));
    let response = response?;
    let (status, has_warning) = (response.status().as_u16(), response.headers().contains_key("warning"));
    Some(Answer { status, has_warning, body: serde_json::from_slice(response.body()).unwrap_or_default() })
}

/// Asks until the answer is a 200.
pub async fn insist(world: &World, line: &str, body: Value) -> Verdict<Value> {
    let (until, mut last) = (elapsed() + Duration::from_secs(300), None);
    while elapsed() < until {
        match call(world, line, body.clone()).await {
            Some(Answer { status: 200, body, .. }) => return Ok(body),
            answer => last = answer.map(|answer| answer.body),
        }
        sleep(Duration::from_secs(1)).await;
    }
    Err(format!("{line} never succeeded: {}", last.unwrap_or_default()))
}

pub async fn create_index(world: &World) -> Verdict {
    insist(world, &format!("GET /_cluster/health?wait_for_nodes={}", world.hosts().len()), Value::Null).await?;
    let settings = json!({
        "number_of_shards": SHARDS,
        "number_of_replicas": 1 + roll(2),
        "unassigned.node_left.delayed_timeout": pick(&["0s", "5s"]),
        "translog.flush_threshold_size": pick(&["1kb", "512mb"]),
        "translog.durability": if world.is_async() { "async" } else { "request" },
        "refresh_interval": pick(&["1s", "10s"]),
    });
    insist(world, &format!("PUT /{INDEX}?wait_for_active_shards=all"), json!({"settings": settings})).await.map(drop)
}

#[derive(Default)]
pub struct Journal(pub Mutex<Record>);

#[derive(Default)]
pub struct Record {
    /// What happened to each of the documents that clients contend for.
    pub keys: BTreeMap<String, Vec<Event>>,
    /// Documents with generated ids, by their marks: whether each was acknowledged or refused, if that is known.
    pub appended: BTreeMap<u64, Option<bool>>,
    /// The marks of those that a search has shown.
    pub shown: BTreeSet<u64>,
    /// The last sequence number, term and mark that each key was seen with.
    seen: BTreeMap<String, (Value, Value, u64)>,
    marks: u64,
}

impl Record {
    /// Leaves room for the writes that are under way, and for the last read. Each unanswered write doubles the work
    /// of checking a history.
    fn has_room(&self, key: &str) -> bool {
        let events = self.keys.get(key).map_or(&[][..], Vec::as_slice);
        events.len() < MOST_EVENTS - 16 && events.iter().filter(|event| event.answered.is_none()).count() < 7
    }

    pub fn note_read(&mut self, key: &str, asked: Duration, document: &Value) {
        let found = document["_source"]["mark"].as_u64().zip(document["_version"].as_u64());
        if let Some((mark, _)) = found {
            self.seen.insert(key.to_owned(), (document["_seq_no"].clone(), document["_primary_term"].clone(), mark));
        }
        let event = Event { asked, answered: Some(elapsed()), effect: Effect::Read(found), outcome: Outcome::Refused };
        self.keys.entry(key.to_owned()).or_default().push(event);
    }
}

pub async fn work(world: &World, journal: &Journal, how_long: Duration) -> Verdict {
    let until = elapsed() + how_long;
    while elapsed() < until {
        sleep(Duration::from_millis(if roll(3) > 0 { roll(20) } else { roll(1200) })).await;
        match roll(20) {
            0..13 => write(world, journal).await?,
            13..17 => read(world, journal).await,
            17..19 => search(world, journal).await,
            _ => change_metadata(world).await?,
        }
    }
    Ok(())
}

/// A bulk request, in which each key comes at most once.
async fn write(world: &World, journal: &Journal) -> Verdict {
    let (mut lines, mut planned) = (Vec::new(), Vec::new());
    let keys: BTreeSet<u64> = (0..=roll(3)).map(|_| roll(KEYS + 3)).collect();
    for key in keys {
        let record = &mut *journal.0.lock();
        record.marks += 1;
        let (key, mark) = (Some(format!("key-{key}")).filter(|it| key < KEYS && record.has_room(it)), record.marks);
        // Now and then a new field, so that mappings change under the faults too.
        let source = json!({"mark": mark, format!("field{}", if roll(15) == 0 { mark } else { 0 }): 1});
        let (action, body, effect) = match (&key, roll(8), key.as_ref().and_then(|key| record.seen.get(key))) {
            (None, ..) => (json!({"index": {}}), Some(source), Effect::Put(mark)),
            (_, 0, _) => (json!({"delete": {"_id": key}}), None, Effect::Delete),
            (_, 1, _) => (json!({"create": {"_id": key}}), Some(source), Effect::Swap(None, mark)),
            (_, 2, _) => (
                json!({"update": {"_id": key}}),
                Some(json!({"doc": source, "doc_as_upsert": true})),
                Effect::Put(mark),
            ),
            (_, 3..6, Some((seq_no, term, old))) => {
                let action = json!({"index": {"_id": key, "if_seq_no": seq_no, "if_primary_term": term}});
                (action, Some(source), Effect::Swap(Some(*old), mark))
            }
            _ => (json!({"index": {"_id": key}}), Some(source), Effect::Put(mark)),
        };
        lines.extend([action].into_iter().chain(body));
        // Each rebuild raises the terms by a thousand.
        let term = key.as_ref().and_then(|key| record.seen.get(key)).and_then(|(_, term, _)| term.as_u64());
        planned.push((key, mark, effect, term.map(|term| term as usize / 1000)));
    }
    let (asked, refresh) = (elapsed(), pick(&["false", "false", "false", "false", "true", "wait_for"]).unwrap());
    let answer = call(world, &format!("POST /{INDEX}/_bulk?timeout=15s&refresh={refresh}"), lines.into()).await;

    let record = &mut *journal.0.lock();
    for (place, (key, mark, effect, seen_after)) in planned.into_iter().enumerate() {
        let item = answer.as_ref().map(|answer| match answer.body["items"][place].as_object() {
            Some(item) => item.values().next().unwrap().clone(),
            None => answer.body.clone(),
        });
        let item = item.filter(|item| item["error"]["type"] != "outcome_unknown_exception");
        let outcome = match item.as_ref().map(|item| (item["status"].as_u64(), item)) {
            None => Outcome::Unknown,
            // A sequence number and term stay good for one rebuild.
            Some((Some(409), _)) if seen_after.is_some_and(|then| world.handovers() > then + 1) => Outcome::Refused,
            Some((Some(409), _)) => Outcome::Conflict,
            Some((_, item)) if item["error"].is_null() => {
                let existed = item["result"] == "updated" || item["result"] == "deleted";
                Outcome::Applied { version: item["_version"].as_u64().unwrap(), existed }
            }
            Some((Some(400..429), item)) => return Err(format!("a good write was refused as bad: {item}")),
            Some(_) => Outcome::Refused,
        };
        let Some(key) = key else {
            record.appended.insert(mark, item.map(|_| outcome != Outcome::Refused));
            continue;
        };
        if let (Outcome::Applied { .. }, Some(item), false) = (outcome, &item, effect == Effect::Delete) {
            record.seen.insert(key.clone(), (item["_seq_no"].clone(), item["_primary_term"].clone(), mark));
        }
        if outcome != Outcome::Refused {
            record.keys.entry(key).or_default().push(Event {
                asked,
                answered: item.map(|_| elapsed()),
                effect,
                outcome,
            });
        }
    }
    Ok(())
}

async fn read(world: &World, journal: &Journal) {
    let (key, asked) = (format!("key-{}", roll(KEYS)), elapsed());
    let answer = call(world, &format!("GET /{INDEX}/_doc/{key}?preference=_primary"), Value::Null).await;
    let record = &mut *journal.0.lock();
    if let Some(answer) = answer.filter(|answer| answer.body["found"].is_boolean() && record.has_room(&key)) {
        record.note_read(&key, asked, &answer.body);
    }
}

/// What a search shows may be old, but it must have been so, and for good.
async fn search(world: &World, journal: &Journal) {
    let newest = json!({"size": 6, "version": true, "seq_no_primary_term": true, "sort": {"mark": "desc"}});
    let Some(answer) = call(world, &format!("POST /{INDEX}/_search"), newest).await else { return };
    let ids: Vec<_> = answer.body["hits"]["hits"].as_array().into_iter().flatten().map(|hit| &hit["_id"]).collect();
    assert!((1..ids.len()).all(|place| !ids[..place].contains(&ids[place])), "a search shows {ids:?}");
    let record = &mut *journal.0.lock();
    for hit in answer.body["hits"]["hits"].as_array().into_iter().flatten() {
        match hit["_id"].as_str().unwrap() {
            key if !key.starts_with("key-") => record.shown.extend(hit["_source"]["mark"].as_u64()),
            key if record.has_room(key) => record.note_read(key, Duration::ZERO, hit),
            _ => {}
        }
    }
}

async fn change_metadata(world: &World) -> Verdict {
    let alias = format!("alias-{}", roll(u64::MAX));
    let answer = call(world, &format!("PUT /{INDEX}/_alias/{alias}"), Value::Null).await;
    if answer.is_some_and(|answer| answer.body["acknowledged"] == true) {
        for _ in 0..3 {
            let answer = call(world, &format!("GET /{alias}/_count"), Value::Null).await;
            if answer.is_some_and(|answer| answer.status == 404 && !answer.has_warning) {
                return Err(format!(
                    "a coordinator neither has the acknowledged [{alias}] nor warns that it is behind"
                ));
            }
        }
    }
    Ok(())
}
