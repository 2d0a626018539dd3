//! Lists, and what every collection has.

use std::cell::Cell;

use shoal_geo::{DistanceType, GeoPoint};

use super::{common, maps, no_such_element};
use crate::Value;
use crate::fault::{Fault, Flow};
use crate::run::Machine;
use crate::types::Type;
use crate::value::{Buffer, Items, Kind, List, ListKind, Map, Order, View, sort};

pub(super) fn call_list(
    machine: &mut Machine,
    this: &Value,
    list: &List,
    name: &str,
    arguments: &[Value],
) -> Flow<Value> {
    let last = list.len() as i64 - 1;
    Ok(match (name, arguments) {
        ("get", [index]) => list.get(index.long()?)?,
        ("size" | "getLength", []) => Value::count(list.len()),
        ("isEmpty", []) => (last < 0).into(),
        ("contains", [item]) => position(list.borrow().iter(), item)?.is_some().into(),
        ("indexOf", [item]) => position(list.borrow().iter(), item)?.map_or(Value::Int(-1), Value::count),
        ("lastIndexOf", [item]) => position(list.borrow().iter().rev(), item)?
            .map_or(Value::Int(-1), |back| Value::count(last as usize - back)),
        ("subList", [from, to]) => {
            let (from, to, items) = (from.long()?, to.long()?, list.borrow());
            let part =
                usize::try_from(from).ok().zip(usize::try_from(to).ok()).and_then(|(from, to)| items.get(from..to));
            let part = part.ok_or_else(|| Fault::out_of_bounds(if from < 0 { from } else { to }, items.len()))?;
            Items::collect(part.iter().cloned())?.into_list(ListKind::List)
        }
        _ if list.kind == ListKind::DocValues => return call_doc_values(machine, this, list, name, arguments),
        _ if list.kind != ListKind::List => return call(machine, this, name, arguments),
        ("add" | "addLast" | "offer" | "offerLast", [_]) => list.append(arguments).map(|()| true)?.into(),
        ("add", [index, _]) => list.insert(index.long()?, &arguments[1..]).map(|()| Value::Null)?,
        ("addFirst" | "offerFirst", [_]) => list.insert(0, arguments).map(|()| true)?.into(),
        ("addAll", [index @ .., items]) if index.len() < 2 => {
            let items = items.elements()?;
            list.insert(index.first().map_or(Ok(last + 1), Value::long)?, &items)?;
            (!items.is_empty()).into()
        }
        ("set", [index, item]) => list.set(index.long()?, item.clone())?,
        ("remove", [index]) => list.remove(index.long()?)?,
        ("getFirst" | "getLast" | "removeFirst" | "removeLast", []) if last < 0 => return Err(no_such_element()),
        ("peek" | "peekFirst" | "peekLast" | "poll" | "pollFirst" | "pollLast", []) if last < 0 => Value::Null,
        ("getFirst" | "peek" | "peekFirst", []) => list.get(0)?,
        ("getLast" | "peekLast", []) => list.get(last)?,
        ("removeFirst" | "poll" | "pollFirst", []) => list.remove(0)?,
        ("removeLast" | "pollLast", []) => list.remove(last)?,
        ("sort", [comparator]) => list.replace(sorted(machine, this, comparator)?).map(|()| Value::Null)?,
        ("replaceAll", [function]) => list.replace(mapped(machine, this, function)?).map(|()| Value::Null)?,
        ("clone", []) => this.elements()?.into_list(ListKind::List),
        _ => return call(machine, this, name, arguments),
    })
}

