//! The `suggest` of a search.

use std::sync::Arc;

use serde_json::Value;
use shoal_analysis::{Analyzer, utf16_len};
use shoal_dsl::json::{Object, object, string};
use shoal_mapping::{Field, FieldKind};
use shoal_model::{Error, ErrorKind, Result};
use shoal_reduce::suggest::{Entry, Suggestion, Suggestions};
use shoal_search::ShardContext;

use crate::completion::Completer;
use crate::options::Options;
use crate::phrase::Phrases;
use crate::term::Terms;

pub(crate) const MAX_SIZE: usize = 10_000;
const MAX_SUGGESTIONS: usize = 100;
const MAX_TEXT_BYTES: usize = 32 << 10;

/// Says whether any document matches the query that a template gives with some parameters.
pub type Collate<'c> = dyn FnMut(&Value, &Object) -> Result<bool> + 'c;

pub struct Suggest(Vec<(String, Common, Suggester)>);

enum Suggester {
    Term(Terms),
    Phrase(Phrases),
    Completion(Completer),
}

/// What every suggester is told.
pub(crate) struct Common {
    pub text: String,
    pub field: String,
    pub size: usize,
    pub shard_size: usize,
    analyzer: Option<String>,
}

impl Suggest {
    pub fn parse(json: &Value) -> Result<Self> {
        let members = object("suggest", json)?;
        if members.len() > MAX_SUGGESTIONS {
            return Err(Error::illegal_argument(format!("[suggest] may have at most {MAX_SUGGESTIONS} suggestions")));
        }
        let common_text = members.get("text").filter(|text| !text.is_object());
        let mut all = Vec::new();
        for (name, body) in members.iter().filter(|(name, _)| *name != "text" || common_text.is_none()) {
            let Some(body) = body.as_object() else {
                return Err(Error::illegal_argument(format!("[suggest] does not support [{name}]")));
            };
            let (common, suggester) = parse_one(body, common_text)?;
            all.push((name.clone(), common, suggester));
        }
        Ok(Self(all))
    }

    /// A completion comes with its place, for the caller to add its hit.
    pub fn run(&self, context: &ShardContext<'_>, collate: &mut Collate<'_>) -> Result<Suggestions> {
        let mut one = |(name, common, suggester): &(String, Common, Suggester)| {
            let missing = || Error::illegal_argument(format!("no mapping found for field [{}]", common.field));
            let field = context.mapping.field(&common.field).ok_or_else(missing)?;
            let (kind, entries) = match suggester {
                Suggester::Term(terms) => terms.run(common, field, context)?,
                Suggester::Phrase(phrases) => phrases.run(common, field, context, collate)?,
                Suggester::Completion(completer) => completer.run(common, field, context)?,
            };
            Ok((name.clone(), Suggestion { kind, size: common.size, entries }))
        };
        self.0.iter().map(&mut one).collect::<Result<_>>().map(Suggestions)
    }
}

fn parse_one(body: &Object, common_text: Option<&Value>) -> Result<(Common, Suggester)> {
    let mut kinds = body.iter().filter(|(key, _)| !matches!(key.as_str(), "text" | "prefix" | "regex"));
    let (kind, json) = match (kinds.next(), kinds.next()) {
        (None, _) => return Err(Error::new(ErrorKind::Parse, "missing suggestion object")),
        (Some((kind, json)), None) if json.is_object() => (kind.as_str(), json),
        (Some((first, json)), second) => {
            let key = second.filter(|_| json.is_object()).map_or(first, |(key, _)| key);
            return Err(Error::parsing(format!("suggestion does not support [{key}]")));
        }
    };
    let mut options = Options::new(kind, json)?;
    let regex = body.get("regex").filter(|_| kind == "completion");
    let suggester = match kind {
        "term" => Suggester::Term(Terms::parse(&mut options)?),
        "phrase" => Suggester::Phrase(Phrases::parse(&mut options)?),
        "completion" => Suggester::Completion(Completer::parse(&mut options, regex)?),
        _ => return Err(Error::parsing(format!("unknown suggester [{kind}]"))),
    };
    let prefix = body.get("prefix").filter(|_| kind == "completion");
    let text = prefix.or(regex).or(body.get("text")).or(common_text).map(|text| string("text", text)).transpose()?;
    let text = text.ok_or_else(|| Error::illegal_argument("The required text option is missing"))?;
    if text.len() > MAX_TEXT_BYTES {
        return Err(Error::illegal_argument(format!(
            "the text of a suggestion may have at most {MAX_TEXT_BYTES} bytes"
        )));
    }
    let field =
        options.text("field")?.ok_or_else(|| Error::new(ErrorKind::Parse, "the required field option is missing"))?;
    let size = options.count("size", 5, 1..=MAX_SIZE)?;
    let (shard_size, analyzer) = (options.count("shard_size", size.max(5), 1..=MAX_SIZE)?, options.text("analyzer")?);
    options.finish((Common { text, field, size, shard_size, analyzer }, suggester))
}

impl Common {
    pub fn named_analyzer(&self, context: &ShardContext<'_>) -> Result<Option<Arc<Analyzer>>> {
        self.analyzer.as_deref().map(|name| analyzer_named(name, context)).transpose()
    }

    pub fn analyzer(&self, field: &Field, context: &ShardContext<'_>) -> Result<Arc<Analyzer>> {
        match (self.named_analyzer(context)?, &field.kind) {
            (Some(named), _) => Ok(named),
            (None, FieldKind::Text { search_analyzer, .. }) => Ok(search_analyzer.clone()),
            (None, _) => context
                .mapping
                .index_analyzer(field)
                .map_or_else(|| analyzer_named("keyword", context), |(it, _)| Ok(it)),
        }
    }

    /// For a suggester that replaces the whole text.
    pub fn whole_entry(&self) -> Entry {
        Entry { text: self.text.clone(), length: utf16_len(&self.text), ..Entry::default() }
    }
}

pub(crate) fn analyzer_named(name: &str, context: &ShardContext<'_>) -> Result<Arc<Analyzer>> {
    context
        .mapping
        .analyzers()
        .get(name)
        .ok_or_else(|| Error::illegal_argument(format!("analyzer [{name}] doesn't exists")))
}
