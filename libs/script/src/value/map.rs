//! Maps and sets, which iterate in the order of their Java class.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use hashbrown::HashTable;

use super::{Items, Kind, Text, Value, View, sort};
use crate::fault::Flow;
use crate::meter::{self, Charge, Origin};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    /// That of a `HashMap`'s buckets.
    Hash,
    Insertion,
    Sorted,
}

pub struct Map {
    pub(crate) order: Order,
    /// A set's values are null.
    pub(crate) is_set: bool,
    /// Whether it has ever held a value that can hold others.
    pub(super) nests: Cell<bool>,
    table: RefCell<Table>,
    charge: Charge,
    origin: Origin,
}

#[derive(Default)]
struct Table {
    /// In the order of insertion. A removal leaves a gap.
    slots: Vec<Option<Slot>>,
    index: HashTable<(i32, u32)>,
    /// The greatest size so far, which decides how many buckets Java would have.
    peak: usize,
}

struct Slot {
    hash: i32,
    key: Value,
    value: Value,
}

#[inline]
fn spread(hash: i32) -> u64 {
    u64::from(hash as u32).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(26)
}

impl Table {
    #[inline]
    fn find(&self, hash: i32, mut is_key: impl FnMut(&Value) -> bool) -> Option<usize> {
        let matches = |&(other, at): &(i32, u32)| {
            other == hash && self.slots[at as usize].as_ref().is_some_and(|slot| is_key(&slot.key))
        };
        self.index.find(spread(hash), matches).map(|&(_, at)| at as usize)
    }

    fn push(&mut self, slot: Slot) {
        self.index.insert_unique(spread(slot.hash), (slot.hash, self.slots.len() as u32), |&(hash, _)| spread(hash));
        self.slots.push(Some(slot));
        self.peak = self.peak.max(self.index.len());
    }

    fn remove(&mut self, at: usize) -> Option<Value> {
        let slot = self.slots[at].take()?;
        if let Ok(entry) = self.index.find_entry(spread(slot.hash), |&(_, other)| other as usize == at) {
            entry.remove();
        }
        if self.slots.len() > 2 * self.index.len() + 8 {
            self.index = HashTable::new();
            std::mem::take(&mut self.slots).into_iter().flatten().for_each(|slot| self.push(slot));
        }
        Some(slot.value)
    }
}

impl Map {
    pub(crate) fn new(order: Order, is_set: bool) -> Rc<Self> {
        let charge = Charge::new(size_of::<Self>());
        Rc::new(Self { order, is_set, nests: false.into(), table: RefCell::default(), charge, origin: Origin::here() })
    }

    pub(crate) fn set_of(order: Order, items: &[Value]) -> Flow<Rc<Self>> {
        let set = Self::new(order, true);
        items.iter().try_for_each(|item| set.put(item.clone(), Value::Null).map(drop))?;
        Ok(set)
    }

