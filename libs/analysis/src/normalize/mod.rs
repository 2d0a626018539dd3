//! Filters that spell the same word one way.

mod folding;
mod indic;

use std::sync::Arc;

use shoal_model::{Error, Result};

use crate::Token;
use crate::case::{Scratch, lower};
use crate::class::{category, is_digit};
use crate::filter::{Filter, InSynonyms};

pub(crate) fn named(kind: &str) -> Option<Filter> {
    let rewrite: fn(&str, &mut String) = match kind {
        "decimal_digit" => |term, out| out.extend(term.chars().map(ascii_digit)),
        "cjk_width" => cjk_width,
        "german_normalization" => german,
        "romanian_normalization" => |term, out| out.extend(term.chars().map(|c| swap(c, "ȘșȚț", "ŞşŢţ"))),
        "scandinavian_folding" => |term, out| scandinavian(term, out, true),
        "scandinavian_normalization" => |term, out| scandinavian(term, out, false),
        "serbian_normalization" => serbian,
        "arabic_normalization" => {
            |term, out| out.extend(term.chars().filter(|&c| !is_arabic_mark(c)).map(|c| swap(c, "آأإىة", "ااايه")))
        }
        "persian_normalization" => {
            |term, out| out.extend(term.chars().filter(|&c| c != '\u{654}').map(|c| swap(c, "یےکۀہ", "ييكهه")))
        }
        "sorani_normalization" => sorani,
        "indic_normalization" => indic::compose,
        "hindi_normalization" => return Some(Filter::rewriting(indic::hindi).sparing_keywords().normalizing()),
        "bengali_normalization" => return Some(Filter::rewriting(indic::bengali).sparing_keywords().normalizing()),
        _ => return None,
    };
    Some(Filter::rewriting(rewrite).normalizing())
}

/// The character of `to` at the place that `c` has in `from`, or else `c`.
pub(crate) fn swap(c: char, from: &str, to: &str) -> char {
    from.chars().zip(to.chars()).find(|(known, _)| *known == c).map_or(c, |(_, new)| new)
}

pub(crate) fn lowercase(language: Option<&str>) -> Result<Filter> {
    let rewrite: fn(&str, &mut String) = match language.map(str::to_ascii_lowercase).as_deref() {
        None => return Ok(Filter::lowercase()),
        Some("greek") => |term, out| out.extend(term.chars().map(|c| swap(lower(c), "ςάέήίϊΐύϋΰόώ", "σαεηιιιυυυοω"))),
        Some("irish") => irish_lowercase,
        Some("turkish") => turkish_lowercase,
        Some(other) => return Err(Error::illegal_argument(format!("language [{other}] not support for lower case"))),
    };
    Ok(Filter::rewriting(rewrite).normalizing())
}

/// `nAthair` is `n-athair`.
fn irish_lowercase(term: &str, out: &mut String) {
    out.extend(term.chars().map(lower));
    if term.strip_prefix(['n', 't']).is_some_and(|rest| rest.starts_with(|c| "AEIOUÁÉÍÓÚ".contains(c))) {
        out.insert(1, '-');
    }
}

fn turkish_lowercase(term: &str, out: &mut String) {
    let mut chars = term.chars().peekable();
    while let Some(c) = chars.next() {
        out.push(if c == 'I' && chars.next_if_eq(&'\u{307}').is_none() { 'ı' } else { lower(c) });
    }
}

pub(crate) fn ascii_folding(preserves_original: bool) -> Filter {
    let filter = Filter::each(move |token, sink| {
        if token.term.is_ascii() {
            return sink(token);
        }
        let mut scratch = Scratch::default();
        let term = scratch.cleared();
        for c in token.term.chars() {
            match folding::TO_ASCII.binary_search_by_key(&c, |(known, _)| *known) {
                Ok(place) => *term += folding::TO_ASCII[place].1,
                Err(_) => term.push(c),
            }
        }
        sink(Token { term, ..token })?;
        if preserves_original && term != token.term { sink(token) } else { Ok(()) }
    });
    let in_synonyms =
        if preserves_original { InSynonyms::Becomes(Arc::new(ascii_folding(false))) } else { InSynonyms::Applies };
    filter.normalizing().in_synonyms(in_synonyms)
}

