//! The values of a script. Collections are shared by reference, as in Java, and never hold themselves, so counting
//! references frees everything.

mod compare;
mod host;
mod json;
mod list;
mod map;
mod object;
mod text;
mod wire;

use std::collections::HashSet;
use std::rc::Rc;

pub(crate) use compare::sort;
pub(crate) use list::{Items, List, ListKind};
pub(crate) use map::{Map, Order};
pub(crate) use object::{Callable, Kind, Object, View};
use shoal_model::{Error, Result};
pub(crate) use text::{Buffer, Text};

use crate::fault::{Fault, Flow};
use crate::library::{Form, Moment};
use crate::meter;
use crate::types::Type;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Byte(i8),
    Short(i16),
    Char(u16),
    Int(i32),
    Long(i64),
    /// A whole number above the greatest `long`. It counts as a `double` in arithmetic.
    Unsigned(u64),
    Float(f32),
    Double(f64),
    Str(Rc<Text>),
    /// Also an array or a stream.
    List(Rc<List>),
    /// Also a set.
    Map(Rc<Map>),
    Date(Rc<Moment>),
    Object(Rc<Object>),
}

macro_rules! from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from(value: $source) -> Self {
                Self::$variant(value)
            }
        }
    )*};
}
from!(bool => Bool, i32 => Int, i64 => Long, f32 => Float, f64 => Double);

impl From<u64> for Value {
    fn from(value: u64) -> Self {
        i64::try_from(value).map_or(Self::Unsigned(value), Self::Long)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Str(Rc::new(Text::new(text.into())))
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Str(Rc::new(Text::new(text.into())))
    }
}

impl Value {
    pub fn list(items: Vec<Value>) -> Self {
        List::of(ListKind::List, items)
    }

    pub fn doubles(values: &[f64]) -> Self {
        List::of(ListKind::Array(Type::Double), values.iter().copied().map(Self::Double).collect())
    }

    pub fn new_map() -> Self {
        Self::Map(Map::new(Order::Insertion, false))
    }

    /// A `ZonedDateTime` in UTC.
    pub fn date(epoch_nanos: i128) -> Self {
        Moment::utc(Form::Zoned, epoch_nanos).into()
    }

    pub fn point(lat: f64, lon: f64) -> Self {
        Self::object(Kind::Point { lat, lon }, [])
    }

    pub fn bytes(bytes: Vec<u8>) -> Self {
        Self::object(Kind::Bytes(bytes), [])
    }

