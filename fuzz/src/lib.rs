//! Fuzz targets. Each takes any bytes, and panics if Shoal does or if a property fails.
//!
//! `fuzz/run` gives them to libFuzzer. The tests give them seeded mutations, and every input that has ever failed.

mod files;
mod mutate;
mod requests;
mod shard;
mod texts;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde_json::Value;
use shoal_resources::Cancel;

pub use self::mutate::mutate;

/// A script may take seconds within its limits, which would be time lost to fuzzing.
const PATIENCE: Duration = Duration::from_millis(200);

pub struct Target {
    pub name: &'static str,
    /// Says whether the input was accepted.
    pub run: fn(&[u8]) -> bool,
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 8] = [
    Target { name: "bulk", run: requests::bulk, seeds: requests::bulks },
    Target { name: "query", run: requests::search, seeds: requests::searches },
    Target { name: "query_string", run: requests::query_string, seeds: requests::query_strings },
    Target { name: "painless", run: texts::painless, seeds: texts::scripts },
    Target { name: "date", run: texts::date, seeds: texts::dates },
    Target { name: "grok", run: texts::grok, seeds: texts::groks },
    Target { name: "translog", run: files::translog, seeds: files::damages },
    Target { name: "segment", run: files::segment, seeds: files::damages },
];

fn with_time_limit<T>(work: impl FnOnce(&Cancel) -> T) -> T {
    let (cancel, (working, ended)) = (&Cancel::new(), mpsc::channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || (ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout)).then(|| cancel.cancel()));
        let _working = working;
        work(cancel)
    })
}

fn json_lines(text: &str) -> impl Iterator<Item = Value> {
    text.lines().map(|line| serde_json::from_str(line).expect("a recording is JSON"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the pools' threads have.
    const STACK_BYTES: usize = 8 << 20;

    fn check(name: &str, input: &[u8]) -> bool {
        let target = TARGETS.iter().find(|target| target.name == name).unwrap();
        let outcome = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
            thread.spawn_scoped(scope, || (target.run)(input)).unwrap().join()
        });
        outcome.unwrap_or_else(|_| panic!("{name} fails on b\"{}\"", input.escape_ascii()))
    }

    #[test]
    fn mutations_are_answered_or_refused() {
        let count = std::env::var("SHOAL_TEST_SEEDS").map_or(300, |count| count.parse().unwrap());
        for Target { name, seeds, .. } in TARGETS {
            let seeds = seeds();
            let mutated = |seed| {
                let mut rng = fastrand::Rng::with_seed(seed);
                mutate(&seeds[rng.usize(..seeds.len())], &seeds, &mut rng)
            };
            let accepted = (0..count).filter(|seed| check(name, &mutated(*seed))).count() as u64;
            assert!(0 < accepted && accepted < count, "{name} has accepted {accepted} of {count}");
        }
    }

    /// Each line has a target, and an input on which it once failed.
    #[test]
    fn what_was_found_stays_mended() {
        for found in json_lines(include_str!("found.jsonl")) {
            let input = found[1].as_str().map_or_else(|| found[1].to_string(), str::to_owned);
            assert_eq!(check(found[0].as_str().unwrap(), input.as_bytes()), found[2] == "accepted", "{found}");
        }
    }
}
