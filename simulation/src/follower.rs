//! A reader of the change feed, which must be told every write once and in order.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use crate::Verdict;
use crate::client::{INDEX, Record, call, insist};
use crate::linearize::{Effect, Outcome};
use crate::world::{World, elapsed, roll};

pub struct Follower {
    cursor: Value,
    /// The version and mark of each document, as the changes leave them.
    documents: BTreeMap<String, (u64, u64)>,
    marks: BTreeSet<u64>,
}

impl Follower {
    pub async fn start(world: &World) -> Verdict<Self> {
        let cursor = insist(world, &format!("GET /{INDEX}/_changes"), Value::Null).await?["cursor"].take();
        Ok(Self { cursor, documents: BTreeMap::new(), marks: BTreeSet::new() })
    }

    /// In small pages and with rests, so that it is often behind when a fault or a switch comes.
    pub async fn follow(&mut self, world: &World, how_long: Duration) -> Verdict {
        let until = elapsed() + how_long;
        while elapsed() < until {
            sleep(Duration::from_millis(roll(2000))).await;
            let line = format!("POST /{INDEX}/_changes?size={}&timeout=1s", 1 + roll(20));
            match call(world, &line, json!({"since": self.cursor})).await {
                Some(answer) if answer.status == 200 => self.take(answer.body)?,
                Some(answer) if answer.status < 429 => return Err(format!("the feed was refused: {}", answer.body)),
                _ => {}
            }
        }
        Ok(())
    }

    fn take(&mut self, mut page: Value) -> Verdict {
        for change in page["changes"].as_array().unwrap() {
            let (id, version) = (change["_id"].as_str().unwrap(), change["_version"].as_u64().unwrap());
            let before = match change["_source"]["mark"].as_u64() {
                Some(mark) if !self.marks.insert(mark) => return Err(format!("the feed repeats {change}")),
                Some(mark) => self.documents.insert(id.to_owned(), (version, mark)),
                None => self.documents.remove(id),
            };
            if before.is_some_and(|(last, _)| version != last + 1) {
                return Err(format!("in the feed, {change} follows {before:?}"));
            }
        }
        self.cursor = page["cursor"].take();
        Ok(())
    }

    /// Reads to the end, and compares with the index's `documents`.
    pub async fn finish(&mut self, world: &World, documents: &[Value]) -> Verdict {
        loop {
            let page = insist(world, &format!("POST /{INDEX}/_changes"), json!({"since": self.cursor})).await?;
            let is_last = page["pending"] == 0 && page["_shards"]["failed"] == 0;
            self.take(page)?;
            if is_last {
                break;
            }
        }
        let entry = |hit: &Value| {
            Some((hit["_id"].as_str()?.to_owned(), (hit["_version"].as_u64()?, hit["_source"]["mark"].as_u64()?)))
        };
        let stored: BTreeMap<_, _> = documents.iter().filter_map(entry).collect();
        match stored.keys().chain(self.documents.keys()).find(|id| stored.get(*id) != self.documents.get(*id)) {
            Some(id) => Err(format!("[{id}] is {:?}, and by the feed {:?}", stored.get(id), self.documents.get(id))),
            None => Ok(()),
        }
    }

    /// Superseded writes too.
    pub fn check_has_all(&self, record: &Record) -> Verdict {
        for event in record.keys.values().flatten() {
            if let (Effect::Put(mark) | Effect::Swap(_, mark), Outcome::Applied { .. }) = (event.effect, event.outcome)
                && !self.marks.contains(&mark)
            {
                return Err(format!("the feed lacks the acknowledged write [{mark}]"));
            }
        }
        Ok(())
    }
}
