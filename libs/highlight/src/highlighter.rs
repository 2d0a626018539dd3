//! Decides, once for a shard, which fields are highlighted and what is sought in each.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::{Map, Value};
use shoal_analysis::utf16_len;
use shoal_dsl::json::scalar_text;
use shoal_mapping::{Fetcher, Field, FieldKind, Mapping};
use shoal_model::{Error, Result};
use shoal_resources::Cancel;
use shoal_rows::FieldId;
use shoal_search::{Percolated, Plan, ShardContext, Sought};

use crate::matching::{Reach, Seeker};
use crate::request::Options;
use crate::text::{self, Text};
use crate::{Highlight, plain, unified, vector};

const DEFAULT_MAX_ANALYZED_OFFSET: usize = 1_000_000;

pub struct Highlighter<'a> {
    request: Arc<Highlight>,
    targets: BTreeMap<&'a str, Target<'a>>,
    index: &'a str,
    max_analyzed_offset: usize,
    cancel: &'a Cancel,
}

/// Those of one hit.
#[derive(Default)]
struct Passages {
    by_name: Map<String, Value>,
    bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Unified,
    Plain,
    Vector,
}

struct Target<'a> {
    field: &'a Field,
    fetcher: Fetcher<'a>,
    kind: Kind,
    options: Options,
    /// For the field itself, and for each of its `matched_fields`.
    seekers: Vec<Seeker>,
}

impl<'a> Highlighter<'a> {
    pub fn new(request: Arc<Highlight>, plan: &Plan<'_>, context: &ShardContext<'a>) -> Result<Self> {
        let (mapping, main, mut targets) = (context.mapping, plan.sought(context)?, BTreeMap::new());
        for (pattern, options) in &request.fields {
            let own = options.query.as_ref().map(|query| Plan::compile(query, context)?.sought(context)).transpose()?;
            for (name, field) in mapping.names_matching(pattern) {
                context.cancel.check()?;
                if let Some(target) =
                    Target::new(field, pattern.contains('*'), options, own.as_ref().unwrap_or(&main), mapping)?
                {
                    targets.insert(name, target);
                }
            }
        }
        let limit = context.index.settings.explicit.get("index.highlight.max_analyzed_offset");
        let max_analyzed_offset =
            limit.and_then(|limit| limit.as_str()?.parse().ok()).unwrap_or(DEFAULT_MAX_ANALYZED_OFFSET);
        Ok(Self { request, targets, index: &context.index.name, max_analyzed_offset, cancel: context.cancel })
    }

