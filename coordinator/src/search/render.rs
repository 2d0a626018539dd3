//! The bodies of search and count responses, written straight to bytes.

use std::time::Instant;

use serde_json::{Value, json};
use shoal_model::Result;
use shoal_resources::Cancel;
use shoal_script::Scripts;
use shoal_source::write_string;

use super::gather::Answer;
use crate::Coordinator;
use crate::http::{Charge, Params};
use crate::security::permit::Permit;

/// Room for everything but hits, aggregations and failures.
const ENVELOPE_BYTES: usize = 320;

/// The parameters that change how an answer is spelled.
#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    pub total_as_int: bool,
    typed_keys: bool,
}

impl Style {
    pub const PARAMS: &[&str] = &["rest_total_hits_as_int", "typed_keys"];

    pub fn of(params: &Params) -> Result<Self> {
        Ok(Self {
            total_as_int: params.flag("rest_total_hits_as_int", false)?,
            typed_keys: params.flag("typed_keys", false)?,
        })
    }
}

pub(super) async fn search(
    coordinator: &Coordinator,
    answer: Answer,
    style: Style,
    started: Instant,
    charge: &Charge,
) -> Result<Vec<u8>> {
    let capacity = ENVELOPE_BYTES + answer.results.page.bytes();
    let aggregated = answer.results.aggregations.as_ref().map_or(0, shoal_reduce::aggs::Partials::weight);
    // A scroll has moved past this page, which its nodes found room for. Refusing it now would lose its hits.
    let is_scroll = answer.is_scroll;
    let hold = |bytes| charge.add(bytes).or_else(|refusal| if is_scroll { Ok(()) } else { Err(refusal) });
    hold(capacity)?;
    let cancel = Cancel::new();
    let _until_answered = cancel.on_drop();
    let scripts = Scripts::new(answer.shards.state.clone(), coordinator.config.budget.clone(), cancel);
    // Hits are only copied, which is quicker than changing threads.
    let body =
        coordinator.compute(aggregated, move || write_search(answer, style, started, capacity, &scripts)).await?;
    hold(body.len().saturating_sub(capacity))?;
    Ok(body)
}

fn write_search(answer: Answer, style: Style, started: Instant, capacity: usize, scripts: &Scripts) -> Result<Vec<u8>> {
    let mut body = Body(Vec::with_capacity(capacity));
    body.raw("{");
    if let Some(id) = &answer.scroll_id {
        body.raw("\"_scroll_id\":").text(&Permit::current()?.seal(id.clone())).raw(",");
    }
    if let Some(point) = &answer.source.point {
        body.raw("\"pit_id\":").text(&point.id).raw(",");
    }
    body.raw("\"took\":").number(started.elapsed().as_millis() as u64);
    body.raw(",\"timed_out\":").boolean(answer.results.summary.timed_out).raw(",").terminated_early(&answer);
    if answer.shows_reduce_phases {
        // Results are reduced two at a time, which is within any `batched_reduce_size`.
        let reduced = answer.shards.total - answer.shards.failed - answer.skipped();
        body.raw("\"num_reduce_phases\":").number(reduced.saturating_sub(1).max(1)).raw(",");
    }
    body.shards(&answer).raw(",");
    write_hits(&answer, style, &mut body.0);
    let Answer { source, shards, results, is_scroll, .. } = answer;
    let is_later_page = is_scroll && results.aggregations.is_none();
    if let Some(aggregations) = source.aggregations.as_ref().filter(|_| shards.total > 0 && !is_later_page) {
        body.raw(",\"aggregations\":");
        let max_buckets = shards.state.settings().max_buckets;
        shoal_reduce::aggs::render(
            results.aggregations,
            aggregations,
            style.typed_keys,
            max_buckets,
            scripts,
            &mut body.0,
        )?;
    }
    if !results.suggestions.0.is_empty() {
        results.suggestions.write(style.typed_keys, &mut body.raw(",\"suggest\":").0);
    }
    if source.profile {
        let mut profiles: Vec<Value> = results.profiles.into_values().map(Value::Object).collect();
        profiles.sort_by(|a, b| a["id"].as_str().cmp(&b["id"].as_str()));
        body.raw(",\"profile\":").raw(&json!({"shards": profiles}).to_string());
    }
    body.raw("}");
    Ok(body.0)
}

/// Writes `"hits":{...}`.
pub(super) fn write_hits(answer: &Answer, style: Style, out: &mut Vec<u8>) {
    let mut summary = answer.results.summary;
    summary.max_score = summary.max_score.or((answer.shards.total == 0).then_some(0.0));
    summary.open_hits(answer.source.track_total, style.total_as_int, out);
    for (place, hit) in answer.results.page.hits().enumerate() {
        out.extend_from_slice(if place == 0 { b"" } else { b"," });
        out.extend_from_slice(hit);
    }
    out.extend_from_slice(b"]}");
}

pub(super) fn count(answer: &Answer) -> Vec<u8> {
    let mut body = Body(Vec::with_capacity(ENVELOPE_BYTES));
    body.raw("{").terminated_early(answer).raw("\"count\":").number(answer.results.summary.total).raw(",");
    body.shards(answer).raw("}");
    body.0
}

impl Answer {
    /// One shard is searched even if none can match, as it gives an empty answer its shape.
    fn skipped(&self) -> usize {
        self.results.summary.skipped.min(self.shards.total.saturating_sub(self.shards.failed + 1))
    }
}

struct Body(Vec<u8>);

impl Body {
    fn raw(&mut self, json: &str) -> &mut Self {
        self.0.extend_from_slice(json.as_bytes());
        self
    }

    fn text(&mut self, text: &str) -> &mut Self {
        write_string(&mut self.0, text);
        self
    }

    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.raw(itoa::Buffer::new().format(number))
    }

    fn boolean(&mut self, flag: bool) -> &mut Self {
        self.raw(if flag { "true" } else { "false" })
    }

    fn terminated_early(&mut self, answer: &Answer) -> &mut Self {
        if answer.source.terminate_after.is_some() {
            self.raw("\"terminated_early\":").boolean(answer.results.summary.terminated_early).raw(",");
        }
        self
    }

    fn shards(&mut self, answer: &Answer) -> &mut Self {
        let shards = &answer.shards;
        self.raw("\"_shards\":{\"total\":").number(shards.total);
        self.raw(",\"successful\":").number(shards.total.saturating_sub(shards.failed));
        self.raw(",\"skipped\":").number(answer.skipped()).raw(",\"failed\":").number(shards.failed);
        if shards.failed > 0 {
            self.raw(",\"failures\":").raw(&shards.grouped_failures().to_string());
        }
        self.raw("}")
    }
}
