//! Suggestions as terms: the analysed key, a zero byte, the weight, the context, then the input as it was written.

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_analysis::{Analyzer, Joining};
use shoal_geo::{DistanceUnit, GeoPoint, Grid};
use shoal_model::{Error, ErrorKind, Result};

use super::java;

const DEFAULT_GEO_PRECISION: u8 = 6;
const MAX_CONTEXTS: usize = 10;
/// In place of a context's number.
const NO_CONTEXT: u8 = u8::MAX;

#[derive(Clone)]
pub struct Completion {
    pub analyzer: Arc<Analyzer>,
    pub search_analyzer: Arc<Analyzer>,
    pub preserve_separators: bool,
    pub preserve_position_increments: bool,
    /// In UTF-16 units. A longer input is cut.
    pub max_input_length: usize,
    pub contexts: Vec<CompletionContext>,
}

impl Completion {
    /// What the keys of the suggestions for a text start with: one for each path through its tokens.
    pub fn search_keys(&self, text: &str) -> Result<Vec<Vec<u8>>> {
        self.keys(&self.search_analyzer, text)
    }

    pub(crate) fn keys(&self, analyzer: &Analyzer, text: &str) -> Result<Vec<Vec<u8>>> {
        let separator = self.preserve_separators.then_some('\u{1f}');
        let paths = analyzer.paths(text, Joining { separator, keeps_holes: self.preserve_position_increments })?;
        Ok(paths.into_iter().map(|path| path.into_bytes().into_iter().filter(|&byte| byte != 0).collect()).collect())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompletionContext {
    pub name: String,
    /// A field of the document whose values are contexts too.
    pub path: Option<String>,
    pub kind: ContextKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContextKind {
    Category,
    /// With the length of its geohashes.
    Geo {
        precision: u8,
    },
}

impl CompletionContext {
    /// Reads the `contexts` of a mapping.
    pub(crate) fn read_all(json: &Value) -> Result<Vec<Self>> {
        let all = json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice);
        if all.len() > MAX_CONTEXTS {
            let reason = format!("Limit of completion field contexts [{MAX_CONTEXTS}] has been exceeded");
            return Err(Error::illegal_argument(reason));
        }
        all.iter().map(Self::read).collect()
    }

    fn read(json: &Value) -> Result<Self> {
        let fault = |reason: String| Error::new(ErrorKind::Parse, reason);
        let text = |key: &str| json.get(key).map(|value| java::text(value).into_owned());
        let required = |key: &str| text(key).ok_or_else(|| fault(format!("missing [{key}] in context mapping")));
        let (name, kind) = (required("name")?, required("type")?);
        let (kind, known) = match kind.to_lowercase().as_str() {
            "category" => (ContextKind::Category, &["name", "type", "path"][..]),
            "geo" => {
                let precision = json.get("precision").map_or(Ok(DEFAULT_GEO_PRECISION), geo_precision)?;
                (ContextKind::Geo { precision }, &["name", "type", "path", "precision"][..])
            }
            _ => return Err(Error::illegal_argument(format!("No context type for [{kind}]"))),
        };
        match json.as_object().into_iter().flatten().find(|(key, _)| !known.contains(&key.as_str())) {
            Some((key, _)) => Err(fault(format!("unknown parameter [{key}] in the context mapping [{name}]"))),
            None => Ok(Self { name, path: text("path"), kind }),
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut json = match self.kind {
            ContextKind::Category => json!({"name": self.name, "type": "CATEGORY"}),
            ContextKind::Geo { precision } => json!({"name": self.name, "type": "GEO", "precision": precision}),
        };
        if let Some(path) = &self.path {
            json["path"] = path.as_str().into();
        }
        json
    }

    /// Adds the categories or geohashes in one value, or in an array of them.
    pub(crate) fn read_values(&self, json: &Value, values: &mut Vec<String>) -> Result<()> {
        match (self.kind, json) {
            (_, Value::Null) => {}
            (kind, Value::Array(items)) if kind == ContextKind::Category || !json[0].is_number() => {
                items.iter().try_for_each(|item| self.read_values(item, values))?;
            }
            (ContextKind::Category, Value::Object(_)) => {
                let reason = "contexts must be a string, number or boolean or a list of string, number or boolean";
                return Err(Error::new(ErrorKind::Parse, reason));
            }
            (ContextKind::Category, _) => values.push(java::text(json).into()),
            (ContextKind::Geo { precision }, _) => values.push(GeoPoint::from_json(json)?.geohash(precision.into())),
        }
        Ok(())
    }
}

/// A distance gives the smallest cells that are at least so large.
fn geo_precision(json: &Value) -> Result<u8> {
    let Some(text) = json.as_str().filter(|text| text.parse::<i64>().is_err()) else {
        return Grid::geohash(json).map(|(Grid::Geohash(length) | Grid::Geotile(length))| length);
    };
    let meters = DistanceUnit::METERS.read_str(text)?;
    let length = Grid::geohash_length_within(meters).min(Grid::MAX_GEOHASH);
    Ok((length - u8::from(Grid::Geohash(length).diagonal() < meters)).max(1))
}

/// One term of a completion field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompletionEntry<'a> {
    pub key: &'a [u8],
    pub weight: u32,
    /// The input as it was written.
    pub surface: &'a str,
    /// A place in [`Completion::contexts`], and a category or geohash.
    pub context: Option<(usize, &'a str)>,
}

impl<'a> CompletionEntry<'a> {
    pub fn decode(term: &'a [u8]) -> Option<Self> {
        let (key, rest) = term.split_at(term.iter().position(|&byte| byte == 0)?);
        let (&[_, a, b, c, d, place], rest) = rest.split_first_chunk()?;
        let (context, surface) = str::from_utf8(rest).ok()?.rsplit_once('\0')?;
        let context = (place != NO_CONTEXT).then_some((place.into(), context));
        Some(Self { key, weight: !u32::from_be_bytes([a, b, c, d]), surface, context })
    }

    /// Of the terms with one key, the heaviest is first.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let (place, context) = self.context.map_or((NO_CONTEXT, ""), |(place, value)| (place as u8, value));
        [self.key, &[0], &(!self.weight).to_be_bytes(), &[place], context.as_bytes(), &[0], self.surface.as_bytes()]
            .concat()
    }
}
