//! Regular expressions: `Pattern` and `Matcher`.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;
use std::sync::OnceLock;
use std::time::Instant;

use shoal_jregex::Replacement;

use super::common;
use super::strings::array_of;
use crate::fault::{Fault, Flow};
use crate::run::Machine;
use crate::value::{Buffer, Kind};
use crate::{Value, meter};

/// The steps that starting a search costs.
const SEARCH_COST: usize = 50;
const NANOS_PER_STEP: u128 = 20;
/// For one search, so that a thread which was merely paused does not fail its script.
const MOST_TIMED_STEPS: u128 = 2_000_000;

pub(crate) struct Pattern {
    source: String,
    flags: String,
    anywhere: shoal_jregex::Pattern,
    whole: OnceLock<shoal_model::Result<shoal_jregex::Pattern>>,
}

/// The bytes that each group matched.
type Groups = Vec<Option<Range<usize>>>;

#[derive(Default)]
pub(crate) struct Matcher {
    from: Cell<usize>,
    groups: RefCell<Option<Groups>>,
}

/// The engine does not count its backtracking, so a search is charged by its time. One that gives up cannot be caught.
fn metered<T, E: std::fmt::Display>(search: impl FnOnce() -> Result<T, E>) -> Flow<T> {
    let started = Instant::now();
    let result = search();
    meter::steps(SEARCH_COST + (started.elapsed().as_nanos() / NANOS_PER_STEP).min(MOST_TIMED_STEPS) as usize)?;
    result.map_err(|error| Fault::limit(format!("a regular expression takes too long: {error}")))
}

impl Pattern {
    /// What one is taken to hold once it has been used.
    pub const BYTES: usize = 256 << 10;

    pub fn new(source: &str, letters: &str) -> Flow<Self> {
        let name = |letter| match letter {
            'c' => "CANON_EQ",
            'i' => "CASE_INSENSITIVE",
            'l' => "LITERAL",
            'm' => "MULTILINE",
            's' => "DOTALL",
            'U' => "UNICODE_CHARACTER_CLASS",
            'u' => "UNICODE_CASE",
            _ => "COMMENTS",
        };
        let flags = letters.chars().map(name).collect::<Vec<_>>().join("|");
        let anywhere = shoal_jregex::Pattern::java(source, &flags)?;
        Ok(Self { source: source.to_owned(), flags, anywhere, whole: OnceLock::new() })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    fn whole(&self) -> Flow<&shoal_jregex::Pattern> {
        let compile = || {
            let body =
                if self.flags.contains("LITERAL") { format!(r"\Q{}\E", self.source) } else { self.source.clone() };
            let end_of_comment = if self.flags.contains("COMMENTS") { "\n" } else { "" };
            shoal_jregex::Pattern::java(&format!(r"\A(?:{body}{end_of_comment})\z"), &self.flags.replace("LITERAL", ""))
        };
        self.whole.get_or_init(compile).as_ref().map_err(|error| error.clone().into())
    }

    pub fn finds(&self, text: &str) -> Flow<bool> {
        meter::steps(text.len())?;
        metered(|| self.anywhere.is_match(text))
    }

    pub fn matches(&self, text: &str) -> Flow<bool> {
        meter::steps(text.len())?;
        let whole = self.whole()?;
        metered(|| whole.is_match(text))
    }
}

/// The first match from `from`, which is moved past it.
fn search<'t>(
    pattern: &shoal_jregex::Pattern,
    text: &'t str,
    from: &Cell<usize>,
) -> Flow<Option<(Range<usize>, shoal_jregex::Captures<'t, str>)>> {
    let start = from.get();
    if start > text.len() {
        return Ok(None);
    }
    let captures = metered(|| pattern.regex().captures_from_pos(text, start))?;
    let found = captures.and_then(|captures| Some((captures.get(0)?.range(), captures)));
    from.set(match &found {
        Some((range, _)) if !range.is_empty() => range.end,
        Some((range, _)) => range.end + text[range.end..].chars().next().map_or(1, char::len_utf8),
        None => text.len() + 1,
    });
    meter::steps(pattern.groups() + from.get().saturating_sub(start)).map(|()| found)
}

fn groups_of(captures: &shoal_jregex::Captures<'_, str>) -> Groups {
    captures.iter().map(|group| group.map(|group| group.range())).collect()
}

