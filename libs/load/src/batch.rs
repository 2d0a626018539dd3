//! Writes that are sent together, and seen through until each is applied or rejected.

use std::collections::HashMap;
use std::ops::Range;

use serde::Deserialize;
use serde_json::Value;

use crate::Result;
use crate::client::{self, Client, TOO_MANY_REQUESTS};
use crate::report::{Place, Report};

const FULL_BYTES: usize = 2 << 20;
const FULL_WRITES: usize = 5000;

#[derive(Default)]
pub(crate) struct Batch {
    body: Vec<u8>,
    writes: Vec<Write>,
}

struct Write {
    place: Place,
    id_hash: Option<u64>,
    bytes: Range<usize>,
}

#[derive(Deserialize)]
struct Summary {
    errors: bool,
}

#[derive(Deserialize)]
struct Details {
    /// Each is one outcome under the name of its action.
    items: Vec<HashMap<String, Outcome>>,
}

#[derive(Deserialize)]
struct Outcome {
    status: u16,
    error: Option<Value>,
}

impl Batch {
    pub fn push(&mut self, place: Place, id_hash: Option<u64>, lines: &[&[u8]]) {
        let start = self.body.len();
        for line in lines {
            self.body.extend_from_slice(line);
            self.body.push(b'\n');
        }
        self.writes.push(Write { place, id_hash, bytes: start..self.body.len() });
    }

    pub fn is_full(&self) -> bool {
        self.body.len() >= FULL_BYTES || self.writes.len() >= FULL_WRITES
    }

    /// No request holds two writes to one id: if the first alone met a 429, its retry would land after the second.
    pub fn deliver(&self, client: &Client, report: &Report) -> Result<()> {
        let mut rounds: Vec<Vec<&Write>> = Vec::new();
        let mut earlier_writes = HashMap::new();
        for write in &self.writes {
            let round = write.id_hash.map_or(0, |id| *earlier_writes.entry(id).and_modify(|n| *n += 1).or_insert(0));
            rounds.resize_with(rounds.len().max(round + 1), Vec::new);
            rounds[round].push(write);
        }
        rounds.into_iter().try_for_each(|writes| self.settle(writes, client, report))
    }

    fn settle(&self, mut writes: Vec<&Write>, client: &Client, report: &Report) -> Result<()> {
        let mut back_off = client.back_off();
        while let Some(first) = writes.first() {
            let stopped = |error| format!("{error}; the load stopped at {}", first.place);
            let body = writes.iter().map(|write| &self.body[write.bytes.clone()]).collect::<Vec<_>>().concat();
            let answer = client.send("POST", "/_bulk", &body).map_err(stopped)?;
            if matches!(answer.status, 400 | 413) {
                return self.isolate_fault(writes, &answer.reason(), client, report);
            }
            let answer = answer.success("load").map_err(stopped)?;
            let (busy, reason) = account(&writes, &answer.body, report).map_err(stopped)?;
            if busy.len() < writes.len() {
                back_off = client.back_off();
            }
            if !busy.is_empty() {
                back_off.wait(&reason).map_err(stopped)?;
            }
            writes = busy;
        }
        Ok(())
    }

    /// One bad action line, or too large a body, fails a whole request. Halving it finds the writes to blame.
    fn isolate_fault(&self, mut writes: Vec<&Write>, reason: &str, client: &Client, report: &Report) -> Result<()> {
        if let [write] = writes[..] {
            report.reject(&write.place, if reason.is_empty() { "the server refused it" } else { reason });
            return Ok(());
        }
        let second_half = writes.split_off(writes.len() / 2);
        self.settle(writes, client, report)?;
        self.settle(second_half, client, report)
    }
}

/// Reports what was applied or rejected. Returns the writes that the server was too busy for, and its reason.
fn account<'w>(writes: &[&'w Write], answer: &[u8], report: &Report) -> Result<(Vec<&'w Write>, String)> {
    let strange = |error| format!("the answer to _bulk is not a search server's ({error})");
    let (mut busy, mut busy_reason, mut failed) = (Vec::new(), String::new(), 0);
    if serde_json::from_slice::<Summary>(answer).map_err(strange)?.errors {
        let details: Details = serde_json::from_slice(answer).map_err(strange)?;
        if details.items.len() != writes.len() {
            return Err(format!("the server answered for {} of {} writes", details.items.len(), writes.len()));
        }
        for (write, item) in writes.iter().zip(&details.items) {
            let Some(Outcome { status, error: Some(error) }) = item.values().next() else { continue };
            failed += 1;
            if *status == TOO_MANY_REQUESTS {
                busy.push(*write);
                busy_reason = client::describe(error);
            } else {
                report.reject(&write.place, client::describe(error));
            }
        }
    }
    report.count_loaded(writes.len() - failed);
    Ok((busy, busy_reason))
}
