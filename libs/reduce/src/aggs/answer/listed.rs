//! Names the buckets that a request lists: ranges and filters.

use shoal_dsl::aggs::{Adjacency, Filters, IpRanges, RangeOf, Ranges};

use super::{Chosen, Detail, named};
use crate::aggs::format::address;
use crate::aggs::{BucketSet, Key, Real, Shape};

pub(super) fn ranges(ranges: &Ranges, shape: &Shape, mut set: BucketSet) -> Vec<Chosen> {
    let of_distances = matches!(ranges.of, RangeOf::Distances(_));
    let mut listed: Vec<_> = ranges.ranges.iter().zip(&shape.ranges).enumerate().collect();
    if !of_distances {
        listed.sort_by_key(|&(_, (_, &(from, to)))| (Real(from), Real(to)));
    }
    let text =
        |end: f64, is_open: bool| if is_open || end.is_infinite() { "*".to_owned() } else { shape.format.double(end) };
    let chosen = listed.into_iter().map(|(position, (range, &(from, to)))| {
        let name = range
            .key
            .clone()
            .unwrap_or_else(|| format!("{}-{}", text(from, of_distances && from == 0.0), text(to, false)));
        (named(&name), set.take(position), Detail::Ends(from, to))
    });
    chosen.collect()
}

pub(super) fn ip_ranges(ranges: &IpRanges, mut set: BucketSet) -> Vec<Chosen> {
    let text = |end: Option<u128>| end.map_or_else(|| "*".to_owned(), address);
    let chosen = ranges.ranges.iter().enumerate().map(|(position, range)| {
        let name = range.key.clone().unwrap_or_else(|| format!("{}-{}", text(range.from), text(range.to)));
        (named(&name), set.take(position), Detail::Position(position))
    });
    chosen.collect()
}

pub(super) fn filters(filters: &Filters, mut set: BucketSet) -> Vec<Chosen> {
    let chosen = (0..filters.queries.len() + usize::from(filters.other.is_some())).map(|position| {
        let name = filters.names.as_ref().and_then(|names| names.get(position).or(filters.other.as_ref()));
        (name.map_or_else(|| Key::position(position), |name| named(name)), set.take(position), Detail::None)
    });
    chosen.collect()
}

/// A key is `first * count + second`, and the two are the same for a filter alone.
pub(super) fn adjacency(Adjacency { names, separator, .. }: &Adjacency, set: BucketSet) -> Vec<Chosen> {
    let name = |(key, bucket)| {
        let Key::Unsigned(cell) = key else { return None };
        let (first, second) = (names.get(cell as usize / names.len())?, &names[cell as usize % names.len()]);
        Some((
            if first == second { named(first) } else { named(&format!("{first}{separator}{second}")) },
            bucket,
            Detail::None,
        ))
    };
    let mut chosen: Vec<Chosen> = set.buckets.into_iter().filter_map(name).collect();
    chosen.sort_by(|a, b| a.0.cmp(&b.0));
    chosen
}
