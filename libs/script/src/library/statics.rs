//! Static methods, constructors and constants.

use std::cell::RefCell;

use super::collections::{self, joined};
use super::{format, functions, maps, moving, no_such_element, numbers, objects, processors, streams, strings, time};
use crate::Value;
use crate::fault::{Fault, Flow};
use crate::run::Machine;
use crate::types::{Type, extends};
use crate::value::{Buffer, Items, Kind, ListKind, Map, Order};

pub(crate) fn call_static(machine: &mut Machine, class: &'static str, name: &str, arguments: &[Value]) -> Flow<Value> {
    let found = match (class, Type::Class(class).unboxed()) {
        _ if let Some(made) = functions::call_static(class, name, arguments) => Some(made),
        _ if let Some(result) = time::call_static(class, name, arguments)? => Some(result),
        _ if name == "new" => construct(machine, class, arguments)?,
        ("Math" | "StrictMath", _) => numbers::call_math(name, arguments)?,
        ("MovingFunctions", _) => moving::call(name, arguments)?,
        ("Processors", _) => processors::call(name, arguments)?,
        ("Collections" | "Arrays", _) => of_collections(machine, name, arguments)?,
        (_, ty) if ty.is_primitive() => numbers::call_box(ty, name, arguments)?,
        _ => other(class, name, arguments)?,
    };
    found.ok_or_else(|| not_found(class, name, arguments))
}

pub(super) fn not_found(class: &str, name: &str, arguments: &[Value]) -> Fault {
    Fault::argument(format!("static method [{class}, {name}/{}] not found", arguments.len()))
}

/// Whether `Class::name` is a static method, and not a method of its first argument.
pub(crate) fn is_static(class: &'static str, name: &str, arguments: &[Value]) -> bool {
    match class {
        "Math" | "StrictMath" | "Objects" | "Collections" | "Arrays" => true,
        _ if Type::Class(class).unboxed().is_primitive() => {
            !name.ends_with("Value") && !matches!(name, "compareTo" | "equals")
        }
        _ => {
            name == "new"
                || name == "valueOf"
                || !arguments.first().is_some_and(|first| first.is_null() || Type::Class(class).holds(first))
        }
    }
}

pub(crate) fn constant(class: &'static str, name: &str) -> Flow<Value> {
    let found = numbers::constant(class, name).or_else(|| time::constant(class, name));
    found.ok_or_else(|| Fault::argument(format!("field [{class}, {name}] not found")))
}

fn construct(machine: &mut Machine, class: &'static str, arguments: &[Value]) -> Flow<Option<Value>> {
    let order = match class {
        "TreeMap" | "TreeSet" => Order::Sorted,
        "LinkedHashMap" | "LinkedHashSet" => Order::Insertion,
        _ => Order::Hash,
    };
    // A number is a capacity.
    let source = arguments.first().filter(|first| first.as_i64().is_none());
    let items = || source.map_or_else(|| Ok(Items::default()), Value::elements);
    let empty = || Value::from("");
    Ok(Some(match (class, arguments) {
        ("TreeMap" | "TreeSet", [first]) if matches!(first.kind(), Some(Kind::Function(_))) => {
            return Err(Fault::unsupported(format_args!("a [{class}] with a comparator")));
        }
        ("ArrayList" | "LinkedList" | "ArrayDeque", [] | [_]) => items()?.into_list(ListKind::List),
        ("HashSet" | "LinkedHashSet" | "TreeSet", [] | [_]) => Value::Map(Map::set_of(order, &items()?)?),
        ("HashMap" | "LinkedHashMap" | "TreeMap", [] | [_]) => {
            let map = Map::new(order, false);
            source.map(|source| maps::put_all(&map, source)).transpose()?;
            Value::Map(map)
        }
        ("StringBuilder" | "StringBuffer", [] | [_]) => {
            let mut buffer = Buffer::default();
            source.map(|text| buffer.print(text)).transpose()?;
            Value::object(Kind::Builder(RefCell::new(buffer)), [])
        }
        ("String", []) => empty(),
        ("StringJoiner", [_] | [_, _, _]) => {
            arguments.iter().try_for_each(|text| text.string().map(drop))?;
            let texts = arguments.iter().cloned().chain([empty(), empty()]).take(3);
            Value::object(Kind::Joiner, texts.chain([Value::list(Vec::new())]))
        }
        ("StringTokenizer", [text, delimiters @ ..]) if delimiters.len() < 2 => {
            let delimiters =
                delimiters.first().map_or(Ok(" \t\n\r\x0c"), |given| given.string().map(|text| &**text))?;
            let text = text.string()?;
            crate::meter::scan(text.len().saturating_mul(16 + delimiters.len()))?;
            let tokens = strings::array_of(text.split(|c| delimiters.contains(c)).filter(|token| !token.is_empty()))?;
            collections::call(machine, &tokens, "iterator", &[])?
        }
        ("SimpleEntry", [key, value]) => Value::object(Kind::Entry, [key.clone(), value.clone()]),
        ("DecimalFormat", [pattern]) => Value::object(Kind::DecimalFormat, [pattern.clone()]),
        ("Random", []) => objects::new_random(fastrand::i64(..)),
        ("Random", [seed]) => objects::new_random(seed.long()?),
        (_, [] | [Value::Str(_) | Value::Null]) if extends(class, "Exception") => {
            Value::object(Kind::Exception(class), [arguments.first().cloned().unwrap_or_default()])
        }
        _ => return Ok(None),
    }))
}

