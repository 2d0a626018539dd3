//! Finds the one reading that fits every cell of a column, and writes cells by it.

use std::io::Write;

use serde_json::Value;

use super::cell::{self, Reading};
use crate::args::{DateOrder, DecimalMark, LoadArgs};
use crate::report::{Place, Report};

const POINT: Reading = Reading::Number(DecimalMark::Point);
const COMMA: Reading = Reading::Number(DecimalMark::Comma);

/// How many values of a column of text are looked at, to tell whether it was meant to be one.
const SAMPLE: u64 = 100;
/// The years 1954 to 2064, as a spreadsheet counts days.
const DAY_NUMBERS: std::ops::Range<f64> = 20_000.0..60_000.0;

/// A cell that a message can point to.
pub(super) struct Example {
    pub place: Place,
    pub cell: String,
}

struct Candidate {
    reading: Reading,
    first_fraction: Option<Example>,
}

/// What the cells so far say about a column.
pub(super) struct Survey {
    pub name: String,
    /// The readings that fit them all.
    candidates: Vec<Candidate>,
    is_mark_given: bool,
    values: u64,
    /// The first cell that two of the candidates read differently.
    ambiguous: Option<Example>,
    /// The cell that ruled out the last candidate, if others had fitted before it.
    misfit: Option<Example>,
    /// The first cell, if no reading fits it, and how many of the sample after it have a reading or a unit.
    odd_start: Option<(Example, u64)>,
    /// The first cell, as long as each is a number that could be a spreadsheet's date.
    day_number: Option<Example>,
    placeholder: Option<Example>,
    first_comma: Option<Example>,
    /// Semicolons between cells are the custom where commas mark decimals.
    has_semicolons: bool,
    /// Kept apart from the candidates, for a column that ends up as text.
    point_fraction: Option<Example>,
}

impl Survey {
    pub fn new(name: &str, args: &LoadArgs) -> Self {
        Self {
            name: name.to_owned(),
            candidates: Reading::allowed(args).map(|reading| Candidate { reading, first_fraction: None }).collect(),
            is_mark_given: args.decimal_mark.is_some(),
            values: 0,
            ambiguous: None,
            misfit: None,
            odd_start: None,
            day_number: None,
            placeholder: None,
            first_comma: None,
            has_semicolons: false,
            point_fraction: None,
        }
    }

    pub fn has_values(&self) -> bool {
        self.values > 0 || self.placeholder.is_some()
    }

    pub fn see(&mut self, cell: &str, place: &Place, delimiter: u8) {
        let example = || Example { place: place.clone(), cell: cell.chars().take(60).collect() };
        if cell.is_empty() {
            return;
        }
        if self.point_fraction.is_none() && cell.contains('.') && cell.parse::<f64>().is_ok_and(|n| n.fract() != 0.0) {
            self.point_fraction = Some(example());
        }
        if self.candidates.is_empty() {
            if let Some((_, typed)) = self.odd_start.as_mut().filter(|_| self.values < SAMPLE) {
                self.values += 1;
                let readings = [POINT, COMMA, Reading::Date(DateOrder::Dmy), Reading::Date(DateOrder::Mdy)];
                *typed +=
                    u64::from(cell::has_unit(cell) || readings.iter().any(|reading| reading.read(cell).is_some()));
            }
            return;
        }
        if cell::is_placeholder(cell) {
            self.placeholder.get_or_insert_with(example);
            return;
        }
        self.has_semicolons |= delimiter == b';';
        if cell.contains(',') {
            self.first_comma.get_or_insert_with(example);
        }
        let mut first_value = None;
        self.candidates.retain_mut(|candidate| {
            let Some(value) = candidate.reading.read(cell) else { return false };
            if matches!(candidate.reading, Reading::Number(_)) && !cell::is_whole(&value) {
                candidate.first_fraction.get_or_insert_with(example);
            }
            if first_value.as_ref().is_some_and(|first| *first != value) {
                self.ambiguous.get_or_insert_with(example);
            }
            first_value = Some(value);
            true
        });
        if self.candidates.is_empty() && self.values > 0 {
            self.misfit = Some(example());
        } else if self.candidates.is_empty() {
            self.odd_start = Some((example(), u64::from(cell::has_unit(cell))));
        }
        if self.values == 0 || self.day_number.is_some() {
            let is_day = cell.parse().is_ok_and(|number| DAY_NUMBERS.contains(&number));
            self.day_number = is_day.then(|| self.day_number.take().unwrap_or_else(example));
        }
        self.values += 1;
    }

