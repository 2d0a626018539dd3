//! A PostgreSQL table.
//!
//! Logical decoding says which keys have changed, and the rows are then read from the table. So the copy and the
//! changes render a row alike, and values that the log leaves out (TOAST, generated columns) are there.
//!
//! A document's version comes from a position in the log, and its row was read when every transaction before that
//! position was visible. It may be newer than its version, but then a change with a higher version is still to come. So
//! writes can be repeated and can arrive in any order, and the copy needs no snapshot: it goes on by key after a crash.

mod changes;
mod connection;
mod rows;
mod session;
mod slot;
mod table;
mod wire;

use std::convert::Infallible;
use std::time::Duration;

use serde_json::Value;
use shoal_model::Result;
use shoal_model::units::parse_time;

use self::connection::Connection;
use self::session::Session;
pub use self::session::describe_position;
use self::slot::Slot;
use self::table::Table;
use crate::options::Options;
use crate::{Endpoint, Mirror};

const POLL_INTERVALS: std::ops::RangeInclusive<Duration> = Duration::from_millis(10)..=Duration::from_secs(60);
const CHECK_TIMEOUT: Duration = Duration::from_secs(25);

pub struct Postgres {
    pub(crate) endpoint: Endpoint,
    database: String,
    schema: String,
    table: String,
    columns: Option<Vec<String>>,
    /// Without one, the river makes its own.
    publication: Option<String>,
    poll_interval: Duration,
    /// Whether the index may have documents already, which are then replaced or deleted.
    pub overwrites: bool,
}

impl Postgres {
    pub(crate) fn parse(given: &Value) -> Result<Self> {
        let mut options = Options::of("postgresql", given)?;
        let endpoint = Endpoint::parse(&mut options, [5432; 2])?;
        if endpoint.username.is_none() {
            return Err(options.fault("username", "given"));
        }
        let interval = options.text("poll_interval")?;
        let interval = parse_time(interval.as_deref().unwrap_or("1s"), "").ok().flatten();
        let source = Self {
            endpoint,
            poll_interval: interval
                .filter(|interval| POLL_INTERVALS.contains(interval))
                .ok_or_else(|| options.fault("poll_interval", "a time from 10ms to 1m"))?,
            database: options.required("database")?,
            schema: options.text("schema")?.unwrap_or_else(|| "public".into()),
            table: options.required("table")?,
            columns: options.texts("columns")?,
            publication: options.text("publication")?,
            overwrites: options.flag("overwrite", false)?,
        };
        if source.columns.as_ref().is_some_and(Vec::is_empty) {
            return Err(options.fault("columns", "left out, or name a column"));
        }
        options.finish().map(|()| source)
    }

    pub(crate) fn subject(&self) -> String {
        format!("the table [{}].[{}] of the database [{}]", self.schema, self.table, self.database)
    }

    /// Finds what is wrong with the server's set-up, and changes nothing. `slot` names all that a river makes there.
    pub async fn check(&self, slot: &str) -> Result<()> {
        let check = async {
            let connection = Connection::open(self, slot).await?;
            let table = Table::describe(&connection, self).await?;
            Slot::new(&connection, self, slot).check(&table).await
        };
        self.endpoint.within(CHECK_TIMEOUT, check).await
    }

    pub async fn run(&self, slot: &str, mirror: &dyn Mirror) -> Result<Infallible> {
        // A large transaction keeps one busy while its rows are read over the other.
        let (connection, log) = (Connection::open(self, slot).await?, Connection::open(self, slot).await?);
        Session::open(self, Slot::new(&connection, self, slot), &log, mirror).await?.run().await
    }

    /// Drops the slot, and the river's own publication.
    pub async fn clean_up(&self, slot: &str) -> Result<()> {
        let clean_up = async { Slot::new(&Connection::open(self, slot).await?, self, slot).drop_all().await };
        self.endpoint.within(CHECK_TIMEOUT, clean_up).await
    }
}
