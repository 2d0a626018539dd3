//! The rules for operators.

use super::Parser;
use super::lexer::Token;
use super::tree::{Assignment, Expr, INSTANCEOF_PRECEDENCE, Literal, Node, Number, Op, UnaryOp};
use crate::fault::{Fault, Flow};
use crate::types::Type;

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Flow<Node> {
        self.nested(|parser| {
            let left = parser.binary(0)?;
            parser.after_binary(left)
        })
    }

    fn after_binary(&mut self, left: Node) -> Flow<Node> {
        let (&Token::Symbol(symbol), at) = (self.tokens.peek(0), left.at) else { return Ok(left) };
        let op = symbol.strip_suffix('=').and_then(Op::named);
        if op.is_none() && !matches!(symbol, "=" | "?" | "?:") {
            return Ok(left);
        }
        self.tokens.skip(1);
        let right = self.expression()?;
        match symbol {
            "?:" => Ok(Node::new(Expr::Elvis(Box::new([left, right])), at)),
            "?" => {
                self.tokens.expect(":")?;
                let otherwise = self.expression()?;
                let ty = if right.ty == otherwise.ty { right.ty } else { right.ty.promoted(otherwise.ty) };
                Ok(Node { expr: Expr::Conditional(Box::new([left, right, otherwise])), at, ty })
            }
            _ => self.assign_to(left, op, right, false),
        }
    }

    fn assign_to(&mut self, target: Node, op: Option<Op>, value: Node, yields_old: bool) -> Flow<Node> {
        let refusal = match target.expr {
            Expr::Local(slot) if self.scope().captured.iter().any(|variable| variable.slot == slot) => {
                "a variable that a lambda captures is read-only"
            }
            Expr::Local(_) | Expr::Member { null_safe: false, .. } | Expr::Index(_) => {
                return self.assignment(target, op, value, yields_old);
            }
            Expr::Global(_) => "the variables that a script is given are read-only",
            _ => "invalid assignment: cannot assign a value to this expression",
        };
        Err(Fault::argument(refusal).at(target.at))
    }

    pub(super) fn assignment(&self, target: Node, op: Option<Op>, mut value: Node, yields_old: bool) -> Flow<Node> {
        let (at, ty) = (target.at, target.ty);
        if ty == Type::Def {
            value = value.untyped();
        }
        if op.is_none() && ty.is_primitive() && value.ty != Type::Def && !value.ty.widens_to(ty) {
            // As in `byte b = 1`.
            let fits = |x: i32| ty.number(&x.into()).and_then(|narrow| narrow.as_i64()) == Some(x.into());
            if !matches!(self.literal_of(&value), Some(&Literal::Number(Number::Int(x))) if fits(x)) {
                return Err(
                    Fault::cast(format!("Cannot cast from [{}] to [{}].", value.ty.name(), ty.name())).at(value.at)
                );
            }
            value = Node { at: value.at, expr: Expr::Cast(Box::new(value)), ty };
        }
        Ok(Node { expr: Expr::Assign(Box::new(Assignment { target, op, value, yields_old })), at, ty })
    }

    pub(super) fn literal_of(&self, node: &Node) -> Option<&Literal> {
        if let Expr::Constant(index) = node.expr { self.unit.literals.get(index) } else { None }
    }

    /// Reads operators whose precedence is above `floor`.
    fn binary(&mut self, floor: u8) -> Flow<Node> {
        let (depth, mut left) = (self.tokens.depth, self.unary()?);
        loop {
            left = match self.tokens.peek(0) {
                Token::Word("instanceof") if INSTANCEOF_PRECEDENCE > floor => self.instance_test(left)?,
                Token::Symbol(symbol) if let Some(op) = Op::named(symbol).filter(|op| op.precedence() > floor) => {
                    self.tokens.skip(1);
                    join(left, op, self.nested(|parser| parser.binary(op.precedence()))?)
                }
                _ => break,
            };
        }
        self.tokens.depth = depth;
        Ok(left)
    }

    fn instance_test(&mut self, operand: Node) -> Flow<Node> {
        self.tokens.skip(1);
        self.tokens.deepen()?;
        let (ty, length) = self.type_ahead(0).ok_or_else(|| self.tokens.unexpected("a type"))?;
        self.tokens.skip(length);
        Ok(Node { at: operand.at, expr: Expr::InstanceOf(Box::new(operand), ty), ty: Type::Bool })
    }

    fn unary(&mut self) -> Flow<Node> {
        let at = self.tokens.at();
        let op = match (self.tokens.peek(0), self.tokens.peek(1)) {
            // The least int has no positive form.
            (Token::Symbol("-"), Token::Number(digits)) => {
                let negative = format!("-{digits}");
                self.tokens.skip(2);
                return self.number(&negative, at);
            }
            (&Token::Symbol(symbol @ ("++" | "--")), _) => {
                self.tokens.skip(1);
                let target = self.chain()?;
                return self.increment(target, symbol, false);
            }
            (Token::Symbol("("), _)
                if let Some((ty, length)) =
                    self.type_ahead(1).filter(|(_, length)| self.tokens.is(length + 1, ")")) =>
            {
                self.tokens.skip(length + 2);
                return Ok(Node { expr: Expr::Cast(Box::new(self.nested(Self::unary)?)), at, ty });
            }
            (Token::Symbol("+"), _) => UnaryOp::Plus,
            (Token::Symbol("-"), _) => UnaryOp::Minus,
            (Token::Symbol("!"), _) => UnaryOp::Not,
            (Token::Symbol("~"), _) => UnaryOp::Complement,
            _ => return self.postfix(),
        };
        self.tokens.skip(1);
        let operand = self.nested(Self::unary)?;
        let ty = if op == UnaryOp::Not { Type::Bool } else { operand.ty.promoted(Type::Int) };
        Ok(Node { expr: Expr::Unary(op, Box::new(operand)), at, ty })
    }

    fn postfix(&mut self) -> Flow<Node> {
        let operand = self.chain()?;
        let &Token::Symbol(symbol @ ("++" | "--")) = self.tokens.peek(0) else { return Ok(operand) };
        self.tokens.skip(1);
        self.increment(operand, symbol, true)
    }

    fn increment(&mut self, target: Node, symbol: &str, yields_old: bool) -> Flow<Node> {
        let one = self.number("1", target.at)?;
        self.assign_to(target, Op::named(&symbol[1..]), one, yields_old)
    }
}

fn join(left: Node, op: Op, right: Node) -> Node {
    let ty = match op {
        Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::Remainder | Op::BitAnd | Op::BitOr | Op::Xor => {
            left.ty.promoted(right.ty)
        }
        Op::ShiftLeft | Op::ShiftRight | Op::ShiftUnsigned => left.ty.promoted(Type::Int),
        _ => Type::Bool,
    };
    let at = left.at;
    let (first, mut rest) = match left.expr {
        Expr::Binary(first, rest) => (first, rest),
        _ => (Box::new(left), Vec::new()),
    };
    rest.push((op, right));
    Node { expr: Expr::Binary(first, rest), at, ty }
}
