//! What the user sees: progress, notes, rejected lines and the summary.

use std::fmt::{self, Display};
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;

/// A line of a file.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub file: Arc<str>,
    pub line: u64,
}

impl Place {
    pub fn new(file: &Arc<str>, line: u64) -> Self {
        Self { file: file.clone(), line }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.file, self.line)
    }
}

pub(crate) struct Report {
    messages: Mutex<Box<dyn Write + Send>>,
    bar: ProgressBar,
    started: Instant,
    loaded: AtomicU64,
    rejected: AtomicU64,
}

impl Report {
    pub fn new(messages: Box<dyn Write + Send>) -> Self {
        let (messages, bar) = (Mutex::new(messages), ProgressBar::hidden());
        Self { messages, bar, started: Instant::now(), loaded: 0.into(), rejected: 0.into() }
    }

    /// The bar shows only on a terminal. A pipe has no total.
    pub fn start_progress(&self, total_bytes: Option<u64>) {
        let template = match total_bytes {
            Some(_) => "{wide_bar} {bytes}/{total_bytes}, {eta} left {msg}",
            None => "{spinner} {bytes} {msg}",
        };
        self.bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        self.bar.set_length(total_bytes.unwrap_or(0));
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
    }

    pub fn progress(&self) -> &ProgressBar {
        &self.bar
    }

    pub fn end_progress(&self) {
        self.bar.finish_and_clear();
    }

    /// Messages quote users' files, so control characters are escaped.
    pub fn say(&self, message: impl Display) {
        let mut line = String::new();
        for c in message.to_string().chars() {
            if c.is_control() { line.extend(c.escape_default()) } else { line.push(c) }
        }
        line.push('\n');
        // The load goes on if nobody reads the messages; the exit status still tells.
        let _ = self.bar.suspend(|| self.messages.lock().write_all(line.as_bytes()));
    }

    pub fn note(&self, place: &Place, message: impl Display) {
        self.say(format_args!("note: {place}: {message}"));
    }

    pub fn reject(&self, place: &Place, reason: impl Display) {
        self.rejected.fetch_add(1, Relaxed);
        self.say(format_args!("rejected: {place}: {reason}"));
    }

    pub fn count_loaded(&self, documents: usize) {
        self.loaded.fetch_add(documents as u64, Relaxed);
        self.bar.set_message(format!("({} documents)", HumanCount(self.loaded.load(Relaxed))));
    }

    pub fn rejected(&self) -> u64 {
        self.rejected.load(Relaxed)
    }

    pub fn has_counted(&self) -> bool {
        self.loaded.load(Relaxed) + self.rejected() > 0
    }

    pub fn summary(&self, index: &str) -> String {
        let (loaded, seconds) = (self.loaded.load(Relaxed), self.started.elapsed().as_secs_f64());
        let noun = if loaded == 1 { "document" } else { "documents" };
        format!("loaded {loaded} {noun} into {index} in {seconds:.1} s, {} rejected", self.rejected())
    }
}
