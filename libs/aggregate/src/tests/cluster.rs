//! Shards in memory, searched as a coordinator would.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};
use shoal_dsl::aggs::Aggregations;
use shoal_dsl::query::Query;
use shoal_mapping::{DocumentParser, Mapping, Parsed};
use shoal_model::{IndexId, IndexMeta, IndexSettings, KeySpace, Result, SeqNo, StateVersion};
use shoal_reduce::aggs::{Partials, render};
use shoal_reduce::{RankedHit, Slot, write_real};
use shoal_resources::{Budget, Cancel};
use shoal_rows::{FieldId, Row};
use shoal_script::Scripts;
use shoal_search::{Plan, ShardContext};
use shoal_segment::{DocSet, Identity, LiveSegment, Segment, SegmentBuilder, Snapshot};

use crate::Input;

/// The default of `search.max_buckets`.
const MAX_BUCKETS: usize = 65_535;

pub struct Cluster {
    pub shards: Vec<(Mapping, Snapshot)>,
    pub budget: Budget,
    pub cancel: Cancel,
    /// Must have passed.
    pub deadline: Option<Instant>,
    pub max_buckets: usize,
    pub typed_keys: bool,
}

fn index() -> IndexMeta {
    let (settings, mapping, aliases) = Default::default();
    let (id, version, keys) = (IndexId::random(), StateVersion(1), KeySpace::new(1));
    IndexMeta {
        id,
        name: "books".into(),
        version,
        created_millis: 0,
        keys,
        settings,
        mapping,
        mapping_version: 1,
        is_closed: false,
        succession: Default::default(),
        lineage: Default::default(),
        aliases,
    }
}

fn mapping(types: &Value) -> Mapping {
    let typed = types
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, kind)| (name.clone(), if kind.is_object() { kind.clone() } else { json!({ "type": kind }) }));
    Mapping::create(&json!({"properties": Value::Object(typed.collect())}), &IndexSettings::default()).unwrap()
}

/// Each document has a number, which is its id and its sequence number.
fn segment<'d>(mapping: &Mapping, docs: impl Iterator<Item = (usize, &'d Value)>) -> LiveSegment {
    let (mut builder, mut parser, mut bytes) = (SegmentBuilder::new(), DocumentParser::new(mapping), Vec::new());
    for (number, doc) in docs {
        let (id, source, mut row) = (number.to_string(), doc.to_string(), Vec::new());
        assert!(matches!(parser.parse(&id, source.as_bytes(), &mut row), Ok(Parsed::Row)), "{doc}");
        let identity = Identity::first(&id, number as u64);
        builder.add(Some(&identity), Row::new(&row), source.as_bytes()).unwrap();
    }
    builder.finish(&mut bytes).unwrap();
    LiveSegment { segment: Arc::new(Segment::open(bytes.into()).unwrap()), deleted: None }
}

fn hit_json(snapshot: &Snapshot, hit: &RankedHit) -> Vec<u8> {
    let segment = &snapshot.segments[hit.segment as usize].segment;
    let root = segment.roots().unwrap().map_or(hit.doc, |roots| roots.next_from(hit.doc).unwrap());
    let mut out = [b"{\"_id\":\"", &*segment.keyword(FieldId::ID, root).unwrap().unwrap(), b"\""].concat();
    if !hit.score.is_nan() {
        out.extend(b",\"_score\":");
        write_real(&mut out, hit.score);
    }
    for (place, value) in hit.sort.iter().enumerate() {
        out.extend(if place == 0 { &b",\"sort\":["[..] } else { b"," });
        value.write_json(&mut out);
    }
    out.extend(if hit.sort.is_empty() { &b"}"[..] } else { b"]}" });
    out
}

impl Cluster {
    fn new(shards: Vec<(Mapping, Snapshot)>) -> Self {
        Self {
            shards,
            budget: Budget::new(1 << 30),
            cancel: Cancel::new(),
            deadline: None,
            max_buckets: MAX_BUCKETS,
            typed_keys: false,
        }
    }

