//! Queries for exact values, by the type of their field.

use std::ops::Bound;

use serde_json::Value;
use shoal_dates::{DateFormat, Zone};
use shoal_dsl::query::{RangeQuery, TermQuery, TermsQuery};
use shoal_mapping::{DateContext, Field, FieldKind, NumberType, Relation, ip, java};
use shoal_model::{Error, ErrorKind, Result};
use shoal_rows::{FieldId, sortable};
use shoal_source::glob;

use super::{Compiler, not_created, refused};
use crate::Pattern;
use crate::expr::{Expr, Occur};
use crate::node::{ValueRange, united};
use crate::selection::Selection;

/// What a name in a query stands for.
#[derive(Clone)]
pub enum Target<'a> {
    /// With what its terms start with, which is empty but for a key of a `flat_object`.
    Field(&'a Field, String),
    /// `_index`
    IndexName,
    Unmapped,
}

impl<'a> Target<'a> {
    pub fn field(&self) -> Option<&'a Field> {
        if let Self::Field(field, _) = self { Some(field) } else { None }
    }
}

pub fn has_terms(field: &Field) -> bool {
    matches!(field.kind, FieldKind::Text { .. } | FieldKind::Keyword { .. })
}

impl<'a> Compiler<'a> {
    pub(super) fn target(&self, name: &str) -> Result<Target<'a>> {
        let mapping = self.context.mapping;
        Ok(match (name, mapping.field(name)) {
            ("_index", _) => Target::IndexName,
            ("_source" | "_version", _) => return Err(refused(format!("The {name} field is not searchable"))),
            (_, Some(field)) => Target::Field(field, String::new()),
            (_, None) => match mapping.flat_key(name) {
                Some(key) => Target::Field(key.field, key.prefix),
                None if self.needs_mapped_fields => {
                    return Err(refused(format!("No field mapping can be found for the field with name [{name}]")));
                }
                None => Target::Unmapped,
            },
        })
    }

    pub(super) fn index_named(&self, pattern: &str, ignores_case: bool) -> Expr<'a> {
        let pattern = if ignores_case { pattern.to_lowercase() } else { pattern.to_owned() };
        let index = self.context.index;
        let mut names = std::iter::once(&index.name).chain(index.aliases.keys());
        if names.any(|name| glob(&pattern, name)) { Expr::Everything } else { Expr::Nothing("another index") }
    }

    pub(super) fn ids(&self, ids: &[String]) -> Expr<'a> {
        let terms = Selection::List(ids.iter().map(|id| id.as_bytes().to_vec()).collect());
        self.context.mapping.field_by_id(FieldId::ID).map_or(Expr::UNMAPPED, |field| Expr::terms(field, terms))
    }

    pub(super) fn term_query(&mut self, query: &TermQuery) -> Result<Expr<'a>> {
        match self.target(&query.field)? {
            Target::IndexName => Ok(self.index_named(&java::text(&query.value), query.case_insensitive)),
            Target::Field(field, lead) if query.case_insensitive && !matches!(field.kind, FieldKind::Boolean) => {
                if !has_terms(field) {
                    let (name, kind) = (&field.name, field.type_name());
                    return Err(refused(format!(
                        "[{name}] field which is of type [{kind}], does not support case insensitive term queries"
                    )));
                }
                check_searchable(field)?;
                let pattern = Pattern::in_any_case(&normalized(field, &java::text(&query.value))?).after(&lead);
                Ok(Expr::terms(field, Selection::Pattern(pattern)))
            }
            target => self.term(&target, &query.value),
        }
    }

    pub(super) fn term(&self, target: &Target<'a>, value: &Value) -> Result<Expr<'a>> {
        match target {
            Target::Field(field, lead) if has_terms(field) => {
                check_searchable(field)?;
                let term = Expr::Term(field, as_term(field, lead, value)?);
                Ok(if is_weighed(field) { term } else { term.constant() })
            }
            _ => self.any_value(target, std::slice::from_ref(value)),
        }
    }

    pub(super) fn check_terms_count(&self, count: usize) -> Result<()> {
        let limit = self.context.index.settings.max_terms_count;
        if count <= limit {
            return Ok(());
        }
        Err(Error::illegal_argument(format!(
            "The number of terms [{count}] used in the Terms Query request has exceeded the allowed maximum of \
             [{limit}]. This maximum can be set by changing the [index.max_terms_count] index level setting."
        )))
    }

    pub(super) fn terms(&mut self, query: &TermsQuery) -> Result<Expr<'a>> {
        self.check_terms_count(query.values.len())?;
        let target = self.target(&query.field)?;
        if query.values.is_empty() { Ok(Expr::Nothing("no terms")) } else { self.any_value(&target, &query.values) }
    }

    pub(super) fn bitmap(&self, name: &str, runs: &[(u32, u32)]) -> Result<Expr<'a>> {
        let Some(field) = self.target(name)?.field() else { return Ok(Expr::UNMAPPED) };
        if !matches!(field.kind, FieldKind::Number(NumberType::Integer)) {
            return Err(Error::illegal_argument(format!(
                "Field [{name}] of type [{}] does not support bitmap queries",
                field.type_name()
            )));
        }
        check_searchable(field)?;
        // The upper half of a bitmap holds the negative numbers.
        let halves = runs.iter().flat_map(|&(low, high)| [(low, high.min(i32::MAX as u32)), (low.max(1 << 31), high)]);
        let stored = |number: u32| sortable::from_i64((number as i32).into());
        Ok(Expr::Values(
            field,
            halves.filter(|(low, high)| low <= high).map(|(low, high)| (stored(low), stored(high))).collect(),
        ))
    }

    fn any_value(&self, target: &Target<'a>, values: &[Value]) -> Result<Expr<'a>> {
        let (field, lead) = match target {
            Target::Field(field, lead) => (*field, lead),
            Target::IndexName => {
                let mut answers = values.iter().map(|value| self.index_named(&java::text(value), false));
                return Ok(answers
                    .find(|expr| matches!(expr, Expr::Everything))
                    .unwrap_or(Expr::Nothing("another index")));
            }
            Target::Unmapped => return Ok(Expr::UNMAPPED),
        };
        check_searchable(field)?;
        let now_millis = self.context.now_millis;
        match field.kind {
            FieldKind::Text { .. } | FieldKind::Keyword { .. } => {
                let terms = values.iter().map(|value| as_term(field, lead, value));
                Ok(Expr::terms(field, Selection::List(terms.collect::<Result<_>>()?)))
            }
            FieldKind::Ip => Ok(addresses(field, values.iter().map(ip::block).collect::<Result<Vec<_>>>()?)),
            FieldKind::Number(_) | FieldKind::Boolean | FieldKind::Date { .. } => {
                let ranges = values.iter().filter_map(|value| field.column_term(value, now_millis).transpose());
                let wrap = |error: Error| if error.kind() == ErrorKind::Parse { not_created(error) } else { error };
                Ok(column_values(field, ranges.collect::<Result<_>>().map_err(wrap)?))
            }
            FieldKind::Range(_) => {
                let dates = DateContext { now_millis, format: None, zone: &Zone::UTC };
                let filter = |value| {
                    field.range_filter(Bound::Included(value), Bound::Included(value), Relation::Intersects, &dates)
                };
                let filters: Vec<_> = values.iter().map(filter).collect::<Result<_>>()?;
                let test = move |term: &[u8]| filters.iter().any(|filter| filter.matches(term));
                Ok(Expr::terms(field, Selection::Test(Value::from(values).to_string(), Box::new(test))))
            }
            FieldKind::GeoPoint | FieldKind::GeoShape => Err(refused(format!(
                "Geometry fields do not support exact searching, use dedicated geometry queries instead: [{}]",
                field.name
            ))),
            _ => Err(unsearchable(field)),
        }
    }

    pub(super) fn range(&mut self, target: &Target<'a>, query: &RangeQuery) -> Result<Expr<'a>> {
        let (lower, upper) = (query.lower.as_ref(), query.upper.as_ref());
        let no_ranges = |name: &str, kind: &str| {
            Error::illegal_argument(format!("Field [{name}] of type [{kind}] does not support range queries"))
        };
        let (field, lead) = match target {
            Target::Unmapped => return Ok(Expr::UNMAPPED),
            _ if (lower, upper) == (Bound::Unbounded, Bound::Unbounded) => return self.target_exists(target),
            Target::Field(field, lead) if field.id != FieldId::ID => (*field, lead),
            Target::Field(..) => return Err(no_ranges("_id", "_id")),
            Target::IndexName => return Err(no_ranges("_index", "_index")),
        };
        check_searchable(field)?;
        let format = query.format.as_deref().map(DateFormat::parse).transpose()?;
        let zone = query.time_zone.as_deref().map_or(Ok(Zone::UTC), Zone::parse)?;
        let dates = DateContext { now_millis: self.context.now_millis, format: format.as_ref(), zone: &zone };
        match field.kind {
            FieldKind::Text { .. } | FieldKind::Keyword { .. } => {
                self.check_expensive("[range] queries on [text] or [keyword] fields")?;
                // No UTF-8 has the byte that ends a key's values.
                let end = |bound: Bound<&Value>, last: &[u8]| match bound {
                    Bound::Included(value) | Bound::Excluded(value) => {
                        as_term(field, lead, value).map(|term| bound.map(|_| term))
                    }
                    Bound::Unbounded if lead.is_empty() => Ok(Bound::Unbounded),
                    Bound::Unbounded => Ok(Bound::Included([lead.as_bytes(), last].concat())),
                };
                Ok(Expr::terms(field, Selection::Ranges(vec![(end(lower, &[])?, end(upper, &[0xff])?)])))
            }
            FieldKind::Ip => Ok(addresses(field, ip::range(lower, upper)?)),
            FieldKind::Number(_) | FieldKind::Boolean | FieldKind::Date { .. } => {
                Ok(column_values(field, Vec::from_iter(field.column_range(lower, upper, &dates)?)))
            }
            FieldKind::Range(_) => {
                let filter = field.range_filter(lower, upper, query.relation, &dates)?;
                let written = format!("{:?} {lower:?} TO {upper:?}", query.relation);
                Ok(Expr::terms(field, Selection::Test(written, Box::new(move |term| filter.matches(term)))))
            }
            _ => Err(no_ranges(&field.name, field.type_name())),
        }
    }

    pub(super) fn exists(&mut self, name: &str) -> Result<Expr<'a>> {
        let mapping = self.context.mapping;
        match (name, mapping.feature(name)) {
            ("_id" | "_version", _) => return Ok(Expr::Everything),
            (_, Some(feature)) => return Ok(super::features::having(&feature).constant()),
            _ => {}
        }
        let target = self.target(name)?;
        if !matches!(target, Target::Unmapped) {
            return self.target_exists(&target);
        }
        let fields: Vec<_> = mapping.fields_matching(name).chain(mapping.fields_under(name)).collect();
        self.count_clauses(fields.len())?;
        Ok(Expr::each(Occur::Should, fields.into_iter().map(has_value)).constant())
    }

    pub(super) fn target_exists(&self, target: &Target<'a>) -> Result<Expr<'a>> {
        Ok(match target {
            Target::Field(field, _) if matches!(field.kind, FieldKind::RankFeatures { .. }) => {
                return Err(Error::illegal_argument("[rank_features] fields do not support [exists] queries"));
            }
            Target::Field(field, lead) => match lead.strip_suffix('=') {
                None => has_value(field).constant(),
                Some(key) => {
                    let under =
                        |sign| Expr::terms(field, Selection::Pattern(Pattern::prefix(&format!("{key}{sign}"), false)));
                    Expr::each(Occur::Should, ['=', '.'].map(under)).constant()
                }
            },
            Target::IndexName => Expr::Everything,
            Target::Unmapped => Expr::UNMAPPED,
        })
    }
}

fn has_value(field: &Field) -> Expr<'_> {
    let is_kept = field.indexed || field.doc_values || field.stored;
    if is_kept { Expr::exists(field) } else { Expr::Nothing("the field is not indexed") }
}

