//! Slowing down whoever guesses passwords.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use shoal_model::{Error, ErrorKind, Result};

const WINDOW: Duration = Duration::from_secs(60);
/// Counted by address too, so that a stranger cannot lock a user out.
const FAILURES_FOR_A_NAME: u32 = 10;
const FAILURES_FOR_AN_ADDRESS: u32 = 100;

/// It holds no more entries than hashes can be verified in one window.
#[derive(Default)]
pub(crate) struct Limiter(Mutex<Option<Window>>);

struct Window {
    began: Instant,
    failures: HashMap<(Option<IpAddr>, Option<String>), u32>,
}

impl Limiter {
    fn with_counts<T>(
        &self,
        address: Option<IpAddr>,
        name: &str,
        now: Instant,
        work: impl FnOnce(&mut Window, Keys) -> T,
    ) -> T {
        let mut window = self.0.lock();
        window.take_if(|window| now.duration_since(window.began) >= WINDOW);
        let keys =
            [((address, Some(name.to_owned())), FAILURES_FOR_A_NAME), ((address, None), FAILURES_FOR_AN_ADDRESS)];
        work(window.get_or_insert_with(|| Window { began: now, failures: HashMap::new() }), keys)
    }

    pub fn admit(&self, address: Option<IpAddr>, name: &str, now: Instant) -> Result<()> {
        let is_spent = |window: &mut Window, keys: Keys| {
            keys.iter().any(|(key, most)| window.failures.get(key).is_some_and(|failures| failures >= most))
        };
        if self.with_counts(address, name, now, is_spent) {
            let reason = "too many logins from this address have failed; try again in a minute";
            return Err(Error::new(ErrorKind::Security, reason).with_status(429));
        }
        Ok(())
    }

    pub fn count_failure(&self, address: Option<IpAddr>, name: &str, now: Instant) {
        self.with_counts(address, name, now, |window, keys| {
            keys.into_iter().for_each(|(key, _)| *window.failures.entry(key).or_default() += 1);
        });
    }
}

type Keys = [((Option<IpAddr>, Option<String>), u32); 2];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_hold_back_one_address_for_a_minute() {
        let (limiter, now) = (Limiter::default(), Instant::now());
        let [guesser, other] = [[10, 0, 0, 1], [10, 0, 0, 2]].map(|octets: [u8; 4]| Some(IpAddr::from(octets)));
        let is_admitted = |address, name: &str, at| limiter.admit(address, name, at).is_ok();
        (0..FAILURES_FOR_A_NAME).for_each(|_| limiter.count_failure(guesser, "ann", now));
        assert!(
            !is_admitted(guesser, "ann", now) && is_admitted(guesser, "bob", now) && is_admitted(other, "ann", now)
        );
        (0..FAILURES_FOR_AN_ADDRESS).for_each(|n| limiter.count_failure(guesser, &n.to_string(), now));
        assert!(!is_admitted(guesser, "bob", now) && is_admitted(guesser, "ann", now + WINDOW));
    }
}