    pub(crate) fn count(count: usize) -> Self {
        Self::Int(count.try_into().unwrap_or(i32::MAX))
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub(crate) fn is_floating(&self) -> bool {
        matches!(self, Self::Float(_) | Self::Double(_))
    }

    #[inline]
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    /// Any number, as Java's cast gives it.
    #[inline]
    pub fn as_i64(&self) -> Option<i64> {
        Some(match *self {
            Self::Byte(x) => x.into(),
            Self::Short(x) => x.into(),
            Self::Char(x) => x.into(),
            Self::Int(x) => x.into(),
            Self::Long(x) => x,
            Self::Unsigned(x) => x as i64,
            Self::Float(x) => x as i64,
            Self::Double(x) => x as i64,
            _ => return None,
        })
    }

    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Double(x) => Some(x),
            Self::Float(x) => Some(x.into()),
            Self::Unsigned(x) => Some(x as f64),
            _ => self.as_i64().map(|x| x as f64),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    /// A date as milliseconds since the epoch.
    pub fn as_millis(&self) -> Option<i64> {
        if let Self::Date(moment) = self { Some(moment.millis()) } else { None }
    }

    pub(crate) fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map).filter(|map| !map.is_set).map(|map| &**map) } else { None }
    }

    pub(crate) fn kind(&self) -> Option<&Kind> {
        if let Self::Object(object) = self { Some(&object.kind) } else { None }
    }

    /// The number that an aggregation takes a result for.
    pub fn to_double(&self) -> Result<f64> {
        let other = || self.as_millis().or(self.as_bool().map(i64::from)).map(|x| x as f64);
        self.as_f64().or_else(other).ok_or_else(|| {
            let text = self.to_text().unwrap_or_default();
            Error::illegal_argument(format!("Unsupported script value [{text}], expected a number, date, or boolean"))
        })
    }

    /// Java's `toString`.
    pub fn to_text(&self) -> Result<String> {
        meter::restart();
        self.text().map_err(Fault::into_cause)
    }

    /// The values that a result stands for: none for null, a collection's items, or else itself.
    pub fn items(&self) -> Vec<Value> {
        meter::restart();
        match self {
            Self::Null => Vec::new(),
            _ => self.elements().map_or_else(|_| vec![self.clone()], Items::into_vec),
        }
    }

    /// A map's value for a key.
    pub fn get(&self, key: &str) -> Option<Value> {
        self.as_map()?.get_named(key)
    }

    /// Adds to a map something that does not hold that map.
    pub fn put(&self, key: &str, value: Value) {
        if let Some(map) = self.as_map() {
            map.put_fresh(key.into(), value);
        }
    }

    #[inline]
    pub(crate) fn primitive(&self) -> Type {
        match self {
            Self::Bool(_) => Type::Bool,
            Self::Byte(_) => Type::Byte,
            Self::Short(_) => Type::Short,
            Self::Char(_) => Type::Char,
            Self::Int(_) => Type::Int,
            Self::Long(_) => Type::Long,
            Self::Float(_) => Type::Float,
            Self::Double(_) | Self::Unsigned(_) => Type::Double,
            _ => Type::Def,
        }
    }

    /// The simple name of its Java class.
    pub(crate) fn class(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "Boolean",
            Self::Byte(_) => "Byte",
            Self::Short(_) => "Short",
            Self::Char(_) => "Character",
            Self::Int(_) => "Integer",
            Self::Long(_) => "Long",
            Self::Unsigned(_) => "Number",
            Self::Float(_) => "Float",
            Self::Double(_) => "Double",
            Self::Str(_) => "String",
            Self::List(list) => list.class(),
            Self::Map(map) => map.class(),
            Self::Date(moment) => moment.class(),
            Self::Object(object) => object.class(),
        }
    }

    /// Whether it can be assigned to a class that it shares its representation with.
    pub(crate) fn stands_for(&self, target: Type) -> bool {
        let Type::Class(class) = target else { return false };
        match (self.kind(), self.class()) {
            (Some(Kind::Function(_)), _) => ["Function", "Consumer", "Predicate", "Operator", "Supplier", "Comparator"]
                .iter()
                .any(|end| class.ends_with(end)),
            (_, "ArrayList") => matches!(class, "LinkedList" | "ArrayDeque" | "Deque" | "Queue"),
            (_, "Optional") => class.starts_with("Optional"),
            (_, "StringBuilder") => class == "StringBuffer",
            (_, "Iterator") => class == "StringTokenizer",
            (_, "ZoneId") => class == "TimeZone",
            (_, "String") => class == "UUID",
            (_, "Entry") => class == "SimpleEntry",
            _ => false,
        }
    }

    /// Where a value that can hold others lives.
    fn address(&self) -> Option<*const ()> {
        match self {
            Self::List(list) => Some(Rc::as_ptr(list).cast()),
            Self::Map(map) => Some(Rc::as_ptr(map).cast()),
            Self::Object(object) => Some(Rc::as_ptr(object).cast()),
            _ => None,
        }
    }

    /// Adds the values within it that can hold others.
    fn push_containers(&self, out: &mut Vec<Value>) -> Flow<()> {
        let mut seen = 0;
        let mut push = |value: &Value| {
            seen += 1;
            out.extend(value.address().map(|_| value.clone()));
        };
        match self {
            Self::List(list) if list.nests.get() => list.borrow().iter().for_each(push),
            Self::Map(map) if map.nests.get() => map.for_each_part(&mut push),
            Self::Object(object) => object.parts.iter().for_each(push),
            _ => {}
        }
        meter::steps(seen)
    }

    /// Refuses to go into a container that it holds. Returns whether it can hold others.
    #[inline]
    fn check_outside<T>(&self, container: &T) -> Flow<bool> {
        if self.address().is_none() {
            return Ok(false);
        }
        let (mut next, mut waiting, mut seen) = (Some(self.clone()), Vec::new(), HashSet::new());
        while let Some(value) = next {
            if value.address() == Some(std::ptr::from_ref(container).cast()) {
                return Err(Fault::host(Error::illegal_argument("Iterable object is self-referencing itself")));
            }
            value.push_containers(&mut waiting)?;
            next = std::iter::from_fn(|| waiting.pop()).find(|value| seen.insert(value.address()));
        }
        Ok(true)
    }

    /// A copy of the items of a list, an array, a set, a stream or a view of a map.
    pub(crate) fn elements(&self) -> Flow<Items> {
        match self {
            Self::List(list) => Items::collect(list.borrow().iter().cloned()),
            Self::Map(set) if set.is_set => set.view(View::Keys),
            Self::Object(object) if let (Kind::View(view), [Self::Map(map)]) = (&object.kind, &object.parts[..]) => {
                map.view(*view)
            }
            Self::Null => Err(Fault::null("cannot iterate over null")),
            _ => Err(Fault::cast(format!("cannot iterate over [{}]", self.class()))),
        }
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.class(), self.text().unwrap_or_default())
    }
}
