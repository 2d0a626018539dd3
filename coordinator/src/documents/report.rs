//! What became of each write, written straight to the bytes of the answer.

use std::time::Duration;

use hyper::header::LOCATION;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use shoal_model::{Error, ErrorKind, Result};
use shoal_rpc::documents::{Outcome, ShardWritten, Written};
use shoal_source::write_string;

use super::get::write_source;
use super::route::{Destination, Fate, Ticket};
use crate::http::Response;

/// The answer for a write that succeeded, with a generated id and a short index name.
const USUAL_ITEM_BYTES: usize = 200;
const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub(super) struct Report {
    destinations: Vec<Destination>,
    tickets: Vec<Ticket>,
    results: Vec<Result<ShardWritten>>,
    failures: usize,
    /// Of the documents that updates asked to see.
    source_bytes: usize,
    /// `None` unless some write had a pipeline.
    pub ingest_took: Option<Duration>,
}

/// The parts of an answer that are the same for every write to a destination.
struct Phrases {
    /// `{"_index":"logs","_id":`
    opening: Vec<u8>,
    /// `,"_shards":{"total":2,"successful":`
    shards: Vec<u8>,
}

impl Report {
    pub fn new(destinations: Vec<Destination>, tickets: Vec<Ticket>, results: Vec<Result<ShardWritten>>) -> Self {
        let mut report = Self { destinations, tickets, results, failures: 0, source_bytes: 0, ingest_took: None };
        let (mut failures, mut source_bytes) = (0, 0);
        for ticket in &report.tickets {
            match report.outcome(ticket) {
                Ok(Some((written, _))) => source_bytes += written.source.as_ref().map_or(0, |source| source.len()),
                Ok(None) => {}
                Err(_) => failures += 1,
            }
        }
        (report.failures, report.source_bytes) = (failures, source_bytes);
        report
    }

    pub fn successes(&self) -> usize {
        self.tickets.len() - self.failures
    }

    pub fn failures(&self) -> usize {
        self.failures
    }

    /// Whether an update found nothing to update.
    pub fn lacks_a_document(&self) -> bool {
        let mut errors = self.tickets.iter().filter_map(|ticket| self.outcome(ticket).err());
        errors.any(|error| error.kind() == ErrorKind::DocumentMissing)
    }

    /// About how long the answer is.
    pub fn size(&self) -> usize {
        self.tickets.len() * USUAL_ITEM_BYTES + self.source_bytes
    }

    /// Some clients look for the literal `"errors":false,"items":[`.
    pub fn bulk_body(&self, took: Duration) -> Result<Vec<u8>> {
        let phrases: Vec<Phrases> = self.destinations.iter().map(Phrases::of).collect();
        let mut out = Vec::with_capacity(self.size());
        write_number(&mut out, b"{\"took\":", took.as_millis() as u64);
        self.ingest_took.iter().for_each(|took| write_number(&mut out, b",\"ingest_took\":", took.as_millis() as u64));
        out.extend_from_slice(if self.failures > 0 { b",\"errors\":true" } else { b",\"errors\":false" });
        out.extend_from_slice(b",\"items\":[");
        for ticket in &self.tickets {
            out.extend_from_slice(b"{\"");
            out.extend_from_slice(ticket.verb.name().as_bytes());
            out.extend_from_slice(b"\":");
            let phrases = &phrases[ticket.destination];
            match self.outcome(ticket) {
                Ok(None) => {
                    phrases.write_dropped(&mut out, ticket);
                    write_number(&mut out, b",\"status\":", 200);
                }
                Ok(Some((written, shard))) => {
                    phrases.write_success(&mut out, ticket, written, shard)?;
                    write_number(&mut out, b",\"status\":", status_of(written).into());
                }
                Err(error) => {
                    phrases.open(&mut out, ticket);
                    write_number(&mut out, b",\"status\":", error.status().into());
                    out.extend_from_slice(b",\"error\":");
                    out.extend_from_slice(error.to_json().to_string().as_bytes());
                }
            }
            out.extend_from_slice(b"}},");
        }
        out.pop_if(|last| *last == b',');
        out.extend_from_slice(b"]}");
        Ok(out)
    }

    /// The answer for a batch of one.
    pub fn single_response(&self) -> Result<Response> {
        let ([ticket], [destination]) = (&self.tickets[..], &self.destinations[..]) else {
            return Err(Error::new(ErrorKind::IllegalState, "a single write turned into several"));
        };
        let mut out = Vec::with_capacity(self.size());
        let Some((written, shard)) = self.outcome(ticket).map_err(Error::clone)? else {
            Phrases::of(destination).write_dropped(&mut out, ticket);
            out.push(b'}');
            return Ok(Response::json_bytes(out));
        };
        Phrases::of(destination).write_success(&mut out, ticket, written, shard)?;
        out.push(b'}');
        let response = Response::json_bytes(out).with_status(status_of(written));
        Ok(match written.outcome {
            Outcome::Created => response.with_header(LOCATION, &location(index_name(destination), ticket)),
            _ => response,
        })
    }

