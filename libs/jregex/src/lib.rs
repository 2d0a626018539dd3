//! Regular expressions, written as Java, Lucene or Oniguruma has them.

mod dialects;
mod replacement;

use std::fmt::Display;
use std::sync::OnceLock;

pub use fancy_regex::Captures;
use fancy_regex::{Regex, RegexBuilder, RegexInput};
use shoal_model::{Error, Result};

use self::dialects::{from_java, from_lucene, from_oniguruma, literal};
pub use self::replacement::Replacement;

const MAX_LENGTH: usize = 10_000;
/// A step of backtracking may read all of the text, so a longer text gets fewer. The length from which each limit holds.
const BACKTRACK_LIMITS: [(usize, usize); 4] =
    [(16 << 10, 128_000), (128 << 10, 16_000), (1 << 20, 2_000), (8 << 20, 250)];

type Options = fn(&mut RegexBuilder) -> &mut RegexBuilder;

pub struct Pattern {
    regex: Regex,
    source: String,
    options: Options,
    /// The same with each of [`BACKTRACK_LIMITS`], once a text has called for it.
    limited: [OnceLock<Result<Box<Regex>>>; BACKTRACK_LIMITS.len()],
}

impl Pattern {
    /// `flags` are the names of Java's, joined by `|`.
    pub fn java(pattern: &str, flags: &str) -> Result<Self> {
        let (mut inline, mut is_literal, mut is_unicode) = (String::new(), false, pattern.starts_with("(?U)"));
        for flag in flags.split('|').map(str::trim).filter(|flag| !flag.is_empty()) {
            match &*flag.to_ascii_uppercase() {
                "CASE_INSENSITIVE" => inline += "(?i)",
                "MULTILINE" => inline += "(?m)",
                "DOTALL" => inline += "(?s)",
                "COMMENTS" => inline += "(?x)",
                "LITERAL" => is_literal = true,
                "UNICODE_CHARACTER_CLASS" | "UNICODE_CHAR_CLASS" => is_unicode = true,
                // These two are always on.
                "UNICODE_CASE" | "UNIX_LINES" => {}
                "CANON_EQ" => return Err(Error::unsupported("the regex flag [CANON_EQ]")),
                _ => return Err(Error::illegal_argument(format!("Unknown regex flag [{flag}]"))),
            }
        }
        let body =
            if is_literal { literal(pattern) } else { from_java(pattern.trim_start_matches("(?U)"), is_unicode) };
        Self::compile(pattern, inline + &body, |builder| builder)
    }

    /// Finds the longest match at each place.
    pub fn lucene(pattern: &str) -> Result<Self> {
        Self::compile(pattern, from_lucene(pattern)?, |builder| {
            builder.dot_matches_new_line(true).leftmost_longest(true)
        })
    }

    /// For grok, whose patterns are long once expanded. Only named groups capture, and `^` and `$` match at each line.
    pub fn oniguruma(pattern: &str) -> Result<Self> {
        Self::new(from_oniguruma(pattern), |builder| {
            builder.oniguruma_mode(true).multi_line(true).ignore_numbered_groups_when_named_groups_exist(true)
        })
    }

    fn compile(written: &str, source: String, options: Options) -> Result<Self> {
        if written.len() > MAX_LENGTH {
            return Err(Error::illegal_argument(format!("a pattern may have at most {MAX_LENGTH} bytes")));
        }
        Self::new(source, options)
            .map_err(|error| Error::illegal_argument(format!("invalid pattern [{written}]: {error}")))
    }

    fn new(source: String, options: Options) -> Result<Self> {
        let regex = options(&mut RegexBuilder::new(&source)).build();
        let regex = regex.map_err(|error| Error::illegal_argument(error.to_string()))?;
        Ok(Self { regex, source, options, limited: Default::default() })
    }

    pub fn regex(&self) -> &Regex {
        &self.regex
    }

    /// The whole match counts as one.
    pub fn groups(&self) -> usize {
        self.regex.captures_len()
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        self.regex.is_match(text).map_err(too_hard)
    }

