//! Metrics over several values of each document: `weighted_avg` and `matrix_stats`.

use shoal_dsl::SortMode;
use shoal_dsl::aggs::{Aggregation, MatrixStats, Source, ValueType, WeightedAvg};
use shoal_mapping::NumberCodec;
use shoal_model::{Error, ErrorKind, Result};
use shoal_reduce::aggs::{Format, Matrix, Partial, Weighted};
use shoal_segment::LiveSegment;

use crate::batch::Batch;
use crate::collector::{Boxed, Builder, Collector, Run};
use crate::values::{Lists, Reader};

pub fn weighted_avg<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    average: &'a WeightedAvg,
) -> Result<Boxed<'a>> {
    // The source that is resolved last gives the format.
    let collector =
        RowCollector::new(builder, aggregation, [&average.weight, &average.value], Average(Weighted::default()))?;
    if average.value.format.is_none() {
        builder.shapes[aggregation.id].format = Format::Raw;
    }
    Ok(Box::new(collector))
}

pub fn matrix_stats<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    stats: &'a MatrixStats,
) -> Result<Boxed<'a>> {
    let is_mapped = |source: &Source| {
        source.missing.is_some()
            || source.field.as_ref().is_some_and(|name| builder.context.mapping.field(name).is_some())
    };
    let (places, sources): (Vec<_>, Vec<_>) =
        stats.sources.iter().enumerate().filter(|(_, source)| is_mapped(source)).unzip();
    let empty = Moments(Matrix::new(places.into_iter().map(|place| 1 << place).sum()), stats.mode);
    Ok(Box::new(RowCollector::new(builder, aggregation, sources, empty)?))
}

/// The state of one owner.
trait Accumulator: Clone {
    /// Adds a document that has a value in each column. `row` is for its own use. Returns by how many bytes it grew.
    fn add(&mut self, columns: &[Numbers], entry: usize, row: &mut Vec<f64>) -> Result<usize>;

    fn partial(&self, run: &mut Run) -> Result<Partial>;
}

#[derive(Clone)]
struct Average(Weighted);

impl Accumulator for Average {
    fn add(&mut self, columns: &[Numbers], entry: usize, _: &mut Vec<f64>) -> Result<usize> {
        let mut weights = columns[0].of(entry);
        let (Some(weight), None) = (weights.next(), weights.next()) else {
            let reason = "Encountered more than one weight for a single document. Use a script to combine multiple \
                          weights-per-doc into a single value.";
            return Err(Error::new(ErrorKind::AggregationExecution, reason));
        };
        columns[1].of(entry).for_each(|value| self.0.add(value, weight));
        Ok(0)
    }

    fn partial(&self, _: &mut Run) -> Result<Partial> {
        Ok(Partial::Weighted(self.0))
    }
}

#[derive(Clone)]
struct Moments(Matrix, SortMode);

impl Accumulator for Moments {
    fn add(&mut self, columns: &[Numbers], entry: usize, row: &mut Vec<f64>) -> Result<usize> {
        row.clear();
        row.extend(columns.iter().map(|column| {
            let count = column.of(entry).len();
            let nth = |place| column.of(entry).nth(place).unwrap_or(f64::NAN);
            match self.1 {
                SortMode::Min => nth(0),
                SortMode::Max => nth(count - 1),
                SortMode::Median => f64::midpoint(nth((count - 1) / 2), nth(count / 2)),
                SortMode::Sum => column.of(entry).sum(),
                SortMode::Avg => column.of(entry).sum::<f64>() / count as f64,
            }
        }));
        let before = self.0.heap_bytes();
        self.0.add(row);
        Ok(self.0.heap_bytes() - before)
    }

    fn partial(&self, run: &mut Run) -> Result<Partial> {
        run.memory.charge(self.0.heap_bytes())?;
        Ok(Partial::Matrix(self.0.clone()))
    }
}

struct Numbers<'a> {
    reader: Reader<'a>,
    codec: NumberCodec,
    lists: Lists,
}

impl Numbers<'_> {
    /// Ascending.
    #[inline]
    fn of(&self, entry: usize) -> impl ExactSizeIterator<Item = f64> {
        self.lists.of(entry).iter().map(|&value| self.codec.to_f64(value))
    }
}

struct RowCollector<'a, A> {
    columns: Vec<Numbers<'a>>,
    empty: A,
    by_owner: Vec<A>,
    row: Vec<f64>,
}

impl<'a, A> RowCollector<'a, A> {
    fn new(
        builder: &mut Builder<'a, '_, '_>,
        aggregation: &'a Aggregation,
        sources: impl IntoIterator<Item = &'a Source>,
        empty: A,
    ) -> Result<Self> {
        let column = |source| {
            builder.charge_scratch()?;
            let values = builder.values(aggregation, source, ValueType::Double)?;
            Ok(Numbers { codec: values.codec()?, reader: values.reader, lists: Lists::default() })
        };
        Ok(Self {
            columns: sources.into_iter().map(column).collect::<Result<_>>()?,
            empty,
            by_owner: Vec::new(),
            row: Vec::new(),
        })
    }
}

impl<'a, A: Accumulator> Collector<'a> for RowCollector<'a, A> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.columns.iter_mut().try_for_each(|column| column.reader.enter(segment, run))
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        if self.columns.is_empty() {
            return Ok(());
        }
        run.memory.extend_to(&mut self.by_owner, batch.owners.limit(), &self.empty)?;
        self.columns.iter_mut().try_for_each(|column| column.lists.read(&mut column.reader, batch, run))?;
        for entry in (0..batch.len()).filter(|&entry| self.columns.iter().all(|column| column.of(entry).len() > 0)) {
            run.memory.charge(self.by_owner[batch.owner(entry) as usize].add(
                &self.columns,
                entry,
                &mut self.row,
            )?)?;
        }
        Ok(())
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        self.by_owner.get(owner as usize).map_or(Ok(Partial::Empty), |state| state.partial(run))
    }
}
