//! Queries that match one document by others: nested objects, children and parents.

use std::collections::HashMap;

use shoal_dsl::query::{InnerScope, JoinQuery, ParentIdQuery, Query, ScoreMode};
use shoal_mapping::{Field, Nested};
use shoal_model::{Error, Result};
use shoal_resources::Reservation;
use shoal_rows::FieldId;
use shoal_segment::Segment;

use super::{Compiler, refused};
use crate::expr::Expr;
use crate::rule::{Judge, Judges, Rule};
use crate::scorer::{ChildScores, Opener, for_each_batch};
use crate::selection::Selection;
use crate::weigh::Weigher;
use crate::window::MISS;

/// The two sides of a join.
pub struct Relatives<'a> {
    /// Holds the id of the parent, on the parent and on its children.
    pub id_field: &'a Field,
    /// The documents that the inner query runs on.
    pub sources: Expr<'a>,
    targets: Expr<'a>,
}

impl<'a> Compiler<'a> {
    pub fn nested_path(&self, path: &str, ignore_unmapped: bool) -> Result<Option<&'a Nested>> {
        match self.context.mapping.nested(path) {
            None if self.context.mapping.is_object(path) => {
                Err(refused(format!("[nested] nested object under path [{path}] is not of nested type")))
            }
            None if !ignore_unmapped => {
                Err(refused(format!("[nested] failed to find nested object under path [{path}]")))
            }
            found => Ok(found),
        }
    }

    /// `None` if the relation is unmapped and may be.
    pub fn relatives(&self, scope: &InnerScope, ignore_unmapped: bool) -> Result<Option<Relatives<'a>>> {
        let mapping = self.context.mapping;
        let find = || {
            let join = mapping.join()?;
            let named = |names: &[String]| {
                Some(Expr::terms(
                    mapping.field_by_id(join.field)?,
                    Selection::List(names.iter().map(|name| name.clone().into()).collect()),
                ))
            };
            let (parent, sources, targets) = match scope {
                InnerScope::Parent(parent) => {
                    (parent.as_str(), named(std::slice::from_ref(parent))?, named(join.children_of(parent)?)?)
                }
                InnerScope::Children(child) | InnerScope::Nested(child) => {
                    let parent = join.parent_of(child)?;
                    (parent, named(std::slice::from_ref(child))?, named(&[parent.to_owned()])?)
                }
            };
            Some(Relatives { id_field: mapping.field_by_id(join.id_field(parent)?)?, sources, targets })
        };
        match (find(), mapping.join(), scope) {
            (found, ..) if found.is_some() || ignore_unmapped => Ok(found),
            (_, None, _) => Err(refused("no join field has been configured".into())),
            (_, Some(join), InnerScope::Parent(name)) => {
                Err(refused(format!("[has_parent] join field [{}] doesn't hold [{name}] as a parent", join.name)))
            }
            (_, Some(join), InnerScope::Children(name) | InnerScope::Nested(name)) => {
                Err(refused(format!("[has_child] join field [{}] doesn't hold [{name}] as a child", join.name)))
            }
        }
    }

    /// Its names belong to inner hits, and not to the hits of the search.
    fn inner_query(&mut self, query: &Query, level: Option<FieldId>) -> Result<Expr<'a>> {
        let (outer, named) = (std::mem::replace(&mut self.level, level), std::mem::take(&mut self.named));
        let expr = self.query(query);
        (self.level, self.named) = (outer, named);
        expr
    }

    pub(super) fn join(&mut self, query: &JoinQuery) -> Result<Expr<'a>> {
        self.check_expensive("[joining] queries")?;
        if let InnerScope::Nested(path) = &query.scope {
            let Some(path) = self.nested_path(path, query.ignore_unmapped)? else { return Ok(Expr::UNMAPPED) };
            let mapping = self.context.mapping;
            let mut above =
                std::iter::successors(Some(path.parent), |level| Some(mapping.nested_by_id((*level)?)?.parent));
            if !above.any(|level| level == self.level) {
                return Ok(Expr::Nothing("the path is not within the documents that are searched"));
            }
            let objects = self.inner_query(&query.query, Some(path.id))?.into();
            return Ok(Expr::Nested { objects, path, parent: self.level, mode: query.score_mode });
        }
        let Some(Relatives { id_field, sources, targets }) = self.relatives(&query.scope, query.ignore_unmapped)?
        else {
            return Ok(Expr::UNMAPPED);
        };
        let inner = self.inner_query(&query.query, None)?.filtered(sources);
        let judges = self.gather(&inner, id_field.id, query)?;
        let label = format!("Score based on join value, using score mode {:?}, of ({inner})", query.score_mode);
        Ok(targets.refined(Vec::new(), Rule { filters: true, ..Rule::scoring("GlobalOrdinalsQuery", label, judges) }))
    }

    fn gather(&self, inner: &Expr<'a>, field: FieldId, query: &JoinQuery) -> Result<Families> {
        let (context, mode) = (&self.context, query.score_mode);
        let node = Weigher::new(context).weigh(inner)?;
        let mut families =
            Families { field, mode, sizes: query.children, scores: HashMap::new(), held: context.reserve("<join>")? };
        for (place, live) in context.snapshot.segments.iter().enumerate() {
            let mut opener = Opener::new(&node, None, place, context);
            let scorer = if mode == ScoreMode::None { opener.unscored()? } else { opener.scored()? };
            let (Some(mut scorer), Some(column), Some(terms)) =
                (scorer, live.segment.column(field)?, live.segment.terms(field)?)
            else {
                continue;
            };
            let (mut cursor, mut found) = (terms.cursor(), Vec::new());
            for_each_batch(&mut *scorer, opener.max_doc(), |batch| {
                found.clear();
                found.extend(batch.iter().filter_map(|(doc, score)| Some((column.first(doc)? as u32, score))));
                found.sort_by_key(|&(ord, _)| ord);
                for same in found.chunk_by(|a, b| a.0 == b.0) {
                    cursor
                        .seek_ord(same[0].0)
                        .ok_or_else(|| Error::corrupt("a parent's id is not in its dictionary"))?;
                    let family = families.of(cursor.term())?;
                    same.iter().for_each(|&(_, score)| family.add(mode, score));
                }
                context.cancel.check().map(|()| true)
            })?;
        }
        Ok(families)
    }

    pub(super) fn parent_id(&mut self, query: &ParentIdQuery) -> Result<Expr<'a>> {
        self.check_expensive("[joining] queries")?;
        let relatives = self.relatives(&InnerScope::Children(query.child_type.clone()), query.ignore_unmapped)?;
        Ok(relatives.map_or(Expr::UNMAPPED, |found| {
            Expr::Term(found.id_field, query.id.clone().into()).filtered(found.sources)
        }))
    }
}

