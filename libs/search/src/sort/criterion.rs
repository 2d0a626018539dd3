//! A criterion of a sort, read by the shard's mapping.

use serde_json::{Value, json};
use shoal_dsl::{
    DistanceSort, FieldSort, NestedSort, NumericType, ScriptSort, SortBy, SortMissing, SortMode, SortOrder, SortSpec,
};
use shoal_mapping::{Field, FieldKind, FlatKey, Mapping, NumberCodec, NumberType, Resolution, ip, java};
use shoal_model::{Error, ErrorKind, IndexSettings, Result};
use shoal_reduce::SortValue;
use shoal_resources::Budget;
use shoal_rows::{FieldId, FrequencyFilter};

use super::computed::{Objects, Source};
use super::number::{NumberSort, Shown};
use crate::ShardContext;
use crate::compile::refused;
use crate::scripts::{Program, Purpose};

/// Of a `_shard_doc`, below the number of the shard.
const SEQ_NO_BITS: u32 = 40;

pub struct Criterion<'a> {
    pub name: String,
    pub descending: bool,
    /// `None` if no document has a value.
    pub field: Option<FieldId>,
    pub kind: Kind,
    pub source: Source<'a>,
    pub objects: Option<Objects<'a>>,
    /// For a text field, whose column is built on demand.
    pub fielddata: Option<(FrequencyFilter, Budget)>,
}

pub enum Kind {
    Score,
    Number(NumberSort),
    Term(TermSort),
}

#[derive(Default)]
pub struct TermSort {
    /// What the terms start with, and hits do not show: the path of a key of a `flat_object`.
    pub lead: Vec<u8>,
    pub is_address: bool,
    pub takes_greatest: bool,
    pub missing_first: bool,
    /// Stands in for a missing value.
    pub substitute: Option<Vec<u8>>,
}

impl TermSort {
    pub fn shown(&self, term: &[u8]) -> SortValue {
        match term.try_into() {
            Ok(address) if self.is_address => SortValue::Ip(address),
            _ => SortValue::Bytes(term[self.lead.len()..].into()),
        }
    }
}

fn read_term(value: &Value, is_address: bool) -> Result<Vec<u8>> {
    let text = java::text(value);
    Ok(if is_address { ip::parse(&text)?.to_vec() } else { text.as_bytes().to_vec() })
}

impl<'a> Criterion<'a> {
    /// `level` is the nested path of the documents to be sorted.
    pub fn new(spec: &SortSpec, level: Option<FieldId>, context: &ShardContext<'a>) -> Result<Self> {
        let descending = spec.order == SortOrder::Desc;
        let (own, nested): (_, Option<&NestedSort>) = match &spec.by {
            SortBy::Score => return Ok(Self::score(descending)),
            SortBy::Doc => return Ok(Self::written_order("_doc", 0, descending)),
            SortBy::ShardDoc => {
                return Ok(Self::written_order("_shard_doc", u64::from(context.shard) << SEQ_NO_BITS, descending));
            }
            SortBy::Field(sort) => (Self::by_name(sort, descending, context), sort.nested.as_deref()),
            SortBy::GeoDistance(sort) => (Self::by_distance(sort, descending, context), sort.nested.as_deref()),
            SortBy::Script(sort) => (Self::by_script(sort, descending, context), sort.nested.as_deref()),
        };
        let whole = own.and_then(|own| {
            let has_values = own.field.is_some() || matches!(spec.by, SortBy::Script(_));
            let objects = nested.filter(|_| has_values).map(|nested| Objects::new(nested, level, context));
            Ok(Self { objects: objects.transpose()?.flatten(), ..own })
        });
        whole.map_err(|error| if error.kind() == ErrorKind::QueryShard { error.in_index(context.index) } else { error })
    }

    fn of(name: &str, descending: bool, field: Option<FieldId>, kind: Kind) -> Self {
        Self { name: name.to_owned(), descending, field, kind, source: Source::Column, objects: None, fielddata: None }
    }

    pub fn score(descending: bool) -> Self {
        Self::of("_score", descending, None, Kind::Score)
    }

    pub fn needs_scores(&self) -> bool {
        match &self.source {
            Source::NumberScript(program) | Source::TextScript(program) => program.needs_score(),
            _ => matches!(self.kind, Kind::Score),
        }
    }

