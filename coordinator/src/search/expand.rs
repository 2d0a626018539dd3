//! The inner hits of collapsed groups. A group may span shards, so each is a search of its own.

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use shoal_dsl::json::Object;
use shoal_model::Result;
use shoal_rpc::search::Fetched;
use shoal_source::write_string;

use super::gather::{Answer, Page};
use super::request::Search;
use super::{read_back, render};
use crate::Coordinator;
use crate::http::Charge;

#[derive(Deserialize)]
struct Head {
    #[serde(default)]
    fields: Object,
    /// Those of the query. A hit has them last.
    inner_hits: Option<IgnoredAny>,
}

pub(super) fn add_inner_hits<'a>(
    coordinator: &'a Coordinator,
    search: &'a Search,
    answer: &'a mut Answer,
    charge: &'a Charge,
) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let Some(collapse) = &search.source.collapse else { return Ok(()) };
        let (field, wanted, page) = (&collapse.field, &collapse.inner_hits, &answer.results.page);
        let heads: Vec<Head> = page.hits().map(read_back).collect::<Result<_>>()?;
        let run = |number: usize| {
            let key = heads[number / wanted.len()].fields.get(field).and_then(|values| values.get(0));
            let group = group_search(search, field, key, wanted[number % wanted.len()].1.clone());
            async move { group?.run(coordinator, charge).await }
        };
        let mut groups = stream::iter(0..heads.len() * wanted.len()).map(run).buffered(collapse.concurrency);

        let (mut json, mut spans) = (Vec::new(), Vec::with_capacity(heads.len()));
        for (hit, head) in page.hits().zip(&heads).collect::<Vec<_>>() {
            let start = json.len();
            let (closing, opening) = if head.inner_hits.is_some() { (2, ",") } else { (1, ",\"inner_hits\":{") };
            json.extend_from_slice(&hit[..hit.len() - closing]);
            json.extend_from_slice(opening.as_bytes());
            for (name, _) in wanted {
                let Some(group) = groups.next().await.transpose()? else { break };
                charge.add(group.results.page.bytes())?;
                write_string(&mut json, name);
                json.extend_from_slice(b":{");
                render::write_hits(&group, search.manner.style, &mut json);
                json.extend_from_slice(b"},");
                answer.shards.keep_worse(group.shards);
                answer.results.summary.timed_out |= group.results.summary.timed_out;
            }
            json.pop();
            json.extend_from_slice(b"}}");
            spans.push(start..json.len());
        }
        answer.results.page = Page::whole(Fetched { json: json.into(), spans, ..Fetched::default() });
        Ok(())
    })
}

fn group_search(search: &Search, field: &str, key: Option<&Value>, mut body: Object) -> Result<Search> {
    let outer = search.source.json();
    let mut clauses = match key {
        Some(key) => json!({"filter": {"term": {field: key}}}),
        None => json!({"must_not": {"exists": {"field": field}}}),
    };
    if let Some(query) = outer.get("query") {
        clauses["must"] = query.clone();
    }
    body.insert("query".into(), json!({"bool": clauses}));
    for key in ["pit", "post_filter", "timeout"] {
        body.extend(outer.get(key).map(|value| (key.to_owned(), value.clone())));
    }
    let mut group = Search::new(search.scope.clone(), search.manner.for_inner_search(), body)?;
    group.now_millis = search.now_millis;
    Ok(group)
}
