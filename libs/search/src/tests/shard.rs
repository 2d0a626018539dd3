//! One shard in memory.

use std::sync::Arc;

use serde_json::Value;
use shoal_dsl::query::Query;
use shoal_mapping::{DocumentParser, Mapping, Parsed};
use shoal_model::{IndexId, IndexMeta, IndexSettings, KeySpace, Result, StateVersion};
use shoal_resources::Cancel;
use shoal_rows::Row;
use shoal_segment::{DocSet, Identity, LiveSegment, Segment, SegmentBuilder, Snapshot};

use crate::{Plan, ShardContext};

/// A document's id is its sequence number, and those count from 0.
pub struct Shard {
    index: IndexMeta,
    mapping: Mapping,
    pub snapshot: Snapshot,
    pub cancel: Cancel,
    written: u64,
}

impl Shard {
    pub fn new(settings: &Value, mapping: &Value) -> Self {
        let settings = IndexSettings::from_json(settings).unwrap();
        let mapping = Mapping::create(mapping, &settings).unwrap();
        let index = IndexMeta {
            id: IndexId::random(),
            name: "books".into(),
            version: StateVersion(1),
            created_millis: 0,
            keys: KeySpace::new(1),
            settings: settings.into(),
            mapping: Default::default(),
            mapping_version: 1,
            is_closed: false,
            succession: Default::default(),
            lineage: Default::default(),
            aliases: Default::default(),
        };
        Self { index, mapping, snapshot: Snapshot::default(), cancel: Cancel::new(), written: 0 }
    }

    /// Takes each document with whether it is deleted.
    pub fn add_segment(&mut self, docs: impl IntoIterator<Item = (Value, bool)>) {
        let (mut builder, mut parser) = (SegmentBuilder::new(), DocumentParser::new(&self.mapping));
        let (mut dead, mut bytes) = (Vec::new(), Vec::new());
        for (doc, is_deleted) in docs {
            let (id, source, mut row) = (self.written.to_string(), doc.to_string(), Vec::new());
            assert_eq!(parser.parse(&id, source.as_bytes(), &mut row), Ok(Parsed::Row), "{doc}");
            let identity = Identity::first(&id, self.written);
            let doc = builder.add(Some(&identity), Row::new(&row), source.as_bytes()).unwrap();
            dead.extend(is_deleted.then_some(doc));
            self.written += 1;
        }
        builder.finish(&mut bytes).unwrap();
        let segment = Arc::new(Segment::open(bytes.into()).unwrap());
        let mut deleted = DocSet::new(segment.num_docs());
        dead.into_iter().for_each(|doc| _ = deleted.insert(doc));
        self.snapshot.segments.push(LiveSegment { segment, deleted: (!deleted.is_empty()).then(|| deleted.into()) });
    }

    pub fn context(&self) -> ShardContext<'_> {
        let Self { index, mapping, snapshot, cancel, .. } = self;
        ShardContext::new(index, mapping, snapshot, 0, cancel)
    }

    pub fn plan(&self, query: &Value) -> Result<Plan<'_>> {
        Plan::compile(&Query::parse(query)?, &self.context())
    }
}
