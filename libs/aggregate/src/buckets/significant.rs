//! `significant_terms` and `significant_text`.

use std::cell::RefCell;

use shoal_dsl::aggs::{Aggregation, Significant, Source, TextSource, ValueType};
use shoal_mapping::{Field, FieldKind};
use shoal_model::{Error, Result};
use shoal_reduce::aggs::{BucketSet, Frequencies, Key, KeyKind, Significance};
use shoal_rows::FieldId;
use shoal_search::Plan;
use shoal_segment::{DocSet, LiveSegment, NO_MORE_DOCS, Snapshot};

use super::terms::defers;
use super::top::{Candidates, Choice, Numbered, Top};
use crate::batch::{Batch, Owners};
use crate::collector::{Boxed, Builder, Place, Run};
use crate::groupers::{BoxedGrouper, Grouper, Ids, Tokens};
use crate::recording::{Event, play_all, play_matches};

pub fn significant<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    terms: &'a Significant,
    place: Place,
) -> Result<Boxed<'a>> {
    let (context, filter) = (builder.context, builder.prepared[aggregation.id].plans.first());
    let field = terms.source.field.as_deref().and_then(|name| context.mapping.field(name));
    let has_terms = field.is_some_and(|field| matches!(field.kind, FieldKind::Text { .. } | FieldKind::Keyword { .. }));
    let (grouper, variety) = match (&terms.text, field) {
        (Some(text), Some(field)) if has_terms => (tokens(builder, aggregation, terms, field, text)?, 0),
        _ => {
            let values = builder.values(aggregation, &terms.source, ValueType::String)?;
            if values.key_kind()? == Some(KeyKind::Double) {
                return Err(Error::illegal_argument("No support for examining floating point numerics"));
            }
            let variety = values.reader.variety(context.snapshot)?;
            (builder.by_value(aggregation, values, &terms.selections)?, variety)
        }
    };
    let all_docs = || context.snapshot.segments.iter().map(|live| u64::from(live.segment.num_docs())).sum();
    let superset_size = filter.map_or_else(|| Ok(all_docs()), |filter| filter.count(context, u64::MAX))?;
    let shape = &mut builder.shapes[aggregation.id];
    shape.superset_size = if shape.keys.is_some() { superset_size } else { 0 };
    let choice = MostSignificant {
        terms,
        significance: Significance::new(&terms.heuristic, builder.scripts)?.into(),
        snapshot: context.snapshot,
        filter,
        postings: field.filter(|field| has_terms && field.indexed).map(|field| field.id),
        superset_size: shape.superset_size,
        subset_sizes: Vec::new(),
        background: Vec::new(),
    };
    let children = builder.siblings(&aggregation.children, place.below_many(false))?;
    Ok(Box::new(Top::new(grouper, choice, children, defers(&terms.ranking, variety, place))))
}

fn tokens<'a>(
    builder: &mut Builder<'a, '_, '_>,
    aggregation: &'a Aggregation,
    terms: &'a Significant,
    field: &'a Field,
    text: &'a TextSource,
) -> Result<BoxedGrouper<'a>> {
    // The tokens come from no column, so `include` and `exclude` are read as for any text.
    let values = builder.values(aggregation, &Source::default(), ValueType::String)?;
    let selector = builder.selector(aggregation, &values, &terms.selections)?;
    builder.shapes[aggregation.id].keys = Some(KeyKind::Bytes);
    Ok(Box::new(Tokens::new(builder.context.mapping, field, text, selector)))
}

struct MostSignificant<'a> {
    terms: &'a Significant,
    significance: RefCell<Significance<'a>>,
    snapshot: &'a Snapshot,
    filter: Option<&'a Plan<'a>>,
    /// The field whose postings give the background. Without one, its column is scanned.
    postings: Option<FieldId>,
    superset_size: u64,
    /// By owner.
    subset_sizes: Vec<u64>,
    /// By the id of a key.
    background: Vec<u64>,
}

