//! `shoal load` sends the documents of files to a server's `_bulk`, and `shoal tail` prints its `_changes`. They know the
//! server only by its REST API.

mod args;
mod batch;
mod client;
mod input;
mod json;
mod report;
mod sender;
mod table;
mod tail;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use crate::args::Format;
pub use crate::args::{LoadArgs, TailArgs};
use crate::client::Client;
use crate::input::Input;
use crate::report::Report;
use crate::sender::Sender;
use crate::table::Schema;
pub use crate::tail::tail;

/// An error is the message that ends the load.
type Result<T, E = String> = std::result::Result<T, E>;

/// Bounds memory, and keeps a request within the 100 MB that a server takes by default.
const MAX_DOCUMENT_BYTES: usize = 90 << 20;

/// Loads the files. Fails if the load stopped early or any line was rejected.
pub fn run(args: LoadArgs) -> ExitCode {
    let report = Report::new(Box::new(io::stderr()));
    let outcome = load(&args, &report);
    report.end_progress();
    if let Err(message) = &outcome {
        report.say(format_args!("error: {message}"));
    }
    if outcome.is_ok() || report.has_counted() {
        // A closed pipe does not undo the load.
        let _ = writeln!(io::stdout(), "{}", report.summary(&args.index));
    }
    if outcome.is_ok() && report.rejected() == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn load(args: &LoadArgs, report: &Report) -> Result<()> {
    let client = Client::connect(&args.server, &args.index, Duration::from_secs(args.retry_for))?;
    let mut inputs = args.files.iter().map(|path| Input::open(path, args)).collect::<Result<Vec<_>>>()?;
    let schema = Schema::prepare(&mut inputs, args, &client, report)?;
    report.start_progress(inputs.iter().map(Input::size).sum());
    let (sent, other_indices) = thread::scope(|scope| {
        let mut sender = Sender::start(scope, &client, report);
        let read = inputs.iter_mut().try_for_each(|input| read(input, &schema, args, &mut sender));
        let (sent, other_indices) = sender.finish();
        (sent.and(read), other_indices)
    });
    let refreshed = other_indices.iter().chain([&args.index]).try_for_each(|index| client.refresh(index));
    sent.and(refreshed)
}

fn read(input: &mut Input, schema: &Schema, args: &LoadArgs, sender: &mut Sender<'_>) -> Result<()> {
    let text = input.text(Some(sender.report().progress()))?;
    match input.format {
        Format::Jsonl => json::read_lines(text, &input.name, sender),
        Format::Bulk => json::read_bulk(text, &input.name, sender),
        Format::Json => json::read_values(text, &input.name, sender),
        Format::Csv => schema.read(text, &input.name, args, sender),
    }
}
