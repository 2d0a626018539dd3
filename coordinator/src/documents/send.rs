//! Carrying out a batch: run pipelines, create what is missing, route, deliver, and report.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use shoal_model::settings::ActiveShards;
use shoal_model::{Error, Result};
use shoal_rpc::documents::Refresh;
use shoal_rpc::master::Task;

use super::authorize::{authorize_creation, authorize_writes};
use super::batch::{Batch, Name};
use super::heirs::deliver;
use super::ingest::{ingest, plan};
use super::report::Report;
use super::route::{Destination, route};
use crate::Coordinator;
use crate::http::{Charge, Params};
use crate::metrics::METRICS;
use crate::resolve::{date_math, is_date_math};
use crate::security::permit::Permit;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// The master commits the creations that are waiting together.
const CREATIONS_AT_ONCE: usize = 256;
/// Routing a write costs about as much as compressing this many bytes.
const ROUTING_COST: usize = 32;
/// The same for finding the pipelines of a name, which may take composing its templates.
const PLANNING_COST: usize = 1024;

#[derive(Clone, Copy)]
pub(super) struct WriteOptions {
    pub refresh: Refresh,
    pub timeout: Duration,
    pub active_shards: Option<ActiveShards>,
}

impl WriteOptions {
    pub fn from_params(params: &Params) -> Result<Self> {
        let refresh = match params.get("refresh") {
            None | Some("false") => Refresh::No,
            Some("" | "true") => Refresh::Now,
            Some("wait_for") => Refresh::WaitFor,
            Some(other) => return Err(Error::illegal_argument(format!("Unknown value for refresh: [{other}]."))),
        };
        Ok(Self {
            refresh,
            timeout: params.time("timeout")?.unwrap_or(DEFAULT_TIMEOUT),
            active_shards: match (params.get("wait_for_active_shards"), params.get("consistency")) {
                (Some(_), Some(_)) => {
                    return Err(Error::illegal_argument("give [wait_for_active_shards] or [consistency], not both"));
                }
                (count, None) => count.map(str::parse).transpose()?,
                (None, Some(level)) => ActiveShards::of_consistency(level)?,
            },
        })
    }
}

pub(super) async fn execute(
    coordinator: &Arc<Coordinator>,
    batch: Batch,
    options: WriteOptions,
    charge: &Charge,
) -> Result<Report> {
    coordinator.admit_write(options.timeout).await?;
    let permit = Permit::current()?;
    let batch = authorized(coordinator, &permit, batch).await?;
    let (state, cost) = (coordinator.state(), batch.names.len() * PLANNING_COST);
    let (pipelines, batch) = coordinator.compute(cost, move || Ok((plan(&state, &batch), batch))).await?;
    let (Batch { mut names, operations, missing_ids }, ingest_took) = match pipelines {
        Some(pipelines) => {
            let started = Instant::now();
            let batch = ingest(coordinator, batch, pipelines, charge).await?;
            (authorized(coordinator, &permit, batch).await?, Some(started.elapsed()))
        }
        None => (batch, None),
    };
    // Once, so that the index which is created is the one that is written to. A fault shows when it is resolved.
    for name in names.iter_mut().filter(|name| is_date_math(&name.text)) {
        name.text = date_math(&name.text).map_or_else(|_| name.text.clone(), Arc::from);
    }
    let refusals = create_missing(coordinator, &permit, &names).await;
    let (shared, cost) = (coordinator.clone(), operations.len() * ROUTING_COST);
    let sort = move || {
        let state = shared.state();
        let resolve = |(name, refusal)| Destination::resolve(&state, name, refusal);
        let destinations: Vec<Destination> = names.into_iter().zip(refusals).map(resolve).collect();
        let (tickets, parcels) = route(&destinations, operations, shared.ids.take(missing_ids)?);
        Ok((destinations, tickets, parcels))
    };
    let (destinations, tickets, parcels) = coordinator.compute(cost, sort).await?;
    let mut report = Report::new(destinations, tickets, deliver(coordinator, &parcels, options).await);
    report.ingest_took = ingest_took;
    METRICS.writes_done.inc_by(report.successes() as u64);
    METRICS.writes_failed.inc_by(report.failures() as u64);
    Ok(report)
}

async fn authorized(coordinator: &Coordinator, permit: &Permit, mut batch: Batch) -> Result<Batch> {
    if permit.is_unlimited() {
        return Ok(batch);
    }
    let (permit, state, cost) = (permit.clone(), coordinator.state(), batch.operations.len() * ROUTING_COST);
    let check = move || {
        authorize_writes(&permit, &state, &mut batch);
        Ok(batch)
    };
    coordinator.compute(cost, check).await
}

/// For each name, why it could not be created, if that was called for.
async fn create_missing(coordinator: &Coordinator, permit: &Permit, names: &[Name]) -> Vec<Option<Error>> {
    let state = coordinator.state();
    let is_missing = |name: &Name| name.creates && !state.has_name(&name.text) && !is_date_math(&name.text);
    let missing: Vec<usize> = (0..names.len()).filter(|place| is_missing(&names[*place])).collect();
    let mut refusals = vec![None; names.len()];
    if !missing.is_empty() {
        let creations = stream::iter(missing)
            .map(|place| async move { (place, create(coordinator, permit, &names[place].text).await) });
        let mut creations = creations.buffer_unordered(CREATIONS_AT_ONCE);
        while let Some((place, outcome)) = creations.next().await {
            refusals[place] = outcome.err();
        }
    }
    refusals
}

async fn create(coordinator: &Coordinator, permit: &Permit, name: &str) -> Result<()> {
    authorize_creation(permit, name)?;
    shoal_model::validate_index_name(name)?;
    coordinator.submit(Task::AutoCreate { name: name.to_owned() }).await.map(drop)
}
