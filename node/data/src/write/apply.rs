//! Applying one shard's share of a request to its engine, a batch at a time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde_json::Value;
use shoal_engine::{Applied, Mark, Receipt, Stamp, Writer};
use shoal_mapping::{DocumentParser, Mapping, Parsed};
use shoal_model::settings::SlowPhase;
use shoal_model::succession::Tenure;
use shoal_model::{Access, Error, ErrorKind, Expect, IndexMeta, KeySpace, Result};
use shoal_resources::Reservation;
use shoal_rpc::documents::{Action, Attempt, Outcome, Update, Write, Written};
use shoal_script::Scripts;

use super::parse::{Rows, parse, parse_routed, primary_parser, with_fields};
use super::script::{self, Decision, Existing};
use super::{copy, receipt};
use crate::Shard;
use crate::get::routing_missing;
use crate::metrics::METRICS;
use crate::replication::Primary;
use crate::upkeep::Upkeep;

/// A batch ends after this much, which bounds its memory and how long it keeps other writers from the shard.
const BATCH_BYTES: usize = 2 << 20;
/// What a write counts as, beside its source.
const WRITE_BYTES: usize = 100;
/// The same for one with a script, which may run long.
const SCRIPT_BYTES: usize = 16 << 10;

pub struct ShardJob {
    pub shard: Arc<Shard>,
    pub primary: Arc<Primary>,
    attempt: Attempt,
    writes: Arc<Vec<Write>>,
    /// For the writes that are done, in order.
    pub answers: Vec<Result<Written>>,
    /// How many of the answers are in logged receipts.
    receipted: usize,
    /// The answers hold once the copies have the operations through this.
    pub mark: Mark,
    /// Whether this attempt has logged anything.
    pub has_logged: bool,
    /// Why the master did not add the fields that the next batch needs.
    pub fields_refused: Option<Error>,
    /// Why a cold segment could not be read. One wait in vain for the bucket is enough for a request.
    unreachable: Option<Error>,
    /// Pays for the sources in the answers.
    returned: Reservation,
}

pub enum Progress {
    Applied,
    /// The next write needs fields that this version of the mapping lacks.
    NeedsFields {
        updates: Vec<Value>,
        mapping_version: u64,
    },
    /// The index takes no writes until its heir has taken over, or has failed to.
    Paused,
}

/// The document, if the write brings all of one.
pub fn whole_source(write: &Write) -> Option<&Bytes> {
    match &write.action {
        Action::Index(source) => Some(source),
        Action::Copy(copied) => copied.source.as_ref(),
        Action::Update(_) | Action::Delete => None,
    }
}

fn sent_source(write: &Write) -> &[u8] {
    if let Action::Update(update) = &write.action { &update.doc } else { whole_source(write).map_or(&[], |it| it) }
}

pub fn source_len(write: &Write) -> usize {
    sent_source(write).len()
}

impl ShardJob {
    /// Starts where earlier attempts have come to, on whichever primary they were made.
    pub fn resume(
        shard: Arc<Shard>,
        attempt: Attempt,
        writes: Arc<Vec<Write>>,
        mut returned: Reservation,
    ) -> Result<Self> {
        let primary = shard.primary()?;
        let mut answers = receipt::decode(&shard.engine.answered(attempt.id)?)?;
        // Asked last: within a term nothing is rolled back, so the receipts are of operations before the mark.
        let mark = shard.engine.logged_in(primary.term).map_err(crate::maintain::not_primary)?;
        answers.truncate(writes.len());
        for (write, written) in writes.iter().zip(&mut answers) {
            if let (Action::Update(update), Ok(written)) = (&write.action, written)
                && update.return_source
            {
                let found = shard.engine.get_realtime(&write.id).ok().and_then(|(found, _)| found);
                let source = found.filter(|found| found.stamp.seq_no == written.seq_no).and_then(|it| it.source);
                written.source = source.filter(|source| returned.grow(source.len()).is_ok());
            }
        }
        let receipted = answers.len();
        answers.reserve(writes.len() - receipted);
        let (has_logged, fields_refused, unreachable) = (false, None, None);
        Ok(Self {
            shard,
            primary,
            attempt,
            writes,
            answers,
            receipted,
            mark,
            has_logged,
            fields_refused,
            unreachable,
            returned,
        })
    }

