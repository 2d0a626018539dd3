//! What a copy keeps of the operations that no search can see: deletes, and the documents that merges drop.
//!
//! A grave is a segment that has only identities and sources. With the live segments, the graves hold every operation
//! from the floor on. So a shard that is only added to keeps its whole history at no cost.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use shoal_model::chance::wall_clock_millis;
use shoal_model::{Result, SeqNo};
use shoal_rows::{FieldId, Row, RowWriter};
use shoal_segment::{Identity, LiveSegment, SegmentBuilder};

use crate::Engine;
use crate::changes::{Change, InOrder};
use crate::segments::Slot;

/// Bounds the memory of writing one. It counts sources as they are before compression.
const GRAVE_BYTES: usize = 8 << 20;
/// Graves are put together once there are so many of similar size and age, up to a size.
const CROWD: usize = 8;
const LARGEST_CROWD_BYTES: u64 = 1 << 20;
/// An operation outstays its retention by at most this share.
const AGE_STEPS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retention {
    pub age: Duration,
    pub bytes: u64,
}

/// When the first and the last of a grave's operations were buried.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Burial {
    first_millis: i64,
    last_millis: i64,
}

#[derive(Clone)]
pub struct Grave {
    pub slot: Slot,
    pub burial: Burial,
}

#[derive(Clone, Default)]
pub struct Graves {
    /// Some operation before this one may be forgotten.
    pub floor: u64,
    /// In the order buried. Their sequence numbers overlap.
    pub list: Vec<Grave>,
}

impl Retention {
    pub const NONE: Self = Self { age: Duration::ZERO, bytes: 0 };
    pub const ALL: Self = Self { age: Duration::MAX, bytes: u64::MAX };

    fn keeps_nothing(self) -> bool {
        self.age.is_zero() || self.bytes == 0
    }
}

impl Grave {
    fn end(&self) -> u64 {
        self.slot.live.segment.seq_nos().end
    }

    /// How much longer it is kept.
    fn time_left(&self, retention: Retention, now: i64) -> Duration {
        retention.age.saturating_sub(Duration::from_millis(now.saturating_sub(self.burial.last_millis).max(0) as u64))
    }
}

impl Graves {
    /// A cold segment's objects go once no manifest names them, so it cannot be a grave.
    pub fn add(&mut self, slots: impl IntoIterator<Item = Slot>) {
        for mut slot in slots {
            if slot.live.segment.is_cold() {
                self.floor = self.floor.max(slot.live.segment.seq_nos().end);
                continue;
            }
            let now = wall_clock_millis();
            (slot.live.deleted, slot.merging) = (None, false);
            self.list.push(Grave { slot, burial: Burial { first_millis: now, last_millis: now } });
        }
    }

    pub fn extend(&mut self, buried: Buried) {
        self.floor = self.floor.max(buried.floor);
        self.add(buried.slots);
    }

    pub fn bytes(&self) -> u64 {
        self.list.iter().map(|grave| grave.slot.bytes()).sum()
    }

    fn has_expired(&self, retention: Retention, now: i64) -> bool {
        self.bytes() > retention.bytes || self.list.first().is_some_and(|it| it.time_left(retention, now).is_zero())
    }

    /// Takes out those that are past their time or take too much room, and raises the floor over them.
    fn expire(&mut self, retention: Retention, now: i64) -> Vec<Grave> {
        let aged = self.list.iter().take_while(|grave| grave.time_left(retention, now).is_zero());
        self.floor = aged.map(Grave::end).fold(self.floor, u64::max);
        // Room is made by the oldest operations, which may have been buried last.
        let mut sizes = Vec::from_iter(self.list.iter().map(|grave| (grave.end(), grave.slot.bytes())));
        sizes.sort_unstable();
        let mut bytes = self.bytes();
        for (end, size) in sizes {
            if bytes > retention.bytes {
                self.floor = self.floor.max(end);
                bytes -= size;
            }
        }
        let floor = self.floor;
        self.list.extract_if(.., |grave| grave.end() <= floor).collect()
    }

    /// The newest graves, if they are many and none is much larger than those after it together.
    fn crowd(&self, retention: Retention) -> Option<Range<usize>> {
        let (newest, mut bytes) = (self.list.last()?.burial.last_millis, 0);
        let span = (retention.age / AGE_STEPS).min(Duration::from_secs(3600)).as_millis() as i64;
        let fits = |grave: &&Grave| {
            let is_similar = grave.slot.bytes() <= bytes.max(LARGEST_CROWD_BYTES / 16);
            bytes += grave.slot.bytes();
            is_similar && bytes <= LARGEST_CROWD_BYTES && newest - grave.burial.first_millis <= span
        };
        let count = self.list.iter().rev().take_while(fits).count();
        (count >= CROWD).then(|| self.list.len() - count..self.list.len())
    }
}

/// New graves, and the floor that leaving anything out of them has raised.
#[derive(Default)]
pub struct Buried {
    slots: Vec<Slot>,
    floor: u64,
}

