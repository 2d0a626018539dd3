//! `percolate`: stored queries are run, one by one, on a segment made of the given documents.

use std::sync::{Arc, LazyLock};

use serde_json::Value;
use shoal_dsl::query::{InnerScope, PercolateQuery, Query, QueryKind};
use shoal_mapping::{DocumentParser, FieldKind, Mapping, Parsed};
use shoal_model::{Error, IndexId, IndexMeta, IndexSettings, KeySpace, Result, StateVersion};
use shoal_resources::Cancel;
use shoal_rows::{FieldId, Row};
use shoal_segment::{DocId, Identity, LiveSegment, Segment, SegmentBuilder, Snapshot};

use super::{Compiler, is_the_querys_fault, refused};
use crate::expr::Expr;
use crate::rule::{Judge, Judges, Rule};
use crate::window::{MISS, Score};
use crate::{Hit, Plan, ShardContext, TopRequest, top_hits};

/// Stands in for the index while a query is stored. The index's own limits apply when the query runs.
static UNLIMITED: LazyLock<IndexMeta> = LazyLock::new(|| {
    let mut settings = IndexSettings::default();
    (settings.max_terms_count, settings.max_regex_length) = (usize::MAX, usize::MAX);
    IndexMeta {
        id: IndexId::random(),
        name: "_percolator".into(),
        version: StateVersion::default(),
        created_millis: 0,
        keys: KeySpace::new(1),
        settings: settings.into(),
        mapping: Default::default(),
        mapping_version: 0,
        aliases: Default::default(),
        is_closed: false,
        succession: Default::default(),
        lineage: Default::default(),
    }
});

pub struct Percolation<'a> {
    pub name: String,
    field: FieldId,
    /// A document's sequence number is its slot.
    documents: Snapshot,
    sources: Vec<Value>,
    context: ShardContext<'a>,
}

/// A hit's stored query, and the documents of one `percolate` query that it matches.
pub struct Percolated<'p> {
    pub plan: Plan<'p>,
    pub context: ShardContext<'p>,
    /// Each with what the names of its highlighted fields start with.
    pub sources: Vec<(String, &'p Value)>,
}

/// Refuses a query that a `percolator` field cannot run, or that does not fit the mapping and so could never match.
pub fn check_percolator_query(mapping: &Mapping, json: &Value) -> Result<()> {
    let (query, snapshot, cancel) = (Query::parse(json)?, Snapshot::default(), Cancel::new());
    let context = ShardContext::new(&UNLIMITED, mapping, &snapshot, 0, &cancel);
    let mut compiler = Compiler { needs_mapped_fields: true, ..Compiler::new(&context, None) };
    let mut pending = vec![&query];
    while let Some(query) = pending.pop() {
        match &query.kind {
            QueryKind::Join(join) if matches!(join.scope, InnerScope::Nested(_)) => pending.push(&join.query),
            QueryKind::Join(_) => {
                return Err(Error::illegal_argument(
                    "the [has_child] and [has_parent] queries are unsupported inside a percolator query",
                ));
            }
            QueryKind::Unfetched => return Err(Error::unsupported("a percolator query that looks up a document")),
            // The others may need what only a search has, such as stored scripts.
            QueryKind::Match(..)
            | QueryKind::MultiMatch(_)
            | QueryKind::QueryString(_)
            | QueryKind::Term(_)
            | QueryKind::Terms(_)
            | QueryKind::Range(_)
            | QueryKind::Pattern(_)
            | QueryKind::Span(_)
            | QueryKind::Geo(_) => drop(compiler.query(query)?),
            kind => pending.extend(kind.parts()),
        }
    }
    Ok(())
}

