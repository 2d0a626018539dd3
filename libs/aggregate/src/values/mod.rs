//! Resolves an aggregation's field, script, `missing` value and format against one index's mapping.

mod computed;
mod dictionary;
mod lists;
mod reader;
mod scores;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::Value;
use shoal_dates::DateFormat;
use shoal_dsl::aggs::{Aggregation, Source, ValueType};
use shoal_dsl::json;
use shoal_geo::GeoPoint;
use shoal_mapping::{Field, FieldKind, NumberCodec, Resolution, ip};
use shoal_model::{Error, Result, Script};
use shoal_reduce::aggs::{DecimalFormat, Format, Key, KeyKind, Real};
use shoal_rows::{FieldId, sortable};
use shoal_script::Context;

pub use self::computed::Scripted;
use self::computed::{Computed, Output, Raw};
pub use self::dictionary::{Dictionary, Interner};
pub use self::lists::Lists;
use self::reader::Missing;
pub use self::reader::{Entries, Origin, Reader};
pub use self::scores::ScoreReader;
use crate::collector::Builder;

/// What a reader's values stand for.
#[derive(Clone, Copy)]
pub enum Meaning {
    /// Ordinals of terms.
    Terms,
    Numbers(NumberCodec),
    Points,
    /// Ordinals of encoded shapes.
    Shapes,
    /// Ordinals of encoded ranges, whose ends are of this type.
    Ranges(Option<NumberCodec>),
}

pub struct Values<'a> {
    pub reader: Reader<'a>,
    pub meaning: Meaning,
    pub format: Format,
    pub field: Option<&'a Field>,
    /// Whether there can be any: the field is mapped, or there is a script or a `missing` value.
    pub exist: bool,
    now_millis: i64,
    /// As the request names the field.
    name: Option<String>,
    aggregation: &'a Aggregation,
}

