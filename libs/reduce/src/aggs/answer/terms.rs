//! Picks the buckets of the aggregations whose shards return only their best.

use shoal_dsl::aggs::{Composite, GeoGrid, Ranking, RareTerms, Significant};
use shoal_model::Result;
use shoal_script::Scripts;

use super::{Chosen, Detail, Head, named, ordered};
use crate::aggs::{BucketSet, Frequencies, Key, Shape, Significance, compare_composite};

pub(super) fn ranked(ranking: &Ranking, mut set: BucketSet) -> (Head, Vec<Chosen>) {
    set.buckets.retain(|_, bucket| bucket.count >= ranking.min_doc_count);
    let total: u64 = set.buckets.values().map(|bucket| bucket.count).sum();
    let mut chosen = ordered(set.buckets, &ranking.order, ranking.size);
    let other_count = set.other_count + total - chosen.iter().map(|(_, bucket, _)| bucket.count).sum::<u64>();
    if ranking.show_term_doc_count_error {
        for (_, bucket, detail) in &mut chosen {
            *detail = Detail::Error(set.error.map(|error| error.saturating_sub(bucket.covered_error)));
        }
    }
    // What one shard alone left out cannot outrank what it returned.
    (Head::Terms { error: set.error.map(|error| if set.shards > 1 { error } else { 0 }), other_count }, chosen)
}

pub(super) fn cells(GeoGrid { cells, ranking, .. }: &GeoGrid, set: BucketSet) -> Vec<Chosen> {
    let mut chosen = ordered(set.buckets, &ranking.order, ranking.size);
    for (key, ..) in &mut chosen {
        if let Key::Unsigned(cell) = *key {
            *key = named(&cells.grid.name(cell));
        }
    }
    chosen
}

pub(super) fn rare(terms: &RareTerms, set: BucketSet) -> Vec<Chosen> {
    let rare = set.buckets.into_iter().filter(|(_, bucket)| bucket.count <= terms.max_doc_count);
    let mut chosen: Vec<_> = rare.map(|(key, bucket)| (key, bucket, Detail::None)).collect();
    chosen.sort_by_key(|(_, bucket, _)| bucket.count);
    chosen
}

pub(super) fn significant(
    terms: &Significant,
    shape: &Shape,
    set: BucketSet,
    scripts: &Scripts,
) -> Result<(Head, Vec<Chosen>)> {
    let (subset_size, superset_size) = (set.subset_size, shape.superset_size);
    let (mut significance, mut scored) = (Significance::new(&terms.heuristic, scripts)?, Vec::new());
    for (key, bucket) in set.buckets.into_iter().filter(|(_, bucket)| bucket.count >= terms.ranking.min_doc_count) {
        let score = significance.score(Frequencies {
            subset: bucket.count,
            subset_size,
            superset: bucket.background,
            superset_size,
        })?;
        scored.extend((score > 0.0).then_some((score, key, bucket)));
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let chosen = scored.into_iter().take(terms.ranking.size).map(|(score, key, bucket)| {
        let detail = Detail::Significance { score, background: bucket.background };
        (key, bucket, detail)
    });
    Ok((Head::Significant { subset_size, superset_size }, chosen.collect()))
}

pub(super) fn composite(composite: &Composite, set: BucketSet) -> (Head, Vec<Chosen>) {
    let mut chosen: Vec<_> = set.buckets.into_iter().map(|(key, bucket)| (key, bucket, Detail::None)).collect();
    chosen.sort_by(|a, b| compare_composite(&composite.sources, a.0.parts(), b.0.parts()));
    chosen.truncate(composite.size);
    (chosen.last().map_or(Head::None, |(key, ..)| Head::After(key.clone())), chosen)
}
