//! The part of Java's library that scripts may call.
//!
//! A method is found by its receiver, its name and its arguments when it is called. Each kind of receiver passes
//! what it does not know to the kind that it extends, and last to [`common`].

mod collections;
mod format;
mod functions;
mod maps;
mod moving;
mod numbers;
mod objects;
mod patterns;
mod processors;
mod score;
mod statics;
mod streams;
mod strings;
mod time;

pub(crate) use functions::apply_composed;
pub(crate) use numbers::MathFunction;
pub(crate) use patterns::{Matcher, Pattern};
pub use processors::{byte_size, embedded_json, url_decode};
pub(crate) use score::{Helper, Prepared, arc_distance};
pub(crate) use statics::{call_static, constant, is_static};
pub(crate) use time::{Form, Formatter, Moment, ZoneId, duration_text, ordinal};

use crate::Value;
use crate::fault::{Fault, Flow};
use crate::run::Machine;
use crate::types::Type;
use crate::value::{Kind, ListKind, Text};

pub(crate) fn call(machine: &mut Machine, this: &Value, name: &str, arguments: &[Value]) -> Flow<Value> {
    match this {
        Value::Null => Err(Fault::null(format!("cannot call [{name}] on null"))),
        Value::Str(text) => strings::call(machine, this, text, name, arguments),
        Value::List(list) => match list.kind {
            ListKind::Stream(element) => streams::call(machine, this, element, name, arguments),
            _ => collections::call_list(machine, this, list, name, arguments),
        },
        Value::Map(set) if set.is_set => maps::call_set(machine, this, set, name, arguments),
        Value::Map(map) => maps::call(machine, this, map, name, arguments),
        Value::Date(moment) => time::call(this, moment, name, arguments),
        Value::Object(object) => objects::call(machine, this, object, name, arguments),
        _ => numbers::call(this, name, arguments),
    }
}

/// What every object has.
fn common(this: &Value, name: &str, arguments: &[Value]) -> Flow<Value> {
    Ok(match (name, arguments) {
        ("toString", []) => this.text()?.into(),
        ("equals", [other]) => this.equals(other)?.into(),
        ("hashCode", []) => this.hash(0)?.into(),
        ("compareTo", [other]) => Value::Int(this.compare(other)? as i32),
        _ => {
            return Err(Fault::argument(format!(
                "dynamic method [{}, {name}/{}] not found",
                this.class(),
                arguments.len()
            )));
        }
    })
}

/// The method that `receiver.name` stands for, unless the receiver is a map.
pub(crate) fn getter(name: &str) -> Box<str> {
    let is_flag = matches!(name, "empty" | "present" | "negative" | "zero" | "infinite" | "naN" | "leapYear");
    let (first, rest) = name.split_at(1);
    format!("{}{}{rest}", if is_flag { "is" } else { "get" }, first.to_uppercase()).into()
}

fn no_such_element() -> Fault {
    Fault::new("NoSuchElementException", "No value present")
}

/// A value as an argument of a given type.
impl Value {
    #[cold]
    pub(crate) fn mismatch(&self, wanted: &str) -> Fault {
        let reason = format!("expected {wanted}, but found [{}]", self.class());
        if self.is_null() { Fault::null(reason) } else { Fault::cast(reason) }
    }

    #[inline]
    pub(crate) fn boolean(&self) -> Flow<bool> {
        self.as_bool().ok_or_else(|| self.mismatch("a boolean"))
    }

    #[inline]
    pub(crate) fn double(&self) -> Flow<f64> {
        self.as_f64().ok_or_else(|| self.mismatch("a number"))
    }

    pub(crate) fn long(&self) -> Flow<i64> {
        self.as_i64().filter(|_| self.primitive() <= Type::Long).ok_or_else(|| self.mismatch("a whole number"))
    }

    pub(crate) fn int(&self) -> Flow<i32> {
        self.long()?.try_into().map_err(|_| self.mismatch("an int"))
    }

    pub(crate) fn string(&self) -> Flow<&Text> {
        if let Self::Str(text) = self { Ok(text) } else { Err(self.mismatch("a String")) }
    }

    pub(crate) fn pattern(&self) -> Flow<&Pattern> {
        if let Some(Kind::Pattern(pattern)) = self.kind() { Ok(pattern) } else { Err(self.mismatch("a Pattern")) }
    }
}
