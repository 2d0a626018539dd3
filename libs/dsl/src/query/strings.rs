//! The queries with a syntax of their own. A shard reads the text, as its meaning depends on the mapping.

use serde_json::Value;
use shoal_dates::Zone;
use shoal_model::{Error, Result};

use super::full_text::{multi_match_type, operator, weighted_fields};
use super::reader::{Reader, count};
use super::{FullText, Fuzziness, MinimumShouldMatch, MultiMatchQuery, Options, QueryKind, Rewrite};
use crate::json;

/// In characters.
const MAX_LENGTH: usize = 32_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StringQuery {
    /// The whole text, the default fields, and how plain words are searched in those.
    pub words: MultiMatchQuery,
    pub analyze_wildcard: bool,
    pub quote_field_suffix: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct QueryString {
    pub base: StringQuery,
    pub quote_analyzer: Option<String>,
    pub allow_leading_wildcard: bool,
    pub enable_position_increments: bool,
    /// Whether the whole text is literal.
    pub escape: bool,
    pub max_determinized_states: Option<u32>,
    pub rewrite: Option<Rewrite>,
    pub time_zone: Option<String>,
}

/// The operators of a `simple_query_string` that are switched on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SimpleFlags(i32);

impl SimpleFlags {
    pub const AND: Self = Self(1);
    pub const NOT: Self = Self(2);
    pub const OR: Self = Self(4);
    pub const PREFIX: Self = Self(8);
    pub const PHRASE: Self = Self(16);
    pub const PRECEDENCE: Self = Self(32);
    pub const ESCAPE: Self = Self(64);
    pub const WHITESPACE: Self = Self(128);
    pub const FUZZY: Self = Self(256);
    pub const NEAR: Self = Self(512);
    const ALL: Self = Self(-1);

    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    fn read(name: &str, value: &Value) -> Result<Self> {
        const NAMES: [&str; 10] =
            ["AND", "NOT", "OR", "PREFIX", "PHRASE", "PRECEDENCE", "ESCAPE", "WHITESPACE", "FUZZY", "NEAR"];
        let Some(text) = value.as_str() else {
            return json::integer(name, value).map(|bits| if bits < 0 { Self::ALL } else { Self(bits) });
        };
        let mut flags = if text.is_empty() { Self::ALL } else { Self(0) };
        for name in text.split('|').filter(|name| !name.is_empty()) {
            let unknown = || Error::illegal_argument(format!("Unknown simple_query_string flag [{name}]"));
            flags.0 |= match name.to_ascii_uppercase().as_str() {
                "NONE" => return Ok(Self(0)),
                "ALL" => return Ok(Self::ALL),
                "SLOP" => Self::NEAR.0,
                name => 1 << NAMES.iter().position(|known| *known == name).ok_or_else(unknown)?,
            };
        }
        Ok(flags)
    }
}

fn shared(options: &Options<'_>, body: &mut Reader<'_>) -> Result<StringQuery> {
    let name = options.name;
    let text =
        body.text("query")?.ok_or_else(|| Error::parsing(format!("[{name}] must be provided with a [query]")))?;
    let length = text.chars().count();
    if length > MAX_LENGTH {
        let reason = format!("Query string length exceeds max allowed length {MAX_LENGTH}; actual length: {length}");
        return Err(Error::illegal_argument(reason));
    }
    let mut full_text = FullText {
        text,
        analyzer: body.text("analyzer")?,
        operator: body.text("default_operator")?.as_deref().map(operator).transpose()?.unwrap_or_default(),
        minimum_should_match: body.text("minimum_should_match")?.map(MinimumShouldMatch::new),
        lenient: body.get("lenient", json::boolean)?,
        splits_synonyms: !body.flag("auto_generate_synonyms_phrase_query", true)?,
        ..FullText::default()
    };
    let fuzzy = &mut full_text.fuzzy;
    fuzzy.prefix_length = body.get("fuzzy_prefix_length", count)?.unwrap_or(0) as usize;
    fuzzy.max_expansions = body.get("fuzzy_max_expansions", count)?.map_or(fuzzy.max_expansions, |most| most as usize);
    fuzzy.transpositions = body.flag("fuzzy_transpositions", true)?;
    let fields = body.get("fields", |_, value| weighted_fields(options, value))?.unwrap_or_default();
    Ok(StringQuery {
        words: MultiMatchQuery { fields, full_text, ..MultiMatchQuery::default() },
        analyze_wildcard: body.flag("analyze_wildcard", false)?,
        quote_field_suffix: body.text("quote_field_suffix")?,
    })
}

pub(super) fn query_string(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut body = options.reader();
    let mut base = shared(options, &mut body)?;
    let words = &mut base.words;
    if let Some(field) = body.text("default_field")? {
        if !words.fields.is_empty() {
            return Err(Error::validation(["cannot use [fields] parameter in conjunction with [default_field]"]));
        }
        words.fields.push((field, 1.0));
    }
    words.kind = body.text("type")?.as_deref().map(multi_match_type).transpose()?.unwrap_or_default();
    words.tie_breaker = body.get("tie_breaker", json::float)?;
    words.full_text.slop = body.get("phrase_slop", count)?.unwrap_or(0);
    words.full_text.fuzzy.fuzziness = body.get("fuzziness", Fuzziness::read)?;
    words.full_text.fuzzy.rewrite = body.get("fuzzy_rewrite", Rewrite::read)?;
    let query = QueryString {
        base,
        quote_analyzer: body.text("quote_analyzer")?,
        allow_leading_wildcard: body.flag("allow_leading_wildcard", true)?,
        enable_position_increments: body.flag("enable_position_increments", true)?,
        escape: body.flag("escape", false)?,
        max_determinized_states: body.get("max_determinized_states", count)?,
        rewrite: body.get("rewrite", Rewrite::read)?,
        time_zone: body.text("time_zone")?,
    };
    query.time_zone.as_deref().map(Zone::parse).transpose()?;
    options.finish(body, QueryKind::QueryString(query.into()))
}

pub(super) fn simple_query_string(options: &mut Options<'_>) -> Result<QueryKind> {
    let mut body = options.reader();
    let query = shared(options, &mut body)?;
    let flags = body.get("flags", SimpleFlags::read)?.unwrap_or(SimpleFlags::ALL);
    options.finish(body, QueryKind::SimpleQueryString(query.into(), flags))
}
