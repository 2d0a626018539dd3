//! Takes the markup out of HTML. What is not well-formed stays as text.

use html_escape::NAMED_ENTITIES;

use super::Rewrite;
use crate::word_set::WordSet;

/// These vanish; any other tag becomes a line break.
const INLINE_TAGS: [&str; 31] = [
    "a", "abbr", "acronym", "b", "basefont", "bdo", "big", "cite", "code", "dfn", "em", "font", "i", "img", "input",
    "kbd", "label", "q", "s", "samp", "select", "small", "span", "strike", "strong", "sub", "sup", "textarea", "tt",
    "u", "var",
];

pub(super) fn strip(text: &str, kept_tags: &WordSet, out: &mut Rewrite<'_>) {
    // No tag starts before `plain_until`, so a failed search for a tag's end is not made again.
    let (mut at, mut plain_until) = (0, 0);
    while let Some(start) = text[at..].find(['<', '&']).map(|found| at + found) {
        let rest = &text[start..];
        at = start + 1;
        if rest.starts_with('&') {
            if let Some((length, c)) = entity(rest) {
                at = start + length;
                out.replace(start, at, c.encode_utf8(&mut [0; 4]));
            }
        } else if rest.starts_with("<![CDATA[") {
            out.replace(start, start + 9, "");
            at = start + past(rest, 9, "]]>");
            if text[start + 9..at].ends_with("]]>") {
                out.replace(at - 3, at, "");
            }
        } else if start >= plain_until {
            match markup(rest, kept_tags) {
                Ok((length, new)) => {
                    at = start + length;
                    new.inspect(|new| out.replace(start, at, new));
                }
                Err(searched) => plain_until = start + searched,
            }
        }
    }
}

/// The offset just past the first `end` after `from`, or else the length of the text.
fn past(text: &str, from: usize, end: &str) -> usize {
    let found =
        text.as_bytes()[from..].windows(end.len()).position(|window| window.eq_ignore_ascii_case(end.as_bytes()));
    found.map_or(text.len(), |found| from + found + end.len())
}

/// The length of the markup that starts the text and what replaces it, or else how far the search went.
fn markup(text: &str, kept_tags: &WordSet) -> Result<(usize, Option<&'static str>), usize> {
    if text.starts_with("<!--") {
        return Ok((past(text, 4, "-->"), Some("")));
    }
    if text.starts_with("<!") || text.starts_with("<?") {
        return text.find('>').map(|end| (end + 1, Some(""))).ok_or(text.len());
    }
    let closes = text.starts_with("</");
    let inside = text[1 + usize::from(closes)..].trim_start();
    if !inside.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == ':') {
        return Err(1);
    }
    let name = inside.split(|c: char| !c.is_alphanumeric() && !"_:.-".contains(c)).next().unwrap_or_default();
    let length = tag_length(text, text.len() - inside.len() + name.len())?;
    let is = |tag: &str| name.eq_ignore_ascii_case(tag);
    Ok(if kept_tags.contains(name) {
        (length, None)
    } else if !closes && (is("script") || is("style")) && !text[..length].ends_with("/>") {
        (past(text, past(text, length, &format!("</{name}")), ">"), Some("\n"))
    } else {
        (length, Some(if INLINE_TAGS.into_iter().any(is) { "" } else { "\n" }))
    })
}

fn tag_length(text: &str, after_name: usize) -> Result<usize, usize> {
    if !text[after_name..].starts_with(|c: char| c.is_whitespace() || c == '>' || c == '/') {
        return Err(after_name);
    }
    let (mut quote, mut follows_equals) = (None, false);
    for (at, byte) in text.bytes().enumerate().skip(after_name) {
        match (quote, byte) {
            (Some(open), _) => quote = quote.filter(|_| byte != open),
            (None, b'"' | b'\'') if follows_equals => quote = Some(byte),
            (None, b'>') => return Ok(at + 1),
            (None, b'<') => return Err(at),
            (None, _) => {}
        }
        follows_equals = byte == b'=' || (follows_equals && byte.is_ascii_whitespace());
    }
    Err(text.len())
}

/// The length and the character of the reference that starts the text.
fn entity(text: &str) -> Option<(usize, char)> {
    let length =
        1 + text.bytes().skip(1).take(32).take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'#').count();
    let (name, after) = (&text[1..length], text[length..].chars().next());
    let c = match name.strip_prefix('#') {
        Some(number) => {
            let point =
                number.strip_prefix(['x', 'X']).map_or_else(|| number.parse(), |hex| u32::from_str_radix(hex, 16));
            char::from_u32(point.ok().filter(|point| *point <= u32::from(char::MAX))?)
                .unwrap_or(char::REPLACEMENT_CHARACTER)
        }
        None if name == "nbsp" => ' ',
        None => NAMED_ENTITIES[NAMED_ENTITIES.binary_search_by_key(&name.as_bytes(), |(name, _)| name).ok()?]
            .1
            .parse()
            .ok()?,
    };
    match after {
        Some(';') => Some((length + 1, c)),
        _ => (name.starts_with('#') && after.is_none_or(|after| after.is_whitespace() || "<&".contains(after)))
            .then_some((length, c)),
    }
}
