//! Functions, comparators and optionals as objects.

use super::{common, no_such_element};
use crate::Value;
use crate::fault::{Fault, Flow};
use crate::run::{Machine, thrown};
use crate::value::{Callable, Kind};

pub(super) fn composed(name: &'static str, parts: impl IntoIterator<Item = Value>) -> Value {
    Value::object(Kind::Function(Callable::Composed(name)), parts)
}

pub(super) fn call(machine: &mut Machine, this: &Value, name: &str, arguments: &[Value]) -> Flow<Value> {
    let with_this = |name| Ok(composed(name, [this].into_iter().chain(arguments).cloned()));
    match (name, arguments) {
        ("apply" | "test" | "accept" | "get" | "compare" | "applyAsInt" | "applyAsLong" | "applyAsDouble", _) => {
            machine.apply(this, arguments)
        }
        ("reversed", []) => with_this("reversed"),
        ("negate", []) => with_this("negate"),
        ("and", [_]) => with_this("and"),
        ("or", [_]) => with_this("or"),
        ("andThen", [_]) => with_this("andThen"),
        ("compose", [first]) => Ok(composed("andThen", [first.clone(), this.clone()])),
        ("thenComparing", [next]) if machine.is_comparator(next) => with_this("then"),
        ("thenComparing" | "thenComparingInt" | "thenComparingLong" | "thenComparingDouble", [_] | [_, _]) => {
            Ok(composed("then", [this.clone(), composed("comparing", arguments.iter().cloned())]))
        }
        _ => common(this, name, arguments),
    }
}

pub(super) fn call_static(class: &str, name: &str, arguments: &[Value]) -> Option<Value> {
    let parts = arguments.iter().cloned();
    let by = |getter: &str| {
        let key = Value::object(Kind::Function(Callable::Member { class: "Entry", name: getter.into() }), []);
        composed("comparing", [key].into_iter().chain(arguments.iter().cloned()))
    };
    Some(match (class, name, arguments) {
        ("Comparator", "comparing" | "comparingInt" | "comparingLong" | "comparingDouble", [_] | [_, _]) => {
            composed("comparing", parts)
        }
        ("Comparator", "naturalOrder", []) => composed("naturalOrder", []),
        ("Comparator" | "Collections", "reverseOrder", []) => composed("reversed", [Value::Null]),
        ("Collections", "reverseOrder", [_]) => composed("reversed", parts),
        ("Comparator", "nullsFirst", [_]) => composed("nullsFirst", parts),
        ("Comparator", "nullsLast", [_]) => composed("nullsLast", parts),
        ("Entry", "comparingByKey", [] | [_]) => by("getKey"),
        ("Entry", "comparingByValue", [] | [_]) => by("getValue"),
        ("Function" | "UnaryOperator", "identity", []) => composed("identity", []),
        ("Optional", "of" | "ofNullable", [_]) | ("Optional", "empty", []) => {
            Value::optional(arguments.first().cloned())
        }
        _ => return None,
    })
}

pub(crate) fn apply_composed(machine: &mut Machine, name: &str, parts: &[Value], arguments: &[Value]) -> Flow<Value> {
    let order = match (name, parts, arguments) {
        ("identity", [], [value]) => return Ok(value.clone()),
        ("negate", [test], _) => return Ok((!machine.apply(test, arguments)?.boolean()?).into()),
        ("and" | "or", [first, second], _) => {
            let result = machine.apply(first, arguments)?;
            return if result.boolean()? == (name == "or") { Ok(result) } else { machine.apply(second, arguments) };
        }
        ("andThen", [first, second], _) => {
            return machine.apply(first, arguments).and_then(|result| machine.apply_to(second, &result));
        }
        ("naturalOrder", [], [a, b]) => a.compare(b)?,
        ("reversed", [comparator], [a, b]) => machine.order(comparator, b, a)?,
        ("comparing", [key, comparator @ ..], [a, b]) => {
            let keys = (machine.apply_to(key, a)?, machine.apply_to(key, b)?);
            machine.order(comparator.first().unwrap_or(&Value::Null), &keys.0, &keys.1)?
        }
        ("then", [first, second], [a, b]) => match machine.order(first, a, b)? {
            std::cmp::Ordering::Equal => machine.order(second, a, b)?,
            decided => decided,
        },
        ("nullsFirst", _, [a, b]) if a.is_null() || b.is_null() => b.is_null().cmp(&a.is_null()),
        ("nullsLast", _, [a, b]) if a.is_null() || b.is_null() => a.is_null().cmp(&b.is_null()),
        ("nullsFirst" | "nullsLast", [comparator], [a, b]) => machine.order(comparator, a, b)?,
        _ => {
            return Err(Fault::argument(format!(
                "this function cannot be called with [{}] arguments",
                arguments.len()
            )));
        }
    };
    Ok(Value::Int(order as i32))
}

pub(super) fn call_optional(
    machine: &mut Machine,
    this: &Value,
    held: Option<&Value>,
    name: &str,
    arguments: &[Value],
) -> Flow<Value> {
    match (name, arguments, held) {
        ("isPresent", [], _) => Ok(held.is_some().into()),
        ("isEmpty", [], _) => Ok(held.is_none().into()),
        ("get" | "getAsInt" | "getAsLong" | "getAsDouble", [], _) => held.cloned().ok_or_else(no_such_element),
        ("orElse" | "orElseGet" | "orElseThrow", [_], Some(value)) => Ok(value.clone()),
        ("orElse", [default], None) => Ok(default.clone()),
        ("orElseGet", [supplier], None) => machine.apply(supplier, &[]),
        ("orElseThrow", [supplier], None) => Err(thrown(&machine.apply(supplier, &[])?)),
        ("map" | "flatMap" | "filter" | "ifPresent", [_], None) => Ok(this.clone()),
        ("map", [function], Some(value)) => Ok(Value::optional(Some(machine.apply_to(function, value)?))),
        ("flatMap" | "ifPresent", [function], Some(value)) => machine.apply_to(function, value),
        ("filter", [predicate], Some(value)) => {
            Ok(Value::optional(machine.holds(predicate, value)?.then(|| value.clone())))
        }
        _ => common(this, name, arguments),
    }
}