    /// Adds the member `highlight` to a hit, unless no field has a passage. `stored` has the JSON of stored values.
    /// If the hit is a stored query, the documents that it has `percolated` are highlighted by it.
    pub fn write(
        &self,
        source: &Value,
        stored: &[(FieldId, &[u8])],
        percolated: &[Percolated<'_>],
        hit: &mut Vec<u8>,
    ) -> Result<()> {
        let mut all = Passages::default();
        self.add("", source, stored, &mut all)?;
        for Percolated { plan, context, sources } in percolated {
            let own = Highlighter::new(self.request.clone(), plan, context)?;
            sources.iter().try_for_each(|(lead, source)| own.add(lead, source, &[], &mut all))?;
        }
        if !all.by_name.is_empty() {
            write!(hit, ",\"highlight\":{}", Value::from(all.by_name))?;
        }
        Ok(())
    }

    /// `lead` goes before the name of each field.
    fn add(&self, lead: &str, source: &Value, stored: &[(FieldId, &[u8])], all: &mut Passages) -> Result<()> {
        for (name, target) in &self.targets {
            let own = stored.iter().filter(|(field, _)| *field == target.field.id && !target.options.forces_source);
            let own: Vec<Value> = own.filter_map(|(_, json)| serde_json::from_slice(json).ok()).collect();
            let values = if own.is_empty() { target.fetcher.fetch(source) } else { own };
            let values: Vec<String> = values.iter().filter_map(scalar_text).map(Into::into).collect();
            let passages = if values.is_empty() { Vec::new() } else { self.passages(target, &values)? };
            all.bytes += passages.iter().map(String::len).sum::<usize>();
            text::check_size(all.bytes)?;
            all.by_name.extend((!passages.is_empty()).then(|| (format!("{lead}{name}"), passages.into())));
        }
        Ok(())
    }

    fn passages(&self, target: &Target<'_>, values: &[String]) -> Result<Vec<String>> {
        self.check_length(target, values)?;
        let (options, mut terms, mut matches) = (&target.options, HashMap::default(), Vec::new());
        let limit = options.max_analyzer_offset.filter(|_| target.kind == Kind::Plain || !has_offsets(target.field));
        let reach = Reach {
            last_start: limit.unwrap_or(usize::MAX).saturating_sub((target.kind == Kind::Plain).into()),
            cancel: self.cancel,
        };
        if target.kind == Kind::Plain {
            return plain::highlight(values, &target.seekers[0], reach, options);
        }
        let text = Text::new(values);
        for seeker in &target.seekers {
            matches.append(&mut seeker.matches(&text, reach, &mut terms)?);
        }
        match target.kind {
            Kind::Vector => vector::highlight(&text, matches, options),
            _ => unified::highlight(&text, matches, options, matches!(target.field.kind, FieldKind::Text { .. })),
        }
    }

    /// A field that is mapped with offsets has no limit, as in OpenSearch, where it need not be analysed again.
    fn check_length(&self, target: &Target<'_>, values: &[String]) -> Result<()> {
        let (name, index, limit) = (&target.field.name, self.index, self.max_analyzed_offset);
        let lengths = values.iter().map(|value| utf16_len(value));
        let length = match (target.kind, target.options.max_analyzer_offset) {
            (Kind::Vector, _) => 0,
            (_, Some(own)) if own > limit => {
                return Err(Error::illegal_argument(format!(
                    "max_analyzer_offset has exceeded [{limit}] - maximum allowed to be analyzed for highlighting. This \
                     maximum can be set by changing the [index.highlight.max_analyzed_offset] index level setting."
                )));
            }
            (_, Some(_)) => 0,
            (Kind::Unified, None) if has_offsets(target.field) => 0,
            (Kind::Unified, None) => lengths.sum::<usize>() + values.len() - 1,
            (Kind::Plain, None) => lengths.max().unwrap_or(0),
        };
        if length > limit {
            return Err(Error::illegal_argument(format!(
                "The length of [{name}] field of a doc of [{index}] index has exceeded [{limit}] - maximum allowed to be \
                 analyzed for highlighting. This maximum can be set by changing the [index.highlight.max_analyzed_offset] \
                 index level setting, or the text can be cut short with [max_analyzer_offset]."
            )));
        }
        Ok(())
    }
}

fn has_offsets(field: &Field) -> bool {
    has_vector_offsets(field) || matches!(&field.kind, FieldKind::Text { features, .. } if features.offsets)
}

fn has_vector_offsets(field: &Field) -> bool {
    matches!(&field.kind, FieldKind::Text { features, .. } if features.term_vector.is_some_and(|it| it.positions && it.offsets))
}

impl<'a> Target<'a> {
    /// `None` for a field that can have no passages.
    fn new(
        field: &'a Field,
        by_pattern: bool,
        options: &Options,
        sought: &[Sought],
        mapping: &'a Mapping,
    ) -> Result<Option<Self>> {
        let kind = match &*options.kind {
            "unified" => Kind::Unified,
            "plain" => Kind::Plain,
            "fvh" => Kind::Vector,
            other => {
                return Err(Error::illegal_argument(format!(
                    "unknown highlighter type [{other}] for the field [{}]",
                    field.name
                )));
            }
        };
        let suits = kind != Kind::Vector || has_vector_offsets(field);
        if by_pattern && !(suits && matches!(field.type_name(), "text" | "keyword" | "match_only_text")) {
            return Ok(None);
        } else if !suits {
            return Err(Error::illegal_argument(format!(
                "the field [{}] should be indexed with term vector with position offsets to be used with fast vector highlighter",
                field.name
            )));
        } else if !mapping.source_enabled() && options.forces_source {
            return Err(Error::illegal_argument(format!(
                "source is forced for field [{}] but _source is disabled",
                field.name
            )));
        }
        let others =
            options.matched_fields.iter().filter(|_| kind != Kind::Plain).filter_map(|name| mapping.field(name));
        let mut fields: Vec<&Field> = [field]
            .into_iter()
            .filter(|_| kind != Kind::Vector || options.matched_fields.is_empty())
            .chain(others)
            .collect();
        fields.sort_by_key(|field| field.id);
        fields.dedup_by_key(|field| field.id);
        let seeker = |field: &Field| {
            let (analyzer, gap) = mapping.index_analyzer(field)?;
            let wanted = sought.iter().filter(|sought| !options.requires_field_match || sought.field == field.name);
            Some(Seeker::new(
                analyzer,
                gap,
                wanted.map(|it| Sought { in_order: it.in_order || kind == Kind::Vector, ..it.clone() }).collect(),
            ))
        };
        let seekers: Vec<Seeker> = fields.into_iter().filter_map(seeker).collect();
        let has_passages =
            !seekers.is_empty() && (options.no_match_size > 0 || !seekers.iter().all(Seeker::seeks_nothing));
        has_passages
            .then(|| {
                Ok(Self { field, fetcher: mapping.fetcher(field, None)?, kind, options: options.clone(), seekers })
            })
            .transpose()
    }
}
