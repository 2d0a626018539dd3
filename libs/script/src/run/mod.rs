//! Runs a compiled Painless script by walking its tree.

mod access;
mod expressions;
mod functions;
pub(crate) mod operators;
mod statements;

use std::cell::OnceCell;

use statements::Ending;
pub(crate) use statements::thrown;

use crate::document::Fields;
use crate::fault::{Fault, Flow};
use crate::library::Prepared;
use crate::runner::Guard;
use crate::syntax::Unit;
use crate::syntax::tree::Function;
use crate::{Value, meter};

/// The most stack that calls may take. A thread has at least twice this, and one function's tree needs less.
const MAX_STACK_BYTES: usize = 768 << 10;

/// What lasts from one run to the next.
pub(crate) struct Memory {
    /// The context's.
    pub variables: Vec<Value>,
    pub constants: Vec<Value>,
    /// The slots of the functions that are running.
    stack: Vec<Value>,
    /// For each call of a score helper, what it has parsed.
    prepared: Vec<OnceCell<Prepared>>,
}

impl Memory {
    pub fn new(variables: Vec<Value>, constants: Vec<Value>) -> Self {
        Self { variables, constants, stack: Vec::new(), prepared: Vec::new() }
    }
}

pub(crate) struct Machine<'a> {
    unit: &'a Unit,
    memory: &'a mut Memory,
    pub fields: Fields<'a>,
    guard: &'a mut Guard,
    /// Where the slots of the running function start.
    base: usize,
    loop_turns: usize,
    stack_origin: usize,
}

fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

impl<'a> Machine<'a> {
    #[inline]
    pub fn new(unit: &'a Unit, memory: &'a mut Memory, fields: Fields<'a>, guard: &'a mut Guard) -> Self {
        Self { unit, memory, fields, guard, base: 0, loop_turns: 0, stack_origin: stack_position() }
    }

    #[inline]
    pub fn run(&mut self) -> Flow<Value> {
        self.enter(&self.unit.main, &[], &[])
    }

    /// Charges the steps of a call or of a turn of a loop, and ends a script that has to end.
    #[inline]
    fn checkpoint(&mut self, cost: usize) -> Flow<()> {
        meter::steps(cost)?;
        self.guard.check()
    }

    fn check_stack(&self) -> Flow<()> {
        if self.stack_origin.abs_diff(stack_position()) > MAX_STACK_BYTES {
            return Err(Fault::new("StackOverflowError", "the script's calls nest too deep"));
        }
        Ok(())
    }

    #[inline]
    fn enter(&mut self, function: &Function, arguments: &[Value], captured: &[Value]) -> Flow<Value> {
        let base = self.memory.stack.len();
        self.memory.stack.resize(base + function.slots, Value::Null);
        let caller = std::mem::replace(&mut self.base, base);
        let ending = self.fill_slots(function, arguments, captured).and_then(|()| self.block(&function.body));
        self.base = caller;
        self.memory.stack.truncate(base);
        match ending? {
            Ending::Return(value, at) => function.returns.assign(value).map_err(|fault| fault.at(at)),
            _ => Ok(function.returns.zero()),
        }
    }

    #[inline]
    fn fill_slots(&mut self, function: &Function, arguments: &[Value], captured: &[Value]) -> Flow<()> {
        let slots = &mut self.memory.stack[self.base..];
        for ((slot, ty), argument) in slots.iter_mut().zip(&function.parameters).zip(arguments) {
            *slot = ty.assign(argument.clone())?;
        }
        function.captures.iter().zip(captured).for_each(|(&slot, value)| slots[slot] = value.clone());
        Ok(())
    }

    #[inline]
    fn local(&mut self, slot: usize) -> &mut Value {
        &mut self.memory.stack[self.base + slot]
    }
}