    /// What to tell the coordinator when the job cannot be seen through. It tries again in either case.
    pub fn interrupted(&self, cause: Error) -> Error {
        let kind = if self.receipted > 0 { ErrorKind::OutcomeUnknown } else { ErrorKind::NotPrimary };
        Error::new(kind, cause.to_string())
    }

    pub fn is_done(&self) -> bool {
        self.answers.len() == self.writes.len()
    }

    /// Answers the next batch of writes, or as many of them as the mapping allows. Blocks.
    pub fn step(&mut self, upkeep: &Arc<Upkeep>, scripts: &Scripts) -> Result<Progress> {
        let (started, start, end) = (Instant::now(), self.answers.len(), self.batch_end());
        let (receipted, outcome) = (self.receipted, self.apply_batch(end, scripts));
        let progress = match self.shard.checked(outcome) {
            Ok(progress) => progress,
            // After an attempt that may yet arrive, no answer may be given that no receipt records.
            Err(error) if self.attempt.is_in_doubt || self.shard.engine.logged_in(self.primary.term).is_err() => {
                return Err(self.interrupted(error));
            }
            Err(error) => {
                // Nothing of the batch took effect, so a conflict with an earlier write of it does not stand either.
                self.answers.truncate(start);
                self.answers.resize(end, Err(error));
                Progress::Applied
            }
        };
        if self.receipted > receipted {
            self.has_logged = true;
            let (operations, is_durable) = (self.mark.operations, self.shard.is_durable());
            self.primary.update(&self.shard, |group| match is_durable {
                true => group.want_committed(operations),
                false => group.logged(operations),
            });
            upkeep.after_write(&self.shard);
        }
        self.count(start, started.elapsed());
        Ok(progress)
    }

    fn batch_end(&self) -> usize {
        let mut bytes = 0;
        let has_room = |write: &&Write| {
            let before = bytes;
            let is_scripted = matches!(&write.action, Action::Update(update) if update.script.is_some());
            bytes += source_len(write) + if is_scripted { SCRIPT_BYTES } else { WRITE_BYTES };
            before < BATCH_BYTES
        };
        self.answers.len() + self.writes[self.answers.len()..].iter().take_while(has_room).count()
    }

    fn apply_batch(&mut self, end: usize, scripts: &Scripts) -> Result<Progress> {
        let index = self.shard.index.current();
        let (meta, mapping, refusal) = (&*index.meta, index.mapping()?, self.fields_refused.take());
        let needs = |updates| Progress::NeedsFields { updates, mapping_version: meta.mapping_version };
        let writes = &self.writes[self.answers.len()..end];
        let Rows { bytes, of_write } = match parse(writes, &mapping, meta, refusal.as_ref()) {
            Ok(rows) => rows,
            Err(updates) => return Ok(needs(updates)),
        };

        let looks_up = |write: &Write| write.expect != Expect::FreshId;
        let tiers = self.shard.node.upgrade().filter(|node| node.tiers.cold.is_some() && self.unreachable.is_none());
        let ids = writes.iter().filter(|write| looks_up(write)).map(|write| &*write.id);
        let _loading = tiers.and_then(|node| node.tiers.load_ids(&self.shard.engine.latest(), ids));

        let old_keys = match (meta.succession.tenure, self.shard.node.upgrade()) {
            (Tenure::Building { of, .. }, Some(node)) => node.view.current().index(of).map(|old| old.keys),
            _ => None,
        };
        // An empty index's mapping can still turn sources off.
        self.shard.engine.configure(index.engine_settings()?);
        let mut writer = self.shard.engine.writer(self.primary.term)?;
        // Asked under the lock, so that a flush which follows a new block finds every write that passed it.
        let latest = self.shard.meta();
        if latest.pause().is_some() {
            return Ok(Progress::Paused);
        }
        if latest.is_retired() {
            // No attempt will ever apply these here, so the answers need no receipt.
            self.mark = writer.finish(None)?;
            self.answers.resize(self.writes.len(), Err(latest.superseded()));
            return Ok(Progress::Applied);
        }
        let permission = latest.check_block(Access::Write);
        let permission = |write: &Write| match &write.action {
            Action::Copy(copied) => copy::check_copier(&latest, copied.token),
            _ => permission.clone(),
        };
        writer.reserve(writes.len(), writes.iter().map(source_len).sum(), bytes.len());
        let (returned, mapping) = (&mut self.returned, &*mapping);
        let (parser, row) = (None, Vec::new());
        let mut batch = Batch { writer, meta, mapping, scripts, refusal, returned, old_keys, parser, row };
        let mut progress = Progress::Applied;
        for (write, row) in writes.iter().zip(of_write) {
            let row = self.unreachable.clone().filter(|_| looks_up(write)).map_or(row, Err);
            let answer = match permission(write).and(row).and_then(|row| batch.apply(write, &bytes[row])) {
                Ok(Step::Done(written)) => Ok(written),
                Ok(Step::NeedsFields(update)) => {
                    progress = needs(vec![update]);
                    break;
                }
                Err(error) => Err(name_shard(error, meta, self.shard.id.number)),
            };
            if let Some(error) = answer.as_ref().err().filter(|error| error.kind() == ErrorKind::Repository) {
                self.unreachable = Some(error.clone());
            }
            self.answers.push(answer);
            if batch.writer.logged_bytes() > 2 * BATCH_BYTES {
                break;
            }
        }
        let mut writer = batch.writer;
        if writer.is_empty() && self.attempt.is_in_doubt && self.answers.len() == self.writes.len() {
            writer.pass()?;
        }
        if writer.is_empty() {
            self.mark = writer.finish(None)?;
        } else {
            let answers = &receipt::encode(&self.answers[self.receipted..])?;
            self.mark =
                writer.finish(Some(Receipt { request: self.attempt.id, settled: self.attempt.settled, answers }))?;
            self.receipted = self.answers.len();
        }
        Ok(progress)
    }

