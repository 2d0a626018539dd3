//! A server to test, and a client for it.

mod bucket;
mod client;
mod feed;
mod process;
mod server;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

pub use bucket::S3;
pub use client::{Client, Reply, lines};
pub use feed::Feed;
use flate2::Compression;
use flate2::write::GzEncoder;
pub use process::{Process, shoal};
pub use server::Server;

/// Long enough for a loaded machine. Only a test that is about to fail waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// No test may depend on how full this machine's disk is.
pub const NO_WATERMARKS: &str = "cluster.routing.allocation.disk.threshold_enabled=false";

/// Polls until `probe` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(20));
    }
}

/// Every file under `dir`, sorted.
pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
