//! The language `expression`: one formula over doubles, in JavaScript's syntax. It has no loops and holds no values.

use crate::document::Fields;
use crate::fault::{Fault, Flow};
use crate::library::{self, MathFunction, Moment};
use crate::run::Memory;
use crate::scripts::Uses;
use crate::syntax::lexer::{self, Token, Tokens};
use crate::syntax::tree::Op;
use crate::value::Kind;
use crate::{Context, Value};

pub(crate) struct Formula {
    root: Term,
    /// The parameters that it reads.
    names: Vec<String>,
}

enum Term {
    Number(f64),
    Parameter {
        name: usize,
        at: u32,
    },
    /// `_score` or `_value`
    Variable(usize),
    Field {
        field: usize,
        part: Part,
        at: u32,
    },
    Unary(fn(f64) -> f64, Box<Term>),
    Binary(Box<Term>, Vec<(Op, Term)>),
    Conditional(Box<[Term; 3]>),
    Math(MathFunction, Vec<Term>),
    /// The kilometres between two points.
    Haversin(Vec<Term>),
}

#[derive(Clone, Copy)]
enum Part {
    Count,
    IsEmpty,
    Summary(fn(&[f64]) -> f64),
    Latitude,
    Longitude,
    /// The name of a `ChronoField`, and what to add to it.
    Date(&'static str, i64),
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    context: Context,
    uses: &'a mut Uses,
    names: Vec<String>,
}

impl Formula {
    pub fn parse<'a>(source: &'a str, context: Context, uses: &'a mut Uses) -> Flow<Self> {
        let mut parser = Parser { tokens: Tokens::read(source)?, context, uses, names: Vec::new() };
        let root = parser.conditional()?;
        match parser.tokens.peek(0) {
            Token::End => Ok(Self { root, names: parser.names }),
            _ => Err(parser.tokens.unexpected("the end")),
        }
    }

    pub fn constants(&self) -> Vec<Value> {
        self.names.iter().map(|name| name.as_str().into()).collect()
    }

    pub fn run(&self, context: Context, memory: &Memory, fields: &mut Fields) -> Flow<Value> {
        let number = self.root.evaluate(memory, fields)?;
        Ok(match context {
            Context::Filter => Value::Bool(number != 0.0),
            Context::AggregationSelector => Value::Bool(number == 1.0),
            _ => Value::Double(number),
        })
    }
}

