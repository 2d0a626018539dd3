//! How alike two words are, from 0 to 1.

/// The first is the default, which goes by the edits that found the word.
pub(crate) const MEASURES: [(&str, Option<Measure>); 5] = [
    ("internal", None),
    ("damerau_levenshtein", Some(|a, b| by_edits(strsim::osa_distance(a, b), a, b))),
    ("levenshtein", Some(|a, b| 1.0 - strsim::levenshtein(a, b) as f32 / length(a).max(length(b)))),
    ("jaro_winkler", Some(jaro_winkler)),
    ("ngram", Some(bigrams)),
];

pub(crate) type Measure = fn(&str, &str) -> f32;

fn length(word: &str) -> f32 {
    word.chars().count() as f32
}

pub(crate) fn by_edits(edits: usize, a: &str, b: &str) -> f32 {
    1.0 - edits as f32 / length(a).min(length(b))
}

/// Lucene counts the whole common prefix, not only four characters of it.
fn jaro_winkler(a: &str, b: &str) -> f32 {
    let jaro = strsim::jaro(a, b) as f32;
    let prefix = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count() as f32;
    if jaro < 0.7 { jaro } else { jaro + (1.0 / length(a).max(length(b))).min(0.1) * prefix * (1.0 - jaro) }
}

/// Kondrak (2005): an edit distance over pairs of characters, where the first character is a pair by itself.
fn bigrams(a: &str, b: &str) -> f32 {
    let pairs = |word: &str| Vec::from_iter([None].into_iter().chain(word.chars().map(Some)).zip(word.chars()));
    let (a, b) = (pairs(a), pairs(b));
    let longest = a.len().max(b.len()) as f32;
    if a.len() < 2 || b.len() < 2 {
        return a.iter().zip(&b).filter(|(a, b)| a.1 == b.1).count() as f32 / longest;
    }
    let mut row: Vec<f32> = (0..=a.len()).map(|count| count as f32).collect();
    for (done, theirs) in b.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], done as f32 + 1.0);
        for (at, ours) in a.iter().enumerate() {
            let differences = f32::from(u8::from(ours.0 != theirs.0) + u8::from(ours.1 != theirs.1));
            let cost = if ours.0.or(theirs.0).is_none() { differences } else { differences / 2.0 };
            let best = (row[at] + 1.0).min(row[at + 1] + 1.0).min(diagonal + cost);
            diagonal = std::mem::replace(&mut row[at + 1], best);
        }
    }
    1.0 - row[a.len()] / longest
}
