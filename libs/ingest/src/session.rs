//! Runs pipelines on documents, one after another on one thread.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value as Json;
use shoal_dsl::json::weight;
use shoal_model::{ClusterState, Error, ErrorKind, Result, Script, ScriptOrigin};
use shoal_resources::{Budget, Cancel, Reservation};
use shoal_script::{Compiled, Context, Runner, Scripts, Value, held_bytes};

use crate::pipeline::{Action, Label, Step};
use crate::processors::{Input, as_list};
use crate::{Catalog, Document, Pipeline};

/// For one document, since loops and pipelines that call others multiply.
const MAX_STEPS: usize = 1_000_000;
/// Of pipelines, loops and failure handlers within each other.
const MAX_DEPTH: usize = 100;
const RESERVATION_STEP: usize = 64 << 10;
/// What a tree of JSON takes for each byte of its text.
const TREE_BYTES: usize = 8;
const FAILURE_FIELDS: [&str; 4] =
    ["on_failure_message", "on_failure_processor_type", "on_failure_processor_tag", "on_failure_pipeline"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Kept,
    Dropped,
}

/// What one processor did in a verbose simulation.
pub struct Trace {
    pub label: Arc<Label>,
    /// Its source or id, if there is one. Whether it held follows from the status.
    pub condition: Option<String>,
    pub status: TraceStatus,
    pub document: Option<Json>,
}

pub enum TraceStatus {
    Success,
    Skipped,
    Dropped,
    Error(Error),
    ErrorIgnored(Error),
}

struct Failure {
    error: Error,
    cause: Cause,
    /// The processor that failed, and its pipeline.
    place: Option<(Arc<Label>, Option<Arc<str>>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Processor,
    Cycle,
    /// No handler may catch this: a limit is reached, or the node has no room.
    Fatal,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let is_fatal = matches!(error.kind(), ErrorKind::CircuitBreaking | ErrorKind::TaskCancelled);
        Self { error, cause: if is_fatal { Cause::Fatal } else { Cause::Processor }, place: None }
    }
}

fn fatal(error: Error) -> Failure {
    Failure { error, cause: Cause::Fatal, place: None }
}

type Flow = Result<Ending, Failure>;

pub struct Session<'a> {
    catalog: &'a Catalog<Pipeline>,
    state: Arc<ClusterState>,
    scripts: Scripts,
    reservation: Reservation,
    /// The bytes of simulated documents that were handed out.
    shown_bytes: usize,
    pipelines: HashMap<Box<str>, Arc<Pipeline>>,
    /// By the script's address, which stays while the session holds its pipeline.
    compiled: HashMap<*const Script, Compiled>,
    simulated: Option<Arc<Pipeline>>,
    running: Vec<Arc<str>>,
    steps: usize,
    depth: usize,
    traces: Option<Vec<Trace>>,
}

impl<'a> Session<'a> {
    pub fn new(
        catalog: &'a Catalog<Pipeline>,
        state: Arc<ClusterState>,
        budget: &Budget,
        cancel: Cancel,
    ) -> Result<Self> {
        Ok(Self {
            catalog,
            scripts: Scripts::new(state.clone(), budget.clone(), cancel),
            state,
            reservation: budget.try_reserve(0, "ingest")?,
            shown_bytes: 0,
            pipelines: HashMap::default(),
            compiled: HashMap::default(),
            simulated: None,
            running: Vec::new(),
            steps: 0,
            depth: 0,
            traces: None,
        })
    }

    /// Runs a stored pipeline.
    pub fn run(&mut self, id: &str, document: &Document) -> Result<Ending> {
        let missing = || Error::illegal_argument(format!("pipeline with id [{id}] does not exist"));
        let pipeline = self.stored(id)?.ok_or_else(missing)?;
        self.steps = 0;
        self.enter(&pipeline, document).map_err(|failure| failure.error)
    }

    /// The document as the pipeline leaves it, unless it is dropped.
    pub fn simulate(&mut self, pipeline: &Arc<Pipeline>, document: &Document) -> Result<Option<Json>> {
        self.begin_simulation(pipeline);
        match self.body(pipeline, document).map_err(|failure| failure.error)? {
            Ending::Kept => self.show(document).map(Some),
            Ending::Dropped => Ok(None),
        }
    }

    /// What each processor does.
    pub fn trace(&mut self, pipeline: &Arc<Pipeline>, document: &Document) -> Result<Vec<Trace>> {
        self.begin_simulation(pipeline);
        self.traces = Some(Vec::new());
        let ending = self.enter(pipeline, document);
        let traces = self.traces.take().unwrap_or_default();
        match ending {
            Err(Failure { error, cause: Cause::Fatal, .. }) => Err(error),
            _ => Ok(traces),
        }
    }