impl Parser<'_> {
    fn nested(&mut self, rule: impl FnOnce(&mut Self) -> Flow<Term>) -> Flow<Term> {
        let depth = self.tokens.deepen()?;
        let term = rule(self)?;
        self.tokens.depth = depth;
        Ok(term)
    }

    fn conditional(&mut self) -> Flow<Term> {
        let condition = self.binary(0)?;
        if !self.tokens.eat("?") {
            return Ok(condition);
        }
        let then = self.nested(Self::conditional)?;
        self.tokens.expect(":")?;
        Ok(Term::Conditional(Box::new([condition, then, self.nested(Self::conditional)?])))
    }

    fn binary(&mut self, floor: u8) -> Flow<Term> {
        let (first, mut rest) = (self.unary()?, Vec::new());
        let applies =
            |op: &Op| op.precedence() > floor && !matches!(op, Op::Find | Op::Matches | Op::Same | Op::NotSame);
        while let Token::Symbol(symbol) = self.tokens.peek(0)
            && let Some(op) = Op::named(symbol).filter(applies)
        {
            self.tokens.skip(1);
            rest.push((op, self.nested(|parser| parser.binary(op.precedence()))?));
        }
        Ok(if rest.is_empty() { first } else { Term::Binary(Box::new(first), rest) })
    }

    fn unary(&mut self) -> Flow<Term> {
        let function: fn(f64) -> f64 = match self.tokens.peek(0) {
            Token::Symbol("+") => |x| x,
            Token::Symbol("-") => |x| -x,
            Token::Symbol("!") => |x| f64::from(x == 0.0),
            Token::Symbol("~") => |x| !(x as i64) as f64,
            _ => return self.operand(),
        };
        self.tokens.skip(1);
        Ok(Term::Unary(function, Box::new(self.nested(Self::unary)?)))
    }

    fn operand(&mut self) -> Flow<Term> {
        let at = self.tokens.at();
        if self.tokens.eat("(") {
            let inner = self.nested(Self::conditional)?;
            return self.tokens.expect(")").map(|()| inner);
        }
        if let &Token::Number(digits) = self.tokens.peek(0) {
            self.tokens.skip(1);
            let is_decimal = !digits.starts_with('0') || digits.contains('.');
            let decimal = digits.parse().ok().filter(|_| is_decimal);
            let number = decimal.map_or_else(|| lexer::number(digits).and_then(|number| number.value().double()), Ok);
            return number.map(Term::Number).map_err(|fault| fault.at(at));
        }
        let name = self.tokens.word()?;
        match (name, self.context.slot(name)) {
            _ if self.tokens.eat("(") => self.call(name, at),
            ("doc", Some(_)) => self.field(at),
            ("_score" | "_value", Some(slot)) => {
                self.uses.score |= name == "_score";
                Ok(Term::Variable(slot))
            }
            _ => {
                self.names.push(name.to_owned());
                Ok(Term::Parameter { name: self.names.len() - 1, at })
            }
        }
    }

    fn call(&mut self, name: &str, at: u32) -> Flow<Term> {
        let mut arguments = vec![self.nested(Self::conditional)?];
        while self.tokens.eat(",") {
            arguments.push(self.nested(Self::conditional)?);
        }
        self.tokens.expect(")")?;
        let function = match (name, arguments.len()) {
            ("haversin", 4) => return Ok(Term::Haversin(arguments)),
            ("ln", 1) => MathFunction::named("log", 1),
            ("logn", 2) => Some(MathFunction::Binary(|base, x| x.log(base))),
            ("acosh", 1) => Some(MathFunction::Unary(f64::acosh)),
            ("asinh", 1) => Some(MathFunction::Unary(f64::asinh)),
            ("atanh", 1) => Some(MathFunction::Unary(f64::atanh)),
            (_, count) => MathFunction::named(name, count),
        };
        let unknown =
            || Fault::argument(format!("Unrecognized function call ({name}) with [{}] arguments", arguments.len()));
        Ok(Term::Math(function.ok_or_else(unknown).map_err(|fault| fault.at(at))?, arguments))
    }

    fn field(&mut self, at: u32) -> Flow<Term> {
        self.tokens.expect("[")?;
        let Token::Text(name) = self.tokens.peek(0) else { return Err(self.tokens.unexpected("the name of a field")) };
        let field = self.uses.field(name);
        self.tokens.skip(1);
        self.tokens.expect("]")?;
        let mut path = Vec::new();
        while self.tokens.eat(".") {
            let word = self.tokens.word()?;
            path.push(word.strip_prefix("get").or_else(|| word.strip_prefix("is")).unwrap_or(word).to_lowercase());
            if self.tokens.eat("(") {
                self.tokens.expect(")")?;
            }
        }
        let path = path.join(".");
        let unknown = || Fault::argument(format!("Member [{path}] does not exist for a field")).at(at);
        Ok(Term::Field { field, part: Part::named(&path).ok_or_else(unknown)?, at })
    }
}

impl Part {
    fn named(path: &str) -> Option<Self> {
        Some(match path {
            "length" | "size" | "count" => Self::Count,
            "empty" => Self::IsEmpty,
            "" | "value" | "min" | "date.millis" => Self::Summary(|values| values[0]),
            "max" => Self::Summary(|values| values[values.len() - 1]),
            "sum" => Self::Summary(|values| values.iter().sum()),
            "avg" => Self::Summary(|values| values.iter().sum::<f64>() / values.len() as f64),
            "median" => Self::Summary(|values| values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])),
            "lat" => Self::Latitude,
            "lon" => Self::Longitude,
            "year" | "date.year" => Self::Date("YEAR", 0),
            "month" => Self::Date("MONTH_OF_YEAR", -1),
            "date.monthofyear" => Self::Date("MONTH_OF_YEAR", 0),
            "dayofmonth" | "date.dayofmonth" => Self::Date("DAY_OF_MONTH", 0),
            "hourofday" | "date.hourofday" => Self::Date("HOUR_OF_DAY", 0),
            "minutes" | "date.minuteofhour" => Self::Date("MINUTE_OF_HOUR", 0),
            "seconds" | "date.secondofminute" => Self::Date("SECOND_OF_MINUTE", 0),
            "date.dayofweek" => Self::Date("DAY_OF_WEEK", 0),
            "date.dayofyear" => Self::Date("DAY_OF_YEAR", 0),
            "date.millisofday" => Self::Date("MILLI_OF_DAY", 0),
            "date.millisofsecond" => Self::Date("MILLI_OF_SECOND", 0),
            "date.minuteofday" => Self::Date("MINUTE_OF_DAY", 0),
            "date.secondofday" => Self::Date("SECOND_OF_DAY", 0),
            "date.weekofweekyear" => Self::Date("WEEK_OF_WEEK_BASED_YEAR", 0),
            "date.weekyear" => Self::Date("WEEK_BASED_YEAR", 0),
            "date.yearofera" => Self::Date("YEAR_OF_ERA", 0),
            _ => return None,
        })
    }

    /// A field without a value is 0.
    fn read(self, field: usize, fields: &mut Fields) -> Flow<f64> {
        let count = fields.document.count(field);
        let first = fields.document.value(field, 0).unwrap_or_default();
        let moment = |moment: &Moment, name, shift| Ok((moment.field(name)? + shift) as f64);
        match (self, &first, first.kind()) {
            (Self::Count, ..) => Ok(count as f64),
            (Self::IsEmpty, ..) => Ok(f64::from(count == 0)),
            (_, Value::Null, _) => Ok(0.0),
            (Self::Summary(_), ..) if count == 1 => number(&first),
            (Self::Summary(summary), ..) => {
                Ok(summary(&fields.values(field).iter().map(number).collect::<Flow<Vec<_>>>()?))
            }
            (Self::Latitude, _, Some(Kind::Point { lat, .. })) => Ok(*lat),
            (Self::Longitude, _, Some(Kind::Point { lon, .. })) => Ok(*lon),
            (Self::Date(name, shift), Value::Date(date), _) => moment(date, name, shift),
            _ => Err(Fault::argument(format!("this member does not exist for a field of [{}]", first.class()))),
        }
    }
}

