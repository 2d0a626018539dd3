//! The tokens of Lucene's classic query syntax. Errors are the reason alone.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'t> {
    And,
    Or,
    Not,
    Plus,
    Open,
    Close,
    Colon,
    Star,
    Boost(f32),
    /// What follows a tilde.
    Slop(&'t str),
    /// These keep their escapes.
    Term(&'t str),
    /// An operator with a space after it, which is a word that stays apart from its neighbours.
    Bare(&'t str),
    Quoted(&'t str),
    Prefix(&'t str),
    Wildcard(&'t str),
    Regexp(&'t str),
    /// Each end, which is `None` if open, with whether it is included.
    Range([(Option<&'t str>, bool); 2]),
    End,
}

fn is_space(char: char) -> bool {
    matches!(char, ' ' | '\t' | '\n' | '\r' | '\u{3000}')
}

/// The place of the first character that `ends` and is not escaped.
fn find_unescaped(text: &str, ends: impl Fn(char) -> bool) -> Option<usize> {
    let mut chars = text.char_indices();
    while let Some((at, char)) = chars.next() {
        match char {
            '\\' => _ = chars.next(),
            _ if ends(char) => return Some(at),
            _ => {}
        }
    }
    None
}

fn word(text: &str) -> (&str, &str) {
    text.split_at(find_unescaped(text, |char| is_space(char) || "!():^[]\"{}~/".contains(char)).unwrap_or(text.len()))
}

/// Takes the text after the opening mark.
fn enclosed(text: &str, mark: char) -> Result<(&str, &str), String> {
    let end = find_unescaped(text, |char| char == mark).ok_or_else(|| format!("[{mark}] is not closed"))?;
    Ok((&text[..end], &text[end + 1..]))
}

pub fn tokens(mut text: &str) -> Result<Vec<Token<'_>>, String> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start_matches(is_space);
        let Some(first) = text.chars().next() else { return Ok(tokens) };
        let rest = &text[first.len_utf8()..];
        let token;
        (token, text) = match first {
            '+' | '-' | '!' if rest.starts_with(is_space) => (Token::Bare(&text[..1]), rest),
            '+' => (Token::Plus, rest),
            '-' | '!' => (Token::Not, rest),
            '(' => (Token::Open, rest),
            ')' => (Token::Close, rest),
            ':' => (Token::Colon, rest),
            '"' => enclosed(rest, first).map(|(inner, rest)| (Token::Quoted(inner), rest))?,
            '/' => enclosed(rest, first).map(|(inner, rest)| (Token::Regexp(inner), rest))?,
            '~' => (Token::Slop(word(rest).0), word(rest).1),
            '^' => {
                let (number, rest) =
                    rest.split_at(rest.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'.').count());
                let boost = number.parse().ok().filter(|boost: &f32| boost.is_finite());
                (Token::Boost(boost.ok_or("[^] must be followed by a number")?), rest)
            }
            '[' | '{' => range(rest, first == '[')?,
            ']' | '}' => return Err(format!("[{first}] closes no range")),
            _ => {
                let (word, rest) = word(text);
                (classified(word), rest)
            }
        };
        tokens.push(token);
    }
}

fn classified(word: &str) -> Token<'_> {
    match (word, find_unescaped(word, |char| matches!(char, '*' | '?'))) {
        ("AND" | "&&", _) => Token::And,
        ("OR" | "||", _) => Token::Or,
        ("NOT", _) => Token::Not,
        ("*", _) => Token::Star,
        (_, None) => Token::Term(word),
        (_, Some(at)) if &word[at..] == "*" => Token::Prefix(&word[..at]),
        _ => Token::Wildcard(word),
    }
}

fn range(mut text: &str, includes_lower: bool) -> Result<(Token<'_>, &str), String> {
    let mut parts = [None; 3];
    for part in &mut parts {
        text = text.trim_start_matches(is_space);
        (*part, text) = match text.strip_prefix('"') {
            Some(quoted) => enclosed(quoted, '"').map(|(inner, rest)| (Some(inner), rest))?,
            None => match text.split_at(text.find([' ', ']', '}']).unwrap_or(text.len())) {
                ("", _) => return Err("a range must be written as [from TO to]".into()),
                (bare, rest) => (Some(bare).filter(|bare| *bare != "*"), rest),
            },
        };
    }
    text = text.trim_start_matches(is_space);
    match (parts, text.strip_prefix([']', '}'])) {
        ([lower, Some("TO"), upper], Some(rest)) => {
            Ok((Token::Range([(lower, includes_lower), (upper, text.starts_with(']'))]), rest))
        }
        _ => Err("a range must be written as [from TO to]".into()),
    }
}

pub fn unescaped(text: &str) -> Result<String, String> {
    let (mut units, mut chars) = (Vec::new(), text.chars());
    while let Some(mut char) = chars.next() {
        if char == '\\' {
            char = chars.next().ok_or("Term can not end with escape character.")?;
            if char == 'u' {
                let digits = chars.by_ref().take(4).collect::<String>();
                units.push(
                    u16::from_str_radix(&digits, 16)
                        .ok()
                        .filter(|_| digits.len() == 4)
                        .ok_or("Truncated Unicode escape sequence.")?,
                );
                continue;
            }
        }
        units.extend_from_slice(char.encode_utf16(&mut [0; 2]));
    }
    Ok(String::from_utf16_lossy(&units))
}

/// Makes every operator character literal.
pub fn escaped(text: &str) -> String {
    text.chars()
        .flat_map(|char| "\\+-!():^[]\"{}~*?|&/".contains(char).then_some('\\').into_iter().chain([char]))
        .collect()
}
