//! The analyzers and normalizers of one index: the built-in ones, and those that `index.analysis.*` defines.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use serde_json::{Map, Value};
use shoal_model::{Error, IndexSettings, Result};

use crate::chars::{self, CharFilter};
use crate::definition::{Definition, Limits, OfType};
use crate::files::Stamp;
use crate::filter::{self, Filter, InSynonyms, Recipe, sequence};
use crate::tokenizer::{self, Tokenizer};
use crate::{Analyzer, prebuilt};

const PREFIX: &str = "index.analysis.";
const CATEGORIES: [&str; 5] = ["char_filter", "tokenizer", "filter", "analyzer", "normalizer"];
const MAX_PARTS: usize = 100;

static STANDARD: LazyLock<Arc<Analyzer>> =
    LazyLock::new(|| Arc::new(Analyzer::new("standard", Tokenizer::STANDARD, vec![Filter::lowercase()])));
/// That of a field which names none. `cross_fields` goes by names, so it keeps this apart from `standard`.
static DEFAULT: LazyLock<Arc<Analyzer>> =
    LazyLock::new(|| Arc::new(Analyzer { name: "default".into(), ..Analyzer::clone(&STANDARD) }));
static BUILT_IN: LazyLock<Mutex<HashMap<String, Arc<Analyzer>>>> = LazyLock::new(Mutex::default);
/// By their settings. Indices from one template, and each version of a mapping, share their word lists and synonyms.
static IN_USE: LazyLock<Mutex<HashMap<String, Weak<Defined>>>> = LazyLock::new(Mutex::default);

/// The default value has the built-in ones alone.
#[derive(Clone, Default)]
pub struct Analyzers(Arc<Defined>);

#[derive(Default)]
struct Defined {
    /// `None` outside an index.
    limits: Option<Limits>,
    files: Vec<Stamp>,
    char_filters: BTreeMap<String, CharFilter>,
    tokenizers: BTreeMap<String, Tokenizer>,
    filters: BTreeMap<String, Recipe>,
    analyzers: BTreeMap<String, Arc<Analyzer>>,
    normalizers: BTreeMap<String, Arc<Analyzer>>,
}

impl fmt::Debug for Analyzers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.analyzers.keys()).finish()
    }
}

impl Analyzers {
    pub fn new(settings: &IndexSettings) -> Result<Self> {
        let limit = |name: &str| settings.explicit.get(name)?.as_str()?.parse().ok();
        let limits = Limits {
            ngram_diff: limit("index.max_ngram_diff").unwrap_or(Limits::default().ngram_diff),
            shingle_diff: limit("index.max_shingle_diff").unwrap_or(Limits::default().shingle_diff),
        };
        let options = options(settings)?;
        let key = format!("{limits:?}{options:?}");
        let shared = IN_USE.lock().get(&key).and_then(Weak::upgrade);
        if let Some(defined) = shared.filter(|defined| defined.files.iter().all(Stamp::is_current)) {
            return Ok(Self(defined));
        }
        let defined = Arc::new(Defined::new(&options, limits)?);
        let mut in_use = IN_USE.lock();
        if in_use.len() == in_use.capacity() {
            in_use.retain(|_, defined| defined.strong_count() > 0);
        }
        in_use.insert(key, Arc::downgrade(&defined));
        Ok(Self(defined))
    }

    pub fn get(&self, name: &str) -> Option<Arc<Analyzer>> {
        self.0.analyzer(name)
    }

    pub fn default_index(&self) -> Arc<Analyzer> {
        self.0.analyzers.get("default").unwrap_or(&STANDARD).clone()
    }

    pub fn default_search(&self) -> Arc<Analyzer> {
        self.0.analyzers.get("default_search").cloned().unwrap_or_else(|| self.default_index())
    }

    pub fn normalizer(&self, name: &str) -> Option<Arc<Analyzer>> {
        let built_in = || Arc::new(Analyzer::new(name, Tokenizer::KEYWORD, vec![Filter::lowercase()]));
        self.0.normalizers.get(name).cloned().or_else(|| (name == "lowercase").then(built_in))
    }