/// The methods of `Collections` and `Arrays`.
fn of_collections(machine: &mut Machine, name: &str, arguments: &[Value]) -> Flow<Option<Value>> {
    Ok(Some(match (name, arguments) {
        ("emptyList", []) | ("singletonList", [_]) => Value::list(arguments.to_vec()),
        ("emptySet", []) | ("singleton", [_]) => Value::Map(Map::set_of(Order::Hash, arguments)?),
        ("emptyMap", []) => Value::new_map(),
        ("singletonMap", [key, value]) => {
            let map = Map::new(Order::Hash, false);
            map.put(key.clone(), value.clone()).map(|_| Value::Map(map))?
        }
        ("asList", [array]) => array.elements()?.into_list(ListKind::List),
        ("stream", [array]) => streams::stream_of(&array.elements()?, Type::Def)?,
        ("toString" | "deepToString", [array]) => array.text()?.into(),
        ("nCopies", [count, item]) => {
            Items::collect(std::iter::repeat_n(item.clone(), count.int()?.max(0) as usize))?.into_list(ListKind::List)
        }
        ("sort", [list @ Value::List(items), comparator @ ..]) if comparator.len() < 2 => {
            items.replace(collections::sorted(machine, list, comparator.first().unwrap_or(&Value::Null))?)?;
            Value::Null
        }
        ("reverse", [list @ Value::List(items)]) => {
            items.replace(Items::collect(list.elements()?.iter().rev().cloned())?).map(|()| Value::Null)?
        }
        ("swap", [Value::List(list), a, b]) => {
            list.set(a.long()?, list.set(b.long()?, list.get(a.long()?)?)?).map(|_| Value::Null)?
        }
        ("min" | "max", [items, comparator @ ..]) if comparator.len() < 2 => {
            streams::extreme(machine, &items.elements()?, name, comparator.first())?.ok_or_else(no_such_element)?
        }
        ("frequency", [items, wanted]) => {
            Value::count(items.elements()?.iter().map(|item| wanted.equals(item).map(usize::from)).sum::<Flow<_>>()?)
        }
        ("disjoint", [a, b]) => {
            let copy = Value::Map(Map::set_of(Order::Hash, &a.elements()?)?);
            (!collections::call(machine, &copy, "removeAll", std::slice::from_ref(b))?.boolean()?).into()
        }
        ("addAll", [collection, items]) => super::call(machine, collection, name, std::slice::from_ref(items))?,
        _ => return Ok(None),
    }))
}

fn other(class: &str, name: &str, arguments: &[Value]) -> Flow<Option<Value>> {
    let element =
        class.strip_suffix("Stream").and_then(|prefix| Type::named(&prefix.to_lowercase())).unwrap_or(Type::Def);
    Ok(Some(match (class, name, arguments) {
        ("String" | "Objects", "valueOf" | "toString", [value]) => value.text()?.into(),
        ("String", "copyValueOf", [characters]) => joined(["", "", ""], &characters.elements()?)?,
        ("String", "join", [delimiter, items]) => joined([delimiter.string()?, "", ""], &items.elements()?)?,
        ("String", "format", [template, values] | [_, template, values]) => {
            format::format(template.string()?, &values.elements()?)?
        }
        ("Objects", "equals", [a, b]) => a.equals(b)?.into(),
        ("Objects", "isNull" | "nonNull", [value]) => (value.is_null() == (name == "isNull")).into(),
        ("Objects", "hashCode", [value]) => value.hash(0)?.into(),
        ("Objects", "hash", [values]) => values.elements()?.into_list(ListKind::List).hash(0)?.into(),
        ("Objects", "toString", [value, default]) => if value.is_null() { default } else { value }.text()?.into(),
        ("Objects", "requireNonNull", [Value::Null, message @ ..]) => {
            return Err(Fault::thrown("NullPointerException", message.first().map(Value::text).transpose()?));
        }
        ("Objects", "requireNonNull", [value] | [value, _]) => value.clone(),
        ("Collectors", ..) if let Some(name) = streams::COLLECTORS.iter().find(|known| **known == name) => {
            Value::object(Kind::Collector(name), arguments.iter().cloned())
        }
        ("Stream" | "IntStream" | "LongStream" | "DoubleStream", ..) => match (name, arguments) {
            ("empty", []) => streams::stream_of(&[], element)?,
            ("of", [array]) => streams::stream_of(&array.elements()?, element)?,
            ("concat", [a, b]) => streams::stream_of(&[&a.elements()?[..], &b.elements()?[..]].concat(), element)?,
            ("range" | "rangeClosed", [from, to]) => {
                let numbers = from.long()?..to.long()?.saturating_add((name == "rangeClosed").into());
                Items::try_collect(numbers.map(|number| element.convert(number.into(), true)))?
                    .into_list(ListKind::Stream(element))
            }
            _ => return Ok(None),
        },
        ("UUID", "randomUUID", []) => {
            let hex = format!("{:032x}", fastrand::u128(..) & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62);
            [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into()
        }
        ("Debug", "explain", [value]) => {
            return Err(Fault::new("PainlessExplainError", format!("[{}] {}", value.class(), value.text()?)));
        }
        _ => return Ok(None),
    }))
}
