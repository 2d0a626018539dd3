//! `shoal tail`: an index's changes as they happen, one JSON object a line.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::Result;
use crate::args::TailArgs;
use crate::client::{Answer, Client};

const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct Page<'a> {
    /// As the server wrote them, so that no number is rounded.
    #[serde(borrow)]
    changes: Vec<&'a RawValue>,
    cursor: String,
}

#[derive(Deserialize)]
struct Kind<'a> {
    op: &'a str,
}

/// Runs until it is interrupted, its reader goes away, or the server refuses it.
pub fn tail(args: TailArgs) -> ExitCode {
    match follow(&args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn follow(args: &TailArgs) -> Result<()> {
    let mut body = json!({"since": (!args.from_beginning).then_some("now")});
    args.query.iter().for_each(|text| body["query"] = query(text));
    let client = Client::connect(&args.server, &args.index, Duration::MAX)?;
    let mut answer = poll(&client, "/_changes", &body)?;
    eprintln!("following {}", args.index);
    loop {
        let page: Page =
            serde_json::from_slice(&answer.body).map_err(|error| format!("the answer is no change feed: {error}"))?;
        // A delete has no document to match.
        let is_document = |change: &str| serde_json::from_str(change).is_ok_and(|kind: Kind| kind.op == "index");
        let shown = page.changes.iter().map(|change| change.get()).filter(|it| args.query.is_none() || is_document(it));
        // In JSON, a line can break only between tokens.
        let lines: String = shown.map(|change| change.replace(['\n', '\r'], "") + "\n").collect();
        match io::stdout().write_all(lines.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(()),
            written => written.map_err(|error| format!("cannot write: {error}"))?,
        }
        body["since"] = page.cursor.into();
        answer = poll(&client, "/_changes?timeout=30s", &body)?;
    }
}

/// A range in a query string begins with a brace too, but is no JSON.
fn query(text: &str) -> Value {
    serde_json::from_str(text).ok().filter(Value::is_object).unwrap_or_else(|| json!({"query_string": {"query": text}}))
}

/// Outlasts a restart or a failover.
fn poll(client: &Client, endpoint: &str, body: &Value) -> Result<Answer> {
    let mut has_warned = false;
    loop {
        let trouble = match client.send("POST", endpoint, body.to_string().as_bytes()) {
            Ok(answer) if matches!(answer.status, 502..=504) => answer.reason(),
            Ok(answer) => return answer.success(&format!("follow {}", client.index)),
            Err(message) => message,
        };
        if !std::mem::replace(&mut has_warned, true) {
            eprintln!("{trouble}; trying again");
        }
        std::thread::sleep(RETRY_AFTER);
    }
}
