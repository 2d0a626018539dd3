//! Writes buckets.

use shoal_dsl::aggs::{Composite, Grouping, Kind};
use shoal_model::Result;

use super::{Renderer, metric};
use crate::aggs::answer::{Detail, Head, Node, Shown};
use crate::aggs::format::address;
use crate::aggs::{Format, Key, Real, Shape};

impl Renderer<'_> {
    pub(super) fn buckets(&mut self, node: &Node, head: &Head, buckets: &[Shown]) -> Result<()> {
        let kind = &node.aggregation.kind;
        match (head, kind) {
            (&Head::Terms { error, other_count }, _) => {
                self.error_bound(error);
                self.out.key("sum_other_doc_count").integer(other_count);
            }
            (&Head::Significant { subset_size, superset_size }, _) if node.shape.keys.is_some() => {
                self.out.key("doc_count").integer(subset_size);
                self.out.key("bg_count").integer(superset_size);
            }
            (Head::After(key), Kind::Composite(composite)) => {
                self.composite_key("after_key", composite, node.shape, key)
            }
            _ => {}
        }
        let keyed = match kind {
            Kind::Histogram(histogram) => histogram.layout.keyed,
            Kind::DateHistogram(histogram) => histogram.layout.keyed,
            Kind::Ranges(ranges) => ranges.keyed,
            Kind::IpRanges(ranges) => ranges.keyed,
            Kind::Filters(filters) => filters.names.is_some(),
            _ => false,
        };
        self.out.key("buckets").open_collection(keyed);
        for bucket in buckets {
            self.out.open_member(keyed.then(|| node.key_text(&bucket.key)).as_deref());
            self.label(node, bucket, keyed);
            self.out.key("doc_count").integer(bucket.count);
            match bucket.detail {
                Detail::Error(error) => self.error_bound(error),
                Detail::Significance { score, background } => {
                    self.out.key("score").double(score);
                    self.out.key("bg_count").integer(background);
                }
                _ => {}
            }
            self.level(&bucket.inner)?;
            self.out.close(b'}');
        }
        self.out.close_collection(keyed);
        if let Head::Interval(interval) = head {
            self.out.key("interval").string(interval);
        }
        Ok(())
    }

    fn error_bound(&mut self, error: Option<u64>) {
        self.out.key("doc_count_error_upper_bound").integer(error.map_or(-1, i128::from));
    }

    /// Writes what comes before a bucket's count.
    fn label(&mut self, node: &Node, Shown { key, detail, .. }: &Shown, keyed: bool) {
        let (kind, format) = (&node.aggregation.kind, &node.shape.format);
        match (kind, *detail) {
            (Kind::Filters(_), _) => {}
            (Kind::Ranges(_) | Kind::IpRanges(_), _) if keyed => {}
            (Kind::Composite(composite), _) => self.composite_key("key", composite, node.shape, key),
            (Kind::MultiTerms(_), _) => {
                self.out.key("key").open(b'[');
                for (place, part) in key.parts().iter().enumerate() {
                    self.out.separate();
                    self.part(part, &node.shape.part(place).format);
                }
                self.out.close(b']');
                self.out.key("key_as_string").string(&node.key_text(key));
            }
            (Kind::VariableWidth(_), Detail::Ends(min, max)) => {
                for (name, value) in [("min", Some(min)), ("key", key.as_f64()), ("max", Some(max))] {
                    metric::value(&mut self.out, name, value, format);
                }
            }
            (Kind::Histogram(_) | Kind::DateHistogram(_) | Kind::AutoDateHistogram(_), _) => {
                if !format.is_raw() {
                    self.out.key("key_as_string").string(&format.key(key));
                }
                self.out.key("key");
                self.bare(key, format);
            }
            _ => {
                self.out.key("key");
                self.bare(key, format);
                if !matches!(key, Key::Bytes(_)) && !matches!(format, Format::Raw | Format::Unsigned) {
                    self.out.key("key_as_string").string(&format.key(key));
                }
            }
        }
        match (kind, *detail) {
            (Kind::Ranges(_), Detail::Ends(from, to)) => {
                let ends = [("from", from), ("to", to)].into_iter().filter(|(_, end)| !end.is_infinite());
                ends.for_each(|(name, end)| metric::value(&mut self.out, name, Some(end), format));
            }
            (Kind::IpRanges(ranges), Detail::Position(position)) => {
                let range = &ranges.ranges[position];
                for (name, end) in [("from", range.from), ("to", range.to)] {
                    end.into_iter().for_each(|end| self.out.key(name).string(&address(end)));
                }
            }
            _ => {}
        }
    }

    /// A number as it is, and a term as text.
    fn bare(&mut self, key: &Key, format: &Format) {
        match *key {
            Key::Long(value) => self.out.integer(value),
            Key::Unsigned(value) => self.out.integer(value),
            Key::Double(Real(value)) => self.out.double(value),
            Key::Bytes(_) => self.out.string(&format.key(key)),
            Key::Missing | Key::Tuple(_) => self.out.optional(None),
        }
    }

    /// One of the values of a key that has several. Its text takes the place of the number.
    fn part(&mut self, key: &Key, format: &Format) {
        match (key, format) {
            (Key::Missing, _) | (_, Format::Raw | Format::Unsigned) => self.bare(key, format),
            (_, Format::Boolean) => self.out.raw(format.key(key).as_bytes()),
            _ => self.out.string(&format.key(key)),
        }
    }

    fn composite_key(&mut self, name: &str, composite: &Composite, shape: &Shape, key: &Key) {
        self.out.key(name).open(b'{');
        for (place, (source, part)) in composite.sources.iter().zip(key.parts()).enumerate() {
            self.out.key(&source.name);
            match (&source.grouping, part, &shape.part(place).format) {
                (Grouping::Tiles(cells), Key::Unsigned(cell), _) => self.out.string(&cells.grid.name(*cell)),
                (_, _, Format::Date(..)) if source.source.format.is_none() => self.bare(part, &Format::Raw),
                (_, _, format) => self.part(part, format),
            }
        }
        self.out.close(b'}');
    }
}