    fn count(&self, start: usize, took: Duration) {
        // A step that waits for a mapping may have applied nothing.
        if start == self.answers.len() {
            return;
        }
        let (mut indexed, mut deleted, mut noops, mut failed) = (0, 0, 0, 0);
        for (write, answer) in self.writes[start..].iter().zip(&self.answers[start..]) {
            match answer.as_ref().map(|written| written.outcome) {
                Ok(Outcome::Created | Outcome::Updated) => indexed += 1,
                Ok(Outcome::Deleted | Outcome::NotFound) => deleted += 1,
                Ok(Outcome::Noop) => noops += 1,
                Err(_) => failed += u32::from(!matches!(write.action, Action::Delete)),
            }
        }
        let (stats, each) = (&self.shard.stats, took / (indexed + deleted + noops + failed).max(1));
        stats.index.record_many(indexed.into(), each * indexed);
        stats.delete.record_many(deleted.into(), each * deleted);
        stats.noop_updates.add(noops.into());
        stats.index_failed.add(failed.into());
        METRICS.indexed_as_primary.inc_by(indexed.into());
        self.shard.log_if_slow(SlowPhase::Index, took, || {
            let sources = self.writes[start..self.answers.len()].iter().map(sent_source);
            String::from_utf8_lossy(sources.max_by_key(|source| source.len()).unwrap_or_default()).into_owned()
        });
    }
}

/// As in OpenSearch, errors about the stored document name its shard, and errors about the request do not.
fn name_shard(error: Error, index: &IndexMeta, shard: u32) -> Error {
    match error.kind() {
        ErrorKind::VersionConflict | ErrorKind::DocumentMissing | ErrorKind::DocumentSourceMissing => {
            error.in_shard(index, shard)
        }
        _ => error,
    }
}

/// Writes under the shard's lock.
struct Batch<'a> {
    writer: Writer<'a>,
    meta: &'a IndexMeta,
    mapping: &'a Mapping,
    scripts: &'a Scripts,
    refusal: Option<Error>,
    returned: &'a mut Reservation,
    /// Of the index that this one is being built from.
    old_keys: Option<KeySpace>,
    /// For the documents that updates produce.
    parser: Option<DocumentParser<'a>>,
    row: Vec<u8>,
}

enum Step {
    Done(Written),
    NeedsFields(Value),
}