impl<'a> MostSignificant<'a> {
    fn count_postings<G: Grouper<'a> + ?Sized>(
        &mut self,
        field: FieldId,
        live: &LiveSegment,
        grouper: &G,
        run: &mut Run,
    ) -> Result<()> {
        let Some(terms) = live.segment.terms(field)? else { return Ok(()) };
        let mark = run.memory.mark();
        let allowed = self.filter.map(|filter| matching(filter, live, run)).transpose()?;
        for (id, count) in (0..).zip(&mut self.background) {
            run.cancel.check()?;
            let Key::Bytes(term) = grouper.key(id) else { continue };
            match (terms.get(&term), &allowed) {
                (None, _) => {}
                (Some(info), None) => *count += u64::from(info.doc_freq),
                (Some(info), Some(allowed)) => {
                    let mut postings = terms.postings(&info)?;
                    while postings.doc() != NO_MORE_DOCS {
                        *count += u64::from(allowed.contains(postings.doc()));
                        postings.advance();
                    }
                }
            }
        }
        run.memory.release_since(mark);
        Ok(())
    }

    fn subset_size(&self, owner: u32) -> u64 {
        self.subset_sizes.get(owner as usize).copied().unwrap_or(0)
    }
}

fn matching(plan: &Plan, live: &LiveSegment, run: &mut Run) -> Result<DocSet> {
    run.memory.charge(live.segment.num_docs() as usize / 8)?;
    let (mut found, mut matches) = (DocSet::new(live.segment.num_docs()), plan.matches(live)?);
    while let Some(docs) = matches.next_batch()? {
        Batch::split(docs, |batch| {
            (0..batch.len()).for_each(|entry| _ = found.insert(batch.doc(entry)));
            Ok(())
        })?;
    }
    Ok(found)
}

impl<'a> Choice<'a> for MostSignificant<'a> {
    fn see(&mut self, batch: Batch, run: &mut Run) -> Result<()> {
        run.memory.extend_to(&mut self.subset_sizes, batch.owners.limit(), &0)?;
        match batch.owners {
            Owners::One(owner) => self.subset_sizes[owner as usize] += batch.len() as u64,
            Owners::Each { owners, .. } => owners.iter().for_each(|&owner| self.subset_sizes[owner as usize] += 1),
        }
        Ok(())
    }

    fn prepare<G: Grouper<'a> + ?Sized>(&mut self, grouper: &mut G, run: &mut Run) -> Result<()> {
        run.memory.zeros(&mut self.background, grouper.count() as usize)?;
        if let Some(field) = self.postings {
            return self.snapshot.segments.iter().try_for_each(|live| self.count_postings(field, live, grouper, run));
        }
        grouper.narrow(&(0..grouper.count()).collect::<Vec<_>>());
        let mut count = |batch: Batch, ids: Ids, _: &mut Run| {
            for entry in 0..batch.len() {
                self.background.get_mut(ids.get(entry) as usize).into_iter().for_each(|count| *count += 1);
            }
            Ok(())
        };
        let play = |event: Event<'a, '_>, run: &mut Run| grouper.play(event, run, &mut count);
        match self.filter {
            // Part of a background would give scores without meaning, so it has no deadline.
            Some(filter) => play_matches(filter, self.snapshot, None, run, play),
            None => play_all(self.snapshot, run, play),
        }
    }

    fn choose<G: Grouper<'a> + ?Sized>(&self, candidates: &Candidates<G>, run: &mut Run) -> Result<Vec<Numbered>> {
        let (ranking, subset_size, superset_size) =
            (&self.terms.ranking, self.subset_size(candidates.owner), self.superset_size);
        let (mut scored, mark) = (Vec::new(), run.memory.mark());
        for (bucket, subset) in candidates.all().filter(|&(_, count)| count >= ranking.shard_min_doc_count) {
            let frequencies =
                Frequencies { subset, subset_size, superset: self.background[bucket.0 as usize], superset_size };
            run.memory.push(&mut scored, (self.significance.borrow_mut().score(frequencies)?, bucket))?;
        }
        if scored.len() > ranking.shard_size {
            scored.select_nth_unstable_by(ranking.shard_size, |a, b| {
                b.0.total_cmp(&a.0).then_with(|| candidates.grouper.compare(a.1.0, b.1.0))
            });
        }
        run.memory.release_since(mark);
        Ok(scored.iter().take(ranking.shard_size).map(|(_, bucket)| *bucket).collect())
    }

    fn annotate<G: Grouper<'a> + ?Sized>(
        &self,
        candidates: &Candidates<G>,
        chosen: &[Numbered],
        set: &mut BucketSet,
        _: &mut Run,
    ) -> Result<()> {
        set.subset_size = self.subset_size(candidates.owner);
        for &(id, _) in chosen {
            set.buckets
                .entry(candidates.grouper.key(id))
                .and_modify(|bucket| bucket.background = self.background[id as usize]);
        }
        Ok(())
    }
}
