//! What the user sees. Findings and results go to standard output; progress and errors to standard error.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Without a terminal, progress is a line this often.
const LINE_EVERY: Duration = Duration::from_secs(10);

pub(crate) struct Report {
    bar: ProgressBar,
    started: Instant,
    last_line: Cell<Instant>,
    refusals: Cell<u64>,
    copied: Cell<u64>,
    pruned: Cell<u64>,
    rejected: Cell<u64>,
}

impl Default for Report {
    fn default() -> Self {
        let (started, [refusals, copied, pruned, rejected]) = (Instant::now(), Default::default());
        Self { bar: ProgressBar::hidden(), started, last_line: started.into(), refusals, copied, pruned, rejected }
    }
}

/// Messages quote the servers' data, so control characters are escaped.
fn line(message: impl Display) -> String {
    let mut line = String::new();
    for c in message.to_string().chars() {
        if c.is_control() { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line + "\n"
}

impl Report {
    /// The import goes on if nobody reads this; the exit status still tells.
    pub fn print(&self, message: impl Display) {
        let _ = self.bar.suspend(|| io::stdout().write_all(line(message).as_bytes()));
    }

    pub fn say(&self, message: impl Display) {
        let _ = self.bar.suspend(|| io::stderr().write_all(line(message).as_bytes()));
    }

    pub fn refuse(&self, subject: impl Display, reason: impl Display) {
        self.refusals.update(|count| count + 1);
        self.print(format_args!("not accepted: {subject}: {reason}"));
    }

    pub fn note(&self, subject: impl Display, message: impl Display) {
        self.print(format_args!("note: {subject}: {message}"));
    }

    pub fn reject(&self, index: &str, id: &str, reason: impl Display) {
        self.rejected.update(|count| count + 1);
        self.say(format_args!("rejected: {index}, document {id}: {reason}"));
    }

    pub fn refusals(&self) -> u64 {
        self.refusals.get()
    }

    pub fn rejected(&self) -> u64 {
        self.rejected.get()
    }

    pub fn start_progress(&self, documents: u64) {
        let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} documents, {eta} left");
        self.bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        self.bar.set_length(documents);
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
    }

    pub fn count_copied(&self, documents: u64) {
        self.copied.update(|count| count + documents);
        self.bar.inc(documents);
        if self.bar.is_hidden() && self.last_line.get().elapsed() >= LINE_EVERY {
            self.last_line.set(Instant::now());
            self.say(format_args!("copied {} of {} documents", self.copied.get(), self.bar.length().unwrap_or(0)));
        }
    }

    pub fn count_pruned(&self, documents: u64) {
        self.pruned.update(|count| count + documents);
    }

    pub fn end_progress(&self) {
        self.bar.finish_and_clear();
    }

    pub fn summary(&self) -> String {
        let (copied, pruned, seconds) = (self.copied.get(), self.pruned.get(), self.started.elapsed().as_secs_f64());
        format!("copied {copied} documents in {seconds:.1} s, {} rejected, {pruned} pruned", self.rejected())
    }
}
