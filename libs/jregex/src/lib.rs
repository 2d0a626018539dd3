//! Regular expressions, written as Java, Lucene or Oniguruma has them.

use std::fmt::Display;
use std::str::Chars;
use std::sync::OnceLock;

pub use fancy_regex::Captures;
use fancy_regex::{Regex, RegexBuilder, RegexInput};
use shoal_model::{Error, Result};

const MAX_LENGTH: usize = 10_000;
/// A step of backtracking may read all of the text, so a longer text gets fewer. The length from which each limit holds.
const BACKTRACK_LIMITS: [(usize, usize); 4] =
    [(16 << 10, 128_000), (128 << 10, 16_000), (1 << 20, 2_000), (8 << 20, 250)];
const WORD: &str = "[a-zA-Z0-9_]";
const POSIX_CLASSES: [(&str, &str); 13] = [
    ("Lower", r"\p{Lowercase}"),
    ("Upper", r"\p{Uppercase}"),
    ("ASCII", "[:ascii:]"),
    ("Alpha", r"\p{Alphabetic}"),
    ("Digit", r"\d"),
    ("Alnum", r"\p{Alphabetic}\d"),
    ("Punct", r"\p{P}"),
    ("Graph", r"[^\s\p{C}]"),
    ("Print", r"\P{C}"),
    ("Blank", r"\t\p{Zs}"),
    ("Cntrl", r"\p{Cc}"),
    ("XDigit", r"\d\p{Hex_Digit}"),
    ("Space", r"\s"),
];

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

fn literal(text: &str) -> String {
    text.chars().map(|c| format!("\\x{{{:X}}}", u32::from(c))).collect()
}

/// Takes the characters before `end`, and `end` itself.
fn take_until<'p>(chars: &mut Chars<'p>, end: &str) -> &'p str {
    let (taken, rest) = chars.as_str().split_once(end).unwrap_or((chars.as_str(), ""));
    *chars = rest.chars();
    taken
}

/// Java's classes hold only ASCII unless `is_unicode`, and it has a few escapes of its own.
fn from_java(pattern: &str, is_unicode: bool) -> String {
    let (mut out, mut chars) = (String::new(), pattern.chars());
    while let Some(c) = chars.next() {
        let Some(escaped) = (c == '\\').then(|| chars.next()).flatten() else {
            out.push(c);
            continue;
        };
        let not = if escaped.is_ascii_uppercase() { "^" } else { "" };
        out += &match escaped {
            'w' | 'W' if !is_unicode => format!("[{not}{}", &WORD[1..]),
            'd' | 'D' if !is_unicode => format!("[{not}0-9]"),
            's' | 'S' if !is_unicode => format!(r"[{not}\x20\t-\r]"),
            'b' if !is_unicode => format!("(?:(?<={WORD})(?!{WORD})|(?<!{WORD})(?={WORD}))"),
            'B' if !is_unicode => format!("(?:(?<={WORD})(?={WORD})|(?<!{WORD})(?!{WORD}))"),
            'h' | 'H' => format!(r"[{not}\t\p{{Zs}}]"),
            'v' | 'V' => format!(r"[{not}\n-\r\x85\x{{2028}}\x{{2029}}]"),
            'Q' => literal(take_until(&mut chars, r"\E")),
            'p' | 'P' if chars.as_str().starts_with('{') => {
                format!("[{not}{}]", property(&take_until(&mut chars, "}")[1..], is_unicode))
            }
            _ if escaped.is_ascii_alphanumeric() => format!("\\{escaped}"),
            _ => literal(escaped.encode_utf8(&mut [0; 4])),
        };
    }
    out
}

fn property(name: &str, is_unicode: bool) -> String {
    match POSIX_CLASSES.iter().find(|(posix, _)| *posix == name) {
        Some((_, class)) if is_unicode => (*class).to_owned(),
        Some(_) => format!("[:{}:]", name.to_ascii_lowercase()),
        None => format!("\\p{{{}}}", name.strip_prefix("Is").or_else(|| name.strip_prefix("java")).unwrap_or(name)),
    }
}

