//! The rules for operands: literals, names, calls and lambdas, and the members read from them.

use std::sync::Arc;

use super::lexer::{self, Token};
use super::tree::{DocPart, Expr, Literal, Node, Statement};
use super::{Parser, Scope};
use crate::Context;
use crate::fault::{Fault, Flow};
use crate::library::{self, Helper, MathFunction, Pattern};
use crate::types::Type;
use crate::value::Callable;

const MAX_PATTERNS: usize = 64;

impl<'a> Parser<'a> {
    /// An operand with the members, elements and methods that follow it.
    pub(super) fn chain(&mut self) -> Flow<Node> {
        let (depth, mut node) = (self.tokens.depth, self.operand()?);
        while let &Token::Symbol(symbol @ ("." | "?." | "[")) = self.tokens.peek(0) {
            let at = self.tokens.at();
            self.tokens.deepen()?;
            self.tokens.skip(1);
            node = if symbol == "[" { self.element(node, at)? } else { self.member(node, symbol == "?.", at)? };
        }
        self.tokens.depth = depth;
        Ok(node)
    }

    fn is_doc(&self, node: &Node) -> bool {
        matches!(node.expr, Expr::Global(slot) if self.context.slot("doc") == Some(slot))
    }

    fn element(&mut self, receiver: Node, at: u32) -> Flow<Node> {
        let index = self.expression()?;
        self.tokens.expect("]")?;
        let expr = match self.literal_of(&index) {
            Some(Literal::Text(name)) if self.is_doc(&receiver) => {
                let name = name.clone();
                Expr::Doc(self.uses.field(&name), DocPart::All)
            }
            _ => Expr::Index(Box::new([receiver, index])),
        };
        Ok(Node::new(expr, at))
    }

    fn member(&mut self, receiver: Node, null_safe: bool, at: u32) -> Flow<Node> {
        if let &Token::Number(digits) = self.tokens.peek(0) {
            self.tokens.skip(1);
            return Ok(Node::new(Expr::Index(Box::new([receiver, self.number(digits, at)?])), at));
        }
        let name = self.tokens.word()?;
        let arguments = if self.tokens.eat("(") { Some(self.arguments(")")?) } else { None };
        let part = match (name, arguments.as_deref()) {
            ("value", None) | ("getValue", Some([])) => Some(DocPart::First),
            ("length", None) | ("size", Some([])) => Some(DocPart::Size),
            ("empty", None) | ("isEmpty", Some([])) => Some(DocPart::IsEmpty),
            _ => None,
        };
        let expr = match (&receiver.expr, part, arguments) {
            (&Expr::Doc(field, DocPart::All), Some(part), _) => Expr::Doc(field, part),
            (_, _, Some(arguments)) => {
                Expr::Method { receiver: Box::new(receiver), name: name.into(), arguments, null_safe }
            }
            _ if self.is_doc(&receiver) => Expr::Doc(self.uses.field(name), DocPart::All),
            _ => {
                self.unit.literals.push(Literal::Text(name.to_owned()));
                let (getter, name) = (library::getter(name), self.unit.literals.len() - 1);
                Expr::Member { receiver: Box::new(receiver), name, getter, null_safe }
            }
        };
        Ok(Node::new(expr, at))
    }

    /// Reads expressions with commas between them, and the symbol that ends them.
    fn arguments(&mut self, close: &str) -> Flow<Vec<Node>> {
        let mut arguments = Vec::new();
        while !self.tokens.eat(close) {
            if !arguments.is_empty() {
                self.tokens.expect(",")?;
            }
            arguments.push(self.expression()?.untyped());
        }
        Ok(arguments)
    }

    pub(super) fn number(&mut self, text: &str, at: u32) -> Flow<Node> {
        let number = lexer::number(text).map_err(|fault| fault.at(at))?;
        Ok(self.literal(Literal::Number(number), number.value().primitive(), at))
    }

    fn operand(&mut self) -> Flow<Node> {
        let at = self.tokens.at();
        if self.is_lambda() {
            return self.lambda(at);
        }
        if let Some((Type::Class(class), length)) = self.type_name_ahead(0) {
            self.tokens.skip(length);
            return self.class_member(class, at);
        }
        let token = self.tokens.peek(0).clone();
        if matches!(token, Token::End) || matches!(token, Token::Symbol(symbol) if symbol != "(" && symbol != "[") {
            return Err(self.tokens.unexpected("an expression"));
        }
        self.tokens.skip(1);
        match token {
            Token::Number(digits) => self.number(digits, at),
            Token::Text(text) => Ok(self.literal(Literal::Text(text), Type::Class("String"), at)),
            Token::Regex { pattern, flags } => self.pattern(pattern, flags, at),
            Token::Word("null") => Ok(self.literal(Literal::Null, Type::Def, at)),
            Token::Word(word @ ("true" | "false")) => Ok(self.literal(Literal::Bool(word == "true"), Type::Bool, at)),
            Token::Word("new") => self.construction(at),
            Token::Word(name) => self.name(name, at),
            Token::Symbol("[") => self.collection(at),
            _ => {
                let inner = self.expression()?;
                self.tokens.expect(")").map(|()| inner)
            }
        }
    }

    fn pattern(&mut self, pattern: &str, flags: &str, at: u32) -> Flow<Node> {
        if self.unit.pattern_bytes() >= MAX_PATTERNS * Pattern::BYTES {
            return Err(
                Fault::argument(format!("a script may have at most [{MAX_PATTERNS}] regular expressions")).at(at)
            );
        }
        let pattern = Pattern::new(pattern, flags).map_err(|fault| fault.at(at))?;
        Ok(self.literal(Literal::Pattern(Arc::new(pattern)), Type::Class("Pattern"), at))
    }

