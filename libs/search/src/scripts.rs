//! Scripts, as queries and sorts run them.

use std::fmt;

use shoal_docscript::DocScript;
use shoal_mapping::Mapping;
use shoal_model::{Result, Script};
pub use shoal_script::Context as Purpose;
use shoal_script::{Compiled, Scripts, Value};
use shoal_segment::{DocId, Segment};

use crate::ShardContext;

pub struct Program<'a> {
    compiled: Compiled,
    written: serde_json::Value,
    mapping: &'a Mapping,
    index: &'a str,
}

impl<'a> Program<'a> {
    pub fn compile(script: &Script, purpose: Purpose, context: &ShardContext<'a>) -> Result<Self> {
        let compiled = context
            .scripts
            .map_or_else(|| Scripts::default().compile(script, purpose), |all| all.compile(script, purpose))?;
        Ok(Self { compiled, written: script.to_json(), mapping: context.mapping, index: &context.index.name })
    }

    pub fn needs_score(&self) -> bool {
        self.compiled.needs_score()
    }

    fn open<'s>(&'s self, segment: &'s Segment) -> Result<DocScript<'s>> {
        DocScript::open(&self.compiled, self.mapping, self.index, segment)
    }

    pub fn test<'s>(&'s self, segment: &'s Segment) -> Result<impl FnMut(DocId) -> Result<bool> + 's> {
        self.open(segment).map(|mut script| move |doc| script.matches(doc))
    }

    pub fn number<'s>(&'s self, segment: &'s Segment) -> Result<impl FnMut(DocId, f32) -> Result<f64> + 's> {
        self.open(segment).map(|mut script| move |doc, score| script.number(doc, score))
    }

    pub fn text<'s>(&'s self, segment: &'s Segment) -> Result<impl FnMut(DocId, f32) -> Result<String> + 's> {
        self.open(segment).map(|mut script| move |doc, score| script.run(doc, score)?.to_text())
    }

    /// Takes an interval's start, end and gaps.
    pub fn interval_test(&self) -> Result<impl FnMut(i64, i64, i64) -> Result<bool> + '_> {
        let (mut runner, interval) = (self.compiled.runner()?, Value::new_map());
        runner.set("interval", Value::record(interval.clone()));
        Ok(move |start: i64, end: i64, gaps: i64| {
            [("start", start), ("end", end), ("gaps", gaps)]
                .into_iter()
                .for_each(|(key, number)| interval.put(key, Value::from(number as i32)));
            Ok(runner.run()?.as_bool() == Some(true))
        })
    }
}

impl fmt::Display for Program<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written.fmt(f)
    }
}
