//! One source of a `composite`: turns its values into integers in the order of the page.

use serde_json::Value;
use shoal_dsl::aggs::{Aggregation, Bounds, Cells, CompositeSource, Grouping, ValueType};
use shoal_dsl::json;
use shoal_geo::Grid;
use shoal_mapping::NumberCodec;
use shoal_model::Result;
use shoal_reduce::aggs::{Format, Key, KeyKind, Real};
use shoal_rows::sortable;
use shoal_segment::LiveSegment;

use crate::batch::Batch;
use crate::collector::{Builder, Run};
use crate::keys::{CellKeys, DateKeys};
use crate::memory::Memory;
use crate::recording::{Event, Recording};
use crate::values::{Dictionary, Lists, Meaning, Reader, Values, number_key};

/// The key that is `n`th in ascending order has the cell `2n + 2`. Odd cells are for keys that the segment lacks, and
/// the extremes for no value. A descending source counts down from [`TOP`].
pub type Cell = u128;
const TOP: Cell = 1 << 66;

enum Scale<'a> {
    Terms,
    /// The terms that a script gave: their ordinals in order, and the rank of each ordinal.
    Computed {
        sorted: Vec<(Box<[u8]>, u32)>,
        ranks: Vec<u32>,
    },
    Whole(NumberCodec),
    Doubles(NumberCodec),
    Histogram(NumberCodec, f64),
    Dates(Box<DateKeys>),
    Tiles(&'a Cells),
}

pub struct CellSource<'a> {
    source: &'a CompositeSource,
    reader: Reader<'a>,
    dictionary: Dictionary<'a>,
    scale: Scale<'a>,
    lists: Lists,
    /// Those of the batch in hand, and where each entry's start.
    cells: Vec<Cell>,
    starts: Vec<usize>,
}

impl<'a> CellSource<'a> {
    /// Also reads the source's value in `after`.
    pub fn new(
        builder: &mut Builder<'a, '_, '_>,
        aggregation: &'a Aggregation,
        source: &'a CompositeSource,
        after: Option<&Value>,
    ) -> Result<(Self, Option<Key>)> {
        let assumed = match source.grouping {
            Grouping::Terms => ValueType::String,
            Grouping::Histogram(_) => ValueType::Double,
            Grouping::Dates(_) => ValueType::Date,
            Grouping::Tiles(_) => ValueType::Point,
        };
        let values = builder.values(aggregation, &source.source, assumed)?;
        let (scale, kind) = match (&source.grouping, values.meaning) {
            (Grouping::Terms, Meaning::Terms) if values.reader.has_stored_terms() => (Scale::Terms, values.key_kind()?),
            (Grouping::Terms, Meaning::Terms) => {
                (Scale::Computed { sorted: Vec::new(), ranks: Vec::new() }, Some(KeyKind::Bytes))
            }
            (Grouping::Terms, Meaning::Numbers(codec)) if codec.is_integer() => {
                (Scale::Whole(codec), values.key_kind()?)
            }
            (Grouping::Terms, Meaning::Numbers(codec)) => (Scale::Doubles(codec), values.key_kind()?),
            (Grouping::Histogram(interval), Meaning::Numbers(codec)) => (Scale::Histogram(codec, *interval), None),
            (Grouping::Dates(rounding), Meaning::Numbers(codec)) => {
                (Scale::Dates(DateKeys::new(codec, rounding.clone(), Bounds::default()).into()), None)
            }
            (Grouping::Tiles(cells), Meaning::Points) => (Scale::Tiles(cells), None),
            _ => return Err(values.refusal()),
        };
        builder.shapes[aggregation.id].keys = kind;
        let after = after.map(|value| read_after(value, source, &scale, &values)).transpose()?;
        let (dictionary, lists, cells, starts) = Default::default();
        Ok((Self { source, reader: values.reader, dictionary, scale, lists, cells, starts }, after))
    }

