//! Shards in memory, of the documents that the tests of searches and of aggregations have recorded answers for.

use std::sync::{Arc, LazyLock};

use serde_json::Value;
use shoal_mapping::{DocumentParser, Mapping, Parsed};
use shoal_model::{IndexId, IndexMeta, IndexSettings, KeySpace, Result, StateVersion};
use shoal_rows::Row;
use shoal_segment::{Identity, LiveSegment, Segment, SegmentBuilder, Snapshot};

use crate::json_lines;

/// The first line describes the shard.
pub const QUERIES: &str = include_str!("../../libs/search/src/tests/answers.jsonl");
pub const AGGREGATIONS: &str = include_str!("../../libs/aggregate/src/tests/recorded/answers.jsonl");
pub const DOCUMENTS: &str = include_str!("../../libs/aggregate/src/tests/recorded/documents.jsonl");

pub static FOR_QUERIES: LazyLock<Shard> = LazyLock::new(|| {
    let setup = json_lines(QUERIES).next().unwrap_or_default();
    Shard::new(&setup["settings"], &setup["mappings"], setup["documents"].as_array().map_or(&[], Vec::as_slice))
});

pub static FOR_AGGREGATIONS: LazyLock<Shard> = LazyLock::new(|| {
    let mapping = serde_json::from_str(include_str!("../../libs/aggregate/src/tests/recorded/mapping.json"));
    Shard::new(&serde_json::json!({}), &mapping.expect("it is JSON"), &json_lines(DOCUMENTS).collect::<Vec<_>>())
});

pub struct Shard {
    pub index: IndexMeta,
    pub mapping: Mapping,
    pub snapshot: Snapshot,
}

impl Shard {
    fn new(settings: &Value, mapping: &Value, documents: &[Value]) -> Self {
        let settings = IndexSettings::from_json(settings).expect("the settings are valid");
        let mapping = Mapping::create(mapping, &settings).expect("the mapping is valid");
        let index = IndexMeta {
            id: IndexId([0; 16]),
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
        let numbered: Vec<_> = (0..).zip(documents.iter().map(Value::to_string)).collect();
        let live = |part: &[(u64, String)]| {
            let segment = build(&mapping, part.iter().map(|(number, source)| (*number, source.as_bytes())));
            LiveSegment { segment: Arc::new(segment.expect("the documents are valid")), deleted: None }
        };
        let snapshot = Snapshot { segments: numbered.chunks(16).map(live).collect() };
        Self { index, mapping, snapshot }
    }
}

/// Each document comes with its sequence number, which is its id too. One that needs a new field is left out.
pub fn build<'a>(mapping: &Mapping, documents: impl Iterator<Item = (u64, &'a [u8])>) -> Result<Segment> {
    let (mut builder, mut parser, mut bytes) = (SegmentBuilder::new(), DocumentParser::new(mapping), Vec::new());
    for (number, source) in documents {
        let (id, mut row) = (number.to_string(), Vec::new());
        if parser.parse(&id, source, &mut row)? == Parsed::Row {
            let identity = Identity::first(&id, number);
            // A write is acknowledged before this, so a failure here would lose it.
            builder.add(Some(&identity), Row::new(&row), source).expect("a parsed document can be indexed");
        }
    }
    builder.finish(&mut bytes).expect("a segment can be written");
    Ok(Segment::open(bytes.into()).expect("what was written can be opened"))
}
