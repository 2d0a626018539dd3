//! Lists, arrays and streams.

use std::cell::{Cell, Ref, RefCell};
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use super::Value;
use crate::fault::{Fault, Flow};
use crate::meter::{self, Charge, Origin};
use crate::types::Type;

const ITEM_BYTES: usize = size_of::<Value>();

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ListKind {
    List,
    Array(Type),
    /// Each step of a stream runs at once, over all its items. `Def` unless it is a stream of numbers.
    Stream(Type),
    /// `doc['field']`
    DocValues,
}

pub struct List {
    pub(crate) kind: ListKind,
    /// Whether it has ever held a value that can hold others.
    pub(super) nests: Cell<bool>,
    items: RefCell<Vec<Value>>,
    charge: Charge,
    origin: Origin,
}

impl List {
    pub(crate) fn of(kind: ListKind, items: Vec<Value>) -> Value {
        let nests = items.iter().any(|item| item.address().is_some()).into();
        let charge = Charge::new(size_of::<Self>() + items.capacity() * ITEM_BYTES);
        Value::List(Rc::new(Self { kind, nests, items: items.into(), charge, origin: Origin::here() }))
    }

    pub(crate) fn class(&self) -> &'static str {
        match self.kind {
            ListKind::List => "ArrayList",
            ListKind::Array(_) => "array",
            ListKind::Stream(Type::Int) => "IntStream",
            ListKind::Stream(Type::Long) => "LongStream",
            ListKind::Stream(Type::Double) => "DoubleStream",
            ListKind::Stream(_) => "Stream",
            ListKind::DocValues => "List",
        }
    }

    /// No script may run while this is held.
    pub(crate) fn borrow(&self) -> Ref<'_, Vec<Value>> {
        self.items.borrow()
    }

    pub(crate) fn len(&self) -> usize {
        self.borrow().len()
    }

    pub(crate) fn position(&self, index: i64) -> Flow<usize> {
        let length = self.len();
        usize::try_from(index).ok().filter(|&index| index < length).ok_or_else(|| match self.kind {
            ListKind::DocValues if length == 0 => crate::document::no_value(),
            ListKind::Array(_) => {
                Fault::new("ArrayIndexOutOfBoundsException", format!("Index {index} out of bounds for length {length}"))
            }
            _ => Fault::out_of_bounds(index, length),
        })
    }

    pub(crate) fn get(&self, index: i64) -> Flow<Value> {
        self.position(index).map(|index| self.borrow()[index].clone())
    }

    /// Returns the value that was there.
    pub(crate) fn set(&self, index: i64, value: Value) -> Flow<Value> {
        let index = self.position(index)?;
        let value = if let ListKind::Array(element) = self.kind { element.assign(value)? } else { value };
        self.admit(&value)?;
        Ok(self.edit(|items| std::mem::replace(&mut items[index], value)))
    }

    pub(crate) fn insert(&self, index: i64, values: &[Value]) -> Flow<()> {
        let length = self.len();
        let index = usize::try_from(index)
            .ok()
            .filter(|&at| at <= length)
            .ok_or_else(|| Fault::out_of_bounds(index, length))?;
        meter::scan((length - index + values.len()) * 4)?;
        meter::fits(size_of_val(values))?;
        values.iter().try_for_each(|value| self.admit(value))?;
        self.edit(|items| drop(items.splice(index..index, values.iter().cloned())));
        Ok(())
    }

    pub(crate) fn append(&self, values: &[Value]) -> Flow<()> {
        self.insert(self.len() as i64, values)
    }

    pub(crate) fn remove(&self, index: i64) -> Flow<Value> {
        let index = self.position(index)?;
        meter::scan((self.len() - index) * 4)?;
        Ok(self.edit(|items| items.remove(index)))
    }

    pub(crate) fn replace(&self, values: Items) -> Flow<()> {
        values.iter().try_for_each(|value| self.admit(value))?;
        self.edit(|items| *items = values.into_vec());
        Ok(())
    }

    fn admit(&self, value: &Value) -> Flow<()> {
        self.nests.set(value.check_outside(self)? || self.nests.get());
        Ok(())
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Vec<Value>) -> T) -> T {
        self.origin.note_change();
        let mut items = self.items.borrow_mut();
        let result = change(&mut items);
        self.charge.set(size_of::<Self>() + items.capacity() * ITEM_BYTES);
        result
    }
}

impl Drop for List {
    fn drop(&mut self) {
        if self.nests.get() {
            meter::release(self.items.take());
        }
    }
}

/// Values that an operation works on, whose steps and bytes are counted.
#[derive(Default)]
pub(crate) struct Items {
    values: Vec<Value>,
    charge: Charge,
}

impl Items {
    pub fn collect(values: impl ExactSizeIterator<Item = Value>) -> Flow<Self> {
        let charge = Charge::default();
        charge.grow(values.len().saturating_mul(ITEM_BYTES))?;
        meter::steps(values.len())?;
        Ok(Self { values: values.collect(), charge })
    }

    pub fn try_collect(values: impl IntoIterator<Item = Flow<Value>>) -> Flow<Self> {
        let mut items = Self::default();
        values.into_iter().try_for_each(|value| items.push(value?))?;
        Ok(items)
    }

    pub fn push(&mut self, value: Value) -> Flow<()> {
        self.charge.grow(ITEM_BYTES)?;
        self.values.push(value);
        meter::steps(1)
    }

    pub fn into_vec(self) -> Vec<Value> {
        self.values
    }

    pub fn into_list(self, kind: ListKind) -> Value {
        List::of(kind, self.values)
    }
}

impl Deref for Items {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.values
    }
}

impl DerefMut for Items {
    fn deref_mut(&mut self) -> &mut [Value] {
        &mut self.values
    }
}
