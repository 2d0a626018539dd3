//! A bound on the bytes of writes that are under way, which is checked before any work is spent on them.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use parking_lot::Mutex;
use shoal_model::{Error, ErrorKind, Result};

use crate::Lane;
use crate::lane::has_room;
use crate::metrics::REJECTIONS;

/// What a request holds whatever its size.
const REQUEST_BYTES: usize = 1 << 10;

pub struct Pressure {
    limit: usize,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    total: usize,
    by_lane: HashMap<Lane, usize>,
}

#[must_use = "the room is given back when this is dropped"]
pub struct Admitted<'a> {
    pressure: &'a Pressure,
    lane: Lane,
    bytes: usize,
}

impl Pressure {
    pub fn new(limit: usize) -> Self {
        Self { limit, held: Mutex::default() }
    }

    /// Only what is held already counts, or a steady flow of small requests would keep a large one out for ever.
    pub fn admit(&self, lane: Lane, bytes: usize) -> Result<Admitted<'_>> {
        let (mut held, limit) = (self.held.lock(), self.limit);
        // One huge request must not use up the room that is kept for the other lanes.
        let bytes = (bytes + REQUEST_BYTES).min(limit.div_ceil(2));
        let (total, own) = (held.total, held.by_lane.get(&lane).copied().unwrap_or(0));
        if !has_room(limit, total, own, held.by_lane.len()) {
            drop(held);
            REJECTIONS.with_label_values(&["indexing_pressure"]).inc();
            let reason = format!(
                "rejected execution of coordinating operation: writes of [{total}b] are under way, and \
                 [indexing_pressure.memory.limit] is [{limit}b]"
            );
            return Err(Error::new(ErrorKind::Rejected, reason));
        }
        held.total += bytes;
        held.by_lane.insert(lane, own + bytes);
        Ok(Admitted { pressure: self, lane, bytes })
    }
}

impl Drop for Admitted<'_> {
    fn drop(&mut self) {
        let mut held = self.pressure.held.lock();
        held.total -= self.bytes;
        if let Entry::Occupied(mut own) = held.by_lane.entry(self.lane) {
            *own.get_mut() -= self.bytes;
            if *own.get() == 0 {
                own.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_lane_is_refused_while_another_gets_its_share() {
        let (pressure, busy, quiet) = (Pressure::new(100 << 10), Lane(1), Lane(2));
        let fill = |lane| std::iter::from_fn(|| pressure.admit(lane, 9 << 10).ok()).collect::<Vec<_>>();
        let of_busy = fill(busy);
        let refusal = pressure.admit(busy, 0).err().unwrap();
        assert!(refusal.status() == 429 && refusal.reason().contains("[indexing_pressure.memory.limit]"), "{refusal}");
        assert_eq!((of_busy.len(), fill(quiet).len()), (10, 4));
        assert_eq!((3..100).filter_map(|lane| pressure.admit(Lane(lane), 9 << 10).ok()).collect::<Vec<_>>().len(), 10);

        drop(of_busy);
        assert!(pressure.held.lock().by_lane.is_empty());
        let huge = [pressure.admit(busy, 1 << 30), pressure.admit(busy, 1 << 30)];
        assert!(huge.iter().all(Result::is_ok) && pressure.admit(quiet, 0).is_ok());
    }
}
