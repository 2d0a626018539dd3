//! Every other kind of object. The values that one refers to are its `parts`, which never change.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Buffer, Value};
use crate::library::{Formatter, Matcher, Pattern, ZoneId};
use crate::meter::{self, Charge};

pub struct Object {
    pub(crate) kind: Kind,
    pub(crate) parts: SmallVec<[Value; 2]>,
    _charge: Charge,
}

pub(crate) enum Kind {
    /// The variable `doc`.
    Doc,
    /// `params._fields`
    StoredFields,
    Point {
        lat: f64,
        lon: f64,
    },
    Bytes(Vec<u8>),
    /// An object whose getters read the keys of a map. Parts: the map.
    Record,
    /// Parts: the map.
    View(View),
    /// Parts: key, value, and the map if it has one.
    Entry,
    /// Parts: the value, if there is one.
    Optional,
    /// Parts: the collection, and a list of its items at the start.
    Iterator {
        next: Cell<usize>,
        removed: Cell<usize>,
        can_remove: Cell<bool>,
    },
    Function(Callable),
    /// The name of a method of `Collectors`. Parts: its arguments.
    Collector(&'static str),
    Builder(RefCell<Buffer>),
    /// Parts: delimiter, prefix, suffix, and the list of what was added.
    Joiner,
    Pattern(Arc<Pattern>),
    /// Parts: the pattern and the text.
    Matcher(Box<Matcher>),
    /// Parts: the message.
    Exception(&'static str),
    /// A constant with nothing but a name, such as `ChronoUnit.DAYS`.
    Constant {
        class: &'static str,
        name: &'static str,
    },
    Zone(ZoneId),
    Formatter(RefCell<Formatter>),
    /// Parts: the pattern.
    DecimalFormat,
    /// In nanoseconds.
    Duration(i128),
    /// The state of Java's generator.
    Random(Cell<i64>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum View {
    Keys,
    Values,
    Entries,
}

#[derive(Clone)]
pub(crate) enum Callable {
    /// A lambda or a function of the script that has this number. Parts: what it captured.
    Script { unit: u64, function: usize },
    /// `Class::name`
    Member { class: &'static str, name: Arc<str> },
    /// `variable::name`. Parts: the variable's value.
    Bound(Arc<str>),
    /// The name of the library method that made it from other functions. Parts: that method's receiver and arguments.
    Composed(&'static str),
}

impl Value {
    pub(crate) fn object(kind: Kind, parts: impl IntoIterator<Item = Value>) -> Self {
        let parts: SmallVec<_> = parts.into_iter().collect();
        let held = match &kind {
            Kind::Bytes(bytes) => bytes.len(),
            Kind::Formatter(formatter) => formatter.borrow().bytes(),
            _ => 0,
        };
        let charge = Charge::new(size_of::<Object>() + size_of_val(&parts[..]) + held);
        Self::Object(Rc::new(Object { kind, parts, _charge: charge }))
    }

    /// A read-only object for a map's keys, on which `x.term` and `x.getTerm()` both work.
    pub fn record(map: Value) -> Self {
        Self::object(Kind::Record, [map])
    }

    pub(crate) fn optional(value: Option<Value>) -> Self {
        Self::object(Kind::Optional, value.filter(|value| !value.is_null()))
    }
}

impl Object {
    pub(crate) fn class(&self) -> &'static str {
        match self.kind {
            Kind::Doc | Kind::StoredFields => "Map",
            Kind::Point { .. } => "GeoPoint",
            Kind::Bytes(_) => "BytesRef",
            Kind::View(View::Values) => "Collection",
            Kind::View(_) => "Set",
            Kind::Record => "Object",
            Kind::Entry => "Entry",
            Kind::Optional => "Optional",
            Kind::Iterator { .. } => "Iterator",
            Kind::Function(_) => "Function",
            Kind::Collector(_) => "Collector",
            Kind::Builder(_) => "StringBuilder",
            Kind::Joiner => "StringJoiner",
            Kind::Pattern(_) => "Pattern",
            Kind::Matcher(_) => "Matcher",
            Kind::Exception(class) | Kind::Constant { class, .. } => class,
            Kind::Zone(ref zone) => zone.class(),
            Kind::Formatter(ref formatter) => formatter.borrow().class(),
            Kind::DecimalFormat => "DecimalFormat",
            Kind::Duration(_) => "Duration",
            Kind::Random(_) => "Random",
        }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        if !self.parts.is_empty() {
            meter::release(std::mem::take(&mut self.parts));
        }
    }
}