    /// `None` for a document that a pipeline dropped.
    fn outcome<'a>(&'a self, ticket: &'a Ticket) -> Result<Option<(&'a Written, &'a ShardWritten)>, &'a Error> {
        match &ticket.fate {
            Fate::Sent { parcel, place } => {
                let shard = self.results[*parcel].as_ref()?;
                Ok(Some((shard.items[*place].as_ref()?, shard)))
            }
            Fate::Refused(error) => Err(error),
            Fate::Dropped => Ok(None),
        }
    }
}

impl Phrases {
    fn of(destination: &Destination) -> Self {
        let mut opening = b"{\"_index\":".to_vec();
        write_string(&mut opening, index_name(destination));
        opening.extend_from_slice(b",\"_id\":");
        let replicas = destination.target.as_ref().map_or(0, |target| target.index.settings.number_of_replicas);
        let mut shards = Vec::with_capacity(64);
        write_number(&mut shards, b",\"_shards\":{\"total\":", u64::from(replicas) + 1);
        shards.extend_from_slice(b",\"successful\":");
        Self { opening, shards }
    }

    fn open(&self, out: &mut Vec<u8>, ticket: &Ticket) {
        out.extend_from_slice(&self.opening);
        write_string(out, &ticket.id);
    }

    fn write_dropped(&self, out: &mut Vec<u8>, ticket: &Ticket) {
        self.open(out, ticket);
        out.extend_from_slice(br#","_version":-3,"result":"noop","_shards":{"total":0,"successful":0,"failed":0}"#);
    }

    /// Leaves the object open.
    fn write_success(&self, out: &mut Vec<u8>, ticket: &Ticket, written: &Written, shard: &ShardWritten) -> Result<()> {
        const NO_SHARDS: &[u8] = b",\"_shards\":{\"total\":0,\"successful\":0,\"failed\":0},\"_seq_no\":";
        self.open(out, ticket);
        if written.is_nothing() {
            out.extend_from_slice(br#","_version":-1,"result":"noop","_shards":{"total":0,"successful":0,"failed":0}"#);
            out.extend_from_slice(if ticket.fetch.is_some() { br#","get":{"found":false}"# } else { b"" });
            return Ok(());
        }
        write_number(out, b",\"_version\":", written.version);
        out.extend_from_slice(match written.outcome {
            Outcome::Created => b",\"result\":\"created\"",
            Outcome::Updated => b",\"result\":\"updated\"",
            Outcome::Deleted => b",\"result\":\"deleted\"",
            Outcome::NotFound => b",\"result\":\"not_found\"",
            Outcome::Noop => b",\"result\":\"noop\"",
        });
        let wrote = written.outcome != Outcome::Noop;
        if shard.forced_refresh && wrote {
            out.extend_from_slice(b",\"forced_refresh\":true");
        }
        if wrote {
            write_number(out, &self.shards, shard.copies.successful.into());
            write_number(out, b",\"failed\":", shard.copies.failures.len() as u64);
            if !shard.copies.failures.is_empty() {
                let describe =
                    |(node, error): &(_, Error)| json!({"_node": node, "reason": error.to_json(), "primary": false});
                let failures: Value = shard.copies.failures.iter().map(describe).collect();
                out.extend_from_slice(format!(",\"failures\":{failures}").as_bytes());
            }
        }
        write_number(out, if wrote { b"},\"_seq_no\":" } else { NO_SHARDS }, written.seq_no.0);
        write_number(out, b",\"_primary_term\":", written.term.0);
        if let Some(fetch) = &ticket.fetch {
            write_number(out, b",\"get\":{\"_seq_no\":", written.seq_no.0);
            write_number(out, b",\"_primary_term\":", written.term.0);
            out.extend_from_slice(b",\"found\":true");
            if let Some(source) = &written.source {
                out.extend_from_slice(b",\"_source\":");
                write_source(out, source, fetch)?;
            }
            out.push(b'}');
        }
        Ok(())
    }
}

fn index_name(destination: &Destination) -> &str {
    destination.target.as_ref().map_or(&destination.name, |target| &target.index.name)
}

fn status_of(written: &Written) -> u16 {
    match written.outcome {
        Outcome::Created => 201,
        Outcome::NotFound => 404,
        Outcome::Updated | Outcome::Deleted | Outcome::Noop => 200,
    }
}

fn location(index: &str, ticket: &Ticket) -> String {
    let escape = |text| utf8_percent_encode(text, ESCAPED_IN_URLS);
    let path = format!("/{}/_doc/{}", escape(index), escape(&ticket.id));
    match &ticket.routing {
        Some(routing) => format!("{path}?routing={}", escape(routing)),
        None => path,
    }
}

#[inline]
pub(super) fn write_number(out: &mut Vec<u8>, before: &[u8], number: u64) {
    out.extend_from_slice(before);
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}