fn call_doc_values(machine: &mut Machine, this: &Value, list: &List, name: &str, arguments: &[Value]) -> Flow<Value> {
    let point = |value: &Value| match value.kind() {
        Some(&Kind::Point { lat, lon }) => Ok(GeoPoint { lat, lon }),
        _ => Err(value.mismatch("a GeoPoint")),
    };
    let distance = |to| {
        let method = if name.starts_with("plane") { DistanceType::Plane } else { DistanceType::Arc };
        Ok(method.between(point(&list.get(0)?)?, to).into())
    };
    match (name, arguments) {
        ("getValue", []) => list.get(0),
        ("getLat" | "getLon", []) => super::call(machine, &list.get(0)?, name, &[]),
        ("getLats" | "getLons", []) => {
            let coordinates =
                this.elements()?.iter().map(|item| super::call(machine, item, &name[..6], &[])).collect::<Flow<_>>();
            Ok(List::of(ListKind::Array(Type::Double), coordinates?))
        }
        ("arcDistanceWithDefault" | "planeDistanceWithDefault", [_, _, default])
        | ("geohashDistanceWithDefault", [_, default])
            if list.len() == 0 =>
        {
            default.double().map(Value::Double)
        }
        ("arcDistance" | "planeDistance", [lat, lon])
        | ("arcDistanceWithDefault" | "planeDistanceWithDefault", [lat, lon, _]) => {
            distance(GeoPoint { lat: lat.double()?, lon: lon.double()? })
        }
        ("geohashDistance", [hash]) | ("geohashDistanceWithDefault", [hash, _]) => {
            distance(GeoPoint::parse(hash.string()?, true)?)
        }
        _ => call(machine, this, name, arguments),
    }
}