/// Unicode has each script's digits in order, in runs of whole tens.
fn ascii_digit(c: char) -> char {
    if c.is_ascii() || !is_digit(c) {
        return c;
    }
    char::from(b'0' + ((' '..c).rev().take_while(|&before| is_digit(before)).count() % 10) as u8)
}

fn cjk_width(term: &str, out: &mut String) {
    const KANA: &str = "・ヲァィゥェォャュョッーアイウエオカキクケコサシスセソタチツテトナニヌネノハヒフヘホマミムメモヤユヨラリルレロワン\u{3099}\u{309A}";
    for c in term.chars() {
        let voiced = |last| match c {
            'ﾞ' => swap(
                last,
                "ウカキクケコサシスセソタチツテトハヒフヘホワヰヱヲヽ",
                "ヴガギグゲゴザジズゼゾダヂヅデドバビブベボヷヸヹヺヾ",
            ),
            'ﾟ' => swap(last, "ハヒフヘホ", "パピプペポ"),
            _ => last,
        };
        if let Some(joined) =
            out.chars().next_back().and_then(|last| Some(voiced(last)).filter(|&joined| joined != last))
        {
            out.pop();
            out.push(joined);
            continue;
        }
        out.push(match c {
            '！'..='～' => char::from((u32::from(c) - 0xFEE0) as u8),
            '･'..='ﾟ' => KANA.chars().nth(c as usize - '･' as usize).unwrap_or(c),
            _ => c,
        });
    }
}

/// Umlauts, and the `e` that stands for one, are dropped.
fn german(term: &str, out: &mut String) {
    let (mut follows_vowel, mut may_take_e) = (false, false);
    for c in term.chars() {
        match c {
            'ß' => *out += "ss",
            'e' if may_take_e => {}
            _ => out.push(swap(c, "äöü", "aou")),
        }
        may_take_e = matches!(c, 'a' | 'o') || (c == 'u' && !follows_vowel);
        follows_vowel = "aeiouqyäöü".contains(c);
    }
}

fn scandinavian(term: &str, out: &mut String, folds: bool) {
    let mut chars = term.chars().peekable();
    while let Some(c) = chars.next() {
        let mut second = |among: &str| chars.next_if(|next| among.contains(*next)).is_some();
        let letter = match c {
            'a' | 'A' if second("aAoO") => swap(c, "aA", "åÅ"),
            'a' | 'A' if second("eE") => swap(c, "aA", "æÆ"),
            'o' | 'O' if second("eEoO") => swap(c, "oO", "øØ"),
            _ => swap(c, "äÄöÖ", "æÆøØ"),
        };
        out.push(if folds { swap(letter, "åÅæÆøØ", "aAaAoO") } else { letter });
    }
}

/// To Latin letters without marks.
fn serbian(term: &str, out: &mut String) {
    for c in term.chars() {
        match c {
            'ђ' | 'đ' => *out += "dj",
            'љ' => *out += "lj",
            'њ' => *out += "nj",
            'џ' => *out += "dz",
            _ => out.push(swap(c, "абвгдежзијклмнопрстћуфхцчшžčćš", "abvgdezzijklmnoprstcufhccszccs")),
        }
    }
}

/// The stretching line, and the marks of short vowels.
fn is_arabic_mark(c: char) -> bool {
    matches!(c, '\u{640}' | '\u{64B}'..='\u{652}')
}

fn sorani(term: &str, out: &mut String) {
    for (at, c) in term.char_indices() {
        match c {
            '\u{200C}' if out.ends_with('ه') => {
                out.pop();
                out.push('ە');
            }
            'ه' if at + c.len_utf8() == term.len() => out.push('ە'),
            'ر' if out.is_empty() => out.push('ڕ'),
            _ if is_arabic_mark(c) || category(c) == "Cf" => {}
            _ => out.push(swap(c, "يىكةھڒ", "ییکەهڕ")),
        }
    }
}
