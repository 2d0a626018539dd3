//! An index that holds what its source does: its position, its fields, and the documents that the source has lost.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use shoal_mapping::Mapping;
use shoal_model::{Error, ErrorKind, Result};
use shoal_rivers::{Mirror, Sink, Write};

use super::driver::Driver;
use crate::Coordinator;
use crate::http::{Method, Params};
use crate::tasks::Caller;

const PAGE: usize = 1000;
const KEEP_ALIVE: &str = "2m";

#[async_trait]
impl Mirror for Driver {
    fn position(&self) -> Value {
        self.live.progress.lock().position.clone()
    }

    fn reach(&self, position: Value) {
        self.live.progress.lock().position = position;
    }

    fn saved_position(&self) -> Value {
        self.saved.lock().position.clone()
    }

    async fn save(&self) -> Result<()> {
        self.save_progress().await
    }

    fn resyncs(&self) -> u64 {
        self.river().resyncs
    }

    async fn open_index(&self, may_create: bool) -> Result<String> {
        let name = self.index();
        if may_create && !self.coordinator.state().has_name(name) {
            let params = Params::of([("index", name)]);
            self.coordinator.invoke(&self.owner().await?, (Method::PUT, "/{index}"), params, "").await?;
        }
        let reason = || format!("the index [{name}] is gone. Create it again for a new copy, or delete the river");
        let state = self.coordinator.state();
        let index = state.index_named(name).ok_or_else(|| Error::new(ErrorKind::IndexNotFound, reason()))?;
        // A rebuild keeps every document.
        let known = self.position()["index"].as_str().map(str::to_owned);
        let is_ancestor = |id: &String| index.succession.handovers.iter().any(|it| it.from.to_string() == *id);
        Ok(known.filter(is_ancestor).unwrap_or_else(|| index.id.to_string()))
    }

    async fn suggest_fields(&self, mut fields: Map<String, Value>) -> Result<()> {
        let state = self.coordinator.state();
        let index = state.index_named(self.index()).ok_or_else(|| Error::index_not_found(self.index()))?;
        let mapping = Mapping::from_stored(&index.mapping, &index.settings)?.to_json();
        fields.retain(|name, _| mapping["properties"].get(name).is_none());
        // Whoever has set any of these has decided what becomes of a new field.
        let is_decided = ["dynamic", "dynamic_templates"].iter().any(|key| mapping.get(key).is_some())
            || index.settings.explicit.keys().any(|key| key.ends_with("_pipeline"));
        if fields.is_empty() || is_decided {
            return Ok(());
        }
        // They stand in for dynamic fields, which take no privilege of their own.
        let (route, params) = ((Method::PUT, "/{index}/_mapping"), Params::of([("index", self.index())]));
        match self.coordinator.invoke(&self.itself(), route, params, json!({"properties": fields}).to_string()).await {
            // Such as too many fields, which the rows that have them will show.
            Err(error) if error.status() == 400 => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    async fn highest_version(&self) -> Result<u64> {
        let (mut scan, mut highest) = (Scan::new(&self.coordinator, self.itself(), self.index()), 0);
        while let Some(hits) = scan.next().await? {
            highest = hits.iter().map(|hit| hit.version).fold(highest, u64::max);
        }
        Ok(highest)
    }

    async fn remove_older(&self, version: u64) -> Result<()> {
        let (mut scan, index) = (Scan::new(&self.coordinator, self.itself(), self.index()), self.index());
        while let Some(hits) = scan.next().await? {
            let delete = |Hit { id, routing, .. }| {
                let address = json!({"_index": index, "_id": id, "routing": routing, "version": version, "version_type": "external"});
                let lines = format!("{}\n", json!({"delete": address})).into_bytes();
                Write { index: index.to_owned(), id: Some(id), lines, may_be_repeat: true }
            };
            self.write(&Vec::from_iter(hits.into_iter().filter(|hit| hit.version < version).map(delete))).await;
        }
        Ok(())
    }
}

pub(super) async fn is_empty(coordinator: &Arc<Coordinator>, index: &str) -> Result<bool> {
    let mut scan = Scan::new(coordinator, Caller::default(), index);
    let is_empty = scan.next().await?.is_none();
    scan.close().await;
    Ok(is_empty)
}

#[derive(Deserialize)]
struct Hit {
    #[serde(rename = "_id")]
    id: String,
    #[serde(rename = "_routing")]
    routing: Option<String>,
    #[serde(rename = "_version")]
    version: u64,
}

/// The id and version of every document that is acknowledged when it begins.
struct Scan<'a> {
    coordinator: &'a Arc<Coordinator>,
    caller: Caller,
    index: &'a str,
    scroll_id: Option<Value>,
}

impl<'a> Scan<'a> {
    fn new(coordinator: &'a Arc<Coordinator>, caller: Caller, index: &'a str) -> Self {
        Self { coordinator, caller, index, scroll_id: None }
    }

    async fn next(&mut self) -> Result<Option<Vec<Hit>>> {
        let mut page = match &self.scroll_id {
            Some(id) => {
                self.post("/_search/scroll", Params::default(), json!({"scroll_id": id, "scroll": KEEP_ALIVE})).await?
            }
            None => {
                self.post("/{index}/_refresh", Params::of([("index", self.index)]), Value::Null).await?;
                let params = Params::of([("index", self.index), ("scroll", KEEP_ALIVE), ("search_pipeline", "_none")]);
                let search = json!({"size": PAGE, "sort": "_doc", "_source": false, "version": true});
                self.post("/{index}/_search", params, search).await?
            }
        };
        self.scroll_id = Some(page["_scroll_id"].take());
        let hits = Vec::<Hit>::deserialize(&page["hits"]["hits"]);
        let hits = hits.map_err(|why| Error::new(ErrorKind::IllegalState, format!("a page cannot be read: {why}")))?;
        if hits.is_empty() {
            self.close().await;
        }
        Ok(Some(hits).filter(|hits| !hits.is_empty()))
    }

    async fn post(&self, path: &'static str, params: Params, body: Value) -> Result<Value> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let answer = self.coordinator.invoke_for_json(&self.caller, (Method::POST, path), params, body).await?;
        if answer["_shards"]["failed"] != 0 || answer["timed_out"] == true {
            let reason = format!("not every shard of [{}] can be read", self.index);
            return Err(Error::new(ErrorKind::NoShardAvailable, reason));
        }
        Ok(answer)
    }

    /// One that is not closed runs out.
    async fn close(&mut self) {
        let Some(id) = self.scroll_id.take() else { return };
        let (route, body) = ((Method::DELETE, "/_search/scroll"), json!({"scroll_id": id}).to_string());
        drop(self.coordinator.invoke(&self.caller, route, Params::default(), body).await);
    }
}