/// OpenSearch indexes a boolean as a term, and scores the query for one of the two as it would a word.
fn column_values(field: &Field, ranges: Vec<ValueRange>) -> Expr<'_> {
    let ranges = united(ranges);
    let is_wanted =
        |flag: bool| ranges.iter().any(|&(low, high)| (low..=high).contains(&sortable::from_i64(flag.into())));
    match field.kind {
        FieldKind::Boolean if field.indexed && is_wanted(true) != is_wanted(false) => {
            Expr::Flag(field, is_wanted(true))
        }
        _ => Expr::Values(field, ranges),
    }
}

fn addresses(field: &Field, blocks: impl IntoIterator<Item = ([u8; 16], [u8; 16])>) -> Expr<'_> {
    let bound = |address: [u8; 16]| Bound::Included(address.to_vec());
    Expr::terms(field, Selection::Ranges(blocks.into_iter().map(|(low, high)| (bound(low), bound(high))).collect()))
}

pub fn as_term(field: &Field, lead: &str, value: &Value) -> Result<Vec<u8>> {
    Ok([lead, &normalized(field, &java::text(value))?].concat().into_bytes())
}

pub fn normalized(field: &Field, text: &str) -> Result<String> {
    match &field.kind {
        FieldKind::Keyword { normalizer: Some(normalizer), .. } => Ok(normalizer.normalize(text)?.into_owned()),
        _ => Ok(text.to_owned()),
    }
}

/// A term of any other field scores its boost.
pub fn is_weighed(field: &Field) -> bool {
    let is_plain_term = matches!(field.id, FieldId::ROUTING | FieldId::IGNORED) || field.type_name() == "join";
    field.indexed
        && (is_plain_term
            || matches!(field.kind, FieldKind::Text { .. } | FieldKind::Keyword { use_similarity: true, .. }))
}

fn unsearchable(field: &Field) -> Error {
    Error::illegal_argument(format!("Queries on [{}] fields are not supported: [{}]", field.type_name(), field.name))
}

pub fn check_searchable(field: &Field) -> Result<()> {
    let why = match field.kind {
        FieldKind::Binary => return Err(refused("Binary fields do not support searching".into())),
        _ if field.indexed => return Ok(()),
        FieldKind::Text { .. } => "not indexed",
        _ if field.doc_values => return Ok(()),
        _ => "both not indexed, and does not have doc_values enabled",
    };
    Err(Error::illegal_argument(format!("Cannot search on field [{}] since it is {why}.", field.name)))
}
