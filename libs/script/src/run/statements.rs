//! Runs statements.

use super::Machine;
use crate::Value;
use crate::fault::{Fault, Flow};
use crate::syntax::tree::{Catch, Head, Loop, Node, Statement};
use crate::types::extends;
use crate::value::Kind;

/// In one run, over all its loops.
const MAX_LOOP_TURNS: usize = 1_000_000;
/// The steps that an exception costs to make and to catch.
const CATCH_COST: usize = 100;

pub(super) enum Ending {
    Normal,
    Break,
    Continue,
    /// With the place of its expression.
    Return(Value, u32),
}

impl Machine<'_> {
    #[inline]
    pub(super) fn block(&mut self, statements: &[Statement]) -> Flow<Ending> {
        for statement in statements {
            match self.statement(statement)? {
                Ending::Normal => {}
                ending => return Ok(ending),
            }
        }
        Ok(Ending::Normal)
    }

    fn statement(&mut self, statement: &Statement) -> Flow<Ending> {
        match statement {
            Statement::Expression(node) => self.evaluate(node).map(|_| Ending::Normal),
            Statement::Block(statements) => self.block(statements),
            Statement::If(branches, otherwise) => self.branch(branches, otherwise.as_deref()),
            Statement::Loop(repeated) => self.repeat(repeated).map_err(|fault| fault.at(repeated.at)),
            Statement::Try(body, catches) => self.statement(body).or_else(|fault| self.catch(fault, catches)),
            Statement::Return(Some(node)) => self.evaluate(node).map(|value| Ending::Return(value, node.at)),
            Statement::Return(None) => Ok(Ending::Return(Value::Null, 0)),
            Statement::Throw(node) => Err(thrown(&self.evaluate(node)?).at(node.at)),
            Statement::Break => Ok(Ending::Break),
            Statement::Continue => Ok(Ending::Continue),
        }
    }

    fn branch(&mut self, branches: &[(Node, Statement)], otherwise: Option<&Statement>) -> Flow<Ending> {
        for (condition, body) in branches {
            if self.test(condition)? {
                return self.statement(body);
            }
        }
        otherwise.map_or(Ok(Ending::Normal), |body| self.statement(body))
    }

    fn repeat(&mut self, repeated: &Loop) -> Flow<Ending> {
        match &repeated.head {
            Head::While { condition, update, tests_first } => {
                let mut skips_test = !tests_first;
                while std::mem::take(&mut skips_test) || condition.as_ref().map_or(Ok(true), |node| self.test(node))? {
                    if let Some(ending) = self.turn(repeated)? {
                        return Ok(ending);
                    }
                    update.as_ref().map(|node| self.evaluate(node)).transpose()?;
                }
            }
            Head::Each { slot, ty, items } => {
                for item in self.evaluate(items)?.elements()?.iter() {
                    *self.local(*slot) = ty.convert(item.clone(), true)?;
                    if let Some(ending) = self.turn(repeated)? {
                        return Ok(ending);
                    }
                }
            }
        }
        Ok(Ending::Normal)
    }

    /// Runs a loop's body once. Returns how the loop ends, if it does.
    fn turn(&mut self, repeated: &Loop) -> Flow<Option<Ending>> {
        self.loop_turns += 1;
        if self.loop_turns > MAX_LOOP_TURNS {
            return Err(Fault::limit(
                "The maximum number of statements that can be executed in a loop has been reached.",
            ));
        }
        self.checkpoint(repeated.cost)?;
        Ok(match self.statement(&repeated.body)? {
            Ending::Normal | Ending::Continue => None,
            Ending::Break => Some(Ending::Normal),
            ending @ Ending::Return(..) => Some(ending),
        })
    }

    fn catch(&mut self, fault: Fault, catches: &[Catch]) -> Flow<Ending> {
        let Some((class, message)) = fault.catchable() else { return Err(fault) };
        let Some(catch) = catches.iter().find(|catch| extends(class, catch.class)) else { return Err(fault) };
        self.checkpoint(CATCH_COST + message.map_or(0, str::len))?;
        *self.local(catch.slot) = Value::object(Kind::Exception(class), [message.map_or(Value::Null, Value::from)]);
        self.statement(&catch.body)
    }
}

pub(crate) fn thrown(exception: &Value) -> Fault {
    match exception {
        Value::Object(object) if let Kind::Exception(class) = object.kind => {
            Fault::thrown(class, object.parts[0].as_str().map(str::to_owned))
        }
        _ => Fault::cast(format!("cannot throw [{}]", exception.class())),
    }
}