    /// For a field that takes the cells as they are written.
    pub fn into_text(self) -> Column {
        Column::new(self.name, None, self.point_fraction)
    }

    /// Says what was decided wherever the user might have expected otherwise.
    pub fn conclude(mut self, report: &Report) -> Column {
        let name = &self.name;
        let note = |example: &Option<Example>, message: &str| {
            if let Some(Example { place, cell }) = example {
                report.note(place, format_args!("[{cell}] in column [{name}] {message}"));
            }
        };
        note(&self.misfit, "is not of a kind with the values above it, so the column is loaded as text");
        let odd_start = self.odd_start.take().filter(|(_, typed)| typed * 2 > self.values).map(|(first, _)| first);
        note(&odd_start, "is not a plain number or date, so the column is loaded as text");
        let lowercase = name.to_lowercase();
        if lowercase.ends_with("_at") || ["date", "day", "time"].iter().any(|word| lowercase.contains(word)) {
            note(
                &self.day_number,
                "is loaded as a number; if it is a spreadsheet's date, format it as one and save again",
            );
        }
        let Some(reading) = self.candidates.first().map(|first| first.reading).filter(|_| self.values > 0) else {
            return self.into_text();
        };
        let is_ambiguous = self.candidates.len() > 1 && self.ambiguous.is_some();
        let doubt = match reading {
            POINT if is_ambiguous && self.first_comma.is_none() && !self.has_semicolons => {
                note(&self.ambiguous, "is read as a decimal; pass --decimal-mark comma if the point marks thousands");
                None
            }
            COMMA if !self.is_mark_given && !self.has_semicolons => {
                note(&self.first_comma, "is read as a decimal; pass --decimal-mark point if it is not one");
                None
            }
            Reading::Number(_) if is_ambiguous => Some("--decimal-mark point or --decimal-mark comma"),
            Reading::Date(_) if is_ambiguous => Some("--date-order dmy or --date-order mdy"),
            _ => None,
        };
        if let Some(fix) = doubt {
            note(&self.ambiguous, &format!("can be read in two ways, so the column is loaded as text; pass {fix}"));
            return self.into_text();
        }
        note(&self.placeholder, "is taken as no value");
        Column::new(self.name, Some(reading), self.candidates.swap_remove(0).first_fraction)
    }
}

pub(super) struct Column {
    pub name: String,
    /// `None` for text.
    pub reading: Option<Reading>,
    pub first_fraction: Option<Example>,
    json_name: String,
}

impl Column {
    fn new(name: String, reading: Option<Reading>, first_fraction: Option<Example>) -> Self {
        Self { json_name: Value::from(&*name).to_string(), name, reading, first_fraction }
    }

    /// Appends `"name":value,` unless the cell has no value.
    pub fn write(&self, cell: &str, out: &mut Vec<u8>) {
        if cell.is_empty() || (self.reading.is_some() && cell::is_placeholder(cell)) {
            return;
        }
        out.extend_from_slice(self.json_name.as_bytes());
        out.push(b':');
        // Writing to a vector cannot fail.
        let _ = match (self.reading, self.reading.and_then(|reading| reading.read(cell))) {
            (Some(Reading::Date(_)), Some(date)) => write!(out, "\"{date}\""),
            // Where a dynamic template maps the field, the first row must show that the column has fractions.
            (_, Some(number)) if self.first_fraction.is_some() && cell::is_whole(&number) => write!(out, "{number}.0"),
            (_, Some(literal)) => out.write_all(literal.as_bytes()),
            (_, None) => serde_json::to_writer(&mut *out, cell).map_err(Into::into),
        };
        out.push(b',');
    }
}