fn number(value: &Value) -> Flow<f64> {
    value.to_double().map_err(|_| Fault::argument("a field must be numeric, date, or geopoint"))
}

impl Term {
    fn evaluate(&self, memory: &Memory, fields: &mut Fields) -> Flow<f64> {
        let mut all = |terms: &[Term]| {
            let mut numbers = [0.0; 4];
            for (number, term) in numbers.iter_mut().zip(terms) {
                *number = term.evaluate(memory, fields)?;
            }
            Flow::Ok(numbers)
        };
        match self {
            Self::Number(number) => Ok(*number),
            Self::Parameter { name, at } => parameter(memory, &memory.constants[*name]).map_err(|fault| fault.at(*at)),
            Self::Variable(slot) => number(&memory.variables[*slot]),
            Self::Math(function, arguments) => all(arguments).map(|[a, b, ..]| function.apply([a, b])),
            Self::Haversin(arguments) => {
                all(arguments).map(|[a, b, c, d]| library::arc_distance((a, b), (c, d)) / 1000.0)
            }
            Self::Field { field, part, at } => {
                fields.number(*field).and_then(|field| part.read(field, fields)).map_err(|fault| fault.at(*at))
            }
            Self::Unary(function, operand) => operand.evaluate(memory, fields).map(function),
            Self::Conditional(parts) => {
                parts[if parts[0].evaluate(memory, fields)? == 0.0 { 2 } else { 1 }].evaluate(memory, fields)
            }
            Self::Binary(first, rest) => rest.iter().try_fold(first.evaluate(memory, fields)?, |left, (op, right)| {
                Ok(apply(*op, left, right.evaluate(memory, fields)?))
            }),
        }
    }
}

fn parameter(memory: &Memory, name: &Value) -> Flow<f64> {
    let value = memory.variables[0].as_map().map(|params| params.get(name)).transpose()?.flatten();
    let name: &str = name.string()?;
    let value = value.ok_or_else(|| Fault::argument(format!("Unknown variable [{name}]")))?;
    value.as_f64().ok_or_else(|| Fault::argument(format!("Parameter [{name}] must be a numeric type")))
}

fn apply(op: Op, a: f64, b: f64) -> f64 {
    let (x, y) = (a as i64, b as i64);
    match op {
        Op::Add => a + b,
        Op::Subtract => a - b,
        Op::Multiply => a * b,
        Op::Divide => a / b,
        Op::Remainder => a % b,
        Op::Or => f64::from(a != 0.0 || b != 0.0),
        Op::And => f64::from(a != 0.0 && b != 0.0),
        Op::Equal | Op::Same | Op::Find | Op::Matches => f64::from(a == b),
        Op::NotEqual | Op::NotSame => f64::from(a != b),
        Op::Less => f64::from(a < b),
        Op::AtMost => f64::from(a <= b),
        Op::Greater => f64::from(a > b),
        Op::AtLeast => f64::from(a >= b),
        Op::BitOr => (x | y) as f64,
        Op::Xor => (x ^ y) as f64,
        Op::BitAnd => (x & y) as f64,
        Op::ShiftLeft => x.wrapping_shl(y as u32) as f64,
        Op::ShiftRight => x.wrapping_shr(y as u32) as f64,
        Op::ShiftUnsigned => (x as u64).wrapping_shr(y as u32) as i64 as f64,
    }
}
