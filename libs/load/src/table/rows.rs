//! A table's column names, and its rows that fit them.

use std::collections::HashSet;
use std::sync::Arc;

use csv::ByteRecord;

use super::cell::Reading;
use super::layout::Layout;
use super::records::{Extent, Records, filled_width};
use crate::Result;
use crate::args::LoadArgs;
use crate::input::{self, HEAD_BYTES, NOT_UTF8, Text, unreadable};
use crate::report::Place;

const UNCLOSED: &str = "a quote opens here and never closes, so the rest of the file is not loaded";

pub(super) struct Rows {
    pub names: Vec<String>,
    pub delimiter: u8,
    /// What was made of the header and the lines above it, where that is not plain.
    pub notes: Vec<(Place, String)>,
    file: Arc<str>,
    records: Records<Text>,
    header: ByteRecord,
    header_line: u64,
    record: ByteRecord,
}

impl Rows {
    pub fn open(text: Text, file: &Arc<str>, args: &LoadArgs) -> Result<Self> {
        let (head, text) = input::peek(text, HEAD_BYTES).map_err(|error| unreadable(file, error))?;
        let Layout { delimiter, header_line, title_line } = Layout::of(&head, args);
        let title_note = format!("skipped as a title; the header is line {header_line}, or pass --header-line");
        let mut rows = Self {
            names: Vec::new(),
            delimiter,
            notes: Vec::from_iter(title_line.map(|line| (Place::new(file, line), title_note))),
            file: file.clone(),
            records: Records::new(text, delimiter),
            header: ByteRecord::new(),
            header_line,
            record: ByteRecord::new(),
        };
        while let Some(extent) = rows.read()? {
            if extent.line >= header_line {
                let place = Place::new(file, extent.line);
                rows.take_header(&extent, &place, args).map_err(|reason| format!("{place}: {reason}"))?;
                break;
            }
        }
        Ok(rows)
    }

    /// The trimmed cells of the next row, or why it is rejected.
    pub fn next(&mut self) -> Result<Option<(Place, Result<impl Iterator<Item = &str>>)>> {
        while let Some(extent) = self.read()? {
            // Files that were joined repeat their header.
            if self.record != self.header || self.header.len() == 1 {
                let row = self.check_width(&extent).and_then(|()| cells(&self.record));
                return Ok(Some((Place::new(&self.file, extent.line), row)));
            }
        }
        Ok(None)
    }

    fn read(&mut self) -> Result<Option<Extent>> {
        let place = Place::new(&self.file, self.records.line());
        self.records.read(&mut self.record).map_err(|error| unreadable(place, error))
    }

    fn check_width(&self, extent: &Extent) -> Result<()> {
        let (found, expected) = (self.record.len(), self.header.len());
        if extent.is_unclosed {
            Err(UNCLOSED.into())
        } else if found < filled_width(&self.header) || filled_width(&self.record) > expected {
            let (line, delimiter) = (self.header_line, char::from(self.delimiter));
            Err(format!(
                "the header on line {line} has {expected} cells separated by {delimiter:?}, but this row has {found}"
            ))
        } else {
            Ok(())
        }
    }

    fn take_header(&mut self, extent: &Extent, place: &Place, args: &LoadArgs) -> Result<()> {
        if extent.is_unclosed {
            return Err(UNCLOSED.into());
        }
        self.header = self.record.clone();
        let titles: Vec<&str> = cells(&self.header)?.collect();
        let is_value = |title: &&&str| Reading::allowed(args).any(|reading| reading.read(title).is_some());
        if let (None, Some(value)) = (args.header_line, titles.iter().find(is_value)) {
            let (line, doubt) = (extent.line, format!("[{value}] looks like a value, not the name of a column"));
            let fix = format!("add a header, or pass --header-line {line} if this is one");
            if titles.iter().all(|title| is_value(&title)) {
                return Err(format!("{doubt}; {fix}"));
            }
            self.notes.push((place.clone(), format!("this line is taken as the header, but {doubt}")));
        }
        let mut taken = HashSet::new();
        for (title, number) in titles.iter().zip(1..) {
            let name = field_name(title, number, &mut taken);
            if name != *title && !title.is_empty() {
                self.notes.push((place.clone(), format!("column {number}, [{title}], is loaded as [{name}]")));
            }
            self.names.push(name);
        }
        Ok(())
    }
}

fn cells(record: &ByteRecord) -> Result<impl Iterator<Item = &str>> {
    if !record.as_slice().is_ascii() && record.iter().any(|cell| str::from_utf8(cell).is_err()) {
        return Err(NOT_UTF8.into());
    }
    Ok(record.iter().map(|cell| str::from_utf8(cell).unwrap_or_default().trim()))
}

/// A field's name is unique, and has something on both sides of each dot.
fn field_name(title: &str, number: usize, taken: &mut HashSet<String>) -> String {
    let mut name = title.split('.').filter(|part| !part.trim().is_empty()).collect::<Vec<_>>().join(".");
    if name.is_empty() {
        name = format!("column_{number}");
    }
    while !taken.insert(name.clone()) {
        name = format!("{name}_{number}");
    }
    name
}