    fn name(&mut self, name: &'a str, at: u32) -> Flow<Node> {
        if self.tokens.eat("(") {
            let arguments = self.arguments(")")?;
            return Ok(self.call(name, arguments, at));
        }
        let unknown = |name| Fault::argument(format!("cannot resolve symbol [{name}]")).at(at);
        if !self.tokens.eat("::") {
            return Ok(self.variable(name, at).unwrap_or_else(|| {
                self.unresolved.get_or_insert_with(|| unknown(name));
                Node::new(Expr::Local(usize::MAX), at)
            }));
        }
        let method = self.tokens.word()?;
        let expr = if name == "this" {
            let found = self.named.iter().filter(|((name, _), _)| *name == method).map(|(_, (index, _))| *index).min();
            Expr::Function(
                Callable::Script { unit: self.unit.id, function: found.ok_or_else(|| unknown(method))? },
                Vec::new(),
            )
        } else {
            Expr::Function(Callable::Bound(method.into()), vec![self.variable(name, at).ok_or_else(|| unknown(name))?])
        };
        Ok(Node::new(expr, at))
    }

    fn call(&mut self, name: &'a str, arguments: Vec<Node>, at: u32) -> Node {
        let is_own = self.named.contains_key(&(name, arguments.len()));
        match Helper::named(name, arguments.len()).filter(|_| self.context == Context::Score && !is_own) {
            Some(helper) => {
                self.unit.helper_calls += 1;
                let expr = Expr::Helper { helper, call: self.unit.helper_calls - 1, arguments };
                Node { expr, at, ty: Type::Double }
            }
            None => Node::new(Expr::Call(self.function_index(name, arguments.len(), at), arguments), at),
        }
    }

    fn class_member(&mut self, class: &'static str, at: u32) -> Flow<Node> {
        if self.tokens.eat("::") {
            let name = self.tokens.word()?;
            return Ok(Node::new(Expr::Function(Callable::Member { class, name: name.into() }, Vec::new()), at));
        }
        self.tokens.expect(".")?;
        let name = self.tokens.word()?;
        if self.tokens.eat("(") {
            return self.static_call(class, name, at);
        }
        let ty = library::constant(class, name).map_err(|fault| fault.at(at))?.primitive();
        Ok(self.literal(Literal::Static(class, name.to_owned()), ty, at))
    }

    fn static_call(&mut self, class: &'static str, name: &str, at: u32) -> Flow<Node> {
        let arguments = self.arguments(")")?;
        Ok(match MathFunction::named(name, arguments.len()).filter(|_| class.ends_with("Math")) {
            Some(function) => Node { expr: Expr::Math(function, arguments), at, ty: Type::Double },
            None => Node::new(Expr::Static { class, name: name.into(), arguments }, at),
        })
    }

    fn construction(&mut self, at: u32) -> Flow<Node> {
        let (ty, length) = self.type_name_ahead(0).ok_or_else(|| self.tokens.unexpected("a known type"))?;
        self.tokens.skip(length);
        if let (Type::Class(class), true) = (ty, self.tokens.is(0, "(")) {
            self.tokens.skip(1);
            return self.static_call(class, "new", at);
        }
        self.tokens.expect("[")?;
        if self.tokens.eat("]") {
            self.tokens.expect("{")?;
            return Ok(Node::new(Expr::Array(ty, self.arguments("}")?), at));
        }
        let mut sizes = Vec::new();
        while sizes.is_empty() || self.tokens.eat("[") {
            self.tokens.deepen()?;
            sizes.push(self.expression()?);
            self.tokens.expect("]")?;
        }
        Ok(Node::new(Expr::EmptyArray(ty, sizes), at))
    }

    /// `[a, b]` or `[a: b]`, after the bracket.
    fn collection(&mut self, at: u32) -> Flow<Node> {
        let mut is_map = self.tokens.eat(":");
        let mut items = Vec::new();
        while !self.tokens.eat("]") {
            if !items.is_empty() {
                self.tokens.expect(",")?;
            }
            items.push(self.expression()?.untyped());
            is_map |= items.len() == 1 && self.tokens.is(0, ":");
            if is_map {
                self.tokens.expect(":")?;
                items.push(self.expression()?.untyped());
            }
        }
        Ok(Node::new(if is_map { Expr::Map(items) } else { Expr::List(items) }, at))
    }

    fn is_lambda(&self) -> bool {
        let is_parameter =
            |&ahead: &usize| matches!(self.tokens.peek(ahead), Token::Word(_) | Token::Symbol("," | "." | "[" | "]"));
        match self.tokens.peek(0) {
            Token::Word(_) => self.tokens.is(1, "->"),
            Token::Symbol("(") => {
                let close = 1 + (1..).take_while(is_parameter).count();
                self.tokens.is(close, ")") && self.tokens.is(close + 1, "->")
            }
            _ => false,
        }
    }

    fn lambda(&mut self, at: u32) -> Flow<Node> {
        let start = self.tokens.position();
        self.scopes.push(Scope::default());
        let parameters = if self.tokens.eat("(") { self.parameters()? } else { self.declare(Type::Def).map(|_| 1)? };
        self.tokens.expect("->")?;
        let body = if self.tokens.is(0, "{") { self.block()? } else { vec![Statement::Expression(self.expression()?)] };
        let (function, captured) = self.close_scope(parameters, Type::Def, body, start)?;
        self.unit.functions.push(function);
        let callable = Callable::Script { unit: self.unit.id, function: self.unit.functions.len() - 1 };
        Ok(Node::new(
            Expr::Function(callable, captured.into_iter().map(|slot| Node::new(Expr::Local(slot), at)).collect()),
            at,
        ))
    }
}
