//! From a page of hits to a bulk, and from its answer to counts and failures.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use shoal_model::{Error, ErrorKind, Result};

use super::job::{Job, Outcome};
use super::plan::{Kind, Routing};
use super::script;
use super::source::Hit;
use crate::http::Method;

const CONFLICT: u16 = 409;
const TOO_MANY_REQUESTS: u16 = 429;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Index,
    Delete,
    Noop,
}

/// What an action line says.
#[derive(Default, Serialize)]
pub(super) struct Address {
    #[serde(rename = "_index")]
    pub index: String,
    #[serde(rename = "_id")]
    pub id: Option<String>,
    pub routing: Option<String>,
    pub version: Option<i64>,
    pub version_type: Option<&'static str>,
    if_seq_no: Option<u64>,
    if_primary_term: Option<u64>,
}

pub(super) struct Write {
    pub verb: Verb,
    pub to: Address,
    pub source: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Answer {
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(alias = "create", alias = "delete")]
    index: Fate,
}

#[derive(Deserialize)]
struct Fate {
    #[serde(rename = "_index")]
    index: String,
    #[serde(rename = "_id")]
    id: Option<String>,
    status: u16,
    result: Option<String>,
    error: Option<Value>,
}

/// Failures that stop the job are added to `outcome`. A bulk that has been sent is awaited even if the job is
/// cancelled, so the counts are exact.
pub(super) async fn write(job: &Arc<Job>, slice: u32, hits: Vec<Hit>, outcome: &mut Outcome) -> Result<()> {
    let bytes: usize = hits.iter().map(|hit| hit.id.len() + hit.source.as_ref().map_or(0, |it| it.get().len())).sum();
    let (shared, count, cost) = (job.clone(), hits.len(), if job.script.is_some() { usize::MAX } else { bytes });
    let mut lines = job.coordinator.compute(cost, move || lines_of(&shared, hits)).await?;
    job.progress.count(slice, |counts| {
        counts.batches += 1;
        counts.noops += (count - lines.len()) as u64;
    });
    let mut retries = 0;
    while !lines.is_empty() {
        let fates = send(job, &lines).await;
        let mut rejected = Vec::new();
        match fates {
            Err(error) if error.status() == TOO_MANY_REQUESTS && job.back_off(retries).await? => rejected = lines,
            Err(error) => return Err(error),
            Ok(fates) => {
                let (later, now): (Vec<_>, Vec<_>) =
                    fates.into_iter().zip(lines).partition(|(fate, _)| fate.status == TOO_MANY_REQUESTS);
                now.into_iter().for_each(|(fate, _)| settle(job, slice, fate, outcome));
                if !later.is_empty() && job.back_off(retries).await? {
                    rejected = later.into_iter().map(|(_, line)| line).collect();
                } else {
                    later.into_iter().for_each(|(fate, _)| settle(job, slice, fate, outcome));
                }
            }
        }
        job.progress.count(slice, |counts| counts.bulk_retries += u64::from(!rejected.is_empty()));
        (lines, retries) = (rejected, retries + 1);
    }
    Ok(())
}

async fn send(job: &Job, lines: &[Vec<u8>]) -> Result<Vec<Fate>> {
    let (route, params) = ((Method::POST, "/_bulk"), job.plan.bulk_params.clone());
    let text = job.coordinator.invoke(&job.caller, route, params, lines.concat()).await?;
    // Not on the pool, whose refusal would have writes that are done sent again.
    match serde_json::from_slice::<Answer>(&text) {
        Ok(answer) if answer.items.len() == lines.len() => Ok(answer.items.into_iter().map(|it| it.index).collect()),
        _ => Err(Error::new(ErrorKind::IllegalState, "a bulk did not answer for each of its writes")),
    }
}

fn settle(job: &Job, slice: u32, Fate { index, id, status, result, error }: Fate, outcome: &mut Outcome) {
    job.progress.count(slice, |counts| match result.as_deref() {
        _ if error.is_some() => counts.version_conflicts += u64::from(status == CONFLICT),
        Some("created") => counts.created += 1,
        Some("updated") => counts.updated += 1,
        Some("deleted" | "not_found") => counts.deleted += 1,
        _ => counts.noops += 1,
    });
    match error {
        None => drop(outcome.written_indices.insert(index)),
        Some(_) if status == CONFLICT && job.plan.proceeds_on_conflicts => {}
        Some(cause) => outcome.failures.push(json!({"index": index, "id": id, "cause": cause, "status": status})),
    }
}

/// The lines of each write. A hit that the script passes over has none.
fn lines_of(job: &Job, hits: Vec<Hit>) -> Result<Vec<Vec<u8>>> {
    let mut runner = job.script.as_ref().map(|script| script.runner()).transpose()?;
    let mut all = Vec::with_capacity(hits.len());
    for mut hit in hits {
        let mut write = plain_write(job, &mut hit)?;
        if let Some(runner) = &mut runner {
            script::apply(job, runner, &hit, &mut write)?;
        }
        let verb = match write.verb {
            Verb::Noop => continue,
            Verb::Delete => "delete",
            Verb::Index if job.plan.destination.only_creates => "create",
            Verb::Index => "index",
        };
        let mut lines = format!("{{\"{verb}\":").into_bytes();
        serde_json::to_writer(&mut lines, &write.to).map_err(std::io::Error::from)?;
        lines.extend_from_slice(b"}\n");
        if let Some(source) = write.source.filter(|_| write.verb == Verb::Index) {
            // In JSON a line break can only be between values, where a space means the same.
            lines.extend(source.get().bytes().map(|byte| if byte == b'\n' { b' ' } else { byte }).chain([b'\n']));
        }
        all.push(lines);
    }
    Ok(all)
}

/// Takes the hit's source.
fn plain_write(job: &Job, hit: &mut Hit) -> Result<Write> {
    let (kind, destination, source) = (job.plan.kind, &job.plan.destination, hit.source.take());
    if source.is_none() && kind != Kind::Delete {
        return Err(Error::illegal_argument(format!("[{}][{}] didn't store _source", hit.index, hit.id)));
    }
    let (id, routing) = (Some(hit.id.clone()), hit.routing.clone());
    let to = match kind {
        Kind::Reindex => Address {
            index: destination.index.clone(),
            id,
            routing: match &destination.routing {
                Routing::Keep => routing,
                Routing::Discard => None,
                Routing::Set(value) => Some(value.clone()),
            },
            version: destination.version_type.and(hit.version),
            version_type: destination.version_type,
            ..Address::default()
        },
        Kind::Update | Kind::Delete => {
            let (if_seq_no, if_primary_term) = (hit.seq_no, hit.term);
            Address { index: hit.index.clone(), id, routing, if_seq_no, if_primary_term, ..Address::default() }
        }
    };
    Ok(Write { verb: if kind == Kind::Delete { Verb::Delete } else { Verb::Index }, to, source })
}
