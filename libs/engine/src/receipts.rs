//! The answers to recent requests, so that a retry is never applied twice.
//!
//! Every request says which of its sender's are settled, so a receipt is kept only while it can still be asked for.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use shoal_model::{Error, ErrorKind, PrimaryTerm, RequestId, Result, SeqNo};

use crate::record::Trailer;

/// Far longer than any coordinator goes on retrying.
const SENDER_LIFETIME: Duration = Duration::from_secs(3600);

/// One record's receipt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answered {
    pub first: SeqNo,
    pub term: PrimaryTerm,
    #[serde(with = "serde_bytes")]
    pub answers: Vec<u8>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Receipts(BTreeMap<u64, Sender>);

#[derive(Clone, Serialize, Deserialize)]
struct Sender {
    settled: u64,
    /// By request number, in the order written.
    receipts: Vec<(u64, Answered)>,
    #[serde(skip, default = "Instant::now")]
    last_seen: Instant,
}

impl Receipts {
    pub fn note(&mut self, trailer: &Trailer<'_>) {
        let Some(receipt) = trailer.receipt else { return };
        let (now, RequestId { sender, number }) = (Instant::now(), receipt.request);
        if !self.0.contains_key(&sender) {
            self.0.retain(|_, sender| now - sender.last_seen < SENDER_LIFETIME);
        }
        let sender = self.0.entry(sender).or_insert(Sender { settled: 0, receipts: Vec::new(), last_seen: now });
        sender.last_seen = now;
        if receipt.settled > sender.settled {
            sender.settled = receipt.settled;
            sender.receipts.drain(..sender.place_of(receipt.settled));
        }
        if number >= sender.settled {
            let answered =
                Answered { first: SeqNo(trailer.first), term: trailer.term, answers: receipt.answers.into() };
            sender.receipts.insert(sender.place_of(number + 1), (number, answered));
        }
    }

    /// What the request has written so far.
    pub fn of(&self, request: RequestId) -> Result<Vec<Answered>> {
        let Some(sender) = self.0.get(&request.sender) else { return Ok(Vec::new()) };
        if request.number < sender.settled {
            return Err(Error::new(ErrorKind::OutcomeUnknown, "the request is too old to tell whether it was applied"));
        }
        let own = &sender.receipts[sender.place_of(request.number)..sender.place_of(request.number + 1)];
        Ok(own.iter().map(|(_, answered)| answered.clone()).collect())
    }

    /// Keeps the receipts of the first `operations`.
    pub fn truncate(&mut self, operations: u64) {
        self.0.values_mut().for_each(|sender| sender.receipts.retain(|(_, answered)| answered.first.0 < operations));
    }
}

impl Sender {
    fn place_of(&self, number: u64) -> usize {
        self.receipts.partition_point(|(known, _)| *known < number)
    }
}