    /// As `get`, with the reason why there is none.
    pub fn named(&self, name: &str) -> Result<Arc<Analyzer>> {
        self.get(name).ok_or_else(|| {
            let missing = || Error::illegal_argument(format!("failed to find {}analyzer [{name}]", self.0.scope()));
            prebuilt::of_type(name, &mut Definition::bare("analyzer", name)).err().unwrap_or_else(missing)
        })
    }

    /// The chain that an `_analyze` request spells out, where each part is a name or a definition. Without a
    /// tokenizer it is a normalizer.
    pub fn custom(&self, tokenizer: Option<&Value>, filters: &[Value], char_filters: &[Value]) -> Result<Analyzer> {
        Parts { defined: &self.0, owner: None }.chain(tokenizer, filters, char_filters)
    }
}

type Options<'s> = [BTreeMap<&'s str, Map<String, Value>>; 5];

/// The options of each part by its name, for each of the categories.
fn options(settings: &IndexSettings) -> Result<Options<'_>> {
    let mut all = Options::default();
    for (key, value) in &settings.explicit {
        let Some(path) = key.strip_prefix(PREFIX) else { continue };
        let mut parts = path.splitn(3, '.');
        let (Some(category), Some(name), Some(option)) = (parts.next(), parts.next(), parts.next()) else {
            return Err(Error::illegal_argument(format!("the setting [{key}] must be an object of options")));
        };
        let Some(index) = CATEGORIES.iter().position(|known| *known == category) else {
            return Err(Error::illegal_argument(format!("unknown setting [{key}]")));
        };
        all[index].entry(name).or_default().insert(option.to_owned(), value.clone());
    }
    Ok(all)
}

impl Defined {
    fn new(options: &Options<'_>, limits: Limits) -> Result<Self> {
        let mut all = Self { limits: Some(limits), ..Self::default() };
        // An analyzer may lend itself to synonyms, so those that borrow none come first.
        let mut borrowers = Vec::new();
        for (category, parts) in CATEGORIES.into_iter().zip(options) {
            for (&name, options) in parts {
                let (mut definition, owned) = (Definition::new(category, name, options, limits), name.to_owned());
                match category {
                    "char_filter" => drop(all.char_filters.insert(owned, definition.build(chars::of_type)?)),
                    "tokenizer" => drop(all.tokenizers.insert(owned, definition.build(tokenizer::of_type)?)),
                    "filter" => drop(all.filters.insert(owned, definition.build(filter::of_type)?)),
                    "analyzer" if all.borrows(options) => {
                        borrowers.push((name, definition));
                        continue;
                    }
                    "analyzer" => all.define_analyzer(name, &mut definition)?,
                    _ => all.define_normalizer(name, &mut definition)?,
                }
                all.files.append(&mut definition.files);
            }
        }
        borrowers.iter_mut().try_for_each(|(name, definition)| all.define_analyzer(name, definition))?;
        Ok(all)
    }

    fn borrows(&self, analyzer: &Map<String, Value>) -> bool {
        let names = Definition::new("analyzer", "", analyzer, Limits::default()).list("filter").unwrap_or_default();
        let mut recipes = names.iter().filter_map(|name| self.filters.get(name));
        recipes.any(|recipe| matches!(recipe, Recipe::Synonyms(synonyms) if synonyms.analyzer.is_some()))
    }

