//! Writing the values of fields to a row.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;

use shoal_analysis::{Analyzer, Token};
use shoal_dates::{DateFormat, Zone};
use shoal_model::{Error, ErrorKind, Result};
use shoal_rows::{FieldId, KeywordOptions, MAX_TERM_BYTES, RowWriter, TextOptions, sortable};
use shoal_source::write_string;

use super::children::Children;
use super::positions::{MAX_POSITION, Positions};
use super::special::Seen;
use super::{QueryCheck, faults};
use crate::field::Conversion;
use crate::layout::Layout;
use crate::value::{Number, Scalar, ip, java};
use crate::{Field, FieldKind, GeoPoint, Mapping, NumberCodec, NumberType, Resolution};

/// A token that sets its own frequency is written that many times.
const MAX_REPEATED_BYTES: usize = 4 << 20;

pub struct Output<'a> {
    pub layout: &'a Layout,
    pub id: &'a str,
    pub source: &'a [u8],
    /// Where the innermost nested object starts in `source`.
    pub scope_start: usize,
    /// Then a field that cannot take a value passes over it.
    pub is_tolerant: bool,
    pub query_check: Option<(QueryCheck, &'a Mapping)>,
    pub row: RowWriter<'a>,
    pub positions: &'a mut Positions,
    pub children: &'a mut Children,
    pub stored: &'a mut Vec<u8>,
    pub seen: Option<Box<Seen>>,
}