fn replace(
    pattern: &Pattern,
    text: &str,
    all: bool,
    mut write: impl FnMut(&shoal_jregex::Captures<'_, str>, &mut Buffer) -> Flow<()>,
) -> Flow<Value> {
    let (mut out, mut done, from) = (Buffer::default(), 0, Cell::new(0));
    while let Some((range, captures)) = search(&pattern.anywhere, text, &from)? {
        out.push(text.get(done..range.start).unwrap_or(""))?;
        write(&captures, &mut out)?;
        done = range.end;
        if !all {
            break;
        }
    }
    out.push(&text[done..]).map(|()| out.finish())
}

/// `text.replaceAll(pattern, matcher -> ...)`
pub(super) fn replace_by(
    machine: &mut Machine,
    pattern: &Value,
    text: &Value,
    function: &Value,
    all: bool,
) -> Flow<Value> {
    replace(pattern.pattern()?, text.string()?, all, |captures, out| {
        let matcher = Matcher { groups: Some(groups_of(captures)).into(), ..Matcher::default() };
        let matcher = Value::object(Kind::Matcher(Box::new(matcher)), [pattern.clone(), text.clone()]);
        out.push(machine.apply_to(function, &matcher)?.string()?)
    })
}

pub(super) fn call(this: &Value, pattern: &Pattern, name: &str, arguments: &[Value]) -> Flow<Value> {
    match (name, arguments) {
        ("pattern", []) => Ok(pattern.source().into()),
        ("matcher", [text]) => {
            Ok(Value::object(Kind::Matcher(Box::default()), [this.clone(), text.string().map(|_| text.clone())?]))
        }
        ("split", [text]) => split(pattern, text.string()?, 0),
        ("split", [text, limit]) => split(pattern, text.string()?, limit.int()?),
        _ => common(this, name, arguments),
    }
}

/// A limit of 0 drops the empty pieces at the end.
fn split(pattern: &Pattern, text: &str, limit: i32) -> Flow<Value> {
    let (mut pieces, mut done, from) = (Vec::new(), 0, Cell::new(0));
    while (limit <= 0 || pieces.len() + 1 < limit as usize)
        && let Some((range, _)) = search(&pattern.anywhere, text, &from)?
    {
        pieces.extend(text.get(done..range.start).filter(|_| range.end > 0));
        done = range.end;
    }
    pieces.push(&text[done..]);
    while limit == 0 && done > 0 && pieces.pop_if(|piece| piece.is_empty()).is_some() {}
    array_of(pieces)
}

impl Matcher {
    pub(super) fn call(&self, this: &Value, parts: &[Value], name: &str, arguments: &[Value]) -> Flow<Value> {
        let (pattern, text) = (parts[0].pattern()?, parts[1].string()?);
        let find = |regex, from, anchored: bool| {
            let found = search(regex, text, from)?.filter(|(range, _)| !anchored || range.start == 0);
            self.groups.replace(found.as_ref().map(|(_, captures)| groups_of(captures)));
            Ok(Value::Bool(found.is_some()))
        };
        let start = Cell::new(0);
        match (name, arguments) {
            ("find", []) => find(&pattern.anywhere, &self.from, false),
            ("find", [from]) => {
                self.from.set(
                    text.byte_of(from.long()?)?
                        .ok_or_else(|| Fault::out_of_bounds(from.as_i64().unwrap_or(0), text.len()))?,
                );
                find(&pattern.anywhere, &self.from, false)
            }
            ("matches", []) => find(pattern.whole()?, &start, true),
            ("lookingAt", []) => find(&pattern.anywhere, &start, true),
            ("reset", []) => {
                self.from.set(0);
                self.groups.take();
                Ok(this.clone())
            }
            ("groupCount", []) => Ok(Value::count(pattern.anywhere.groups() - 1)),
            ("group" | "namedGroup", [] | [_]) => match self.group(pattern, arguments.first())? {
                Some(range) => meter::scan(range.len()).map(|()| text[range].into()),
                None => Ok(Value::Null),
            },
            ("start" | "end", [] | [_]) => match self.group(pattern, arguments.first())? {
                Some(range) => text.index_of(if name == "start" { range.start } else { range.end }).map(Value::count),
                None => Ok(Value::Int(-1)),
            },
            ("replaceAll" | "replaceFirst", [replacement]) => {
                // As in Java, a replacement is read only if something matches.
                let (written, parsed) = (replacement.string()?, OnceCell::new());
                meter::steps(written.len())?;
                replace(pattern, text, name == "replaceAll", |captures, out| {
                    let parsed = parsed.get_or_init(|| Replacement::parse(&pattern.anywhere, written));
                    parsed.as_ref().map_err(Clone::clone)?.parts(captures).try_for_each(|part| out.push(part))
                })
            }
            _ => common(this, name, arguments),
        }
    }

    fn group(&self, pattern: &Pattern, which: Option<&Value>) -> Flow<Option<Range<usize>>> {
        let groups = self.groups.borrow();
        let groups = groups.as_ref().ok_or_else(|| Fault::new("IllegalStateException", "No match found"))?;
        let number = match which {
            None => Some(0),
            Some(Value::Str(name)) => pattern.anywhere.regex().capture_names().position(|known| known == Some(name)),
            Some(number) => number.long()?.try_into().ok(),
        };
        let absent = || format!("No group {}", which.and_then(|which| which.text().ok()).unwrap_or_default());
        number
            .and_then(|number| groups.get(number))
            .cloned()
            .ok_or_else(|| Fault::new("IndexOutOfBoundsException", absent()))
    }
}
