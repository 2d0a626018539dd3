//! Aggregations that compute numbers.

mod cardinality;
mod geo;
mod rows;
mod scripted;
mod sketches;
mod stats;
mod top_hits;

use shoal_dsl::aggs::{Aggregation, Method, Metric, Percentiles, Source, Stat, ValueType};
use shoal_mapping::NumberCodec;
use shoal_model::Result;
use shoal_reduce::aggs::{Centroid, Distinct, Extent, Format, Quantiles};

use self::cardinality::{DistinctOrdinals, TermHashes};
use self::geo::{Boxes, Points};
pub use self::rows::{matrix_stats, weighted_avg};
pub use self::scripted::scripted;
use self::sketches::{Doubles, NumberHashes, SketchCollector};
use self::stats::{Needs, StatsCollector};
pub use self::top_hits::{fetch_hits, top_hits};
use crate::collector::{Boxed, Builder, Place};
use crate::values::Meaning;

pub fn build<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    source: &'a Source,
    metric: &Metric,
    place: Place,
) -> Result<Boxed<'a>> {
    let assumed = match metric {
        Metric::Single(Stat::Count) | Metric::Cardinality { .. } => ValueType::String,
        Metric::GeoBounds { .. } | Metric::GeoCentroid => ValueType::Point,
        _ => ValueType::Double,
    };
    let values = builder.values(aggregation, source, assumed)?;
    // Ordinals and points are only ever counted or hashed.
    let codec = if assumed == ValueType::Double { values.codec()? } else { values.codec().unwrap_or(NumberCodec::U64) };
    let quantiles =
        |reader, is_for_hdr, empty| Box::new(SketchCollector::new(reader, Doubles { codec, is_for_hdr }, empty));
    let stats = |reader, extremes, sum, squares| -> Boxed {
        Box::new(StatsCollector::new(reader, codec, Needs { extremes, sum, squares }))
    };
    Ok(match *metric {
        Metric::Single(Stat::Count) => stats(values.reader, false, false, false),
        Metric::Single(Stat::Min | Stat::Max) => stats(values.reader, true, false, false),
        Metric::Single(_) => stats(values.reader, false, true, false),
        Metric::Stats => stats(values.reader, true, true, false),
        Metric::ExtendedStats { .. } => stats(values.reader, true, true, true),
        Metric::MedianDeviation { .. } if matches!(values.format, Format::Date(..) | Format::Boolean) => {
            return Err(values.refusal());
        }
        Metric::Percentiles(Percentiles { method: Method::Digest { compression }, .. })
        | Metric::MedianDeviation { compression } => quantiles(values.reader, false, Quantiles::new(compression)),
        Metric::Percentiles(Percentiles { method: Method::Hdr { digits }, .. }) => {
            quantiles(values.reader, true, Quantiles::hdr(digits))
        }
        Metric::GeoBounds { .. } | Metric::GeoCentroid => match (metric, values.meaning) {
            (Metric::GeoCentroid, Meaning::Points) => {
                Box::new(SketchCollector::new(values.reader, Points, Centroid::default()))
            }
            (Metric::GeoBounds { .. }, Meaning::Points) => {
                Box::new(SketchCollector::new(values.reader, Points, Extent::default()))
            }
            (Metric::GeoBounds { .. }, Meaning::Shapes) => {
                Box::new(SketchCollector::new(values.reader, Boxes::default(), Extent::default()))
            }
            _ => return Err(values.refusal()),
        },
        Metric::Cardinality { precision_threshold } => {
            let empty = Distinct::new(precision_threshold);
            match values.meaning {
                Meaning::Numbers(_) | Meaning::Points => {
                    Box::new(SketchCollector::new(values.reader, NumberHashes(codec), empty))
                }
                _ if place.one_owner && values.reader.has_stored_terms() => {
                    Box::new(DistinctOrdinals::new(values.reader, empty))
                }
                _ => Box::new(SketchCollector::new(values.reader, TermHashes::default(), empty)),
            }
        }
    })
}
