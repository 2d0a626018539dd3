//! How a search is run and answered: the URL parameters that are neither its scope nor part of its body.

use std::time::Duration;

use serde_json::json;
use shoal_dsl::json::Object;
use shoal_model::{Error, Result};

use super::render::Style;
use crate::http::Params;

#[derive(Clone, Copy, Default)]
pub(super) struct Manner {
    pub style: Style,
    pub scroll: Option<Duration>,
    pub global_statistics: bool,
    /// Unless told, the cluster's settings say.
    pub allow_partial: Option<bool>,
    pub request_cache: Option<bool>,
    pub pre_filter_shards: Option<usize>,
    pub reduce_batch: Option<usize>,
    pub cancel_after: Option<Duration>,
    /// The search types that Elasticsearch 2 had.
    only_counts: bool,
    scans: bool,
}

impl Manner {
    pub const PARAMS: &[&str] = &[
        "allow_partial_search_results",
        "batched_reduce_size",
        "cancel_after_time_interval",
        "ccs_minimize_roundtrips",
        "max_concurrent_shard_requests",
        "pre_filter_shard_size",
        "request_cache",
        "search_type",
    ];

    pub fn of(params: &Params) -> Result<Self> {
        let at_least = |name, shown, least| match params.int(name)? {
            Some(value) if value < least => Err(Error::illegal_argument(format!("{shown} must be >= {least}"))),
            value => Ok(value.map(|value| value as usize)),
        };
        // There is one cluster and one request per node, so these have nothing to tune.
        params.bool("ccs_minimize_roundtrips")?;
        at_least("max_concurrent_shard_requests", "maxConcurrentShardRequests", 1)?;
        let mut manner = Self {
            style: Style::of(params)?,
            scroll: params.time("scroll")?,
            allow_partial: params.bool("allow_partial_search_results")?,
            request_cache: params.bool("request_cache")?,
            pre_filter_shards: at_least("pre_filter_shard_size", "preFilterShardSize", 1)?,
            reduce_batch: at_least("batched_reduce_size", "batchedReduceSize", 2)?,
            cancel_after: params.time("cancel_after_time_interval")?,
            ..Self::default()
        };
        match params.get("search_type") {
            None | Some("query_then_fetch" | "query_and_fetch") => {}
            Some("dfs_query_then_fetch" | "dfs_query_and_fetch") => manner.global_statistics = true,
            Some("count") => manner.only_counts = true,
            Some("scan") if manner.scroll.is_some() => manner.scans = true,
            Some("scan") => return Err(Error::validation(["[scroll] must be given when [search_type] is [scan]"])),
            Some(other) => return Err(Error::illegal_argument(format!("No search type for [{other}]"))),
        }
        Ok(manner)
    }

    /// Writes into a body what this manner implies.
    pub fn shape(&self, body: &mut Object) {
        // A total that is shown as a bare number cannot say that it is a lower bound.
        if self.style.total_as_int || self.scroll.is_some() || self.only_counts {
            body.entry("track_total_hits").or_insert(true.into());
        }
        if self.only_counts {
            body.insert("size".into(), 0.into());
        }
        if self.scans {
            body.insert("sort".into(), json!(["_doc"]));
        }
    }

    /// For the searches that this one runs to complete its answer.
    pub fn for_inner_search(&self) -> Self {
        let Self { style, global_statistics, allow_partial, .. } = *self;
        Self { style, global_statistics, allow_partial, ..Self::default() }
    }
}
