//! Writes metrics, and what pipelines computed.

use shoal_dsl::aggs::{Kind, MatrixStats, Measure, Metric, Stat, Step, Summary};
use shoal_model::java::float_text;

use super::writer::Writer;
use crate::aggs::pipeline::{Computed, Outcome};
use crate::aggs::{Centroid, Format, Hits, Matrix, Partial, Stats};
use crate::write_real;

pub(super) fn write(out: &mut Writer, kind: &Kind, format: &Format, partial: &Partial) {
    let measured = |measure| Some(partial.get(measure)).filter(|value| !value.is_nan());
    match (kind, partial) {
        (Kind::Metric(_, metric), _) => of_values(out, metric, format, partial),
        (Kind::WeightedAvg(_), _) => value(out, "value", measured(Measure::WeightedAvg), format),
        (Kind::MatrixStats(request), Partial::Matrix(found)) if found.count > 0 => matrix(out, request, found),
        (Kind::MatrixStats(_), _) => out.key("doc_count").integer(0),
        (_, Partial::Hits(found)) => hits(out, found),
        _ => hits(out, &Hits::default()),
    }
}

fn of_values(out: &mut Writer, metric: &Metric, format: &Format, partial: &Partial) {
    let stats = if let Partial::Stats(stats) = partial { *stats } else { Stats::default() };
    let shown = |sigma| Shown { stats, sigma, format };
    match (metric, partial) {
        (Metric::Single(Stat::Count), _) => out.key("value").integer(stats.count),
        (Metric::Single(stat), _) => value(out, "value", shown(0.0).get(*stat), format),
        (Metric::Stats, _) => shown(0.0).basic(out),
        (Metric::ExtendedStats { sigma }, _) => shown(*sigma).extended(out),
        (Metric::Cardinality { .. }, _) => out.key("value").integer(partial.get(Measure::Cardinality) as u64),
        (Metric::MedianDeviation { .. }, _) => {
            value(out, "value", finite(partial.get(Measure::MedianDeviation)), format)
        }
        (Metric::Percentiles(wanted), _) => {
            let found = match partial {
                Partial::Quantiles(quantiles) if wanted.ranks => quantiles.ranks(&wanted.points),
                Partial::Quantiles(quantiles) => quantiles.percentiles(&wanted.points),
                _ => Vec::new(),
            };
            percentiles(out, &wanted.points, &found, wanted.keyed, format);
        }
        (Metric::GeoBounds { wrap_longitude }, Partial::Extent(extent)) => {
            if let Some([top, left, bottom, right]) = extent.sides(*wrap_longitude) {
                out.key("bounds").open(b'{');
                point(out, "top_left", [top, left]);
                point(out, "bottom_right", [bottom, right]);
                out.close(b'}');
            }
        }
        (Metric::GeoBounds { .. }, _) => {}
        (Metric::GeoCentroid, _) => {
            let centroid = if let Partial::Centroid(centroid) = partial { *centroid } else { Centroid::default() };
            if centroid.count > 0 {
                point(out, "location", centroid.location());
            }
            out.key("count").integer(centroid.count);
        }
    }
}

pub(super) fn computed(out: &mut Writer, step: &Step, Computed { outcome, format }: &Computed) {
    match (outcome, step) {
        (Outcome::Value(found), _) => value(out, "value", finite(*found), format),
        (Outcome::Slope(change, normalised), _) => {
            value(out, "value", finite(*change), format);
            value(out, "normalized_value", finite(*normalised), format);
        }
        (Outcome::Extreme(extreme, keys), _) => {
            value(out, "value", finite(*extreme), format);
            out.key("keys").json(&keys.as_slice().into());
        }
        (Outcome::Stats(stats), &Step::Summary(Summary::ExtendedStats { sigma })) => {
            Shown { stats: **stats, sigma, format }.extended(out)
        }
        (Outcome::Stats(stats), _) => Shown { stats: **stats, sigma: 0.0, format }.basic(out),
        (Outcome::Percentiles(found), Step::Summary(Summary::Percentiles { percents, keyed })) => {
            percentiles(out, percents, found, *keyed, format)
        }
        (Outcome::Percentiles(_), _) => {}
    }
}

fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

fn point(out: &mut Writer, name: &str, [lat, lon]: [f64; 2]) {
    out.key(name).open(b'{');
    out.key("lat").double(lat);
    out.key("lon").double(lon);
    out.close(b'}');
}

