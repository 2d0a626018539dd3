//! Calls the script's functions, and values that are functions.

use std::cmp::Ordering;

use super::Machine;
use crate::fault::{Fault, Flow};
use crate::value::{Callable, Kind};
use crate::{Value, library};

impl Machine<'_> {
    pub(super) fn call_function(&mut self, index: usize, arguments: &[Value], captured: &[Value]) -> Flow<Value> {
        let function = &self.unit.functions[index];
        if function.parameters.len() != arguments.len() {
            let (wanted, given) = (function.parameters.len(), arguments.len());
            return Err(Fault::argument(format!("a function of [{wanted}] parameters is called with [{given}]")));
        }
        self.check_stack()?;
        self.checkpoint(function.cost)?;
        self.enter(function, arguments, captured)
    }

    pub(crate) fn apply(&mut self, function: &Value, arguments: &[Value]) -> Flow<Value> {
        let (Value::Object(object), Some(Kind::Function(callable))) = (function, function.kind()) else {
            return Err(function.mismatch("a function"));
        };
        self.check_stack()?;
        self.checkpoint(4)?;
        match (callable, arguments) {
            (Callable::Script { unit, function }, _) if *unit == self.unit.id => {
                self.call_function(*function, arguments, &object.parts)
            }
            (Callable::Script { .. }, _) => {
                Err(Fault::argument("a lambda can be called only by the script that made it"))
            }
            (Callable::Member { class, name }, [receiver, rest @ ..])
                if !library::is_static(class, name, arguments) =>
            {
                library::call(self, receiver, name, rest)
            }
            (Callable::Member { class, name }, _) => library::call_static(self, class, name, arguments),
            (Callable::Bound(name), _) => library::call(self, &object.parts[0], name, arguments),
            (Callable::Composed(name), _) => library::apply_composed(self, name, &object.parts, arguments),
        }
    }

    /// Whether a function takes two values, where it might also be one that gives the key of one.
    pub(crate) fn is_comparator(&self, function: &Value) -> bool {
        match function.kind() {
            Some(Kind::Function(Callable::Script { unit, function })) => {
                *unit == self.unit.id && self.unit.functions[*function].parameters.len() == 2
            }
            Some(Kind::Function(Callable::Member { name, .. })) => name.starts_with("compare"),
            other => matches!(other, Some(Kind::Function(Callable::Composed(name))) if *name != "identity"),
        }
    }

    pub(crate) fn apply_to(&mut self, function: &Value, argument: &Value) -> Flow<Value> {
        self.apply(function, std::slice::from_ref(argument))
    }

    pub(crate) fn holds(&mut self, predicate: &Value, argument: &Value) -> Flow<bool> {
        self.apply_to(predicate, argument)?.boolean()
    }

    /// A null comparator stands for the natural order.
    pub(crate) fn order(&mut self, comparator: &Value, a: &Value, b: &Value) -> Flow<Ordering> {
        if comparator.is_null() {
            return a.compare(b);
        }
        let sign = self.apply(comparator, &[a.clone(), b.clone()])?.double()?;
        Ok(sign.partial_cmp(&0.0).unwrap_or(Ordering::Equal))
    }
}
