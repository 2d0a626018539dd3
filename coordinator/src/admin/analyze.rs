//! `_analyze`: the tokens that an analyzer makes of some text.

use std::io::Write;
use std::sync::Arc;

use serde_json::Value;
use shoal_analysis::{Analyzer, Attributes, Token, Utf16Offsets};
use shoal_dsl::json::{boolean, object, one_or_many, string, strings, unknown_field};
use shoal_mapping::Mapping;
use shoal_model::{Error, ErrorKind, IndexMeta, IndexSettings, Result};
use shoal_source::write_string;

use super::mappings;
use crate::Coordinator;
use crate::http::{Charge, Method, Request, Response, Route};
use crate::resolve::single_index;

/// The positions left empty between texts, by any analyzer of an index that does not say otherwise.
const DEFAULT_GAP: u32 = 100;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(&[Method::GET, Method::POST], &["/_analyze", "/{index}/_analyze"], analyze)
            .params(Request::SOURCE_PARAMS),
    ]
}

async fn analyze(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let body =
        request.json()?.ok_or_else(|| Error::new(ErrorKind::Parse, "request body or source parameter is required"))?;
    let index = request.params.get("index").map(|name| single_index(&coordinator.state(), name)).transpose()?;
    let index = index.map(|single| single.index);
    let job = Job::parse(&body)?;
    job.validate(index.is_some())?;
    // Loading a dictionary or multiplying tokens can take long, however short the text is.
    coordinator.compute(usize::MAX, move || job.run(index.as_deref(), &request.charge)).await
}

#[derive(Default)]
struct Job {
    texts: Vec<String>,
    analyzer: Option<String>,
    normalizer: Option<String>,
    field: Option<String>,
    tokenizer: Option<Value>,
    filters: Vec<Value>,
    char_filters: Vec<Value>,
    explains: bool,
    /// None means all.
    attributes: Vec<String>,
}

impl Job {
    fn parse(body: &Value) -> Result<Self> {
        let mut job = Self::default();
        for (key, value) in object("analyze_request", body)? {
            match key.as_str() {
                "text" => job.texts = strings(key, value)?,
                "analyzer" => job.analyzer = Some(string(key, value)?),
                "normalizer" => job.normalizer = Some(string(key, value)?),
                "field" => job.field = Some(string(key, value)?),
                "tokenizer" => job.tokenizer = Some(value.clone()),
                "filter" => job.filters = one_or_many(value).to_vec(),
                "char_filter" => job.char_filters = one_or_many(value).to_vec(),
                "explain" => job.explains = boolean(key, value)?,
                "attributes" => job.attributes = strings(key, value)?,
                _ => return Err(unknown_field("analyze_request", key)),
            }
        }
        Ok(job)
    }

    fn has_parts(&self) -> bool {
        self.tokenizer.is_some() || !self.filters.is_empty() || !self.char_filters.is_empty()
    }

    fn validate(&self, has_index: bool) -> Result<()> {
        let (normalizes, has_parts) = (self.normalizer.is_some(), self.has_parts());
        let tokenizes = self.tokenizer.is_some() || self.analyzer.is_some();
        let checks = [
            (self.texts.is_empty(), "text is missing"),
            (normalizes && !has_index, "index is required if normalizer is specified"),
            (normalizes && tokenizes, "tokenizer/analyze should be null if normalizer is specified"),
            (has_parts && self.analyzer.is_some(), "cannot define extra components on a named analyzer"),
            (has_parts && normalizes, "cannot define extra components on a named normalizer"),
            (has_parts && self.field.is_some(), "cannot define extra components on a field-specific analyzer"),
        ];
        let faults: Vec<&str> = checks.into_iter().filter(|(failed, _)| *failed).map(|(_, fault)| fault).collect();
        if faults.is_empty() { Ok(()) } else { Err(Error::validation(faults)) }
    }

    /// The analyzer, and the gap that it leaves between texts.
    fn choose(&self, mapping: Option<&Mapping>) -> Result<(Arc<Analyzer>, u32)> {
        let analyzers = mapping.map(|mapping| mapping.analyzers().clone()).unwrap_or_default();
        let with_gap = |analyzer: Arc<Analyzer>| {
            let gap = if mapping.is_some() { analyzer.position_increment_gap() } else { 0 };
            (analyzer, gap)
        };
        if self.has_parts() {
            let custom = analyzers.custom(self.tokenizer.as_ref(), &self.filters, &self.char_filters)?;
            Ok((Arc::new(custom), DEFAULT_GAP))
        } else if let Some(name) = &self.analyzer {
            analyzers.named(name).map(with_gap)
        } else if let Some(name) = &self.normalizer {
            let missing = || Error::illegal_argument(format!("failed to find normalizer under [{name}]"));
            Ok((analyzers.normalizer(name).ok_or_else(missing)?, 0))
        } else if let Some(name) = &self.field {
            let missing = || Error::illegal_argument("analysis based on a specific field requires an index");
            Ok(of_field(mapping.ok_or_else(missing)?, name)?.unwrap_or_else(|| with_gap(analyzers.default_index())))
        } else {
            Ok(with_gap(analyzers.default_index()))
        }
    }

    fn run(&self, index: Option<&IndexMeta>, charge: &Charge) -> Result<Response> {
        let (analyzer, gap) = self.choose(index.map(mappings::parsed).transpose()?.as_ref())?;
        let limit =
            index.map_or_else(Arc::<IndexSettings>::default, |index| index.settings.clone()).max_analyze_token_count;
        let mut writer = Writer { job: self, out: Vec::new(), limit, charged: 0, charge };
        if self.explains {
            writer.detail(&analyzer, gap)?;
        } else {
            writer.out.push(b'{');
            writer.tokens(&analyzer, gap)?;
        }
        Ok(Response::json_bytes(writer.out))
    }
}