impl<'a> Builder<'a, '_, '_> {
    /// `assumed` is the type where neither the mapping nor the request gives one.
    pub fn values(&mut self, aggregation: &'a Aggregation, source: &Source, assumed: ValueType) -> Result<Values<'a>> {
        let is_index_name = source.field.as_deref() == Some("_index");
        let (field, mut origin) = self.origin(source.field.as_deref().filter(|_| !is_index_name))?;
        let (own, mut meaning) = match field {
            Some(field) => mapped_type(field),
            None if is_index_name => (ValueType::String, Meaning::Terms),
            None => unmapped_type(source.value_type.unwrap_or(assumed)),
        };
        let value_type = field.map_or(Ok(own), |field| asked_type(field, own, source.value_type))?;
        let mut format = format(source, field, value_type)?;
        let is_retyped = value_type == ValueType::String && own != ValueType::String;
        // A script for the values of a field that is not mapped has none to change.
        let script = source.script.as_deref().filter(|_| field.is_some() || source.field.is_none());
        let exist = field.is_some() || script.is_some();
        if script.is_some() || is_retyped {
            let raw = field.map(|_| match meaning {
                Meaning::Numbers(codec) => Ok(Raw::Numbers(codec)),
                Meaning::Terms => Ok(if own == ValueType::Ip { Raw::Addresses } else { Raw::Text }),
                _ => Err(refusal(source.field.as_deref(), field, aggregation)),
            });
            let output = output(value_type, field.is_some(), assumed);
            meaning = match output {
                Output::Text | Output::Addresses => Meaning::Terms,
                Output::Long => Meaning::Numbers(NumberCodec::I64),
                Output::Double => Meaning::Numbers(NumberCodec::F64),
            };
            if matches!(format, Format::Unsigned) {
                format = Format::Raw;
            }
            let script = script.map(|script| self.script(aggregation, script, Context::Aggs)).transpose()?;
            let (raw_terms, terms) = Default::default();
            origin.computed = Some(Computed { script, raw: raw.transpose()?, raw_terms, output, terms }.into());
        }
        origin.has_terms = field.map_or(matches!(meaning, Meaning::Terms), |field| {
            !matches!(mapped_type(field).1, Meaning::Numbers(_) | Meaning::Points)
        });
        let now_millis = self.context.now_millis;
        let mut values = Values {
            reader: Reader::new(origin),
            meaning,
            format,
            field,
            exist,
            now_millis,
            name: source.field.clone(),
            aggregation,
        };
        if is_index_name {
            if source.script.is_some() {
                return Err(Error::unsupported("a [script] for the values of [_index]"));
            }
            values.set_missing(&Value::from(&*self.context.index.name))?;
        } else if let Some(missing) = &source.missing {
            values.set_missing(missing)?;
        }
        let shape = &mut self.shapes[aggregation.id];
        (shape.mapped, shape.format) = (exist, values.format.clone());
        Ok(values)
    }

    fn origin(&self, name: Option<&str>) -> Result<(Option<&'a Field>, Origin<'a>)> {
        let mapping = self.context.mapping;
        let Some(name) = name else { return Ok((None, Origin::default())) };
        let (field, prefix) = match (mapping.flat_key(name), mapping.field(name)) {
            (Some(key), _) => (key.field, key.prefix),
            (None, Some(field)) if field.type_name() == "flat_object" => {
                return Err(Error::illegal_argument(format!(
                    "Field [{name}] of type [flat_object] does not support doc_value in root field"
                )));
            }
            (None, Some(field)) => (field, String::new()),
            (None, None) => return Ok((None, Origin::default())),
        };
        if field.id == FieldId::ROUTING || field.id == FieldId::IGNORED {
            return Err(Error::illegal_argument(format!(
                "Fielddata is not supported on field [{name}] of type [{name}]"
            )));
        }
        field.check_doc_values()?;
        let origin = Origin {
            field: Some(field.id),
            fielddata: field.fielddata().map(|filter| (filter, self.input.budget)),
            prefix: prefix.as_bytes().into(),
            is_in_nanos: matches!(field.kind, FieldKind::Date { resolution: Resolution::Nanos, .. }),
            ..Origin::default()
        };
        Ok((Some(field), origin))
    }

    pub fn script(&self, aggregation: &Aggregation, script: &Script, context: Context) -> Result<Scripted<'a>> {
        let compiled = self.scripts.compile(script, context)?;
        let scores = self.scores(aggregation, compiled.needs_score());
        Ok(Scripted::new(compiled, self.context, scores))
    }

    pub fn scores(&self, aggregation: &Aggregation, needed: bool) -> ScoreReader<'a> {
        ScoreReader::new((needed && !self.prepared[aggregation.id].given.unscored).then_some(self.input.plan))
    }
}

fn mapped_type(field: &Field) -> (ValueType, Meaning) {
    let numbers = Meaning::Numbers(field.codec().unwrap_or(NumberCodec::I64));
    match &field.kind {
        FieldKind::Ip => (ValueType::Ip, Meaning::Terms),
        FieldKind::Number(_) => (ValueType::Double, numbers),
        FieldKind::Boolean => (ValueType::Boolean, numbers),
        FieldKind::Date { .. } => (ValueType::Date, numbers),
        FieldKind::GeoPoint => (ValueType::Point, Meaning::Points),
        FieldKind::GeoShape => (ValueType::Point, Meaning::Shapes),
        FieldKind::Range(range) => match &*range.element {
            FieldKind::Number(number) => (ValueType::Double, Meaning::Ranges(Some(number.codec()))),
            FieldKind::Date { .. } => (ValueType::Date, Meaning::Ranges(Some(NumberCodec::I64))),
            _ => (ValueType::Ip, Meaning::Ranges(None)),
        },
        _ => (ValueType::String, Meaning::Terms),
    }
}

fn unmapped_type(value_type: ValueType) -> (ValueType, Meaning) {
    let meaning = match value_type {
        ValueType::String | ValueType::Ip => Meaning::Terms,
        ValueType::Point => Meaning::Points,
        _ => Meaning::Numbers(NumberCodec::I64),
    };
    (value_type, meaning)
}

