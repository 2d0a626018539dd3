//! `missing`.

use shoal_dsl::aggs::{Aggregation, Source, ValueType};
use shoal_model::Result;
use shoal_reduce::aggs::Partial;
use shoal_segment::{LiveSegment, Shape};

use super::Buckets;
use crate::batch::{Batch, has_doc};
use crate::collector::{Boxed, Builder, Collector, Place, Run};
use crate::values::{Lists, Reader};

pub fn missing<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    source: &'a Source,
    place: Place,
) -> Result<Boxed<'a>> {
    let reader = builder.values(aggregation, source, ValueType::String)?.reader;
    Ok(Box::new(MissingCollector {
        reader,
        lists: Lists::default(),
        buckets: Buckets::new(builder.siblings(&aggregation.children, place)?),
    }))
}

struct MissingCollector<'a> {
    reader: Reader<'a>,
    lists: Lists,
    buckets: Buckets<'a>,
}

impl<'a> Collector<'a> for MissingCollector<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, run: &mut Run) -> Result<()> {
        self.reader.enter(segment, run)?;
        self.buckets.enter(segment, run)
    }

    fn collect(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        match self.reader.block(batch) {
            _ if self.reader.has_missing() => Ok(()),
            _ if !self.reader.follows_column() => {
                self.lists.read(&mut self.reader, batch, run)?;
                self.buckets.add_where(batch, 0, run, |entry| self.lists.of(entry).is_empty())
            }
            None => self.buckets.add_all(batch, 0, run),
            Some(block) if block.shape == Shape::Full => Ok(()),
            Some(block) => {
                let present = block.present();
                self.buckets.add_where(batch, 0, run, |entry| !has_doc(&present, batch.doc(entry)))
            }
        }
    }

    fn finish(&mut self, run: &mut Run) -> Result<()> {
        self.buckets.finish(run)
    }

    fn partial(&self, owner: u32, run: &mut Run) -> Result<Partial> {
        self.buckets.listed(owner, 1, run)
    }
}
