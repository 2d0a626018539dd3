//! Keeps a few bulk requests in flight. Each lane sends its batches in turn, and all writes to one id take one lane.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{Scope, ScopedJoinHandle};
use std::{mem, panic};

use crate::Result;
use crate::batch::Batch;
use crate::client::Client;
use crate::report::{Place, Report};

const LANES: usize = 3;
const INDEX_ACTION: &[u8] = br#"{"index":{}}"#;

pub(crate) struct Sender<'s> {
    client: &'s Client,
    report: &'s Report,
    /// Sent alone, so that the start of the input decides dynamic mappings, not whichever request wins a race.
    opening: Option<Batch>,
    lanes: Vec<Lane<'s>>,
    /// The lane that takes writes without an id.
    turn: usize,
    other_indices: BTreeSet<String>,
}

struct Lane<'s> {
    filling: Batch,
    queue: SyncSender<Batch>,
    thread: ScopedJoinHandle<'s, Result<()>>,
}

impl<'s> Sender<'s> {
    pub fn start(scope: &'s Scope<'s, '_>, client: &'s Client, report: &'s Report) -> Self {
        let lane = |_| {
            let (queue, batches) = sync_channel::<Batch>(0);
            let thread = scope.spawn(move || batches.iter().try_for_each(|batch| batch.deliver(client, report)));
            Lane { filling: Batch::default(), queue, thread }
        };
        let lanes = (0..LANES).map(lane).collect();
        Self { client, report, opening: Some(Batch::default()), lanes, turn: 0, other_indices: BTreeSet::new() }
    }

    pub fn report(&self) -> &'s Report {
        self.report
    }

    /// Sends a document under a new id, or rejects its line for the reason given.
    pub fn index(&mut self, place: Place, document: Result<&[u8]>) -> Result<()> {
        match document {
            Ok(document) => return self.write(place, None, &[INDEX_ACTION, document]),
            Err(reason) => self.report.reject(&place, reason),
        }
        Ok(())
    }

    /// Sends the lines of one bulk action.
    pub fn write(&mut self, place: Place, id: Option<&str>, lines: &[&[u8]]) -> Result<()> {
        let id_hash = id.map(|id| BuildHasherDefault::<DefaultHasher>::new().hash_one(id));
        if let Some(opening) = &mut self.opening {
            opening.push(place, id_hash, lines);
            let full = self.opening.take_if(|opening| opening.is_full());
            return full.map_or(Ok(()), |opening| opening.deliver(self.client, self.report));
        }
        let lane = &mut self.lanes[id_hash.map_or(self.turn, |hash| hash as usize) % LANES];
        lane.filling.push(place, id_hash, lines);
        if lane.filling.is_full() {
            self.turn += 1;
            // A lane hangs up only when it has failed, and `finish` tells why.
            lane.queue.send(mem::take(&mut lane.filling)).map_err(|_| "a request failed")?;
        }
        Ok(())
    }

    /// Takes note of an index that an action names, since it needs a refresh too.
    pub fn writes_to(&mut self, index: &str, place: &Place) {
        if index != self.client.index && !self.other_indices.contains(index) {
            self.other_indices.insert(index.to_owned());
            self.report.note(place, format_args!("actions that name the index {index} go there, not to --index"));
        }
    }

    /// Sends what is left and waits for it. Also returns the other indices that were written to.
    pub fn finish(self) -> (Result<()>, BTreeSet<String>) {
        let opened = self.opening.map_or(Ok(()), |opening| opening.deliver(self.client, self.report));
        let close = |lane: Lane<'s>| {
            // If the lane has hung up, its thread has the reason.
            let _ = lane.queue.send(lane.filling);
            lane.thread
        };
        let threads: Vec<_> = self.lanes.into_iter().map(close).collect();
        let join = |thread: ScopedJoinHandle<'_, _>| thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
        (opened.and(threads.into_iter().try_for_each(join)), self.other_indices)
    }
}
