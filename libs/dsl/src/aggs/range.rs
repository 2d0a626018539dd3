//! The `range`, `date_range`, `geo_distance` and `ip_range` aggregations.

use std::net::IpAddr;

use serde_json::Value;
use shoal_dates::Zone;
use shoal_model::{Error, Result};

use super::geo::DistanceParams;
use super::param::{Body, Param, params};
use super::{Distance, Kind, Source, source};
use crate::json::{self, Object};

#[derive(Clone, Debug)]
pub struct Ranges {
    pub source: Source,
    pub of: RangeOf,
    pub keyed: bool,
    /// In the order of the request.
    pub ranges: Vec<Range>,
}

#[derive(Clone, Debug)]
pub enum RangeOf {
    Numbers,
    Dates,
    Distances(Distance),
}

/// Includes `from` and excludes `to`. Each is a number, or text in the field's format.
#[derive(Clone, Debug, Default)]
pub struct Range {
    pub key: Option<String>,
    pub from: Option<Value>,
    pub to: Option<Value>,
}

#[derive(Clone, Debug)]
pub struct IpRanges {
    pub source: Source,
    pub keyed: bool,
    /// Ascending.
    pub ranges: Vec<IpRange>,
}

/// Includes `from` and excludes `to`. IPv4 addresses are mapped into IPv6.
#[derive(Clone, Debug, Default)]
pub struct IpRange {
    pub key: Option<String>,
    pub from: Option<u128>,
    pub to: Option<u128>,
}

pub(super) fn numbers(body: &Body) -> Result<Kind> {
    let (source, keyed, ranges) = read(body, range, |param| Err(param.unknown()))?;
    Ok(Kind::Ranges(Ranges { source, of: RangeOf::Numbers, keyed, ranges }))
}

pub(super) fn dates(body: &Body) -> Result<Kind> {
    let mut zone = Zone::UTC;
    let (source, keyed, ranges) = read(body, range, |param| match param.key {
        "time_zone" => param.zone().map(|given| zone = given),
        _ => Err(param.unknown()),
    })?;
    Ok(Kind::Ranges(Ranges { source: Source { zone, ..source }, of: RangeOf::Dates, keyed, ranges }))
}

pub(super) fn distances(body: &Body) -> Result<Kind> {
    source::refuse_script(body)?;
    let mut distance = DistanceParams::default();
    let (source, keyed, ranges) = read(body, range, |param| distance.set(param))?;
    Ok(Kind::Ranges(Ranges { source, of: RangeOf::Distances(distance.finish(body.name)?), keyed, ranges }))
}

pub(super) fn addresses(body: &Body) -> Result<Kind> {
    source::refuse_script(body)?;
    let (source, keyed, mut ranges) = read(body, ip_range, |param| Err(param.unknown()))?;
    ranges.sort_by_key(|range| (range.from, range.to.is_none(), range.to));
    Ok(Kind::IpRanges(IpRanges { source, keyed, ranges }))
}

/// The source, whether buckets are keyed, and the ranges.
fn read<T>(
    body: &Body,
    one: fn(&Object) -> Result<T>,
    mut other: impl FnMut(Param) -> Result<()>,
) -> Result<(Source, bool, Vec<T>)> {
    let (mut keyed, mut ranges) = (false, Vec::new());
    let source = source::with(body, |param| {
        match param.key {
            "ranges" => {
                let read = |item: Param| one(item.object()?).map_err(|cause| param.failed(cause));
                ranges = param.items().map(read).collect::<Result<_>>()?;
            }
            "keyed" => keyed = param.boolean()?,
            _ => other(param)?,
        }
        Ok(())
    })?;
    if ranges.is_empty() {
        return Err(Error::illegal_argument(format!("No [ranges] specified for the [{}] aggregation", body.name)));
    }
    Ok((source, keyed, ranges))
}

fn given(object: &Object) -> impl Iterator<Item = Param<'_>> {
    params("range", object).filter(|param| !param.value.is_null())
}

fn range(object: &Object) -> Result<Range> {
    let mut range = Range::default();
    for param in given(object) {
        match param.key {
            "key" => range.key = Some(json::string("key", param.value)?),
            "from" => range.from = param.bound()?,
            "to" => range.to = param.bound()?,
            _ => return Err(param.unknown()),
        }
    }
    Ok(range)
}

fn ip_range(object: &Object) -> Result<IpRange> {
    let (mut range, mut mask) = (IpRange::default(), None);
    for param in given(object) {
        match param.key {
            "key" => range.key = Some(json::string("key", param.value)?),
            "from" => range.from = Some(address(param.text()?)?.0),
            "to" => range.to = Some(address(param.text()?)?.0),
            "mask" => mask = Some(param.text()?),
            _ => return Err(param.unknown()),
        }
    }
    let Some(mask) = mask else { return Ok(range) };
    let malformed = || Error::illegal_argument(format!("Expected [ip/prefix] but was [{mask}]"));
    let (start, prefix) = mask.split_once('/').ok_or_else(malformed)?;
    let (start, bits) = address(start)?;
    let free = prefix.parse().ok().and_then(|prefix| bits.checked_sub(prefix)).ok_or_else(malformed)?;
    let rest = u128::MAX.checked_shr(128 - free).unwrap_or(0);
    let key = range.key.or_else(|| Some(mask.to_owned()));
    Ok(IpRange { key, from: Some(start & !rest).filter(|&from| from > 0), to: (start | rest).checked_add(1) })
}

/// With how many bits it was written in.
fn address(text: &str) -> Result<(u128, u32)> {
    match text.parse() {
        Ok(IpAddr::V4(address)) => Ok((address.to_ipv6_mapped().into(), 32)),
        Ok(IpAddr::V6(address)) => Ok((address.into(), 128)),
        Err(_) => Err(Error::illegal_argument(format!("'{text}' is not an IP string literal."))),
    }
}
