//! Compiles the queries and sorts within aggregations. Running ones borrow these, which so must outlive the collectors.

use serde_json::json;
use shoal_dsl::aggs::{Aggregation, Kind, Scope};
use shoal_dsl::query::Query;
use shoal_dsl::{SortBy, SortOrder, SortSpec};
use shoal_mapping::Nested;
use shoal_model::Result;
use shoal_rows::FieldId;
use shoal_search::{Plan, Ranker, Rescorer, ShardContext, index_order};

use crate::Input;
use crate::collector::Run;

/// What a running query holds in buffers.
const MATCHES_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Prepared<'a> {
    pub given: Given<'a>,
    /// Those of its filters, its background or its scope. A join has the relation that it leaves, and then that which
    /// it reaches.
    pub plans: Vec<Plan<'a>>,
    /// With `sort`, which is what it ranks by: the criteria asked for or else the score, and then those of the index.
    pub ranker: Option<Ranker<'a>>,
    pub sort: Vec<SortSpec>,
    pub rescorer: Option<Rescorer<'a>>,
    /// The field that a join's parents and children have in common.
    pub link: Option<FieldId>,
}

/// The documents that an aggregation is given.
#[derive(Clone, Copy, Default)]
pub struct Given<'a> {
    /// None for root documents.
    pub nested: Option<&'a Nested>,
    /// Whether they may be other than the query's matches, and so have no score of their own.
    pub unscored: bool,
}

pub struct Preparer<'a, 'r, 'c> {
    pub context: &'a ShardContext<'a>,
    pub input: &'a Input<'a>,
    pub run: &'r mut Run<'c>,
    /// By aggregation id.
    pub prepared: Vec<Prepared<'a>>,
}

impl<'a> Preparer<'a, '_, '_> {
    pub fn level(&mut self, aggregations: &'a [Aggregation], given: Given<'a>) -> Result<()> {
        for aggregation in aggregations {
            let mut prepared = Prepared { given, ..Prepared::default() };
            let below = self.prepare(&aggregation.kind, &mut prepared)?;
            self.prepared[aggregation.id] = prepared;
            self.level(&aggregation.children, below)?;
        }
        Ok(())
    }

    /// Returns what the sub-aggregations are given.
    fn prepare(&mut self, kind: &'a Kind, prepared: &mut Prepared<'a>) -> Result<Given<'a>> {
        let (given, mapping) = (prepared.given, self.context.mapping);
        let unscored = Given { nested: None, unscored: true };
        match kind {
            Kind::Filter(query) => prepared.plans = self.compile([&**query], given)?,
            Kind::Filters(filters) => prepared.plans = self.compile(&filters.queries, given)?,
            Kind::Adjacency(matrix) => prepared.plans = self.compile(&matrix.queries, given)?,
            Kind::Significant(terms) => prepared.plans = self.compile(&terms.background, given)?,
            Kind::TopHits(hits) => {
                let by_score = [SortSpec { by: SortBy::Score, order: SortOrder::Desc }];
                prepared.sort.extend_from_slice(if hits.sort.is_empty() { &by_score } else { &hits.sort });
                if given.nested.is_none() {
                    prepared.sort.extend(index_order(mapping, SortOrder::Asc));
                }
                prepared.ranker = Some(Ranker::new(&prepared.sort, self.context)?);
                if hits.sort.is_empty() && given.nested.is_none() && !self.input.rescore.is_empty() {
                    self.run.memory.charge(self.input.rescore.len() * MATCHES_BYTES)?;
                    prepared.rescorer = Some(Rescorer::compile(self.input.rescore, self.context)?);
                }
            }
            Kind::Scope(Scope::Global) => {
                prepared.plans = self.compile([self.input.alias_filter.unwrap_or(&Query::default())], unscored)?;
                return Ok(unscored);
            }
            Kind::Scope(Scope::Nested(path) | Scope::ReverseNested(Some(path))) => {
                return Ok(Given { nested: mapping.nested(path), ..given });
            }
            Kind::Scope(Scope::ReverseNested(None)) => return Ok(Given { nested: None, ..given }),
            Kind::Scope(scope @ (Scope::Children(child) | Scope::Parent(child))) => {
                if let Some(join) = mapping.join()
                    && let Some(parent) = join.parent_of(child)
                {
                    let [parents, children] =
                        [parent, child].map(|relation| Query::parse(&json!({"term": {&join.name: relation}})));
                    prepared.plans = self.compile([&parents?, &children?], unscored)?;
                    prepared.plans.rotate_left(usize::from(matches!(scope, Scope::Parent(_))));
                    prepared.link = join.id_field(parent);
                }
                return Ok(unscored);
            }
            _ => {}
        }
        Ok(given)
    }

    fn compile<'q>(&mut self, queries: impl IntoIterator<Item = &'q Query>, given: Given) -> Result<Vec<Plan<'a>>> {
        let compile = |query| {
            self.run.cancel.check()?;
            self.run.memory.charge(MATCHES_BYTES)?;
            match given.nested {
                Some(nested) => Plan::compile_nested(query, &nested.path, self.context),
                None => Plan::compile(query, self.context),
            }
        };
        queries.into_iter().map(compile).collect()
    }
}