fn hits(out: &mut Writer, hits: &Hits) {
    out.key("hits").open(b'{');
    out.key("total").open(b'{');
    out.key("value").integer(hits.total);
    out.key("relation").string("eq");
    out.close(b'}');
    match hits.max_score {
        Some(score) => write_real(out.key("max_score").0, score),
        None => out.key("max_score").optional(None),
    }
    out.key("hits").open(b'[');
    for hit in &hits.hits {
        out.separate();
        out.raw(&hit.json);
    }
    out.close(b']');
    out.close(b'}');
}

fn matrix(out: &mut Writer, request: &MatrixStats, matrix: &Matrix) {
    let mapped = request.sources.iter().enumerate().filter(|(place, _)| matrix.mapped >> place & 1 == 1);
    let mut fields: Vec<_> = mapped.filter_map(|(_, source)| source.field.as_deref()).enumerate().collect();
    // Clients find a field by its place in the list, which OpenSearch leaves to a Java hash table.
    let slots = (fields.len() * 4).div_ceil(3).next_power_of_two().max(16);
    fields.sort_by_key(|(_, name)| {
        let hash = name.encode_utf16().fold(0u32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        (hash ^ hash >> 16) as usize % slots
    });
    out.key("doc_count").integer(matrix.count);
    out.key("fields").open(b'[');
    for &(field, name) in &fields {
        out.open_member(None);
        out.key("name").string(name);
        out.key("count").integer(matrix.count);
        matrix.summary(field).into_iter().for_each(|(key, value)| out.key(key).double(value));
        for (key, relation) in [
            ("covariance", Matrix::covariance as fn(&Matrix, usize, usize) -> f64),
            ("correlation", Matrix::correlation),
        ] {
            out.key(key).open(b'{');
            fields.iter().for_each(|&(other, name)| out.key(name).double(relation(matrix, field, other)));
            out.close(b'}');
        }
        out.close(b'}');
    }
    out.close(b']');
}

/// Writes a number, and then its text if the format has any.
pub(super) fn value(out: &mut Writer, name: &str, value: Option<f64>, format: &Format) {
    out.key(name).optional(value);
    if let Some(value) = value.filter(|_| !format.is_raw()) {
        out.key(&format!("{name}_as_string")).string(&format.double(value));
    }
}

fn percentiles(out: &mut Writer, percents: &[f64], found: &[f64], keyed: bool, format: &Format) {
    out.key("values").open_collection(keyed);
    for (position, &percent) in percents.iter().enumerate() {
        let found = found.get(position).copied().filter(|found| !found.is_nan());
        if keyed {
            value(out, &float_text(percent), found, format);
        } else {
            out.open_member(None);
            out.key("key").double(percent);
            value(out, "value", found, format);
            out.close(b'}');
        }
    }
    out.close_collection(keyed);
}

struct Shown<'a> {
    stats: Stats,
    sigma: f64,
    format: &'a Format,
}

impl Shown<'_> {
    fn get(&self, stat: Stat) -> Option<f64> {
        (self.stats.count > 0 || stat == Stat::Sum).then(|| self.stats.get(stat, self.sigma))
    }

    fn has_text(&self) -> bool {
        self.stats.count > 0 && !self.format.is_raw()
    }

    fn numbers(&self, out: &mut Writer, table: &[(&str, Stat)]) {
        table.iter().for_each(|(name, stat)| out.key(name).optional(self.get(*stat)));
    }

    fn texts(&self, out: &mut Writer, table: &[(&str, Stat)], suffix: &str) {
        for (name, stat) in table {
            out.key(&format!("{name}{suffix}")).string(&self.format.double(self.stats.get(*stat, self.sigma)));
        }
    }

    fn basic(&self, out: &mut Writer) {
        out.key("count").integer(self.stats.count);
        self.numbers(out, &Stat::BASIC);
        if self.has_text() {
            self.texts(out, &Stat::BASIC, "_as_string");
        }
    }

    fn extended(&self, out: &mut Writer) {
        self.basic(out);
        self.numbers(out, &Stat::EXTENDED);
        out.key("std_deviation_bounds").open(b'{');
        self.numbers(out, &Stat::BOUNDS);
        out.close(b'}');
        if self.has_text() {
            self.texts(out, &Stat::EXTENDED, "_as_string");
            out.key("std_deviation_bounds_as_string").open(b'{');
            self.texts(out, &Stat::BOUNDS, "");
            out.close(b'}');
        }
    }
}
