//! Which shards a request covers.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use shoal_dsl::Slice;
use shoal_model::{Access, ClusterState, Result, ShardId};
use shoal_reduce::Slot;
use shoal_rpc::search::ShardTarget;

use crate::http::Params;
use crate::placement::Preference;
use crate::resolve::{IndexOptions, Target, resolve};

#[derive(Clone, Debug)]
pub(super) struct Scope {
    pub indices: String,
    pub options: IndexOptions,
    pub routing: String,
    pub preference: Preference,
}

impl Scope {
    pub fn of(params: &Params) -> Result<Self> {
        Ok(Self {
            indices: params.get("index").unwrap_or_default().to_owned(),
            options: IndexOptions::OPEN.with_params(params)?,
            routing: params.get("routing").unwrap_or_default().to_owned(),
            preference: Preference::parse(params.get("preference").unwrap_or_default())?,
        })
    }

    pub fn indices(&self, state: &ClusterState) -> Result<Vec<Target>> {
        resolve(state, &comma_separated(&self.indices), self.options)
    }

    /// The shards to search, in slot order.
    pub fn shards(&self, state: &ClusterState) -> Result<Vec<ShardTarget>> {
        let routing = comma_separated(&self.routing);
        let mut shards = Vec::new();
        for target in self.indices(state)? {
            target.index.check_block(Access::Read)?;
            let filter = alias_filter(&target).map(Arc::new);
            for shard in target.shards(&routing).into_iter().filter(|shard| self.preference.allows(shard.number)) {
                shards.push(ShardTarget { filter: filter.clone(), ..whole_shard(shards.len(), shard) });
            }
        }
        Ok(shards)
    }

    pub fn boost(&self, state: &ClusterState, boosts: &[(String, f32)], shards: &mut [ShardTarget]) -> Result<()> {
        let mut by_index = BTreeMap::new();
        for (name, boost) in boosts {
            for target in resolve(state, &[name.as_str()], self.options)? {
                by_index.entry(target.index.id).or_insert(*boost);
            }
        }
        shards.iter_mut().for_each(|target| target.boost = by_index.get(&target.shard.index).copied());
        Ok(())
    }
}

pub(super) fn whole_shard(slot: usize, shard: ShardId) -> ShardTarget {
    ShardTarget { slot: Slot(slot as u32), shard, filter: None, boost: None, slice: None }
}

/// What a slice covers of these shards. Each index is sliced by itself.
pub(super) fn sliced(shards: &[ShardTarget], slice: Slice) -> Vec<ShardTarget> {
    let of_index = |shards: &[ShardTarget]| {
        let count = shards.len() as u32;
        let touched = shards.iter().zip(0..).filter(|(_, place)| slice.touches(*place, count));
        touched
            .map(|(target, place)| ShardTarget { slice: slice.within(place, count), ..target.clone() })
            .collect::<Vec<_>>()
    };
    shards.chunk_by(|a, b| a.shard.index == b.shard.index).flat_map(of_index).collect()
}

fn comma_separated(list: &str) -> Vec<&str> {
    list.split(',').filter(|item| !item.is_empty()).collect()
}

pub(crate) fn alias_filter(target: &Target) -> Option<Value> {
    target.filters().map(|filters| match filters[..] {
        [only] => only.clone(),
        _ => json!({ "bool": { "should": filters } }),
    })
}