    fn begin_simulation(&mut self, pipeline: &Arc<Pipeline>) {
        self.steps = 0;
        if self.simulated.replace(pipeline.clone()).is_some_and(|last| !Arc::ptr_eq(&last, pipeline)) {
            self.compiled.clear();
        }
    }

    fn stored(&mut self, id: &str) -> Result<Option<Arc<Pipeline>>> {
        if let Some(pipeline) = self.pipelines.get(id) {
            return Ok(Some(pipeline.clone()));
        }
        let found = self.catalog.get(&self.state, id)?;
        self.pipelines.extend(found.clone().map(|pipeline| (id.into(), pipeline)));
        Ok(found)
    }

    fn enter(&mut self, pipeline: &Pipeline, document: &Document) -> Flow {
        if self.running.contains(&pipeline.id) {
            let error = Error::new(ErrorKind::IllegalState, format!("Cycle detected for pipeline: {}", pipeline.id));
            return Err(Failure { error, cause: Cause::Cycle, place: None });
        }
        self.running.push(pipeline.id.clone());
        let ending = with_field(document, "pipeline", (*pipeline.id).into(), || self.body(pipeline, document));
        self.running.pop();
        ending
    }

    fn body(&mut self, pipeline: &Pipeline, document: &Document) -> Flow {
        pipeline.counters.measure(|| {
            self.sequence(&pipeline.steps, document)
                .or_else(|failure| self.handle(failure, &pipeline.on_failure, document))
        })
    }

    fn sequence(&mut self, steps: &[Step], document: &Document) -> Flow {
        let mut endings = steps.iter().map(|step| self.step(step, document));
        endings.find(|ending| !matches!(ending, Ok(Ending::Kept))).unwrap_or(Ok(Ending::Kept))
    }

    fn handle(&mut self, failure: Failure, handlers: &[Step], document: &Document) -> Flow {
        if handlers.is_empty() || failure.cause == Cause::Fatal {
            return Err(failure);
        }
        let root_cause = std::iter::successors(Some(&failure.error), |error| error.cause()).last();
        let (label, pipeline) = failure.place.unzip();
        let values = [
            root_cause.map(Error::reason),
            label.as_ref().map(|label| label.kind.as_str()),
            label.as_ref().and_then(|label| label.tag.as_deref()),
            pipeline.as_ref().and_then(Option::as_deref),
        ];
        for (name, value) in FAILURE_FIELDS.into_iter().zip(values) {
            document.ingest.put(name, value.map(Value::from).unwrap_or_default());
        }
        let ending = self.sequence(handlers, document);
        FAILURE_FIELDS.into_iter().for_each(|name| drop(document.ingest.remove_member(name)));
        ending
    }

    fn step(&mut self, step: &Step, document: &Document) -> Flow {
        self.steps += 1;
        self.check(document).map_err(fatal)?;
        self.depth += 1;
        let ending = self.step_if_wanted(step, document);
        self.depth -= 1;
        ending.map_err(|failure| self.placed(failure, step))
    }

    fn placed(&self, mut failure: Failure, step: &Step) -> Failure {
        failure.place.get_or_insert_with(|| (step.label.clone(), self.running.last().cloned()));
        failure
    }

    /// As in OpenSearch, a processor's own handlers do not catch the failure of its condition.
    fn step_if_wanted(&mut self, step: &Step, document: &Document) -> Flow {
        if let Some(condition) = &step.condition {
            match self.runner(condition, Context::ProcessorConditional, document).and_then(|mut it| it.run_read_only())
            {
                Ok(holds) if holds.as_bool() == Some(true) => {}
                Ok(_) => return self.note(step, TraceStatus::Skipped, None).map(|()| Ending::Kept),
                Err(error) if self.traces.is_some() => return Err(fatal(error)),
                Err(error) => return Err(error.into()),
            }
        }
        step.counters.measure(|| {
            let traced = self.traces.as_ref().map(Vec::len);
            let ending = self.act(step, document);
            if let Some(traced) = traced {
                self.note_ending(step, &ending, traced, document)?;
            }
            match ending {
                Err(failure) if step.ignores_failure && failure.cause != Cause::Fatal => Ok(Ending::Kept),
                Err(failure) => self.handle(self.placed(failure, step), &step.on_failure, document),
                ending => ending,
            }
        })
    }

    fn act(&mut self, step: &Step, document: &Document) -> Flow {
        match &step.action {
            Action::Process(processor) => processor(document)?,
            Action::Script(script) => drop(self.runner(script, Context::Ingest, document)?.run()?),
            Action::Drop => return Ok(Ending::Dropped),
            Action::Foreach(input, inner) => {
                let traces = self.traces.take();
                let ending = self.for_each(input, inner, document);
                self.traces = traces;
                return ending.map_err(|failure| Failure { place: None, ..failure });
            }
            Action::Pipeline(name) => {
                let id = name.render(document)?;
                let Some(pipeline) = self.stored(&id)? else {
                    let reason = format!("Pipeline processor configured for non-existent pipeline [{id}]");
                    return Err(match self.traces {
                        Some(_) => fatal(Error::illegal_argument(reason)),
                        None => Error::new(ErrorKind::IllegalState, reason).into(),
                    });
                };
                self.note(step, TraceStatus::Success, None)?;
                return self.enter(&pipeline, document);
            }
        }
        Ok(Ending::Kept)
    }

