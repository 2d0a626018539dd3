//! The rules for statements.

use super::lexer::Token;
use super::tree::{Catch, Expr, Head, Literal, Loop, Node, Number, Statement};
use super::{Parser, endings};
use crate::fault::{Fault, Flow};
use crate::types::{Type, extends};

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Flow<Vec<Statement>> {
        self.tokens.expect("{")?;
        self.scoped(|parser| {
            let mut statements = Vec::new();
            while !parser.tokens.eat("}") {
                statements.push(parser.statement()?);
            }
            Ok(statements)
        })
    }

    /// Runs a rule whose variables end with it.
    fn scoped<T>(&mut self, rule: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let before = self.scope().variables.len();
        let result = self.nested(rule)?;
        self.scope().variables.truncate(before);
        Ok(result)
    }

    fn body(&mut self) -> Flow<Statement> {
        if self.tokens.is(0, "{") { self.block().map(Statement::Block) } else { self.scoped(Self::statement) }
    }

    pub(super) fn statement(&mut self) -> Flow<Statement> {
        let at = self.tokens.at();
        match self.tokens.peek(0) {
            Token::Symbol("{") => self.body(),
            Token::Symbol(";") => self.end().map(|()| Statement::Block(Vec::new())),
            Token::Word("if") => self.branches(),
            Token::Word("try") => self.attempt(),
            Token::Word("while" | "do" | "for") => self.scoped(|parser| parser.repetition(at)),
            _ => {
                let statement = self.simple(at)?;
                self.end().map(|()| statement)
            }
        }
    }

    /// The last statement of a block needs no semicolon.
    fn end(&mut self) -> Flow<()> {
        if self.tokens.is(0, "}") || *self.tokens.peek(0) == Token::End { Ok(()) } else { self.tokens.expect(";") }
    }

    fn simple(&mut self, at: u32) -> Flow<Statement> {
        for (word, jump) in [("break", Statement::Break), ("continue", Statement::Continue)] {
            if self.tokens.eat(word) {
                let outside = || Fault::argument(format!("{word} statement outside of a loop")).at(at);
                return (self.scope().loops > 0).then_some(jump).ok_or_else(outside);
            }
        }
        if self.tokens.eat("throw") {
            return self.expression().map(Statement::Throw);
        }
        if self.tokens.eat("return") {
            let is_bare = matches!(self.tokens.peek(0), Token::Symbol(";" | "}") | Token::End);
            return Ok(Statement::Return(if is_bare { None } else { Some(self.expression()?) }));
        }
        match self.declared_type()? {
            // In a block of their own, so that they are never the result.
            Some(ty) => self
                .declarations(ty)
                .map(|all| Statement::Block(all.into_iter().chain([Statement::Block(Vec::new())]).collect())),
            None => self.expression().map(Statement::Expression),
        }
    }

    fn declarations(&mut self, ty: Type) -> Flow<Vec<Statement>> {
        let mut declarations = Vec::new();
        loop {
            let at = self.tokens.at();
            let target = Node { expr: Expr::Local(self.declare(ty)?), at, ty };
            let value = match ty {
                _ if self.tokens.eat("=") => self.expression()?,
                Type::Bool => self.literal(Literal::Bool(false), ty, at),
                _ if ty.is_numeric() => self.literal(Literal::Number(Number::Int(0)), Type::Int, at),
                _ => self.literal(Literal::Null, Type::Def, at),
            };
            declarations.push(Statement::Expression(self.assignment(target, None, value, false)?));
            if !self.tokens.eat(",") {
                return Ok(declarations);
            }
        }
    }

    fn condition(&mut self) -> Flow<Node> {
        self.tokens.expect("(")?;
        let condition = self.expression()?;
        self.tokens.expect(")").map(|()| condition)
    }

    fn branches(&mut self) -> Flow<Statement> {
        let mut branches = Vec::new();
        while self.tokens.eat("if") {
            branches.push((self.condition()?, self.body()?));
            if !self.tokens.eat("else") {
                return Ok(Statement::If(branches, None));
            }
        }
        Ok(Statement::If(branches, Some(Box::new(self.body()?))))
    }

    fn attempt(&mut self) -> Flow<Statement> {
        self.tokens.expect("try")?;
        let (body, mut catches) = (Statement::Block(self.block()?), Vec::new());
        while catches.is_empty() || self.tokens.is(0, "catch") {
            self.tokens.expect("catch")?;
            self.tokens.expect("(")?;
            catches.push(self.scoped(Self::catch)?);
        }
        Ok(Statement::Try(Box::new(body), catches))
    }

    fn catch(&mut self) -> Flow<Catch> {
        let at = self.tokens.at();
        match self.declared_type()? {
            Some(ty @ Type::Class(class)) if extends(class, "Exception") => {
                let slot = self.declare(ty)?;
                self.tokens.expect(")")?;
                Ok(Catch { class, slot, body: Statement::Block(self.block()?) })
            }
            _ => Err(Fault::cast("only an exception can be caught").at(at)),
        }
    }

    fn repetition(&mut self, at: u32) -> Flow<Statement> {
        let (start, mut statements) = (self.tokens.position(), Vec::new());
        self.scope().loops += 1;
        let (head, body) = match self.tokens.word()? {
            "for" => (self.for_head(&mut statements)?, self.body()?),
            "while" => {
                (Head::While { condition: Some(self.condition()?), update: None, tests_first: true }, self.body()?)
            }
            _ => {
                let body = self.body()?;
                self.tokens.expect("while")?;
                let condition = Some(self.condition()?);
                self.end()?;
                (Head::While { condition, update: None, tests_first: false }, body)
            }
        };
        self.scope().loops -= 1;
        let is_true = |node: &Node| matches!(self.literal_of(node), Some(Literal::Bool(true)));
        if matches!(&head, Head::While { condition, .. } if condition.as_ref().is_none_or(is_true))
            && !endings::escapes(&body)
        {
            return Err(Fault::argument("no paths escape from while loop").at(at));
        }
        statements.push(Statement::Loop(Box::new(Loop { head, body, cost: self.tokens.position() - start, at })));
        Ok(Statement::Block(statements))
    }

    /// What runs once before the loop goes to `before`.
    fn for_head(&mut self, before: &mut Vec<Statement>) -> Flow<Head> {
        self.tokens.expect("(")?;
        let declared = if self.tokens.is(1, "in") { Some(Type::Def) } else { self.declared_type()? };
        let head = match declared {
            Some(ty) if self.tokens.is(1, ":") || self.tokens.is(1, "in") => {
                let slot = self.declare(ty)?;
                self.tokens.skip(1);
                Head::Each { slot, ty, items: self.expression()? }
            }
            _ => {
                match declared {
                    Some(ty) => *before = self.declarations(ty)?,
                    None => before.extend(self.expression_before(";")?.map(Statement::Expression)),
                }
                self.tokens.expect(";")?;
                let condition = self.expression_before(";")?;
                self.tokens.expect(";")?;
                Head::While { condition, update: self.expression_before(")")?, tests_first: true }
            }
        };
        self.tokens.expect(")").map(|()| head)
    }

    fn expression_before(&mut self, end: &str) -> Flow<Option<Node>> {
        if self.tokens.is(0, end) { Ok(None) } else { self.expression().map(Some) }
    }
}
