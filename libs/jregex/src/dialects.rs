//! From the syntax of Java, Oniguruma and Lucene to that of `fancy_regex`.

use std::str::Chars;

use shoal_model::{Error, Result};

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

pub(crate) fn literal(text: &str) -> String {
    text.chars().map(|c| format!("\\x{{{:X}}}", u32::from(c))).collect()
}

/// Takes the characters before `end`, and `end` itself.
pub(crate) fn take_until<'p>(chars: &mut Chars<'p>, end: &str) -> &'p str {
    let (taken, rest) = chars.as_str().split_once(end).unwrap_or((chars.as_str(), ""));
    *chars = rest.chars();
    taken
}

/// Java's classes hold only ASCII unless `is_unicode`, and it has a few escapes of its own.
pub(crate) fn from_java(pattern: &str, is_unicode: bool) -> String {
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
pub(crate) fn from_oniguruma(pattern: &str) -> String {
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

pub(crate) fn from_lucene(pattern: &str) -> Result<String> {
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
