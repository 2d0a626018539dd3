//! Writing one hit, with what its query says about it and its inner hits.

use serde_json::Value;
use shoal_dsl::{FetchSpec, InnerSearch, SearchSource, TrackTotal};
use shoal_highlight::{Highlight, Highlighter};
use shoal_model::{Error, ErrorKind, Result};
use shoal_reduce::{RankedHit, SortValue, write_real};
use shoal_script::{Compiled, Context};
use shoal_search::{Plan, Rescorer, ShardContext, TopRequest};
use shoal_source::{FetchSource, write_string};

use super::document::{Address, Reader};
use super::fields::Fields;
use super::{Charged, write_json};
use crate::search::job::{OnShard, ranking};
use crate::search::limits;

/// Made once for each shard that has hits.
pub(in crate::search) struct HitWriter<'a> {
    on: &'a OnShard<'a>,
    context: ShardContext<'a>,
    spec: &'a FetchSpec,
    /// How many of a hit's sort values are shown.
    criteria: usize,
    fields: Fields<'a>,
    scripts: Vec<Compiled>,
    highlighter: Option<Highlighter<'a>>,
    reads_store: bool,
    /// Compiled only if a hit says something about its query.
    queries: Option<Queries<'a>>,
    inner: Vec<(&'a InnerSearch, HitWriter<'a>)>,
}

struct Queries<'a> {
    /// As the request has it.
    main: Plan<'a>,
    /// With the filter and boost of the index, if it has any and hits are explained.
    scored: Option<Plan<'a>>,
    post_filter: Option<Plan<'a>>,
    rescorer: Option<Rescorer<'a>>,
}

impl<'a> HitWriter<'a> {
    pub fn for_page(on: &'a OnShard<'a>) -> Result<Self> {
        let source = &*on.job.source;
        Ok(Self { criteria: source.sort.len(), ..Self::for_main_query(on, &source.fetch)? })
    }

    /// For hits that something other than the search's own ranking chose.
    pub fn for_main_query(on: &'a OnShard<'a>, spec: &'a FetchSpec) -> Result<Self> {
        let (source, context) = (&*on.job.source, on.context());
        let compile = || {
            let rescores = !source.rescore.is_empty();
            Ok::<_, Error>(Queries {
                main: Plan::compile(&on.job.query(), &context)?,
                scored: (spec.explain && on.alters_query()).then(|| on.compile(None)).transpose()?,
                post_filter: source.post_filter.as_ref().map(|query| Plan::compile(query, &context)).transpose()?,
                rescorer: rescores.then(|| Rescorer::compile(&source.rescore, &context)).transpose()?,
            })
        };
        let needs_queries = source.annotates_hits || spec.explain || spec.highlight.is_some();
        Self::new(on, spec, needs_queries.then(compile).transpose()?)?.with_inner_hits(source)
    }

    fn new(on: &'a OnShard<'a>, spec: &'a FetchSpec, queries: Option<Queries<'a>>) -> Result<Self> {
        let context = on.context();
        limits::check_fetch(spec, &context)?;
        let fields = Fields::resolve(spec, &context, &on.job.budget)?;
        let highlighter = spec.highlight.as_ref().zip(queries.as_ref());
        let highlighter = highlighter
            .map(|(json, it)| Highlighter::new(Highlight::parse(json)?.into(), &it.main, &context))
            .transpose()?;
        let scripts = spec.script_fields.iter().map(|field| on.scripts.compile(&field.script, Context::Field));
        let scripts = scripts.collect::<Result<_>>()?;
        let reads_store = spec.source != FetchSource::Off || fields.reads_store() || highlighter.is_some();
        Ok(Self {
            on,
            context,
            spec,
            criteria: usize::MAX,
            fields,
            scripts,
            highlighter,
            reads_store,
            queries,
            inner: Vec::new(),
        })
    }

    fn with_inner_hits(mut self, source: &'a SearchSource) -> Result<Self> {
        for search in &source.inner_hits {
            let Some(main) = Plan::compile_inner(&search.definition, &self.context)? else { continue };
            let queries = Queries { main, scored: None, post_filter: None, rescorer: None };
            let writer = Self::new(self.on, &search.source.fetch, Some(queries))?.with_inner_hits(&search.source)?;
            self.inner.push((search, Self { criteria: search.source.sort.len(), ..writer }));
        }
        Ok(self)
    }

