//! One `_update` with an `upsert`, on an index that has pipelines.
//!
//! The upsert is prepared only once the document is known to be missing, so its failure cannot stop an update. With
//! `scripted_upsert`, the pipelines get what the script has made.

use std::sync::Arc;

use bytes::Bytes;
use shoal_model::{Error, Result, Script, chance};
use shoal_rpc::documents::{Action, Update};
use shoal_script::{Context, Scripts, Value};

use super::batch::Batch;
use super::ingest::plan;
use super::report::Report;
use super::send::{WriteOptions, execute};
use crate::Coordinator;
use crate::http::Charge;

/// Unless the upsert is the update's `doc`, which the pipelines change either way.
fn with_own_upsert(batch: &mut Batch) -> Option<&mut Update> {
    let Ok(Action::Update(update)) = &mut batch.operations.first_mut()?.action else { return None };
    (update.upsert.as_ref()?.as_ptr() != update.doc.as_ptr()).then_some(update)
}

pub(super) async fn execute_one(
    coordinator: &Arc<Coordinator>,
    mut batch: Batch,
    options: WriteOptions,
    charge: &Charge,
) -> Result<Report> {
    if with_own_upsert(&mut batch).is_none() || plan(&coordinator.state(), &batch).is_none() {
        return execute(coordinator, batch, options, charge).await;
    }
    let mut plain = batch.clone();
    with_own_upsert(&mut plain).into_iter().for_each(|update| (update.upsert, update.scripted_upsert) = (None, false));
    let report = execute(coordinator, plain, options, charge).await?;
    if !report.lacks_a_document() {
        return Ok(report);
    }
    if let Some(update) = with_own_upsert(&mut batch).filter(|update| update.scripted_upsert)
        && let (Some(script), Some(upsert)) = (update.script.clone(), update.upsert.clone())
    {
        let (state, budget) = (coordinator.state(), coordinator.config.budget.clone());
        let run = move |cancel| scripted(&Scripts::new(state, budget, cancel), &script, &upsert);
        (update.upsert, update.scripted_upsert) = (coordinator.pipelines.run(Default::default(), run).await?, false);
        charge.add(update.upsert.as_ref().map_or(0, Bytes::len))?;
        batch.operations[0].is_dropped = update.upsert.is_none();
    }
    execute(coordinator, batch, options, charge).await
}

/// `None` if the script declines to create the document.
fn scripted(scripts: &Scripts, script: &Script, upsert: &[u8]) -> Result<Option<Bytes>> {
    let ctx = Value::new_map();
    ctx.put("op", "create".into());
    ctx.put("_source", Value::parse_json(upsert)?);
    ctx.put("_now", chance::wall_clock_millis().into());
    let run = || {
        let mut runner = scripts.compile(script, Context::Update)?.runner()?;
        runner.set("ctx", ctx.clone());
        runner.run()
    };
    run().map_err(|cause| match cause.status() {
        429 => cause,
        _ => Error::illegal_argument("failed to execute script").caused_by(cause),
    })?;
    if ctx.get("op").unwrap_or_default().as_str() != Some("create") {
        return Ok(None);
    }
    let mut source = Vec::new();
    ctx.get("_source").unwrap_or_default().write_json(&mut source)?;
    Ok(Some(source.into()))
}