/// The type that a `value_type` makes of a field's own.
fn asked_type(field: &Field, own: ValueType, asked: Option<ValueType>) -> Result<ValueType> {
    let (name, type_name) = (&field.name, field.type_name());
    let is_numeric = |value_type| !matches!(value_type, ValueType::String | ValueType::Ip | ValueType::Point);
    match asked.filter(|&asked| asked != own) {
        None => Ok(own),
        Some(ValueType::Long | ValueType::Double) if is_numeric(own) => Ok(own),
        Some(asked) if is_numeric(asked) && is_numeric(own) || asked == ValueType::String => Ok(asked),
        Some(asked) if is_numeric(asked) => {
            Err(Error::illegal_argument(format!("Expected numeric type on field [{name}], but got [{type_name}]")))
        }
        Some(_) => {
            Err(Error::illegal_argument(format!("the [value_type] does not fit field [{name}] of type [{type_name}]")))
        }
    }
}

/// What the results of a script become. Only aggregations that take any type ask for whole numbers by `value_type`.
fn output(value_type: ValueType, has_field: bool, assumed: ValueType) -> Output {
    match value_type {
        ValueType::String | ValueType::Point => Output::Text,
        ValueType::Ip => Output::Addresses,
        _ if assumed == ValueType::Date => Output::Long,
        ValueType::Long | ValueType::Date | ValueType::Boolean if !has_field && assumed == ValueType::String => {
            Output::Long
        }
        _ => Output::Double,
    }
}

fn refusal(name: Option<&str>, field: Option<&Field>, aggregation: &Aggregation) -> Error {
    let (type_name, aggregation) = (field.map_or("keyword", Field::type_name), aggregation.type_name);
    Error::illegal_argument(match name {
        Some(name) => format!("Field [{name}] of type [{type_name}] is not supported for aggregation [{aggregation}]"),
        None => format!("A script of this [value_type] is not supported for aggregation [{aggregation}]"),
    })
}

fn format(source: &Source, field: Option<&Field>, value_type: ValueType) -> Result<Format> {
    let kind = field.map(|field| if let FieldKind::Range(range) = &field.kind { &*range.element } else { &field.kind });
    Ok(match (value_type, &source.format) {
        (ValueType::Date, spec) => {
            let own =
                if let Some(FieldKind::Date { format, .. }) = kind { format.clone() } else { DateFormat::default() };
            Format::Date(spec.as_ref().map_or_else(|| Ok(own.clone()), |spec| own.sibling(spec))?, source.zone.clone())
        }
        (ValueType::Long | ValueType::Double, Some(pattern)) => Format::Decimal(DecimalFormat::parse(pattern)?),
        (_, Some(_)) if let Some(field) = field => {
            let (name, type_name) = (&field.name, field.type_name());
            let reason = format!("Field [{name}] of type [{type_name}] does not support custom formats");
            return Err(Error::illegal_argument(reason));
        }
        (ValueType::Boolean, _) => Format::Boolean,
        (ValueType::Ip, _) => Format::Ip,
        _ if matches!(kind, Some(FieldKind::Binary)) => Format::Binary,
        _ if field.is_some_and(|field| field.type_name() == "unsigned_long") => Format::Unsigned,
        _ => Format::Raw,
    })
}

