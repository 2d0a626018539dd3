//! Keeping the index in step for as long as the connections last: the log and the copy take turns.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shoal_model::chance::wall_clock_millis;
use shoal_model::{Error, Result};
use tokio::time::{Instant, sleep};
use tokio_postgres::types::PgLsn;

use super::Postgres;
use super::changes::{Batch, Changes, Key};
use super::connection::{Connection, quoted};
use super::rows::Reader;
use super::slot::Slot;
use super::table::Table;
use super::wire::Message;
use crate::{Backlog, MAX_ITEM_BYTES, Mirror, Phase};

/// A round ends with the transaction that takes it past either.
const ROUND_MESSAGES: i32 = 20_000;
const ROUND_BYTES: u64 = 1 << 30;
const VISIBILITY_POLL: Duration = Duration::from_millis(20);
/// Leaves room for any log above it.
const HIGHEST_FIRST_VERSION: u64 = 1 << 62;

/// Peeking leaves the slot where it is, until the position that follows has been saved.
const PEEK: &str = "
    SELECT substring(data FROM 1 FOR $5::int) FROM pg_logical_slot_peek_binary_changes(
        $1::text::name, $2, $3, 'proto_version', '1', 'publication_names', $4::text)";

/// The log has the low 32 bits of each id. The whole id is the one nearest to the snapshot's.
const ARE_VISIBLE: &str = "
    SELECT coalesce(bool_and(txid_visible_in_snapshot(
        latest + ((id - latest + 2147483648) & 4294967295) - 2147483648, snapshot)), true)
    FROM txid_current_snapshot() AS snapshot, txid_snapshot_xmax(snapshot) AS latest, unnest($1::int8[]) AS id";

#[derive(Clone, Default, Serialize, Deserialize)]
struct Position {
    /// The index has every transaction that commits before this. The slot is never beyond its saved value.
    lsn: u64,
    /// Added to a position to make a version, so that versions go on rising when the log is another server's.
    offset: u64,
    /// See [`Slot::link`]. It is empty while the slot is being replaced.
    link: String,
    shape: String,
    index: String,
    resyncs: u64,
    copy: Option<TableCopy>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct TableCopy {
    /// The version when it began. A document that has a lower one at its end has no row.
    floor: u64,
    after: Option<Key>,
    rows: u64,
}

impl Position {
    fn read(stored: &Value) -> Result<Option<Self>> {
        Option::deserialize(stored).map_err(|why| Error::corrupt(format!("the position cannot be read: {why}")))
    }

    fn version(&self, lsn: u64) -> u64 {
        lsn.saturating_add(self.offset)
    }
}

/// What a status shows of it. The key that a copy has reached is the table's data, and is left out.
pub fn describe_position(stored: &Value) -> Value {
    let Ok(Some(position)) = Position::read(stored) else { return Value::Null };
    let mut shown = json!({"lsn": PgLsn::from(position.lsn).to_string()});
    position.copy.into_iter().for_each(|copy| shown["copied_rows"] = copy.rows.into());
    shown
}

pub(super) struct Session<'a> {
    source: &'a Postgres,
    slot: Slot<'a>,
    log: &'a Connection<'a>,
    mirror: &'a dyn Mirror,
    reader: Reader<'a>,
    table: Table,
    position: Position,
    /// The slot's position.
    confirmed: u64,
}

impl<'a> Session<'a> {
    pub async fn open(
        source: &'a Postgres,
        slot: Slot<'a>,
        log: &'a Connection<'a>,
        mirror: &'a dyn Mirror,
    ) -> Result<Self> {
        let table = Table::describe(slot.connection, source).await?;
        slot.check(&table).await?;
        let position = Position::read(&mirror.position())?.unwrap_or_default();
        let (link, confirmed, end) = (slot.link(&table).await?, slot.confirmed().await?, slot.end_of_log().await?);
        let is_linked = link.as_ref() == Some(&position.link);
        let confirmed = confirmed.filter(|confirmed| is_linked && (*confirmed..=end).contains(&position.lsn));
        let reader = Reader::new(slot.connection, mirror);
        let mut session =
            Self { source, slot, log, mirror, reader, table, position, confirmed: confirmed.unwrap_or(0) };
        if confirmed.is_none() {
            session.start_over().await?;
        }
        Ok(session)
    }

    /// For when the log cannot say what has changed since the position.
    async fn start_over(&mut self) -> Result<()> {
        let index = self.mirror.open_index(self.position.index.is_empty()).await?;
        self.position.link.clear();
        self.note_position();
        // A driver that has been replaced fails here, and leaves its successor's slot alone.
        self.mirror.save().await?;
        self.mirror.enter(Phase::WaitingForTransactions);
        self.confirmed = self.slot.create(&self.table).await?;
        let unpublished = || self.source.endpoint.failure("the table has left its publication");
        let link = self.slot.link(&self.table).await?.ok_or_else(unpublished)?;
        self.adopt(index, link, self.confirmed).await
    }

    /// Begins a copy whose versions are above any that the index may hold.
    async fn adopt(&mut self, index: String, link: String, lsn: u64) -> Result<()> {
        let highest = self.mirror.highest_version().await?.max(self.position.version(self.position.lsn));
        if highest >= HIGHEST_FIRST_VERSION {
            return Err(Error::illegal_argument(format!(
                "the index has the version [{highest}], too high to go on from"
            )));
        }
        let offset = (highest + 1).saturating_sub(lsn);
        self.position = Position { lsn, offset, link, index, ..Position::default() };
        self.begin_copy().await?;
        self.mirror.save().await
    }