    /// The start and end of each match.
    pub fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Result<(usize, usize)>> + 'a {
        self.regex.find_iter(text).map(|found| found.map(|found| (found.start(), found.end())).map_err(too_hard))
    }

    /// The first match that starts at or after the byte `from`. A search that takes long calls `check` now and then.
    pub fn captures_from<'t>(
        &self,
        text: &'t str,
        from: usize,
        check: impl Fn() -> Result<()>,
    ) -> Result<Option<Captures<'t, str>>> {
        let Some(tier) = BACKTRACK_LIMITS.iter().rposition(|(length, _)| text.len() >= *length) else {
            return self.regex.captures_from_pos(text, from).map_err(too_hard);
        };
        let limited = self.limited[tier].get_or_init(|| {
            let mut builder = RegexBuilder::new(&self.source);
            (self.options)(&mut builder)
                .backtrack_limit(BACKTRACK_LIMITS[tier].1)
                .build()
                .map(Box::new)
                .map_err(too_hard)
        });
        let regex = limited.as_ref().map_err(Error::clone)?;
        regex.captures_from_pos(text, from).or_else(|_| {
            // Moving on to the next start counts as backtracking too, so each start gets the limit to itself.
            let attempt = |start| {
                check()?;
                regex.captures_input(RegexInput::new(text).from_pos(start).anchored(true)).map_err(too_hard)
            };
            let starts = (from..=text.len()).filter(|start| text.is_char_boundary(*start));
            starts.map(attempt).find_map(Result::transpose).transpose()
        })
    }

    pub fn captures<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Result<Captures<'a, str>>> + 'a {
        self.regex.captures_iter(text).map(|found| found.map_err(too_hard))
    }
}

fn too_hard(error: impl Display) -> Error {
    Error::illegal_argument(format!("a pattern takes too long on this text: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(pattern: &Pattern, text: &str) -> String {
        pattern
            .find(text)
            .map(|found| found.map(|(start, end)| &text[start..end]).unwrap())
            .collect::<Vec<_>>()
            .join("|")
    }

    #[test]
    fn patterns_mean_what_they_do_in_java() {
        for (pattern, flags, text, expected) in [
            (r"\w+", "", "café 42", "caf|42"),
            (r"\w+", "UNICODE_CHARACTER_CLASS", "café 42", "café|42"),
            (r"[\p{Punct}\d]+", "", "a$1é٣", "$1"),
            (r"[\p{L}&&[^\p{Lu}]]+", "", "ÉtéAb", "té|b"),
            (r"\Qa.b\E|\<", "", "a.b axb <", "a.b|<"),
            (r"(?<=\d)\b.", "", "1a 2-", "-"),
            ("a.", "LITERAL|case_insensitive", "ab A.", "A."),
        ] {
            assert_eq!(found(&Pattern::java(pattern, flags).unwrap(), text), expected, "{pattern}");
        }
        assert_eq!(found(&Pattern::lucene(r#"a|ab|"^."[0-9]{2}"#).unwrap(), "ab ^.123"), "ab|^.12");
    }

    #[test]
    fn replacements_name_groups() {
        let pattern = Pattern::java("(a)(?<second>b)", "").unwrap();
        let captures = pattern.captures("ab").next().unwrap().unwrap();
        let replacement = Replacement::parse(&pattern, r"$10\$${second}").unwrap();
        assert_eq!(replacement.parts(&captures).collect::<String>(), "a0$b");
        assert!(Replacement::parse(&pattern, "$3").is_err());
    }

    #[test]
    fn a_long_search_finds_its_match_or_can_be_stopped() {
        let text = "aé".repeat(45_000) + "xab ab";
        let pattern = Pattern::oniguruma("(?<!x)a(?=b)").unwrap();
        let found = pattern.captures_from(&text, 0, || Ok(())).unwrap().unwrap();
        assert_eq!(found.get(0).unwrap().start(), text.len() - 2);
        let stopped = pattern.captures_from(&text, 0, || Err(Error::illegal_argument("stop")));
        assert_eq!(stopped.err().unwrap().reason(), "stop");
        let one_long_attempt = Pattern::oniguruma("^.*?(?<=x)(?=a)").unwrap().captures_from(&text, 0, || Ok(()));
        assert!(one_long_attempt.err().unwrap().reason().contains("takes too long"));
    }

    #[test]
    fn endless_backtracking_is_an_error() {
        assert!(Pattern::java(r"(a|aa)+\1(?=c)", "").unwrap().is_match(&"a".repeat(80)).is_err());
    }
}
