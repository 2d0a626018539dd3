//! One field's column as the values of a script.

use std::ops::Range;

use shoal_mapping::{Field, FieldKind, GeoPoint, NumberCodec, ip};
use shoal_model::{Error, Result};
use shoal_resources::Budget;
use shoal_rows::sortable;
use shoal_script::Value;
use shoal_segment::{Block, COLUMN_BLOCK, Column, DocId, Segment, Terms};

/// How many terms are kept as values, since looking one up decodes a block of the dictionary.
const RECENT_TERMS: usize = 256;

pub(crate) struct Values<'a> {
    column: Option<Column<'a>>,
    /// The last that was read, with its number.
    block: Option<(u32, Block<'a>)>,
    meaning: Meaning<'a>,
}

enum Meaning<'a> {
    Number(NumberCodec),
    Boolean,
    Date {
        nanos_per_unit: i64,
    },
    Point,
    Term {
        terms: Option<Terms<'a>>,
        decode: fn(Vec<u8>) -> Value,
        recent: Vec<Option<(u64, Value)>>,
    },
    /// Every document has it.
    Constant(Value),
}

impl<'a> Values<'a> {
    pub fn constant(text: &str) -> Self {
        Self { column: None, block: None, meaning: Meaning::Constant(text.into()) }
    }

    pub fn open(field: &Field, segment: &'a Segment, budget: &Budget) -> Result<Self> {
        if let Some(text) = field.constant() {
            return Ok(Self::constant(text));
        }
        field.check_doc_values()?;
        let terms = |decode| {
            segment.terms(field.id).map(|terms| Meaning::Term { terms, decode, recent: vec![None; RECENT_TERMS] })
        };
        let meaning = match &field.kind {
            FieldKind::Number(number) => Meaning::Number(number.codec()),
            FieldKind::Boolean => Meaning::Boolean,
            FieldKind::Date { resolution, .. } => Meaning::Date { nanos_per_unit: 1_000_000 / resolution.per_milli() },
            FieldKind::GeoPoint => Meaning::Point,
            FieldKind::Text { .. } | FieldKind::Keyword { .. } => {
                terms(|term| String::from_utf8_lossy(&term).as_ref().into())?
            }
            FieldKind::Ip => terms(|term| ip::to_text(&term).into())?,
            FieldKind::Binary => terms(Value::bytes)?,
            _ => return Err(Error::unsupported(format_args!("a field of type [{}] in a script", field.type_name()))),
        };
        let column = match field.fielddata() {
            Some(filter) => segment.uninverted(field.id, filter, budget)?,
            None => segment.column(field.id)?,
        };
        Ok(Self { column, block: None, meaning })
    }

    #[inline]
    fn locate(&mut self, doc: DocId) -> Option<(&Block<'a>, Range<u32>)> {
        let number = doc / COLUMN_BLOCK;
        if self.block.as_ref().is_none_or(|(open, _)| *open != number) {
            self.block = Some((number, self.column?.block(number)));
        }
        self.block.as_ref().map(|(_, block)| (block, block.indices(doc)))
    }

    #[inline]
    pub fn count(&mut self, doc: DocId) -> usize {
        match self.meaning {
            Meaning::Constant(_) => 1,
            _ => self.locate(doc).map_or(0, |(_, indices)| indices.len()),
        }
    }

    #[inline]
    pub fn get(&mut self, doc: DocId, index: usize) -> Option<Value> {
        let raw = self.locate(doc).and_then(|(block, mut indices)| Some(block.value(indices.nth(index)?)));
        Some(match &mut self.meaning {
            Meaning::Constant(value) => return (index == 0).then(|| value.clone()),
            Meaning::Number(NumberCodec::I64) => sortable::to_i64(raw?).into(),
            Meaning::Number(NumberCodec::U64) => raw?.into(),
            Meaning::Number(codec) => codec.to_f64(raw?).into(),
            Meaning::Boolean => (sortable::to_i64(raw?) != 0).into(),
            Meaning::Date { nanos_per_unit } => {
                Value::date(i128::from(sortable::to_i64(raw?)) * i128::from(*nanos_per_unit))
            }
            Meaning::Point => {
                let GeoPoint { lat, lon } = GeoPoint::from_column(raw?);
                Value::point(lat, lon)
            }
            Meaning::Term { terms, decode, recent } => {
                let ordinal = raw?;
                match &mut recent[ordinal as usize % RECENT_TERMS] {
                    Some((known, value)) if *known == ordinal => value.clone(),
                    slot => slot.insert((ordinal, decode(terms.as_ref()?.term(ordinal as u32)))).1.clone(),
                }
            }
        })
    }
}
