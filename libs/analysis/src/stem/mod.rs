//! Stemmers: Snowball's, and the lighter published algorithms that OpenSearch also has.

mod asian;
mod english;
mod northern;
mod romance;
mod slavic;
mod word;

use frostem::Stemmer;
use shoal_model::{Error, Result};

use self::word::Word;
use crate::filter::Filter;

/// No language has longer words, and some algorithms take quadratic time.
const MAX_WORD_BYTES: usize = 1024;

/// By the `language` of a `stemmer` filter.
pub(crate) fn named(language: &str) -> Result<Filter> {
    let stem: fn(&mut Word<'_>) = match &*language.to_ascii_lowercase().replace('_', "") {
        "english" | "porter" => english::porter,
        "lightenglish" | "kstem" => english::inflections,
        "minimalenglish" => english::minimal,
        "pluralenglish" => english::plural,
        "possessiveenglish" => return Ok(possessive()),
        "porter2" => return snowball_named("english"),
        "lightgerman" => northern::light_german,
        "minimalgerman" => northern::minimal_german,
        "lightswedish" => northern::light_swedish,
        "lightnorwegian" => northern::light_bokmal,
        "minimalnorwegian" => |word| northern::minimal_norwegian(word, "ene er en et"),
        "lightnynorsk" => northern::light_nynorsk,
        "minimalnynorsk" => |word| northern::minimal_norwegian(word, "ene ane er en et ar"),
        "lightfinnish" | "lightfinish" => northern::light_finnish,
        "lighthungarian" => northern::light_hungarian,
        "lightfrench" => romance::light_french,
        "minimalfrench" => romance::minimal_french,
        "lightspanish" => romance::light_spanish,
        "lightitalian" => romance::light_italian,
        "lightportuguese" => romance::light_portuguese,
        "minimalportuguese" => romance::minimal_portuguese,
        "brazilian" => romance::brazilian,
        "galician" => romance::galician,
        "minimalgalician" => romance::minimal_galician,
        "portugueserslp" => return Err(Error::unsupported("the [portuguese_rslp] stemmer")),
        "lightrussian" => slavic::light_russian,
        "bulgarian" => slavic::bulgarian,
        "czech" => slavic::czech,
        "latvian" => slavic::latvian,
        "arabic" => asian::arabic,
        "persian" => asian::persian,
        "sorani" => asian::sorani,
        "hindi" => asian::hindi,
        "bengali" => asian::bengali,
        _ => return snowball_named(language),
    };
    Ok(own(stem))
}

/// The stemmer of the `german_stem` filter.
pub(crate) fn caumanns() -> Filter {
    own(northern::caumanns)
}

fn own(stem: fn(&mut Word<'_>)) -> Filter {
    Filter::rewriting(move |term, text| {
        text.push_str(term);
        if term.len() <= MAX_WORD_BYTES {
            stem(&mut Word { text });
        }
    })
    .sparing_keywords()
}

pub(crate) fn snowball_named(language: &str) -> Result<Filter> {
    let name = language.to_ascii_lowercase();
    // Snowball has since made the Kraaij-Pohlmann stemmer its default for Dutch.
    let algorithm = match &*name {
        "dutch" => "dutch_porter",
        "german2" => "german",
        other => other,
    };
    let unknown = |_| Error::illegal_argument(format!("Invalid stemmer class specified: {language}"));
    let stemmer = Stemmer::try_from_name(algorithm).map_err(unknown)?;
    // Lucene leaves Greek words of up to three letters alone, of which Snowball would leave one.
    let lengths = if name == "greek" { 7 } else { 0 }..=MAX_WORD_BYTES;
    let stem = move |term: &str, out: &mut String| {
        *out += &if lengths.contains(&term.len()) { stemmer.stem(term) } else { term.into() }
    };
    Ok(Filter::rewriting(stem).sparing_keywords())
}

pub(crate) fn possessive() -> Filter {
    Filter::cutting(|term| {
        term.strip_suffix(['s', 'S']).and_then(|rest| rest.strip_suffix(['\'', '’', '＇'])).unwrap_or(term)
    })
}