/// The matches of an inner query, by the id of their parent.
struct Families {
    field: FieldId,
    mode: ScoreMode,
    sizes: (u32, u32),
    scores: HashMap<Box<[u8]>, ChildScores>,
    held: Option<Reservation>,
}

impl Families {
    fn of(&mut self, id: &[u8]) -> Result<&mut ChildScores> {
        if let Some(held) = self.held.as_mut().filter(|_| !self.scores.contains_key(id)) {
            held.grow(id.len() + 2 * size_of::<(Box<[u8]>, ChildScores)>())?;
        }
        Ok(self.scores.entry(id.into()).or_default())
    }
}

impl Judges for Families {
    fn open<'s>(&'s self, segment: &'s Segment) -> Result<Judge<'s>> {
        let mut ids = segment.column(self.field)?.zip(segment.terms(self.field)?.map(|terms| terms.cursor()));
        Ok(Box::new(move |doc, _, _| {
            let family = ids.as_mut().and_then(|(column, cursor)| {
                cursor.seek_ord(column.first(doc)? as u32).and_then(|_| self.scores.get(cursor.term()))
            });
            Ok(match family.copied().unwrap_or_default() {
                family if !(self.sizes.0.max(1)..=self.sizes.1).contains(&family.count) => MISS,
                _ if self.mode == ScoreMode::None => 1.0,
                family => family.score(self.mode),
            })
        }))
    }
}
