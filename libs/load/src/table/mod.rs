//! CSV. Every file is read twice: first to give each column the one type that fits all its cells, then to load it.

mod cell;
mod column;
mod layout;
mod mapping;
mod records;
mod rows;

use std::collections::HashMap;
use std::sync::Arc;

use self::column::{Column, Survey};
use self::rows::Rows;
use crate::Result;
use crate::args::{Format, LoadArgs};
use crate::client::Client;
use crate::input::{Input, Text};
use crate::report::Report;
use crate::sender::Sender;

const TOTALS: [&str; 5] = ["total", "totals", "total:", "grand total", "sum"];

/// The columns of all the CSV files, by name. One that has no values is left out.
pub(crate) struct Schema(HashMap<String, Column>);

impl Schema {
    /// Surveys the CSV inputs and maps their columns in the index.
    pub fn prepare(inputs: &mut [Input], args: &LoadArgs, client: &Client, report: &Report) -> Result<Self> {
        let mut surveys: Vec<Survey> = Vec::new();
        let mut positions = HashMap::new();
        for input in inputs.iter_mut().filter(|input| input.format == Format::Csv) {
            let mut rows = Rows::open(input.text(None)?, &input.name, args)?;
            rows.notes.iter().for_each(|(place, note)| report.note(place, note));
            let mut position_of = |name: &String| {
                *positions.entry(name.clone()).or_insert_with(|| {
                    surveys.push(Survey::new(name, args));
                    surveys.len() - 1
                })
            };
            let columns: Vec<usize> = rows.names.iter().map(&mut position_of).collect();
            let delimiter = rows.delimiter;
            let mut total = None;
            while let Some((place, row)) = rows.next()? {
                let mut cells = row.into_iter().flatten().zip(&columns).filter(|(cell, _)| !cell.is_empty()).peekable();
                let is_total =
                    cells.peek().is_some_and(|(cell, _)| TOTALS.iter().any(|word| cell.eq_ignore_ascii_case(word)));
                cells.for_each(|(cell, &column)| surveys[column].see(cell, &place, delimiter));
                total = is_total.then_some(place);
            }
            total.inspect(|place| report.note(place, "the last row looks like a total, but is loaded as a document"));
        }
        let surveys: Vec<_> = surveys.into_iter().filter(Survey::has_values).collect();
        let columns = if surveys.is_empty() { Vec::new() } else { mapping::agree(surveys, client, report)? };
        Ok(Self(columns.into_iter().map(|column| (column.name.clone(), column)).collect()))
    }

    pub fn read(&self, text: Text, file: &Arc<str>, args: &LoadArgs, sender: &mut Sender<'_>) -> Result<()> {
        let mut rows = Rows::open(text, file, args)?;
        let columns: Vec<_> = rows.names.iter().map(|name| self.0.get(name)).collect();
        let mut document = Vec::new();
        while let Some((place, row)) = rows.next()? {
            let written = row.map(|cells| {
                document.clear();
                document.push(b'{');
                for (cell, column) in cells.zip(&columns) {
                    column.inspect(|column| column.write(cell, &mut document));
                }
                document.pop_if(|last| *last == b',');
                document.push(b'}');
            });
            sender.index(place, written.map(|()| &*document))?;
        }
        Ok(())
    }
}
