//! Where words and sentences end, by the rules of Java's `BreakIterator`.

use shoal_analysis::category;

use crate::text::Text;

/// Offsets in UTF-16 units, ascending. Both ends of each value are among them.
pub(crate) struct Boundaries(Vec<usize>);

impl Boundaries {
    pub fn words(text: &Text<'_>) -> Self {
        Self::by(text, word_length)
    }

    pub fn sentences(text: &Text<'_>) -> Self {
        Self::by(text, sentence_length)
    }

    /// `length` says how many characters the first piece has.
    fn by(text: &Text<'_>, length: fn(&[char]) -> usize) -> Self {
        let mut offsets = Vec::new();
        for (value, span) in text.values.iter().zip(&text.spans) {
            let (chars, mut offset) = (Vec::from_iter(value.chars()), span.start);
            let mut rest = &*chars;
            offsets.push(offset);
            while !rest.is_empty() {
                let (piece, after) = rest.split_at(length(rest).clamp(1, rest.len()));
                offset += piece.iter().map(|c| c.len_utf16()).sum::<usize>();
                offsets.push(offset);
                rest = after;
            }
        }
        Self(offsets)
    }

    /// The last one before an offset, or else the first.
    pub fn preceding(&self, offset: usize) -> usize {
        self.0[self.0.partition_point(|&it| it < offset).saturating_sub(1)]
    }

    /// The first one after an offset, or else the last.
    pub fn following(&self, offset: usize) -> usize {
        self.0[self.0.partition_point(|&it| it <= offset).min(self.0.len() - 1)]
    }
}

/// The first place from `from` on whose character is not wanted. Marks belong to the character before them.
fn skip(chars: &[char], from: usize, wanted: impl Fn(char) -> bool) -> usize {
    let is_mark = |c: char| !c.is_ascii() && matches!(category(c), "Mn" | "Me" | "Cf");
    (from..chars.len()).find(|&at| !(wanted(chars[at]) || (at > 0 && is_mark(chars[at])))).unwrap_or(chars.len())
}

fn is_number(c: char) -> bool {
    c.is_numeric()
}

fn unspaced_script(c: char) -> Option<u8> {
    match c {
        '\u{3005}' | '\u{4E00}'..='\u{9FA5}' | '\u{F900}'..='\u{FA2D}' => Some(0),
        '\u{30A1}'..='\u{30FA}' | '\u{30FC}'..='\u{30FE}' => Some(1),
        '\u{3041}'..='\u{3094}' | '\u{309D}' | '\u{309E}' => Some(2),
        _ => None,
    }
}

fn word_length(chars: &[char]) -> usize {
    let is_letter = |c: char| c.is_alphabetic() && unspaced_script(c).is_none();
    let is = |at: usize, wanted: &dyn Fn(char) -> bool| chars.get(at).is_some_and(|&c| wanted(c));
    let first = chars[0];
    if let Some(script) = unspaced_script(first) {
        return skip(chars, 0, |c| unspaced_script(c) == Some(script) || (script > 0 && c == 'ー'));
    }
    if first.is_whitespace() {
        let spaces = skip(chars, 0, |c| c == '\t' || category(c) == "Zs");
        let returns = spaces + usize::from(is(spaces, &|c| c == '\r'));
        return returns + usize::from(is(returns, &|c| "\n\u{C}\u{2028}\u{2029}".contains(c)));
    }
    let mut at = usize::from((category(first) == "Sc" || first == '#' || first == '.') && is(1, &is_number));
    loop {
        if is(at, &is_letter) {
            at = skip(chars, at, is_letter);
            let joins = |c| matches!(category(c), "Pd" | "Pc") || "\"'.\u{2027}".contains(c);
            at += usize::from(is(at, &joins) && is(at + 1, &is_letter));
        } else if is(at, &is_number) {
            at = skip(chars, at, is_number);
            if is(at, &|c| "%&¢\u{66A}‰‱".contains(c)) {
                return at + 1;
            }
            at += usize::from(is(at, &|c| "\"',.\u{66B}".contains(c)) && is(at + 1, &is_number));
        } else {
            return at;
        }
    }
}

fn sentence_length(chars: &[char]) -> usize {
    let (is_period, is_stop) = (|c| matches!(c, '.' | '．'), |c| matches!(c, '!' | '?' | '。' | '！' | '？'));
    let closes = |c| matches!(c, '"' | '\'') || matches!(category(c), "Pe" | "Pf");
    let is_space = |c: char| c.is_whitespace() && c != '\u{2029}';
    let mut at = 0;
    while let Some(&c) = chars.get(at) {
        at += 1;
        match c {
            '\u{2029}' => return at,
            '।' | '॥' => return skip(chars, at, is_space),
            _ if is_stop(c) => {
                return skip(chars, skip(chars, at, |c| is_stop(c) || is_period(c) || closes(c)), is_space);
            }
            _ if is_period(c) => {
                let closed = skip(chars, at, |c| is_period(c) || closes(c));
                at = skip(chars, closed, is_space);
                let opens = |c: char| {
                    !c.is_alphanumeric()
                        && !is_space(c)
                        && !is_period(c)
                        && !is_stop(c)
                        && c != ','
                        && !matches!(category(c), "Pe" | "Pf")
                };
                let opened = skip(chars, at, opens);
                let starts_sentence = |next: &char| {
                    next.is_alphabetic() && (opened > at || at > closed + 1 || (at > closed && !next.is_lowercase()))
                };
                if chars.get(opened).is_some_and(starts_sentence) {
                    return at;
                }
            }
            _ => {}
        }
    }
    at
}
