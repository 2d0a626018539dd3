//! A compiled Painless script.

use std::sync::Arc;

use crate::Value;
use crate::fault::Flow;
use crate::library::{self, Helper, MathFunction, Pattern};
use crate::types::Type;
use crate::value::{Callable, Kind};

#[derive(Default)]
pub(crate) struct Unit {
    /// Tells its lambdas from those of other scripts.
    pub id: u64,
    pub main: Function,
    /// Named functions and lambdas.
    pub functions: Vec<Function>,
    pub literals: Vec<Literal>,
    /// How many calls of score helpers keep what they have parsed.
    pub helper_calls: usize,
}

impl Unit {
    /// The literals as values, which each thread needs its own of.
    pub fn constants(&self) -> Flow<Vec<Value>> {
        let value = |literal: &Literal| {
            Ok(match literal {
                Literal::Null => Value::Null,
                Literal::Bool(flag) => Value::Bool(*flag),
                Literal::Number(number) => number.value(),
                Literal::Text(text) => text.as_str().into(),
                Literal::Pattern(pattern) => Value::object(Kind::Pattern(pattern.clone()), []),
                Literal::Static(class, name) => library::constant(class, name)?,
            })
        };
        self.literals.iter().map(value).collect()
    }

    pub fn pattern_bytes(&self) -> usize {
        Pattern::BYTES * self.literals.iter().filter(|literal| matches!(literal, Literal::Pattern(_))).count()
    }
}

pub(crate) enum Literal {
    Null,
    Bool(bool),
    Number(Number),
    Text(String),
    Pattern(Arc<Pattern>),
    Static(&'static str, String),
}

#[derive(Clone, Copy)]
pub(crate) enum Number {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
}

impl Number {
    pub fn value(self) -> Value {
        match self {
            Self::Int(x) => x.into(),
            Self::Long(x) => x.into(),
            Self::Float(x) => x.into(),
            Self::Double(x) => x.into(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Function {
    /// They take the first slots.
    pub parameters: Vec<Type>,
    /// The slots of what a lambda captured.
    pub captures: Vec<usize>,
    pub slots: usize,
    pub returns: Type,
    pub body: Vec<Statement>,
    /// The steps that a call is charged: one for each token.
    pub cost: usize,
}

pub(crate) enum Statement {
    Expression(Node),
    Block(Vec<Statement>),
    /// The branches of `if` and each `else if`, then that of `else`.
    If(Vec<(Node, Statement)>, Option<Box<Statement>>),
    Loop(Box<Loop>),
    Try(Box<Statement>, Vec<Catch>),
    Return(Option<Node>),
    Throw(Node),
    Break,
    Continue,
}

pub(crate) struct Loop {
    pub head: Head,
    pub body: Statement,
    /// The steps that a turn is charged.
    pub cost: usize,
    pub at: u32,
}

pub(crate) enum Head {
    While { condition: Option<Node>, update: Option<Node>, tests_first: bool },
    Each { slot: usize, ty: Type, items: Node },
}

pub(crate) struct Catch {
    pub class: &'static str,
    pub slot: usize,
    pub body: Statement,
}

pub(crate) struct Node {
    pub expr: Expr,
    /// The offset that its errors point at.
    pub at: u32,
    /// `Def` unless it is known before running.
    pub ty: Type,
}

impl Node {
    pub fn new(expr: Expr, at: u32) -> Self {
        Self { expr, at, ty: Type::Def }
    }

    /// Where any type will do, Painless does not widen one branch of a conditional to the other.
    pub fn untyped(self) -> Self {
        if matches!(self.expr, Expr::Conditional(_)) { Self { ty: Type::Def, ..self } } else { self }
    }
}

pub(crate) enum Expr {
    Constant(usize),
    Local(usize),
    /// One of the context's variables.
    Global(usize),
    /// `doc['field'].value` and the like, with the field's index in [`crate::scripts::Uses`].
    Doc(usize, DocPart),
    Unary(UnaryOp, Box<Node>),
    /// Applied from left to right, so that a long sum is not a deep tree.
    Binary(Box<Node>, Vec<(Op, Node)>),
    Conditional(Box<[Node; 3]>),
    Elvis(Box<[Node; 2]>),
    /// To the node's type.
    Cast(Box<Node>),
    InstanceOf(Box<Node>, Type),
    Assign(Box<Assignment>),
    /// `receiver.name`, with the constant that holds the name.
    Member {
        receiver: Box<Node>,
        name: usize,
        getter: Box<str>,
        null_safe: bool,
    },
    Index(Box<[Node; 2]>),
    Method {
        receiver: Box<Node>,
        name: Box<str>,
        arguments: Vec<Node>,
        null_safe: bool,
    },
    /// A constructor is named `new`.
    Static {
        class: &'static str,
        name: Box<str>,
        arguments: Vec<Node>,
    },
    Math(MathFunction, Vec<Node>),
    Helper {
        helper: Helper,
        call: usize,
        arguments: Vec<Node>,
    },
    Call(usize, Vec<Node>),
    List(Vec<Node>),
    /// Keys and values in turn.
    Map(Vec<Node>),
    /// `new int[] {1, 2}`
    Array(Type, Vec<Node>),
    /// `new int[2][3]`
    EmptyArray(Type, Vec<Node>),
    /// A lambda or a reference to a method, with the values that it keeps.
    Function(Callable, Vec<Node>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DocPart {
    All,
    First,
    Size,
    IsEmpty,
}

pub(crate) struct Assignment {
    pub target: Node,
    pub op: Option<Op>,
    pub value: Node,
    /// As `x++` does.
    pub yields_old: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum UnaryOp {
    Plus,
    Minus,
    Not,
    Complement,
}

macro_rules! operators {
    ($($op:ident $symbol:literal $precedence:literal,)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub(crate) enum Op { $($op,)* }

        impl Op {
            pub fn named(symbol: &str) -> Option<Self> {
                match symbol { $($symbol => Some(Self::$op),)* _ => None }
            }

            pub fn symbol(self) -> &'static str {
                match self { $(Self::$op => $symbol,)* }
            }

            pub fn precedence(self) -> u8 {
                match self { $(Self::$op => $precedence,)* }
            }
        }
    };
}

pub(crate) const INSTANCEOF_PRECEDENCE: u8 = 7;

operators! {
    Or "||" 1, And "&&" 2, BitOr "|" 3, Xor "^" 4, BitAnd "&" 5,
    Equal "==" 6, NotEqual "!=" 6, Same "===" 6, NotSame "!==" 6,
    Less "<" 8, AtMost "<=" 8, Greater ">" 8, AtLeast ">=" 8,
    ShiftLeft "<<" 9, ShiftRight ">>" 9, ShiftUnsigned ">>>" 9,
    Find "=~" 10, Matches "==~" 10,
    Add "+" 11, Subtract "-" 11,
    Multiply "*" 12, Divide "/" 12, Remainder "%" 12,
}
