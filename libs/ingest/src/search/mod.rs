//! Search pipelines: processors for a search's body before it runs, and for its hits afterwards.

mod request;
mod response;
mod routing;

use std::time::Instant;

use serde_json::{Value, json};
use shoal_dsl::json::{Object, weight};
use shoal_model::{Error, ErrorKind, RecordKind, Result};
use shoal_resources::{Cancel, Reservation};
use shoal_script::Scripts;

use crate::Stored;
use crate::allowance::Allowance;
use crate::config::{self, Compiler, Config};
use crate::counters::{self, Counters};

/// What a tree of JSON takes for each byte of its text.
const TREE_BYTES: usize = 8;

/// One search on its way through a pipeline.
pub struct Exchange {
    pub body: Object,
    /// The parameter `routing`, which is empty if there is none.
    pub routing: String,
    pub hits: Vec<Value>,
    /// What each processor did, if the search asks to see that.
    pub results: Option<Vec<Value>>,
    /// What request processors leave for response processors.
    context: Object,
    scripts: Scripts,
    allowance: Allowance,
    reservation: Reservation,
}

type Processor = Box<dyn Fn(&mut Exchange) -> Result<()> + Send + Sync>;

type Build = fn(&Config, &Compiler) -> Result<Processor>;

struct Step {
    kind: &'static str,
    tag: Option<String>,
    ignores_failure: bool,
    processor: Processor,
    counters: Counters,
}

struct Stage {
    steps: Vec<Step>,
    counters: Counters,
}

pub struct SearchPipeline {
    request: Stage,
    response: Stage,
}

/// The types of processor for requests, and for responses.
pub fn processor_types() -> [Vec<&'static str>; 2] {
    [request::ALL, response::ALL].map(|all| all.iter().map(|(kind, _)| *kind).collect())
}

impl Exchange {
    pub fn new(body: Object, routing: String, is_verbose: bool, scripts: Scripts, reservation: Reservation) -> Self {
        let (results, allowance) = (is_verbose.then(Vec::new), Allowance::new(Cancel::new()));
        Self { body, routing, hits: Vec::new(), results, context: Object::new(), scripts, allowance, reservation }
    }

    /// Counts a tree that a processor has made.
    fn hold(&mut self, value: Value) -> Result<Value> {
        self.reservation.grow(TREE_BYTES * weight(&value)).map(|()| value)
    }
}

impl Stored for SearchPipeline {
    const KIND: RecordKind = RecordKind("search_pipeline");

    fn compile(id: &str, definition: &Value, scripts: Option<&Scripts>) -> Result<Self> {
        let (config, compiler) = (Config::of_pipeline(definition)?, Compiler::new(scripts));
        let stage = |name, known| Stage::compile(config.optional_list(name)?.unwrap_or_default(), known, &compiler);
        let pipeline = Self {
            request: stage("request_processors", request::ALL)?,
            response: stage("response_processors", response::ALL)?,
        };
        // Only plugins have processors for this stage.
        stage("phase_results_processors", &[])?;
        config.finish(format_args!("pipeline [{id}]")).map(|()| pipeline)
    }

    fn stats(definition: &Value, compiled: Option<&Self>) -> Value {
        let (request, response) = compiled.map(|pipeline| (&pipeline.request, &pipeline.response)).unzip();
        let processors = |name, stage: Option<&Stage>| {
            let steps = stage.into_iter().flat_map(|stage| &stage.steps);
            counters::of_processors(&definition[name], steps.map(|step| &step.counters))
        };
        json!({
            "request": counters::or_zeros(request.map(|stage| &stage.counters)),
            "response": counters::or_zeros(response.map(|stage| &stage.counters)),
            "request_processors": processors("request_processors", request),
            "response_processors": processors("response_processors", response),
        })
    }
}

impl SearchPipeline {
    pub fn changes_hits(&self) -> bool {
        !self.response.steps.is_empty()
    }

    pub fn process_request(&self, exchange: &mut Exchange, cancel: Cancel) -> Result<()> {
        self.request.run(exchange, cancel, |exchange| exchange.body.clone().into())
    }

    pub fn process_hits(&self, exchange: &mut Exchange, cancel: Cancel) -> Result<()> {
        self.response.run(exchange, cancel, |exchange| exchange.hits.clone().into())
    }
}

impl Stage {
    fn compile(list: &[Value], known: &[(&'static str, Build)], compiler: &Compiler) -> Result<Self> {
        let step = |(kind, options): (&String, &Value)| {
            let unknown = || Error::illegal_argument(format!("Invalid processor type {kind}"));
            let &(kind, build) = known.iter().find(|(name, _)| name == kind).ok_or_else(unknown)?;
            compiler.count_processor()?;
            let config = Config::of_processor(kind, options)?;
            config.optional_string("description")?;
            let (tag, ignores_failure) = (config.optional_string("tag")?, config.flag("ignore_failure", false)?);
            let processor = build(&config, compiler).map_err(|error| config.locate(error))?;
            config.finish(format_args!("processor [{kind}]"))?;
            Ok(Step { kind, tag, ignores_failure, processor, counters: Counters::default() })
        };
        Ok(Self {
            steps: config::processors(list)?.into_iter().map(step).collect::<Result<_>>()?,
            counters: Counters::default(),
        })
    }

    /// `subject` copies what the stage works on.
    fn run(&self, exchange: &mut Exchange, cancel: Cancel, subject: fn(&Exchange) -> Value) -> Result<()> {
        exchange.allowance = Allowance::new(cancel);
        self.counters.measure(|| self.steps.iter().try_for_each(|step| step.run(exchange, subject)))
    }
}

impl Step {
    fn run(&self, exchange: &mut Exchange, subject: fn(&Exchange) -> Value) -> Result<()> {
        exchange.allowance.check(0)?;
        let (input, began) = (exchange.results.as_ref().map(|_| subject(exchange)), Instant::now());
        let outcome = self.counters.measure(|| (self.processor)(exchange));
        if let Some(input) = input {
            let mut result = json!({"processor_name": self.kind});
            self.tag.iter().for_each(|tag| result["tag"] = tag.as_str().into());
            result["duration_millis"] = (began.elapsed().as_millis() as u64).into();
            result["status"] = if outcome.is_ok() { "success" } else { "fail" }.into();
            outcome.as_ref().err().into_iter().for_each(|error| result["error"] = error.reason().into());
            result["input_data"] = input;
            result["output_data"] = outcome.is_ok().then(|| subject(exchange)).into();
            let result = exchange.hold(result)?;
            exchange.results.get_or_insert_default().push(result);
        }
        outcome.or_else(|error| match error.kind() {
            ErrorKind::CircuitBreaking | ErrorKind::TaskCancelled => Err(error),
            _ if self.ignores_failure => Ok(()),
            _ => Err(error),
        })
    }
}

/// The key under which `oversample` leaves the size that was asked for.
fn original_size_key(config: &Config) -> Result<String> {
    Ok(config.optional_string("context_prefix")?.map_or("original_size".into(), |prefix| prefix + ".original_size"))
}
