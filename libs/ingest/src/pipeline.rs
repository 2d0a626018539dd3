//! From a pipeline's definition to its steps.

use std::sync::Arc;

use serde_json::{Value as Json, json};
use shoal_model::{Error, ErrorKind, RecordKind, Result, Script};
use shoal_script::{Context, Scripts};

use crate::Stored;
use crate::config::{self, Compiler, Config};
use crate::counters::{self, Counters};
use crate::processors::{self, Input, Processor};
use crate::template::Text;

/// The processors that the session runs itself.
const CONTROLS: [&str; 4] = ["drop", "foreach", "pipeline", "script"];

pub struct Pipeline {
    pub(crate) id: Arc<str>,
    pub(crate) steps: Vec<Step>,
    pub(crate) on_failure: Vec<Step>,
    pub(crate) counters: Counters,
}

pub(crate) struct Step {
    pub label: Arc<Label>,
    pub condition: Option<Script>,
    pub action: Action,
    pub ignores_failure: bool,
    pub on_failure: Vec<Step>,
    pub counters: Counters,
}

pub struct Label {
    pub kind: String,
    pub tag: Option<String>,
    pub description: Option<String>,
}

pub(crate) enum Action {
    Process(Processor),
    Script(Script),
    Drop,
    Foreach(Input, Box<Step>),
    Pipeline(Text),
}

/// In the order of their names.
pub fn processor_types() -> Vec<&'static str> {
    let mut types: Vec<_> = processors::ALL.iter().map(|(kind, _)| *kind).chain(CONTROLS).collect();
    types.sort_unstable();
    types
}

impl Stored for Pipeline {
    const KIND: RecordKind = RecordKind("pipeline");

    fn compile(id: &str, definition: &Json, scripts: Option<&Scripts>) -> Result<Self> {
        let (config, compiler) = (Config::of_pipeline(definition)?, Compiler::new(scripts));
        let main = steps(config.list("processors")?, &compiler)?;
        let on_failure = config.optional_list("on_failure")?.map(|list| steps(list, &compiler)).transpose()?;
        // Beats and other Elastic tools describe their pipelines here.
        config.optional_map("_meta")?;
        config.finish(format_args!("pipeline [{id}]"))?;
        if on_failure.as_ref().is_some_and(Vec::is_empty) {
            let reason = format!("pipeline [{id}] cannot have an empty on_failure option defined");
            return Err(Error::new(ErrorKind::Parse, reason));
        }
        Ok(Self {
            id: id.into(),
            steps: main,
            on_failure: on_failure.unwrap_or_default(),
            counters: Counters::default(),
        })
    }

    fn stats(definition: &Json, compiled: Option<&Self>) -> Json {
        let mut stats = counters::or_zeros(compiled.map(|pipeline| &pipeline.counters));
        let steps = compiled.into_iter().flat_map(|pipeline| &pipeline.steps);
        stats["processors"] = counters::of_processors(&definition["processors"], steps.map(|step| &step.counters));
        stats
    }
}

fn steps(list: &[Json], compiler: &Compiler) -> Result<Vec<Step>> {
    config::processors(list)?.into_iter().map(|(kind, options)| Step::compile(kind, options, compiler)).collect()
}

impl Step {
    fn compile(kind: &str, options: &Json, compiler: &Compiler) -> Result<Self> {
        if kind == "script" && options.is_string() {
            return Self::compile(kind, &json!({ "source": options }), compiler);
        }
        compiler.count_processor()?;
        let config = Config::of_processor(kind, options)?;
        Self::read(kind, &config, compiler).map_err(|error| config.locate(error))
    }

    fn read(kind: &str, config: &Config, compiler: &Compiler) -> Result<Self> {
        let (tag, description) = (config.optional_string("tag")?, config.optional_string("description")?);
        let condition = config.optional("if").map(|json| compiler.script(json, Context::ProcessorConditional));
        let ignores_failure = config.flag("ignore_failure", false)?;
        let on_failure = match config.optional_list("on_failure")? {
            Some([]) => return Err(config.refuse("on_failure", "processors list cannot be empty")),
            list => steps(list.unwrap_or_default(), compiler)?,
        };
        let action = Action::read(kind, config, compiler)?;
        config.finish(format_args!("processor [{kind}]"))?;
        Ok(Self {
            label: Arc::new(Label { kind: kind.to_owned(), tag, description }),
            condition: condition.transpose()?,
            action,
            ignores_failure,
            on_failure,
            counters: Counters::default(),
        })
    }
}

impl Action {
    fn read(kind: &str, config: &Config, compiler: &Compiler) -> Result<Self> {
        Ok(match kind {
            "drop" => Self::Drop,
            "pipeline" => Self::Pipeline(config.template("name")?),
            "script" => Self::Script(config.script(compiler, Context::Ingest)?),
            "foreach" => match Vec::from_iter(config.map("processor")?)[..] {
                [(kind, options)] => {
                    Self::Foreach(Input::read(config)?, Step::compile(kind, options, compiler)?.into())
                }
                _ => return Err(config.refuse("processor", "Must specify exactly one processor type")),
            },
            "geoip" => return Err(Error::unsupported("the processor [geoip]")),
            _ => match processors::ALL.iter().find(|(name, _)| *name == kind) {
                Some((_, build)) => Self::Process(build(config, compiler)?),
                None => {
                    return Err(Error::new(ErrorKind::Parse, format!("No processor type exists with name [{kind}]")));
                }
            },
        })
    }
}
