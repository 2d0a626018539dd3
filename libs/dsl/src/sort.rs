//! The `sort` of a search.

use std::cmp::Ordering;

use serde_json::{Map, Value};
use shoal_geo::{DistanceType, DistanceUnit, GeoPoint};
use shoal_model::{Error, ErrorKind, Result, Script};

use crate::json::{self, token, unknown_field, wrong_type};
use crate::query::reader::{Reader, count, script};
use crate::query::{Query, Validation, distance_type};

/// One criterion of a sort.
#[derive(Clone, Debug, PartialEq)]
pub struct SortSpec {
    pub by: SortBy,
    pub order: SortOrder,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SortBy {
    Score,
    Doc,
    /// The shard's number, then the order written.
    ShardDoc,
    Field(FieldSort),
    GeoDistance(Box<DistanceSort>),
    Script(Box<ScriptSort>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct DistanceSort {
    pub field: String,
    pub origins: Vec<GeoPoint>,
    pub unit: DistanceUnit,
    pub measure: DistanceType,
    pub mode: Option<SortMode>,
    pub ignore_unmapped: bool,
    pub nested: Option<Box<NestedSort>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScriptSort {
    pub script: Script,
    pub gives_text: bool,
    pub mode: Option<SortMode>,
    pub nested: Option<Box<NestedSort>>,
}

/// The nested objects whose values a document is sorted by.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NestedSort {
    pub path: String,
    pub filter: Option<Query>,
    pub max_children: Option<u32>,
    /// A level further down, where the values are.
    pub nested: Option<Box<NestedSort>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FieldSort {
    pub field: String,
    pub missing: SortMissing,
    /// Which of a document's values counts. Unless told, the least going up and the greatest going down.
    pub mode: Option<SortMode>,
    /// The type that the field is taken to have in an index that does not map it.
    pub unmapped_type: Option<String>,
    pub numeric_type: Option<NumericType>,
    pub nested: Option<Box<NestedSort>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortOrder {
    Asc,
    Desc,
}

/// Where a document without a value goes. First and last do not depend on the order.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum SortMissing {
    First,
    #[default]
    Last,
    /// A string, number or boolean that stands in for the value.
    Value(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortMode {
    Min,
    Max,
    Sum,
    Avg,
    Median,
}

/// The type that numbers are cast to, so that indices which map a field differently sort together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumericType {
    Long,
    Double,
    Date,
    DateNanos,
}

impl SortMode {
    pub(crate) const NAMES: [(&str, Self); 5] =
        [("min", Self::Min), ("max", Self::Max), ("sum", Self::Sum), ("avg", Self::Avg), ("median", Self::Median)];
}

impl SortOrder {
    pub fn parse(text: &str) -> Result<Self> {
        match text.to_ascii_uppercase().as_str() {
            "ASC" => Ok(Self::Asc),
            "DESC" => Ok(Self::Desc),
            other => {
                Err(Error::illegal_argument(format!("No enum constant org.opensearch.search.sort.SortOrder.{other}")))
            }
        }
    }

    /// Turns an ascending comparison into one in this order.
    #[inline]
    pub fn apply(self, ascending: Ordering) -> Ordering {
        match self {
            Self::Asc => ascending,
            Self::Desc => ascending.reverse(),
        }
    }
}

impl SortSpec {
    /// The most criteria that one sort may have. Each costs a value per hit.
    pub(crate) const MAX_CRITERIA: usize = 64;
    const MAX_ORIGINS: usize = 1024;

    /// Reads the value of `sort`. The result is empty for the default order, by falling score, however it was spelled.
    pub fn parse_list(json: &Value) -> Result<Vec<Self>> {
        let mut specs = Vec::new();
        match json {
            Value::Array(items) => items.iter().try_for_each(|item| push_item(item, &mut specs))?,
            Value::Number(_) | Value::Bool(_) => specs.push(Self::named(&json.to_string())?),
            _ => push_item(json, &mut specs)?,
        }
        if specs == [Self { by: SortBy::Score, order: SortOrder::Desc }] {
            specs.clear();
        }
        Ok(specs)
    }

    pub fn field(&self) -> Option<&FieldSort> {
        match &self.by {
            SortBy::Field(field) => Some(field),
            _ => None,
        }
    }

    fn named(name: &str) -> Result<Self> {
        let (by, order) = match name {
            "_score" => (SortBy::Score, SortOrder::Desc),
            "_doc" => (SortBy::Doc, SortOrder::Asc),
            "_shard_doc" => (SortBy::ShardDoc, SortOrder::Asc),
            _ => (SortBy::Field(FieldSort { field: name.to_owned(), ..FieldSort::default() }), SortOrder::Asc),
        };
        Ok(Self { by, order })
    }

    fn with_options(name: &str, options: &Value) -> Result<Self> {
        if matches!(name, "_script" | "_geo_distance" | "_geoDistance") {
            return Self::computed(name, options);
        }
        let mut spec = Self::named(name)?;
        let parser = if spec.by == SortBy::Score { "_score" } else { "field_sort" };
        match options {
            Value::String(order) => spec.order = SortOrder::parse(order)?,
            Value::Object(options) => spec.read_options(parser, options)?,
            other => return Err(malformed(format!("[{parser}] Expected START_OBJECT but was: {}", token(other)))),
        }
        Ok(spec)
    }

    fn computed(name: &str, options: &Value) -> Result<Self> {
        let mut body = Reader::of(name, options)?;
        let order = body.text("order")?.as_deref().map_or(Ok(SortOrder::Asc), SortOrder::parse)?;
        let (mode, mut nested) = (body.text("mode")?.as_deref().map(parse_mode).transpose()?, None);
        for key in NESTED_KEYS {
            body.get(key, |key, value| read_nested(&mut nested, key, value))?;
        }
        let by = if name == "_script" {
            let gives_text = body.choice("type", &[("number", false), ("string", true)])?;
            let gives_text = gives_text.ok_or_else(|| Error::illegal_argument("Required [type]"))?;
            SortBy::Script(ScriptSort { script: body.need("script", script)?, gives_text, mode, nested }.into())
        } else if mode == Some(SortMode::Sum) {
            return Err(Error::illegal_argument("sort_mode [sum] isn't supported for sorting by geo distance"));
        } else {
            let unit = body.text("unit")?.as_deref().map_or(Ok(DistanceUnit::METERS), DistanceUnit::parse)?;
            let (measure, validation) = (distance_type(&mut body)?, Validation::read(&mut body)?);
            let ignore_unmapped = body.flag("ignore_unmapped", false)?;
            let (field, origins) = body.field()?;
            let origins =
                if origins[0].is_number() { std::slice::from_ref(origins) } else { json::one_or_many(origins) };
            if !(1..=Self::MAX_ORIGINS).contains(&origins.len()) {
                return Err(Error::illegal_argument(format!(
                    "a distance sort needs 1 to {} points",
                    Self::MAX_ORIGINS
                )));
            }
            let origins = origins.iter().map(|at| validation.check(GeoPoint::from_json(at)?)).collect::<Result<_>>()?;
            let field = field.to_owned();
            SortBy::GeoDistance(DistanceSort { field, origins, unit, measure, mode, ignore_unmapped, nested }.into())
        };
        body.finish().map(|()| Self { by, order })
    }

    fn read_options(&mut self, parser: &str, options: &Map<String, Value>) -> Result<()> {
        // `_doc` takes the options of a field. None can matter to it, as every document has one number.
        let mut of_doc = FieldSort::default();
        for (key, value) in options {
            let option = SortOption { parser, key, value };
            match (key.as_str(), &mut self.by) {
                ("order", _) => self.order = option.text(SortOrder::parse)?,
                (_, SortBy::Doc) => of_doc.read_option(&option)?,
                (_, SortBy::Field(field)) => field.read_option(&option)?,
                _ => return Err(option.unknown()),
            }
        }
        Ok(())
    }
}

impl FieldSort {
    fn read_option(&mut self, option: &SortOption<'_>) -> Result<()> {
        match option.key {
            "missing" => self.missing = option.missing()?,
            "mode" => self.mode = Some(option.text(parse_mode)?),
            "unmapped_type" => self.unmapped_type = Some(option.text(|name| Ok(name.to_owned()))?),
            "numeric_type" => self.numeric_type = Some(option.text(parse_numeric_type)?),
            key if NESTED_KEYS.contains(&key) => read_nested(&mut self.nested, key, option.value)?,
            _ => return Err(option.unknown()),
        }
        Ok(())
    }
}

const NESTED_KEYS: [&str; 3] = ["nested", "nested_path", "nested_filter"];

fn read_nested(nested: &mut Option<Box<NestedSort>>, key: &str, value: &Value) -> Result<()> {
    let nested = nested.get_or_insert_default();
    match key {
        "nested_path" => nested.path = json::string(key, value)?,
        "nested_filter" => nested.filter = Some(Query::parse(value)?),
        _ => {
            let mut body = Reader::of(key, value)?;
            nested.path = body.need("path", json::string)?;
            nested.filter = body.get("filter", |_, filter| Query::parse(filter))?;
            nested.max_children = body.get("max_children", count)?;
            body.get("nested", |key, inner| read_nested(&mut nested.nested, key, inner))?;
            body.finish()?;
        }
    }
    Ok(())
}

fn push_item(item: &Value, specs: &mut Vec<SortSpec>) -> Result<()> {
    let mut push = |spec| {
        if specs.len() == SortSpec::MAX_CRITERIA {
            return Err(Error::illegal_argument(format!("a sort may have at most [{}] criteria", specs.len())));
        }
        specs.push(spec);
        Ok(())
    };
    match item {
        Value::String(name) => push(SortSpec::named(name)?),
        Value::Object(fields) => fields.iter().try_for_each(|(name, how)| push(SortSpec::with_options(name, how)?)),
        _ => Err(Error::illegal_argument(
            "malformed sort format, within the sort array, an object, or an actual string are allowed",
        )),
    }
}

struct SortOption<'a> {
    parser: &'a str,
    key: &'a str,
    value: &'a Value,
}

impl SortOption<'_> {
    fn text<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let text = self.value.as_str().ok_or_else(|| self.wrong_type())?;
        parse(text).map_err(|cause| {
            malformed(format!("[{}] failed to parse field [{}]", self.parser, self.key)).caused_by(cause)
        })
    }

    fn missing(&self) -> Result<SortMissing> {
        match self.value {
            Value::Array(_) | Value::Object(_) => Err(self.wrong_type()),
            Value::Null => Ok(SortMissing::Last),
            value if value == "_last" => Ok(SortMissing::Last),
            value if value == "_first" => Ok(SortMissing::First),
            value => Ok(SortMissing::Value(value.clone())),
        }
    }

    fn wrong_type(&self) -> Error {
        wrong_type(self.parser, self.key, self.value)
    }

    fn unknown(&self) -> Error {
        unknown_field(self.parser, self.key)
    }
}

fn parse_mode(text: &str) -> Result<SortMode> {
    let known = SortMode::NAMES.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    known.map(|(_, mode)| mode).ok_or_else(|| Error::illegal_argument(format!("Unknown SortMode [{text}]")))
}

fn parse_numeric_type(text: &str) -> Result<NumericType> {
    match text.to_ascii_lowercase().as_str() {
        "long" => Ok(NumericType::Long),
        "double" => Ok(NumericType::Double),
        "date" => Ok(NumericType::Date),
        "date_nanos" => Ok(NumericType::DateNanos),
        other => Err(Error::illegal_argument(format!(
            "invalid value for [numeric_type], must be [long, double, date, date_nanos], got {other}"
        ))),
    }
}

fn malformed(reason: String) -> Error {
    Error::new(ErrorKind::XContentParse, reason)
}