    fn for_each(&mut self, input: &Input, step: &Step, document: &Document) -> Flow {
        let Some(list) = input.value(document, "cannot loop over its elements.")? else { return Ok(Ending::Kept) };
        let mut items = as_list(&input.field, &list)?;
        for item in &mut items {
            let ending = with_field(document, "_value", std::mem::take(item), || {
                let ending = self.step(step, document);
                *item = document.ingest.get("_value").unwrap_or_default();
                ending
            });
            if ending? == Ending::Dropped {
                return Ok(Ending::Dropped);
            }
        }
        document.set(&input.field, Value::list(items))?;
        Ok(Ending::Kept)
    }

    /// A new one for each run, so that what a script does to its `params` reaches no other document.
    fn runner(&mut self, script: &Script, context: Context, document: &Document) -> Result<Runner> {
        let mut runner = match self.compiled.entry(script) {
            std::collections::hash_map::Entry::Occupied(known) => known.get().runner(),
            std::collections::hash_map::Entry::Vacant(new) => {
                new.insert(self.scripts.compile(script, context)?).runner()
            }
        }?;
        runner.set("ctx", document.root.clone());
        Ok(runner)
    }

    fn check(&mut self, document: &Document) -> Result<()> {
        if self.steps > MAX_STEPS {
            return Err(Error::illegal_argument(format!("a document may pass at most [{MAX_STEPS}] processors")));
        }
        if self.depth >= MAX_DEPTH {
            return Err(Error::illegal_argument(format!("processors may nest at most [{MAX_DEPTH}] deep")));
        }
        document.allowance.check(0)?;
        match (held_bytes() + self.shown_bytes).checked_sub(self.reservation.bytes()) {
            Some(more) => self.reservation.grow(more + RESERVATION_STEP),
            None => Ok(()),
        }
    }

    fn show(&mut self, document: &Document) -> Result<Json> {
        let json = document.to_json()?;
        let bytes = TREE_BYTES * weight(&json);
        self.shown_bytes += bytes;
        self.reservation.grow(bytes).map(|()| json)
    }

    /// `traced` is how many traces there were before the step.
    fn note_ending(&mut self, step: &Step, ending: &Flow, traced: usize, document: &Document) -> Result<(), Failure> {
        let Some(traces) = &mut self.traces else { return Ok(()) };
        match ending {
            // A cycle is shown at the processor that led into it.
            Err(Failure { cause: Cause::Cycle, .. }) => traces.truncate(traced),
            // The steps of a pipeline have spoken for it.
            _ if traces.len() > traced => return Ok(()),
            _ => {}
        }
        match ending {
            Ok(Ending::Kept) => self.note(step, TraceStatus::Success, Some(document)),
            Ok(Ending::Dropped) => self.note(step, TraceStatus::Dropped, None),
            Err(it) if step.ignores_failure => {
                self.note(step, TraceStatus::ErrorIgnored(it.error.clone()), Some(document))
            }
            Err(it) => self.note(step, TraceStatus::Error(it.error.clone()), None),
        }
    }

    fn note(&mut self, step: &Step, status: TraceStatus, document: Option<&Document>) -> Result<(), Failure> {
        if self.traces.is_none() {
            return Ok(());
        }
        let document = document.map(|document| self.show(document)).transpose().map_err(fatal)?;
        let condition = step.condition.as_ref().map(|script| match &script.origin {
            ScriptOrigin::Inline(code) => code.source.clone(),
            ScriptOrigin::Stored(id) => id.clone(),
        });
        let Label { tag, description, .. } = &*step.label;
        let texts = [&condition, tag, description].into_iter().flatten().map(String::len).sum::<usize>();
        let error = match &status {
            TraceStatus::Error(error) | TraceStatus::ErrorIgnored(error) => weight(&error.to_json()),
            _ => 0,
        };
        self.shown_bytes += TREE_BYTES * (size_of::<Trace>() + texts + error);
        self.traces.get_or_insert_default().push(Trace { label: step.label.clone(), condition, status, document });
        Ok(())
    }
}

/// Gives `_ingest` a field while `work` runs.
fn with_field<T>(document: &Document, name: &str, value: Value, work: impl FnOnce() -> T) -> T {
    let before = document.ingest.get(name);
    document.ingest.put(name, value);
    let result = work();
    match before {
        Some(before) => document.ingest.put(name, before),
        None => drop(document.ingest.remove_member(name)),
    }
    result
}
