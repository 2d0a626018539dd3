//! A connection whose every failure names the server.

use std::time::Duration;

use futures_util::{Stream, TryStreamExt};
use shoal_model::{Error, Result};
use tokio::task::JoinHandle;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{FromSql, ToSql};
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Postgres;
use crate::Endpoint;
use crate::endpoint::CONNECT_TIMEOUT;

/// A key must have the same text in the log and in a query, whatever the role's defaults. Without `row_security=off`
/// a policy would hide rows in silence; with it, reading fails.
const SETTINGS: &str = "SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; SET IntervalStyle = 'iso_8601';
    SET extra_float_digits = 3; SET bytea_output = 'hex'; SET row_security = off; SET statement_timeout = 0;
    SET default_transaction_isolation = 'read committed'";
const KEEPALIVE: Duration = Duration::from_secs(10);
/// A decoding can take long, so it is by TCP that a server is found to be gone.
const DEAD_AFTER: Duration = Duration::from_secs(60);

pub(super) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

pub(super) struct Connection<'a> {
    pub endpoint: &'a Endpoint,
    pub client: Client,
    driver: JoinHandle<Result<(), tokio_postgres::Error>>,
}

/// Otherwise the socket would stay open until the server had answered all that it was asked.
impl Drop for Connection<'_> {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl<'a> Connection<'a> {
    pub async fn open(source: &'a Postgres, name: &str) -> Result<Self> {
        let endpoint = &source.endpoint;
        let mut config = Config::new();
        config.host(&endpoint.host).port(endpoint.port).dbname(&source.database).application_name(name);
        config.user(endpoint.username.as_deref().unwrap_or_default());
        config.ssl_mode(if endpoint.uses_tls { SslMode::Require } else { SslMode::Disable });
        config.keepalives_idle(KEEPALIVE).keepalives_interval(KEEPALIVE).tcp_user_timeout(DEAD_AFTER);
        if let Some(password) = &endpoint.password {
            config.password(password);
        }
        let open = async {
            let connected = config.connect(MakeRustlsConnect::new(endpoint.tls()?)).await;
            let (client, driver) = connected.map_err(|error| endpoint.failure_of(&error))?;
            let connection = Self { endpoint, client, driver: tokio::spawn(driver) };
            connection.client.batch_execute(SETTINGS).await.map_err(|error| connection.failure(&error))?;
            Ok(connection)
        };
        endpoint.within(CONNECT_TIMEOUT, open).await
    }

    pub fn failure(&self, error: &tokio_postgres::Error) -> Error {
        match error.as_db_error() {
            Some(error) => self.endpoint.failure(error),
            None => self.endpoint.failure_of(error),
        }
    }

    pub async fn rows(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        self.client.query(sql, params).await.map_err(|error| self.failure(&error))
    }

    pub async fn row(&self, sql: &str, params: Params<'_>) -> Result<Row> {
        self.client.query_one(sql, params).await.map_err(|error| self.failure(&error))
    }

    pub async fn value<T: for<'r> FromSql<'r>>(&self, sql: &str, params: Params<'_>) -> Result<T> {
        self.get(&self.row(sql, params).await?, 0)
    }

    /// The server sends rows only as fast as they are taken.
    pub async fn stream(&self, sql: &str, params: Params<'_>) -> Result<impl Stream<Item = Result<Row>> + use<'_, 'a>> {
        let rows = self.client.query_raw(sql, params.to_vec()).await.map_err(|error| self.failure(&error))?;
        Ok(rows.map_err(|error| self.failure(&error)))
    }

    pub fn get<'r, T: FromSql<'r>>(&self, row: &'r Row, column: usize) -> Result<T> {
        row.try_get(column).map_err(|error| self.failure(&error))
    }
}

pub(super) fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}
