//! From the names in a request to indices and nodes. The cost follows what a name can match, not the cluster's size.

mod date_math;
mod expand;
mod nodes;
mod options;
mod single;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use shoal_model::{Alias, IndexMeta, ShardId};

pub(crate) use date_math::{date_math, is_date_math};
pub(crate) use expand::resolve;
pub(crate) use options::IndexOptions;
pub(crate) use single::{Single, single_index, write_index};

/// An index that a request named, and how.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub index: Arc<IndexMeta>,
    /// Whether its own name matched, which lifts the filters and routing of its aliases.
    pub direct: bool,
    /// The names of its aliases that matched.
    pub aliases: BTreeSet<Arc<str>>,
}

impl Target {
    /// A document is visible if it passes any of these. `None` when all documents are.
    pub fn filters(&self) -> Option<Vec<&Value>> {
        self.restrictions(|alias| alias.filter.as_ref())
    }

    /// The shards to search, in order, given the values of the request's `routing` parameter.
    pub fn shards(&self, routing: &[&str]) -> Vec<ShardId> {
        let values = match self.restrictions(|alias| alias.search_routing.as_deref()) {
            Some(lists) => {
                let values = lists.into_iter().flat_map(|list| list.split(','));
                values.filter(|value| routing.is_empty() || routing.contains(value)).collect()
            }
            None => routing.to_vec(),
        };
        if values.is_empty() {
            return self.index.shards().collect();
        }
        let numbers: BTreeSet<u32> = values.iter().flat_map(|value| self.index.keys.shards_of_routing(value)).collect();
        numbers.into_iter().map(|number| self.index.shard(number)).collect()
    }

    /// What each matched alias imposes, unless some way to the index imposes nothing.
    fn restrictions<'a, T>(&'a self, of: impl Fn(&'a Alias) -> Option<T>) -> Option<Vec<T>> {
        if self.direct {
            return None;
        }
        self.aliases.iter().map(|name| self.index.aliases.get(name).and_then(&of)).collect()
    }
}
