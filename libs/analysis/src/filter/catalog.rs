//! The token filters by their types.

use std::sync::Arc;

use shoal_jregex::Pattern;
use shoal_model::{Error, Result};

use super::InSynonyms::{Refused, Skipped};
use super::scripted::Predicate;
use super::synonym::Synonyms;
use super::{Filter, Recipe, cjk, delimiter, grams, graph, min_hash, sequence, shingle, single};
use crate::case::Case;
use crate::definition::{Definition, INT_MAX};
use crate::word_set::WordSet;
use crate::{Token, normalize, stem, stop_words, utf16_len};

pub(crate) fn of_type(kind: &str, definition: &mut Definition) -> Result<Option<Recipe>> {
    Ok(match kind {
        "synonym" | "synonym_graph" if !definition.is_bare => {
            Some(Recipe::Synonyms(Arc::new(Synonyms::of(definition, kind == "synonym_graph")?)))
        }
        "multiplexer" => Some(Recipe::Multiplexer {
            branches: definition.list("filters").unwrap_or_default(),
            preserve_original: definition.flag("preserve_original", true)?,
        }),
        "delimited_payload_filter" => {
            let reason = "[delimited_payload_filter] is not supported for new indices, use [delimited_payload] instead";
            return Err(Error::illegal_argument(reason));
        }
        "condition" => {
            let filters = definition.list("filter").filter(|filters| !filters.is_empty());
            let filters = filters.ok_or_else(|| definition.missing("filter"))?;
            Some(Recipe::Condition { filters, predicate: Predicate::of(definition)? })
        }
        "hunspell" | "hyphenation_decompounder" => {
            return Err(Error::unsupported(format_args!("the [{kind}] filter")));
        }
        _ => ready(kind, definition)?.map(Recipe::Ready),
    })
}

