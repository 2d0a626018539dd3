//! Copying the documents of one shard, in the order in which the source wrote them.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::client::{describe, escaped, is_temporary};
use crate::survey::Dataset;
use crate::window::Window;
use crate::{Import, Result};

const BULK_BYTES: usize = 8 << 20;
const CONFLICT: u16 = 409;

pub(crate) struct Shard<'a> {
    dataset: &'a Dataset,
    /// The method and path of a search of it.
    search: String,
    /// Of its checkpoint.
    key: String,
    through: i64,
    /// Every copy has all operations up to this one. Later ones may still be arriving out of order.
    end: i64,
    pub remaining: u64,
}

#[derive(Deserialize)]
pub(crate) struct Page {
    #[serde(rename = "_scroll_id")]
    pub scroll_id: Option<String>,
    timed_out: bool,
    #[serde(rename = "_shards")]
    shards: Value,
    pub hits: Hits,
}

#[derive(Deserialize)]
pub(crate) struct Hits {
    #[serde(default)]
    total: Value,
    pub hits: Vec<Hit>,
}

#[derive(Deserialize)]
pub(crate) struct Hit {
    #[serde(rename = "_id")]
    pub id: String,
    #[serde(rename = "_routing")]
    pub routing: Option<String>,
    #[serde(rename = "_version")]
    version: Option<i64>,
    #[serde(default, rename = "_seq_no")]
    seq_no: i64,
    #[serde(rename = "_source")]
    source: Option<Box<RawValue>>,
}

impl Page {
    pub fn whole(self) -> Result<Self> {
        if self.timed_out || self.shards["successful"] != self.shards["total"] {
            return Err(format!("a search gave only a part of its answer: {}", self.shards));
        }
        Ok(self)
    }
}

impl Hit {
    fn size(&self) -> usize {
        self.id.len() + self.source.as_ref().map_or(0, |source| source.get().len())
    }

    fn write_lines(&self, verb: &str, keeps_version: bool, out: &mut String) {
        let mut address = json!({"_id": self.id, "routing": self.routing});
        if let Some(version) = self.version.filter(|_| keeps_version) {
            (address["version"], address["version_type"]) = (version.into(), "external_gte".into());
        }
        // In JSON a line break can only be between values, where a space means the same.
        let source = self.source.as_ref().map_or("", |source| source.get()).replace('\n', " ");
        out.extend([&json!({verb: address}).to_string(), "\n", &source, "\n"]);
    }
}

fn between(after: i64, last: i64) -> Value {
    json!({"range": {"_seq_no": {"gte": after + 1, "lte": last}}})
}

impl Import<'_> {
    /// Checkpoints are by `target_id`, so an index that is deleted from Shoal is copied afresh.
    pub(crate) async fn shards_of<'a>(&self, dataset: &'a Dataset, target_id: &str) -> Result<Vec<Shard<'a>>> {
        let mut shards = Vec::new();
        for (index, id) in &dataset.indices {
            let name = escaped(index).to_string();
            let stats = self.source.ask(&format!("GET /{name}/_stats/docs?level=shards"), "").await?;
            // Only after the checkpoints are read, so that searches see all that they cover.
            self.source.refresh(index).await?;
            for (number, copies) in stats["indices"][index]["shards"].as_object().into_iter().flatten() {
                let checkpoints = copies.as_array().into_iter().flatten().map(|it| &it["seq_no"]["global_checkpoint"]);
                let end = checkpoints.filter_map(Value::as_i64).max();
                let end = end.ok_or_else(|| format!("the source tells no checkpoint of shard {number} of {index}"))?;
                let key = format!("{target_id}:{id}:{number}");
                let through = self.checkpoint(&key).await?.unwrap_or(-1);
                if through < end {
                    let search = format!("{}&preference=_shards:{}", dataset.search_of(index), escaped(number));
                    let count = json!({"size": 0, "track_total_hits": true, "query": between(through, end)});
                    let page: Page = self.source.send(&search, count).await?.json()?;
                    let remaining = page.hits.total["value"].as_u64().unwrap_or_default();
                    shards.push(Shard { dataset, search, key, through, end, remaining });
                }
            }
        }
        Ok(shards)
    }

    /// The checkpoint stays before the first document that is rejected, so the next import tries that again.
    pub(crate) async fn copy(&self, shard: Shard<'_>) -> Result<()> {
        let (mut window, mut is_complete) =
            (Window::new(shard.through, shard.end, shard.dataset.page_size(self.args.batch)), true);
        while let Some((last, size)) = window.next() {
            let search = json!({
                "query": between(window.through, last),
                "sort": ["_seq_no"],
                "size": size,
                "version": true,
                "seq_no_primary_term": true,
                "track_total_hits": false,
            });
            let answer = self.source.send(&shard.search, search).await?;
            let hits = answer.json::<Page>()?.whole()?.hits.hits;
            let taken = window.advance(&hits.iter().map(|hit| hit.seq_no).collect::<Vec<_>>(), answer.body.len());
            drop(answer);
            let mut bytes = 0;
            let fills_a_bulk = |hit: &Hit| {
                bytes += hit.size();
                bytes >= BULK_BYTES && std::mem::take(&mut bytes) > 0
            };
            for bulk in hits[..taken].split_inclusive(fills_a_bulk) {
                is_complete &= self.write_documents(shard.dataset, bulk).await?;
            }
            if is_complete && (taken > 0 || window.next().is_none()) {
                self.set_checkpoint(&shard.key, window.through).await?;
            }
        }
        Ok(())
    }

    /// Returns whether Shoal took them all.
    async fn write_documents(&self, dataset: &Dataset, hits: &[Hit]) -> Result<bool> {
        let line =
            format!("POST /{}/_bulk?pipeline=_none&filter_path=items.*.status,items.*.error", escaped(&dataset.name));
        let verb = if dataset.is_stream { "create" } else { "index" };
        let mut unsent: Vec<(&Hit, bool)> = hits.iter().map(|hit| (hit, !dataset.is_stream)).collect();
        let (mut back_off, mut took_all) = (self.target.back_off(), true);
        while !unsent.is_empty() {
            let mut body = String::new();
            unsent.iter().for_each(|(hit, keeps_version)| hit.write_lines(verb, *keeps_version, &mut body));
            let answer = self.target.ask(&line, body).await?;
            let items = answer["items"].as_array().filter(|items| items.len() == unsent.len());
            let items = items.ok_or("Shoal did not answer for each document of a bulk")?;
            let mut busy = None;
            for ((hit, kept_version), item) in std::mem::take(&mut unsent).into_iter().zip(items) {
                match (item[verb]["status"].as_u64().unwrap_or_default() as u16, &item[verb]["error"]) {
                    // It was deleted and indexed again since it was last copied, which began its versions anew.
                    (CONFLICT, _) if kept_version => unsent.push((hit, false)),
                    (200 | 201, _) => self.report.count_copied(1),
                    // A data stream takes each document once, so this one was copied before.
                    (CONFLICT, _) if dataset.is_stream => self.report.count_copied(1),
                    (status, error) if is_temporary(status) => {
                        busy = Some(error);
                        unsent.push((hit, kept_version));
                    }
                    (_, error) => {
                        took_all = false;
                        self.report.reject(&dataset.name, &hit.id, describe(error));
                    }
                }
            }
            if let Some(error) = busy {
                back_off.wait(describe(error)).await?;
            }
        }
        Ok(took_all)
    }
}
