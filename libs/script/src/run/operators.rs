//! Java's operators, on operands whose types are known only now.

use crate::Value;
use crate::fault::{Fault, Flow};
use crate::syntax::tree::{Op, UnaryOp};
use crate::types::Type;
use crate::value::Buffer;

pub(super) fn unary(op: UnaryOp, value: &Value) -> Flow<Value> {
    match op {
        UnaryOp::Not => value.boolean().map(|flag| Value::Bool(!flag)),
        UnaryOp::Plus => binary(Op::Multiply, value, &Value::Int(1)),
        UnaryOp::Minus => binary(Op::Multiply, value, &Value::Int(-1)),
        UnaryOp::Complement => binary(Op::Xor, value, &Value::Int(-1)),
    }
}

/// The operators that every numeric type has alike. `$own` has the others.
macro_rules! numeric {
    ($op:expr, $a:expr, $b:expr, $($own:tt)*) => {
        match $op {
            Op::Equal | Op::Same => Some(Value::Bool($a == $b)),
            Op::NotEqual | Op::NotSame => Some(Value::Bool($a != $b)),
            Op::Less => Some(Value::Bool($a < $b)),
            Op::AtMost => Some(Value::Bool($a <= $b)),
            Op::Greater => Some(Value::Bool($a > $b)),
            Op::AtLeast => Some(Value::Bool($a >= $b)),
            $($own)*
            _ => None,
        }
    };
}

macro_rules! floating {
    ($op:expr, $a:expr, $b:expr) => {{
        let (a, b) = ($a, $b);
        numeric!($op, a, b,
            Op::Add => Some((a + b).into()),
            Op::Subtract => Some((a - b).into()),
            Op::Multiply => Some((a * b).into()),
            Op::Divide => Some((a / b).into()),
            Op::Remainder => Some((a % b).into()),
        )
    }};
}

macro_rules! whole {
    ($op:expr, $a:expr, $b:expr) => {{
        let (a, b) = ($a, $b);
        numeric!($op, a, b,
            Op::Add => Some(a.wrapping_add(b).into()),
            Op::Subtract => Some(a.wrapping_sub(b).into()),
            Op::Multiply => Some(a.wrapping_mul(b).into()),
            Op::Divide | Op::Remainder if b == 0 => return Err(Fault::new("ArithmeticException", "/ by zero")),
            Op::Divide => Some(a.wrapping_div(b).into()),
            Op::Remainder => Some(a.wrapping_rem(b).into()),
            Op::BitAnd => Some((a & b).into()),
            Op::BitOr => Some((a | b).into()),
            Op::Xor => Some((a ^ b).into()),
            Op::ShiftLeft => Some(a.wrapping_shl(b as u32).into()),
            Op::ShiftRight => Some(a.wrapping_shr(b as u32).into()),
            Op::ShiftUnsigned => Some(a.cast_unsigned().wrapping_shr(b as u32).cast_signed().into()),
        )
    }};
}

#[inline]
pub(crate) fn binary(op: Op, left: &Value, right: &Value) -> Flow<Value> {
    let result = match (left, right) {
        (&Value::Double(a), &Value::Double(b)) => floating!(op, a, b),
        (&Value::Int(a), &Value::Int(b)) => whole!(op, a, b),
        _ => promoted(op, left, right)?,
    };
    result.map_or_else(|| other(op, left, right), Ok)
}

fn promoted(op: Op, left: &Value, right: &Value) -> Flow<Option<Value>> {
    let (Some(a), Some(b)) = (left.as_f64(), right.as_f64()) else { return Ok(None) };
    let is_shift = matches!(op, Op::ShiftLeft | Op::ShiftRight | Op::ShiftUnsigned) && !right.is_floating();
    let long = |value: &Value| value.as_i64().unwrap_or(0);
    Ok(match left.primitive().promoted(if is_shift { Type::Int } else { right.primitive() }) {
        Type::Int => whole!(op, long(left) as i32, long(right) as i32),
        Type::Long => whole!(op, long(left), long(right)),
        Type::Float => floating!(op, a as f32, b as f32),
        _ => floating!(op, a, b),
    })
}

fn other(op: Op, left: &Value, right: &Value) -> Flow<Value> {
    Ok(Value::Bool(match (op, left, right) {
        (Op::Equal | Op::NotEqual, ..) => left.equals(right)? == (op == Op::Equal),
        (Op::Same | Op::NotSame, ..) => left.is(right) == (op == Op::Same),
        (Op::Add, Value::Str(_), _) | (Op::Add, _, Value::Str(_)) => {
            let mut buffer = Buffer::default();
            buffer.print(left)?;
            return buffer.print(right).map(|()| buffer.finish());
        }
        (Op::BitAnd, Value::Bool(a), Value::Bool(b)) => a & b,
        (Op::BitOr, Value::Bool(a), Value::Bool(b)) => a | b,
        (Op::Xor, Value::Bool(a), Value::Bool(b)) => a ^ b,
        (Op::Find, ..) => right.pattern()?.finds(left.string()?)?,
        (Op::Matches, ..) => right.pattern()?.matches(left.string()?)?,
        _ => {
            let (symbol, types) = (op.symbol(), (left.class(), right.class()));
            let reason = format!("Cannot apply [{symbol}] operation to types [{}] and [{}].", types.0, types.1);
            return Err(if left.is_null() || right.is_null() { Fault::null(reason) } else { Fault::cast(reason) });
        }
    }))
}