    pub fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.dictionary = self.reader.dictionary(segment)?;
        self.reader.enter(segment, run)
    }

    /// A script's terms have no order until it has given them all.
    pub fn rank_computed_terms(&mut self, recording: &Recording<'a>, run: &mut Run) -> Result<()> {
        if !matches!(self.scale, Scale::Computed { .. }) {
            return Ok(());
        }
        recording.replay(run, |event, run| match event {
            Event::Enter(segment) => self.enter(segment, run),
            Event::Batch(batch) => self.reader.entries(batch, run, |_, _| Ok(())),
        })?;
        let (mut sorted, mut ranks) = (Vec::new(), Vec::new());
        for ordinal in 0..self.dictionary.len() {
            let term = self.dictionary.term(ordinal);
            run.memory.charge(term.len())?;
            run.memory.push(&mut sorted, (Box::from(term), ordinal as u32))?;
        }
        sorted.sort_unstable();
        run.memory.zeros(&mut ranks, sorted.len())?;
        (0..).zip(&sorted).for_each(|(rank, (_, ordinal))| ranks[*ordinal as usize] = rank);
        self.scale = Scale::Computed { sorted, ranks };
        Ok(())
    }

    #[inline]
    fn directed(&self, cell: Cell) -> Cell {
        if self.source.descending { TOP - cell } else { cell }
    }

    fn missing(&self) -> Cell {
        if self.source.missing_first { Cell::MIN } else { Cell::MAX }
    }

    #[inline]
    fn cell(&mut self, value: u64, memory: &mut Memory) -> Result<Option<Cell>> {
        let rank = match &mut self.scale {
            Scale::Terms | Scale::Whole(_) => Some(value),
            Scale::Computed { ranks, .. } => ranks.get(value as usize).map(|&rank| rank.into()),
            Scale::Doubles(codec) => Some(sortable::from_f64(codec.to_f64(value))),
            Scale::Histogram(codec, interval) => {
                Some(sortable::from_f64((codec.to_f64(value) / *interval).floor() * *interval + 0.0))
            }
            Scale::Dates(keys) => Some(sortable::from_i64(keys.round(value, memory)?)),
            Scale::Tiles(cells) => CellKeys::cell(cells, value),
        };
        Ok(rank.map(|rank| self.directed(2 * Cell::from(rank) + 2)))
    }

    pub fn cell_of_key(&self, key: &Key) -> Cell {
        let place = match (key, &self.scale) {
            (Key::Bytes(term), Scale::Computed { sorted, .. }) => sorted.binary_search_by(|(known, _)| known.cmp(term)),
            (Key::Bytes(term), _) => self.dictionary.find(term),
            (Key::Long(value), _) => return self.directed(2 * Cell::from(sortable::from_i64(*value)) + 2),
            (Key::Unsigned(value), _) => return self.directed(2 * Cell::from(*value) + 2),
            (Key::Double(Real(value)), _) => return self.directed(2 * Cell::from(sortable::from_f64(*value)) + 2),
            (Key::Missing | Key::Tuple(_), _) => return self.missing(),
        };
        self.directed(place.map_or_else(|next| 2 * next as Cell + 1, |rank| 2 * rank as Cell + 2))
    }

    pub fn key(&mut self, cell: Cell) -> Key {
        if cell == self.missing() {
            return Key::Missing;
        }
        let rank = (self.directed(cell) / 2 - 1) as u64;
        match &self.scale {
            Scale::Terms => Key::Bytes(self.dictionary.term(rank as usize).into()),
            Scale::Computed { sorted, .. } => Key::Bytes(sorted[rank as usize].0.clone()),
            Scale::Whole(codec) => number_key(*codec, rank),
            Scale::Doubles(_) | Scale::Histogram(..) => number_key(NumberCodec::F64, rank),
            Scale::Dates(_) => number_key(NumberCodec::I64, rank),
            Scale::Tiles(_) => Key::Unsigned(rank),
        }
    }

    /// Two cells that all those of a batch lie between, where its block tells them.
    pub fn bounds(&mut self, batch: Batch, run: &mut Run) -> Result<Option<(Cell, Cell)>> {
        let Some((min, max)) = self.reader.bounds(batch).filter(|_| !matches!(self.scale, Scale::Tiles(_))) else {
            return Ok(None);
        };
        let ends = self.cell(min, &mut run.memory)?.zip(self.cell(max, &mut run.memory)?);
        Ok(ends.map(|(a, b)| (a.min(b), a.max(b))))
    }

    pub fn read(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        let mut lists = std::mem::take(&mut self.lists);
        lists.read(&mut self.reader, batch, run)?;
        self.cells.clear();
        self.starts.clear();
        run.memory.reserve(&mut self.cells, lists.values.len() + batch.len())?;
        let mut own = Vec::new();
        for entry in 0..batch.len() {
            own.clear();
            for &value in lists.of(entry) {
                own.extend(self.cell(value, &mut run.memory)?);
            }
            match own.len() {
                0 if self.source.missing_bucket && lists.of(entry).is_empty() => own.push(self.missing()),
                0 | 1 => {}
                _ => {
                    own.sort_unstable();
                    own.dedup();
                }
            }
            self.starts.push(self.cells.len());
            self.cells.extend(&own);
        }
        self.starts.push(self.cells.len());
        self.lists = lists;
        Ok(())
    }

    /// Those of an entry of the batch that was read last, ascending.
    #[inline]
    pub fn of(&self, entry: usize) -> &[Cell] {
        &self.cells[self.starts[entry]..self.starts[entry + 1]]
    }
}

fn read_after(value: &Value, source: &CompositeSource, scale: &Scale, values: &Values) -> Result<Key> {
    let Some(text) = json::scalar_text(value) else { return Ok(Key::Missing) };
    // Without a format, a date's key is its milliseconds, whatever format the field has.
    let millis = text.parse::<i64>().ok().filter(|_| matches!(values.format, Format::Date(..)));
    let double = || match (millis, &source.source.format) {
        (Some(millis), None) => Ok(millis as f64),
        (_, _) if value.is_number() => values.double(&text).or_else(|_| json::double("after", value)),
        _ => values.double(&text),
    };
    let whole = || double().map(|double| if source.descending { double.ceil() } else { double.floor() });
    let exact = text.parse::<i128>().ok().filter(|&exact| double().is_ok_and(|double| exact as f64 == double));
    Ok(match scale {
        Scale::Terms | Scale::Computed { .. } => Key::Bytes(values.term(&text)?),
        Scale::Whole(NumberCodec::U64) => {
            Key::Unsigned(exact.and_then(|exact| exact.try_into().ok()).unwrap_or(whole()? as u64))
        }
        Scale::Whole(_) | Scale::Dates(_) => {
            Key::Long(exact.and_then(|exact| exact.try_into().ok()).unwrap_or(whole()? as i64))
        }
        Scale::Doubles(_) | Scale::Histogram(..) => Key::Double(Real(double()?)),
        Scale::Tiles(_) => Key::Unsigned(Grid::parse_geotile(&text)?.1),
    })
}