impl Values<'_> {
    pub fn refusal(&self) -> Error {
        refusal(self.name.as_deref(), self.field, self.aggregation)
    }

    /// For aggregations that take only numbers.
    pub fn codec(&self) -> Result<NumberCodec> {
        if let Meaning::Numbers(codec) = self.meaning { Ok(codec) } else { Err(self.refusal()) }
    }

    /// The type of the keys that the values make as they are. None if there can be no values to give it one.
    pub fn key_kind(&self) -> Result<Option<KeyKind>> {
        let kind = match self.meaning {
            Meaning::Terms => KeyKind::Bytes,
            Meaning::Numbers(NumberCodec::I64) => KeyKind::Long,
            Meaning::Numbers(NumberCodec::U64) => KeyKind::Unsigned,
            Meaning::Numbers(_) => KeyKind::Double,
            _ => return Err(self.refusal()),
        };
        Ok(self.exist.then_some(kind))
    }

    fn set_missing(&mut self, value: &Value) -> Result<()> {
        let text = json::string("missing", value)?;
        self.exist = true;
        let missing = match self.meaning {
            Meaning::Terms => Missing::Term(self.term(&text)?),
            Meaning::Points => Missing::Number(GeoPoint::parse(&text, true)?.normalised().to_column()),
            Meaning::Shapes | Meaning::Ranges(_) => {
                return Err(Error::illegal_argument("Can't apply missing values on a range or a shape"));
            }
            Meaning::Numbers(codec) => match self.whole(&text, codec)? {
                Some(value) => Missing::Number(value),
                None => {
                    self.meaning = Meaning::Numbers(NumberCodec::F64);
                    match &mut self.reader.origin.computed {
                        Some(computed) => computed.output = Output::Double,
                        None => self.reader.origin.widened_from = Some(codec),
                    }
                    Missing::Number(sortable::from_f64(self.double(&text)?))
                }
            },
        };
        self.reader.origin.missing = Some(missing);
        Ok(())
    }

    /// The bytes of a term that a request spells out.
    pub fn term(&self, text: &str) -> Result<Box<[u8]>> {
        match self.format {
            Format::Ip => Ok(ip::parse(text)?.into()),
            Format::Binary => STANDARD_NO_PAD
                .decode(text.trim_end_matches('='))
                .map(Into::into)
                .map_err(|_| Error::illegal_argument(format!("[{text}] is not Base64"))),
            _ => Ok(text.as_bytes().into()),
        }
    }

    /// A number, a date or a boolean that a request spells out.
    pub fn double(&self, text: &str) -> Result<f64> {
        match (&self.format, text) {
            (Format::Date(format, zone), _) => Ok(format.parse_math(text, self.now_millis, false, zone)? as f64),
            (Format::Boolean, "true" | "false") => Ok(f64::from(u8::from(text == "true"))),
            (Format::Boolean, _) => Err(Error::illegal_argument(format!(
                "Cannot parse boolean [{text}], expected either [true] or [false]"
            ))),
            _ => json::parse_double(text),
        }
    }

    /// The same as a column of integers holds it, exactly. None if the column is of another type or cannot hold it.
    pub fn whole(&self, text: &str, codec: NumberCodec) -> Result<Option<u64>> {
        let double = self.double(text)?;
        let digits = text.parse().ok().filter(|&digits: &i128| digits as f64 == double);
        let whole = digits.or((double.fract() == 0.0).then_some(double as i128));
        Ok(whole.and_then(|whole| match codec {
            NumberCodec::I64 => i64::try_from(whole).ok().map(sortable::from_i64),
            NumberCodec::U64 => u64::try_from(whole).ok(),
            _ => None,
        }))
    }
}

pub fn number_key(codec: NumberCodec, value: u64) -> Key {
    match codec {
        NumberCodec::I64 => Key::Long(sortable::to_i64(value)),
        NumberCodec::U64 => Key::Unsigned(value),
        _ => Key::Double(Real(codec.to_f64(value))),
    }
}

/// Replaces `doubles` with `values`, deciding on the codec once.
pub fn to_doubles(codec: NumberCodec, values: &[u64], doubles: &mut Vec<f64>) {
    doubles.clear();
    match codec {
        NumberCodec::I64 => doubles.extend(values.iter().map(|&value| sortable::to_i64(value) as f64)),
        NumberCodec::F32 => doubles.extend(values.iter().map(|&value| f64::from(sortable::to_f32(value)))),
        NumberCodec::F64 => doubles.extend(values.iter().map(|&value| sortable::to_f64(value))),
        _ => doubles.extend(values.iter().map(|&value| codec.to_f64(value))),
    }
}
