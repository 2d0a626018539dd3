//! The tokenizers by their types.

use shoal_model::Result;

use super::chinese::{self, Mode};
use super::{Splitter, Tokenizer, classic, cutting, url};
use crate::definition::Definition;
use shoal_jregex::Pattern;

pub(crate) fn of_type(kind: &str, definition: &mut Definition) -> Result<Option<Tokenizer>> {
    Ok(Some(match kind {
        "standard" => Tokenizer::Plain(Splitter::Standard { max_length: definition.max_token_length()? }),
        "whitespace" => Tokenizer::Plain(Splitter::Whitespace { max_length: definition.max_token_length()? }),
        "letter" => Tokenizer::Plain(Splitter::Letter),
        "lowercase" => Tokenizer::Plain(Splitter::Lowercase),
        "keyword" => {
            definition.without_effect(&["buffer_size"]);
            Tokenizer::KEYWORD
        }
        "classic" => classic::tokenizer(definition.max_token_length()?),
        "uax_url_email" => url::tokenizer(definition.max_token_length()?),
        "ngram" | "nGram" => cutting::ngrams(definition, false)?,
        "edge_ngram" | "edgeNGram" => cutting::ngrams(definition, true)?,
        "char_group" => cutting::char_group(definition)?,
        "path_hierarchy" | "PathHierarchy" => cutting::path_hierarchy(definition)?,
        "pattern" => {
            let pattern = definition.pattern(Some(r"\W+"))?;
            match usize::try_from(definition.parsed::<i32>("group")?.unwrap_or(-1)) {
                Ok(group) if group >= pattern.groups() => {
                    return Err(definition.fault(format_args!("has no group [{group}] in its pattern")));
                }
                Ok(group) => cutting::matches(pattern, group),
                Err(_) => cutting::between(pattern, true),
            }
        }
        "simple_pattern" => cutting::matches(Pattern::lucene(&definition.text("pattern").unwrap_or_default())?, 0),
        "simple_pattern_split" => {
            cutting::between(Pattern::lucene(&definition.text("pattern").unwrap_or_default())?, false)
        }
        "jieba" => {
            let mode = definition.choice("mode", &[("precise", Mode::Precise), ("full", Mode::Full)])?;
            chinese::tokenizer(definition, mode)?
        }
        "ik_smart" | "smartcn" | "smartcn_tokenizer" => chinese::tokenizer(definition, Mode::Precise)?,
        "ik_max_word" => chinese::tokenizer(definition, Mode::Full)?,
        "thai" => cutting::thai(),
        _ => return Ok(None),
    }))
}
