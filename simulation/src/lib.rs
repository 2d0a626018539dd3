//! Whole clusters on one thread, under seeded faults.
//!
//! The masters, data nodes and coordinators are the real ones, and clients speak REST to them. What is simulated is
//! time, the network, the disks and etcd. `docs/testing.md` says how to run more seeds, or one again.
#![cfg(test)]

mod checks;
mod client;
mod etcd;
mod flaws;
mod follower;
mod linearize;
mod nemesis;
mod network;
mod world;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::{join_all, join4};
use parking_lot::Mutex;
use shoal_model::chance;

use crate::client::Journal;
use crate::flaws::Flaw;
use crate::follower::Follower;
use crate::world::World;

const CLIENTS: usize = 3;
const FAULTS_LAST: Duration = Duration::from_secs(25);

static HANDOVERS: AtomicU64 = AtomicU64::new(0);

/// A broken promise, in words.
type Verdict<T = ()> = Result<T, String>;

/// Returns a hash of every message, and when it was sent.
fn run(seed: u64, flaw: Option<Flaw>) -> Verdict<u64> {
    chance::seed_this_thread(Some(seed));
    let mut builder = tokio::runtime::Builder::new_current_thread();
    #[cfg(tokio_unstable)]
    builder
        .rng_seed(tokio::runtime::RngSeed::from_bytes(&seed.to_le_bytes()))
        .unhandled_panic(tokio::runtime::UnhandledPanic::ShutdownRuntime);
    builder.enable_time().start_paused(true).build().unwrap().block_on(async {
        let (world, journal) = (World::new(seed, flaw), Journal::default());
        world.start_all().await;
        client::create_index(&world).await?;
        let mut follower = Follower::start(&world).await?;
        let clients = join_all((0..CLIENTS).map(|_| client::work(&world, &journal, FAULTS_LAST)));
        let faults = async {
            nemesis::strike(&world, FAULTS_LAST).await;
            nemesis::heal(&world).await;
        };
        let (following, rebuilding) = (follower.follow(&world, FAULTS_LAST), nemesis::rebuild(&world, FAULTS_LAST));
        let (clients, followed, ..) = join4(clients, following, faults, rebuilding).await;
        // A planted flaw must show in what clients are told, though the feed may show it first.
        let verdict = match clients.into_iter().chain(flaw.is_none().then_some(followed)).collect() {
            Ok(()) => checks::after_healing(&world, &journal, &mut follower).await,
            broken => broken,
        };
        HANDOVERS.fetch_add(world.handovers() as u64, Relaxed);
        world.stop_all().await;
        verdict.map(|()| world.network.trace())
    })
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Runs seeds on every core until `most` of them have broken a promise.
fn failures(seeds: std::ops::Range<u64>, flaw: Option<Flaw>, most: usize) -> Vec<String> {
    let (next, failures) = (AtomicU64::new(seeds.start), Mutex::new(Vec::new()));
    let work = || {
        while let Some(seed) =
            Some(next.fetch_add(1, Relaxed)).filter(|it| *it < seeds.end && failures.lock().len() < most)
        {
            let verdict = std::panic::catch_unwind(|| run(seed, flaw)).unwrap_or_else(|_| Err("it panicked".into()));
            failures.lock().extend(verdict.err().map(|broken| format!("seed {seed}: {broken}")));
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));
    failures.into_inner()
}

#[test]
fn every_promise_holds() {
    let seeds = match setting("SHOAL_TEST_SEED") {
        Some(seed) => {
            tracing_subscriber::fmt().with_test_writer().with_timer(world::Elapsed).with_target(false).init();
            seed..seed + 1
        }
        None => {
            let first = setting("SHOAL_TEST_FIRST_SEED").unwrap_or(0);
            first..first + setting("SHOAL_TEST_SEEDS").unwrap_or(200)
        }
    };
    let (count, failures) = (seeds.end - seeds.start, failures(seeds, None, 10));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    println!("{} rebuilds were completed", HANDOVERS.load(Relaxed));
    assert!(HANDOVERS.load(Relaxed) >= count / 4, "too few rebuilds were completed to test them");
}

#[cfg(tokio_unstable)]
#[test]
fn a_seed_repeats_exactly() {
    assert_eq!([1, 2, 3].map(|seed| run(seed, None)), [1, 2, 3].map(|seed| run(seed, None)));
    assert_ne!(run(1, None), run(2, None));
}

#[track_caller]
fn assert_caught(flaw: Flaw, symptom: &str) {
    let failure = failures(0..500, Some(flaw), 1).pop().expect("the flaw went unnoticed");
    println!("{failure}");
    assert!(failure.contains(symptom) || failure.contains(checks::NOT_LINEARIZABLE), "{failure}");
}

#[test]
fn acknowledging_before_the_sync_is_caught() {
    assert_caught(Flaw::AcknowledgeBeforeSync, checks::LOST);
}

#[test]
fn promoting_a_stale_copy_is_caught() {
    assert_caught(Flaw::PromoteStale, checks::LOST);
}

#[test]
fn dropping_entries_before_the_resync_is_caught() {
    assert_caught(Flaw::DropBeforeResync, checks::LOST);
}

#[test]
fn applying_a_retry_again_is_caught() {
    assert_caught(Flaw::ForgetRequestId, checks::TWICE);
}
