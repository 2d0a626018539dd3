//! Criteria that are more than a column: distances, scripts, keys of flat objects, and the values of nested objects.

use std::borrow::Cow;
use std::cell::RefCell;

use shoal_dsl::{DistanceSort, NestedSort};
use shoal_geo::GeoPoint;
use shoal_model::{Error, ErrorKind, Result};
use shoal_resources::Reservation;
use shoal_rows::{FieldId, sortable};
use shoal_segment::{Column, DocId, DocSet, LiveSegment};

use crate::pattern::with_prefix;
use crate::scorer::{for_each_batch, gathered, level};
use crate::scripts::Program;
use crate::window::Score;
use crate::{Plan, ShardContext};

pub enum Source<'a> {
    Column,
    /// The terms of a field that start so.
    Key(FieldId, Vec<u8>),
    Distance(Box<DistanceSort>),
    NumberScript(Program<'a>),
    TextScript(Program<'a>),
}

/// The nested objects that a criterion reads.
pub struct Objects<'a> {
    /// From the outermost, each level's path and the objects that pass its filter.
    levels: Vec<(FieldId, Plan<'a>)>,
    /// The level of the documents that are sorted.
    sorted: Option<FieldId>,
    max_children: usize,
}

impl<'a> Objects<'a> {
    /// `None` if the sorted documents hold the values themselves.
    pub fn new(nested: &NestedSort, sorted: Option<FieldId>, context: &ShardContext<'a>) -> Result<Option<Self>> {
        let (mut levels, mut max_children) = (Vec::new(), usize::MAX);
        for level in std::iter::successors(Some(nested), |level| level.nested.as_deref()) {
            let unknown = || {
                Error::new(
                    ErrorKind::QueryShard,
                    format!("[nested] failed to find nested object under path [{}]", level.path),
                )
            };
            let path = context.mapping.nested(&level.path).ok_or_else(unknown)?;
            levels.push((
                path.id,
                Plan::compile_nested(&level.filter.clone().unwrap_or_default(), &level.path, context)?,
            ));
            max_children = level.max_children.map_or(max_children, |most| most as usize);
            if Some(path.id) == sorted {
                levels.clear();
            }
        }
        Ok((!levels.is_empty()).then_some(Self { levels, sorted, max_children }))
    }

    fn open<'s>(&'s self, live: &'s LiveSegment) -> Result<Holders<'s>> {
        let (segment, mut passing) = (&live.segment, DocSet::new(0));
        let mut outer: Option<DocSet> = None;
        for (path, plan) in &self.levels {
            let own = gathered(plan.opener(live)?.unscored()?, segment, &plan.context)?;
            let mut kept = DocSet::new(segment.num_docs());
            let is_in_passing = |doc| {
                outer.as_ref().is_none_or(|outer| outer.next_from(doc).is_some_and(|parent| passing.contains(parent)))
            };
            own.iter().filter(|&doc| is_in_passing(doc)).for_each(|doc| _ = kept.insert(doc));
            (passing, outer) = (kept, Some(segment.docs_with(*path)?));
        }
        Ok(Holders { peers: level(segment, self.sorted)?, passing, most: self.max_children })
    }
}

struct Holders<'s> {
    peers: Option<Cow<'s, DocSet>>,
    passing: DocSet,
    most: usize,
}

impl Holders<'_> {
    fn of(&self, doc: DocId) -> impl Iterator<Item = DocId> {
        let first = self.peers.as_ref().map_or(doc, |peers| peers.last_before(doc).map_or(0, |before| before + 1));
        (first..doc).filter(|&object| self.passing.contains(object))
    }
}

type Read<'s> = Box<dyn FnMut(DocId, Score, &mut Vec<u64>) -> Result<()> + 's>;

/// Gives values as a column would: numbers in their sortable form, and terms as ordinals.
pub struct Computed<'s> {
    holders: Option<Holders<'s>>,
    read: RefCell<(Read<'s>, Vec<u64>)>,
    /// What a script's ordinals stand for, ascending.
    pub texts: Option<Vec<Vec<u8>>>,
    _held: Option<Reservation>,
}