    fn scope(&self) -> &'static str {
        if self.limits.is_some() { "" } else { "global " }
    }

    fn analyzer(&self, name: &str) -> Option<Arc<Analyzer>> {
        self.analyzers.get(name).cloned().or_else(|| {
            match name {
                "standard" => return Some(STANDARD.clone()),
                "default" => return Some(DEFAULT.clone()),
                _ => {}
            }
            let mut built_in = BUILT_IN.lock();
            if !built_in.contains_key(name) {
                let analyzer = prebuilt::of_type(name, &mut Definition::bare("analyzer", name)).ok()??;
                built_in.insert(name.to_owned(), Arc::new(analyzer));
            }
            built_in.get(name).cloned()
        })
    }

    fn define_analyzer(&mut self, name: &str, definition: &mut Definition) -> Result<()> {
        if name.starts_with('_') {
            return Err(Error::illegal_argument(format!("analyzer name must not start with '_'. got \"{name}\"")));
        }
        let analyzer = match definition.text("type") {
            Some(kind) if kind != "custom" => {
                prebuilt::of_type(&kind, definition)?.ok_or_else(|| definition.unsupported_type(&kind))?
            }
            kind => {
                let tokenizer = definition.text("tokenizer").ok_or_else(|| {
                    Error::illegal_argument(match kind {
                        Some(_) => format!("Custom Analyzer [{name}] must be configured with a tokenizer"),
                        None => format!("analyzer [{name}] must specify either an analyzer type, or a tokenizer"),
                    })
                })?;
                self.chain_of(name, Some(&tokenizer.into()), definition)?
            }
        };
        let position_gap = definition.parsed("position_increment_gap")?.unwrap_or(analyzer.position_gap);
        self.analyzers.insert(name.to_owned(), Arc::new(Analyzer { name: name.to_owned(), position_gap, ..analyzer }));
        definition.finish()
    }

    fn define_normalizer(&mut self, name: &str, definition: &mut Definition) -> Result<()> {
        if definition.text("tokenizer").is_some() {
            return Err(Error::illegal_argument(format!("Custom normalizer [{name}] cannot configure a tokenizer")));
        }
        let normalizer = match definition.text("type").as_deref() {
            None | Some("custom") => self.chain_of(name, None, definition)?,
            Some("lowercase") => Analyzer::new(name, Tokenizer::KEYWORD, vec![Filter::lowercase()]),
            Some(kind) => return Err(definition.unsupported_type(kind)),
        };
        self.normalizers.insert(name.to_owned(), Arc::new(normalizer));
        definition.finish()
    }

    fn chain_of(&self, name: &str, tokenizer: Option<&Value>, definition: &mut Definition) -> Result<Analyzer> {
        let mut names = |key| Vec::from_iter(definition.list(key).into_iter().flatten().map(Value::from));
        Parts { defined: self, owner: Some(name) }.chain(tokenizer, &names("filter"), &names("char_filter"))
    }
}

/// Finds the parts of one chain.
struct Parts<'a> {
    defined: &'a Defined,
    /// `None` for the chain of a request.
    owner: Option<&'a str>,
}

