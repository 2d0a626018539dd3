//! Keeping a follower's mapping, analysis and number of shards like its leader's.

use serde_json::{Map, Value, json};
use shoal_model::succession::REBUILT;
use shoal_model::{IndexMeta, IndexSettings, Result, chance, glob};
use shoal_rivers::Sink;
use shoal_rivers::leader::Outline;

use super::driver::Driver;
use crate::http::{Method, Params};

const SHARDS: &str = "index.number_of_shards";
/// The settings that decide what a document or a search means. Replicas, tiers and policies are each cluster's own.
const AT_CREATION: [&str; 6] = [
    SHARDS,
    "index.number_of_routing_shards",
    "index.routing_partition_size",
    "index.sort.*",
    "index.mapping.*",
    "index.hidden",
];
const EVER_AFTER: [&str; 6] = [
    "index.mapping.*.limit",
    "index.max_*",
    "index.query.default_field",
    "index.gc_deletes",
    "index.analyze.*",
    "index.highlight.*",
];
/// After a rebuild that has failed or been cancelled.
const REST_MILLIS: i64 = 30_000;

pub(super) struct Likeness<'a> {
    driver: &'a Driver,
    /// The leader's mapping that was last offered, the follower's version that came of it, and whether it was taken.
    offered: Option<(Value, u64, bool)>,
}

impl<'a> Likeness<'a> {
    pub fn new(driver: &'a Driver) -> Self {
        Self { driver, offered: None }
    }

    pub async fn create(driver: &Driver, outline: &Outline) -> Result<()> {
        let is_taken = |name: &str| {
            IndexSettings::is_rebuildable(name) || matches(&AT_CREATION, name) || matches(&EVER_AFTER, name)
        };
        let settings: Map<_, _> = outline.settings.clone().into_iter().filter(|(name, _)| is_taken(name)).collect();
        let body = json!({"settings": settings, "mappings": outline.mappings}).to_string();
        let (route, params) = ((Method::PUT, "/{index}"), Params::of([("index", driver.index())]));
        driver.coordinator.invoke(&driver.owner().await?, route, params, body).await.map(drop)
    }

    /// Makes the changes that need no rebuild. Says whether the mapping is then the leader's.
    pub async fn adopt(&mut self, index: &IndexMeta, outline: &Outline) -> Result<bool> {
        let settings = differing(index, outline, |name| matches(&EVER_AFTER, name));
        if !settings.is_empty() {
            self.put("/{index}/_settings", None, settings.into()).await?;
        }
        let is_known = |(mappings, version, _): &(Value, u64, bool)| {
            *mappings == outline.mappings && *version == index.mapping_version
        };
        if !self.offered.as_ref().is_some_and(is_known) {
            let is_taken = match self.put("/{index}/_mapping", None, outline.mappings.clone()).await {
                Err(error) if error.status() == 400 => false,
                outcome => outcome.map(|()| true)?,
            };
            self.offered = Some((outline.mappings.clone(), index.mapping_version, is_taken));
        }
        Ok(self.is_mapped(index, outline))
    }

    fn is_mapped(&self, index: &IndexMeta, outline: &Outline) -> bool {
        let is_taken = self.offered.as_ref().is_some_and(|(.., is_taken)| *is_taken);
        is_taken && differing(index, outline, IndexSettings::is_rebuildable).is_empty()
    }

    /// Begins what the leader's rebuilds call for. It runs beside the river.
    pub async fn rebuild(&self, index: &IndexMeta, outline: &Outline, may_remap: bool) -> Result<()> {
        let failed = self.driver.coordinator.state().rebuild(REBUILT, index.id).filter(|last| last.error.is_some());
        let rests_until = failed.and_then(|last| last.ended_millis).map(|at| at + REST_MILLIS);
        if index.succession.heir.is_some() || rests_until.is_some_and(|until| chance::wall_clock_millis() < until) {
            return Ok(());
        }
        let shards = outline.settings.get(SHARDS).and_then(|shards| shards.as_str()?.parse::<u32>().ok());
        if may_remap && !self.is_mapped(index, outline) {
            let mut body = outline.mappings.as_object().cloned().unwrap_or_default();
            body.insert("settings".into(), differing(index, outline, IndexSettings::is_rebuildable).into());
            self.put("/{index}/_mapping", Some(("rebuild", "true")), body.into()).await
        } else if let Some(shards) = shards.filter(|shards| *shards != index.keys.shards) {
            // Documents with one id and different routings are apart only in the same layout.
            self.put("/{index}/_settings", None, json!({SHARDS: shards})).await
        } else {
            Ok(())
        }
    }

    async fn put(&self, path: &'static str, param: Option<(&str, &str)>, body: Value) -> Result<()> {
        let (driver, params) = (self.driver, Params::of([("index", self.driver.index())].into_iter().chain(param)));
        driver.coordinator.invoke(&driver.itself(), (Method::PUT, path), params, body.to_string()).await.map(drop)
    }
}

fn matches(patterns: &[&str], name: &str) -> bool {
    patterns.iter().any(|pattern| glob(pattern, name))
}

/// Those of the leader's settings that the follower has otherwise.
fn differing(index: &IndexMeta, outline: &Outline, is_wanted: impl Fn(&str) -> bool) -> Map<String, Value> {
    let differs =
        |(name, value): &(&String, &Value)| is_wanted(name) && index.settings.explicit.get(*name) != Some(value);
    outline.settings.iter().filter(differs).map(|(name, value)| (name.clone(), value.clone())).collect()
}
