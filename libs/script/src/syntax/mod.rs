//! Painless source to a tree, in one pass that also gives each variable a slot.

mod endings;
mod expressions;
pub(crate) mod lexer;
mod operands;
mod statements;
pub(crate) mod tree;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use lexer::{Token, Tokens};
pub(crate) use tree::Unit;
use tree::{Expr, Function, Literal, Node};

use crate::Context;
use crate::fault::{Fault, Flow};
use crate::scripts::Uses;
use crate::types::Type;

struct Parser<'a> {
    tokens: Tokens<'a>,
    context: Context,
    uses: &'a mut Uses,
    unit: Unit,
    /// By name and number of parameters: each function's index, and its first use if it is not yet defined.
    named: HashMap<(&'a str, usize), (usize, Option<u32>)>,
    /// The function being read, after those that enclose it if it is a lambda.
    scopes: Vec<Scope<'a>>,
    in_function: bool,
    /// The first name that means nothing. A fault of syntax further on is the better one to report.
    unresolved: Option<Fault>,
}

#[derive(Default)]
struct Scope<'a> {
    variables: Vec<Variable<'a>>,
    /// Apart from the others, since they outlive the block that first uses them.
    captured: Vec<Variable<'a>>,
    /// The slot in the enclosing function of each captured variable.
    captured_from: Vec<usize>,
    slots: usize,
    loops: usize,
}

#[derive(Clone, Copy)]
struct Variable<'a> {
    name: &'a str,
    ty: Type,
    slot: usize,
}

pub(crate) fn parse<'a>(source: &'a str, context: Context, uses: &'a mut Uses) -> Flow<Unit> {
    static UNITS: AtomicU64 = AtomicU64::new(0);
    let unit = Unit { id: UNITS.fetch_add(1, Ordering::Relaxed), ..Unit::default() };
    let tokens = Tokens::read(source)?;
    let mut parser = Parser {
        tokens,
        context,
        uses,
        unit,
        named: HashMap::new(),
        scopes: Vec::new(),
        in_function: true,
        unresolved: None,
    };
    while parser.function()? {}
    parser.in_function = false;
    parser.scopes.push(Scope::default());
    let mut body = Vec::new();
    while *parser.tokens.peek(0) != Token::End {
        body.push(parser.statement()?);
    }
    if let Some(fault) = parser.unresolved {
        return Err(fault);
    }
    if body.is_empty() {
        return Err(Fault::argument("the script has no statements"));
    }
    parser.unit.main = parser.close_scope(0, context.returns(), body, 0)?.0;
    let undefined = parser.named.iter().filter_map(|(key, (_, used))| used.map(|at| (at, key))).min();
    match undefined {
        Some((at, (name, count))) => {
            Err(Fault::argument(format!("Unknown call [{name}] with [{count}] arguments.")).at(at))
        }
        None => Ok(parser.unit),
    }
}

impl<'a> Parser<'a> {
    /// Reads the definition of a function, if one comes next.
    fn function(&mut self) -> Flow<bool> {
        let Some((returns, length)) = self.type_ahead(0) else { return Ok(false) };
        let (&Token::Word(name), Token::Symbol("(")) = (self.tokens.peek(length), self.tokens.peek(length + 1)) else {
            return Ok(false);
        };
        let (at, start) = (self.tokens.at(), self.tokens.position());
        self.tokens.skip(length + 2);
        self.scopes.push(Scope::default());
        let parameters = self.parameters()?;
        let index = self.function_index(name, parameters, at);
        if self.named.insert((name, parameters), (index, None)).is_some_and(|(_, used)| used.is_none()) {
            return Err(Fault::argument(format!("found duplicate function [{name}/{parameters}].")).at(at));
        }
        let body = self.block()?;
        self.unit.functions[index] = self.close_scope(parameters, returns, body, start)?.0;
        Ok(true)
    }

    /// Declares what stands between an opening parenthesis, already read, and its close. Returns how many.
    fn parameters(&mut self) -> Flow<usize> {
        let mut count = 0;
        while !self.tokens.eat(")") {
            if count > 0 {
                self.tokens.expect(",")?;
            }
            let ty = self.declared_type()?.unwrap_or(Type::Def);
            self.declare(ty)?;
            count += 1;
        }
        Ok(count)
    }

    fn function_index(&mut self, name: &'a str, parameters: usize, at: u32) -> usize {
        let functions = &mut self.unit.functions;
        let reserve = || {
            functions.push(Function::default());
            (functions.len() - 1, Some(at))
        };
        self.named.entry((name, parameters)).or_insert_with(reserve).0
    }

    /// Ends the function that began at token `start`. Also returns the slots around it that it captures.
    fn close_scope(
        &mut self,
        parameters: usize,
        returns: Type,
        mut body: Vec<tree::Statement>,
        start: usize,
    ) -> Flow<(Function, Vec<usize>)> {
        endings::finish(&mut body, returns != Type::Void)?;
        let scope = self.scopes.pop().unwrap_or_default();
        let function = Function {
            parameters: scope.variables[..parameters].iter().map(|variable| variable.ty).collect(),
            captures: scope.captured.iter().map(|variable| variable.slot).collect(),
            slots: scope.slots,
            returns,
            body,
            cost: self.tokens.position() - start,
        };
        Ok((function, scope.captured_from))
    }

