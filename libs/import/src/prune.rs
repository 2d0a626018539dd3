//! Deleting from Shoal what has been deleted from the source since it was copied.

use serde_json::{Value, json};

use crate::client::escaped;
use crate::copy::{Hit, Page};
use crate::survey::Dataset;
use crate::{Import, Result};

const KEEP_ALIVE: &str = "10m";

impl Import<'_> {
    pub(crate) async fn prune(&self, dataset: &Dataset) -> Result<()> {
        let name = escaped(&dataset.name).to_string();
        let first = json!({"size": dataset.page_size(self.args.batch), "sort": ["_doc"], "_source": false});
        let mut answer =
            self.target.send(&format!("{}&scroll={KEEP_ALIVE}", dataset.search_of(&dataset.name)), first).await?;
        loop {
            let Page { scroll_id, hits, .. } = answer.json::<Page>()?.whole()?;
            if hits.hits.is_empty() {
                return self.target.send("DELETE /_search/scroll", json!({"scroll_id": scroll_id})).await.map(drop);
            }
            self.prune_among(&name, &hits.hits).await?;
            answer =
                self.target.send("POST /_search/scroll", json!({"scroll_id": scroll_id, "scroll": KEEP_ALIVE})).await?;
        }
    }

    /// Only a document of which the source says that it is not there is deleted.
    async fn prune_among(&self, name: &str, hits: &[Hit]) -> Result<()> {
        let address = |hit: &Hit| match &hit.routing {
            Some(routing) => json!({"_id": hit.id, "routing": routing}),
            None => json!({"_id": hit.id}),
        };
        let wanted = json!({"docs": hits.iter().map(address).collect::<Value>()});
        let found = self.source.ask(&format!("POST /{name}/_mget?_source=false"), wanted).await?;
        let answers = hits.iter().zip(found["docs"].as_array().into_iter().flatten());
        let gone = answers.filter(|(hit, document)| document["found"] == false && document["_id"] == hit.id);
        let lines: String = gone.map(|(hit, _)| format!("{}\n", json!({"delete": address(hit)}))).collect();
        if !lines.is_empty() {
            let answer = self.target.ask(&format!("POST /{name}/_bulk"), lines).await?;
            let items = answer["items"].as_array().into_iter().flatten();
            self.report.count_pruned(items.filter(|item| item["delete"]["result"] == "deleted").count() as u64);
        }
        Ok(())
    }
}
