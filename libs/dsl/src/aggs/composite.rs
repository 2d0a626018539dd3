//! The `composite` aggregation.

use std::collections::BTreeSet;

use serde_json::Value;
use shoal_dates::Rounding;
use shoal_model::{Error, ErrorKind, Result};

use super::histogram::{DateSteps, positive_interval};
use super::param::{Body, Param};
use super::{Cells, Kind, Source, source};
use crate::json::{self, Object};

#[derive(Clone, Debug)]
pub struct Composite {
    pub size: usize,
    pub sources: Vec<CompositeSource>,
    /// One for each source. Null stands for the bucket of documents without a value.
    pub after: Option<Vec<Value>>,
}

#[derive(Clone, Debug)]
pub struct CompositeSource {
    pub name: String,
    pub source: Source,
    pub grouping: Grouping,
    pub descending: bool,
    /// Whether documents without a value have a key.
    pub missing_bucket: bool,
    pub missing_first: bool,
}

#[derive(Clone, Debug)]
pub enum Grouping {
    Terms,
    Histogram(f64),
    Dates(Rounding),
    Tiles(Cells),
}

pub(super) fn parse(body: &Body) -> Result<Kind> {
    let (mut size, mut sources, mut after) = (10, None, None);
    for param in body.params() {
        match param.key {
            "size" => size = param.size("size", body.name)?,
            "sources" => {
                let read = |item: Param| named_source(item.object()?, body).map_err(|cause| param.failed(cause));
                sources = Some(param.sources()?.map(read).collect::<Result<Vec<_>>>()?);
            }
            "after" if param.value.is_null() => {}
            "after" => after = Some(param.object()?),
            _ => return Err(param.unknown()),
        }
    }
    let sources = sources.ok_or_else(|| Error::illegal_argument("Required [sources]"))?;
    if sources.is_empty() {
        return Err(body.unbuilt("Composite [sources] cannot be null or empty"));
    }
    let mut names = BTreeSet::new();
    if let Some(CompositeSource { name, .. }) = sources.iter().find(|source| !names.insert(&source.name)) {
        return Err(body.unbuilt(format!("Composite source names must be unique, found duplicates: [{name}]")));
    }
    let after = after.map(|after| read_after(after, &sources)).transpose()?;
    Ok(Kind::Composite(Composite { size, sources, after }))
}

fn read_after(after: &Object, sources: &[CompositeSource]) -> Result<Vec<Value>> {
    if after.len() != sources.len() {
        let (values, sources) = (after.len(), sources.len());
        return Err(Error::illegal_argument(format!("[after] has {values} value(s) but [sources] has {sources}")));
    }
    let read = |CompositeSource { name, missing_bucket, .. }: &CompositeSource| match after.get(name) {
        None => Err(Error::illegal_argument(format!("Missing value for [after.{name}]"))),
        Some(value) if json::is_scalar(value) || value.is_null() && *missing_bucket => Ok(value.clone()),
        Some(value) => Err(Error::illegal_argument(format!(
            "Invalid value for [after.{name}], expected comparable, got [{value}]"
        ))),
    };
    sources.iter().map(read).collect()
}

fn only_member<'a>(object: &'a Object, what: &str) -> Result<(&'a str, &'a Object)> {
    match (object.iter().next(), object.len()) {
        (Some((key, value)), 1) => Ok((key, json::object(key, value)?)),
        _ => Err(Error::parsing(format!("a source of a composite aggregation must have exactly one {what}"))),
    }
}

fn named_source(object: &Object, composite: &Body) -> Result<CompositeSource> {
    let (name, typed) = only_member(object, "name")?;
    let (given, object) = only_member(typed, "type")?;
    let type_name = ["terms", "histogram", "date_histogram", "geotile_grid"].into_iter().find(|known| *known == given);
    let type_name = type_name.ok_or_else(|| Error::parsing(format!("invalid source type: {given}")))?;
    let body = Body { type_name, object, ..*composite };
    if let Some(missing) = body.params().find(|param| param.key == "missing") {
        return Err(Error::new(ErrorKind::XContentParse, format!("{}: use [missing_bucket]", missing.unknown())));
    }

    let (mut descending, mut missing_bucket, mut missing_first) = (false, false, None);
    let (mut interval, mut dates, mut tiles) = (None, DateSteps::default(), Cells::tiles());
    let mut source = source::with(&body, |param| {
        match (param.key, type_name) {
            ("order", _) => descending = param.choice(&[("asc", false), ("desc", true)])?,
            ("missing_bucket", _) => missing_bucket = param.boolean()?,
            ("missing_order", _) => {
                missing_first = param.choice(&[("default", None), ("first", Some(true)), ("last", Some(false))])?
            }
            ("interval", "histogram") => interval = Some(positive_interval(param, name)?),
            (_, "date_histogram") if dates.set(param)? => {}
            (_, "geotile_grid") => tiles.set(param)?,
            _ => return Err(param.unknown()),
        }
        Ok(())
    })?;
    if missing_first.is_some() && !missing_bucket {
        return Err(Error::illegal_argument("missing_order require missing_bucket is true"));
    }
    let grouping = match type_name {
        "histogram" => Grouping::Histogram(interval.ok_or_else(|| Error::illegal_argument("Required [interval]"))?),
        "date_histogram" => Grouping::Dates(dates.rounding()?),
        "geotile_grid" => Grouping::Tiles(tiles),
        _ => Grouping::Terms,
    };
    source.zone = dates.zone;
    let missing_first = missing_first.unwrap_or(!descending);
    Ok(CompositeSource { name: name.to_owned(), source, grouping, descending, missing_bucket, missing_first })
}