impl Parts<'_> {
    fn chain(&self, tokenizer: Option<&Value>, filters: &[Value], char_filters: &[Value]) -> Result<Analyzer> {
        check_count(filters.len().max(char_filters.len()))?;
        let name = self.owner.unwrap_or("_custom_");
        let mut analyzer = Analyzer::new(name, Tokenizer::KEYWORD, Vec::new());
        let mut tokenizer_name = "keyword".to_owned();
        if let Some(part) = tokenizer {
            (tokenizer_name, analyzer.tokenizer) =
                self.find("tokenizer", part, &self.defined.tokenizers, tokenizer::of_type)?;
        }
        analyzer.tokenizer_name = Some(tokenizer_name);
        let refuse = |what, part: &str| {
            Error::illegal_argument(format!("Custom normalizer [{name}] may not use {what} [{part}]"))
        };
        for part in char_filters {
            let (name, mut filter) = self.find("char_filter", part, &self.defined.char_filters, chars::of_type)?;
            if tokenizer.is_none() && !filter.normalizes {
                return Err(refuse("char filter", &name));
            }
            filter.name = name;
            analyzer.char_filters.push(filter);
        }
        for part in filters {
            let filter = self.filter(part, &analyzer, false)?;
            if tokenizer.is_none() && !filter.traits.normalizes {
                return Err(refuse("filter", &filter.name));
            }
            analyzer.filters.push(filter);
        }
        Ok(analyzer)
    }

    /// `before` is the chain so far.
    fn filter(&self, part: &Value, before: &Analyzer, is_in_branch: bool) -> Result<Filter> {
        let (name, recipe) = self.find("filter", part, &self.defined.filters, filter::of_type)?;
        let filter = match recipe {
            Recipe::Ready(filter) => filter,
            Recipe::Synonyms(synonyms) => match &synonyms.analyzer {
                Some(name) => {
                    let missing = || Error::illegal_argument(format!("failed to find the synonym_analyzer [{name}]"));
                    synonyms.compile(&*self.defined.analyzer(name).ok_or_else(missing)?)?
                }
                None => synonyms.compile(&for_synonyms(before)?)?,
            },
            Recipe::Multiplexer { .. } | Recipe::Condition { .. } if is_in_branch => {
                return Err(Error::unsupported(format_args!(
                    "the filter [{name}] inside a multiplexer or a condition"
                )));
            }
            Recipe::Multiplexer { branches, preserve_original } => {
                check_count(branches.iter().map(|names| names.split(',').count()).sum())?;
                let branches = branches.iter().map(|names| self.branch(names.split(','), before));
                sequence::multiplexer(branches.collect::<Result<_>>()?, preserve_original)
            }
            Recipe::Condition { filters, predicate } => {
                check_count(filters.len())?;
                predicate.applying(self.branch(filters.iter().map(String::as_str), before)?)
            }
        };
        Ok(Filter { name, ..filter })
    }

    fn branch<'n>(&self, names: impl Iterator<Item = &'n str>, before: &Analyzer) -> Result<Vec<Filter>> {
        let mut chain = before.clone();
        for name in names.map(str::trim).filter(|name| !name.is_empty()) {
            chain.filters.push(self.filter(&name.into(), &chain, true)?);
        }
        Ok(chain.filters.split_off(before.filters.len()))
    }

    fn find<T: Clone>(
        &self,
        category: &str,
        part: &Value,
        defined: &BTreeMap<String, T>,
        of_type: OfType<T>,
    ) -> Result<(String, T)> {
        let name = match part {
            Value::String(name) => name,
            Value::Object(options) => {
                let name = format!("__anonymous__{}", part["type"].as_str().unwrap_or_default());
                let built = Definition::new(category, &name, options, self.defined.limits.unwrap_or_default())
                    .build(of_type)?;
                return Ok((name, built));
            }
            _ => return Err(Error::illegal_argument(format!("expected a name or a definition, but got [{part}]"))),
        };
        let found = match defined.get(name) {
            Some(found) => Some(found.clone()),
            None => of_type(name, &mut Definition::bare(category, name))?,
        };
        found.map(|found| (name.clone(), found)).ok_or_else(|| {
            Error::illegal_argument(match self.owner {
                Some(owner) => format!("Custom Analyzer [{owner}] failed to find {category} under name [{name}]"),
                None => format!("failed to find {}{category} under [{name}]", self.defined.scope()),
            })
        })
    }
}

fn check_count(parts: usize) -> Result<()> {
    if parts > MAX_PARTS {
        return Err(Error::illegal_argument(format!("an analyzer may have at most {MAX_PARTS} filters")));
    }
    Ok(())
}

/// The chain that the words of synonym rules go through, which must give one token for each word.
fn for_synonyms(before: &Analyzer) -> Result<Analyzer> {
    let mut filters = Vec::new();
    for filter in &before.filters {
        match &filter.traits.in_synonyms {
            InSynonyms::Applies => filters.push(filter.clone()),
            InSynonyms::Skipped => {}
            InSynonyms::Becomes(other) => filters.push(Filter::clone(other)),
            InSynonyms::Refused => {
                let reason = format!("Token filter [{}] cannot be used to parse synonyms", filter.name);
                return Err(Error::illegal_argument(reason));
            }
        }
    }
    Ok(Analyzer { filters, ..before.clone() })
}
