//! From a request's script to compiled code.

use std::sync::Arc;

use serde_json::Map;
use shoal_model::{ClusterId, ClusterState, Error, Result, Script, ScriptCode};
use shoal_resources::{Budget, Cancel};

use crate::expression::Formula;
use crate::syntax::{self, Unit};
use crate::{Context, Runner, cache};

const MAX_SOURCE_BYTES: usize = 65_535;

/// What the scripts of one request are compiled and run with.
#[derive(Clone)]
pub struct Scripts {
    state: Arc<ClusterState>,
    budget: Budget,
    cancel: Cancel,
}

/// No stored scripts, no budget to speak of, and never cancelled.
impl Default for Scripts {
    fn default() -> Self {
        Self::new(Arc::new(ClusterState::empty(ClusterId::random())), Budget::new(usize::MAX), Cancel::new())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lang {
    Painless,
    Expression,
}

/// Code with its parameters.
#[derive(Clone)]
pub struct Compiled {
    pub(crate) program: Arc<Program>,
    pub(crate) params: Arc<Map<String, serde_json::Value>>,
    pub(crate) budget: Budget,
    pub(crate) cancel: Cancel,
}

pub(crate) struct Program {
    pub code: Arc<ScriptCode>,
    pub context: Context,
    pub body: Body,
    pub uses: Uses,
}

pub(crate) enum Body {
    Painless(Unit),
    Expression(Formula),
}

#[derive(Default)]
pub(crate) struct Uses {
    /// The fields that the source names outright.
    pub fields: Vec<Box<str>>,
    pub score: bool,
}

impl Uses {
    pub fn field(&mut self, name: &str) -> usize {
        self.fields.iter().position(|field| **field == *name).unwrap_or_else(|| {
            self.fields.push(name.into());
            self.fields.len() - 1
        })
    }
}

pub fn check_size(code: &ScriptCode) -> Result<()> {
    match code.source.len() {
        ..=MAX_SOURCE_BYTES => Ok(()),
        size => Err(Error::illegal_argument(format!(
            "exceeded max allowed script size in bytes [{MAX_SOURCE_BYTES}] with size [{size}]"
        ))),
    }
}

impl Scripts {
    pub fn new(state: Arc<ClusterState>, budget: Budget, cancel: Cancel) -> Self {
        Self { state, budget, cancel }
    }

    pub fn compile(&self, script: &Script, context: Context) -> Result<Compiled> {
        let code = script.code(&self.state)?;
        check_size(code)?;
        let lang = match code.lang.as_str() {
            "painless" => Lang::Painless,
            "expression" if context.takes_expressions() => Lang::Expression,
            lang @ ("expression" | "mustache") => {
                let reason = format!("{lang} engine does not know how to handle context [{}]", context.name());
                return Err(Error::illegal_argument(reason));
            }
            lang => return Err(Error::illegal_argument(format!("script_lang not supported [{lang}]"))),
        };
        let key = (lang, context, code.source.as_str().into());
        let program = cache::get_or_compile(key, || Program::compile(code, lang, context))?;
        let params = Arc::new(script.params.clone());
        Ok(Compiled { program, params, budget: self.budget.clone(), cancel: self.cancel.clone() })
    }
}

impl Program {
    pub fn compile(code: &Arc<ScriptCode>, lang: Lang, context: Context) -> Result<Self> {
        let mut uses = Uses::default();
        let body = match lang {
            Lang::Painless => syntax::parse(&code.source, context, &mut uses).map(Body::Painless),
            Lang::Expression => Formula::parse(&code.source, context, &mut uses).map(Body::Expression),
        };
        let body = body.map_err(|fault| fault.into_error("compile error", &code.lang, &code.source))?;
        Ok(Self { code: code.clone(), context, body, uses })
    }

    /// An estimate of its memory, from above.
    pub fn bytes(&self) -> usize {
        let patterns = if let Body::Painless(unit) = &self.body { unit.pattern_bytes() } else { 0 };
        1024 + 64 * self.code.source.len() + patterns
    }
}

impl Compiled {
    pub fn needs_score(&self) -> bool {
        self.program.uses.score
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    pub fn runner(&self) -> Result<Runner> {
        Runner::new(self.clone())
    }
}

impl std::fmt::Debug for Compiled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Script{{lang='{}', idOrCode='{}'}}", self.program.code.lang, self.program.code.source)
    }
}
