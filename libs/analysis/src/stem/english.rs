//! English.

use super::word::Word;

/// For each character, whether it is a consonant. `y` is one at the start and after a vowel.
fn consonants(stem: &str) -> impl Iterator<Item = bool> {
    stem.chars().scan(false, |was, c| {
        *was = !matches!(c, 'a' | 'e' | 'i' | 'o' | 'u') && (c != 'y' || !*was);
        Some(*was)
    })
}

/// How many times a consonant follows a vowel.
fn measure(stem: &str) -> usize {
    consonants(stem).fold((0, true), |(count, was), is| (count + usize::from(is && !was), is)).0
}

fn has_vowel(stem: &str) -> bool {
    consonants(stem).any(|is| !is)
}

/// As `hop` does, and `snow` does not.
fn ends_short(stem: &str) -> bool {
    consonants(stem).fold([false, true, false], |[_, b, c], is| [b, c, is]) == [true, false, true]
        && !stem.ends_with(['w', 'x', 'y'])
}

/// Takes off `-ed` or `-ing`, and spells the rest as it is without them.
fn verb_ending(word: &mut Word<'_>) {
    if word.text.ends_with("eed") {
        word.apply("eed>ee", |stem| measure(stem) > 0);
    } else if word.text.ends_with(['d', 'g'])
        && word.apply("ed ing", has_vowel)
        && !word.apply("at>ate bl>ble iz>ize", |_| true)
    {
        if word.at(1) == word.at(2) && consonants(word.text).last() == Some(true) {
            word.cut(usize::from(!word.is(1, "lsz")));
        } else if measure(word.text) == 1 && ends_short(word.text) {
            word.text.push('e');
        }
    }
}

#[rustfmt::skip]
const DOUBLE_SUFFIXES: &[(&str, &str)] = &[
    ("ational", "ate"), ("tional", "tion"), ("enci", "ence"), ("anci", "ance"), ("izer", "ize"), ("bli", "ble"),
    ("alli", "al"), ("entli", "ent"), ("eli", "e"), ("ousli", "ous"), ("ization", "ize"), ("ation", "ate"),
    ("ator", "ate"), ("alism", "al"), ("iveness", "ive"), ("fulness", "ful"), ("ousness", "ous"), ("aliti", "al"),
    ("iviti", "ive"), ("biliti", "ble"), ("logi", "log"),
];
const DERIVATIONS: &[(&str, &str)] =
    &[("icate", "ic"), ("ative", ""), ("alize", "al"), ("iciti", "ic"), ("ical", "ic"), ("ful", ""), ("ness", "")];
const LAST_SUFFIXES: [&str; 19] = [
    "al", "ance", "ence", "er", "ic", "able", "ible", "ant", "ement", "ment", "ent", "ion", "ou", "ism", "ate", "iti",
    "ous", "ive", "ize",
];

/// Porter (1980), with the changes of its author's own implementation.
pub(super) fn porter(word: &mut Word<'_>) {
    if word.len() < 3 {
        return;
    }
    if word.text.ends_with('s') {
        word.apply("sses>ss ies>i ss>ss s", |_| true);
    }
    verb_ending(word);
    let text = &mut *word.text;
    if text.strip_suffix('y').is_some_and(has_vowel) {
        text.replace_range(text.len() - 1.., "i");
    }
    for rules in [DOUBLE_SUFFIXES, DERIVATIONS] {
        let found = rules.iter().find_map(|(ending, new)| Some((text.strip_suffix(ending)?, new)));
        if let Some((stem, new)) = found.filter(|(stem, _)| measure(stem) > 0) {
            text.replace_range(stem.len().., new);
        }
    }
    let stem = LAST_SUFFIXES
        .iter()
        .find_map(|ending| text.strip_suffix(ending).filter(|stem| *ending != "ion" || stem.ends_with(['s', 't'])));
    if let Some(stem) = stem.filter(|stem| measure(stem) > 1) {
        text.truncate(stem.len());
    }
    if text.strip_suffix('e').is_some_and(|stem| measure(stem) > usize::from(ends_short(stem))) {
        text.pop();
    }
    if text.ends_with("ll") && measure(text) > 1 {
        text.pop();
    }
}

/// The S-stemmer of Harman (1991).
pub(super) fn minimal(word: &mut Word<'_>) {
    if word.len() < 3 || word.at(1) != 's' || word.is(2, "us") {
        return;
    }
    if word.len() > 3 && word.ends("ies") && !word.is(4, "ae") {
        word.strip(0, "ies>y");
    } else if !word.ends("ies aes oes ees") {
        word.cut(1);
    }
}

pub(super) fn plural(word: &mut Word<'_>) {
    const KEEP_THEIR_E: &str =
        "shoes canoes oboes cliches quiches mustaches avalanches headaches heartaches toothaches niches caches";
    if word.len() < 3 || word.at(1) != 's' || word.is(2, "us") {
        return;
    }
    if word.ends(KEEP_THEIR_E) || !word.first_of(&[(4, "ies>y xes>x sses>ss shes>sh ches>ch"), (3, "oes>o")]) {
        word.cut(1);
    }
}

/// Plurals, past tenses and present participles, by rule alone. Krovetz's stemmer also asks a dictionary.
pub(super) fn inflections(word: &mut Word<'_>) {
    if word.len() > 3
        && word.text.bytes().all(|byte| byte.is_ascii_lowercase())
        && !word.ends("is ous news ics eed thing")
    {
        plural(word);
        if word.len() > 4 && !word.over(4, "ied>y") {
            verb_ending(word);
        }
    }
}
