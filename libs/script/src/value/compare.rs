//! Java's `equals`, `hashCode` and `compareTo`.

use std::cmp::Ordering;
use std::rc::Rc;

use super::{Kind, ListKind, Map, Order, Text, Value, View};
use crate::fault::{Fault, Flow};
use crate::library::ordinal;
use crate::meter;
use crate::types::Type;

/// Every NaN is the same one.
fn bits(x: f64) -> u64 {
    if x.is_nan() { f64::NAN.to_bits() } else { x.to_bits() }
}

fn fold(x: u64) -> i32 {
    (x ^ x >> 32) as i32
}

impl Value {
    /// `===`
    pub(crate) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Str(a), Self::Str(b)) => Rc::ptr_eq(a, b),
            (Self::Date(a), Self::Date(b)) => Rc::ptr_eq(a, b),
            _ if self.address().is_some() => self.address() == other.address(),
            _ => self.equals(other).unwrap_or(false),
        }
    }

    fn is_list(&self) -> bool {
        matches!(self, Self::List(list) if matches!(list.kind, ListKind::List | ListKind::DocValues))
    }

    fn is_set(&self) -> bool {
        matches!(self, Self::Map(map) if map.is_set) || matches!(self.kind(), Some(Kind::View(View::Keys)))
    }

    #[inline]
    pub(crate) fn equals(&self, other: &Self) -> Flow<bool> {
        self.equals_at(other, 0)
    }

    #[inline]
    pub(super) fn equals_at(&self, other: &Self, depth: usize) -> Flow<bool> {
        match (self, other) {
            (Self::Str(a), Self::Str(b)) => meter::scan(a.len().min(b.len())).map(|()| ***a == ***b),
            _ => self.equals_in_depth(other, meter::descend(depth)?),
        }
    }

    fn equals_in_depth(&self, other: &Self, depth: usize) -> Flow<bool> {
        let pairwise = |a: &[Value], b: &[Value]| {
            let differing = a.iter().zip(b).map(|(a, b)| a.equals_at(b, depth)).find(|same| !matches!(same, Ok(true)));
            differing.unwrap_or(Ok(a.len() == b.len()))
        };
        Ok(match (self, other) {
            (Self::Null, _) => other.is_null(),
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Unsigned(a), Self::Unsigned(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => bits((*a).into()) == bits((*b).into()),
            (Self::Double(a), Self::Double(b)) => bits(*a) == bits(*b),
            (Self::Byte(_) | Self::Short(_) | Self::Char(_) | Self::Int(_) | Self::Long(_), _) => {
                self.primitive() == other.primitive() && self.as_i64() == other.as_i64()
            }
            (Self::Date(a), Self::Date(b)) => a == b,
            _ if self.address().is_some() && self.address() == other.address() => true,
            (Self::List(a), Self::List(b)) if self.is_list() && other.is_list() => pairwise(&a.borrow(), &b.borrow())?,
            _ if self.is_set() && other.is_set() => {
                let others = Map::new(Order::Insertion, true);
                let (mine, theirs) = (self.elements()?, other.elements()?);
                theirs.iter().try_for_each(|item| others.put_at(item.clone(), Self::Null, depth).map(drop))?;
                let missing =
                    mine.iter().map(|item| others.get_at(item, depth)).find(|found| !matches!(found, Ok(Some(_))));
                missing.transpose()?.is_none() && mine.len() == theirs.len()
            }
            (Self::Map(a), Self::Map(b)) if a.is_set == b.is_set && a.len() == b.len() => {
                let (keys, values) = a.entries()?;
                let theirs: Option<Vec<_>> = keys.iter().map(|key| b.get_at(key, depth)).collect::<Flow<_>>()?;
                theirs.map_or(Ok(false), |theirs| pairwise(&values, &theirs))?
            }
            (Self::Object(a), Self::Object(b)) => match (&a.kind, &b.kind) {
                (Kind::Entry, Kind::Entry) => pairwise(&a.parts[..2], &b.parts[..2])?,
                (Kind::Optional, Kind::Optional) => pairwise(&a.parts, &b.parts)?,
                (Kind::Point { lat, lon }, Kind::Point { lat: y, lon: x }) => (lat, lon) == (y, x),
                (Kind::Constant { class, name }, Kind::Constant { class: c, name: n }) => (class, name) == (c, n),
                (Kind::Bytes(a), Kind::Bytes(b)) => meter::scan(a.len()).map(|()| a == b)?,
                (Kind::Zone(a), Kind::Zone(b)) => a == b,
                (Kind::Duration(a), Kind::Duration(b)) => a == b,
                _ => false,
            },
            _ => false,
        })
    }

    #[inline]
    pub(crate) fn hash(&self, depth: usize) -> Flow<i32> {
        if let Self::Str(text) = self { Ok(text.hash()) } else { self.hash_in_depth(meter::descend(depth)?) }
    }

    fn hash_in_depth(&self, depth: usize) -> Flow<i32> {
        let combine = |items: &[Value], first: i32, factor: i32| {
            items
                .iter()
                .try_fold(first, |hash, item| Flow::Ok(hash.wrapping_mul(factor).wrapping_add(item.hash(depth)?)))
        };
        Ok(match self {
            Self::Bool(flag) => [1237, 1231][usize::from(*flag)],
            Self::Long(x) => fold(*x as u64),
            Self::Unsigned(x) => fold(*x),
            Self::Float(x) => (if x.is_nan() { f32::NAN } else { *x }).to_bits() as i32,
            Self::Double(x) => fold(bits(*x)),
            Self::Date(moment) => fold(moment.millis() as u64),
            Self::List(list) if self.is_list() => combine(&list.borrow(), 1, 31)?,
            _ if self.is_set() => combine(&self.elements()?, 0, 1)?,
            Self::Map(map) => combine(&map.view(View::Entries)?, 0, 1)?,
            Self::Object(object) => match &object.kind {
                Kind::Entry => object.parts[0].hash(depth)? ^ object.parts[1].hash(depth)?,
                Kind::Constant { name, .. } => Text::hash_of(name),
                Kind::Point { lat, lon } => fold(bits(*lat + 0.0) ^ bits(*lon + 0.0).rotate_left(7)),
                Kind::Duration(nanos) => fold(*nanos as u64),
                _ => 0,
            },
            _ => self.as_i64().unwrap_or(0) as i32,
        })
    }

    /// The natural order. Unlike Java's, it takes numbers of different types.
    pub(crate) fn compare(&self, other: &Self) -> Flow<Ordering> {
        let order = match (self, other) {
            (Self::Null, _) | (_, Self::Null) => return Err(Fault::null("cannot compare null")),
            (Self::Str(a), Self::Str(b)) => Some(Text::difference(a, b)?.cmp(&0)),
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::Date(a), Self::Date(b)) => Some(a.nanos.cmp(&b.nanos)),
            (Self::Unsigned(a), Self::Unsigned(b)) => Some(a.cmp(b)),
            (Self::Object(a), Self::Object(b)) => match (&a.kind, &b.kind) {
                (Kind::Duration(a), Kind::Duration(b)) => Some(a.cmp(b)),
                _ => ordinal(self).zip(ordinal(other)).map(|(a, b)| a.cmp(&b)),
            },
            _ if self.primitive().promoted(other.primitive()) <= Type::Long => Some(self.as_i64().cmp(&other.as_i64())),
            _ => self
                .as_f64()
                .zip(other.as_f64())
                .map(|(a, b)| f64::from_bits(bits(a)).total_cmp(&f64::from_bits(bits(b)))),
        };
        order.ok_or_else(|| Fault::cast(format!("cannot compare [{}] with [{}]", self.class(), other.class())))
    }
}