    /// Each shard is the type of each field, and an array of documents.
    pub fn of(shards: &[(Value, Value)]) -> Self {
        let shard = |(types, docs): &(Value, Value)| {
            let mapping = mapping(types);
            let segments = vec![segment(&mapping, docs.as_array().unwrap().iter().enumerate())];
            (mapping, Snapshot { segments })
        };
        Self::new(shards.iter().map(shard).collect())
    }

    /// Each shard is its documents, with their numbers.
    pub fn routed(definition: &Value, shards: &[Vec<(usize, Value)>], segment_size: usize) -> Self {
        let shard = |docs: &Vec<(usize, Value)>| {
            let mapping = Mapping::create(definition, &IndexSettings::default()).unwrap();
            let parts =
                docs.chunks(segment_size).map(|part| segment(&mapping, part.iter().map(|(id, doc)| (*id, doc))));
            let segments = parts.collect();
            (mapping, Snapshot { segments })
        };
        Self { typed_keys: true, ..Self::new(shards.iter().map(shard).collect()) }
    }

    /// Cuts the documents into segments of any size, and deletes some. Returns those that are left.
    pub fn scattered(mut docs: &[Value], shards: usize, rng: &mut fastrand::Rng) -> (Self, Vec<Value>) {
        let types = json!({
            "time": "date", "due": "date", "count": "long", "sizes": "integer", "price": "float",
            "colour": "keyword", "word": "keyword", "tags": "keyword",
            "lines": {"type": "nested", "properties": {"size": {"type": "integer"}}},
        });
        let mut cluster = Self::new((0..shards).map(|_| (mapping(&types), Snapshot::default())).collect());
        let (mut live, mut first) = (Vec::new(), 0);
        for shard in (0..shards).cycle() {
            let part;
            (part, docs) = docs.split_at([1, 40, 512, 700, 1_100][rng.usize(..5)].min(docs.len()));
            let (mapping, snapshot) = &mut cluster.shards[shard];
            let written = segment(mapping, (first..).zip(part)).segment;
            let (mut deleted, odds) = (DocSet::new(written.num_docs()), [0.0, 0.0, 0.002, 0.3][rng.usize(..4)]);
            for (number, doc) in (first..).zip(part) {
                if rng.f64() < odds {
                    written.written_by(SeqNo(number as u64)).unwrap().unwrap().for_each(|doc| _ = deleted.insert(doc));
                } else {
                    live.push(doc.clone());
                }
            }
            snapshot
                .segments
                .push(LiveSegment { segment: written, deleted: (!deleted.is_empty()).then(|| deleted.into()) });
            first += part.len();
            if docs.is_empty() {
                break;
            }
        }
        (cluster, live)
    }

    pub fn all(&self, aggs: &Value) -> Result<Value> {
        self.search(&json!({"match_all": {}}), aggs)
    }

    pub fn search(&self, query: &Value, aggs: &Value) -> Result<Value> {
        let (query, aggregations) = (Query::parse(query)?, Aggregations::parse(aggs)?);
        let (index, scripts) = (index(), Scripts::default());
        let mut merged: Option<Partials> = None;
        for (slot, (mapping, snapshot)) in (0..).zip(&self.shards) {
            let context = ShardContext {
                scripts: Some(&scripts),
                ..ShardContext::new(&index, mapping, snapshot, 0, &self.cancel)
            };
            let input = Input {
                plan: &Plan::compile(&query, &context)?,
                alias_filter: None,
                rescore: &[],
                deadline: self.deadline,
                slot: Slot(slot),
                max_buckets: self.max_buckets,
                budget: &self.budget,
                fetch: &|_, hits| Ok(hits.iter().map(|hit| hit_json(snapshot, hit)).collect()),
            };
            let (partials, timed_out) = crate::run(&aggregations, &context, &input)?;
            assert_eq!(timed_out, self.deadline.is_some());
            // Every answer in these tests has crossed between nodes.
            let partials = rmp_serde::from_slice(&rmp_serde::to_vec_named(&partials).unwrap()).unwrap();
            match &mut merged {
                Some(merged) => merged.merge(partials, &aggregations),
                None => merged = Some(partials),
            }
        }
        let mut answer = Vec::new();
        render(merged, &aggregations, self.typed_keys, self.max_buckets, &scripts, &mut answer)?;
        Ok(serde_json::from_slice(&answer).unwrap())
    }
}
