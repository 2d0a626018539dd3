//! The aggregations that `_nodes` lists, with the kinds of field that each reads.

use serde_json::{Map, Value, json};

const NUMBERS: &[&str] = &["boolean", "date", "numeric"];
const TERMS: &[&str] = &["boolean", "bytes", "date", "ip", "numeric"];

/// `other` stands for no field, or for several.
const TABLE: &[(&[&str], &str)] = &[
    (
        &["other"],
        "adjacency_matrix children composite filter filters global matrix_stats nested parent reverse_nested sampler \
         scripted_metric significant_text top_hits",
    ),
    (NUMBERS, "auto_date_histogram avg date_range extended_stats max min percentile_ranks percentiles range stats sum"),
    (&["boolean", "date", "numeric", "range"], "date_histogram histogram"),
    (&["numeric"], "median_absolute_deviation variable_width_histogram weighted_avg"),
    (TERMS, "multi_terms rare_terms significant_terms terms"),
    (&["boolean", "bytes", "date", "numeric"], "diversified_sampler"),
    (&["boolean", "bytes", "date", "geopoint", "ip", "numeric", "range"], "cardinality missing value_count"),
    (&["geo_shape", "geopoint"], "geo_bounds geohash_grid geotile_grid"),
    (&["geopoint"], "geo_centroid geo_distance"),
    (&["ip"], "ip_range"),
];

pub(in crate::admin) fn aggregations() -> Value {
    let each = TABLE.iter().flat_map(|(types, names)| names.split(' ').map(move |name| (name, types)));
    let mut all: Map<_, _> = each.map(|(name, types)| (name.to_owned(), json!({"types": types}))).collect();
    all.sort_keys();
    all.into()
}