impl<'a> Compiler<'a> {
    pub(super) fn percolate(&mut self, query: &PercolateQuery) -> Result<Expr<'a>> {
        self.check_expensive("[percolate] queries")?;
        let (name, mapping) = (&query.field, self.context.mapping);
        let field = mapping.field(name).ok_or_else(|| refused(format!("field [{name}] does not exist")))?;
        if !matches!(field.kind, FieldKind::Percolator) {
            return Err(refused(format!(
                "expected field [{name}] to be of type [percolator], but is of type [{}]",
                field.type_name()
            )));
        }
        let (mut builder, mut parser, mut bytes) = (SegmentBuilder::new(), DocumentParser::new(mapping), Vec::new());
        for (document, slot) in query.documents.iter().zip(0..) {
            self.context.cancel.check()?;
            let (id, source, mut row) = (format!("{slot}"), document.to_string(), Vec::new());
            if parser.parse(&id, source.as_bytes(), &mut row)? != Parsed::Row {
                parser.parse_accepted(&id, source.as_bytes(), &mut row)?;
            }
            let identity = Identity::first(&id, slot);
            builder.add(Some(&identity), Row::new(&row), source.as_bytes())?;
        }
        builder.finish(&mut bytes)?;
        let documents =
            Snapshot { segments: vec![LiveSegment { segment: Segment::open(bytes.into())?.into(), deleted: None }] };
        let name = query.name.clone().unwrap_or_else(|| name.clone());
        let label = format!("PercolateQuery{{name={name}}}");
        let sources = query.documents.clone();
        let percolation = Arc::new(Percolation { name, field: field.id, documents, sources, context: self.context });
        self.percolations.push(percolation.clone());
        Ok(Expr::exists(field).refined(
            Vec::new(),
            Rule { filters: true, can_fail: true, ..Rule::scoring("PercolateQuery", label, percolation) },
        ))
    }
}

impl Percolation<'_> {
    /// The query stored in `doc`, unless it no longer fits the mapping.
    fn stored_plan(&self, segment: &Segment, doc: DocId) -> Result<Option<Plan<'_>>> {
        let Some(stored) = segment.keyword(self.field, doc)? else { return Ok(None) };
        let json = serde_json::from_slice(&stored).map_err(|_| Error::corrupt("a stored query is not JSON"))?;
        let context = ShardContext { snapshot: &self.documents, statistics: None, cache: None, ..self.context };
        match Query::parse(&json).and_then(|query| Plan::compile(&query, &context)) {
            Err(error) if is_the_querys_fault(error.kind()) => Ok(None),
            compiled => compiled.map(Some),
        }
    }

    /// The best documents that the query stored in `doc` matches.
    fn run(&self, segment: &Segment, doc: DocId, size: usize) -> Result<Vec<Hit>> {
        let Some(plan) = self.stored_plan(segment, doc)? else { return Ok(Vec::new()) };
        let size = size.min(self.sources.len().max(1));
        Ok(top_hits(&plan, &plan.context, &TopRequest { size, ..TopRequest::default() })?.hits)
    }

    /// `is_alone` if the search has no other `percolate` query, so that this one's name is not needed.
    pub fn percolated(&self, segment: &Segment, doc: DocId, is_alone: bool) -> Result<Option<Percolated<'_>>> {
        let source = |slot: u32| {
            let name = if is_alone { String::new() } else { format!("{}_", self.name) };
            (if self.sources.len() > 1 { format!("{name}{slot}_") } else { name }, &self.sources[slot as usize])
        };
        let sources = self.slots(segment, doc)?.into_iter().map(source).collect();
        Ok(self.stored_plan(segment, doc)?.map(|plan| Percolated { context: plan.context, plan, sources }))
    }

    pub fn slots(&self, segment: &Segment, doc: DocId) -> Result<Vec<u32>> {
        let mut slots: Vec<_> = self.run(segment, doc, usize::MAX)?.iter().map(|hit| hit.seq_no as u32).collect();
        slots.sort_unstable();
        Ok(slots)
    }
}

impl Judges for Arc<Percolation<'_>> {
    fn open<'s>(&'s self, segment: &'s Segment) -> Result<Judge<'s>> {
        Ok(Box::new(move |doc, _, _| {
            Ok(self.run(segment, doc, 1)?.first().and_then(|hit| hit.score).map_or(MISS, Score::from))
        }))
    }
}
