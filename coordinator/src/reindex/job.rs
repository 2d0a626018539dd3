//! One job: checking its plan against the cluster, running its slices, and its answer.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use shoal_model::{ClusterState, Error, Result};
use shoal_script::{Compiled, Context, Scripts};
use tokio::time::Instant;

use super::plan::{Kind, Plan};
use super::progress::Progress;
use super::{parse, worker};
use crate::Coordinator;
use crate::http::{Method, Params, Request, Response};
use crate::resolve::{IndexOptions, date_math, resolve, write_index};
use crate::security::Authority;
use crate::tasks::{Caller, Progress as _, Spec, Task, run_job};

const MAX_AUTOMATIC_SLICES: u32 = 20;
const RETRIES: u32 = 11;
const FIRST_RETRY_AFTER: Duration = Duration::from_millis(500);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(10);

pub(super) struct Job {
    pub coordinator: Arc<Coordinator>,
    pub plan: Plan,
    pub slices: u32,
    pub script: Option<Compiled>,
    pub progress: Arc<Progress>,
    pub task: Arc<Task>,
    pub caller: Caller,
}

/// What a slice has to say besides its counts.
#[derive(Default)]
pub(super) struct Outcome {
    pub failures: Vec<Value>,
    pub timed_out: bool,
    pub written_indices: BTreeSet<String>,
}

pub(super) async fn start(coordinator: Arc<Coordinator>, request: Request, kind: Kind) -> Result<Response> {
    let bytes = request.body.len();
    let (plan, request) = coordinator.compute(bytes, move || Ok((parse::plan(&request, kind)?, request))).await?;
    let state = coordinator.state();
    let destination = date_math(&plan.destination.index)?;
    if kind == Kind::Reindex && !state.has_name(&destination) {
        shoal_compose::check_auto_create(&state, &destination)?;
    }
    let slices = match &plan.remote {
        Some(remote) => coordinator.config.rest.remote_allowlist.check(remote).map(|()| 1)?,
        None => check_indices(&state, &plan)?,
    };
    let (progress, description) = (Arc::new(Progress::new(slices, plan.rate)), plan.describe());
    let spec = Spec::new(kind.action(), move || description.clone());
    let spec = Spec { is_cancellable: true, progress: Some(progress.clone()), ..spec };
    let running = coordinator.tasks.begin_job(spec, &request)?;
    let scripts = Scripts::new(state, coordinator.config.budget.clone(), running.cancel.clone());
    let script = plan.script.as_ref().map(|script| scripts.compile(script, Context::Update)).transpose()?;
    let (task, caller, client_waits) = (running.task(), running.as_caller(), plan.client_waits);
    let job = Arc::new(Job { coordinator: coordinator.clone(), plan, slices, script, progress, task, caller });
    run_job(&coordinator, running, client_waits, job.run()).await
}

/// Returns how many slices to use.
fn check_indices(state: &ClusterState, plan: &Plan) -> Result<u32> {
    let names: Vec<&str> = plan.indices.iter().map(String::as_str).collect();
    let sources = resolve(state, &names, IndexOptions::OPEN.with_params(&plan.search_params)?)?;
    if plan.kind == Kind::Reindex
        && let Ok(target) = write_index(state, &plan.destination.index)
        && sources.iter().any(|source| source.index.id == target.index.id)
    {
        let fault = format!("reindex cannot write into an index its reading from [{}]", target.index.name);
        return Err(Error::validation([fault]));
    }
    let shards = sources.iter().map(|source| source.index.keys.shards).min().unwrap_or(1).min(MAX_AUTOMATIC_SLICES);
    Ok(plan.slices.unwrap_or_else(|| plan.max_docs.map_or(shards, |most| most.min(shards.into()) as u32)))
}

impl Job {
    async fn run(self: Arc<Self>) -> Result<Response> {
        let (started, mut all) = (Instant::now(), Outcome::default());
        for outcome in join_all((0..self.slices).map(|slice| worker::run(&self, slice))).await {
            let Outcome { failures, timed_out, written_indices } = outcome?;
            all.failures.extend(failures);
            all.timed_out |= timed_out;
            all.written_indices.extend(written_indices);
        }
        if self.plan.refreshes && !all.written_indices.is_empty() {
            let indices = Vec::from_iter(all.written_indices).join(",");
            let params = Params::of([("index", indices.as_str()), ("ignore_unavailable", "true")]);
            // As with `refresh` on any write, no more privilege is needed.
            let caller = Caller { authority: Authority::Unlimited, ..self.caller.clone() };
            self.coordinator.invoke(&caller, (Method::POST, "/_refresh"), params, "").await?;
        }
        let mut body = json!({"took": started.elapsed().as_millis() as u64, "timed_out": all.timed_out});
        if let (Some(body), Value::Object(status)) = (body.as_object_mut(), self.progress.status()) {
            body.extend(status.into_iter().filter(|(key, _)| match self.plan.kind {
                Kind::Reindex => true,
                Kind::Update => key != "created",
                Kind::Delete => key != "created" && key != "updated",
            }));
        }
        self.task.cancellation().into_iter().for_each(|reason| body["canceled"] = reason.into());
        let statuses = all.failures.iter().map(|failure| failure["status"].as_u64().unwrap_or(500) as u16);
        let status = statuses.chain(all.timed_out.then_some(408)).max().unwrap_or(200);
        body["failures"] = all.failures.into();
        Ok(Response::json(&body).with_status(status))
    }

    /// Waits before trying again what was answered with a 429. Returns false if it has been tried enough.
    pub async fn back_off(&self, earlier_retries: u32) -> Result<bool> {
        if earlier_retries >= RETRIES {
            return Ok(false);
        }
        let pause = async {
            tokio::time::sleep(LONGEST_RETRY_AFTER.min(FIRST_RETRY_AFTER * (1 << earlier_retries))).await;
            Ok(true)
        };
        self.task.unless_cancelled(pause).await
    }
}