    fn scope(&mut self) -> &mut Scope<'a> {
        let innermost = self.scopes.len() - 1;
        &mut self.scopes[innermost]
    }

    fn is_variable(&self, name: &str) -> bool {
        self.scopes.iter().flat_map(|scope| &scope.variables).any(|variable| variable.name == name)
    }

    /// Reads the name of a new variable, and returns its slot.
    fn declare(&mut self, ty: Type) -> Flow<usize> {
        let (at, name) = (self.tokens.at(), self.tokens.word()?);
        if self.is_variable(name) {
            return Err(Fault::argument(format!("variable [{name}] is already defined")).at(at));
        }
        if lexer::is_keyword(name) || Type::named(name).is_some() {
            return Err(Fault::argument(format!("[{name}] cannot be the name of a variable")).at(at));
        }
        let scope = self.scope();
        scope.variables.push(Variable { name, ty, slot: scope.slots });
        scope.slots += 1;
        Ok(scope.slots - 1)
    }

    /// Finds a variable for the function at `level`, which captures it if it belongs to one around it.
    fn resolve(&mut self, name: &str, level: usize) -> Option<Variable<'a>> {
        let scope = &self.scopes[level];
        if let Some(own) = scope.variables.iter().chain(&scope.captured).find(|variable| variable.name == name) {
            return Some(*own);
        }
        let outer = self.resolve(name, level.checked_sub(1)?)?;
        let scope = &mut self.scopes[level];
        let variable = Variable { slot: scope.slots, ..outer };
        scope.slots += 1;
        scope.captured.push(variable);
        scope.captured_from.push(outer.slot);
        Some(variable)
    }

    fn variable(&mut self, name: &str, at: u32) -> Option<Node> {
        if let Some(Variable { slot, ty, .. }) = self.resolve(name, self.scopes.len() - 1) {
            return Some(Node { expr: Expr::Local(slot), at, ty });
        }
        let slot = self.context.slot(name).filter(|_| !self.in_function)?;
        self.uses.score |= name == "_score";
        Some(Node::new(Expr::Global(slot), at))
    }

    /// The type that starts `ahead` tokens from here, and how many tokens it has.
    fn type_ahead(&self, ahead: usize) -> Option<(Type, usize)> {
        let (ty, mut length) = self.type_name_ahead(ahead)?;
        let start = length;
        while self.tokens.is(ahead + length, "[") && self.tokens.is(ahead + length + 1, "]") {
            length += 2;
        }
        Some((if length > start { Type::Array } else { ty }, length))
    }

    /// As `type_ahead`, without brackets. A class may come with its package, or with the class around it.
    fn type_name_ahead(&self, ahead: usize) -> Option<(Type, usize)> {
        let word = |at| if let Token::Word(word) = self.tokens.peek(ahead + at) { Some(*word) } else { None };
        let is_qualified = word(0) == Some("java") && !self.is_variable("java");
        let mut last = 0;
        while self.tokens.is(ahead + last + 1, ".")
            && match (word(last)?, word(last + 2)) {
                ("Map", Some("Entry")) | ("AbstractMap", Some("SimpleEntry")) => true,
                (package, _) => is_qualified && last < 8 && package.starts_with(char::is_lowercase),
            }
        {
            last += 2;
        }
        Some((Type::named(word(last)?)?, last + 1))
    }

    /// Reads the type of a declaration, if one comes next.
    fn declared_type(&mut self) -> Flow<Option<Type>> {
        let is_name = |token: &Token| matches!(token, Token::Word(word) if !lexer::is_keyword(word));
        match (self.type_ahead(0), self.tokens.peek(0)) {
            (Some((ty, length)), _) if is_name(self.tokens.peek(length)) => {
                self.tokens.skip(length);
                Ok(Some(ty))
            }
            (Some((_, length)), _) if self.tokens.is(length, "<") => {
                Err(Fault::argument("Painless has no generic types").at(self.tokens.at()))
            }
            (None, first @ Token::Word(name)) if is_name(first) && is_name(self.tokens.peek(1)) => {
                let fault = Fault::argument(format!("invalid declaration: cannot resolve type [{name}]"));
                self.tokens.skip(1);
                Err(fault.at(self.tokens.at()))
            }
            _ => Ok(None),
        }
    }

    fn literal(&mut self, literal: Literal, ty: Type, at: u32) -> Node {
        self.unit.literals.push(literal);
        Node { expr: Expr::Constant(self.unit.literals.len() - 1), at, ty }
    }

    /// Runs a rule one level deeper.
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let depth = self.tokens.deepen()?;
        let result = rule(self);
        self.tokens.depth = depth;
        result
    }
}
