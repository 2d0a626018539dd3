//! Streams and their collectors.

use std::cmp::Ordering;

use super::collections::{self, filtered, find, grouped, joined, mapped, sorted};
use super::maps;
use crate::Value;
use crate::fault::{Fault, Flow};
use crate::run::{Machine, operators};
use crate::syntax::tree::Op;
use crate::types::Type;
use crate::value::{Items, Kind, ListKind, Map, Order};

pub(super) const COLLECTORS: &[&str] = &[
    "averagingDouble",
    "averagingInt",
    "averagingLong",
    "collectingAndThen",
    "counting",
    "groupingBy",
    "joining",
    "mapping",
    "maxBy",
    "minBy",
    "partitioningBy",
    "summingDouble",
    "summingInt",
    "summingLong",
    "toCollection",
    "toList",
    "toMap",
    "toSet",
];

/// The type of the numbers that a method such as `mapToInt` gives.
fn numbers_of(name: &str) -> Type {
    [("Int", Type::Int), ("Long", Type::Long), ("Double", Type::Double)]
        .into_iter()
        .find_map(|(word, ty)| name.contains(word).then_some(ty))
        .unwrap_or(Type::Def)
}

pub(super) fn stream_of(items: &[Value], element: Type) -> Flow<Value> {
    Ok(Items::try_collect(items.iter().map(|item| element.assign(item.clone())))?.into_list(ListKind::Stream(element)))
}

pub(super) fn call(machine: &mut Machine, this: &Value, element: Type, name: &str, arguments: &[Value]) -> Flow<Value> {
    let same = |items: Items| items.into_list(ListKind::Stream(element));
    let size =
        |count: &Value| usize::try_from(count.long()?).map_err(|_| Fault::argument("a count cannot be negative"));
    Ok(match (name, arguments) {
        ("filter", [predicate]) => same(filtered(machine, this, predicate)?),
        ("map", [function]) => stream_of(&mapped(machine, this, function)?, element)?,
        ("mapToInt" | "mapToLong" | "mapToDouble" | "mapToObj", [function]) => {
            stream_of(&mapped(machine, this, function)?, numbers_of(name))?
        }
        ("boxed" | "asLongStream" | "asDoubleStream", []) => stream_of(&this.elements()?, numbers_of(name))?,
        ("flatMap" | "flatMapToInt" | "flatMapToLong" | "flatMapToDouble", [function]) => {
            let mut items = Items::default();
            for stream in mapped(machine, this, function)?.iter().filter(|stream| !stream.is_null()) {
                stream.elements()?.iter().try_for_each(|item| items.push(item.clone()))?;
            }
            stream_of(&items, if name == "flatMap" { element } else { numbers_of(name) })?
        }
        ("sorted", [] | [_]) => same(sorted(machine, this, arguments.first().unwrap_or(&Value::Null))?),
        ("distinct", []) => same(Map::set_of(Order::Insertion, &this.elements()?)?.entries()?.0),
        ("limit", [count]) => same(Items::collect(this.elements()?.iter().take(size(count)?).cloned())?),
        ("skip", [count]) => same(Items::collect(this.elements()?.iter().skip(size(count)?).cloned())?),
        ("peek" | "forEachOrdered", [action]) => mapped(machine, this, action).map(|_| this.clone())?,
        ("count", []) => Value::Long(this.elements()?.len() as i64),
        ("anyMatch", [predicate]) => find(machine, this, predicate, true)?.is_some().into(),
        ("noneMatch", [predicate]) => find(machine, this, predicate, true)?.is_none().into(),
        ("allMatch", [predicate]) => find(machine, this, predicate, false)?.is_none().into(),
        ("findFirst" | "findAny", []) => Value::optional(this.elements()?.first().cloned()),
        ("min" | "max", [] | [_]) => Value::optional(extreme(machine, &this.elements()?, name, arguments.first())?),
        ("sum", []) if element != Type::Def => sum(&this.elements()?, element)?,
        ("average", []) => Value::optional(average(&this.elements()?)?.map(Value::Double)),
        ("reduce", [function]) => Value::optional(reduce(machine, this.elements()?.iter(), function)?),
        ("reduce", [first, function] | [first, function, _]) => {
            let first = element.assign(first.clone())?;
            reduce(machine, [&first].into_iter().chain(this.elements()?.iter()), function)?.unwrap_or_default()
        }
        ("collect", [collector]) => collect(machine, &this.elements()?, collector, 0)?,
        ("toArray", [] | [_]) => this.elements()?.into_list(ListKind::Array(element)),
        ("forEach" | "iterator", _) => return collections::call(machine, this, name, arguments),
        _ => return super::common(this, name, arguments),
    })
}

fn reduce<'a>(
    machine: &mut Machine,
    mut items: impl Iterator<Item = &'a Value>,
    function: &Value,
) -> Flow<Option<Value>> {
    let first = items.next().cloned();
    first
        .map(|first| items.try_fold(first, |so_far, item| machine.apply(function, &[so_far, item.clone()])))
        .transpose()
}