    fn written_order(name: &str, base: u64, descending: bool) -> Self {
        let sort = NumberSort { base, ..NumberSort::new(NumberCodec::U64, Shown::Long, SortMode::Min, 0) };
        Self::of(name, descending, Some(FieldId::SEQ_NO), Kind::Number(sort))
    }

    fn by_distance(sort: &DistanceSort, descending: bool, context: &ShardContext<'_>) -> Result<Self> {
        let field = match context.mapping.field(&sort.field) {
            Some(field) if matches!(field.kind, FieldKind::GeoPoint) => {
                field.check_doc_values().map(|()| Some(field.id))?
            }
            Some(field) => {
                return Err(Error::illegal_argument(format!(
                    "unable to sort by distance on {field:?}: it is not a geo_point field"
                )));
            }
            None if sort.ignore_unmapped => None,
            None => {
                return Err(Error::illegal_argument(format!(
                    "failed to find mapper for [{}] for geo distance based sort",
                    sort.field
                )));
            }
        };
        let kind = Kind::Number(NumberSort::new(
            NumberCodec::F64,
            Shown::Double,
            mode_of(sort.mode, descending),
            Shown::Double.extreme(true),
        ));
        Ok(Self { source: Source::Distance(sort.clone().into()), ..Self::of(&sort.field, descending, field, kind) })
    }

    fn by_script(sort: &ScriptSort, descending: bool, context: &ShardContext<'a>) -> Result<Self> {
        let mode = mode_of(sort.mode, descending);
        let (source, kind) = if sort.gives_text {
            let order = TermSort { takes_greatest: takes_greatest(mode)?, ..TermSort::default() };
            (Source::TextScript(Program::compile(&sort.script, Purpose::StringSort, context)?), Kind::Term(order))
        } else {
            let order = NumberSort::new(NumberCodec::F64, Shown::Double, mode, Shown::Double.extreme(!descending));
            (Source::NumberScript(Program::compile(&sort.script, Purpose::NumberSort, context)?), Kind::Number(order))
        };
        Ok(Self { source, ..Self::of("_script", descending, None, kind) })
    }

    fn by_name(sort: &FieldSort, descending: bool, context: &ShardContext<'_>) -> Result<Self> {
        let name = sort.field.as_str();
        if let Some(FlatKey { field, prefix }) = context.mapping.flat_key(name) {
            let kind = kind_of(field, prefix.as_bytes(), sort, descending)?;
            let source = Source::Key(field.id, prefix.into());
            return Ok(Self { source, ..Self::of(name, descending, Some(field.id), kind) });
        }
        let (field, kind) = match (context.mapping.field(name), &sort.unmapped_type) {
            _ if matches!(name, "_routing" | "_ignored" | "_version" | "_source") => {
                return Err(Error::illegal_argument(format!(
                    "Fielddata is not supported on field [{name}] of type [{name}]"
                )));
            }
            _ if name == "_index" => {
                let substitute = Some(context.index.name.as_bytes().to_vec());
                (None, Kind::Term(TermSort { substitute, ..TermSort::default() }))
            }
            (Some(field), _) => (Some(field.id), kind_of(field, &[], sort, descending)?),
            (None, Some(kind)) => (None, kind_of(&anonymous_field(kind)?, &[], sort, descending)?),
            (None, None) => return Err(refused(format!("No mapping found for [{name}] in order to sort on"))),
        };
        let budget = || context.budget.cloned().unwrap_or_else(|| Budget::new(usize::MAX));
        let fielddata = context.mapping.field(name).and_then(Field::fielddata).map(|filter| (filter, budget()));
        Ok(Self { fielddata, ..Self::of(name, descending, field, kind) })
    }

    /// Reads one value of `search_after`.
    pub fn read_after(&self, value: &Value, now_millis: i64) -> Result<SortValue> {
        let read = match &self.kind {
            Kind::Score => Shown::Float.read(value).map(|key| Shown::Float.value(key)),
            Kind::Number(sort) => sort.read_after(value, now_millis),
            Kind::Term(_) if value.is_null() => Ok(SortValue::Missing),
            Kind::Term(sort) => {
                read_term(value, sort.is_address).map(|term| sort.shown(&[&sort.lead[..], &term].concat()))
            }
        };
        read.map_err(|cause| match cause.kind() {
            ErrorKind::Parse => cause,
            _ => Error::illegal_argument(format!("Failed to parse search_after value for field [{}].", self.name))
                .caused_by(cause),
        })
    }
}

