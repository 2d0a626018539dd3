//! Ids for documents that come without one.
//!
//! An id is 20 characters of six bits each: 7 for the time at which its run began, 8 drawn at random for that run, and
//! 5 that count within it. Neighbours therefore sort in order and share a long prefix, which keeps a segment's id
//! dictionary small, and no clock has to be trusted for two runs to differ.

use bytestring::ByteString;
use parking_lot::Mutex;
use shoal_model::{Error, ErrorKind, Result, chance};

/// The URL-safe base 64 characters, in byte order.
const DIGITS: &[u8; 64] = b"-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";
const TIME_DIGITS: usize = 7;
const RANDOM_DIGITS: usize = 8;
const COUNTER_DIGITS: usize = 5;
const ID_BYTES: usize = TIME_DIGITS + RANDOM_DIGITS + COUNTER_DIGITS;
const RUN_LENGTH: u64 = 1 << (6 * COUNTER_DIGITS);

#[derive(Default)]
pub(crate) struct IdGenerator(Mutex<Option<Run>>);

#[derive(Clone, Copy)]
struct Run {
    millis: u64,
    random: u64,
    used: u64,
}

impl IdGenerator {
    /// The next `count` ids, as slices of one allocation.
    pub(super) fn take(&self, count: usize) -> Result<impl Iterator<Item = ByteString> + use<>> {
        let run = self.reserve(count as u64);
        let mut id = [0; ID_BYTES];
        write_digits(&mut id[..TIME_DIGITS], run.millis);
        write_digits(&mut id[TIME_DIGITS..][..RANDOM_DIGITS], run.random);
        let mut ids = Vec::with_capacity(count * ID_BYTES);
        for counter in run.used..run.used + count as u64 {
            write_digits(&mut id[ID_BYTES - COUNTER_DIGITS..], counter);
            ids.extend_from_slice(&id);
        }
        let ids = ByteString::try_from(ids).map_err(failed)?;
        Ok((0..count).map(move |place| ids.slice(place * ID_BYTES..(place + 1) * ID_BYTES)))
    }

    /// The run as it was before `count` more of it were used.
    fn reserve(&self, count: u64) -> Run {
        let mut current = self.0.lock();
        let run = match *current {
            Some(run) if run.used + count <= RUN_LENGTH => run,
            spent => {
                let now = chance::wall_clock_millis() as u64;
                let millis = now.max(spent.map_or(0, |run| run.millis + 1));
                Run { millis, random: chance::number(), used: 0 }
            }
        };
        *current = Some(Run { used: run.used + count, ..run });
        run
    }
}

fn write_digits(digits: &mut [u8], value: u64) {
    for (place, digit) in digits.iter_mut().rev().enumerate() {
        *digit = DIGITS[(value >> (6 * place)) as usize % 64];
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::IllegalState, format!("cannot generate document ids: {cause}"))
}

#[cfg(test)]
mod tests {
    use shoal_model::KeySpace;

    use super::*;

    #[test]
    fn ids_ascend_through_the_end_of_a_run_and_a_clock_that_stepped_back() {
        let next_century = 4_200_000_000_000;
        let generator = IdGenerator(Mutex::new(Some(Run { millis: next_century, random: !0, used: RUN_LENGTH - 150 })));
        let ids: Vec<ByteString> = (0..3).flat_map(|_| generator.take(100).unwrap()).collect();
        assert!(ids.is_sorted_by(|earlier, later| earlier < later));
        assert!(ids.iter().all(|id| id.len() == 20 && id.bytes().all(|byte| DIGITS.contains(&byte))));
        assert_eq!(ids[0][..18], ids[1][..18]);
    }

    #[test]
    fn generators_that_start_together_share_no_id() {
        let mut ids: Vec<ByteString> = (0..500).flat_map(|_| IdGenerator::default().take(2).unwrap()).collect();
        ids.sort();
        ids.dedup();
        assert_eq!(ids.len(), 1000);
    }

    #[test]
    fn ids_spread_evenly_over_shards() {
        let generator = IdGenerator(Mutex::new(Some(Run { millis: 1_700_000_000_000, random: 7, used: 0 })));
        let mut counts = [0; 6];
        generator.take(30_000).unwrap().for_each(|id| counts[KeySpace::new(6).shard_of(&id, None) as usize] += 1);
        assert!(counts.iter().all(|count| (4_700..5_300).contains(count)), "{counts:?}");
    }
}
