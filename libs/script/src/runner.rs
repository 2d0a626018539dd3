//! A compiled script with its variables, on one thread.

use shoal_model::Result;
use shoal_resources::{Cancel, Reservation};

use crate::document::{Fields, NoDocument};
use crate::fault::{Fault, Flow};
use crate::run::{Machine, Memory};
use crate::scripts::Body;
use crate::value::Kind;
use crate::{Compiled, Document, Value, meter};

/// Values are charged to the budget in steps of this size, once they have outgrown the first.
const RESERVATION_STEP: usize = 256 << 10;

pub struct Runner {
    compiled: Compiled,
    memory: Memory,
    field_numbers: Vec<Option<usize>>,
    score_slot: Option<usize>,
    guard: Guard,
}

/// Ends a script that is cancelled, or whose values outgrow the budget.
pub(crate) struct Guard {
    cancel: Cancel,
    reservation: Reservation,
}

impl Guard {
    #[inline]
    pub fn check(&mut self) -> Flow<()> {
        if self.cancel.is_cancelled() || meter::bytes() > self.reservation.bytes() + RESERVATION_STEP {
            return self.enforce();
        }
        Ok(())
    }

    #[cold]
    fn enforce(&mut self) -> Flow<()> {
        self.cancel.check().map_err(Fault::host)?;
        meter::fits(0)?;
        self.reservation.grow(meter::bytes().saturating_sub(self.reservation.bytes())).map_err(Fault::host)
    }
}

impl Runner {
    pub(crate) fn new(compiled: Compiled) -> Result<Self> {
        let program = &compiled.program;
        let mut variables = vec![Value::Null; program.context.variables().len()];
        variables[0] = Value::from_members(&compiled.params);
        if let Some(slot) = program.context.slot("doc") {
            variables[slot] = Value::object(Kind::Doc, []);
        }
        meter::restart();
        let constants = match &program.body {
            Body::Painless(unit) => unit.constants(),
            Body::Expression(formula) => Ok(formula.constants()),
        };
        Ok(Self {
            memory: Memory::new(variables, constants.map_err(Fault::into_cause)?),
            field_numbers: vec![None; program.uses.fields.len()],
            score_slot: program.context.slot("_score").filter(|_| program.uses.score),
            guard: Guard { cancel: compiled.cancel.clone(), reservation: compiled.budget.try_reserve(0, "script")? },
            compiled,
        })
    }

    /// Sets one of the context's variables until it is set again. A name that the context lacks cannot be read.
    pub fn set(&mut self, variable: &str, value: Value) {
        if let Some(slot) = self.compiled.program.context.slot(variable) {
            self.memory.variables[slot] = value;
        }
    }

    pub fn set_param(&mut self, name: &str, value: Value) {
        self.memory.variables[0].put(name, value);
    }

    pub fn run(&mut self) -> Result<Value> {
        self.run_on(&mut NoDocument, 0.0)
    }

    /// Fails afterwards if the script has changed what it was given.
    pub fn run_read_only(&mut self) -> Result<Value> {
        let (result, has_changed) = meter::watch(|| self.run());
        if has_changed {
            let code = &self.compiled.program.code;
            let fault = Fault::new(
                "UnsupportedOperationException",
                "Mutating ingest documents in conditionals is not supported",
            );
            return Err(fault.into_error("runtime error", &code.lang, &code.source));
        }
        result
    }

    #[inline]
    pub fn run_on(&mut self, document: &mut dyn Document, score: f32) -> Result<Value> {
        if let Some(slot) = self.score_slot {
            self.memory.variables[slot] = Value::Double(score.into());
        }
        let program = &*self.compiled.program;
        let mut fields = Fields { document, names: &program.uses.fields, numbers: &mut self.field_numbers };
        meter::restart();
        let result = match &program.body {
            Body::Painless(unit) => Machine::new(unit, &mut self.memory, fields, &mut self.guard).run(),
            Body::Expression(formula) => formula.run(program.context, &self.memory, &mut fields),
        };
        result
            .and_then(|value| self.guard.check().map(|()| value))
            .map_err(|fault| fault.into_error("runtime error", &program.code.lang, &program.code.source))
    }
}
