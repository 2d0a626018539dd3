//! What no search engine could beat on one core of this machine. `bench/beyond` sets Shoal beside it.

use std::error::Error;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::Write;
use std::time::Instant;

use jiter::Jiter;

/// A gibibyte of them, which no cache holds.
const WORDS: u64 = 1 << 27;

fn seconds(work: impl FnOnce() -> Result<(), Box<dyn Error>>) -> Result<f64, Box<dyn Error>> {
    let began = Instant::now();
    work().map(|()| began.elapsed().as_secs_f64())
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, corpus, copy, syncs] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: shoal-bounds NDJSON NEW_FILE SYNCS".into());
    };
    let (text, mut copy, syncs) = (fs::read_to_string(corpus)?, File::create_new(copy)?, syncs.parse()?);
    let parse = seconds(|| {
        text.lines().try_for_each(|line| Jiter::new(line.as_bytes()).next_skip().map_err(|it| it.to_string().into()))
    })?;
    let mut bodies = text.as_bytes().chunks(text.len().div_ceil(syncs));
    let sync = seconds(|| Ok(bodies.try_for_each(|body| copy.write_all(body).and_then(|()| copy.sync_data()))?))?;

    let words: Vec<u64> = (0..WORDS).collect();
    let began = Instant::now();
    black_box(black_box(&words).iter().fold(0, |all, word| all ^ word));
    let memory = size_of_val(&words[..]) as f64 / began.elapsed().as_secs_f64();
    println!(r#"{{"parse_seconds": {parse}, "sync_seconds": {sync}, "memory_bytes_per_second": {memory}}}"#);
    Ok(())
}
