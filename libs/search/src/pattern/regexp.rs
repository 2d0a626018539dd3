//! The syntax of Lucene's regular expressions, which always match a whole term.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};
use shoal_dsl::query::RegexpFlags;
use shoal_model::{Error, Result};

use super::automaton::{Automaton, Determinizer, Tree};

const DEFAULT_MAX_STATES: u32 = 10_000;
/// However many a query asks for.
const MAX_STATES: u32 = 100_000;
const MAX_DEPTH: usize = 100;
/// Whatever the index allows. The tree takes some tens of bytes for each.
const MAX_BYTES: usize = 1 << 16;

pub fn compile(text: &str, flags: RegexpFlags, ignores_case: bool, max_states: Option<u32>) -> Result<Automaton> {
    if text.len() > MAX_BYTES {
        return Err(Error::illegal_argument(format!("a regular expression may have at most [{MAX_BYTES}] bytes")));
    }
    let determinizer = Determinizer::new(max_states.unwrap_or(DEFAULT_MAX_STATES).min(MAX_STATES) as usize);
    let mut parser = Parser { text, rest: text, flags, ignores_case, determinizer };
    let (tree, _) = if text.is_empty() { (Tree::Sequence(Vec::new()), 0) } else { parser.union(0)? };
    if !parser.rest.is_empty() {
        return Err(parser.expected("end-of-string"));
    }
    parser.determinizer.determinize(&tree)
}

/// With its height, which bounds the recursion over it.
type Parsed = Result<(Tree, usize)>;

struct Parser<'t> {
    text: &'t str,
    rest: &'t str,
    flags: RegexpFlags,
    ignores_case: bool,
    determinizer: Determinizer,
}

fn class(ranges: &[(char, char)]) -> ClassUnicode {
    ClassUnicode::new(ranges.iter().map(|&(first, last)| ClassUnicodeRange::new(first, last)))
}

fn any_string() -> Tree {
    Tree::Repeat(Box::new(Tree::AnyChar), 0, None)
}

fn deeper(depth: usize) -> Result<usize> {
    let too_deep = || Error::illegal_argument(format!("a regular expression may be nested at most [{MAX_DEPTH}] deep"));
    Some(depth + 1).filter(|&depth| depth <= MAX_DEPTH).ok_or_else(too_deep)
}

