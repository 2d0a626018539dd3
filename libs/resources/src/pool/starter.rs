//! One thread that starts all the pools' threads. A new thread is as nice as its starter, and cannot become less so.

use std::io;
use std::sync::{LazyLock, mpsc};
use std::thread;

use super::Job;

static STARTER: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
    let (sender, jobs) = mpsc::channel::<Job>();
    // A failure drops the receiver, and every `start` then reports it.
    drop(thread::Builder::new().name("starter".into()).spawn(move || jobs.into_iter().for_each(|job| job())));
    sender
});

/// To be called before any thread has been made nicer.
pub(super) fn prepare() {
    LazyLock::force(&STARTER);
}

pub(super) fn start(builder: thread::Builder, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let (sender, outcome) = mpsc::channel();
    drop(STARTER.send(Box::new(move || drop(sender.send(builder.spawn(work).map(drop))))));
    outcome.recv().unwrap_or_else(|_| Err(io::Error::other("the thread that starts the others is missing")))
}
