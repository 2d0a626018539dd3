//! What a river keeps on the server: a replication slot, and a publication unless it is given one.

use std::time::Duration;

use shoal_model::{Error, Result};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::PgLsn;

use super::Postgres;
use super::connection::{Connection, quoted};
use super::table::Table;

const LOOK_EVERY: Duration = Duration::from_millis(100);
const DROP_ATTEMPTS: u32 = 50;

const SERVER: &str = "
    SELECT current_setting('server_version_num')::int >= 130000, current_setting('wal_level') = 'logical',
        NOT pg_is_in_recovery(),
        EXISTS (SELECT FROM pg_catalog.pg_roles WHERE rolname = current_user AND (rolsuper OR rolreplication
            OR oid IN (SELECT member FROM pg_catalog.pg_auth_members WHERE roleid::regrole::text = 'rds_replication'))),
        (SELECT count(*) FROM pg_catalog.pg_replication_slots WHERE slot_name::text <> $1)
            < current_setting('max_replication_slots')::int";

const MAY_PUBLISH: &str = "
    SELECT pg_has_role(relowner, 'USAGE') AND has_database_privilege(current_database(), 'CREATE')
    FROM pg_catalog.pg_class WHERE oid = $1";

/// The text changes if the table has been out of the publication meanwhile, or the publication was altered. Older
/// servers have no `rowfilter`.
const PUBLISHED: &str = "
    SELECT concat_ws('/', p.oid, p.xmin, (SELECT r.oid FROM pg_catalog.pg_publication_rel r
        WHERE r.prpubid = p.oid AND r.prrelid = $2))
    FROM pg_catalog.pg_publication p
    JOIN pg_catalog.pg_publication_tables t ON t.pubname = p.pubname
    WHERE p.pubname::text = $1 AND t.schemaname::text = $3 AND t.tablename::text = $4
        AND p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND to_jsonb(t) ->> 'rowfilter' IS NULL";

const CONFIRMED: &str = "
    SELECT confirmed_flush_lsn FROM pg_catalog.pg_replication_slots
    WHERE slot_name::text = $1 AND database = current_database() AND restart_lsn IS NOT NULL
        AND confirmed_flush_lsn IS NOT NULL AND wal_status <> 'lost'
        AND to_jsonb(pg_replication_slots) ->> 'invalidation_reason' IS NULL";

pub(super) struct Slot<'a> {
    pub connection: &'a Connection<'a>,
    source: &'a Postgres,
    pub name: &'a str,
}

impl<'a> Slot<'a> {
    pub fn new(connection: &'a Connection<'a>, source: &'a Postgres, name: &'a str) -> Self {
        Self { connection, source, name }
    }

    pub fn publication(&self) -> &str {
        self.source.publication.as_deref().unwrap_or(self.name)
    }

    pub async fn check(&self, table: &Table) -> Result<()> {
        let server = self.connection.row(SERVER, &[&self.name]).await?;
        let faults = [
            "is older than PostgreSQL 13",
            "does not have wal_level = logical. Run ALTER SYSTEM SET wal_level = logical, and restart it",
            "is a standby. A river reads from the primary",
            "does not let this role use replication slots. Run ALTER ROLE … REPLICATION",
            "has no free replication slot. Raise max_replication_slots",
        ];
        for (column, fault) in faults.into_iter().enumerate() {
            if !self.connection.get::<bool>(&server, column)? {
                return Err(Error::illegal_argument(format!("the server at [{}] {fault}", self.source.endpoint)));
            }
        }
        let reason = match &self.source.publication {
            _ if self.link(table).await?.is_some() => return Ok(()),
            None if self.connection.value(MAY_PUBLISH, &[&table.oid]).await? => return Ok(()),
            None => format!(
                "to publish {0}, the role must own it and have CREATE on the database. Or let its owner run \
                 CREATE PUBLICATION … FOR TABLE {0}, and name that as [publication]",
                table.name
            ),
            Some(name) => format!(
                "the publication [{name}] must exist, and publish every insert, update, delete and truncate of {}",
                table.name
            ),
        };
        Err(Error::illegal_argument(reason))
    }

    /// A text that stays the same for as long as the log has every change of the table. `None` if it is not published.
    pub async fn link(&self, table: &Table) -> Result<Option<String>> {
        let Postgres { schema, table: name, .. } = self.source;
        let found = self.connection.rows(PUBLISHED, &[&self.publication(), &table.oid, schema, name]).await?;
        let Some(row) = found.first() else { return Ok(None) };
        // After a recovery to an earlier point, the same positions hold other changes.
        let timeline = "SELECT left(pg_walfile_name(pg_current_wal_flush_lsn()), 8)";
        let timeline: String = self.connection.value(timeline, &[]).await?;
        Ok(Some(format!("{timeline}/{}/{}", self.connection.get::<&str>(row, 0)?, table.identity())))
    }

    pub async fn end_of_log(&self) -> Result<u64> {
        self.connection.value::<PgLsn>("SELECT pg_current_wal_flush_lsn()", &[]).await.map(u64::from)
    }

    /// Where decoding would begin. `None` if the slot is missing or of no use.
    pub async fn confirmed(&self) -> Result<Option<u64>> {
        let found = self.connection.rows(CONFIRMED, &[&self.name]).await?;
        found.first().map(|row| self.connection.get::<PgLsn>(row, 0).map(u64::from)).transpose()
    }

    /// Lets the server forget what comes before.
    pub async fn advance(&self, to: u64) -> Result<()> {
        let sql = "SELECT FROM pg_replication_slot_advance($1::text::name, $2)";
        self.connection.rows(sql, &[&self.name, &PgLsn::from(to)]).await.map(drop)
    }

    /// Replaces any that there is. Returns its position once every transaction before that is visible.
    pub async fn create(&self, table: &Table) -> Result<u64> {
        self.drop_all().await?;
        // Decoding fails on changes that are older than the publication, so that comes first.
        if self.source.publication.is_none() {
            let sql = format!("CREATE PUBLICATION {} FOR TABLE ONLY {}", quoted(self.name), table.name);
            self.connection.rows(&sql, &[]).await?;
        }
        let sql = "SELECT lsn FROM pg_create_logical_replication_slot($1::text::name, 'pgoutput')";
        let position: PgLsn = self.connection.value(sql, &[&self.name]).await?;
        let now: i64 = self.connection.value("SELECT txid_current()", &[]).await?;
        let have_ended = "SELECT txid_snapshot_xmin(txid_current_snapshot()) > $1";
        while !self.connection.value::<bool>(have_ended, &[&now]).await? {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        Ok(position.into())
    }

    pub async fn drop_all(&self) -> Result<()> {
        let of_slot = "FROM pg_catalog.pg_replication_slots WHERE slot_name::text = $1";
        for attempt in 1.. {
            // An earlier driver's query outlives its connection.
            let end = format!("SELECT pg_terminate_backend(active_pid) {of_slot} AND active");
            self.connection.rows(&end, &[&self.name]).await?;
            let sql = format!("SELECT pg_drop_replication_slot(slot_name) {of_slot}");
            match self.connection.client.execute(&sql, &[&self.name]).await {
                Ok(_) => break,
                Err(error) if error.code() == Some(&SqlState::OBJECT_IN_USE) && attempt < DROP_ATTEMPTS => {}
                Err(error) => return Err(self.connection.failure(&error)),
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        self.connection.rows(&format!("DROP PUBLICATION IF EXISTS {}", quoted(self.name)), &[]).await.map(drop)
    }
}