/// A field of the type that `unmapped_type` names.
fn anonymous_field(kind: &str) -> Result<Field> {
    let name = "__anonymous_".to_owned() + kind;
    let definition = json!({"properties": {&name: {"type": if kind == "string" { "keyword" } else { kind }}}});
    let field =
        Mapping::create(&definition, &IndexSettings::default()).ok().and_then(|mapping| mapping.field(&name).cloned());
    field.ok_or_else(|| Error::illegal_argument(format!("No mapper found for type [{kind}]")))
}

fn mode_of(given: Option<SortMode>, descending: bool) -> SortMode {
    given.unwrap_or(if descending { SortMode::Max } else { SortMode::Min })
}

fn takes_greatest(mode: SortMode) -> Result<bool> {
    match mode {
        SortMode::Min | SortMode::Max => Ok(mode == SortMode::Max),
        _ => Err(refused("we only support AVG, MEDIAN and SUM on number based fields".into())),
    }
}

fn kind_of(field: &Field, lead: &[u8], sort: &FieldSort, descending: bool) -> Result<Kind> {
    check_sortable(field)?;
    let mode = mode_of(sort.mode, descending);
    match field.codec() {
        Some(codec) => {
            let shown = shown_as(field, sort.numeric_type);
            let missing = match &sort.missing {
                SortMissing::Value(value) => shown.read(value)?,
                end => shown.extreme((*end == SortMissing::Last) != descending),
            };
            let mut number = NumberSort::new(codec, shown, mode, missing);
            if let FieldKind::Date { format, resolution } = &field.kind {
                let shown = match sort.numeric_type {
                    Some(NumericType::Date) => Resolution::Millis,
                    Some(NumericType::DateNanos) => Resolution::Nanos,
                    _ => *resolution,
                };
                (number.format, number.per_milli) = (Some(format.clone()), (resolution.per_milli(), shown.per_milli()));
            }
            Ok(Kind::Number(number))
        }
        None if sort.numeric_type.is_some() => Err(refused(format!(
            "[numeric_type] option cannot be set on a non-numeric field, got {}",
            field.type_name()
        ))),
        None => {
            let is_address = matches!(field.kind, FieldKind::Ip);
            let substitute = match &sort.missing {
                SortMissing::Value(value) => Some([lead, &read_term(value, is_address)?].concat()),
                _ => None,
            };
            let (takes_greatest, missing_first) = (takes_greatest(mode)?, sort.missing == SortMissing::First);
            Ok(Kind::Term(TermSort { lead: lead.to_vec(), is_address, takes_greatest, missing_first, substitute }))
        }
    }
}

fn shown_as(field: &Field, numeric_type: Option<NumericType>) -> Shown {
    match (numeric_type, &field.kind) {
        (Some(NumericType::Double), _) => Shown::Double,
        (Some(NumericType::Long | NumericType::Date | NumericType::DateNanos), _) => Shown::Long,
        (None, FieldKind::Boolean) => Shown::Integer,
        (None, FieldKind::Number(number)) => match number {
            NumberType::Byte | NumberType::Short | NumberType::Integer => Shown::Integer,
            NumberType::Long => Shown::Long,
            NumberType::UnsignedLong => Shown::Unsigned,
            NumberType::HalfFloat | NumberType::Float => Shown::Float,
            NumberType::Double | NumberType::ScaledFloat(_) => Shown::Double,
        },
        (None, _) => Shown::Long,
    }
}

fn check_sortable(field: &Field) -> Result<()> {
    if matches!(field.kind, FieldKind::GeoPoint) {
        let reason = "can't sort on geo_point field without using specific sorting feature, like geo_distance";
        return Err(Error::illegal_argument(reason));
    }
    if !matches!(field.kind, FieldKind::Text { .. } | FieldKind::Keyword { .. } | FieldKind::Ip)
        && field.codec().is_none()
    {
        return Err(Error::illegal_argument(format!(
            "can't sort on field [{}] of type [{}]",
            field.name,
            field.type_name()
        )));
    }
    field.check_doc_values()
}
