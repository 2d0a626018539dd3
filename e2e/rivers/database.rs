//! A real PostgreSQL, on a loopback port and a directory of its own.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{Signal, geteuid};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{NoTls, SimpleQueryMessage};

use super::{PASSWORD, certificate, documents, free_port, merged, settles};
use crate::cluster::hosts::program;
use crate::harness::{Client, Process, eventually, files_under};

/// PostgreSQL does not run as root.
const NOBODY: u32 = 65534;

/// The role `river` owns the database `shop`, may replicate, and is no superuser.
pub struct Database {
    process: Option<Process>,
    pub port: u16,
    pub dir: TempDir,
    runtime: Runtime,
}

impl Database {
    pub fn start(settings: &[&str]) -> Self {
        let (dir, runtime) =
            (tempfile::tempdir().unwrap(), Builder::new_current_thread().enable_all().build().unwrap());
        let mut database = Self { process: None, port: free_port(), dir, runtime };
        let (dir, tls) = (database.dir.path(), certificate(database.dir.path()));
        fs::set_permissions(tls.join("key"), Permissions::from_mode(0o600)).unwrap();
        fs::write(dir.join("password"), PASSWORD).unwrap();
        if geteuid().is_root() {
            let paths = files_under(dir).into_iter().chain([dir.to_owned(), tls]);
            paths.for_each(|path| chown(path, Some(NOBODY), Some(NOBODY)).unwrap());
        }
        let options = "-D data -U postgres -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync";
        let made = database.command("initdb").args(options.split(' ')).output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        database.restart(settings);
        let role = format!("CREATE ROLE river LOGIN REPLICATION PASSWORD '{PASSWORD}'");
        for sql in [&*role, "CREATE DATABASE shop OWNER river"] {
            database.run_in("postgres", "postgres", sql).unwrap();
        }
        database
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.env_clear().env("PATH", "/usr/bin:/bin").stdin(Stdio::null()).current_dir(self.dir.path());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// With no checkpoint, so a slot goes back to where it was last stored.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.signal(Signal::QUIT);
            process.exit_status();
        }
    }

    pub fn restart(&mut self, settings: &[&str]) {
        self.crash();
        let port = format!("port={}", self.port);
        let network = ["listen_addresses=127.0.0.1", &port, "unix_socket_directories="];
        let tls = ["ssl=on", "ssl_cert_file=../tls/certificate", "ssl_key_file=../tls/key"];
        let rest = ["wal_level=logical", "fsync=off", "shared_buffers=16MB", "jit=off", "log_min_messages=fatal"];
        let all = network.iter().chain(&tls).chain(&rest).chain(settings).flat_map(|setting| ["-c", setting]);
        self.process = Some(Process::spawn("postgres", self.command("postgres").args(["-D", "data"]).args(all)));
        eventually("PostgreSQL is ready", || self.run_in("postgres", "postgres", "SELECT").ok());
    }

    fn run_in(&self, database: &str, user: &str, sql: &str) -> Result<Vec<Vec<String>>, tokio_postgres::Error> {
        let target = format!("host=127.0.0.1 port={} dbname={database} user={user} password={PASSWORD}", self.port);
        let messages = self.runtime.block_on(async {
            let (client, connection) = tokio_postgres::connect(&target, NoTls).await?;
            let ask = async move { client.simple_query(sql).await };
            tokio::join!(ask, connection).0
        })?;
        let texts = |message| match message {
            SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|at| row.get(at).unwrap_or("").into()).collect()),
            _ => None,
        };
        Ok(messages.into_iter().filter_map(texts).collect())
    }

    /// As `river`, in one transaction.
    #[track_caller]
    pub fn run(&self, sql: &str) -> Vec<Vec<String>> {
        self.run_in("shop", "river", sql).unwrap()
    }

    /// As the superuser. Gives the first value, if there is one.
    #[track_caller]
    pub fn admin(&self, sql: &str) -> String {
        self.run_in("shop", "postgres", sql).unwrap().into_iter().flatten().next().unwrap_or_default()
    }

    /// A river from a table to an index of its name.
    pub fn river(&self, table: &str, more: Value) -> Value {
        let source = json!({"host": "127.0.0.1", "port": self.port, "tls": false, "username": "river",
            "password": PASSWORD, "database": "shop", "table": table, "poll_interval": "50ms"});
        json!({"index": table, "postgresql": merged(source, more)})
    }

    /// Waits until the index of a table's name has exactly its rows. The key must be `id`.
    #[track_caller]
    pub fn is_mirrored(&self, client: &Client, table: &str) {
        let rows = self.run(&format!("SELECT id, row_to_json(t) FROM {table} t"));
        let rows: BTreeMap<String, Value> =
            rows.into_iter().map(|row| (row[0].clone(), serde_json::from_str(&row[1]).unwrap())).collect();
        settles(|| {
            client.call(&format!("POST /{table}/_refresh"));
            (client.call(&format!("GET /{table}/_count"))["count"].clone(), json!(rows.len()))
        });
        settles(|| (documents(client, table), rows.clone()));
    }
}

/// The server ends its own children, which `kill -9` would leave behind.
impl Drop for Database {
    fn drop(&mut self) {
        self.crash();
    }
}