impl Parser<'_> {
    fn expected(&self, what: &str) -> Error {
        let position = self.text[..self.text.len() - self.rest.len()].chars().count();
        Error::illegal_argument(format!("expected {what} at position {position}"))
    }

    fn take(&mut self, wanted: char) -> bool {
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    fn take_if(&mut self, flag: RegexpFlags, wanted: char) -> bool {
        self.flags.has(flag) && self.take(wanted)
    }

    fn expect(&mut self, wanted: char) -> Result<()> {
        if self.take(wanted) { Ok(()) } else { Err(self.expected(&format!("'{wanted}'"))) }
    }

    fn union(&mut self, depth: usize) -> Parsed {
        let (mut choices, mut height) = (Vec::new(), 0);
        while choices.is_empty() || self.take('|') {
            let (mut choice, own) = self.sequence(depth)?;
            while self.take_if(RegexpFlags::INTERSECTION, '&') {
                let (other, _) = self.sequence(depth)?;
                choice = self.determinizer.product(&choice, &other, true)?;
            }
            choices.push(choice);
            height = height.max(own);
        }
        Ok((Tree::Either(choices), deeper(height)?))
    }

    fn sequence(&mut self, depth: usize) -> Parsed {
        let (mut parts, mut height) = (Vec::new(), 0);
        loop {
            let (mut part, mut own) = self.atom(depth)?;
            while let Some((least, most)) = self.repetition()? {
                (part, own) = (Tree::Repeat(Box::new(part), least, most), deeper(own)?);
            }
            parts.push(part);
            height = height.max(own);
            let at_and = self.flags.has(RegexpFlags::INTERSECTION) && self.rest.starts_with('&');
            if self.rest.is_empty() || self.rest.starts_with([')', '|']) || at_and {
                return Ok((Tree::Sequence(parts), height));
            }
        }
    }

    fn repetition(&mut self) -> Result<Option<(u32, Option<u32>)>> {
        let signs = [('?', (0, Some(1))), ('*', (0, None)), ('+', (1, None))];
        if let Some((_, counts)) = signs.into_iter().find(|&(sign, _)| self.take(sign)) {
            return Ok(Some(counts));
        }
        if !self.take('{') {
            return Ok(None);
        }
        let least = self.number()?.ok_or_else(|| self.expected("an integer"))?;
        let most = if self.take(',') { self.number()? } else { Some(least) };
        self.expect('}')?;
        match most {
            Some(most) if most < least => {
                Err(Error::illegal_argument(format!("invalid repetition range(out of order): {least}..{most}")))
            }
            _ => Ok(Some((least, most))),
        }
    }

    fn number(&mut self) -> Result<Option<u32>> {
        let digits;
        (digits, self.rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        (!digits.is_empty()).then(|| digits.parse().map_err(|_| self.expected("a smaller integer"))).transpose()
    }

    fn atom(&mut self, depth: usize) -> Parsed {
        let tree = if self.take_if(RegexpFlags::COMPLEMENT, '~') {
            let (excluded, _) = self.atom(deeper(depth)?)?;
            self.determinizer.product(&any_string(), &excluded, false)?
        } else if self.take('(') {
            let inner =
                if self.rest.starts_with(')') { (Tree::Sequence(Vec::new()), 0) } else { self.union(deeper(depth)?)? };
            return self.expect(')').map(|()| inner);
        } else if self.take('[') {
            Tree::Class(self.bracketed()?)
        } else if self.take('.') {
            Tree::AnyChar
        } else if self.take_if(RegexpFlags::EMPTY, '#') {
            Tree::Either(Vec::new())
        } else if self.take_if(RegexpFlags::ANYSTRING, '@') {
            any_string()
        } else if self.take('"') {
            let literal;
            (literal, self.rest) = self.rest.split_once('"').ok_or_else(|| self.expected("'\"'"))?;
            Tree::Sequence(literal.chars().map(|one| Tree::Class(self.single(one))).collect())
        } else if self.take_if(RegexpFlags::INTERVAL, '<') {
            self.interval()?
        } else if let Some(named) = self.named_class()? {
            Tree::Class(named)
        } else {
            let one = self.character()?;
            Tree::Class(self.single(one))
        };
        Ok((tree, 0))
    }

    fn character(&mut self) -> Result<char> {
        self.take('\\');
        let mut chars = self.rest.chars();
        let next = chars.next().ok_or_else(|| Error::illegal_argument("unexpected end-of-string"))?;
        self.rest = chars.as_str();
        Ok(next)
    }

    fn single(&self, one: char) -> ClassUnicode {
        let other_case = |mut all: Vec<char>| all.pop().filter(|_| all.is_empty() && self.ignores_case).unwrap_or(one);
        let (lower, upper) = (other_case(one.to_lowercase().collect()), other_case(one.to_uppercase().collect()));
        class(&[one, lower, upper].map(|char| (char, char)))
    }

    fn named_class(&mut self) -> Result<Option<ClassUnicode>> {
        let &[b'\\', letter @ (b'a'..=b'z' | b'A'..=b'Z'), ..] = self.rest.as_bytes() else { return Ok(None) };
        let mut named = match letter.to_ascii_lowercase() {
            b'd' => class(&[('0', '9')]),
            b's' => class(&[(' ', ' '), ('\t', '\n'), ('\r', '\r')]),
            b'w' => class(&[('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')]),
            _ => return Err(Error::illegal_argument(format!("invalid character class \\{}", char::from(letter)))),
        };
        if letter.is_ascii_uppercase() {
            named.negate();
        }
        self.rest = &self.rest[2..];
        Ok(Some(named))
    }

    fn bracketed(&mut self) -> Result<ClassUnicode> {
        let (is_negated, mut all) = (self.take('^'), Vec::new());
        while all.is_empty() || !(self.rest.is_empty() || self.rest.starts_with(']')) {
            if let Some(named) = self.named_class()? {
                all.extend_from_slice(named.ranges());
                continue;
            }
            let first = self.character()?;
            match self.take('-').then(|| self.character()).transpose()? {
                None => all.extend_from_slice(self.single(first).ranges()),
                Some(last) if first <= last => all.push(ClassUnicodeRange::new(first, last)),
                Some(last) => {
                    return Err(Error::illegal_argument(format!(
                        "invalid range: from ({first}) cannot be > to ({last})"
                    )));
                }
            }
        }
        let mut all = ClassUnicode::new(all);
        if is_negated {
            all.negate();
        }
        self.expect(']').map(|()| all)
    }

    /// Ends of one width fix the width of the number. Otherwise it may have any zeros before it.
    fn interval(&mut self) -> Result<Tree> {
        let ends;
        (ends, self.rest) = self.rest.split_once('>').ok_or_else(|| self.expected("'>'"))?;
        let read =
            |end: &str| Some((u64::from(end.parse::<u32>().ok()?), Some(end.len()).filter(|&width| width <= 20)?));
        let ends = ends.split_once('-').and_then(|(one, other)| read(one).zip(read(other)));
        let ((one, width), (other, other_width)) = ends.ok_or_else(|| self.expected("an interval such as <1-100>"))?;
        let (low, high) = (one.min(other), one.max(other));
        let of_width = |low: u64, high: u64, width: usize| {
            digits_between(format!("{low:0width$}").as_bytes(), format!("{high:0width$}").as_bytes())
        };
        if width == other_width {
            return Ok(of_width(low, high, width));
        }
        let widths = (1..=10).map(|width| (10u64.pow(width) - 1, width as usize)).filter(|&(most, _)| most >= low);
        let numbers = widths.take(high.to_string().len() + 1 - low.to_string().len());
        let numbers = numbers.map(|(most, width)| of_width(low, high.min(most), width)).collect();
        Ok(Tree::Sequence(vec![
            Tree::Repeat(Box::new(Tree::Class(class(&[('0', '0')]))), 0, None),
            Tree::Either(numbers),
        ]))
    }
}

/// Takes two numbers of one width.
fn digits_between(low: &[u8], high: &[u8]) -> Tree {
    let (Some((&first, low)), Some((&last, high))) = (low.split_first(), high.split_first()) else {
        return Tree::Sequence(Vec::new());
    };
    let then = |from: u8, to: u8, rest| Tree::Sequence(vec![Tree::Class(class(&[(from.into(), to.into())])), rest]);
    let (zeros, nines) = (vec![b'0'; low.len()], vec![b'9'; low.len()]);
    if first == last || (low == zeros && high == nines) {
        return then(first, last, digits_between(low, high));
    }
    let mut choices =
        vec![then(first, first, digits_between(low, &nines)), then(last, last, digits_between(&zeros, high))];
    choices.extend((first + 1 < last).then(|| then(first + 1, last - 1, digits_between(&zeros, &nines))));
    Tree::Either(choices)
}
