//! The best hit of each of the best groups.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use shoal_dsl::{FieldSort, SortBy, SortOrder, SortSpec};
use shoal_mapping::FieldKind;
use shoal_model::{Error, ErrorKind, Result};
use shoal_reduce::SortValue;
use shoal_segment::DocId;

use super::Sort;
use super::criterion::Criterion;
use super::keys::Keys;
use crate::count::Counter;
use crate::scorer::for_each_batch;
use crate::top::Watch;
use crate::{Hit, Plan, ShardContext, TopRequest};

/// Each hit with the value that its group shares.
pub fn search<'a>(
    plan: &Plan<'a>,
    context: &ShardContext<'a>,
    request: &TopRequest<'_>,
    name: &str,
    counter: &mut Counter,
    watch: &mut Watch<'_>,
) -> Result<Vec<(Hit, SortValue)>> {
    let (sort, by) = (Sort::new(request, plan, context)?, grouping(name, context)?);
    let mut best: Vec<(Hit, SortValue)> = Vec::new();
    if request.size == 0 {
        return counter.count_all(plan, context, watch).map(|()| best);
    }
    for (place, live) in context.snapshot.segments.iter().enumerate() {
        let mut opener = plan.opener(live)?;
        let Some(mut scorer) = (if sort.needs_scores { opener.scored()? } else { opener.unscored()? }) else {
            continue;
        };
        let (keys, groups) = (sort.open(live, plan)?, Keys::open(&by, live, None)?);
        let column = by.field.map(|field| live.segment.column(field)).transpose()?.flatten();
        let after: Vec<_> = keys.iter().zip(&sort.after).map(|(keys, value)| keys.of_value(value)).collect();
        let (mut leaders, mut firsts, mut row) =
            (Leaders { size: request.size, ..Leaders::default() }, Vec::new(), Vec::new());
        for_each_batch(&mut *scorer, opener.max_doc(), |batch| {
            counter.total += batch.docs.len() as u64;
            firsts.clear();
            keys[0].of_batch(batch, &mut firsts)?;
            for ((doc, score), &first) in batch.iter().zip(&firsts) {
                if leaders.bottom.first().is_some_and(|&bottom| first > bottom) {
                    continue;
                }
                row.clear();
                row.push(first);
                keys[1..].iter().try_for_each(|keys| keys.of(doc, score).map(|key| row.push(key)))?;
                if after.is_empty() || row[..after.len()] > after[..] {
                    let group = match column.map_or(0, |column| column.values(doc).len()) {
                        0 => None,
                        1 => Some(groups.of(doc, score)?),
                        _ => {
                            return Err(Error::new(
                                ErrorKind::IllegalState,
                                format!("failed to collapse {doc}, the collapse field must be single valued"),
                            ));
                        }
                    };
                    leaders.offer(group, &row, doc);
                }
            }
            watch.may_go_on()
        })?;
        best.extend(leaders.rows.into_iter().map(|(group, (row, doc))| {
            let sort = keys.iter().zip(row).map(|(keys, key)| keys.value(key)).collect();
            (
                Hit { segment: place, doc, seq_no: 0, score: None, sort },
                group.map_or(SortValue::Missing, |key| groups.value(key)),
            )
        }));
        let by_rank = |a: &Hit, b: &Hit| SortValue::compare_all(&a.sort, &b.sort, &sort.specs);
        let by_value = SortSpec { by: SortBy::Doc, order: SortOrder::Asc };
        best.sort_by(|a, b| a.1.compare(&b.1, &by_value).then_with(|| by_rank(&a.0, &b.0)));
        best.dedup_by(|next, kept| next.1 == kept.1);
        best.sort_by(|a, b| by_rank(&a.0, &b.0));
        best.truncate(request.size);
    }
    best.iter_mut().try_for_each(|(hit, _)| sort.finish(hit, context))?;
    sort.places.iter().for_each(|places| places.number(best.iter_mut().map(|(hit, _)| hit)));
    Ok(best)
}

fn grouping<'a>(name: &str, context: &ShardContext<'a>) -> Result<Criterion<'a>> {
    let fault = match context.mapping.field(name) {
        None => format!("no mapping found for `{name}` in order to collapse on"),
        Some(field) if !matches!(field.kind, FieldKind::Keyword { .. } | FieldKind::Number(_)) => {
            format!("unknown type for collapse field `{name}`, only keywords and numbers are accepted")
        }
        Some(field) if !field.doc_values => format!("cannot collapse on field `{name}` without `doc_values`"),
        Some(_) => {
            let by = SortBy::Field(FieldSort { field: name.to_owned(), ..FieldSort::default() });
            return Criterion::new(&SortSpec { by, order: SortOrder::Asc }, None, context);
        }
    };
    Err(Error::illegal_argument(fault))
}

/// The best row of each group in one segment. A group that was cut can return only with a row better than it had.
#[derive(Default)]
struct Leaders {
    size: usize,
    rows: HashMap<Option<u64>, (Vec<u64>, DocId)>,
    /// Empty until `size` groups are known to be at least as good.
    bottom: Vec<u64>,
}

impl Leaders {
    fn offer(&mut self, group: Option<u64>, row: &[u64], doc: DocId) {
        match self.rows.entry(group) {
            _ if !self.bottom.is_empty() && row > &self.bottom[..] => {}
            Entry::Occupied(known) if known.get().0[..] <= *row => {}
            entry => _ = entry.insert_entry((row.to_vec(), doc)),
        }
        if self.rows.len() > 2 * self.size {
            let mut rows: Vec<_> = self.rows.values().map(|(row, _)| row).collect();
            self.bottom = (*rows.select_nth_unstable(self.size - 1).1).clone();
            self.rows.retain(|_, (row, _)| *row <= self.bottom);
        }
    }
}