fn ready(kind: &str, definition: &mut Definition) -> Result<Option<Filter>> {
    Ok(Some(match kind {
        "lowercase" => normalize::lowercase(definition.text("language").as_deref())?,
        "uppercase" => Filter::case(Case::Upper),
        "asciifolding" => normalize::ascii_folding(definition.flag("preserve_original", false)?),
        "trim" => Filter::cutting(|term| term.trim_matches(crate::class::is_space)).normalizing(),
        "reverse" => Filter::rewriting(|term, out| out.extend(term.chars().rev())),
        "apostrophe" => single::apostrophe(),
        "classic" => single::classic(),
        "truncate" => single::truncate(definition)?,
        "elision" => {
            let articles = definition.words("articles", false)?;
            let reason = "elision filter requires [articles] or [articles_path] setting";
            let french = definition.is_bare.then(|| WordSet::new(single::FRENCH_ARTICLES.split(' '), true));
            single::elision(articles.or(french).ok_or_else(|| Error::illegal_argument(reason))?)
        }
        "pattern_replace" => single::pattern_replace(definition)?,
        "pattern_capture" => single::pattern_capture(definition)?,
        "delimited_payload" => single::delimited_payload(definition)?,
        "delimited_term_freq" => single::delimited_frequency(definition.character("delimiter", '|')?),

        "stop" => {
            let ignore_case = definition.flag("ignore_case", false)?;
            let words = definition.words("stopwords", ignore_case)?;
            let words = words.unwrap_or_else(|| WordSet::new(stop_words::ENGLISH, ignore_case));
            if definition.flag("remove_trailing", true)? { single::stop(words) } else { sequence::stop_but_last(words) }
        }
        "length" => {
            let min = definition.number("min", 0, 0..=INT_MAX)?;
            let lengths = min..=definition.number("max", INT_MAX, min..=INT_MAX)?;
            Filter::keeping(move |token| lengths.contains(&utf16_len(token.term)))
        }
        "keep" => {
            let words = definition.words("keep_words", false)?.ok_or_else(|| definition.missing("keep_words"))?;
            Filter::keeping(move |token| words.contains(token.term))
        }
        "keep_types" => {
            let types = WordSet::new(definition.list("types").ok_or_else(|| definition.missing("types"))?, false);
            let includes = definition.choice("mode", &[("include", true), ("exclude", false)])?;
            Filter::keeping(move |token| types.contains(token.kind.name()) == includes)
        }
        "predicate_token_filter" => Predicate::of(definition)?.keeping(),
        "limit" => {
            definition.without_effect(&["consume_all_tokens"]);
            sequence::limit(definition.number("max_token_count", 1, 1..=INT_MAX)?)
        }
        "unique" => sequence::unique(definition.flag("only_on_same_position", false)?),
        "remove_duplicates" => sequence::unique(true),

        "keyword_marker" => {
            let ignore_case = definition.flag("ignore_case", false)?;
            match (definition.words("keywords", ignore_case)?, definition.text("keywords_pattern")) {
                (Some(words), None) => single::keyword_marker(move |term| Ok(words.contains(term))),
                (None, Some(pattern)) => {
                    let pattern = Pattern::java(&format!(r"\A(?:{pattern})\z"), "")?;
                    single::keyword_marker(move |term| pattern.is_match(term))
                }
                _ => return Err(definition.fault("requires one of [keywords], [keywords_path] and [keywords_pattern]")),
            }
        }
        "keyword_repeat" => Filter::each(|token, sink| {
            [true, false].into_iter().try_for_each(|is_keyword| sink(Token { is_keyword, ..token }))
        })
        .about_keywords()
        .in_synonyms(Refused),
        "stemmer_override" => single::stemmer_override(definition)?,
        "stemmer" => stem::named(&language(definition, "porter"))?,
        "snowball" => stem::snowball_named(&language(definition, "English"))?,
        "porter_stem" => stem::named("porter")?,
        "kstem" => stem::named("light_english")?,
        "arabic_stem" | "brazilian_stem" | "czech_stem" | "dutch_stem" | "french_stem" | "persian_stem"
        | "russian_stem" => stem::named(kind.trim_end_matches("_stem"))?,
        "german_stem" => stem::caumanns(),

        "ngram" | "nGram" => {
            definition.without_effect(&["token_chars"]);
            let (min, max) = definition.gram_sizes(2, Some("NGram Tokenizer"))?;
            grams::ngrams(min, max, definition.flag("preserve_original", false)?).in_synonyms(Refused)
        }
        "edge_ngram" | "edgeNGram" => {
            definition.without_effect(&["token_chars"]);
            let (min, max) = definition.gram_sizes(if definition.is_bare { 1 } else { 2 }, None)?;
            let from_back = definition.choice("side", &[("front", false), ("back", true)])?;
            let build = if from_back { grams::back_ngrams } else { grams::edge_ngrams };
            build(min, max, definition.flag("preserve_original", false)?).in_synonyms(Refused)
        }
        "dictionary_decompounder" => grams::decompounder(definition)?.in_synonyms(Skipped),
        "shingle" => shingle::of(definition)?.in_synonyms(Refused),
        "common_grams" => sequence::common_grams(definition)?.in_synonyms(Refused),
        "cjk_bigram" => cjk::bigrams_of(definition)?,
        "word_delimiter" | "word_delimiter_graph" => {
            delimiter::of(definition, kind == "word_delimiter_graph")?.in_synonyms(Refused)
        }
        "flatten_graph" => Filter::whole(|input, out, _| graph::flatten(input, out)),
        "concatenate_graph" => graph::concatenate(definition)?,
        "fingerprint" => sequence::fingerprint(definition)?.in_synonyms(Refused),
        "min_hash" => min_hash::of(definition)?,
        _ => return Ok(normalize::named(kind)),
    }))
}

fn language(definition: &mut Definition, default: &str) -> String {
    let (language, name) = (definition.text("language"), definition.text("name"));
    language.or(name).unwrap_or_else(|| default.to_owned())
}
