//! Inner hits: the nested objects, children or parent that made a hit match.

use shoal_dsl::query::{InnerHits, InnerScope};
use shoal_model::{Error, ErrorKind, Result};
use shoal_rows::FieldId;
use shoal_segment::{DocId, Segment};

use crate::compile::{Compiler, Relatives};
use crate::node::Node;
use crate::scorer::level;
use crate::statistics::FoundTerm;
use crate::{Plan, ShardContext};

/// How the inner hits of a hit are found.
#[derive(Clone, Copy)]
pub enum Link {
    /// They are objects of this path inside it.
    Nested(FieldId),
    /// They share its value in this field.
    Joined(FieldId),
}

impl<'a> Plan<'a> {
    /// Matches nothing until [`Self::focus_on`] is called. `None` if the scope is unmapped and may be.
    pub fn compile_inner(inner: &InnerHits, context: &ShardContext<'a>) -> Result<Option<Self>> {
        let mut compiler = Compiler::new(context, None);
        let (link, kind) = match &inner.scope {
            InnerScope::Nested(path) => {
                let Some(path) = compiler.nested_path(path, inner.ignore_unmapped)? else { return Ok(None) };
                compiler.level = Some(path.id);
                (Link::Nested(path.id), None)
            }
            scope => match compiler.relatives(scope, inner.ignore_unmapped)? {
                Some(Relatives { id_field, sources, .. }) => (Link::Joined(id_field.id), Some(sources)),
                None => return Ok(None),
            },
        };
        let expr = compiler.whole(&inner.query)?;
        let expr = kind.into_iter().fold(expr, |expr, kind| expr.filtered(kind));
        Ok(Some(Self { link: Some(link), scope: Some(Node::Nothing), ..Self::of(expr, compiler)? }))
    }

    /// From now on, only the inner hits of this hit match. `segment` is a place in the snapshot.
    pub fn focus_on(&mut self, context: &ShardContext<'_>, segment: usize, doc: DocId) -> Result<()> {
        let own = &context.snapshot.segments[segment].segment;
        self.scope = Some(match self.link {
            None => return Err(Error::new(ErrorKind::IllegalState, "the plan is not for inner hits")),
            Some(Link::Nested(path)) => {
                let peers = level(own, path_of(context, own, doc)?)?;
                let first = peers.map_or(doc, |peers| peers.last_before(doc).map_or(0, |before| before + 1));
                Node::all(vec![Node::Docs(segment, first..doc), Node::level(path)])
            }
            Some(Link::Joined(field)) => match own.keyword(field, doc)? {
                Some(id) => Node::Term(field, FoundTerm::find(context.snapshot, field, &id)?, None),
                None => Node::Nothing,
            },
        });
        Ok(())
    }
}

/// `None` for a root.
fn path_of(context: &ShardContext<'_>, segment: &Segment, doc: DocId) -> Result<Option<FieldId>> {
    let mut offsets =
        context.mapping.nested_paths().iter().map(|path| Ok(segment.number(path.id, doc)?.and(Some(path.id))));
    offsets.find_map(Result::transpose).transpose()
}

/// The root of a document, and the full path and offset of each nested object from there down to the document.
pub fn nested_identity(
    context: &ShardContext<'_>,
    segment: usize,
    mut doc: DocId,
) -> Result<(DocId, Vec<(String, u32)>)> {
    let segment = &context.snapshot.segments[segment].segment;
    let (mut steps, mut path) = (Vec::new(), path_of(context, segment, doc)?);
    while let Some(nested) = path.and_then(|path| context.mapping.nested_by_id(path)) {
        steps.insert(0, (nested.path.clone(), segment.number(nested.id, doc)?.unwrap_or(0) as u32));
        let parent = level(segment, nested.parent)?.and_then(|parents| parents.next_from(doc));
        (doc, path) = (parent.ok_or_else(|| Error::corrupt("a nested object has no parent"))?, nested.parent);
    }
    Ok((doc, steps))
}
