//! Queries whose text is analyzed.

use serde_json::Value;
use shoal_model::{Error, ErrorKind, Result};

use super::reader::Reader;
use super::{Fuzziness, FuzzyOptions, MinimumShouldMatch, Options, QueryKind, Rewrite};
use crate::json;

/// A text to look for, and how.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FullText {
    pub text: String,
    pub analyzer: Option<String>,
    pub operator: Operator,
    pub minimum_should_match: Option<MinimumShouldMatch>,
    /// For phrases.
    pub slop: u32,
    /// Whether a field that cannot take the text matches nothing, where otherwise the search fails.
    pub lenient: Option<bool>,
    pub zero_terms: ZeroTerms,
    pub fuzzy: FuzzyOptions,
    /// Whether the words of a synonym may lie anywhere, where otherwise they are a phrase.
    pub splits_synonyms: bool,
    pub common: Option<Box<CommonTerms>>,
}

/// Makes the words that many documents have optional. The text's own operator and minimum are for the others.
#[derive(Clone, Debug, PartialEq)]
pub struct CommonTerms {
    /// A share of the documents or, from 1 up, a number of them.
    pub cutoff_frequency: f32,
    /// `None` for the text's own.
    pub operator: Option<Operator>,
    pub minimum_should_match: Option<MinimumShouldMatch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatchKind {
    Terms,
    /// Terms, of which the last is a prefix.
    BoolPrefix,
    Phrase,
    PhrasePrefix,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operator {
    #[default]
    Or,
    And,
}

/// What matches when analysis leaves no term.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ZeroTerms {
    #[default]
    None,
    All,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MatchQuery {
    pub field: String,
    pub full_text: FullText,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MultiMatchQuery {
    /// Names or patterns, each with its boost. Empty for the index's default fields.
    pub fields: Vec<(String, f32)>,
    pub kind: MultiMatchType,
    pub tie_breaker: Option<f32>,
    pub full_text: FullText,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MultiMatchType {
    #[default]
    BestFields,
    MostFields,
    CrossFields,
    Phrase,
    PhrasePrefix,
    BoolPrefix,
}

impl MultiMatchQuery {
    /// Reads `title` or `title^3`.
    pub fn weighted_field(spec: &str) -> Result<(String, f32)> {
        let Some((name, boost)) = spec.split_once('^') else { return Ok((spec.to_owned(), 1.0)) };
        Ok((name.to_owned(), json::parse_double(boost)? as f32))
    }
}

impl FullText {
    /// Reads an option that all full-text queries have.
    fn read_shared(&mut self, options: &mut Options<'_>, key: &str, value: &Value) -> Result<()> {
        let text = || json::string(key, value);
        match key {
            "query" => self.text = text()?,
            "analyzer" => self.analyzer = Some(text()?),
            "zero_terms_query" => self.zero_terms = zero_terms(&text()?)?,
            _ => options.common(key, value)?,
        }
        Ok(())
    }

    /// Reads an option of the queries that look for terms one by one.
    fn read_for_terms(&mut self, options: &mut Options<'_>, key: &str, value: &Value) -> Result<()> {
        let requires = |what: &str| Err(Error::illegal_argument(format!("[{}] requires {what}.", options.name)));
        match key {
            "operator" => self.operator = operator(&json::string(key, value)?)?,
            "minimum_should_match" => {
                self.minimum_should_match = Some(MinimumShouldMatch::new(json::string(key, value)?));
            }
            "lenient" => self.lenient = Some(json::boolean(key, value)?),
            "fuzziness" => self.fuzzy.fuzziness = Some(Fuzziness::read(key, value)?),
            "fuzzy_rewrite" => self.fuzzy.rewrite = Some(Rewrite::read(key, value)?),
            "fuzzy_transpositions" => self.fuzzy.transpositions = json::boolean(key, value)?,
            "prefix_length" if json::integer(key, value)? < 0 => return requires("prefix length to be non-negative"),
            "prefix_length" => self.fuzzy.prefix_length = json::integer(key, value)? as usize,
            "max_expansions" if json::integer(key, value)? <= 0 => return requires("maxExpansions to be positive"),
            "max_expansions" => self.fuzzy.max_expansions = json::integer(key, value)? as usize,
            "auto_generate_synonyms_phrase_query" => self.splits_synonyms = !json::boolean(key, value)?,
            "cutoff_frequency" if options.name != "match_bool_prefix" => {
                let cutoff_frequency = json::float(key, value)?;
                self.common = Some(CommonTerms { cutoff_frequency, operator: None, minimum_should_match: None }.into());
            }
            _ => self.read_shared(options, key, value)?,
        }
        Ok(())
    }

    fn read_for_phrase(&mut self, options: &mut Options<'_>, key: &str, value: &Value) -> Result<()> {
        match key {
            "slop" => self.slop = slop(value)?,
            "max_expansions" if options.name == "match_phrase_prefix" => self.read_for_terms(options, key, value)?,
            _ => self.read_shared(options, key, value)?,
        }
        Ok(())
    }
}

type ReadOption = fn(&mut FullText, &mut Options<'_>, &str, &Value) -> Result<()>;

/// `None` if no text is given.
fn on_one_field(options: &mut Options<'_>, read: ReadOption) -> Result<Option<MatchQuery>> {
    let Some((field, body)) = options.field()? else { return Ok(None) };
    let mut full_text = FullText::default();
    match body {
        Value::Null => return Ok(None),
        Value::Object(body) => {
            for (key, value) in body {
                let value = options.scalar(key, value)?;
                read(&mut full_text, options, key, value)?;
            }
            if !body.contains_key("query") {
                return Ok(None);
            }
        }
        _ => full_text.text = json::string(field, options.scalar(field, body)?)?,
    }
    Ok(Some(MatchQuery { field: field.to_owned(), full_text }))
}

pub(super) fn match_one_field(options: &mut Options<'_>) -> Result<QueryKind> {
    let (kind, read): (_, ReadOption) = match options.name {
        "match" => (MatchKind::Terms, FullText::read_for_terms),
        "match_bool_prefix" => (MatchKind::BoolPrefix, FullText::read_for_terms),
        "match_phrase" => (MatchKind::Phrase, FullText::read_for_phrase),
        _ => (MatchKind::PhrasePrefix, FullText::read_for_phrase),
    };
    let lacking = if options.body.is_empty() { "fieldName" } else { "query value" };
    match on_one_field(options, read)? {
        Some(query) => Ok(QueryKind::Match(kind, query)),
        None if kind == MatchKind::Terms => Err(Error::parsing("No text specified for text query")),
        None => Err(Error::illegal_argument(format!("[{}] requires {lacking}", options.name))),
    }
}

pub(super) fn common(options: &mut Options<'_>) -> Result<QueryKind> {
    let (field, given) = options.reader().field()?;
    let long_form = if given.is_object() { given } else { &serde_json::json!({"query": given}) };
    let mut body = Reader::of("common", long_form)?;
    let mut operator_of =
        |key| Ok::<_, Error>(body.text(key)?.as_deref().map(operator).transpose()?.unwrap_or_default());
    let (rare, frequent) = (operator_of("low_freq_operator")?, operator_of("high_freq_operator")?);
    let minimum = body.raw("minimum_should_match").unwrap_or(&Value::Null);
    let spec = |value: &Value| json::scalar_text(value).map(MinimumShouldMatch::new);
    let cutoff_frequency = body.get("cutoff_frequency", json::float)?.unwrap_or(0.01);
    let common =
        CommonTerms { cutoff_frequency, operator: Some(frequent), minimum_should_match: spec(&minimum["high_freq"]) };
    let full_text = FullText {
        text: body.need("query", json::string)?,
        analyzer: body.text("analyzer")?,
        operator: rare,
        minimum_should_match: spec(minimum.get("low_freq").unwrap_or(minimum)),
        common: Some(common.into()),
        ..FullText::default()
    };
    options.finish(body, QueryKind::Match(MatchKind::Terms, MatchQuery { field: field.to_owned(), full_text }))
}

pub(super) fn combined_fields(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut body = options.reader();
    let fields = body.need("fields", |_, fields| weighted_fields(options, fields))?;
    if fields.iter().any(|&(_, weight)| weight < 1.0) {
        return Err(Error::illegal_argument("[combined_fields] requires field boosts to be >= 1.0"));
    }
    let full_text = FullText {
        text: body.need("query", json::string)?,
        operator: body.text("operator")?.as_deref().map(operator).transpose()?.unwrap_or_default(),
        minimum_should_match: body.text("minimum_should_match")?.map(MinimumShouldMatch::new),
        ..FullText::default()
    };
    options.finish(body, QueryKind::CombinedFields(MultiMatchQuery { fields, full_text, ..MultiMatchQuery::default() }))
}

pub(super) fn multi_match(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut query = MultiMatchQuery::default();
    for (key, value) in options.body {
        if key == "fields" {
            query.fields = weighted_fields(options, value)?;
            continue;
        }
        let value = options.scalar(key, value)?;
        match key.as_str() {
            "type" => query.kind = multi_match_type(&json::string(key, value)?)?,
            "tie_breaker" => query.tie_breaker = Some(json::float(key, value)?),
            "slop" => query.full_text.slop = slop(value)?,
            _ => query.full_text.read_for_terms(options, key, value)?,
        }
    }
    if !options.body.contains_key("query") {
        return Err(Error::parsing("No text specified for multi_match query"));
    }
    let refused: &[_] = match query.kind {
        MultiMatchType::CrossFields | MultiMatchType::Phrase | MultiMatchType::PhrasePrefix => {
            &[("fuzziness", "Fuzziness")]
        }
        MultiMatchType::BoolPrefix => &[("slop", "[slop]"), ("cutoff_frequency", "[cutoff_frequency]")],
        MultiMatchType::BestFields | MultiMatchType::MostFields => &[],
    };
    // Clients send a slop of zero whatever the type.
    let is_given = |key: &str| options.body.contains_key(key) && (key != "slop" || query.full_text.slop > 0);
    if let Some((_, option)) = refused.iter().find(|(key, _)| is_given(key)) {
        let kind = json::string("type", &options.body["type"])?;
        return Err(Error::parsing(format!("{option} not allowed for type [{kind}]")));
    }
    Ok(QueryKind::MultiMatch(query))
}

pub(super) fn weighted_fields(options: &Options<'_>, value: &Value) -> Result<Vec<(String, f32)>> {
    if json::one_or_many(value).contains(&Value::Null) {
        return Err(Error::parsing(format!("[{}] field name in [fields] cannot be null", options.name)));
    }
    let specs = json::strings("fields", value).map_err(|_| options.unknown("fields"))?;
    let weighted = |spec: &String| {
        let (name, boost) = MultiMatchQuery::weighted_field(spec)?;
        Ok((name, options.checked_boost(boost)?))
    };
    specs.iter().map(weighted).collect()
}

pub(super) fn multi_match_type(name: &str) -> Result<MultiMatchType> {
    match name {
        "best_fields" | "boolean" => Ok(MultiMatchType::BestFields),
        "most_fields" => Ok(MultiMatchType::MostFields),
        "cross_fields" => Ok(MultiMatchType::CrossFields),
        "phrase" => Ok(MultiMatchType::Phrase),
        "phrase_prefix" => Ok(MultiMatchType::PhrasePrefix),
        "bool_prefix" => Ok(MultiMatchType::BoolPrefix),
        _ => Err(Error::new(
            ErrorKind::Parse,
            format!("failed to parse [multi_match] query type [{name}]. unknown type."),
        )),
    }
}

pub(super) fn operator(name: &str) -> Result<Operator> {
    match name.to_ascii_uppercase().as_str() {
        "OR" => Ok(Operator::Or),
        "AND" => Ok(Operator::And),
        other => Err(Error::illegal_argument(format!("No enum constant org.opensearch.index.query.Operator.{other}"))),
    }
}

fn zero_terms(name: &str) -> Result<ZeroTerms> {
    match name.to_ascii_lowercase().as_str() {
        "none" => Ok(ZeroTerms::None),
        "all" => Ok(ZeroTerms::All),
        _ => Err(Error::parsing(format!("Unsupported zero_terms_query value [{name}]"))),
    }
}

fn slop(value: &Value) -> Result<u32> {
    u32::try_from(json::integer("slop", value)?).map_err(|_| Error::illegal_argument("No negative slop allowed."))
}