    /// Keeps `reader` open on the hit's segment, for the next hit.
    pub(super) fn write(&mut self, hit: &RankedHit, reader: &mut Option<Reader<'a>>, json: &mut Charged) -> Result<()> {
        self.on.cancel.check()?;
        let (place, spec) = (hit.segment as usize, self.spec);
        let reader = match reader {
            Some(reader) if reader.place == place => reader,
            other => other.insert(Reader::open(&self.context, place, spec, &self.scripts)?),
        };
        let (address, index, out) = (Address::of(&self.context, place, hit.doc)?, self.context.index, &mut json.bytes);
        out.push(b'{');
        if spec.explain {
            out.extend_from_slice(b"\"_shard\":");
            write_string(out, &format!("[{}][{}]", index.name, self.context.shard));
            out.extend_from_slice(format!(",\"_node\":\"{}\",", self.on.job.node).as_bytes());
        }
        out.extend_from_slice(b"\"_index\":");
        write_string(out, &index.name);
        reader.write_identity(&address, spec, out)?;
        out.extend_from_slice(b",\"_score\":");
        if hit.score.is_nan() {
            out.extend_from_slice(b"null")
        } else {
            write_real(out, hit.score)
        }
        reader.write_metadata(hit.doc, out);

        let computed = self.computed_fields(hit, reader)?;
        let document = reader.read(&address, self.context.mapping, self.reads_store)?;
        json.make_room(document.source_bytes())?;
        let out = &mut json.bytes;
        document.write_source(&spec.source, out)?;
        self.fields.write(&document, computed, out)?;
        if let Some((highlighter, queries)) = self.highlighter.as_ref().zip(self.queries.as_ref()) {
            let percolated = queries.main.percolated(place, hit.doc)?;
            highlighter.write(document.parsed()?, &Vec::from_iter(document.stored_fields()), &percolated, out)?;
        }
        write_sort(&hit.sort[..hit.sort.len().min(self.criteria)], out);
        if let Some(queries) = &self.queries {
            self.write_matched_names(queries, hit, out)?;
            self.write_explanation(queries, hit, out)?;
        }
        self.write_inner_hits(hit, json)?;
        json.bytes.push(b'}');
        json.make_room(0)
    }

    fn computed_fields(&self, hit: &RankedHit, reader: &mut Reader<'a>) -> Result<Vec<(String, Value)>> {
        let mut computed = Vec::new();
        for (field, script) in self.spec.script_fields.iter().zip(&mut reader.scripts) {
            match script.run(hit.doc, hit.score).and_then(|value| value.to_json()) {
                Ok(Value::Array(values)) if values.is_empty() => {}
                Ok(values @ Value::Array(_)) => computed.push((field.name.clone(), values)),
                Ok(value) => computed.push((field.name.clone(), Value::Array(vec![value]))),
                Err(error) if field.ignore_failure && error.status() == 400 => self.on.cancel.check()?,
                Err(error) => return Err(error),
            }
        }
        if let Some(queries) = &self.queries {
            let slots = queries.main.percolator_slots(&self.context, hit.segment as usize, hit.doc)?;
            computed.extend(slots.into_iter().map(|(name, slots)| (name, slots.into())));
        }
        Ok(computed)
    }

    fn write_matched_names(&self, queries: &Queries<'a>, hit: &RankedHit, out: &mut Vec<u8>) -> Result<()> {
        let rescorers = queries.rescorer.iter().flat_map(Rescorer::plans);
        let mut scores = serde_json::Map::new();
        for plan in [&queries.main].into_iter().chain(&queries.post_filter).chain(rescorers) {
            for (name, score) in plan.matched_names(&self.context, hit.segment as usize, hit.doc)? {
                // By way of its shortest digits, so that 0.1 does not widen to 0.10000000149.
                scores.insert(name, score.to_string().parse::<f64>().ok().into());
            }
        }
        if !scores.is_empty() {
            out.extend_from_slice(b",\"matched_queries\":");
            write_json(out, &if self.spec.named_scores { scores.into() } else { scores.keys().cloned().collect() });
        }
        Ok(())
    }

    fn write_explanation(&self, queries: &Queries<'a>, hit: &RankedHit, out: &mut Vec<u8>) -> Result<()> {
        if !self.spec.explain {
            return Ok(());
        }
        let (context, segment) = (&self.context, hit.segment as usize);
        let mut explanation = queries.scored.as_ref().unwrap_or(&queries.main).explain(context, segment, hit.doc)?;
        if let Some(rescorer) = &queries.rescorer {
            explanation = rescorer.explain(context, explanation, hit)?;
        }
        out.extend_from_slice(b",\"_explanation\":");
        write_json(out, &explanation.to_json());
        Ok(())
    }

    /// These come last in a hit, so that a coordinator can add those of a collapse.
    fn write_inner_hits(&mut self, hit: &RankedHit, json: &mut Charged) -> Result<()> {
        for (place, (search, writer)) in self.inner.iter_mut().enumerate() {
            let source = &search.source;
            let no_plan = || Error::new(ErrorKind::IllegalState, "inner hits have no plan");
            let plan = &mut writer.queries.as_mut().ok_or_else(no_plan)?.main;
            plan.focus_on(&self.context, hit.segment as usize, hit.doc)?;
            let request = TopRequest { size: source.window(), track_total_up_to: Some(u64::MAX), ..ranking(source) };
            let (hits, summary) = self.on.rank(plan, source, &request)?;

            json.bytes.extend_from_slice(if place == 0 { b",\"inner_hits\":{" } else { b"," });
            write_string(&mut json.bytes, &search.definition.name);
            json.bytes.extend_from_slice(b":{");
            summary.open_hits(TrackTotal::Exact, self.on.job.total_as_int, &mut json.bytes);
            let mut reader = None;
            for (place, hit) in hits.iter().skip(source.from).enumerate() {
                json.bytes.extend_from_slice(if place == 0 { b"" } else { b"," });
                writer.write(hit, &mut reader, json)?;
            }
            json.bytes.extend_from_slice(b"]}}");
        }
        json.bytes.extend_from_slice(if self.inner.is_empty() { b"" } else { b"}" });
        Ok(())
    }
}

fn write_sort(values: &[SortValue], out: &mut Vec<u8>) {
    for (place, value) in values.iter().enumerate() {
        out.extend_from_slice(if place == 0 { b",\"sort\":[" } else { b"," });
        value.write_json(out);
    }
    if !values.is_empty() {
        out.push(b']');
    }
}
