//! Scrolling through the documents of a job, in this cluster or on a remote host.

use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use shoal_model::{Error, ErrorKind, Result};

use super::job::Job;
use super::plan::Kind;
use crate::http::{Charge, Method, Params};

/// A page is held as hits and as a bulk's lines.
const COPIES_OF_A_PAGE: usize = 2;
const SCROLL: &str = "/_search/scroll";

#[derive(Deserialize)]
pub(super) struct Hit {
    #[serde(rename = "_index")]
    pub index: String,
    #[serde(rename = "_id")]
    pub id: String,
    #[serde(rename = "_routing")]
    pub routing: Option<String>,
    #[serde(rename = "_version")]
    pub version: Option<i64>,
    #[serde(rename = "_seq_no")]
    pub seq_no: Option<u64>,
    #[serde(rename = "_primary_term")]
    pub term: Option<u64>,
    #[serde(rename = "_source")]
    pub source: Option<Box<RawValue>>,
}

pub(super) struct Page {
    pub total: u64,
    pub hits: Vec<Hit>,
    pub held: Charge,
    pub failures: Vec<Value>,
    pub timed_out: bool,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(rename = "_scroll_id")]
    scroll_id: Option<String>,
    #[serde(default)]
    timed_out: bool,
    #[serde(default, rename = "_shards")]
    shards: Value,
    hits: Hits,
}

#[derive(Deserialize)]
struct Hits {
    total: Value,
    hits: Vec<Hit>,
}

pub(super) struct Scroll<'a> {
    job: &'a Job,
    slice: u32,
    id: Option<String>,
}

impl<'a> Scroll<'a> {
    pub fn new(job: &'a Job, slice: u32) -> Self {
        Self { job, slice, id: None }
    }

    pub async fn open(&mut self, size: u64) -> Result<Page> {
        let (plan, mut body) = (&self.job.plan, Value::Object(self.job.plan.search.clone()));
        body["size"] = size.into();
        body["version"] = (plan.script.is_some() || plan.destination.version_type.is_some()).into();
        if plan.kind != Kind::Reindex {
            body["seq_no_primary_term"] = true.into();
        }
        if plan.kind == Kind::Delete {
            body["_source"] = false.into();
        }
        if body.get("sort").is_none() && !plan.search_params.has("sort") {
            body["sort"] = json!(["_doc"]);
        }
        if self.job.slices > 1 {
            body["slice"] = json!({"id": self.slice, "max": self.job.slices});
        }
        self.read(true, body.to_string()).await
    }

    /// The scroll stays open through a `pause` after this page.
    pub async fn next(&mut self, pause: Duration) -> Result<Page> {
        let id = self.id.as_ref().ok_or_else(|| Error::new(ErrorKind::IllegalState, "the source opened no scroll"))?;
        let (asked, most) = (self.job.plan.keep_alive, self.job.coordinator.state().settings().max_keep_alive);
        let keep_alive = asked.saturating_add(pause).min(most.max(asked));
        self.read(false, json!({"scroll_id": id, "scroll": millis(keep_alive)}).to_string()).await
    }

    /// A scroll that cannot be closed expires.
    pub async fn close(self) {
        let (Job { coordinator, plan, caller, .. }, Some(id)) = (self.job, self.id) else { return };
        let body = json!({"scroll_id": [id]}).to_string();
        drop(match &plan.remote {
            Some(remote) => remote.close_scroll(body, &Charge::new(&coordinator.config.budget)).await,
            None => coordinator.invoke(caller, (Method::DELETE, SCROLL), Params::default(), body).await,
        });
    }

    async fn read(&mut self, is_first: bool, body: String) -> Result<Page> {
        let (job, held) = (self.job, Charge::new(&self.job.coordinator.config.budget));
        let text = self.patiently(|| self.fetch(is_first, body.clone())).await?;
        // The scroll has moved past this page, so it waits for room rather than be asked for again.
        self.patiently(|| async { held.add(text.len() * COPIES_OF_A_PAGE) }).await?;
        let parse = move || {
            serde_json::from_slice::<Answer>(&text).map_err(|error| {
                Error::new(ErrorKind::Status, format!("the source's answer is not that of a search: {error}"))
            })
        };
        let Answer { scroll_id, timed_out, shards, hits } = job.coordinator.compute(held.bytes(), parse).await?;
        self.id = scroll_id.or(self.id.take());
        let mut failures = shards["failures"].as_array().cloned().unwrap_or_default();
        failures.retain(Value::is_object);
        if failures.is_empty() && shards["failed"].as_u64() > Some(0) {
            failures.push(json!({"reason": {"type": "exception", "reason": "some shards of the source failed"}}));
        }
        let total = hits.total.get("value").unwrap_or(&hits.total).as_u64().unwrap_or_default();
        Ok(Page { total, hits: hits.hits, held, failures, timed_out })
    }

    async fn patiently<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Result<T> {
        let mut retries = 0;
        loop {
            match attempt().await {
                Err(error) if error.status() == 429 && self.job.back_off(retries).await? => retries += 1,
                outcome => return outcome,
            }
            self.job.progress.count(self.slice, |counts| counts.search_retries += 1);
        }
    }

    async fn fetch(&self, is_first: bool, body: String) -> Result<Vec<u8>> {
        let Job { coordinator, plan, caller, .. } = self.job;
        let (indices, keep_alive) = (plan.indices.join(","), millis(plan.keep_alive));
        match (&plan.remote, is_first) {
            (None, true) => {
                let mut params = plan.search_params.clone();
                params.set("index", indices);
                params.set("scroll", keep_alive);
                params.set("allow_partial_search_results", "false".into());
                coordinator.invoke(caller, (Method::POST, "/_search"), params, body).await
            }
            (None, false) => coordinator.invoke(caller, (Method::POST, SCROLL), Params::default(), body).await,
            (Some(remote), _) => {
                let (charge, opening) = (Charge::new(&coordinator.config.budget), (&*indices, &*keep_alive));
                remote.search(is_first.then_some(opening), body, &charge).await
            }
        }
    }
}

fn millis(time: Duration) -> String {
    format!("{}ms", time.as_millis().min(i64::MAX as u128))
}
