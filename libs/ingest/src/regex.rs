//! Splitting and replacing as Java's strings do.

use std::ops::Range;

use shoal_jregex::{Captures, Pattern, Replacement};
use shoal_model::Result;

use crate::allowance::Allowance;

/// Unlike Rust's iterators, it finds an empty match right after another match.
fn matches<'t>(
    pattern: &Pattern,
    text: &'t str,
    allowance: &Allowance,
) -> impl Iterator<Item = Result<(Range<usize>, Captures<'t, str>)>> {
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let captures = match pattern.captures_from(text, next.take()?, || allowance.check(0)) {
            Ok(captures) => captures?,
            Err(error) => return Some(Err(error)),
        };
        let range = captures.get(0)?.range();
        let skipped = if range.is_empty() { text[range.end..].chars().next().map(char::len_utf8) } else { Some(0) };
        next = skipped.map(|skipped| range.end + skipped);
        Some(Ok((range, captures)))
    })
}

pub(crate) fn replace(pattern: &Pattern, text: &str, new: &Replacement, allowance: &Allowance) -> Result<String> {
    let (mut out, mut done) = (String::new(), 0);
    for found in matches(pattern, text, allowance) {
        let (range, captures) = found?;
        allowance.check(out.len() + new.parts(&captures).map(str::len).sum::<usize>())?;
        out.push_str(&text[done..range.start.max(done)]);
        out.extend(new.parts(&captures));
        done = range.end;
    }
    Ok(out + &text[done..])
}

/// The text around each separator. An empty one at the start separates nothing.
pub(crate) fn split<'t>(
    pattern: &Pattern,
    text: &'t str,
    keeps_trailing: bool,
    allowance: &Allowance,
) -> Result<Vec<&'t str>> {
    let (mut pieces, mut done) = (Vec::new(), 0);
    for found in matches(pattern, text, allowance) {
        let (range, _) = found?;
        // Each piece is about to become a value.
        allowance.check(pieces.len() * 6 * size_of::<&str>())?;
        if range.end > 0 {
            pieces.push(&text[done..range.start.max(done)]);
            done = range.end;
        }
    }
    pieces.push(&text[done..]);
    while !keeps_trailing && done > 0 && pieces.pop_if(|piece| piece.is_empty()).is_some() {}
    Ok(pieces)
}

pub(crate) fn split_once<'t>(
    pattern: &Pattern,
    text: &'t str,
    allowance: &Allowance,
) -> Result<Option<(&'t str, &'t str)>> {
    let first = matches(pattern, text, allowance)
        .find(|found| !matches!(found, Ok((range, _)) if range.end == 0))
        .transpose()?;
    Ok(first.map(|(range, _)| (&text[..range.start], &text[range.end..])))
}
