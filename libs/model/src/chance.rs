//! Random numbers and the date, which a simulation fixes so that a run repeats exactly.

use std::cell::RefCell;

thread_local! {
    static SEEDED: RefCell<Option<fastrand::Rng>> = const { RefCell::new(None) };
}

/// Makes this thread a simulation's, or with `None` an ordinary one again.
pub fn seed_this_thread(seed: Option<u64>) {
    SEEDED.set(seed.map(fastrand::Rng::with_seed));
}

/// A simulation runs every node on one thread, so nothing may start another.
pub fn is_simulated() -> bool {
    SEEDED.with_borrow(Option::is_some)
}

pub fn bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SEEDED.with_borrow_mut(|seeded| match seeded {
        Some(rng) => rng.fill(&mut bytes),
        None => getrandom::fill(&mut bytes).expect("the operating system provides random bytes"),
    });
    bytes
}

pub fn number() -> u64 {
    u64::from_le_bytes(bytes())
}

/// Since 1970. It stands still in a simulation, so it must measure no interval.
pub fn wall_clock_millis() -> i64 {
    if is_simulated() { 0 } else { std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64 }
}
