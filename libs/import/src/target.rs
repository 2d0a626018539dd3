//! Making Shoal ready for a dataset's documents, and finishing it afterwards.

use serde_json::{Map, Value, json};
use shoal_source::glob;

use crate::client::escaped;
use crate::copy::Shard;
use crate::definition::{BLOCKS, PIPELINES};
use crate::survey::{Dataset, Object, Standing};
use crate::{Import, Result};

fn blocks_of(dataset: &Dataset) -> Map<String, Value> {
    dataset.definition.settings.clone().into_iter().filter(|(name, _)| glob(BLOCKS, name)).collect()
}

impl Import<'_> {
    /// An attempt whose answer was lost may have created it.
    pub(crate) async fn create(&self, path: &str, body: impl ToString) -> Result<()> {
        let answer = self.target.send(&format!("PUT {path}"), body).await?;
        if answer.is_success() || answer.reason().ends_with("already exists") { Ok(()) } else { Err(answer.failure()) }
    }

    pub(crate) async fn put_object(&self, object: &Object) -> Result<()> {
        let answer = self.target.send(&format!("PUT {}", object.path()), &object.body).await?;
        if !answer.is_success() {
            self.report.refuse(object, answer.reason());
        }
        if answer.is_success() || self.args.skip_unsupported {
            Ok(())
        } else {
            Err("no documents were copied; --skip-unsupported goes on without what is listed above".to_owned())
        }
    }

    /// Leaves the dataset without blocks and pipelines, and returns the shards to copy into it.
    pub(crate) async fn prepare<'a>(&self, dataset: &'a Dataset) -> Result<Vec<Shard<'a>>> {
        let (name, mut definition) = (escaped(&dataset.name).to_string(), dataset.definition.clone());
        let no_pipelines = || PIPELINES.map(|setting| (setting.to_owned(), Value::from("_none")));
        self.claim(dataset).await?;
        match dataset.standing {
            Standing::Absent if dataset.is_stream => self.create(&format!("/_data_stream/{name}"), "").await?,
            Standing::Absent => {
                definition.aliases.clear();
                definition.settings.retain(|setting, _| !glob(BLOCKS, setting));
                definition.settings.extend(no_pipelines());
                self.create(&format!("/{name}"), definition.to_json()).await?;
            }
            Standing::Imported => {
                let lifted = blocks_of(dataset).into_iter().map(|(block, _)| (block, Value::Null));
                self.put_settings(dataset, lifted.collect()).await?;
            }
            Standing::Adopted => {}
        }
        if dataset.standing == Standing::Imported || (dataset.standing == Standing::Absent && dataset.is_stream) {
            self.put_settings(dataset, no_pipelines().into_iter().collect()).await?;
            // The source may have gained fields, which its documents alone would not map alike.
            if let Some(fields) = definition.mappings.get("properties") {
                self.target.ask(&format!("PUT /{name}/_mapping"), json!({"properties": fields})).await?;
            }
        }
        let ids = self.target.ask(&format!("GET /{name}/_settings/index.uuid?flat_settings=true"), "").await?;
        let oldest = ids.as_object().into_iter().flatten().min_by_key(|(index, _)| *index);
        let id = oldest.and_then(|(_, index)| index["settings"]["index.uuid"].as_str());
        self.shards_of(dataset, id.ok_or_else(|| format!("{dataset} is gone from Shoal"))?).await
    }

    /// Gives the dataset its aliases, pipelines and blocks.
    pub(crate) async fn finish(&self, dataset: &Dataset) -> Result<()> {
        self.copy_aliases(dataset).await?;
        if dataset.standing == Standing::Adopted {
            return Ok(());
        }
        let value = |setting: &str| dataset.definition.settings.get(setting).cloned().unwrap_or_default();
        self.put_settings(dataset, PIPELINES.into_iter().map(|it| (it.to_owned(), value(it))).collect()).await?;
        self.put_settings(dataset, blocks_of(dataset)).await
    }

    /// An alias may have moved to another index since an earlier import.
    async fn copy_aliases(&self, dataset: &Dataset) -> Result<()> {
        let (index, aliases) = (&dataset.name, &dataset.definition.aliases);
        let mut actions = Vec::new();
        if dataset.standing == Standing::Imported && !dataset.is_stream {
            let current = self.target.ask(&format!("GET /{}/_alias", escaped(index)), "").await?;
            let names = current[index]["aliases"].as_object().into_iter().flat_map(Map::keys);
            let gone = names.filter(|alias| !aliases.contains_key(*alias));
            actions.extend(gone.map(|alias| json!({"remove": {"index": index, "alias": alias}})));
        }
        for (alias, options) in aliases.iter().filter(|(_, options)| options.is_object() && !dataset.is_stream) {
            let mut action = options.clone();
            (action["index"], action["alias"]) = (index.as_str().into(), alias.as_str().into());
            actions.push(json!({"add": action}));
        }
        if actions.is_empty() {
            return Ok(());
        }
        self.target.ask("POST /_aliases", json!({"actions": actions})).await.map(drop)
    }

    async fn put_settings(&self, dataset: &Dataset, settings: Map<String, Value>) -> Result<()> {
        if settings.is_empty() {
            return Ok(());
        }
        self.target.ask(&format!("PUT /{}/_settings", escaped(&dataset.name)), Value::from(settings)).await.map(drop)
    }
}