/// Writes operations, given in order, to graves.
pub struct Digger<'a> {
    engine: &'a Engine,
    keeps_nothing: bool,
    builder: SegmentBuilder,
    bytes: usize,
    /// A grave ends once it has so many.
    most_bytes: usize,
    buried: Buried,
}

impl<'a> Digger<'a> {
    pub fn new(engine: &'a Engine, retention: Retention) -> Self {
        let (keeps_nothing, builder) = (retention.keeps_nothing(), SegmentBuilder::new());
        Self { engine, keeps_nothing, builder, bytes: 0, most_bytes: GRAVE_BYTES, buried: Buried::default() }
    }

    /// With no source, it is a delete.
    pub fn add(&mut self, identity: &Identity<'_>, source: Option<&[u8]>) -> Result<()> {
        const IDENTITY_BYTES: usize = 64;
        if self.keeps_nothing {
            self.forget(identity.seq_no);
            return Ok(());
        }
        let mut row = Vec::new();
        if source.is_none() {
            RowWriter::new(&mut row).number(FieldId::IS_DELETE, 1);
        }
        let source = source.unwrap_or_default();
        self.builder.add(Some(identity), Row::new(&row), source)?;
        self.bytes += IDENTITY_BYTES + identity.id.len() + source.len();
        if self.bytes >= self.most_bytes { self.close_grave() } else { Ok(()) }
    }

    /// Adds the deleted documents of a segment from `floor` on, but for those that `is_elsewhere`.
    pub fn add_deleted(&mut self, live: &LiveSegment, floor: u64, is_elsewhere: impl Fn(SeqNo) -> bool) -> Result<()> {
        if live.deleted_docs() == 0 {
            return Ok(());
        }
        let (segment, mut store) = (&live.segment, None);
        let roots = segment.operations_from(SeqNo(floor))?.map(|(seq_no, docs)| (seq_no, docs.end - 1));
        for (seq_no, root) in roots.filter(|(seq_no, root)| !live.is_live(*root) && !is_elsewhere(*seq_no)) {
            if self.keeps_nothing || segment.is_cold() {
                self.forget(seq_no);
            } else {
                let change = Change::stored(segment, store.get_or_insert_with(|| segment.store()), root)?;
                self.add(&change.identity(), change.source.as_deref())?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Buried> {
        self.close_grave().map(|()| self.buried)
    }

    fn forget(&mut self, seq_no: SeqNo) {
        self.buried.floor = self.buried.floor.max(seq_no.0 + 1);
    }

    fn close_grave(&mut self) -> Result<()> {
        if std::mem::take(&mut self.bytes) > 0 {
            let mut bytes = Vec::new();
            std::mem::take(&mut self.builder).finish(&mut bytes)?;
            self.buried.slots.push(self.engine.new_slot(bytes)?);
        }
        Ok(())
    }
}

impl Engine {
    /// How long it is until [`Self::tend_graves`] has something to do, if it ever will.
    pub fn graves_due_in(&self) -> Option<Duration> {
        let state = self.state.lock();
        let (graves, retention) = (&state.graves, state.settings.retention);
        let (oldest, now) = (graves.list.first()?, wall_clock_millis());
        let is_due = graves.has_expired(retention, now) || graves.crowd(retention).is_some();
        Some(if is_due { Duration::ZERO } else { oldest.time_left(retention, now) })
    }

    /// Forgets what the retention no longer covers, and puts small graves together.
    pub fn tend_graves(&self) -> Result<()> {
        let (_tending, mut state) = (self.tending_graves.lock(), self.state.lock());
        self.check()?;
        let retention = state.settings.retention;
        let graves = &mut state.graves;
        let _forgotten = graves.expire(retention, wall_clock_millis());
        // Others only add to the list, so the places hold.
        let crowd = graves.crowd(retention).map(|places| (graves.list[places.clone()].to_vec(), places));
        drop(state);
        let Some((crowd, places)) = crowd else { return Ok(()) };
        let together = self.watch(self.rebury(&crowd))?;
        self.state.lock().graves.list.splice(places, together);
        Ok(())
    }

    fn rebury(&self, crowd: &[Grave]) -> Result<Vec<Grave>> {
        let segments: Vec<_> = crowd.iter().map(|grave| (&*grave.slot.live.segment, 0)).collect();
        // One grave, however well they were compressed: several could be a crowd again.
        let mut digger = Digger { most_bytes: usize::MAX, ..Digger::new(self, Retention::ALL) };
        let mut in_order = InOrder::new(&segments)?;
        while let Some(stored) = in_order.next() {
            let change = in_order.read(stored)?;
            digger.add(&change.identity(), change.source.as_deref())?;
        }
        let last_millis = crowd[crowd.len() - 1].burial.last_millis;
        let burial = Burial { last_millis, ..crowd[0].burial };
        Ok(digger.finish()?.slots.into_iter().map(|slot| Grave { slot, burial }).collect())
    }
}
