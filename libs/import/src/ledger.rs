//! What imports have done. It is kept in an index of Shoal's, so it lasts as long as the data, and any machine can resume.

use serde_json::{Value, json};

use crate::client::escaped;
use crate::survey::{Dataset, Standing};
use crate::{Import, Result};

const INDEX: &str = ".shoal-import";
const FORMAT: u64 = 1;

impl Import<'_> {
    pub(crate) async fn standing_of(&self, dataset: &Dataset) -> Result<Option<Standing>> {
        let entry = self.read(&key_of(dataset)).await?;
        Ok(entry.map(|entry| if entry["adopted"] == true { Standing::Adopted } else { Standing::Imported }))
    }

    /// Comes before the dataset is created, so that an import which ends in between still knows it for its own.
    pub(crate) async fn claim(&self, dataset: &Dataset) -> Result<()> {
        if self.target.find(&format!("/{INDEX}/_settings")).await?.is_none() {
            let settings = json!({"hidden": true, "number_of_shards": 1, "auto_expand_replicas": "0-1"});
            self.create(&format!("/{INDEX}"), json!({"settings": settings, "mappings": {"dynamic": false}})).await?;
        }
        self.write(&key_of(dataset), json!({"adopted": dataset.standing == Standing::Adopted})).await
    }

    /// The sequence number through which a shard has been copied.
    pub(crate) async fn checkpoint(&self, key: &str) -> Result<Option<i64>> {
        Ok(self.read(key).await?.and_then(|entry| entry["through"].as_i64()))
    }

    pub(crate) async fn set_checkpoint(&self, key: &str, through: i64) -> Result<()> {
        self.write(key, json!({"through": through})).await
    }

    async fn read(&self, key: &str) -> Result<Option<Value>> {
        match self.target.find(&format!("/{INDEX}/_source/{}", escaped(key))).await? {
            Some(entry) if entry["format"] != FORMAT => Err(format!("another release of Shoal wrote {key} in {INDEX}")),
            entry => Ok(entry),
        }
    }

    async fn write(&self, key: &str, mut entry: Value) -> Result<()> {
        entry["format"] = FORMAT.into();
        self.target.ask(&format!("PUT /{INDEX}/_doc/{}?pipeline=_none", escaped(key)), entry).await.map(drop)
    }
}

fn key_of(dataset: &Dataset) -> String {
    format!("{}:{}", dataset.name, dataset.identity)
}
