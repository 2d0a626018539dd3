//! The `highlight` of a search.

use serde_json::Value;
use shoal_dsl::json::{boolean, failed_field, integer, object, one_or_many, string, strings, unknown_field};
use shoal_dsl::query::Query;
use shoal_model::{Error, Result};

// Each field has a copy of the options.
const MAX_FIELDS: usize = 1000;
const MAX_TAGS: usize = 100;
const MAX_OPTION_BYTES: usize = 4096;

pub struct Highlight {
    /// By the name or pattern of the fields.
    pub(crate) fields: Vec<(String, Options)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scanner {
    Chars,
    Word,
    Sentence,
}

#[derive(Clone)]
pub(crate) struct Options {
    /// Checked only once a field is highlighted, as in OpenSearch.
    pub kind: String,
    pub pre_tags: Vec<String>,
    pub post_tags: Vec<String>,
    pub escapes_html: bool,
    pub fragment_size: usize,
    /// Zero gives each value whole.
    pub fragments: usize,
    pub fragment_offset: Option<usize>,
    pub no_match_size: usize,
    pub orders_by_score: bool,
    pub requires_field_match: bool,
    pub forces_source: bool,
    pub scanner: Option<Scanner>,
    pub boundary_chars: String,
    pub boundary_max_scan: usize,
    pub fragmenter: String,
    pub phrase_limit: usize,
    pub max_analyzer_offset: Option<usize>,
    pub matched_fields: Vec<String>,
    pub query: Option<std::sync::Arc<Query>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            kind: "unified".into(),
            pre_tags: vec!["<em>".into()],
            post_tags: vec!["</em>".into()],
            escapes_html: false,
            fragment_size: 100,
            fragments: 5,
            fragment_offset: None,
            no_match_size: 0,
            orders_by_score: false,
            requires_field_match: true,
            forces_source: false,
            scanner: None,
            boundary_chars: ".,!? \t\n".into(),
            boundary_max_scan: 20,
            fragmenter: "span".into(),
            phrase_limit: 256,
            max_analyzer_offset: None,
            matched_fields: Vec::new(),
            query: None,
        }
    }
}

impl Highlight {
    pub fn parse(json: &Value) -> Result<Self> {
        let (common, mut fields) = (Options::default().with("highlight", json)?, Vec::new());
        for group in json.get("fields").map(one_or_many).unwrap_or_default() {
            for (name, own) in object("fields", group).map_err(|cause| failed_field("highlight", "fields", cause))? {
                if fields.len() == MAX_FIELDS {
                    return Err(Error::illegal_argument(format!("[highlight] may name at most {MAX_FIELDS} fields")));
                }
                let options = common.clone().with("highlight_field", own);
                fields.push((name.clone(), options.map_err(|cause| failed_field("highlight", "fields", cause))?));
            }
        }
        Ok(Self { fields })
    }
}

impl Options {
    fn with(mut self, owner: &str, json: &Value) -> Result<Self> {
        let members = object(owner, json)?;
        for (key, value) in members {
            if !self.set(owner == "highlight", key, value).map_err(|cause| failed_field(owner, key, cause))? {
                return Err(unknown_field(owner, key));
            }
        }
        if members.contains_key("pre_tags") && !members.contains_key("post_tags") {
            return Err(Error::parsing("pre_tags are set but post_tags are not set"));
        }
        Ok(self)
    }

    /// False for an unknown key.
    fn set(&mut self, is_top: bool, key: &str, value: &Value) -> Result<bool> {
        let count = || integer(key, value).map(|number| usize::try_from(number).ok());
        let tags = || match strings(key, value)? {
            tags if (1..=MAX_TAGS).contains(&tags.len()) => Ok(tags),
            _ => Err(Error::illegal_argument(format!("[{key}] must have from 1 to {MAX_TAGS} tags"))),
        };
        if one_or_many(value).iter().filter_map(Value::as_str).map(str::len).sum::<usize>() > MAX_OPTION_BYTES {
            return Err(Error::illegal_argument(format!("[{key}] may have at most {MAX_OPTION_BYTES} bytes")));
        }
        match key {
            "fields" if is_top => {}
            "encoder" if is_top => self.escapes_html = string(key, value)? == "html",
            "tags_schema" if is_top => {
                self.pre_tags = match &*string(key, value)? {
                    "default" => Self::default().pre_tags,
                    "styled" => (1..=10).map(|number| format!("<em class=\"hlt{number}\">")).collect(),
                    other => return Err(Error::illegal_argument(format!("Unknown tag schema [{other}]"))),
                };
                self.post_tags = Self::default().post_tags;
            }
            "matched_fields" if !is_top => self.matched_fields = strings(key, value)?,
            "fragment_offset" if !is_top => self.fragment_offset = count()?,
            "type" => self.kind = string(key, value)?,
            "pre_tags" => self.pre_tags = tags()?,
            "post_tags" => self.post_tags = tags()?,
            "fragment_size" => self.fragment_size = count()?.unwrap_or(self.fragment_size),
            "number_of_fragments" => self.fragments = count()?.unwrap_or(self.fragments),
            "no_match_size" => self.no_match_size = count()?.unwrap_or(0),
            "order" => self.orders_by_score = string(key, value)?.eq_ignore_ascii_case("score"),
            "require_field_match" => self.requires_field_match = boolean(key, value)?,
            "force_source" => self.forces_source = boolean(key, value)?,
            "boundary_scanner" => {
                self.scanner = Some(match &*string(key, value)?.to_lowercase() {
                    "chars" => Scanner::Chars,
                    "word" => Scanner::Word,
                    "sentence" => Scanner::Sentence,
                    other => return Err(Error::illegal_argument(format!("unknown boundary scanner [{other}]"))),
                });
            }
            "boundary_chars" => self.boundary_chars = string(key, value)?,
            "boundary_max_scan" => self.boundary_max_scan = count()?.unwrap_or(self.boundary_max_scan),
            // Java has the same rules for every locale but Thai.
            "boundary_scanner_locale" if string(key, value)?.split(['-', '_']).next() == Some("th") => {
                return Err(Error::unsupported("the Thai [boundary_scanner_locale]"));
            }
            "boundary_scanner_locale" => {}
            // OpenSearch takes it, and no highlighter reads it.
            "highlight_filter" => drop(boolean(key, value)?),
            "fragmenter" => self.fragmenter = string(key, value)?,
            "phrase_limit" => self.phrase_limit = count()?.unwrap_or(self.phrase_limit),
            "max_analyzer_offset" => self.max_analyzer_offset = count()?,
            "highlight_query" => self.query = Some(Query::parse(value)?.into()),
            "options" => return Err(Error::unsupported("[options] in a highlighter")),
            _ => return Ok(false),
        }
        Ok(true)
    }
}