    async fn begin_copy(&mut self) -> Result<()> {
        self.mirror.suggest_fields(self.table.fields()).await?;
        let position = &mut self.position;
        position.copy = Some(TableCopy { floor: position.version(position.lsn), ..TableCopy::default() });
        (position.shape, position.resyncs) = (self.table.shape(), self.mirror.resyncs());
        self.note_position();
        Ok(())
    }

    fn note_position(&self) {
        self.mirror.reach(json!(self.position));
    }

    pub async fn run(mut self) -> Result<Infallible> {
        loop {
            let (started, started_millis) = (Instant::now(), wall_clock_millis());
            let end = self.slot.end_of_log().await?;
            self.notice_changes(end).await?;
            self.mirror.enter(self.phase());
            if end > self.position.lsn {
                self.follow(end).await?;
            }
            let behind = end.saturating_sub(self.position.lsn);
            if behind > 0 {
                // The next round begins at the slot.
                self.mirror.save().await?;
            }
            self.confirm().await?;
            let is_copying = self.position.copy.is_some();
            self.mirror.measured(Backlog::WalBytes(behind), (behind == 0 && !is_copying).then_some(started_millis));
            if is_copying {
                self.copy(Instant::now() + started.elapsed().max(self.source.poll_interval)).await?;
            } else if behind == 0 {
                sleep(self.source.poll_interval).await;
            }
        }
    }

    fn phase(&self) -> Phase {
        if self.position.copy.is_some() { Phase::Copying } else { Phase::Following }
    }

    /// Those that the log does not tell of: to the table's definition, to its publication, and to the index.
    async fn notice_changes(&mut self, end: u64) -> Result<()> {
        if end > self.position.lsn {
            self.table = Table::describe(self.slot.connection, self.source).await?;
            if self.slot.link(&self.table).await?.as_ref() != Some(&self.position.link) {
                self.slot.check(&self.table).await?;
                return self.start_over().await;
            }
        }
        let (index, position) = (self.mirror.open_index(false).await?, &self.position);
        if index != position.index {
            self.adopt(index, position.link.clone(), position.lsn).await
        } else if position.shape != self.table.shape() || position.resyncs != self.mirror.resyncs() {
            self.begin_copy().await
        } else {
            Ok(())
        }
    }

    /// Also while the table is idle, or the server would keep the log of every other table.
    async fn confirm(&mut self) -> Result<()> {
        let saved = Position::read(&self.mirror.saved_position())?.unwrap_or_default();
        if saved.link == self.position.link && saved.lsn > self.confirmed {
            self.slot.advance(saved.lsn).await?;
            self.confirmed = saved.lsn;
        }
        Ok(())
    }

    /// One round of the log. The server spools it, so a transaction of any size takes one batch of memory here.
    async fn follow(&mut self, end: u64) -> Result<()> {
        let (log, until) = (self.log, end.min(self.position.lsn.saturating_add(ROUND_BYTES)));
        let (publication, cut_at) = (quoted(self.slot.publication()), MAX_ITEM_BYTES as i32);
        let messages =
            log.stream(PEEK, &[&self.slot.name, &PgLsn::from(until), &ROUND_MESSAGES, &publication, &cut_at]).await?;
        let mut messages = pin!(messages);
        let (mut changes, mut count, phase) = (Changes::new(&self.table, self.position.lsn), 0_i64, self.phase());
        loop {
            let row = messages.try_next().await?;
            if let Some(row) = &row {
                let message = Message::parse(log.get(row, 0)?);
                changes.take(message.ok_or_else(|| log.endpoint.failure("it sent a change that cannot be read"))?);
                count += 1;
            }
            if row.is_none() || changes.is_batch_full() {
                let Batch { keys, transactions, position, .. } = std::mem::take(&mut changes.batch);
                // A commit is in the log before others can see it, and for long if a synchronous standby is slow.
                let connection = self.slot.connection;
                while !transactions.is_empty() && !connection.value::<bool>(ARE_VISIBLE, &[&transactions]).await? {
                    self.mirror.enter(Phase::WaitingForTransactions);
                    sleep(VISIBILITY_POLL).await;
                }
                self.mirror.enter(phase);
                self.reader.refresh(&self.table, &Vec::from_iter(keys), self.position.version(position)).await?;
            }
            if row.is_none() {
                break;
            }
        }
        self.position.lsn = if count < ROUND_MESSAGES.into() { changes.end.max(until) } else { changes.end };
        if changes.needs_copy {
            return self.begin_copy().await;
        }
        self.note_position();
        Ok(())
    }

    async fn copy(&mut self, until: Instant) -> Result<()> {
        let version = self.position.version(self.position.lsn);
        while let Some(copy) = self.position.copy.as_mut().filter(|_| Instant::now() < until) {
            match self.reader.copy(&self.table, copy.after.as_ref(), version).await? {
                Some((last, rows)) => (copy.after, copy.rows) = (Some(last), copy.rows + rows as u64),
                None => {
                    self.mirror.enter(Phase::RemovingOldDocuments);
                    self.mirror.remove_older(copy.floor).await?;
                    self.position.copy = None;
                }
            }
            self.note_position();
        }
        Ok(())
    }
}