    pub(crate) fn class(&self) -> &'static str {
        let names = match self.order {
            Order::Hash => ["HashMap", "HashSet"],
            Order::Insertion => ["LinkedHashMap", "LinkedHashSet"],
            Order::Sorted => ["TreeMap", "TreeSet"],
        };
        names[usize::from(self.is_set)]
    }

    pub(crate) fn len(&self) -> usize {
        self.table.borrow().index.len()
    }

    #[inline]
    fn locate(&self, key: &Value, depth: usize) -> Flow<(i32, Option<usize>)> {
        let (hash, mut fault) = (if let Value::Str(text) = key { text.table_hash() } else { key.hash(depth)? }, None);
        // Stops at the first fault, since keys can be made to collide.
        let is_key = |other: &Value| key.equals_at(other, depth).map_err(|error| fault = Some(error)).unwrap_or(true);
        let at = self.table.borrow().find(hash, is_key);
        fault.map_or(Ok((hash, at)), Err)
    }

    fn value_at(&self, at: usize) -> Option<Value> {
        self.table.borrow().slots[at].as_ref().map(|slot| slot.value.clone())
    }

    #[inline]
    pub(crate) fn get(&self, key: &Value) -> Flow<Option<Value>> {
        self.get_at(key, 0)
    }

    #[inline]
    pub(super) fn get_at(&self, key: &Value, depth: usize) -> Flow<Option<Value>> {
        Ok(self.locate(key, depth)?.1.and_then(|at| self.value_at(at)))
    }

    /// Returns the value that was there.
    pub(crate) fn put(&self, key: Value, value: Value) -> Flow<Option<Value>> {
        self.put_at(key, value, 0)
    }

    pub(super) fn put_at(&self, key: Value, value: Value, depth: usize) -> Flow<Option<Value>> {
        let (hash, at) = self.locate(&key, depth)?;
        // Putting back the list that one has just added to is common, and must not cost a walk through it.
        if !at.and_then(|at| self.value_at(at)).is_some_and(|old| old.is(&value)) {
            self.nests.set(key.check_outside(self)? | value.check_outside(self)? | self.nests.get());
        }
        meter::fits(size_of::<Slot>())?;
        Ok(self.store(at, Slot { hash, key, value }))
    }

    pub(super) fn get_named(&self, key: &str) -> Option<Value> {
        self.value_at(self.locate_named(key)?)
    }

    pub(super) fn remove_named(&self, key: &str) -> Option<Value> {
        let at = self.locate_named(key)?;
        self.edit(|table| table.remove(at))
    }

    fn locate_named(&self, key: &str) -> Option<usize> {
        self.table.borrow().find(Text::table_hash_of(key), |other| other.as_str() == Some(key))
    }

    /// For values from outside a script, which cannot hold this map and cost no steps.
    pub(super) fn put_fresh(&self, key: Box<str>, value: Value) {
        self.nests.set(self.nests.get() || value.address().is_some());
        let text = Rc::new(Text::new(key));
        let hash = text.table_hash();
        let at = self.table.borrow().find(hash, |other| other.as_str() == Some(&**text));
        self.store(at, Slot { hash, key: Value::Str(text), value });
    }

    fn store(&self, at: Option<usize>, new: Slot) -> Option<Value> {
        self.edit(|table| match at.and_then(|at| table.slots[at].as_mut()) {
            Some(slot) => Some(std::mem::replace(&mut slot.value, new.value)),
            None => {
                table.push(new);
                None
            }
        })
    }

    pub(crate) fn remove(&self, key: &Value) -> Flow<Option<Value>> {
        Ok(self.locate(key, 0)?.1.and_then(|at| self.edit(|table| table.remove(at))))
    }

    pub(crate) fn clear(&self) {
        self.edit(|table| *table = Table::default());
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        self.origin.note_change();
        let mut table = self.table.borrow_mut();
        let result = change(&mut table);
        self.charge.set(size_of::<Self>() + table.slots.capacity() * (size_of::<Slot>() + 16));
        result
    }

    pub(super) fn for_each_part(&self, visit: &mut impl FnMut(&Value)) {
        self.table.borrow().slots.iter().flatten().flat_map(|slot| [&slot.key, &slot.value]).for_each(visit);
    }

    /// A copy of its keys and values, in order.
    pub(crate) fn entries(&self) -> Flow<(Items, Items)> {
        let table = self.table.borrow();
        let mut slots: Vec<&Slot> = table.slots.iter().flatten().collect();
        match self.order {
            Order::Insertion => {}
            Order::Sorted => sort(&mut slots, &mut |a, b| a.key.compare(&b.key))?,
            Order::Hash => {
                let buckets = (table.peak * 4).div_ceil(3).next_power_of_two().max(16);
                let bucket = |slot: &Slot| match &slot.key {
                    Value::Str(text) => text.hash() as u32,
                    _ => slot.hash as u32,
                };
                slots.sort_by_key(|slot| (bucket(slot) ^ bucket(slot) >> 16) as usize % buckets);
            }
        }
        let keys = Items::collect(slots.iter().map(|slot| slot.key.clone()))?;
        Ok((keys, Items::collect(slots.iter().map(|slot| slot.value.clone()))?))
    }

    pub(crate) fn view(self: &Rc<Self>, view: View) -> Flow<Items> {
        let (keys, values) = self.entries()?;
        let entry = |(key, value): (&Value, &Value)| {
            Ok(Value::object(Kind::Entry, [key.clone(), value.clone(), Value::Map(self.clone())]))
        };
        match view {
            View::Keys => Ok(keys),
            View::Values => Ok(values),
            View::Entries => Items::try_collect(keys.iter().zip(values.iter()).map(entry)),
        }
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        if self.nests.get() {
            meter::release(self.table.take());
        }
    }
}