/// Its escapes hold only ASCII and its POSIX classes all of Unicode. Its flag `m` is everybody else's `s`.
fn from_oniguruma(pattern: &str) -> String {
    let (mut out, mut chars) = (String::new(), pattern.chars());
    while let Some(c) = chars.next() {
        let rest = chars.as_str();
        let posix = |(name, _): &&(&str, &str)| {
            let written = rest.strip_prefix(':').and_then(|rest| rest.split_at_checked(name.len()));
            written.is_some_and(|(written, after)| written.eq_ignore_ascii_case(name) && after.starts_with(":]"))
        };
        match c {
            '\\' => match chars.next() {
                Some(class @ ('d' | 'D' | 's' | 'S' | 'w' | 'W')) => out += &from_java(&format!("\\{class}"), false),
                escaped => out.extend([c].into_iter().chain(escaped)),
            },
            '[' if let Some((_, class)) = POSIX_CLASSES.iter().find(posix) => {
                take_until(&mut chars, "]");
                out += &format!("[{class}]");
            }
            '(' if let Some(flags) = rest.strip_prefix('?') => {
                let after = flags.trim_start_matches(['i', 'm', 'x', '-']);
                let length = if after.starts_with([')', ':']) { flags.len() - after.len() } else { 0 };
                out += &format!("(?{}", flags[..length].replace('m', "s"));
                chars = flags[length..].chars();
            }
            _ => out.push(c),
        }
    }
    out
}

fn from_lucene(pattern: &str) -> Result<String> {
    let (mut out, mut chars, mut is_in_class) = (String::new(), pattern.chars(), false);
    while let Some(c) = chars.next() {
        let plain = |c: char| literal(c.encode_utf8(&mut [0; 4]));
        out += &match c {
            '\\' => match chars.next() {
                Some(class @ ('d' | 'D' | 's' | 'S' | 'w' | 'W')) => from_java(&format!("\\{class}"), false),
                other => plain(other.unwrap_or(c)),
            },
            '[' if !is_in_class => {
                is_in_class = true;
                c.into()
            }
            ']' if is_in_class => {
                is_in_class = false;
                c.into()
            }
            '^' | '-' if is_in_class => c.into(),
            _ if is_in_class => plain(c),
            '"' => format!("(?:{})", literal(take_until(&mut chars, "\""))),
            '@' => "(?:.*)".into(),
            '&' | '<' | '#' => {
                return Err(Error::unsupported(format_args!("the operator [{c}] in the pattern of a tokenizer")));
            }
            '.' | '|' | '?' | '*' | '+' | '(' | ')' | '{' | '}' | ',' | '0'..='9' => c.into(),
            _ => plain(c),
        };
    }
    Ok(out)
}

/// What a match becomes, where `$1` and `${name}` stand for groups.
pub struct Replacement(Vec<(String, Option<usize>)>);

impl Replacement {
    pub fn parse(pattern: &Pattern, written: &str) -> Result<Self> {
        let fault = || Error::illegal_argument(format!("a `$` in the replacement [{written}] names no group"));
        let (mut parts, mut text, mut chars) = (Vec::new(), String::new(), written.chars());
        while let Some(c) = chars.next() {
            match c {
                '\\' => text.extend(chars.next()),
                '$' => parts.push((std::mem::take(&mut text), Some(group(pattern, &mut chars).ok_or_else(fault)?))),
                _ => text.push(c),
            }
        }
        parts.push((text, None));
        Ok(Self(parts))
    }

    /// The new text, in pieces, so that the caller can bound its length.
    pub fn parts<'a>(&'a self, captures: &'a Captures<'_, str>) -> impl Iterator<Item = &'a str> {
        let text_of = |group: &Option<usize>| group.and_then(|group| captures.get(group)).map_or("", |it| it.as_str());
        self.0.iter().flat_map(move |(plain, group)| [plain, text_of(group)])
    }
}

/// A number takes as many digits as still name a group.
fn group(pattern: &Pattern, chars: &mut Chars<'_>) -> Option<usize> {
    let first = chars.next()?;
    if first == '{' {
        let name = take_until(chars, "}");
        return pattern.regex.capture_names().position(|known| known == Some(name));
    }
    let mut number = first.to_digit(10)? as usize;
    let longer = |number, chars: &Chars<'_>| Some(number * 10 + chars.clone().next()?.to_digit(10)? as usize);
    while let Some(next) = longer(number, chars).filter(|next| *next < pattern.groups()) {
        number = next;
        chars.next();
    }
    (number < pattern.groups()).then_some(number)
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
