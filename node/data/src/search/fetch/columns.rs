//! Values read from columns, as `docvalue_fields` shows them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use shoal_dates::{DateFormat, Zone};
use shoal_mapping::{Field, FieldKind, GeoPoint, NumberCodec, Resolution, ip, java};
use shoal_model::{Error, Result};
use shoal_reduce::aggs::DecimalFormat;
use shoal_reduce::{SortValue, write_real};
use shoal_resources::Budget;
use shoal_rows::{FieldId, FrequencyFilter, sortable};
use shoal_segment::{Column, DocId, Segment, TermCursor};
use shoal_source::write_string;

pub(super) enum Format {
    Keyword,
    /// The values of one key of a `flat_object`, whose terms start so.
    Key(String),
    /// Text with `fielddata`, whose column is built from its postings.
    Text(FrequencyFilter),
    Binary,
    Ip,
    Boolean,
    Point,
    Date(DateFormat, Resolution),
    Number(NumberCodec, Option<DecimalFormat>),
}

impl Format {
    pub fn of(field: &Field, format: Option<&str>) -> Result<Self> {
        field.check_doc_values()?;
        Ok(match (&field.kind, format) {
            (FieldKind::Date { format, resolution }, None) => Self::Date(format.clone(), *resolution),
            (FieldKind::Date { resolution, .. }, Some(format)) => Self::Date(DateFormat::parse(format)?, *resolution),
            (FieldKind::Number(_), _) if field.id == FieldId::SEQ_NO => Self::Number(NumberCodec::U64, None),
            (FieldKind::Number(number), _) => {
                Self::Number(number.codec(), format.map(DecimalFormat::parse).transpose()?)
            }
            (_, Some(_)) => {
                let (name, kind) = (&field.name, field.type_name());
                let reason = format!("Field [{name}] of type [{kind}] does not support custom formats");
                return Err(Error::illegal_argument(reason));
            }
            (FieldKind::Keyword { .. } | FieldKind::Text { .. }, None) => {
                field.fielddata().map_or(Self::Keyword, Self::Text)
            }
            (FieldKind::Binary, None) => Self::Binary,
            (FieldKind::Ip, None) => Self::Ip,
            (FieldKind::Boolean, None) => Self::Boolean,
            (FieldKind::GeoPoint, None) => Self::Point,
            _ => return Err(Error::unsupported(format_args!("[docvalue_fields] of type [{}]", field.type_name()))),
        })
    }

    /// Writes a comma after each value.
    pub fn write_column(
        &self,
        segment: &Segment,
        field: FieldId,
        doc: DocId,
        budget: &Budget,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        if let Self::Keyword | Self::Key(_) | Self::Text(_) | Self::Binary | Self::Ip = self {
            let column = match self {
                Self::Text(filter) => KeywordColumn::uninverted(segment, field, *filter, budget)?,
                _ => KeywordColumn::open(segment, field)?,
            };
            let Some(mut column) = column else { return Ok(()) };
            column.for_each(doc, |term| {
                match self {
                    Self::Ip => write_string(out, &ip::to_text(term)),
                    Self::Binary => write_string(out, &STANDARD_NO_PAD.encode(term)),
                    Self::Key(lead) => match term.strip_prefix(lead.as_bytes()) {
                        Some(value) => write_string(out, &String::from_utf8_lossy(value)),
                        None => return,
                    },
                    _ => write_string(out, &String::from_utf8_lossy(term)),
                }
                out.push(b',');
            });
            return Ok(());
        }
        for value in segment.column(field)?.iter().flat_map(|column| column.values(doc)) {
            self.write_number(value, out);
            out.push(b',');
        }
        Ok(())
    }

    fn write_number(&self, value: u64, out: &mut Vec<u8>) {
        let signed = sortable::to_i64(value);
        match self {
            Self::Boolean => out.extend_from_slice(if signed == 0 { b"false" } else { b"true" }),
            Self::Date(format, Resolution::Millis) => write_string(out, &format.format(signed, &Zone::UTC)),
            Self::Date(format, Resolution::Nanos) => write_string(out, &format.format_nanos(signed, &Zone::UTC)),
            Self::Point => {
                let GeoPoint { lat, lon } = GeoPoint::from_column(value);
                write_string(out, &format!("{}, {}", java::float_text(lat), java::float_text(lon)));
            }
            Self::Number(NumberCodec::I64, Some(format)) => write_string(out, &format.whole(signed.into())),
            Self::Number(NumberCodec::U64, Some(format)) => write_string(out, &format.whole(value.into())),
            Self::Number(codec, Some(format)) => write_string(out, &format.double(codec.to_f64(value))),
            Self::Number(NumberCodec::I64, None) => SortValue::Long(signed).write_json(out),
            Self::Number(NumberCodec::U64, None)
            | Self::Keyword
            | Self::Key(_)
            | Self::Text(_)
            | Self::Binary
            | Self::Ip => SortValue::Unsigned(value).write_json(out),
            Self::Number(codec, None) => write_real(out, codec.to_f64(value)),
        }
    }
}

/// The terms of each document in a keyword field.
pub(super) struct KeywordColumn<'a> {
    ordinals: Column<'a>,
    terms: TermCursor<'a>,
}

impl<'a> KeywordColumn<'a> {
    pub fn open(segment: &'a Segment, field: FieldId) -> Result<Option<Self>> {
        let Some(terms) = segment.terms(field)?.filter(|terms| terms.has_ordinals()) else { return Ok(None) };
        Ok(segment.column(field)?.map(|ordinals| Self { ordinals, terms: terms.cursor() }))
    }

    fn uninverted(
        segment: &'a Segment,
        field: FieldId,
        filter: FrequencyFilter,
        budget: &Budget,
    ) -> Result<Option<Self>> {
        let both = segment.uninverted(field, filter, budget)?.zip(segment.terms(field)?);
        Ok(both.map(|(ordinals, terms)| Self { ordinals, terms: terms.cursor() }))
    }

    pub fn for_each(&mut self, doc: DocId, mut visit: impl FnMut(&[u8])) {
        for ordinal in self.ordinals.values(doc) {
            self.terms.seek_ord(ordinal as u32);
            visit(self.terms.term());
        }
    }
}