impl Batch<'_> {
    fn apply(&mut self, write: &Write, row: &[u8]) -> Result<Step> {
        let (id, routing) = (&*write.id, write.routing.as_deref());
        if routing.is_none() && self.mapping.routing_required() && !matches!(write.action, Action::Copy(_)) {
            return Err(routing_missing(self.meta, id));
        }
        match &write.action {
            Action::Index(source) => Ok(indexed(self.writer.index(id, routing, write.expect, source, row)?, None)),
            Action::Update(update) => self.update(write, update),
            Action::Delete => Ok(deleted(self.writer.delete(id, routing, write.expect)?)),
            Action::Copy(copied) => Ok(match copy::apply(&mut self.writer, write, copied, row, self.old_keys)? {
                Some(applied) if copied.source.is_some() => indexed(applied, None),
                Some(applied) => deleted(applied),
                None => Step::Done(Written::NOTHING),
            }),
        }
    }

    /// No other write comes between the read and the write, so an update never has a conflict to retry.
    fn update(&mut self, write: &Write, update: &Update) -> Result<Step> {
        let id = &*write.id;
        let Some(found) = self.writer.get(id)? else {
            let missing = || Error::new(ErrorKind::DocumentMissing, format!("[{id}]: document missing"));
            let upsert = update.upsert.clone().ok_or_else(missing)?;
            let decision = match update.script.as_ref().filter(|_| update.scripted_upsert) {
                Some(script) => script::run(self.scripts, script, None, &upsert)?,
                None => Decision::Write(upsert),
            };
            return match decision {
                Decision::Write(source) => self.index_updated(write, update, None, source),
                Decision::Delete | Decision::Noop => Ok(Step::Done(Written::NOTHING)),
            };
        };
        if write.expect != Expect::Anything {
            self.writer.check(id, write.expect)?;
        }
        let no_source = || Error::new(ErrorKind::DocumentSourceMissing, format!("[{id}]: document source missing"));
        let source = found.source.ok_or_else(no_source)?;
        let routing = found.routing.as_deref();
        let decision = match &update.script {
            Some(script) => {
                let existing = Existing { index: &self.meta.name, id, routing, version: found.stamp.version };
                script::run(self.scripts, script, Some(existing), &source)?
            }
            None => match shoal_source::merge(&source, &update.doc)? {
                merged if update.detect_noop && !merged.changed => Decision::Noop,
                merged => Decision::Write(merged.source.into()),
            },
        };
        match decision {
            Decision::Write(source) => self.index_updated(write, update, routing, source),
            Decision::Noop => Ok(done(Outcome::Noop, found.stamp, self.pay_for_answer(update, &source)?)),
            Decision::Delete => {
                let returned = self.pay_for_answer(update, &source)?;
                let deleted = self.writer.delete(id, write.routing.as_deref().or(routing), write.expect)?;
                Ok(done(Outcome::Deleted, deleted.stamp, returned))
            }
        }
    }

    fn index_updated(&mut self, write: &Write, update: &Update, routing: Option<&str>, source: Bytes) -> Result<Step> {
        self.row.clear();
        let routing = write.routing.as_deref().or(routing);
        let parser = self.parser.get_or_insert_with(|| primary_parser(self.mapping));
        if let Parsed::NeedsFields(fields) = parse_routed(parser, &write.id, routing, &source, &mut self.row)? {
            with_fields(self.mapping, &fields, &self.meta.settings, self.refusal.as_ref())?;
            return Ok(Step::NeedsFields(fields));
        }
        let returned = self.pay_for_answer(update, &source)?;
        Ok(indexed(self.writer.index(&write.id, routing, write.expect, &source, &self.row)?, returned))
    }

    /// Asked before the write, which a refusal then has not made. The answer will hold a second copy.
    fn pay_for_answer(&mut self, update: &Update, source: &Bytes) -> Result<Option<Bytes>> {
        update.return_source.then(|| self.returned.grow(2 * source.len()).map(|()| source.clone())).transpose()
    }
}

fn indexed(applied: Applied, source: Option<Bytes>) -> Step {
    done(if applied.existed { Outcome::Updated } else { Outcome::Created }, applied.stamp, source)
}

fn deleted(applied: Applied) -> Step {
    done(if applied.existed { Outcome::Deleted } else { Outcome::NotFound }, applied.stamp, None)
}

fn done(outcome: Outcome, Stamp { seq_no, term, version }: Stamp, source: Option<Bytes>) -> Step {
    Step::Done(Written { outcome, version, seq_no, term, source })
}
