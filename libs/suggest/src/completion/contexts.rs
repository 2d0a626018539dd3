//! The contexts that a completion must have one of.

use serde_json::Value;
use shoal_dsl::json::{Object, is_scalar, one_or_many, string};
use shoal_geo::{GeoPoint, Grid};
use shoal_mapping::{CompletionContext, ContextKind};
use shoal_model::{Error, ErrorKind, Result};

use crate::options::Options;

const MAX_WANTED: usize = 10_000;

pub(super) struct Wanted {
    /// A place among the field's contexts.
    place: usize,
    value: String,
    is_prefix: bool,
    boost: f32,
}

/// Empty for a field without contexts.
pub(super) fn read(given: &Object, contexts: &[CompletionContext]) -> Result<Vec<Wanted>> {
    if contexts.is_empty() && !given.is_empty() {
        return Err(Error::illegal_argument("suggester [completion] doesn't expect any context"));
    }
    let mut wanted = Vec::new();
    for (name, json) in given {
        let Some(place) = contexts.iter().position(|context| context.name == *name) else {
            let known: Vec<&str> = contexts.iter().map(|context| &*context.name).collect();
            return Err(Error::illegal_argument(format!(
                "Unknown context name [{name}], must be one of [{}]",
                known.join(", ")
            )));
        };
        for item in one_or_many(json) {
            match contexts[place].kind {
                ContextKind::Category => wanted.push(category(place, item)?),
                ContextKind::Geo { precision } => wanted.append(&mut cells(place, item, precision.into())?),
            }
            if wanted.len() > MAX_WANTED {
                return Err(Error::illegal_argument(format!("a completion may ask for at most {MAX_WANTED} contexts")));
            }
        }
    }
    if wanted.is_empty() && !contexts.is_empty() {
        return Err(Error::illegal_argument("Missing mandatory contexts in context query"));
    }
    Ok(wanted)
}

/// The boost of the best of those that a context is.
pub(super) fn boost(wanted: &[Wanted], (place, value): (usize, &str)) -> Option<f32> {
    let fits =
        |it: &&Wanted| it.place == place && if it.is_prefix { value.starts_with(&it.value) } else { value == it.value };
    wanted.iter().filter(fits).map(|it| it.boost).reduce(f32::max)
}

fn read_boost(options: &mut Options<'_>) -> Result<f32> {
    Ok(options.count("boost", 1, 1..=i32::MAX as usize)? as f32)
}

fn category(place: usize, json: &Value) -> Result<Wanted> {
    if is_scalar(json) {
        return Ok(Wanted { place, value: string("context", json)?, is_prefix: false, boost: 1.0 });
    }
    let mut options = Options::new("category", json)?;
    let value =
        options.text("context")?.ok_or_else(|| Error::new(ErrorKind::Parse, "a category needs its [context]"))?;
    let wanted = Wanted { place, value, is_prefix: options.flag("prefix", false)?, boost: read_boost(&mut options)? };
    options.finish(wanted)
}

fn geohash_length(json: &Value) -> Result<usize> {
    Grid::geohash(json).map(|(Grid::Geohash(length) | Grid::Geotile(length))| length.into())
}

/// The cell of a point. At the field's own precision its neighbours count too, and at coarser ones when asked for.
fn cells(place: usize, json: &Value, finest: usize) -> Result<Vec<Wanted>> {
    let (mut length, mut boost, mut neighbours) = (finest, 1.0, Vec::new());
    let point = if json.is_object() {
        let mut options = Options::new("geo", json)?;
        let (context, lat, lon) = (options.get("context"), options.get("lat"), options.get("lon"));
        length = options.get("precision").map_or(Ok(finest), geohash_length)?.min(finest);
        neighbours = options
            .get("neighbours")
            .map(one_or_many)
            .unwrap_or_default()
            .iter()
            .map(geohash_length)
            .collect::<Result<_>>()?;
        boost = read_boost(&mut options)?;
        options.finish(context.cloned().unwrap_or_else(|| serde_json::json!({"lat": lat, "lon": lon})))?
    } else {
        json.clone()
    };
    let own = GeoPoint::from_json(&point)?.geohash(length);
    let mut hashes = vec![own.clone()];
    let around = if neighbours.is_empty() && length == finest {
        vec![length]
    } else {
        neighbours.into_iter().filter(|it| *it < length).collect()
    };
    for length in around {
        let (grid, cell) = Grid::parse_geohash(&own[..length])?;
        hashes.extend(grid.neighbours(cell).into_iter().chain([cell]).map(|cell| grid.name(cell)));
    }
    Ok(hashes.into_iter().map(|value| Wanted { place, is_prefix: value.len() < finest, value, boost }).collect())
}
