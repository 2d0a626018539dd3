//! `Math`, and the classes that box numbers, characters and booleans.

use super::common;
use crate::fault::{Fault, Flow};
use crate::run::operators;
use crate::syntax::tree::Op;
use crate::types::Type;
use crate::{Value, meter};

/// A method of `Math` from doubles to a double. Painless has no other `abs`, `min` or `max`.
#[derive(Clone, Copy)]
pub(crate) enum MathFunction {
    Unary(fn(f64) -> f64),
    Binary(fn(f64, f64) -> f64),
}

impl MathFunction {
    pub fn named(name: &str, arguments: usize) -> Option<Self> {
        Some(match (name, arguments) {
            ("abs", 1) => Self::Unary(f64::abs),
            ("acos", 1) => Self::Unary(f64::acos),
            ("asin", 1) => Self::Unary(f64::asin),
            ("atan", 1) => Self::Unary(f64::atan),
            ("cbrt", 1) => Self::Unary(f64::cbrt),
            ("ceil", 1) => Self::Unary(f64::ceil),
            ("cos", 1) => Self::Unary(f64::cos),
            ("cosh", 1) => Self::Unary(f64::cosh),
            ("exp", 1) => Self::Unary(f64::exp),
            ("expm1", 1) => Self::Unary(f64::exp_m1),
            ("floor", 1) => Self::Unary(f64::floor),
            ("log", 1) => Self::Unary(f64::ln),
            ("log10", 1) => Self::Unary(f64::log10),
            ("log1p", 1) => Self::Unary(f64::ln_1p),
            ("nextDown", 1) => Self::Unary(f64::next_down),
            ("nextUp", 1) => Self::Unary(f64::next_up),
            ("rint", 1) => Self::Unary(f64::round_ties_even),
            ("signum", 1) => Self::Unary(|x| if x == 0.0 { x } else { x.signum() }),
            ("sin", 1) => Self::Unary(f64::sin),
            ("sinh", 1) => Self::Unary(f64::sinh),
            ("sqrt", 1) => Self::Unary(f64::sqrt),
            ("tan", 1) => Self::Unary(f64::tan),
            ("tanh", 1) => Self::Unary(f64::tanh),
            ("toDegrees", 1) => Self::Unary(f64::to_degrees),
            ("toRadians", 1) => Self::Unary(f64::to_radians),
            ("ulp", 1) => Self::Unary(|x| x.abs().next_up() - x.abs()),
            ("atan2", 2) => Self::Binary(f64::atan2),
            ("copySign", 2) => Self::Binary(f64::copysign),
            ("hypot", 2) => Self::Binary(f64::hypot),
            ("max", 2) => Self::Binary(max),
            ("min", 2) => Self::Binary(|a, b| -max(-a, -b)),
            ("pow", 2) => Self::Binary(|base, power| if power.is_nan() { power } else { base.powf(power) }),
            _ => return None,
        })
    }

    #[inline]
    pub fn apply(self, [a, b]: [f64; 2]) -> f64 {
        match self {
            Self::Unary(function) => function(a),
            Self::Binary(function) => function(a, b),
        }
    }
}

/// Unlike Rust's, it passes a NaN on.
fn max(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() { f64::NAN } else { std::cmp::max_by(a, b, f64::total_cmp) }
}

pub(super) fn call_math(name: &str, arguments: &[Value]) -> Flow<Option<Value>> {
    if let Some(function) = MathFunction::named(name, arguments.len()) {
        return Ok(Some(
            function.apply([arguments[0].double()?, arguments.get(1).map_or(Ok(0.0), Value::double)?]).into(),
        ));
    }
    Ok(Some(match (name, arguments) {
        ("random", []) => fastrand::f64().into(),
        ("round", [x]) => {
            let x = x.double()?;
            Value::Long(if x - x.floor() >= 0.5 { x.ceil() } else { x.floor() } as i64)
        }
        ("floorDiv" | "floorMod", [a, b]) => {
            let (a, b) = (a.long()?, b.long()?);
            let rest = operators::binary(Op::Remainder, &a.into(), &b.into())?.long()?;
            let rounds = rest != 0 && (rest < 0) != (b < 0);
            Value::Long(if name == "floorMod" {
                rest + if rounds { b } else { 0 }
            } else {
                a.wrapping_div(b) - i64::from(rounds)
            })
        }
        ("toIntExact", [x]) => {
            x.long()?.try_into().map(Value::Int).map_err(|_| Fault::new("ArithmeticException", "integer overflow"))?
        }
        _ => return Ok(None),
    }))
}

pub(super) fn call(this: &Value, name: &str, arguments: &[Value]) -> Flow<Value> {
    let target = name.strip_suffix("Value").and_then(Type::named).filter(|ty| ty.is_primitive());
    match (target, name, arguments) {
        (Some(target), _, []) => target.convert(this.clone(), true),
        (_, "isNaN", []) => Ok(this.double()?.is_nan().into()),
        (_, "isInfinite", []) => Ok(this.double()?.is_infinite().into()),
        _ => common(this, name, arguments),
    }
}

