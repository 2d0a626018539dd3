//! `scripted_metric`, as far as it runs on a shard.

use std::cell::RefCell;

use shoal_dsl::aggs::{Aggregation, ScriptedMetric};
use shoal_model::Result;
use shoal_reduce::aggs::{Partial, json_bytes};
use shoal_script::{Context, Runner, Value};
use shoal_segment::LiveSegment;

use crate::batch::Batch;
use crate::collector::{Boxed, Builder, Collector, Run};
use crate::values::Scripted;

/// What a state takes before a script has put anything in it. The scripts are charged for the rest.
const STATE_BYTES: usize = 256;

pub fn scripted<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &Aggregation,
    metric: &ScriptedMetric,
) -> Result<Boxed<'a>> {
    let runner = |script, context| builder.scripts.compile(script, context)?.runner().map(RefCell::new);
    Ok(Box::new(ScriptedCollector {
        init: metric.init.as_ref().map(|init| runner(init, Context::AggsInit)).transpose()?,
        map: builder.script(aggregation, &metric.map, Context::AggsMap)?,
        combine: runner(&metric.combine, Context::AggsCombine)?,
        states: Vec::new(),
    }))
}

struct ScriptedCollector<'a> {
    init: Option<RefCell<Runner>>,
    map: Scripted<'a>,
    combine: RefCell<Runner>,
    /// By owner, from its first document on.
    states: Vec<Option<Value>>,
}

fn run_on(runner: &RefCell<Runner>, state: &Value) -> Result<Value> {
    let mut runner = runner.borrow_mut();
    runner.set("state", state.clone());
    runner.run()
}

impl ScriptedCollector<'_> {
    fn state(&self, owner: u32, run: &mut Run) -> Result<Value> {
        if let Some(Some(state)) = self.states.get(owner as usize) {
            return Ok(state.clone());
        }
        run.memory.charge(STATE_BYTES)?;
        let state = Value::new_map();
        self.init.iter().try_for_each(|init| run_on(init, &state).map(drop))?;
        Ok(state)
    }
}

impl<'a> Collector<'a> for ScriptedCollector<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, _: &mut Run) -> Result<()> {
        self.map.enter(segment)
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        run.memory.extend_to(&mut self.states, batch.owners.limit(), &None)?;
        self.map.start(batch)?;
        for entry in 0..batch.len() {
            let state = self.state(batch.owner(entry), run)?;
            self.states[batch.owner(entry) as usize].get_or_insert_with(|| state.clone());
            self.map.run(batch, entry, Some(("state", state)))?;
        }
        Ok(())
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        let combined = run_on(&self.combine, &self.state(owner, run)?)?.to_json()?;
        run.memory.charge(json_bytes(&combined))?;
        Ok(Partial::States(vec![combined]))
    }
}
