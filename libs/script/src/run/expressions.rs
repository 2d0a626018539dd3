//! Evaluates expressions.

use std::cell::OnceCell;

use smallvec::SmallVec;

use super::{Machine, operators};
use crate::fault::{Fault, Flow};
use crate::library::{self, Helper, MathFunction};
use crate::syntax::tree::{Expr, Node, Op};
use crate::types::Type;
use crate::value::{Items, Kind, List, ListKind, Map, Order};
use crate::{Value, meter};

type Arguments = SmallVec<[Value; 4]>;

impl Machine<'_> {
    #[inline]
    pub(super) fn evaluate(&mut self, node: &Node) -> Flow<Value> {
        match &node.expr {
            Expr::Constant(index) => Ok(self.memory.constants[*index].clone()),
            Expr::Local(slot) => Ok(self.local(*slot).clone()),
            Expr::Global(slot) => Ok(self.memory.variables[*slot].clone()),
            _ => self.compute(node).map_err(|fault| fault.at(node.at)),
        }
    }

    fn compute(&mut self, node: &Node) -> Flow<Value> {
        match &node.expr {
            Expr::Constant(_) | Expr::Local(_) | Expr::Global(_) => self.evaluate(node),
            Expr::Doc(field, part) => self.doc_part(*field, *part),
            Expr::Unary(op, operand) => self.evaluate(operand).and_then(|value| operators::unary(*op, &value)),
            Expr::Binary(first, rest) => self.binary(first, rest),
            Expr::Conditional(parts) => self.conditional(parts, node.ty),
            Expr::Elvis(parts) => self
                .evaluate(&parts[0])
                .and_then(|value| if value.is_null() { self.evaluate(&parts[1]) } else { Ok(value) }),
            Expr::Cast(operand) => self.evaluate(operand).and_then(|value| node.ty.convert(value, true)),
            Expr::InstanceOf(operand, ty) => self.evaluate(operand).map(|value| ty.holds(&value).into()),
            Expr::Assign(assignment) => self.assign(assignment),
            Expr::Member { receiver, name, getter, null_safe } => self.evaluate(receiver).and_then(|receiver| {
                if *null_safe && receiver.is_null() { Ok(receiver) } else { self.member(&receiver, *name, getter) }
            }),
            Expr::Index(parts) => self.with_all(&parts[..], |machine, parts| machine.element(&parts[0], &parts[1])),
            Expr::Method { receiver, name, arguments, null_safe } => self.evaluate(receiver).and_then(|receiver| {
                if *null_safe && receiver.is_null() {
                    return Ok(receiver);
                }
                self.with_all(arguments, |machine, arguments| library::call(machine, &receiver, name, arguments))
            }),
            Expr::Static { class, name, arguments } => {
                self.with_all(arguments, |machine, arguments| library::call_static(machine, class, name, arguments))
            }
            Expr::Math(function, arguments) => self.math(*function, arguments).map(Value::Double),
            Expr::Helper { helper, call, arguments } => {
                self.with_all(arguments, |machine, arguments| machine.helper(*helper, *call, arguments))
            }
            Expr::Call(function, arguments) => {
                self.with_all(arguments, |machine, arguments| machine.call_function(*function, arguments, &[]))
            }
            Expr::List(items) => self.with_all(items, |_, items| Ok(Value::list(items.to_vec()))),
            Expr::Map(parts) => self.with_all(parts, |_, parts| map_of(parts)),
            Expr::Array(ty, items) => self.with_all(items, |_, items| {
                Ok(Items::try_collect(items.iter().map(|item| ty.convert(item.clone(), true)))?
                    .into_list(ListKind::Array(*ty)))
            }),
            Expr::EmptyArray(ty, sizes) => self.with_all(sizes, |_, sizes| empty_array(*ty, sizes)),
            Expr::Function(callable, kept) => {
                self.with_all(kept, |_, kept| Ok(Value::object(Kind::Function(callable.clone()), kept.iter().cloned())))
            }
        }
    }

    fn with_all(&mut self, nodes: &[Node], then: impl FnOnce(&mut Self, &[Value]) -> Flow<Value>) -> Flow<Value> {
        let mut values = Arguments::new();
        for node in nodes {
            values.push(self.evaluate(node)?);
        }
        // Whatever is given a text may read it all.
        meter::scan(values.iter().filter_map(Value::as_str).map(str::len).sum())?;
        let result = then(self, &values)?;
        self.guard.check().map(|()| result)
    }

    #[inline]
    pub(super) fn test(&mut self, node: &Node) -> Flow<bool> {
        self.evaluate(node)?.boolean().map_err(|fault| fault.at(node.at))
    }

    fn binary(&mut self, first: &Node, rest: &[(Op, Node)]) -> Flow<Value> {
        let mut left = self.evaluate(first)?;
        for (op, right) in rest {
            left = match op {
                Op::And => Value::Bool(left.boolean()? && self.test(right)?),
                Op::Or => Value::Bool(left.boolean()? || self.test(right)?),
                _ => operators::binary(*op, &left, &self.evaluate(right)?)?,
            };
        }
        Ok(left)
    }

    fn conditional(&mut self, [condition, then, otherwise]: &[Node; 3], ty: Type) -> Flow<Value> {
        let chosen = if self.test(condition)? { then } else { otherwise };
        ty.assign(self.evaluate(chosen)?)
    }

    fn math(&mut self, function: MathFunction, arguments: &[Node]) -> Flow<f64> {
        let mut numbers = [0.0; 2];
        for (number, node) in numbers.iter_mut().zip(arguments) {
            *number = self.evaluate(node)?.double()?;
        }
        Ok(function.apply(numbers))
    }

    fn helper(&mut self, helper: Helper, call: usize, arguments: &[Value]) -> Flow<Value> {
        self.memory.prepared.resize_with(self.unit.helper_calls, OnceCell::new);
        helper.apply(arguments, &self.memory.prepared[call], self.fields.document).map(Value::Double)
    }
}

fn map_of(parts: &[Value]) -> Flow<Value> {
    let map = Map::new(Order::Hash, false);
    parts.as_chunks().0.iter().try_for_each(|[key, value]| map.put(key.clone(), value.clone()).map(drop))?;
    Ok(Value::Map(map))
}

fn empty_array(ty: Type, sizes: &[Value]) -> Flow<Value> {
    let [size, inner @ ..] = sizes else { return Ok(ty.zero()) };
    let size = size.int()?;
    let size = usize::try_from(size).map_err(|_| Fault::new("NegativeArraySizeException", size.to_string()))?;
    Ok(match inner {
        [] => List::of(ListKind::Array(ty), Items::collect(std::iter::repeat_n(ty.zero(), size))?.into_vec()),
        _ => Items::try_collect((0..size).map(|_| empty_array(ty, inner)))?.into_list(ListKind::Array(Type::Array)),
    })
}
