//! Tells a table's delimiter and header line from its first rows.

use csv::ByteRecord;

use super::records::Records;
use crate::args::LoadArgs;

/// A tie goes to the last: commas turn up inside cells far more often than the others do.
const DELIMITERS: [u8; 4] = *b"|,;\t";
const SAMPLE_ROWS: usize = 100;

pub(super) struct Layout {
    pub delimiter: u8,
    pub header_line: u64,
    /// The first line above the header that was taken for a title.
    pub title_line: Option<u64>,
}

struct Row {
    line: u64,
    width: usize,
    filled_cells: usize,
}

impl Layout {
    pub fn of(head: &[u8], args: &LoadArgs) -> Self {
        // Excel's way to name the delimiter.
        let named = match *head {
            [b's', b'e', b'p', b'=', delimiter, b'\n', ..] => Some(delimiter),
            _ => None,
        };
        let first_line = args.header_line.unwrap_or(if named.is_some() { 2 } else { 1 });
        let likeliest = || {
            let scored = DELIMITERS.map(|delimiter| (regular_rows(&sample(head, delimiter, first_line)), delimiter));
            scored.into_iter().filter(|(score, _)| *score > 0).max_by_key(|(score, _)| *score).map(|(_, best)| best)
        };
        let delimiter = args.delimiter.or(named).or_else(likeliest).unwrap_or(b',');
        let rows = sample(head, delimiter, first_line);
        let usual_width = median(rows.iter().map(|row| row.filled_cells));
        let is_title = |row: &&Row| args.header_line.is_none() && row.filled_cells * 2 <= usual_width;
        Self {
            delimiter,
            header_line: rows.iter().find(|row| !is_title(row)).map_or(first_line, |row| row.line),
            title_line: rows.first().filter(is_title).map(|row| row.line),
        }
    }
}

fn sample(head: &[u8], delimiter: u8, first_line: u64) -> Vec<Row> {
    let (mut records, mut record) = (Records::new(head, delimiter), ByteRecord::new());
    let rows = std::iter::from_fn(|| {
        let line = records.read(&mut record).ok()??.line;
        let filled_cells = record.iter().filter(|cell| !cell.trim_ascii().is_empty()).count();
        Some(Row { line, width: record.len(), filled_cells })
    });
    rows.skip_while(|row| row.line < first_line).take(SAMPLE_ROWS).collect()
}

/// How many rows are as wide as most, if that is more than one cell.
fn regular_rows(rows: &[Row]) -> usize {
    let usual_width = median(rows.iter().map(|row| row.width));
    rows.iter().filter(|row| row.width == usual_width && usual_width > 1).count()
}

fn median(values: impl Iterator<Item = usize>) -> usize {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.get(values.len() / 2).copied().unwrap_or(0)
}