/// The static methods of the class that boxes `ty`.
pub(super) fn call_box(ty: Type, name: &str, arguments: &[Value]) -> Flow<Option<Value>> {
    let own = |value: &Value| ty.assign(value.clone());
    let unsigned = |value: &Value| value.long().map(|x| if ty == Type::Long { x as u64 } else { (x as u32).into() });
    Ok(Some(match (name, arguments) {
        (_, [Value::Str(text), radix @ ..]) if radix.len() < 2 && (name.starts_with("parse") || name == "valueOf") => {
            parse(ty, text, radix.first().map_or(Ok(10), Value::int)?)?
        }
        ("parseBoolean", [Value::Null]) => false.into(),
        (_, [other]) if name.starts_with("parse") => return Err(other.mismatch("a String")),
        ("valueOf", [x]) => own(x)?,
        ("toString", [x]) => own(x)?.text()?.into(),
        ("hashCode", [x]) => own(x)?.hash(0)?.into(),
        ("compare", [a, b]) => Value::Int(own(a)?.compare(&own(b)?)? as i32),
        ("sum", [a, b]) => operators::binary(Op::Add, &own(a)?, &own(b)?)?,
        ("max" | "min", [a, b]) => own(if own(a)?.compare(&own(b)?)?.is_ge() == (name == "max") { a } else { b })?,
        ("signum", [x]) => Value::Int(x.long()?.signum() as i32),
        ("bitCount", [x]) => Value::Int(unsigned(x)?.count_ones() as i32),
        ("toHexString", [x]) => format!("{:x}", unsigned(x)?).into(),
        ("toOctalString", [x]) => format!("{:o}", unsigned(x)?).into(),
        ("toBinaryString", [x]) => format!("{:b}", unsigned(x)?).into(),
        ("isNaN", [x]) => x.double()?.is_nan().into(),
        ("isInfinite", [x]) => x.double()?.is_infinite().into(),
        ("isFinite", [x]) => x.double()?.is_finite().into(),
        ("doubleToLongBits" | "doubleToRawLongBits", [x]) => Value::Long(x.double()?.to_bits() as i64),
        ("longBitsToDouble", [x]) => f64::from_bits(x.long()? as u64).into(),
        (_, [unit]) if ty == Type::Char => {
            return Ok(character(name, unit, char::from_u32(unit.int()? as u32).unwrap_or('\u{fffd}')));
        }
        _ => return Ok(None),
    }))
}

fn character(name: &str, given: &Value, c: char) -> Option<Value> {
    let changed = |text: String| match text.chars().collect::<Vec<_>>()[..] {
        [one] => given.primitive().number(&Value::Int(one as i32)),
        _ => Some(given.clone()),
    };
    Some(Value::Bool(match name {
        "isDigit" => c.is_numeric(),
        "isLetter" | "isAlphabetic" => c.is_alphabetic(),
        "isLetterOrDigit" => c.is_alphanumeric(),
        "isWhitespace" | "isSpaceChar" => c.is_whitespace(),
        "isUpperCase" => c.is_uppercase(),
        "isLowerCase" => c.is_lowercase(),
        "toUpperCase" => return changed(c.to_uppercase().collect()),
        "toLowerCase" => return changed(c.to_lowercase().collect()),
        "getNumericValue" => return Some(Value::Int(c.to_digit(36).map_or(-1, |digit| digit as i32))),
        _ => return None,
    }))
}

fn parse(ty: Type, text: &str, radix: i32) -> Flow<Value> {
    meter::steps(text.len())?;
    let parsed = match ty {
        Type::Bool => Some(text.eq_ignore_ascii_case("true").into()),
        Type::Float | Type::Double => {
            let text = text.trim();
            let is_word = text.trim_start_matches(['+', '-']).starts_with(char::is_alphabetic);
            let digits = if is_word {
                Some(text).filter(|word| word.ends_with("NaN") || word.ends_with("Infinity"))
            } else {
                Some(text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text))
            };
            digits.and_then(|digits| {
                if ty == Type::Float {
                    digits.parse().ok().map(Value::Float)
                } else {
                    digits.parse().ok().map(Value::Double)
                }
            })
        }
        _ => {
            let whole = Some(radix as u32)
                .filter(|radix| (2..=36).contains(radix))
                .and_then(|radix| i64::from_str_radix(text, radix).ok());
            whole.and_then(|whole| ty.number(&whole.into()).filter(|narrow| narrow.as_i64() == Some(whole)))
        }
    };
    parsed.ok_or_else(|| Fault::new("NumberFormatException", format!("For input string: \"{text}\"")))
}

pub(super) fn constant(class: &str, name: &str) -> Option<Value> {
    Some(match (class, name) {
        ("Math" | "StrictMath", "PI") => std::f64::consts::PI.into(),
        ("Math" | "StrictMath", "E") => std::f64::consts::E.into(),
        ("Boolean", "TRUE" | "FALSE") => (name == "TRUE").into(),
        ("Byte", "MIN_VALUE") => Value::Byte(i8::MIN),
        ("Byte", "MAX_VALUE") => Value::Byte(i8::MAX),
        ("Short", "MIN_VALUE") => Value::Short(i16::MIN),
        ("Short", "MAX_VALUE") => Value::Short(i16::MAX),
        ("Integer", "MIN_VALUE") => i32::MIN.into(),
        ("Integer", "MAX_VALUE") => i32::MAX.into(),
        ("Long", "MIN_VALUE") => i64::MIN.into(),
        ("Long", "MAX_VALUE") => i64::MAX.into(),
        ("Float", "MIN_VALUE") => f32::from_bits(1).into(),
        ("Float", "MAX_VALUE") => f32::MAX.into(),
        ("Float", _) => return Type::Float.number(&constant("Double", name)?),
        ("Double", "MIN_VALUE") => f64::from_bits(1).into(),
        ("Double", "MAX_VALUE") => f64::MAX.into(),
        ("Double", "NaN") => f64::NAN.into(),
        ("Double", "POSITIVE_INFINITY") => f64::INFINITY.into(),
        ("Double", "NEGATIVE_INFINITY") => f64::NEG_INFINITY.into(),
        _ => return None,
    })
}