/// `None` for a field that is not mapped.
fn of_field(mapping: &Mapping, name: &str) -> Result<Option<(Arc<Analyzer>, u32)>> {
    let refusal = || {
        let reason = format!("Can't process field [{name}], Analysis requests are only supported on tokenized fields");
        Error::illegal_argument(reason)
    };
    mapping.field(name).map(|field| mapping.index_analyzer(field).ok_or_else(refusal)).transpose()
}

struct Writer<'a> {
    job: &'a Job,
    out: Vec<u8>,
    limit: usize,
    charged: usize,
    charge: &'a Charge,
}

impl Writer<'_> {
    fn detail(&mut self, analyzer: &Analyzer, gap: u32) -> Result<()> {
        let stages = analyzer.stages();
        write!(self.out, r#"{{"detail":{{"custom_analyzer":{},"#, stages.is_some())?;
        if let Some([tokenizer, filters @ ..]) = stages.as_deref() {
            self.char_filters(analyzer)?;
            self.out.extend(br#","tokenizer":"#);
            self.stage(tokenizer, 0)?;
            self.out.extend(br#","tokenfilters":["#);
            for filter in filters {
                self.stage(filter, 0)?;
            }
            self.out.push(b']');
        } else {
            self.out.extend(br#""analyzer":"#);
            self.stage(analyzer, gap)?;
        }
        self.out.extend(b"}}");
        Ok(())
    }

    fn char_filters(&mut self, analyzer: &Analyzer) -> Result<()> {
        self.out.extend(br#""charfilters":["#);
        for (place, name) in analyzer.char_filter_names().enumerate() {
            self.named(name);
            self.out.extend(br#""filtered_text":["#);
            for text in &self.job.texts {
                self.comma();
                write_string(&mut self.out, &analyzer.filtered_text(place + 1, text)?);
                self.charge_growth()?;
            }
            self.out.extend(b"]}");
        }
        self.out.push(b']');
        Ok(())
    }

    fn comma(&mut self) {
        self.out.extend(self.out.last().filter(|last| !b"[:,".contains(last)).map(|_| b','));
    }

    fn named(&mut self, name: &str) {
        self.comma();
        self.out.extend(br#"{"name":"#);
        write_string(&mut self.out, name);
        self.out.push(b',');
    }

    fn stage(&mut self, analyzer: &Analyzer, gap: u32) -> Result<()> {
        self.named(analyzer.name());
        self.tokens(analyzer, gap)
    }

    /// Also closes the object that they are in.
    fn tokens(&mut self, analyzer: &Analyzer, gap: u32) -> Result<()> {
        self.out.extend(br#""tokens":["#);
        let (mut first_position, mut first_offset, mut count) = (0, 0, 0);
        for text in &self.job.texts {
            let mut offsets = Utf16Offsets::new(text, first_offset);
            let used = analyzer.try_analyze(text, &mut |token| {
                count += 1;
                self.check_count(count)?;
                self.token(token, first_position, &mut offsets)?;
                if self.job.explains {
                    self.attributes(token, analyzer.attributes())?;
                }
                self.out.push(b'}');
                self.charge_growth()
            })?;
            first_position += u64::from(used) + u64::from(gap);
            first_offset = offsets.at(text.len()) + 1;
        }
        self.out.extend(b"]}");
        Ok(())
    }

    fn check_count(&self, count: usize) -> Result<()> {
        if count > self.limit {
            let reason = format!(
                "The number of tokens produced by calling _analyze has exceeded the allowed maximum of [{}]. This \
                 limit can be set by changing the [index.analyze.max_token_count] index level setting.",
                self.limit
            );
            return Err(Error::new(ErrorKind::IllegalState, reason));
        }
        Ok(())
    }

    fn token(&mut self, token: Token<'_>, first_position: u64, offsets: &mut Utf16Offsets<'_>) -> Result<()> {
        self.comma();
        self.out.extend(br#"{"token":"#);
        write_string(&mut self.out, token.term);
        let (start, end, kind) = (offsets.at(token.start), offsets.at(token.end), token.kind.name());
        let position = first_position + u64::from(token.position);
        write!(self.out, r#","start_offset":{start},"end_offset":{end},"type":"{kind}","position":{position}"#)?;
        if token.position_length > 1 && !(self.job.explains && self.shows("positionLength")) {
            write!(self.out, r#","positionLength":{}"#, token.position_length)?;
        }
        Ok(())
    }

    fn shows(&self, attribute: &str) -> bool {
        self.job.attributes.is_empty() || self.job.attributes.iter().any(|name| name.eq_ignore_ascii_case(attribute))
    }

    fn attributes(&mut self, token: Token<'_>, has: Attributes) -> Result<()> {
        let hex =
            |bytes: &[u8]| format!("[{}]", bytes.iter().map(|byte| format!("{byte:x}")).collect::<Vec<_>>().join(" "));
        let attributes: [(&str, Option<Value>); 5] = [
            ("bytes", Some(hex(token.term.as_bytes()).into())),
            ("keyword", has.keyword.then(|| token.is_keyword.into())),
            ("payload", has.payload.then(|| token.payload.map(hex).into())),
            ("positionLength", Some(token.position_length.into())),
            ("termFrequency", Some(token.frequency.into())),
        ];
        for (name, value) in attributes {
            if let Some(value) = value.filter(|_| self.shows(name)) {
                write!(self.out, r#","{name}":{value}"#)?;
            }
        }
        Ok(())
    }

    fn charge_growth(&mut self) -> Result<()> {
        let grown = self.out.capacity() - std::mem::replace(&mut self.charged, self.out.capacity());
        if grown > 0 { self.charge.add(grown) } else { Ok(()) }
    }
}