/// The first of the least items if the name starts with `min`, or else of the greatest.
pub(super) fn extreme(
    machine: &mut Machine,
    items: &[Value],
    name: &str,
    comparator: Option<&Value>,
) -> Flow<Option<Value>> {
    let beats = if name.starts_with("min") { Ordering::Less } else { Ordering::Greater };
    let Some((mut best, rest)) = items.split_first() else { return Ok(None) };
    for item in rest {
        if machine.order(comparator.unwrap_or(&Value::Null), item, best)? == beats {
            best = item;
        }
    }
    Ok(Some(best.clone()))
}

fn sum(items: &[Value], ty: Type) -> Flow<Value> {
    if ty != Type::Double {
        return items
            .iter()
            .try_fold(ty.zero(), |sum, item| operators::binary(Op::Add, &sum, &ty.assign(item.clone())?));
    }
    // Java's streams add doubles by Kahan's method.
    let (mut sum, mut error, mut plain) = (0.0_f64, 0.0, 0.0);
    for item in items {
        let term = item.double()? - error;
        (error, sum, plain) = ((sum + term - sum) - term, sum + term, plain + item.double()?);
    }
    Ok(Value::Double(if sum.is_finite() { sum - error } else { plain }))
}

fn average(items: &[Value]) -> Flow<Option<f64>> {
    Ok(Some(sum(items, Type::Double)?.double()? / items.len() as f64).filter(|_| !items.is_empty()))
}

fn collect(machine: &mut Machine, items: &[Value], collector: &Value, depth: usize) -> Flow<Value> {
    let (Value::Object(object), Some(&Kind::Collector(name))) = (collector, collector.kind()) else {
        return Err(collector.mismatch("a Collector"));
    };
    let depth = crate::meter::descend(depth)?;
    let mut each = |function| Items::try_collect(items.iter().map(|item| machine.apply_to(function, item)));
    Ok(match (name, &object.parts[..]) {
        ("toList", []) => Items::collect(items.iter().cloned())?.into_list(ListKind::List),
        ("toSet", []) => Value::Map(Map::set_of(Order::Hash, items)?),
        ("counting", []) => Value::Long(items.len() as i64),
        ("joining", []) => joined(["", "", ""], items)?,
        ("joining", [delimiter]) => joined([delimiter.string()?, "", ""], items)?,
        ("joining", [delimiter, prefix, suffix]) => {
            joined([delimiter.string()?, prefix.string()?, suffix.string()?], items)?
        }
        ("summingInt" | "summingLong" | "summingDouble", [function]) => sum(&each(function)?, numbers_of(name))?,
        ("averagingInt" | "averagingLong" | "averagingDouble", [function]) => {
            average(&each(function)?)?.unwrap_or(0.0).into()
        }
        ("minBy" | "maxBy", [comparator]) => Value::optional(extreme(machine, items, name, Some(comparator))?),
        ("mapping", [function, next]) => {
            let items = each(function)?;
            collect(machine, &items, next, depth)?
        }
        ("collectingAndThen", [first, function]) => {
            let collected = collect(machine, items, first, depth)?;
            machine.apply_to(function, &collected)?
        }
        ("toCollection", [supplier]) => {
            let collection = machine.apply(supplier, &[])?;
            super::call(machine, &collection, "addAll", &[Value::list(items.to_vec())]).map(|_| collection)?
        }
        ("toMap", [key, value, rest @ ..]) if rest.len() < 3 => {
            let (keys, values) = (each(key)?, each(value)?);
            let result = new_map(machine, rest.get(1))?;
            let map = result.as_map().ok_or_else(|| result.mismatch("a Map"))?;
            for (key, value) in keys.iter().zip(values.iter()) {
                if let Some(function) = rest.first() {
                    maps::merge(machine, map, key, value, function)?;
                } else if map.put(key.clone(), value.clone())?.is_some() {
                    return Err(Fault::new("IllegalStateException", format!("Duplicate key {}", key.text()?)));
                }
            }
            result
        }
        ("groupingBy" | "partitioningBy", [function, rest @ ..]) if rest.len() < 3 => {
            let result = new_map(machine, rest.first().filter(|_| rest.len() == 2))?;
            let groups = result.as_map().ok_or_else(|| result.mismatch("a Map"))?;
            if name == "partitioningBy" {
                [false, true]
                    .into_iter()
                    .try_for_each(|key| groups.put(key.into(), Value::list(Vec::new())).map(drop))?;
            }
            grouped(machine, items, function, groups)?;
            if let Some(next) = rest.last() {
                let (keys, lists) = groups.entries()?;
                for (key, list) in keys.iter().zip(lists.iter()) {
                    groups.put(key.clone(), collect(machine, &list.elements()?, next, depth)?)?;
                }
            }
            result
        }
        (_, parts) => return Err(super::statics::not_found("Collectors", name, parts)),
    })
}

fn new_map(machine: &mut Machine, supplier: Option<&Value>) -> Flow<Value> {
    supplier.map_or_else(|| Ok(Value::Map(Map::new(Order::Hash, false))), |supplier| machine.apply(supplier, &[]))
}