pub(super) fn position<'a>(items: impl Iterator<Item = &'a Value>, wanted: &Value) -> Flow<Option<usize>> {
    for (index, item) in items.enumerate() {
        if wanted.equals(item)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

pub(super) fn sorted(machine: &mut Machine, collection: &Value, comparator: &Value) -> Flow<Items> {
    let mut items = collection.elements()?;
    sort(&mut items, &mut |a, b| machine.order(comparator, a, b)).map(|()| items)
}

pub(super) fn mapped(machine: &mut Machine, collection: &Value, function: &Value) -> Flow<Items> {
    Items::try_collect(collection.elements()?.iter().map(|item| machine.apply_to(function, item)))
}

pub(super) fn filtered(machine: &mut Machine, collection: &Value, predicate: &Value) -> Flow<Items> {
    let keep = |item: &Value| machine.holds(predicate, item).map(|holds| holds.then(|| item.clone())).transpose();
    Items::try_collect(collection.elements()?.iter().filter_map(keep))
}

/// The first item for which the predicate gives `wanted`.
pub(super) fn find(machine: &mut Machine, collection: &Value, predicate: &Value, wanted: bool) -> Flow<Option<Value>> {
    for item in collection.elements()?.iter() {
        if machine.holds(predicate, item)? == wanted {
            return Ok(Some(item.clone()));
        }
    }
    Ok(None)
}

/// The items in lists by what the function gives for each.
pub(super) fn grouped(machine: &mut Machine, items: &[Value], function: &Value, groups: &Map) -> Flow<()> {
    for item in items {
        let key = machine.apply_to(function, item)?;
        match groups.get(&key)? {
            Some(Value::List(group)) => group.append(std::slice::from_ref(item))?,
            _ => drop(groups.put(key, Value::list(vec![item.clone()]))?),
        }
    }
    Ok(())
}

pub(super) fn joined(parts: [&str; 3], items: &[Value]) -> Flow<Value> {
    let mut out = Buffer::default();
    out.join(parts, items, 0).map(|()| out.finish())
}

/// What lists, sets and the views of a map share.
pub(super) fn call(machine: &mut Machine, this: &Value, name: &str, arguments: &[Value]) -> Flow<Value> {
    let as_set = |collection: &Value| Map::set_of(Order::Insertion, &collection.elements()?);
    Ok(match (name, arguments) {
        ("stream", []) => this.elements()?.into_list(ListKind::Stream(Type::Def)),
        ("toArray", [] | [_]) => this.elements()?.into_list(ListKind::Array(Type::Def)),
        ("asList" | "asCollection", []) => this.elements()?.into_list(ListKind::List),
        ("iterator", []) => {
            let kind = Kind::Iterator { next: Cell::new(0), removed: Cell::new(0), can_remove: Cell::new(false) };
            Value::object(kind, [this.clone(), this.elements()?.into_list(ListKind::List)])
        }
        ("contains", [item]) => position(this.elements()?.iter(), item)?.is_some().into(),
        ("containsAll", [others]) => {
            let (mine, others) = (as_set(this)?, others.elements()?);
            let missing = others.iter().map(|item| mine.get(item)).find(|found| !matches!(found, Ok(Some(_))));
            missing.transpose()?.is_none().into()
        }
        ("clear", []) => remove_where(this, |_| Ok(true)).map(|_| Value::Null)?,
        ("removeIf", [predicate]) => remove_where(this, |item| machine.holds(predicate, item))?.into(),
        ("removeAll" | "retainAll", [others]) => {
            let others = as_set(others)?;
            remove_where(this, |item| Ok(others.get(item)?.is_some() == (name == "removeAll")))?.into()
        }
        ("remove", [wanted]) => {
            let mut is_done = false;
            remove_where(this, |item| Ok(wanted.equals(item)? && !std::mem::replace(&mut is_done, true)))?.into()
        }
        ("forEach" | "each", [action]) => mapped(machine, this, action).map(|items| Value::count(items.len()))?,
        ("any", [predicate]) => find(machine, this, predicate, true)?.is_some().into(),
        ("every", [predicate]) => find(machine, this, predicate, false)?.is_none().into(),
        ("find", [predicate]) => find(machine, this, predicate, true)?.unwrap_or_default(),
        ("findAll", [predicate]) => filtered(machine, this, predicate)?.into_list(ListKind::List),
        ("collect", [function]) => mapped(machine, this, function)?.into_list(ListKind::List),
        ("findResults", [function]) => {
            Value::list(mapped(machine, this, function)?.iter().filter(|result| !result.is_null()).cloned().collect())
        }
        ("groupBy", [function]) => {
            let groups = Map::new(Order::Insertion, false);
            grouped(machine, &this.elements()?, function, &groups).map(|()| Value::Map(groups))?
        }
        ("join", [delimiter]) => joined([delimiter.string()?, "", ""], &this.elements()?)?,
        ("sum", []) => this.elements()?.iter().map(Value::double).sum::<Flow<f64>>().map(|sum| sum + 0.0)?.into(),
        ("sum", [function]) => {
            let terms = mapped(machine, this, function)?.into_list(ListKind::List);
            call(machine, &terms, name, &[])?
        }
        _ => return common(this, name, arguments),
    })
}

/// Returns whether anything was removed.
fn remove_where(collection: &Value, mut goes: impl FnMut(&Value) -> Flow<bool>) -> Flow<bool> {
    let mut is_changed = false;
    let mut test = |item: &Value| goes(item).inspect(|goes| is_changed |= goes);
    match collection {
        Value::List(list) if list.kind == ListKind::List => {
            let keep = |item: &Value| test(item).map(|goes| (!goes).then(|| item.clone())).transpose();
            list.replace(Items::try_collect(collection.elements()?.iter().filter_map(keep))?)?;
        }
        _ => {
            let (map, view) = maps::behind(collection).ok_or_else(read_only)?;
            for (key, item) in map.view(View::Keys)?.iter().zip(map.view(view)?.iter()) {
                if test(item)? {
                    map.remove(key)?;
                }
            }
        }
    }
    Ok(is_changed)
}

pub(super) fn read_only() -> Fault {
    Fault::new("UnsupportedOperationException", "this collection cannot be changed")
}

/// `Iterator.remove` for the item that is now at `index`.
pub(super) fn remove_item(collection: &Value, index: usize, item: &Value) -> Flow<()> {
    match (collection, maps::behind(collection), item) {
        (Value::List(list), ..) if list.kind == ListKind::List => list.remove(index as i64).map(drop),
        (_, Some((map, View::Keys)), _) => map.remove(item).map(drop),
        (_, Some((map, View::Entries)), Value::Object(entry)) => map.remove(&entry.parts[0]).map(drop),
        (_, Some((map, _)), _) => map.view(View::Keys)?.get(index).map(|key| map.remove(key)).transpose().map(drop),
        _ => Err(read_only()),
    }
}
