//! Writing a source's batch: what the index cannot take now is tried again, and what it can never take is recorded.

use std::collections::{HashSet, VecDeque};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use shoal_model::{Error, ErrorKind, Result};
use shoal_rivers::{Backlog, Phase, Rejection, Sink, Write};
use tokio::sync::MutexGuard;

use super::driver::Driver;
use super::progress::Counts;
use super::rejected;
use crate::Coordinator;
use crate::http::{Method, Params};
use crate::tasks::Caller;

const MOST_WRITES: usize = 2000;
/// Well within the time for which an index remembers the version of a delete.
const BULK_TIMEOUT: &str = "15s";
/// These have the status 500, and are about the document all the same.
const DOCUMENT_FAULTS: [ErrorKind; 4] =
    [ErrorKind::FailProcessor, ErrorKind::IngestProcessor, ErrorKind::Mapper, ErrorKind::ArrayIndexOutOfBounds];
/// These have a client's status, and are about the index.
const INDEX_FAULTS: [ErrorKind; 3] = [ErrorKind::ClusterBlock, ErrorKind::IndexClosed, ErrorKind::ShardNotFound];
/// The same, for illegal arguments.
const INDEX_REASONS: [&str; 2] = ["pipeline with id [", "no write index is defined"];

#[derive(Deserialize)]
struct Answer {
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(alias = "create", alias = "update", alias = "delete")]
    index: Fate,
}

#[derive(Deserialize)]
pub(super) struct Fate {
    status: u16,
    pub error: Option<Value>,
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Written,
    Superseded,
    Rejected,
    Again,
}

/// A write's place in its batch, and whether it may have been made already.
type Pending = (usize, bool);

pub(super) async fn bulk(
    coordinator: &std::sync::Arc<Coordinator>,
    caller: &Caller,
    body: Vec<u8>,
) -> Result<Vec<Fate>> {
    let text =
        coordinator.invoke(caller, (Method::POST, "/_bulk"), Params::of([("timeout", BULK_TIMEOUT)]), body).await?;
    let answer = serde_json::from_slice::<Answer>(&text);
    let answer =
        answer.map_err(|why| Error::new(ErrorKind::IllegalState, format!("a bulk's answer is unreadable: {why}")))?;
    Ok(answer.items.into_iter().map(|item| item.index).collect())
}

impl Fate {
    fn is(&self, kind: ErrorKind) -> bool {
        self.error.as_ref().is_some_and(|error| error["type"] == kind.name())
    }

    fn reason(&self) -> &str {
        self.error.as_ref().and_then(|error| error["reason"].as_str()).unwrap_or_default()
    }

    pub fn failure(&self, index: &str) -> Error {
        let kind = self.error.as_ref().and_then(|error| error["type"].as_str()).unwrap_or_default();
        Error::new(ErrorKind::Status, format!("[{index}] answered [{}] {kind}: {:.1000}", self.status, self.reason()))
    }

    /// What is not known to be the document's fault is tried again: a river that is stuck shows, and loses nothing.
    fn verdict(&self, write: &Write, may_be_repeat: bool, own_index: &str) -> Verdict {
        let is_any = |kinds: &[ErrorKind]| kinds.iter().any(|kind| self.is(*kind));
        match self.status {
            _ if self.error.is_none() => Verdict::Written,
            409 if may_be_repeat => Verdict::Superseded,
            404 if self.reason().contains("[require_alias]") => Verdict::Rejected,
            _ if self.is(ErrorKind::IndexNotFound) && write.lines.starts_with(br#"{"delete""#) => Verdict::Written,
            _ if self.is(ErrorKind::IndexNotFound) && write.index == own_index => Verdict::Again,
            _ if is_any(&INDEX_FAULTS) || INDEX_REASONS.iter().any(|it| self.reason().starts_with(it)) => {
                Verdict::Again
            }
            429 => Verdict::Again,
            400..500 => Verdict::Rejected,
            500 if is_any(&DOCUMENT_FAULTS) => Verdict::Rejected,
            _ => Verdict::Again,
        }
    }
}

impl Driver {
    async fn send(&self, writes: &[Write], some: &[Pending]) -> Result<Vec<Fate>> {
        let body = Vec::from_iter(some.iter().map(|(place, _)| &*writes[*place].lines)).concat();
        let fates = match bulk(&self.coordinator, &self.owner().await?, body).await {
            // A malformed line fails its whole bulk, before anything is written.
            Err(error) if error.status() == 400 && some.len() == 1 => {
                vec![Fate { status: 400, error: Some(error.to_json()) }]
            }
            outcome => outcome?,
        };
        if fates.len() != some.len() {
            return Err(Error::new(ErrorKind::IllegalState, "a bulk did not answer for each of its writes"));
        }
        if fates.iter().any(|fate| fate.is(ErrorKind::Security)) {
            // It is no fault of the writes if the owner has just lost a privilege.
            self.owner().await?;
        }
        Ok(fates)
    }

