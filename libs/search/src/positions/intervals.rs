//! The minimal intervals of a document: those that hold no other. So a list ascends by its starts and by its ends.

use std::cmp::Reverse;
use std::sync::Arc;

use shoal_dsl::query::IntervalRelation;
use shoal_mapping::Field;
use shoal_model::Result;
use shoal_segment::{DocId, Segment};

use super::spans::keep;
use super::{Choices, Cursors, any_of, clauses_of};
use crate::expr::{Expr, Occur};
use crate::rule::{Judge, Judges};
use crate::scripts::Program;
use crate::window::MISS;

#[derive(Clone)]
pub enum Intervals<'a> {
    Terms(&'a Field, Choices),
    /// Starts so many positions earlier.
    Extended(Box<Self>, u32),
    /// One right after the other.
    Block(Vec<Self>),
    Ordered(Vec<Self>),
    Unordered(Vec<Self>),
    /// So many intervals in a row of one source.
    Repeated(Box<Self>, usize),
    Or(Vec<Self>),
    MaxGaps(Box<Self>, u32),
    Related(Box<Self>, IntervalRelation, Box<Self>),
    Scripted(Box<Self>, Arc<Program<'a>>),
}

#[derive(Clone, Copy)]
struct Interval {
    start: i64,
    /// The last position.
    end: i64,
    gaps: i64,
    /// The positions that it takes up in an interval around it.
    width: i64,
}

impl Interval {
    fn new(start: i64, end: i64, filled: i64) -> Self {
        Self { start, end, gaps: end - start + 1 - filled, width: end - start + 1 }
    }
}

type Finder<'s> = Box<dyn FnMut(DocId) -> Result<Vec<Interval>> + 's>;

impl<'a> Intervals<'a> {
    fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Terms(..) => Vec::new(),
            Self::Block(all) | Self::Ordered(all) | Self::Unordered(all) | Self::Or(all) => all.iter().collect(),
            Self::Extended(one, _) | Self::Repeated(one, _) | Self::MaxGaps(one, _) | Self::Scripted(one, _) => {
                vec![one]
            }
            Self::Related(one, _, other) => vec![one, other],
        }
    }

    /// The clauses that it counts as.
    pub fn size(&self) -> usize {
        match self {
            Self::Terms(_, terms) => clauses_of(terms),
            _ => self.parts().into_iter().map(Self::size).sum::<usize>().max(1),
        }
    }

    pub fn candidates(&self) -> Expr<'a> {
        use IntervalRelation::{NotContainedBy, NotContaining, NotOverlapping};
        let occur = match self {
            Self::Terms(field, terms) => return any_of(field, terms),
            Self::Related(one, NotContainedBy | NotContaining | NotOverlapping, _) => return one.candidates(),
            Self::Or(_) => Occur::Should,
            _ => Occur::Must,
        };
        Expr::each(occur, self.parts().into_iter().map(Self::candidates))
    }

    /// The fewest positions that an interval can take.
    pub fn min_extent(&self) -> i64 {
        match self {
            Self::Terms(..) => 1,
            Self::Extended(inner, before) => inner.min_extent() + i64::from(*before),
            Self::Repeated(inner, _) | Self::Related(inner, ..) => inner.min_extent(),
            Self::Or(all) => all.iter().map(Self::min_extent).min().unwrap_or(0),
            _ => self.parts().into_iter().map(Self::min_extent).sum(),
        }
    }

    fn open<'s>(&'s self, segment: &'s Segment) -> Result<Finder<'s>> {
        if let Self::Terms(field, terms) = self {
            let (mut cursors, mut positions) = (Cursors::open(segment, field, terms, true)?, Vec::new());
            return Ok(Box::new(move |doc| {
                cursors.positions(doc, &mut positions);
                positions.dedup();
                Ok(positions.iter().map(|&at| Interval::new(at.into(), at.into(), 1)).collect())
            }));
        }
        let mut parts: Vec<_> = self.parts().into_iter().map(|part| part.open(segment)).collect::<Result<_>>()?;
        // Only a repeat that is directly within another interval leaves its own gaps to that one.
        let keeps_width = matches!(self, Self::Repeated(..)) || matches!(self, Self::Or(all) if all.len() == 1);
        let mut test = if let Self::Scripted(_, program) = self { Some(program.interval_test()?) } else { None };
        Ok(Box::new(move |doc| {
            let mut found = self.combine(parts.iter_mut().map(|find| find(doc)).collect::<Result<_>>()?);
            if !keeps_width {
                found.iter_mut().for_each(|one| one.width = one.end - one.start + 1);
            }
            let Some(test) = &mut test else { return Ok(found) };
            let passing =
                |one: Interval| test(one.start, one.end, one.gaps).map(|passes| passes.then_some(one)).transpose();
            found.into_iter().filter_map(passing).collect()
        }))
    }

    fn combine(&self, mut lists: Vec<Vec<Interval>>) -> Vec<Interval> {
        match self {
            Self::Terms(..) | Self::Scripted(..) => lists.concat(),
            Self::Extended(_, before) => {
                let start = |one: &Interval| (one.start - i64::from(*before)).max(0);
                lists[0]
                    .iter()
                    .map(|one| Interval { gaps: one.gaps, ..Interval::new(start(one), one.end, 0) })
                    .collect()
            }
            Self::Block(_) => chains(&lists, true),
            Self::Ordered(_) => minimal(chains(&lists, false)),
            Self::Unordered(_) => minimal(sweep(&lists)),
            Self::Repeated(_, count) => {
                let whole = |run: &[Interval]| {
                    let width = run.iter().map(|one| one.width).sum();
                    Interval { width, ..Interval::new(run[0].start, run[run.len() - 1].end, width) }
                };
                lists[0].windows(*count).map(whole).collect()
            }
            Self::Or(_) => minimal(lists.concat()),
            Self::MaxGaps(_, most) => lists[0].iter().copied().filter(|one| one.gaps <= (*most).into()).collect(),
            Self::Related(_, relation, _) => related(&mut lists, *relation),
        }
    }
}