impl<'s> Computed<'s> {
    /// A script that gives text is run at once, on the matches of `plan`, as its results must be ranked.
    pub fn open(
        source: &'s Source<'s>,
        objects: Option<&'s Objects<'s>>,
        column: Option<Column<'s>>,
        (live, plan): (&'s LiveSegment, Option<&'s Plan<'s>>),
    ) -> Result<Self> {
        let holders = objects.map(|objects| objects.open(live)).transpose()?;
        let stored = move |doc| column.into_iter().flat_map(move |column| column.values(doc));
        let (mut texts, mut held) = (None, None);
        let read: Read<'s> = match source {
            Source::Column => Box::new(move |doc, _, out| {
                out.extend(stored(doc));
                Ok(())
            }),
            Source::Key(field, lead) => {
                let own = live.segment.terms(*field)?.map_or(0..0, |terms| with_prefix(terms, lead));
                Box::new(move |doc, _, out| {
                    out.extend(stored(doc).filter(|&ordinal| own.contains(&(ordinal as u32))));
                    Ok(())
                })
            }
            Source::Distance(sort) => Box::new(move |doc, _, out| {
                for point in stored(doc).map(GeoPoint::from_column) {
                    let distances =
                        sort.origins.iter().map(|&origin| sort.measure.between(origin, point) / sort.unit.meters());
                    out.extend(distances.map(sortable::from_f64));
                }
                Ok(())
            }),
            Source::NumberScript(program) => {
                let mut run = program.number(&live.segment)?;
                Box::new(move |doc, score, out| {
                    run(doc, score as f32).map(|number| out.push(sortable::from_f64(number)))
                })
            }
            Source::TextScript(program) => {
                let plan = plan.ok_or_else(|| {
                    Error::unsupported("a [_script] sort of type [string] of documents other than the query's")
                })?;
                held = plan.context.reserve("<sort>")?;
                let mut results = text_results(program, holders.as_ref(), (live, plan), &mut held)?;
                results.sort_unstable();
                let (mut distinct, mut ords): (Vec<Vec<u8>>, Vec<_>) = Default::default();
                for (text, doc) in results {
                    distinct.extend((distinct.last() != Some(&text)).then_some(text));
                    ords.push((doc, distinct.len() as u64 - 1));
                }
                ords.sort_unstable();
                texts = Some(distinct);
                Box::new(move |doc, _, out| {
                    out.extend(ords.binary_search_by_key(&doc, |&(doc, _)| doc).map(|at| ords[at].1));
                    Ok(())
                })
            }
        };
        Ok(Self { holders, read: RefCell::new((read, Vec::new())), texts, _held: held })
    }

    /// Gives `pick` the document's values, ascending.
    pub fn with_values(&self, doc: DocId, score: Score, pick: impl FnOnce(&[u64]) -> u64) -> Result<u64> {
        let (read, values) = &mut *self.read.borrow_mut();
        values.clear();
        match &self.holders {
            None => read(doc, score, values)?,
            Some(holders) => {
                let mut left = holders.most;
                for object in holders.of(doc) {
                    let before = values.len();
                    if left > 0 {
                        read(object, score, values)?;
                    }
                    left -= usize::from(values.len() > before);
                }
            }
        }
        values.sort_unstable();
        Ok(pick(values))
    }
}

fn text_results(
    program: &Program<'_>,
    holders: Option<&Holders<'_>>,
    (live, plan): (&LiveSegment, &Plan<'_>),
    held: &mut Option<Reservation>,
) -> Result<Vec<(Vec<u8>, DocId)>> {
    let (mut run, mut results) = (program.text(&live.segment)?, Vec::new());
    let mut opener = plan.opener(live)?;
    let Some(mut scorer) = (if program.needs_score() { opener.scored()? } else { opener.unscored()? }) else {
        return Ok(results);
    };
    for_each_batch(&mut *scorer, opener.max_doc(), |batch| {
        for (doc, score) in batch.iter() {
            for doc in holders.map_or_else(|| vec![doc], |holders| holders.of(doc).collect()) {
                let text = run(doc, score as f32)?.into_bytes();
                held.as_mut().map(|held| held.grow(text.len() + 2 * size_of::<(Vec<u8>, DocId)>())).transpose()?;
                results.push((text, doc));
            }
        }
        plan.context.cancel.check().map(|()| true)
    })?;
    Ok(results)
}