    /// Counts and records what is settled. Gives the rest, and why the first of them has failed.
    async fn settle(
        &self,
        writes: &[Write],
        fates: impl Iterator<Item = (Pending, Fate)> + Send,
        rejected: &mut Vec<usize>,
    ) -> (Vec<Pending>, Option<Error>) {
        let (mut again, mut failure, mut counts, mut rejections) = (Vec::new(), None, Counts::default(), Vec::new());
        // What came after a failed write to the same document is repeated after it, to keep their order.
        let mut held_back = HashSet::new();
        for ((place, may_be_repeat), fate) in fates {
            let Write { index, id, lines, .. } = &writes[place];
            let is_held_back = id.is_some() && held_back.contains(&(index, id));
            match fate.verdict(&writes[place], may_be_repeat, self.index()) {
                verdict if verdict == Verdict::Again || is_held_back => {
                    failure.get_or_insert_with(|| fate.failure(index));
                    held_back.insert((index, id));
                    again.push((place, may_be_repeat || !(400..500).contains(&fate.status)));
                }
                Verdict::Written => counts.written += 1,
                Verdict::Superseded => counts.superseded += 1,
                _ => {
                    let (index, id, error) = (index.clone(), id.clone(), fate.error.unwrap_or_default());
                    rejections.push(Rejection { index, id, error, source: lines.clone() });
                    rejected.push(place);
                }
            }
        }
        self.count(counts);
        self.reject(rejections).await;
        (again, failure)
    }
}

#[async_trait]
impl Sink for Driver {
    fn index(&self) -> &str {
        &self.definition.index
    }

    async fn write(&self, writes: &[Write]) -> Vec<usize> {
        let mut pending: VecDeque<Pending> = writes.iter().map(|write| write.may_be_repeat).enumerate().collect();
        let (mut rejected, mut at_once) = (Vec::new(), MOST_WRITES);
        while !pending.is_empty() {
            let some: Vec<Pending> = pending.drain(..at_once.min(pending.len())).collect();
            let (again, failure) = match self.send(writes, &some).await {
                Ok(fates) => {
                    at_once = MOST_WRITES.min(at_once * 2);
                    self.settle(writes, some.into_iter().zip(fates), &mut rejected).await
                }
                // Halving finds a malformed line, and gets a batch through that is too large for the memory at hand.
                Err(error) => {
                    at_once = some.len().div_ceil(2);
                    match error.status() {
                        400 if some.len() > 1 => (some, None),
                        _ => (some.into_iter().map(|(place, _)| (place, true)).collect(), Some(error)),
                    }
                }
            };
            again.into_iter().rev().for_each(|write| pending.push_front(write));
            match failure {
                Some(error) => self.back_off(error).await,
                None => self.live.progress.lock().is_failing = false,
            }
        }
        rejected
    }

    async fn reject(&self, rejections: Vec<Rejection>) {
        rejected::record(self, &rejections).await;
    }

    async fn hold(&self) -> MutexGuard<'_, ()> {
        self.busy.lock().await
    }

    fn enter(&self, phase: Phase) {
        self.live.progress.lock().pulse.phase = phase;
    }

    fn measured(&self, backlog: Backlog, caught_up_millis: Option<i64>) {
        let progress = &mut *self.live.progress.lock();
        (progress.is_failing, progress.pulse.backlog) = (false, Some(backlog));
        progress.pulse.caught_up_millis = caught_up_millis.unwrap_or(progress.pulse.caught_up_millis);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_fault_of_a_document_rejects_it() {
        let write = Write { index: "own".into(), id: None, lines: br#"{"index":{}}"#.into(), may_be_repeat: false };
        let verdict = |kind: ErrorKind, reason: &str, may_be_repeat| {
            let fate = Fate { status: kind.status(), error: Some(Error::new(kind, reason).to_json()) };
            fate.verdict(&write, may_be_repeat, "own")
        };
        use ErrorKind::*;
        let troubles = [Rejected, CircuitBreaking, DiskFull, UnavailableShards, OutcomeUnknown, NoMaster, Timeout, Io];
        for kind in
            troubles.into_iter().chain([ClusterBlock, IndexClosed, IndexNotFound, IllegalState, Corrupt, Unknown])
        {
            assert_eq!(verdict(kind, "", false), Verdict::Again, "{kind:?}");
        }
        for kind in
            [MapperParsing, StrictDynamicMapping, IllegalArgument, FailProcessor, DocumentMissing, VersionConflict]
        {
            assert_eq!(verdict(kind, "", false), Verdict::Rejected, "{kind:?}");
        }
        assert_eq!(verdict(IllegalArgument, "pipeline with id [p] does not exist", false), Verdict::Again);
        assert_eq!(verdict(IndexNotFound, "[require_alias] request flag is [true]", false), Verdict::Rejected);
        assert_eq!(verdict(VersionConflict, "", true), Verdict::Superseded);
    }
}
