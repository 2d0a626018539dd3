//! The answers to a run of writes, in the form that is logged and replicated with them.

use serde::{Deserialize, Serialize};
use shoal_engine::Answered;
use shoal_model::{Error, ErrorKind, Result, SeqNo};
use shoal_rpc::documents::{Outcome, Written};

/// This is stored, by position and without names: add a variant rather than change one.
#[derive(Serialize, Deserialize)]
enum Run {
    /// So many writes that took the record's next sequence numbers, and ended alike.
    Wrote(u32, Outcome, u64),
    Noop(u64, SeqNo, shoal_model::PrimaryTerm),
    Refused(Error),
}

pub fn encode(answers: &[Result<Written>]) -> Result<Vec<u8>> {
    let mut runs = Vec::new();
    for answer in answers {
        match (answer, runs.last_mut()) {
            (Err(error), _) => runs.push(Run::Refused(error.clone())),
            (Ok(it), _) if it.outcome == Outcome::Noop => runs.push(Run::Noop(it.version, it.seq_no, it.term)),
            (Ok(it), Some(Run::Wrote(count, outcome, version))) if (it.outcome, it.version) == (*outcome, *version) => {
                *count += 1;
            }
            (Ok(it), _) => runs.push(Run::Wrote(1, it.outcome, it.version)),
        }
    }
    rmp_serde::to_vec(&runs).map_err(unreadable)
}

/// The answers that a request's receipts hold, less any sources.
pub fn decode(receipts: &[Answered]) -> Result<Vec<Result<Written>>> {
    let mut answers = Vec::new();
    for &Answered { first, term, answers: ref runs } in receipts {
        let mut seq_nos = (first.0..).map(SeqNo);
        for run in rmp_serde::from_slice::<Vec<Run>>(runs).map_err(unreadable)? {
            match run {
                Run::Wrote(count, outcome, version) => {
                    let written = |seq_no| Ok(Written { outcome, version, seq_no, term, source: None });
                    answers.extend(seq_nos.by_ref().take(count as usize).map(written));
                }
                Run::Noop(version, seq_no, term) => {
                    answers.push(Ok(Written { outcome: Outcome::Noop, version, seq_no, term, source: None }));
                }
                Run::Refused(error) => answers.push(Err(error)),
            }
        }
    }
    Ok(answers)
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::OutcomeUnknown, format!("the receipt of a request is unreadable: {error}"))
}
