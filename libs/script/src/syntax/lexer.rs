//! Source to tokens, and a cursor over them.

use super::tree::Number;
use crate::fault::{Fault, Flow};

/// How deep expressions and statements may nest. It bounds the stack of the parser and of the interpreter.
const MAX_DEPTH: usize = 128;

/// Each comes before those that it starts with.
const SYMBOLS: &[&str] = &[
    ">>>=", "===", "!==", "==~", ">>>", "<<=", ">>=", "==", "!=", "=~", "<=", ">=", "<<", ">>", "&&", "||", "++", "--",
    "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "?.", "?:", "::", "->", "{", "}", "(", ")", "[", "]", ".", ",",
    ";", ":", "?", "=", "<", ">", "+", "-", "*", "/", "%", "&", "|", "^", "!", "~",
];

const KEYWORDS: &[&str] = &[
    "if",
    "in",
    "else",
    "while",
    "do",
    "for",
    "continue",
    "break",
    "return",
    "new",
    "try",
    "catch",
    "throw",
    "this",
    "instanceof",
    "true",
    "false",
    "null",
];

pub(crate) fn is_keyword(word: &str) -> bool {
    KEYWORDS.contains(&word)
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Token<'a> {
    Word(&'a str),
    Number(&'a str),
    Text(String),
    Regex { pattern: &'a str, flags: &'a str },
    Symbol(&'static str),
    End,
}

pub(crate) struct Tokens<'a> {
    source: &'a str,
    /// Each with its offset. The last is the end.
    tokens: Vec<(Token<'a>, u32)>,
    next: usize,
    pub depth: usize,
}

impl<'a> Tokens<'a> {
    pub fn read(source: &'a str) -> Flow<Self> {
        let (mut tokens, mut rest) = (Vec::new(), source);
        loop {
            rest = skip_blanks(rest);
            let at = (source.len() - rest.len()) as u32;
            let (token, length) = token(rest, tokens.last().map(|(token, _)| token)).map_err(|fault| fault.at(at))?;
            tokens.push((token, at));
            if rest.is_empty() {
                return Ok(Self { source, tokens, next: 0, depth: 0 });
            }
            rest = &rest[length..];
        }
    }

    fn entry(&self, ahead: usize) -> &(Token<'a>, u32) {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    pub fn peek(&self, ahead: usize) -> &Token<'a> {
        &self.entry(ahead).0
    }

    pub fn at(&self) -> u32 {
        self.entry(0).1
    }

    pub fn position(&self) -> usize {
        self.next
    }

    pub fn skip(&mut self, count: usize) {
        self.next += count;
    }

    /// Whether a token is this symbol or word.
    pub fn is(&self, ahead: usize, text: &str) -> bool {
        matches!(self.peek(ahead), Token::Symbol(other) | Token::Word(other) if *other == text)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let is_next = self.is(0, text);
        self.skip(is_next.into());
        is_next
    }

    pub fn expect(&mut self, text: &str) -> Flow<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("['{text}']"))) }
    }

    pub fn word(&mut self) -> Flow<&'a str> {
        let &Token::Word(word) = self.peek(0) else { return Err(self.unexpected("a name")) };
        self.skip(1);
        Ok(word)
    }

    pub fn unexpected(&self, wanted: &str) -> Fault {
        let reason = match self.source[self.at() as usize..self.entry(1).1 as usize].trim_end() {
            "" => "unexpected end of script.".to_owned(),
            found => format!("unexpected token ['{found}'] was expecting {wanted}."),
        };
        Fault::argument(reason).at(self.at())
    }

    /// Returns the depth before.
    pub fn deepen(&mut self) -> Flow<usize> {
        if self.depth >= MAX_DEPTH {
            return Err(Fault::argument(format!("a script may nest at most [{MAX_DEPTH}] deep")).at(self.at()));
        }
        self.depth += 1;
        Ok(self.depth - 1)
    }
}

fn skip_blanks(mut rest: &str) -> &str {
    loop {
        rest = rest.trim_start();
        rest = match (rest.strip_prefix("//"), rest.strip_prefix("/*").and_then(|comment| comment.split_once("*/"))) {
            (Some(comment), _) => comment.trim_start_matches(|c| c != '\n' && c != '\r'),
            (_, Some((_, after))) => after,
            _ => return rest,
        }
    }
}

fn run_of(text: &str, belongs: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())]
}

