//! Running a query over changes, most of which no searchable segment holds.

use std::collections::HashSet;

use serde_json::Value;
use shoal_dsl::query::Query;
use shoal_engine::{Change, Stamp};
use shoal_mapping::{DocumentParser, Mapping};
use shoal_model::chance::wall_clock_millis;
use shoal_model::{Error, IndexMeta, Result};
use shoal_resources::Cancel;
use shoal_rows::Row;
use shoal_script::Scripts;
use shoal_search::{Plan, ShardContext, TopRequest, top_hits};
use shoal_segment::{Identity, LiveSegment, Segment, SegmentBuilder, Snapshot};

use crate::DataNode;

/// What indexing takes, in multiples of the sources.
const INDEXED_SIZE: usize = 8;

impl DataNode {
    /// Keeps the deletes, and the documents that match. It indexes those into a segment of their own.
    pub(super) fn keep_matching(
        &self,
        changes: &mut Vec<Change>,
        query: &Value,
        index: &IndexMeta,
        mapping: &Mapping,
    ) -> Result<()> {
        if !mapping.source_enabled() {
            return Err(Error::illegal_argument(format!("[{}] keeps no [_source] to filter changes by", index.name)));
        }
        let documents: Vec<_> = changes.iter().filter_map(|change| Some((change, change.source.as_ref()?))).collect();
        if documents.is_empty() {
            return Ok(());
        }
        let bytes: usize = documents.iter().map(|(_, source)| source.len()).sum();
        let _memory = self.budget.try_reserve(bytes * INDEXED_SIZE, "<changes>")?;
        let (mut builder, mut parser, mut row) = (SegmentBuilder::new(), DocumentParser::new(mapping), Vec::new());
        for (change, source) in &documents {
            let (Stamp { seq_no, term, version }, routing) = (change.stamp, change.routing.as_deref());
            row.clear();
            parser.parse_accepted(&change.id, source, &mut row)?;
            let identity = Identity { routing, term, version, ..Identity::first(&change.id, seq_no.0) };
            builder.add(Some(&identity), Row::new(&row), source)?;
        }
        let mut file = Vec::new();
        builder.finish(&mut file)?;
        let segments = vec![LiveSegment { segment: Segment::open(file.into())?.into(), deleted: None }];
        let (snapshot, cancel, state) = (Snapshot { segments }, Cancel::new(), self.view.current());
        let scripts = Scripts::new(state.clone(), self.budget.clone(), cancel.clone());
        let context = ShardContext {
            budget: Some(&self.budget),
            scripts: Some(&scripts),
            allows_expensive_queries: state.settings().allow_expensive_queries,
            ..ShardContext::new(index, mapping, &snapshot, wall_clock_millis(), &cancel)
        };
        let plan = Plan::compile(&Query::parse(query)?, &context)?;
        let top = top_hits(&plan, &context, &TopRequest { size: documents.len(), ..TopRequest::default() })?;
        let matching: HashSet<u64> = top.hits.iter().map(|hit| hit.seq_no).collect();
        changes.retain(|change| change.source.is_none() || matching.contains(&change.stamp.seq_no.0));
        Ok(())
    }
}
