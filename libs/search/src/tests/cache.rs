//! What the filter cache keeps, and for how long.

use serde_json::json;
use shoal_dsl::query::Query;
use shoal_dsl::{SortBy, SortOrder, SortSpec};
use shoal_resources::Budget;

use super::shard::Shard;
use crate::{FilterCache, Plan, ShardContext, TopRequest, top_hits};

fn places() -> Shard {
    let mut shard = Shard::new(&json!({}), &json!({"properties": {"at": {"type": "geo_point"}}}));
    shard.add_segment((0..4096).map(|n| (json!({"at": [n % 64, n / 64]}), false)));
    shard
}

/// A sorted search opens its filter once to rank and once to count.
fn search_near_origin(shard: &Shard, cache: &FilterCache, metres: u32) {
    let context = ShardContext { cache: Some(cache), ..shard.context() };
    let query = Query::parse(&json!({"geo_distance": {"distance": metres, "at": [0, 0]}})).unwrap();
    let sort = [SortSpec { by: SortBy::Doc, order: SortOrder::Desc }];
    let request = TopRequest { size: 1, sort: &sort, track_total_up_to: Some(100), ..TopRequest::default() };
    assert_eq!(top_hits(&Plan::compile(&query, &context).unwrap(), &context, &request).unwrap().total, 1);
}

#[test]
fn a_filter_is_kept_once_a_second_search_uses_it() {
    let (shard, cache) = (places(), FilterCache::new(Budget::new(1 << 30)));
    search_near_origin(&shard, &cache, 1);
    assert_eq!(cache.stats().entries, 0);
    search_near_origin(&shard, &cache, 1);
    assert_eq!(cache.stats().entries, 1);
}

#[test]
fn a_segment_keeps_its_latest_filters_while_it_lives() {
    let budget = Budget::new(1 << 30);
    let (shard, cache) = (places(), FilterCache::new(budget.clone()));
    for metres in (1..=100).flat_map(|metres| [metres; 2]) {
        search_near_origin(&shard, &cache, metres);
    }
    cache.sweep();
    let full = cache.stats();
    assert_eq!((full.entries, full.evictions), (64, 36));
    search_near_origin(&shard, &cache, 37);
    assert_eq!(cache.stats().misses, full.misses);

    drop(shard);
    cache.sweep();
    assert_eq!((cache.stats().entries, cache.stats().bytes, budget.used()), (0, 0, 0));
}