fn is_word_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The next token and its length.
fn token<'a>(rest: &'a str, previous: Option<&Token>) -> Flow<(Token<'a>, usize)> {
    let Some(first) = rest.chars().next() else { return Ok((Token::End, 0)) };
    let follows_operand = match previous {
        Some(Token::Symbol(symbol)) => matches!(*symbol, ")" | "]" | "++" | "--"),
        Some(Token::Word(word)) => *word != "return",
        other => other.is_some(),
    };
    let is_fraction = first == '.' && !follows_operand && rest[1..].starts_with(|c: char| c.is_ascii_digit());
    let number = |digits: &'a str| (Token::Number(digits), digits.len());
    Ok(match first {
        '\'' | '"' => text(rest, first)?,
        '/' if !follows_operand => regex(rest)?,
        // As in `list.0.name`.
        '0'..='9' if matches!(previous, Some(Token::Symbol("." | "?."))) => {
            number(run_of(rest, |c| c.is_ascii_digit()))
        }
        _ if is_fraction || first.is_ascii_digit() => number(&rest[..number_length(rest.as_bytes())]),
        _ if is_word_part(first) => {
            let word = run_of(rest, is_word_part);
            (Token::Word(word), word.len())
        }
        _ => {
            let symbol = SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol));
            let symbol = symbol.ok_or_else(|| Fault::argument(format!("unexpected character [{first}].")))?;
            (Token::Symbol(symbol), symbol.len())
        }
    })
}

fn number_length(text: &[u8]) -> usize {
    let is_hex = matches!(text, [b'0', b'x' | b'X', ..]);
    let belongs = |&at: &usize| match text[at] {
        b'.' => text.get(at + 1).is_some_and(u8::is_ascii_digit),
        b'+' | b'-' => !is_hex && matches!(text[at - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric(),
    };
    (0..text.len()).take_while(belongs).count()
}

fn text<'a>(rest: &str, quote: char) -> Flow<(Token<'a>, usize)> {
    let (mut text, mut characters) = (String::new(), rest.char_indices().skip(1));
    while let Some((at, c)) = characters.next() {
        match c {
            _ if c == quote => return Ok((Token::Text(text), at + 1)),
            '\\' => {
                text.push(characters.next().map(|(_, c)| c).filter(|&c| c == quote || c == '\\').ok_or_else(|| {
                    Fault::argument(format!(
                        "The only valid escape sequences in strings starting with [{quote}] are [\\\\] and [\\{quote}]."
                    ))
                })?)
            }
            _ => text.push(c),
        }
    }
    Err(Fault::argument("a string is not closed"))
}

fn regex(rest: &str) -> Flow<(Token<'_>, usize)> {
    let mut escaped = false;
    let end = rest.bytes().skip(1).position(|byte| {
        let is_end = byte == b'/' && !escaped;
        escaped = byte == b'\\' && !escaped;
        is_end
    });
    let end = 1 + end.ok_or_else(|| Fault::argument("a regular expression or a comment is not closed"))?;
    let flags = run_of(&rest[end + 1..], |c| "cilmsUux".contains(c));
    Ok((Token::Regex { pattern: &rest[1..end], flags }, end + 1 + flags.len()))
}

/// The value of a number token, which may have been given a minus sign.
pub(crate) fn number(text: &str) -> Flow<Number> {
    let (sign, digits) = text.strip_prefix('-').map_or(("", text), |digits| ("-", digits));
    let hex = digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X"));
    let whole = |digits: &str| {
        let radix = if hex.is_some() {
            16
        } else if digits.starts_with('0') {
            8
        } else {
            10
        };
        i64::from_str_radix(&format!("{sign}{digits}"), radix).ok()
    };
    let body = &text[..text.len() - 1];
    let (kind, number) = match (hex, digits.chars().next_back()) {
        (_, Some('l' | 'L')) => ("long", whole(hex.unwrap_or(digits).trim_end_matches(['l', 'L'])).map(Number::Long)),
        (None, Some('f' | 'F')) => ("float", body.parse().ok().map(Number::Float)),
        (None, Some('d' | 'D')) => ("double", body.parse().ok().map(Number::Double)),
        (None, _) if digits.contains(['.', 'e', 'E']) => ("double", text.parse().ok().map(Number::Double)),
        _ => match whole(hex.unwrap_or(digits)).map(i32::try_from) {
            Some(Err(_)) => {
                let reason =
                    format!("Invalid int constant [{text}]. If you want a long constant then change it to [{text}L].");
                return Err(Fault::argument(reason));
            }
            int => ("int", int.and_then(Result::ok).map(Number::Int)),
        },
    };
    number.ok_or_else(|| Fault::argument(format!("Invalid {kind} constant [{text}].")))
}