impl Output<'_> {
    /// Gives a value to a field and to its multi-fields.
    pub fn write(&mut self, field: &Field, value: Scalar<'_>) -> Result<()> {
        let value = match self.write_own(field, value) {
            Err(_) if self.is_tolerant => value,
            written => written?,
        };
        let layout = self.layout;
        let multi_fields = field.intake.multi_fields.iter().filter_map(|&id| layout.field_by_id(id));
        let mut takers = multi_fields.filter(|other| !matches!(value, Scalar::Object(_)) || other.takes_objects());
        takers.try_for_each(|multi_field| self.write(multi_field, value))
    }

    /// A field may have stopped coercing since a document was accepted, but one that ignores values never did.
    #[inline]
    pub fn coerces(&self, field: &Field) -> bool {
        field.intake.coerce || self.is_tolerant && !field.intake.ignore_malformed
    }

    /// Notes a value that a field cannot take, if it ignores those.
    #[cold]
    pub fn malformed(&mut self, field: &Field, error: impl FnOnce(&str) -> Error) -> Result<()> {
        if !field.intake.ignore_malformed {
            return Err(error(self.id));
        }
        self.row.keyword(FieldId::IGNORED, KeywordOptions::ALL, field.name.as_bytes());
        Ok(())
    }

    /// Returns the value as the field's multi-fields should see it.
    #[inline]
    fn write_own<'v>(&mut self, field: &Field, given: Scalar<'v>) -> Result<Scalar<'v>> {
        let is_absent = match given {
            Scalar::Null => true,
            Scalar::Text("") => {
                field.intake.coerce && matches!(field.kind, FieldKind::Number(_)) && field.intake.conversion.is_none()
            }
            _ => false,
        };
        let value = match &field.intake.null_value {
            _ if !is_absent => given,
            Some(null_value) => null_value.borrow(),
            None if matches!(field.intake.conversion, Some(Conversion::Constant(_))) => given,
            None => return Ok(given),
        };
        let written = match &field.kind {
            // The `null_value` of a `token_count` is a count.
            _ if field.intake.conversion.is_some() && !(is_absent && field.intake.null_value.is_some()) => {
                return self.special(field, value).map(|()| given);
            }
            FieldKind::Text { analyzer, options, position_increment_gap, .. } => {
                return self.text(field, &text_of(value), analyzer, *options, *position_increment_gap).map(|()| given);
            }
            FieldKind::Keyword { normalizer, ignore_above, .. } => {
                return self.keyword(field, &text_of(value), normalizer.as_deref(), *ignore_above).map(|()| given);
            }
            FieldKind::Number(number) => self.number(field, *number, value).map(|()| given),
            FieldKind::Boolean => self.boolean(field, value).map(|()| given),
            FieldKind::Date { format, resolution: Resolution::Millis } => {
                self.date(field, format, &text_of(value)).map(|()| given)
            }
            FieldKind::Date { format, .. } => self.date_nanos(field, format, &text_of(value)).map(|()| given),
            FieldKind::Ip => self.ip(field, &text_of(value)).map(|()| given),
            FieldKind::GeoPoint => self.point(field, value).map(Scalar::Point),
            _ => return self.special(field, value).map(|()| given),
        };
        written.or_else(|cause| self.malformed(field, |id| faults::bad_value(field, id, value, cause)).map(|()| given))
    }

    fn text(&mut self, field: &Field, text: &str, analyzer: &Analyzer, options: TextOptions, gap: u32) -> Result<()> {
        self.store_text(field, || text);
        if !field.indexed {
            return Ok(());
        }
        let next = self.positions.of(field);
        let mut first = *next;
        let mut tokens = self.row.text(field.id, options);
        let (mut fault, mut repeated_bytes) = (None, 0);
        let used = analyzer.analyze(text, &mut |token| {
            if token.term.len() <= MAX_TERM_BYTES && token.frequency == 1 {
                return tokens.token(token.term.as_bytes(), first.saturating_add(token.position));
            }
            repeated_bytes += (token.term.len() + 1) * token.frequency as usize;
            fault = fault.take().or_else(|| unfit(field, &token, options, repeated_bytes));
            for repeat in (0..token.frequency).take_while(|_| fault.is_none()) {
                first = first.saturating_add(u32::from(repeat > 0));
                tokens.token(token.term.as_bytes(), first.saturating_add(token.position));
            }
        });
        drop(tokens);
        // Whatever happens, the next value must not start before this one's tokens.
        let end = first.saturating_add(used.as_ref().map_or(u32::MAX, |used| *used));
        *next = end.saturating_add(gap);
        used?;
        if end > MAX_POSITION {
            return Err(faults::position_overflow(field));
        }
        match fault {
            None if repeated_bytes > 0 => self.expand(repeated_bytes),
            fault => fault.map_or(Ok(()), Err),
        }
    }

    #[inline]
    fn keyword(&mut self, field: &Field, text: &str, normalizer: Option<&Analyzer>, ignore_above: usize) -> Result<()> {
        if java::is_longer_than(text, ignore_above) {
            return Ok(());
        }
        let term = normalizer.map_or(Ok(text.into()), |normalizer| normalizer.normalize(text))?;
        if field.indexed || field.doc_values {
            if term.len() > MAX_TERM_BYTES && (field.doc_values || field.type_name() != "wildcard") {
                return Err(faults::immense_term(field, term.as_bytes()));
            }
            let options = KeywordOptions { postings: field.indexed, column: field.doc_values };
            self.row.keyword(field.id, options, term.as_bytes());
        }
        self.store_text(field, || term);
        Ok(())
    }

    #[inline]
    pub fn number(&mut self, field: &Field, number_type: NumberType, value: Scalar<'_>) -> Result<()> {
        let number = number_type.read(value, self.coerces(field))?;
        let encoded = number_type.encode(number);
        self.row.number(field.id, encoded);
        match number_type.codec() {
            _ if !field.stored => Ok(()),
            scaled @ NumberCodec::Scaled(_) => self.store_literal(field, Number::Double(scaled.to_f64(encoded))),
            _ => self.store_literal(field, number),
        }
    }

    fn boolean(&mut self, field: &Field, value: Scalar<'_>) -> Result<()> {
        let flag = match value {
            Scalar::Bool(flag) => flag,
            Scalar::Text(text) => !text.is_empty() && java::parse_boolean(text)?,
            _ => return Err(faults::not_boolean(value.token_name())),
        };
        self.row.number(field.id, sortable::from_i64(flag.into()));
        if field.stored { self.store_literal(field, flag) } else { Ok(()) }
    }

    #[inline]
    fn date(&mut self, field: &Field, format: &DateFormat, text: &str) -> Result<()> {
        let millis = format.parse_millis(text)?;
        self.row.number(field.id, sortable::from_i64(millis));
        self.store_text(field, || format.format(millis, &Zone::UTC));
        Ok(())
    }

    fn date_nanos(&mut self, field: &Field, format: &DateFormat, text: &str) -> Result<()> {
        let nanos = format.parse_nanos(text)?;
        self.row.number(field.id, sortable::from_i64(nanos));
        self.store_text(field, || format.format_nanos(nanos, &Zone::UTC));
        Ok(())
    }

    fn ip(&mut self, field: &Field, text: &str) -> Result<()> {
        let term = ip::parse(text)?;
        self.row.keyword(field.id, KeywordOptions::ALL, &term);
        self.store_text(field, || ip::to_text(&term));
        Ok(())
    }

    /// A field that ignores malformed values brings coordinates into range instead.
    fn point(&mut self, field: &Field, value: Scalar<'_>) -> Result<GeoPoint> {
        let given = match value {
            Scalar::Point(point) => point,
            Scalar::Text(text) => GeoPoint::parse(text, field.intake.ignore_z_value)?,
            _ => return Err(Error::new(ErrorKind::Parse, "geo_point expected")),
        };
        let point = if field.intake.ignore_malformed { given.normalised() } else { given };
        if let Some((name, value)) = point.illegal_coordinate() {
            let value = java::float_text(value);
            return Err(Error::illegal_argument(format!("illegal {name} value [{value}] for {}", field.name)));
        }
        self.row.number(field.id, point.to_column());
        self.store_text(field, || format!("{}, {}", java::float_text(point.lat), java::float_text(point.lon)));
        Ok(point)
    }

    #[inline]
    pub fn store_text<T: AsRef<str>>(&mut self, field: &Field, text: impl FnOnce() -> T) {
        if field.stored {
            self.stored.clear();
            write_string(self.stored, text().as_ref());
            self.row.stored(field.id, self.stored);
            let is_bytes = matches!(field.kind, FieldKind::Text { .. } | FieldKind::Keyword { .. } | FieldKind::Binary);
            if is_bytes && !field.indexed && !field.doc_values {
                // Nothing else would tell `exists`.
                self.row.number(field.id, 0);
            }
        }
    }

    pub fn store_literal(&mut self, field: &Field, literal: impl Display) -> Result<()> {
        self.stored.clear();
        write!(self.stored, "{literal}")?;
        self.row.stored(field.id, self.stored);
        Ok(())
    }
}

/// Why an unusual token cannot be indexed, if it cannot.
#[cold]
fn unfit(field: &Field, token: &Token<'_>, options: TextOptions, repeated_bytes: usize) -> Option<Error> {
    let fault = match options {
        _ if token.term.len() > MAX_TERM_BYTES => return Some(faults::immense_term(field, token.term.as_bytes())),
        TextOptions { frequencies: true, positions: false, .. } if repeated_bytes <= MAX_REPEATED_BYTES => return None,
        TextOptions { frequencies: true, positions: false, .. } => "the term frequencies of one value are too high",
        _ => "custom term frequencies need [index_options] set to [freqs]",
    };
    Some(Error::illegal_argument(format!("field [{}]: {fault}", field.name)))
}

/// A value as a field of text takes it. A point is its geohash.
#[inline]
pub fn text_of(value: Scalar<'_>) -> Cow<'_, str> {
    match value {
        Scalar::Text(text) | Scalar::Number(text) => text.into(),
        Scalar::Bool(true) => "true".into(),
        Scalar::Bool(false) => "false".into(),
        Scalar::Null => "".into(),
        Scalar::Object(json) => String::from_utf8_lossy(json),
        Scalar::Point(point) => point.geohash(12).into(),
    }
}
