//! The built-in analyzers by their types.

use shoal_model::{Error, Result};

use crate::chars::CharFilter;
use crate::definition::Definition;
use crate::filter::{Filter, cjk, sequence, single};
use crate::tokenizer::{self, DEFAULT_MAX_TOKEN_LENGTH, Splitter, Tokenizer};
use crate::word_set::WordSet;
use crate::{Analyzer, normalize, stem, stop_words};

const ITALIAN_ARTICLES: &str = "c l all dall dell nell sull coll pell gl agl dagl degl negl sugl un m t s v d";

pub(crate) fn of_type(kind: &str, definition: &mut Definition) -> Result<Option<Analyzer>> {
    let plain = Tokenizer::Plain;
    let (tokenizer, filters) = match kind {
        "standard" | "default" => {
            let splitter = Splitter::Standard { max_length: definition.max_token_length()? };
            (plain(splitter), vec![Some(Filter::lowercase()), stop(definition, "none")?])
        }
        "simple" => (plain(Splitter::Lowercase), Vec::new()),
        "stop" => (plain(Splitter::Lowercase), vec![stop(definition, "english")?]),
        "whitespace" => (plain(Splitter::Whitespace { max_length: DEFAULT_MAX_TOKEN_LENGTH }), Vec::new()),
        "keyword" => (Tokenizer::KEYWORD, Vec::new()),
        "chinese" => (Tokenizer::STANDARD, vec![Some(Filter::lowercase()), stop(definition, "english")?]),
        "classic" | "pattern" | "thai" | "jieba" | "ik_smart" | "ik_max_word" | "smartcn" => {
            let Some(tokenizer) = tokenizer::of_type(kind, definition)? else { return Ok(None) };
            let lowercase = Some(Filter::lowercase());
            let filters = match kind {
                "classic" => vec![Some(single::classic()), lowercase, stop(definition, "english")?],
                "thai" => vec![lowercase, normalize::named("decimal_digit"), stop(definition, kind)?],
                "pattern" if !definition.flag("lowercase", true)? => vec![stop(definition, "none")?],
                "pattern" => vec![lowercase, stop(definition, "none")?],
                _ => vec![normalize::named("cjk_width"), lowercase, stop(definition, "none")?],
            };
            (tokenizer, filters)
        }
        "fingerprint" => {
            let first = [Filter::lowercase(), normalize::ascii_folding(false)].map(Some);
            let last = [stop(definition, "none")?, Some(sequence::fingerprint(definition)?)];
            (Tokenizer::STANDARD, [first, last].concat())
        }
        "cjk" => {
            let (bigrams, stop) = (cjk::bigrams_of(definition)?, stop(definition, "cjk")?);
            (Tokenizer::STANDARD, vec![normalize::named("cjk_width"), Some(Filter::lowercase()), Some(bigrams), stop])
        }
        "snowball" => (Tokenizer::STANDARD, snowball(definition)?),
        "standard_html_strip" => {
            return Err(Error::illegal_argument(
                "[standard_html_strip] analyzer is not supported for new indices, use a custom analyzer using \
                 [standard] tokenizer and [html_strip] char_filter, plus [lowercase] filter",
            ));
        }
        _ if kind != "none" && stop_words::of(kind).is_some() => (Tokenizer::STANDARD, language(kind, definition)?),
        _ => return Ok(None),
    };
    let mut analyzer = Analyzer::new(kind, tokenizer, filters.into_iter().flatten().collect());
    if kind == "persian" {
        let parts_words = CharFilter::mapping(vec![("\u{200C}".into(), " ".into())])?;
        analyzer.char_filters.push(parts_words);
    }
    Ok(Some(analyzer))
}

/// `None` if there are no stop words.
fn stop(definition: &mut Definition, default: &str) -> Result<Option<Filter>> {
    let words = definition.words("stopwords", false)?;
    let words = words.unwrap_or_else(|| WordSet::new(stop_words::of(default).unwrap_or_default(), false));
    Ok((!words.is_empty()).then(|| single::stop(words)))
}

fn snowball(definition: &mut Definition) -> Result<Vec<Option<Filter>>> {
    let name = definition.text("language").or_else(|| definition.text("name")).unwrap_or_else(|| "English".into());
    let language = name.to_ascii_lowercase();
    let default_stop_words = match &*language {
        "english" | "dutch" | "german" | "french" => &language,
        "german2" => "german",
        _ => "none",
    };
    Ok(vec![
        matches!(&*language, "english" | "porter").then(stem::possessive),
        Some(normalize::lowercase((language == "turkish").then_some("turkish"))?),
        stop(definition, default_stop_words)?,
        Some(stem::snowball_named(&name)?),
    ])
}

fn language(name: &str, definition: &mut Definition) -> Result<Vec<Option<Filter>>> {
    let (stop, lower) = (stop(definition, name)?, Some(Filter::lowercase()));
    let keep = definition
        .words("stem_exclusion", false)?
        .map(|words| single::keyword_marker(move |term| Ok(words.contains(term))));
    let elision = |articles: &str| Some(single::elision(WordSet::new(articles.split(' '), true)));
    let own_lower = || normalize::lowercase(Some(name)).map(Some);
    let (digits, spelling) = (normalize::named("decimal_digit"), normalize::named(&format!("{name}_normalization")));
    let mut filters = match name {
        "english" => vec![Some(stem::possessive()), lower, stop, keep],
        "french" => vec![elision(single::FRENCH_ARTICLES), lower, stop, keep],
        "italian" => vec![elision(ITALIAN_ARTICLES), lower, stop, keep],
        "catalan" => vec![elision("d l m n s t"), lower, stop, keep],
        "irish" => {
            let mutations = single::stop(WordSet::new(["h", "n", "t"], true));
            vec![Some(mutations), elision("d m b"), own_lower()?, stop, keep]
        }
        "dutch" => {
            let stems = [("fiets", "fiets"), ("bromfiets", "bromfiets"), ("ei", "eier"), ("kind", "kinder")];
            vec![
                lower,
                stop,
                keep,
                Some(single::overriding(stems.into_iter().map(|(word, stem)| (word.into(), stem.into())).collect())),
            ]
        }
        "turkish" => vec![Some(single::apostrophe()), own_lower()?, stop, keep],
        "greek" => vec![own_lower()?, stop, keep],
        "arabic" => vec![lower, digits, stop, spelling, keep],
        "persian" => vec![lower, digits, normalize::named("arabic_normalization"), spelling, stop, keep],
        "sorani" => vec![spelling, lower, digits, stop, keep],
        "hindi" | "bengali" => vec![lower, digits, keep, normalize::named("indic_normalization"), spelling, stop],
        _ => vec![lower, stop, keep, spelling],
    };
    let is_light = matches!(name, "french" | "german" | "italian" | "portuguese" | "spanish");
    filters.push(Some(stem::named(&if is_light { format!("light_{name}") } else { name.to_owned() })?));
    Ok(filters)
}
