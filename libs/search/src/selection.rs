//! Sets of terms, and finding them in a dictionary.

use std::fmt;
use std::ops::{Bound, Range, RangeBounds};

use shoal_model::Result;
use shoal_resources::Cancel;
use shoal_segment::Terms;

use crate::Pattern;
use crate::node::{ValueRange, united};
use crate::pattern::with_prefix;

pub type TermRange = (Bound<Vec<u8>>, Bound<Vec<u8>>);
type TermTest = Box<dyn Fn(&[u8]) -> bool + Send + Sync>;

pub enum Selection {
    List(Vec<Vec<u8>>),
    Ranges(Vec<TermRange>),
    Pattern(Pattern),
    /// Asks of every term. With its description.
    Test(String, TermTest),
}

impl Selection {
    pub fn matches(&self, term: &[u8]) -> bool {
        match self {
            Self::List(list) => list.iter().any(|listed| listed == term),
            Self::Ranges(ranges) => ranges.iter().any(|(low, high)| {
                RangeBounds::<[u8]>::contains(
                    &(low.as_ref().map(Vec::as_slice), high.as_ref().map(Vec::as_slice)),
                    term,
                )
            }),
            Self::Pattern(pattern) => pattern.matches(term),
            Self::Test(_, test) => test(term),
        }
    }

    /// Ascending and apart.
    pub fn ordinals(&self, terms: Terms<'_>, cancel: &Cancel) -> Result<Vec<ValueRange>> {
        let runs: Vec<Range<u32>> = match self {
            Self::List(list) => {
                list.iter().filter_map(|term| terms.get(term)).map(|info| info.ord..info.ord + 1).collect()
            }
            Self::Ranges(ranges) => ranges.iter().map(|(low, high)| between(terms, low, high)).collect(),
            Self::Pattern(pattern) => pattern.runs(terms, cancel)?,
            Self::Test(_, test) => passing(terms, with_prefix(terms, &[]), cancel, test)?,
        };
        let runs = runs.into_iter().filter(|run| !run.is_empty());
        Ok(united(runs.map(|run| (run.start.into(), u64::from(run.end) - 1)).collect()))
    }
}

fn between(terms: Terms<'_>, low: &Bound<Vec<u8>>, high: &Bound<Vec<u8>>) -> Range<u32> {
    let past = |term: &[u8]| terms.lower_bound(&[term, &[0]].concat());
    let start = match low {
        Bound::Included(term) => terms.lower_bound(term),
        Bound::Excluded(term) => past(term),
        Bound::Unbounded => 0,
    };
    let end = match high {
        Bound::Included(term) => past(term),
        Bound::Excluded(term) => terms.lower_bound(term),
        Bound::Unbounded => terms.term_count(),
    };
    start..end
}

pub fn passing(
    terms: Terms<'_>,
    among: Range<u32>,
    cancel: &Cancel,
    test: impl Fn(&[u8]) -> bool,
) -> Result<Vec<Range<u32>>> {
    let (mut runs, mut cursor) = (Vec::new(), terms.cursor());
    for ord in among {
        cancel.check()?;
        if cursor.seek_ord(ord).is_some() && test(cursor.term()) {
            add_to_runs(&mut runs, ord);
        }
    }
    Ok(runs)
}

#[inline]
pub fn add_to_runs(runs: &mut Vec<Range<u32>>, ord: u32) {
    match runs.last_mut() {
        Some(run) if run.end == ord => run.end += 1,
        _ => runs.push(ord..ord + 1),
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = |bound: &Bound<Vec<u8>>, [included, excluded]: [char; 2]| match bound {
            Bound::Included(term) => (included, String::from_utf8_lossy(term).into_owned()),
            Bound::Excluded(term) => (excluded, String::from_utf8_lossy(term).into_owned()),
            Bound::Unbounded => (included, "*".into()),
        };
        match self {
            Self::List(list) => write!(f, "({})", String::from_utf8_lossy(&list.join(&b' '))),
            Self::Ranges(ranges) => ranges.iter().try_for_each(|(low, high)| {
                let ((open, low), (close, high)) = (end(low, ['[', '{']), end(high, [']', '}']));
                write!(f, "{open}{low} TO {high}{close}")
            }),
            Self::Pattern(Pattern { written, .. }) | Self::Test(written, _) => f.write_str(written),
        }
    }
}
