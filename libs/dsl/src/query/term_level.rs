//! Queries for exact values.

use serde_json::Value;
use shoal_dates::{DateFormat, Zone};
use shoal_geo::Relation;
use shoal_model::{Error, ErrorKind, Result, Script};

use super::compound::decoded;
use super::reader::{Reader, count, script};
use super::{Fuzziness, FuzzyOptions, Options, QueryKind, RegexpFlags, Rewrite};
use crate::json;

#[derive(Clone, Debug, PartialEq)]
pub struct TermQuery {
    pub field: String,
    /// A string, number or boolean.
    pub value: Value,
    pub case_insensitive: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TermsQuery {
    pub field: String,
    /// Strings, numbers or booleans.
    pub values: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PatternQuery {
    pub kind: PatternKind,
    pub field: String,
    pub value: String,
    pub case_insensitive: bool,
    /// `None` for the default of the kind.
    pub rewrite: Option<Rewrite>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatternKind {
    Prefix,
    Wildcard,
    Regexp { flags: RegexpFlags, max_states: Option<u32> },
    Fuzzy(FuzzyOptions),
}

/// Where a `terms_set` finds how many of its terms a document must have.
#[derive(Clone, Debug, PartialEq)]
pub enum RequiredTerms {
    Field(String),
    Script(Script),
}

#[derive(Clone, Debug, PartialEq)]
pub struct RangeQuery {
    pub field: String,
    pub lower: Limit,
    pub upper: Limit,
    pub format: Option<String>,
    pub time_zone: Option<String>,
    /// For fields that hold ranges.
    pub relation: Relation,
}

/// One end of a range, whose value is a string, number or boolean.
pub type Limit = std::ops::Bound<Value>;

pub(super) fn match_all(options: &mut Options<'_>) -> Result<QueryKind> {
    options.body.iter().try_for_each(|(key, value)| options.common_declared(key, value, &[])).map_err(as_parsing)?;
    Ok(QueryKind::MatchAll)
}

pub(super) fn match_none(options: &mut Options<'_>) -> Result<QueryKind> {
    options.body.iter().try_for_each(|(key, value)| options.common(key, value))?;
    Ok(QueryKind::MatchNone)
}

pub(super) fn ids(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut ids = Vec::new();
    for (key, value) in options.body {
        if key == "values" {
            ids = json::strings(key, value).map_err(|cause| as_parsing(json::failed_field("ids", key, cause)))?;
        } else {
            options.common_declared(key, value, &["values"]).map_err(as_parsing)?;
        }
    }
    Ok(QueryKind::Ids(ids))
}

fn as_parsing(error: Error) -> Error {
    match error.kind() {
        ErrorKind::XContentParse => Error::parsing(error.reason()).caused_by(error),
        _ => error,
    }
}

pub(super) fn exists(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut field = None;
    for (key, value) in options.body {
        let value = options.scalar(key, value)?;
        match key.as_str() {
            "field" => field = Some(json::string(key, value)?),
            _ => options.common(key, value)?,
        }
    }
    match field {
        None => Err(Error::parsing("[exists] must be provided with a [field]")),
        Some(field) if field.is_empty() => Err(no_field()),
        Some(field) => Ok(QueryKind::Exists(field)),
    }
}

fn no_field() -> Error {
    Error::illegal_argument("field name is null or empty")
}

fn named_field<'a>(options: &Options<'a>) -> Result<(&'a str, &'a Value)> {
    options.field()?.filter(|(field, _)| !field.is_empty()).ok_or_else(no_field)
}

/// Reads `{field: value}` or `{field: {"value": value, ...}}`, where `alias` may stand for `value`.
pub(super) fn field_and_value<'a>(options: &Options<'a>, alias: &str) -> Result<(&'a str, &'a Value, Reader<'a>)> {
    let (field, mut found) = named_field(options)?;
    let mut body = options.reader();
    body.left.clear();
    if let Value::Object(long_form) = found {
        body = Reader::new(options.name, long_form);
        found = body.raw("value").or(body.raw(alias)).unwrap_or(&Value::Null);
    }
    match found {
        Value::Null => match body.left.iter().find(|(key, _)| !KNOWN_BESIDE_A_VALUE.contains(key)) {
            Some((key, _)) => Err(options.unknown(key)),
            None => Err(Error::illegal_argument("value cannot be null")),
        },
        Value::Array(_) => Err(Error::parsing(format!("[{}] query does not support array of values", options.name))),
        _ => Ok((field, options.scalar(field, found)?, body)),
    }
}

/// Any other key where the value is missing is more likely the value, misspelled.
const KNOWN_BESIDE_A_VALUE: [&str; 6] = ["boost", "_name", "case_insensitive", "rewrite", "flags", "fuzziness"];

pub(super) fn term(options: &mut Options<'_>) -> Result<QueryKind> {
    let (field, value, mut body) = field_and_value(options, "term")?;
    let case_insensitive = body.flag("case_insensitive", false)?;
    options.finish(body, QueryKind::Term(TermQuery { field: field.to_owned(), value: value.clone(), case_insensitive }))
}

pub(super) fn pattern(options: &mut Options<'_>) -> Result<QueryKind> {
    let alias = if options.name == "fuzzy" { "term" } else { options.name };
    let (field, value, mut body) = field_and_value(options, alias)?;
    let kind = match options.name {
        "prefix" => PatternKind::Prefix,
        "wildcard" => PatternKind::Wildcard,
        "regexp" => regexp_options(&mut body)?,
        _ => PatternKind::Fuzzy(fuzzy_options(&mut body)?),
    };
    let query = PatternQuery {
        kind,
        field: field.to_owned(),
        value: json::string(field, value)?,
        case_insensitive: options.name != "fuzzy" && body.flag("case_insensitive", false)?,
        rewrite: body.get("rewrite", Rewrite::read)?,
    };
    options.finish(body, QueryKind::Pattern(query))
}

pub(super) fn regexp_options(body: &mut Reader<'_>) -> Result<PatternKind> {
    let flags = body.get("flags_value", RegexpFlags::from_bits)?.or(body.get("flags", RegexpFlags::read)?);
    let max_states = body.get("max_determinized_states", count)?;
    Ok(PatternKind::Regexp { flags: flags.unwrap_or(RegexpFlags::ALL), max_states })
}

pub(super) fn fuzzy_options(body: &mut Reader<'_>) -> Result<FuzzyOptions> {
    let defaults = FuzzyOptions::default();
    Ok(FuzzyOptions {
        fuzziness: body.get("fuzziness", Fuzziness::read)?,
        prefix_length: body.get("prefix_length", count)?.unwrap_or(0) as usize,
        max_expansions: body.get("max_expansions", count)?.map_or(defaults.max_expansions, |most| most as usize),
        transpositions: body.flag("transpositions", true)?,
        ..defaults
    })
}

pub(super) fn terms_set(options: &mut Options<'_>) -> Result<QueryKind> {
    let (field, body) = named_field(options)?;
    let mut body = Reader::of(options.name, body)?;
    let scalars =
        |key: &str, terms| json::one_or_many(terms).iter().map(|term| options.scalar(key, term).cloned()).collect();
    let terms = TermsQuery { field: field.to_owned(), values: body.need("terms", scalars)? };
    let required = match (body.text("minimum_should_match_field")?, body.get("minimum_should_match_script", script)?) {
        (Some(field), None) => RequiredTerms::Field(field),
        (None, Some(script)) => RequiredTerms::Script(script),
        _ => {
            return Err(Error::illegal_argument(
                "[terms_set] requires one of [minimum_should_match_field] and [minimum_should_match_script]",
            ));
        }
    };
    options.finish(body, QueryKind::TermsSet(terms, required))
}

pub(super) fn check_lookup(spec: &Value) -> Result<()> {
    let mut body = Reader::of("terms_lookup", spec)?;
    ["index", "path"].into_iter().try_for_each(|key| body.need(key, json::string).map(drop))?;
    // A stored field has the values that the source has.
    body.flag("store", false)?;
    body.text("routing")?;
    match (body.text("id")?, body.raw("query")) {
        (Some(_), None) | (None, Some(_)) => body.finish(),
        _ => {
            Err(Error::illegal_argument("[terms] query lookup element requires specifying either the id or the query."))
        }
    }
}

/// The runs of a serialized Roaring bitmap.
fn bitmap(values: &[Value]) -> Result<Vec<(u32, u32)>> {
    let encoded = match values {
        [] => return Ok(Vec::new()),
        [encoded] => decoded("terms", encoded)?,
        _ => {
            return Err(Error::illegal_argument(
                "Invalid value for bitmap type: Expected a single-element array with a base64 encoded serialized bitmap.",
            ));
        }
    };
    let bitmap = roaring::RoaringBitmap::deserialize_from(encoded.as_slice())
        .map_err(|why| Error::illegal_argument(format!("Failed to deserialize the bitmap: {why}")))?;
    let mut numbers = bitmap.iter();
    Ok(std::iter::from_fn(|| numbers.next_range()).map(|run| run.into_inner()).collect())
}

pub(super) fn terms(options: &mut Options<'_>) -> Result<QueryKind> {
    let (mut query, mut is_bitmap, mut is_lookup) = (None, false, false);
    for (key, value) in options.body {
        match value {
            Value::Array(_) | Value::Object(_) if query.is_some() || is_lookup => {
                return Err(Error::parsing("[terms] query does not support multiple fields"));
            }
            Value::Array(values) if values.iter().any(Value::is_null) => {
                return Err(Error::parsing("No value specified for terms query"));
            }
            Value::Array(_) if key.is_empty() => return Err(no_field()),
            Value::Array(values) => {
                let values = values.iter().map(|value| options.scalar(key, value).cloned()).collect::<Result<_>>()?;
                query = Some(TermsQuery { field: key.clone(), values });
            }
            Value::Object(_) => is_lookup = check_lookup(value).map(|()| true)?,
            _ if key == "value_type" && value == "default" => {}
            _ if key == "value_type" && value == "bitmap" => is_bitmap = true,
            _ => options.common(key, options.scalar(key, value)?)?,
        }
    }
    match query {
        Some(query) if is_bitmap => Ok(QueryKind::Bitmap(query.field, bitmap(&query.values)?)),
        Some(query) => Ok(QueryKind::Terms(query)),
        None if is_lookup => Ok(QueryKind::Unfetched),
        None => Err(Error::parsing(
            "[terms] query requires a field name, followed by array of terms or a document lookup specification",
        )),
    }
}

pub(super) fn range(options: &mut Options<'_>) -> Result<QueryKind> {
    let (field, body) = named_field(options)?;
    let body = body.as_object().ok_or_else(|| options.unknown(field))?;
    let (mut from, mut to, mut include_lower, mut include_upper) = (None, None, true, true);
    let (mut format, mut time_zone, mut relation) = (None, None, Relation::Intersects);
    for (key, value) in body {
        let limit = || if value.is_null() { Ok(None) } else { options.scalar(key, value).map(Some) };
        match key.as_str() {
            "from" => from = limit()?,
            "to" => to = limit()?,
            "gt" | "gte" => (from, include_lower) = (limit()?, key == "gte"),
            "lt" | "lte" => (to, include_upper) = (limit()?, key == "lte"),
            "include_lower" => include_lower = json::boolean(key, value)?,
            "include_upper" => include_upper = json::boolean(key, value)?,
            "format" => format = Some(json::string(key, value)?),
            "time_zone" => time_zone = Some(json::string(key, value)?),
            "relation" => relation = range_relation(&json::string(key, value)?)?,
            _ => options.common(key, value)?,
        }
    }
    // A bad one is refused even where no shard has a date in the field.
    format.as_deref().map(DateFormat::parse).transpose()?;
    time_zone.as_deref().map(Zone::parse).transpose()?;
    let (lower, upper) = (limit(from, include_lower), limit(to, include_upper));
    Ok(QueryKind::Range(RangeQuery { field: field.to_owned(), lower, upper, format, time_zone, relation }))
}

fn limit(value: Option<&Value>, included: bool) -> Limit {
    match value.cloned() {
        None => Limit::Unbounded,
        Some(value) if included => Limit::Included(value),
        Some(value) => Limit::Excluded(value),
    }
}

fn range_relation(name: &str) -> Result<Relation> {
    match name.to_ascii_lowercase().as_str() {
        "intersects" | "within" | "contains" => Relation::parse(name),
        "disjoint" => Err(Error::illegal_argument(format!("[range] query does not support relation [{name}]"))),
        _ => Err(Error::illegal_argument(format!("{name} is not a valid relation"))),
    }
}
