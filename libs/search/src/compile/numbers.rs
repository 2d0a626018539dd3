//! The numbers that scoring queries read from documents.

use shoal_dsl::SortMode;
use shoal_mapping::{Field, FieldKind, NumberCodec};
use shoal_model::{Error, Result};
use shoal_rows::FieldId;
use shoal_segment::{DocId, Segment};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::scripts::Program;
use crate::window::Score;

pub type OfValue = Box<dyn Fn(u64) -> f64 + Send + Sync>;

/// A number that a document may have.
pub enum Number<'a> {
    None,
    /// Of the results for each column value.
    Column(FieldId, OfValue, SortMode),
    /// From 0 up to 1, by a seed and the first value of a field.
    Hash(FieldId, u64),
    Script(Program<'a>),
}

type ReadNumber<'s> = Box<dyn FnMut(DocId, Score) -> Result<Option<f64>> + 's>;

impl Number<'_> {
    /// The least value of a field. A date is in milliseconds.
    pub fn of(field: &Field) -> Result<Self> {
        field.check_doc_values()?;
        Ok(Self::Column(field.id, Box::new(reader(field)?), SortMode::Min))
    }

    pub fn open<'s>(&'s self, segment: &'s Segment) -> Result<ReadNumber<'s>> {
        Ok(match self {
            Self::None => Box::new(|_, _| Ok(None)),
            Self::Column(field, of_value, mode) => {
                let (column, mut numbers) = (segment.column(*field)?, Vec::new());
                Box::new(move |doc, _| {
                    numbers.clear();
                    numbers.extend(column.iter().flat_map(|column| column.values(doc)).map(of_value));
                    Ok(picked(&mut numbers, *mode))
                })
            }
            Self::Hash(field, seed) => {
                let (column, mut terms) = (segment.column(*field)?, segment.terms(*field)?.map(|terms| terms.cursor()));
                Box::new(move |doc, _| {
                    let value = column.and_then(|column| column.first(doc));
                    let hash = match (value, &mut terms) {
                        (Some(ord), Some(terms)) => {
                            terms.seek_ord(ord as u32).map_or(0, |_| xxh3_64_with_seed(terms.term(), *seed))
                        }
                        _ => xxh3_64_with_seed(&value.unwrap_or(0).to_le_bytes(), *seed),
                    };
                    Ok(Some((hash >> 40) as f64 / f64::from(1 << 24)))
                })
            }
            Self::Script(program) => {
                let mut run = program.number(segment)?;
                Box::new(move |doc, score| run(doc, score as f32).map(Some))
            }
        })
    }
}

pub fn reader(field: &Field) -> Result<impl Fn(u64) -> f64 + use<>> {
    let not_numeric = || {
        Error::illegal_argument(format!(
            "field [{}] is of type [{}], but only numeric types are supported.",
            field.name,
            field.type_name()
        ))
    };
    let codec: NumberCodec = field.codec().ok_or_else(not_numeric)?;
    let per_milli =
        if let FieldKind::Date { resolution, .. } = field.kind { Some(resolution.per_milli() as f64) } else { None };
    Ok(move |value| per_milli.map_or(codec.to_f64(value), |per_milli| (codec.to_f64(value) / per_milli).floor()))
}

fn picked(numbers: &mut [f64], mode: SortMode) -> Option<f64> {
    numbers.sort_unstable_by(f64::total_cmp);
    let (least, count) = (*numbers.first()?, numbers.len());
    Some(match mode {
        SortMode::Min => least,
        SortMode::Max => numbers[count - 1],
        SortMode::Sum => numbers.iter().sum(),
        SortMode::Avg => numbers.iter().sum::<f64>() / count as f64,
        SortMode::Median => numbers[(count - 1) / 2].midpoint(numbers[count / 2]),
    })
}

pub fn duration_nanos(name: &str, text: &str) -> Result<f64> {
    Ok(shoal_model::units::parse_time(text, name)?.map_or(-1.0, |duration| duration.as_nanos() as f64))
}