fn minimal(mut all: Vec<Interval>) -> Vec<Interval> {
    all.sort_by_key(|one| (one.end, Reverse(one.start)));
    all.dedup_by(|next, kept| next.start <= kept.start);
    all
}

/// From each interval of the first list, the earliest of each later list that follows.
fn chains(lists: &[Vec<Interval>], must_touch: bool) -> Vec<Interval> {
    let chain = |first: &Interval| {
        let (end, filled) = lists[1..].iter().try_fold((first.end, first.width), |(end, filled), list| {
            let next = list.get(list.partition_point(|one| one.start <= end))?;
            (!must_touch || next.start == end + 1).then_some((next.end, filled + next.width))
        })?;
        Some(Interval::new(first.start, end, if must_touch { end - first.start + 1 } else { filled }))
    };
    lists[0].iter().filter_map(chain).collect()
}

/// From each start, the earliest interval of each list.
fn sweep(lists: &[Vec<Interval>]) -> Vec<Interval> {
    let from = |first: &Interval| {
        let (end, filled) = lists.iter().try_fold((first.end, 0), |(end, filled), list| {
            let next = list.get(list.partition_point(|one| one.start < first.start))?;
            Some((end.max(next.end), filled + next.width))
        })?;
        Some(Interval::new(first.start, end, filled))
    };
    lists.iter().flatten().filter_map(from).collect()
}

fn related(lists: &mut [Vec<Interval>], relation: IntervalRelation) -> Vec<Interval> {
    use IntervalRelation::{
        After, Before, ContainedBy, Containing, NotContainedBy, NotContaining, NotOverlapping, Overlapping,
    };
    let is_behind = |own: Interval, other: Interval| match relation {
        Containing => other.start < own.start,
        // Lucene also refuses an interval whose end is overlapped.
        NotContaining => other.start < own.start && other.end < own.end,
        ContainedBy | NotContainedBy => other.end < own.end,
        Overlapping | NotOverlapping => other.end < own.start,
        // To Lucene, the first position is before itself.
        Before => (other.start - 1).max(0) < own.end,
        After => false,
    };
    let holds = |own: Interval, other: Interval| match relation {
        Containing => other.end <= own.end,
        ContainedBy | NotContainedBy => other.start <= own.start,
        Overlapping | NotOverlapping | NotContaining => other.start <= own.end,
        Before => true,
        After => other.end < own.start,
    };
    let is_negated = matches!(relation, NotContaining | NotContainedBy | NotOverlapping);
    keep(lists, is_behind, |own, other| other.is_some_and(|other| holds(own, other)) != is_negated)
}

pub struct IntervalsRule<'a>(pub Intervals<'a>);

impl Judges for IntervalsRule<'_> {
    fn open<'s>(&'s self, segment: &'s Segment) -> Result<Judge<'s>> {
        let (mut find, min_extent) = (self.0.open(segment)?, self.0.min_extent());
        Ok(Box::new(move |doc, _, _| {
            let tightness = |one: &Interval| 1.0 / (one.end - one.start + 2 - min_extent).max(1) as f32;
            let frequency: f32 = find(doc)?.iter().map(tightness).sum();
            Ok(if frequency > 0.0 { (1.0 - 1.0 / (1.0 + frequency)).into() } else { MISS })
        }))
    }
}

impl std::fmt::Display for Intervals<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Terms(field, terms) => {
                return write!(f, "{}:{}", field.name, String::from_utf8_lossy(&terms.join(&b'|')));
            }
            Self::Extended(_, before) => write!(f, "EXTEND/{before}"),
            Self::Block(_) => f.write_str("BLOCK"),
            Self::Ordered(_) => f.write_str("ORDERED"),
            Self::Unordered(_) => f.write_str("UNORDERED"),
            Self::Repeated(_, count) => write!(f, "REPEAT/{count}"),
            Self::Or(_) => f.write_str("or"),
            Self::MaxGaps(_, most) => write!(f, "MAXGAPS/{most}"),
            Self::Related(_, relation, _) => write!(f, "{relation:?}"),
            Self::Scripted(_, program) => write!(f, "FILTER/{program}"),
        }?;
        write!(f, "({})", self.parts().iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
    }
}
