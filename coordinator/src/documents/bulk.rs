//! `_bulk`.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use shoal_model::{Error, Result};
use shoal_resources::Lane;

use super::action_line::ActionLine;
use super::batch::{Address, Batch, BatchBuilder, Verb};
use super::send::{WriteOptions, execute};
use super::single::address_of;
use super::tokens::Tokens;
use super::update::UpdateSpec;
use crate::Coordinator;
use crate::coordinator::INLINE_BYTES;
use crate::http::{Charge, Params, Request, Response};

pub(super) async fn bulk(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let started = Instant::now();
    let options = WriteOptions::from_params(&request.params)?;
    let bytes = request.required_body()?.len();
    let _admitted = coordinator.writes.admit(lane_of(&request), bytes)?;
    let charge = request.charge.clone();
    let batch = coordinator.compute(bytes, move || split(&request.body, &request.params, &request.charge)).await?;
    let report = execute(&coordinator, batch, options, &charge).await?;
    let _held = coordinator.config.budget.count(report.size());
    let body = coordinator.compute(report.size(), move || report.bulk_body(started.elapsed())).await?;
    Ok(Response::json_bytes(body))
}

/// A bulk takes the turns of the first index that it names, which is all that is read of one that is refused.
fn lane_of(Request { body, params, charge, .. }: &Request) -> Lane {
    let first = lines(&body[..body.len().min(INLINE_BYTES)]).next();
    let action = first.and_then(|line| ActionLine::parse(Tokens::new(body, line), 1, Address::default(), charge).ok());
    Lane::of(action.as_ref().and_then(|action| action.address.index.as_deref()).or(params.get("index")))
}

/// Reads the action lines. Documents are not looked at, and stay slices of `body`.
fn split(body: &Bytes, params: &Params, charge: &Charge) -> Result<Batch> {
    if !body.ends_with(b"\n") {
        return Err(Error::illegal_argument("The bulk request must be terminated by a newline [\\n]"));
    }
    let defaults = address_of(params)?;
    let default_fetch = params.fetch_source()?.map(Arc::new);
    let mut batch = BatchBuilder::new(charge);
    let mut lines = lines(body).zip(1..);
    while let Some((line, number)) = lines.find(|(line, _)| !line.trim_ascii_start().is_empty()) {
        let ActionLine { verb, mut address, retry_on_conflict, fetch } =
            ActionLine::parse(Tokens::new(body, line), number, Address::clone(&defaults), charge)?;
        if verb == Verb::Delete {
            batch.delete(address)?;
            continue;
        }
        // A last action that lacks its document is reported like one whose document is empty, not dropped.
        let Some((source, _)) = lines.next().or((!batch.is_empty()).then_some((&[], 0))) else { break };
        if verb != Verb::Update {
            batch.index(verb, address, body.slice_ref(source))?;
            continue;
        }
        if address.conditions.uses_versions() {
            return Err(Error::illegal_argument(
                "Update requests do not support versioning. Please use `if_seq_no` and `if_primary_term` instead",
            ));
        }
        let mut update = UpdateSpec::new(retry_on_conflict, fetch.or_else(|| default_fetch.clone()));
        if !source.trim_ascii_start().is_empty() {
            update.read(Tokens::new(body, source), &mut address.conditions, charge)?;
        }
        batch.update(address, update)?;
    }
    batch.finish()
}

/// How many writes a bulk body has. For the fuzzer, which has no cluster.
pub fn count_writes(body: Bytes, budget: &shoal_resources::Budget) -> Result<usize> {
    split(&body, &Params::default(), &Charge::new(budget)).map(|batch| batch.operations.len())
}

fn lines(body: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', body).map(move |end| {
        let line = &body[std::mem::replace(&mut start, end + 1)..end];
        line.strip_suffix(b"\r").unwrap_or(line)
    })
}