impl Text {
    /// `String.compareTo`
    pub(crate) fn difference(a: &str, b: &str) -> Flow<i32> {
        meter::scan(a.len().min(b.len()))?;
        Ok(match a.encode_utf16().zip(b.encode_utf16()).find(|(a, b)| a != b) {
            Some((a, b)) => i32::from(a) - i32::from(b),
            None => meter::scan(a.len().max(b.len()))
                .map(|()| a.encode_utf16().count() as i32 - b.encode_utf16().count() as i32)?,
        })
    }
}

/// A stable merge sort. The standard library's cannot stop at a fault, and may panic if a script's order is no order.
pub(crate) fn sort<T: Clone>(items: &mut [T], order: &mut impl FnMut(&T, &T) -> Flow<Ordering>) -> Flow<()> {
    if items.len() < 2 {
        return Ok(());
    }
    meter::steps(items.len())?;
    let middle = items.len() / 2;
    sort(&mut items[..middle], order)?;
    sort(&mut items[middle..], order)?;
    let mut right = middle;
    let mut out = 0;
    let left = items[..middle].to_vec();
    for item in left {
        while right < items.len() && order(&item, &items[right])?.is_gt() {
            items.swap(out, right);
            (out, right) = (out + 1, right + 1);
        }
        items[out] = item;
        out += 1;
    }
    Ok(())
}
