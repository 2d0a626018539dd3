//! What a shard should hold: a list of operations, and how far along it searches, flushes and syncs have come.

use std::collections::BTreeMap;

use shoal_model::{Expect, Place, SeqNo};
use shoal_rows::FieldId;
use shoal_segment::NO_MORE_DOCS;

use super::rig::{LENGTH, TERM, WORDS};
use crate::{Applied, Engine, Portion, Stamp};

#[derive(Clone, Debug)]
pub struct Op {
    pub id: String,
    pub version: u64,
    pub source: Option<String>,
}

#[derive(Clone, Default)]
pub struct Model {
    pub ops: Vec<Op>,
    pub refreshed: usize,
    pub durable: usize,
    /// A restart forgets the versions of documents whose deletes were flushed.
    pub deletes_known_from: usize,
}

impl Model {
    fn last(&self, id: &str) -> Option<(usize, &Op)> {
        let last = self.ops.iter().enumerate().rfind(|(_, op)| op.id == id);
        last.filter(|(seq_no, op)| op.source.is_some() || *seq_no >= self.deletes_known_from)
    }

    pub fn stamp(&self, id: &str) -> Option<Stamp> {
        let (seq_no, op) = self.last(id).filter(|(_, op)| op.source.is_some())?;
        Some(Stamp { seq_no: SeqNo(seq_no as u64), term: TERM, version: op.version })
    }

    /// Nothing if the write conflicts.
    pub fn write(&mut self, id: &str, expect: Expect, source: Option<&str>) -> Option<Applied> {
        let (live, known) = (self.stamp(id), self.last(id).map(|(_, op)| op.version));
        let next = known.unwrap_or(0) + 1;
        let version = match expect {
            Expect::Anything | Expect::FreshId => Some(next),
            Expect::Absent => live.is_none().then_some(next),
            Expect::Operation(seq_no, _) => live.filter(|live| live.seq_no == seq_no).map(|_| next),
            Expect::VersionBelow(given) => (known < Some(given)).then_some(given),
            Expect::VersionUpTo(given) => (known <= Some(given)).then_some(given),
        }?;
        self.ops.push(Op { id: id.to_owned(), version, source: source.map(str::to_owned) });
        let stamp = Stamp { seq_no: SeqNo(self.ops.len() as u64 - 1), term: TERM, version };
        Some(Applied { stamp, existed: live.is_some() })
    }

    pub fn assert_realtime(&self, engine: &Engine, id: &str) {
        let found = engine.get_realtime(id).unwrap().0.map(|found| (found.stamp, found.source.unwrap().to_vec()));
        let source = self.last(id).and_then(|(_, op)| op.source.clone()).map(String::into_bytes);
        assert_eq!(found, self.stamp(id).zip(source), "document {id}");
    }

    /// The changes must be exactly the committed operations, wherever each has come to lie.
    pub fn assert_changes(&self, engine: &Engine, from: usize, at_once: usize) {
        let (mut place, mut found) = (Place { next: from as u64, ..Place::default() }, Vec::new());
        while place.next < self.durable as u64 {
            let changes;
            (changes, place) = engine.changes(place, Portion { changes: at_once, bytes: usize::MAX }).unwrap();
            assert!((1..=at_once).contains(&changes.len()));
            found.extend(changes.into_iter().map(|it| (it.id, it.stamp.version, it.source.map(Vec::from))));
        }
        let expected = self.ops[from..self.durable].iter().cloned();
        assert_eq!(found, expected.map(|op| (op.id, op.version, op.source.map(Vec::from))).collect::<Vec<_>>());
    }

    /// Searches must see exactly the first `refreshed` operations, in order.
    pub fn assert_searchable(&self, engine: &Engine) {
        let latest: BTreeMap<_, _> = (0..).zip(&self.ops[..self.refreshed]).map(|(n, op)| (&op.id, (n, op))).collect();
        let live = latest.into_values().filter_map(|(n, op)| Some((n, op.id.clone(), op.version, op.source.clone()?)));
        let mut expected: Vec<(u64, String, u64, String)> = live.collect();
        expected.sort();

        let (mut found, mut with_word) = (Vec::new(), 0);
        for live in &engine.searchable().unwrap().segments {
            let (segment, mut store) = (&live.segment, live.segment.store());
            for doc in (0..segment.num_docs()).filter(|&doc| live.is_live(doc)) {
                let number = |field| segment.number(field, doc).unwrap().unwrap();
                let id = String::from_utf8(segment.keyword(FieldId::ID, doc).unwrap().unwrap()).unwrap();
                let source = String::from_utf8(store.get(doc).unwrap().source.to_vec()).unwrap();
                assert_eq!(number(LENGTH), source.len() as u64);
                found.push((number(FieldId::SEQ_NO), id, number(FieldId::VERSION), source));
            }
            let terms = segment.terms(WORDS).unwrap().unwrap();
            let Some(mut postings) = terms.get(b"w0").map(|info| terms.postings(&info).unwrap()) else { continue };
            while postings.doc() != NO_MORE_DOCS {
                with_word += usize::from(live.is_live(postings.doc()));
                postings.advance();
            }
        }
        assert_eq!(found, expected);
        assert_eq!(
            with_word,
            expected.iter().filter(|(.., source)| source.split(' ').any(|word| word == "w0")).count()
        );
    }
}
