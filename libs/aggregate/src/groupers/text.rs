//! The keys of `significant_text`: the tokens of each document's source, analysed anew.

use std::cmp::Ordering;

use hashbrown::HashSet;
use serde_json::Value;
use shoal_dsl::aggs::TextSource;
use shoal_dsl::json;
use shoal_mapping::{Field, FieldKind, Mapping};
use shoal_model::{Error, Result};
use shoal_reduce::aggs::Key;
use shoal_segment::{LiveSegment, StoreReader};
use xxhash_rust::xxh3::xxh3_64;

use super::{Gathered, Grouper, Sink};
use crate::batch::Batch;
use crate::collector::Run;
use crate::keys::{SKIP, Selector, TermIds};
use crate::memory::{Memory, table_entry};

/// So many tokens in a row that were seen before are a duplicate.
const DUPLICATE_RUN: usize = 6;

pub struct Tokens<'a> {
    field: &'a Field,
    /// Where in the source the text is.
    paths: Vec<&'a str>,
    store: Option<StoreReader<'a>>,
    ids: TermIds,
    /// The hash of each run of tokens that an owner has seen, if duplicates are left out.
    runs: Option<HashSet<(u32, u64)>>,
    gathered: Gathered,
}

impl<'a> Tokens<'a> {
    pub fn new(mapping: &'a Mapping, field: &'a Field, text: &'a TextSource, selector: Selector) -> Self {
        let mut paths: Vec<&str> = text.source_fields.iter().map(String::as_str).collect();
        if paths.is_empty() {
            paths = mapping.source_paths(field);
        }
        let runs = text.filter_duplicates.then(HashSet::new);
        Self { field, paths, store: None, ids: TermIds::new(selector), runs, gathered: Gathered::default() }
    }

    fn add_text(&mut self, text: &str, owner: u32, memory: &mut Memory) -> Result<()> {
        let (start, mut hashes, mut outcome) = (self.gathered.fresh.len(), Vec::new(), Ok(()));
        let mut add = |term: &str| {
            if outcome.is_ok() {
                hashes.extend(self.runs.is_some().then(|| xxh3_64(term.as_bytes()).to_le_bytes()));
                outcome = self.ids.id(term.as_bytes(), memory).and_then(|id| memory.push(&mut self.gathered.fresh, id));
            }
        };
        match &self.field.kind {
            FieldKind::Text { analyzer, .. } => drop(analyzer.analyze(text, &mut |token| add(token.term))?),
            FieldKind::Keyword { normalizer: Some(normalizer), .. } => add(&normalizer.normalize(text)?),
            _ => add(text),
        }
        outcome?;
        let Some(runs) = &mut self.runs else { return Ok(()) };
        for (place, run) in (start..).zip(hashes.windows(DUPLICATE_RUN)) {
            if runs.insert((owner, xxh3_64(run.as_flattened()))) {
                memory.charge(table_entry::<(u32, u64)>())?;
            } else {
                self.gathered.fresh[place..place + DUPLICATE_RUN].fill(SKIP);
            }
        }
        Ok(())
    }
}

/// Finds the scalars at a dotted path, whether the source nests objects or has dots in its keys.
fn scalars_at<'v>(value: &'v Value, path: &str, found: &mut Vec<&'v Value>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| scalars_at(item, path, found)),
        Value::Object(members) => {
            for (key, member) in members {
                let rest = path
                    .strip_prefix(key.as_str())
                    .and_then(|rest| rest.strip_prefix('.').or(rest.is_empty().then_some("")));
                rest.into_iter().for_each(|rest| scalars_at(member, rest, found));
            }
        }
        _ => found.extend(path.is_empty().then_some(value)),
    }
}

impl<'a> Grouper<'a> for Tokens<'a> {
    fn enter(&mut self, segment: &'a LiveSegment, _: &mut Run) -> Result<()> {
        self.store = Some(segment.segment.store());
        Ok(())
    }

    fn group(&mut self, batch: Batch, run: &mut Run, sink: Sink) -> Result<()> {
        for entry in 0..batch.len() {
            let Some(store) = &mut self.store else { break };
            let source = store.get(batch.doc(entry))?.source;
            if source.is_empty() {
                continue;
            }
            let source: Value = serde_json::from_slice(source).map_err(|error| {
                Error::illegal_argument(format!("[significant_text] cannot read a [_source]: {error}"))
            })?;
            let mut scalars = Vec::new();
            self.paths.iter().for_each(|path| scalars_at(&source, path, &mut scalars));
            for text in scalars.into_iter().filter_map(json::scalar_text) {
                self.add_text(&text, batch.owner(entry), &mut run.memory)?;
            }
            self.gathered.end_entry(batch, entry, run, sink)?;
        }
        self.gathered.send(batch, run, sink)
    }

    fn count(&self) -> u32 {
        self.ids.terms.len() as u32
    }

    fn key(&self, id: u32) -> Key {
        Key::Bytes(self.ids.terms.term(id).into())
    }

    fn compare(&self, a: u32, b: u32) -> Ordering {
        self.ids.terms.term(a).cmp(self.ids.terms.term(b))
    }
}
