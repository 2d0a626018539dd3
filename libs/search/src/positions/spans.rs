//! The spans of a document, in the order and number that Lucene's iterators give them, as each adds to the score.

use shoal_mapping::Field;
use shoal_model::Result;
use shoal_segment::{DocId, Segment};

use super::{Choices, Cursors, any_of};
use crate::expr::{Expr, Occur};

pub enum Spans<'a> {
    Terms(&'a Field, Choices),
    /// Each clause after so many positions of anything. Only an ordered one has those.
    Near {
        clauses: Vec<(u32, Self)>,
        slop: i32,
        in_order: bool,
    },
    Or(Vec<Self>),
    First(Box<Self>, u32),
    Not {
        include: Box<Self>,
        exclude: Box<Self>,
        pre: u32,
        post: u32,
    },
    Containing {
        big: Box<Self>,
        little: Box<Self>,
    },
    Within {
        big: Box<Self>,
        little: Box<Self>,
    },
}

#[derive(Clone, Copy)]
pub struct Span {
    start: i64,
    /// Past the last position.
    end: i64,
    /// How loose the match is.
    pub width: i64,
}

type Finder<'s> = Box<dyn FnMut(DocId) -> Vec<Span> + 's>;

impl<'a> Spans<'a> {
    pub fn phrase(clauses: Vec<(u32, Self)>) -> Self {
        Self::Near { clauses, slop: 0, in_order: true }
    }

    /// Those whose terms are in a match.
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Terms(..) => Vec::new(),
            Self::Near { clauses, .. } => clauses.iter().map(|(_, clause)| clause).collect(),
            Self::Or(clauses) => clauses.iter().collect(),
            Self::First(inner, _) | Self::Not { include: inner, .. } => vec![inner],
            Self::Containing { big, little } | Self::Within { big, little } => vec![big, little],
        }
    }

    pub fn candidates(&self) -> Expr<'a> {
        let occur = match self {
            Self::Terms(field, terms) => return any_of(field, terms),
            Self::Or(_) => Occur::Should,
            _ => Occur::Must,
        };
        Expr::each(occur, self.parts().into_iter().map(Self::candidates))
    }

    pub fn scoring_terms<'s>(&'s self, out: &mut Vec<(&'a Field, &'s Vec<u8>)>) {
        if let Self::Terms(field, terms) = self {
            out.extend(terms.iter().map(|term| (*field, term)));
        }
        self.parts().into_iter().for_each(|part| part.scoring_terms(out));
    }

    pub fn open<'s>(&'s self, segment: &'s Segment) -> Result<Finder<'s>> {
        if let Self::Terms(field, terms) = self {
            let (mut cursors, mut positions) = (Cursors::open(segment, field, terms, true)?, Vec::new());
            return Ok(Box::new(move |doc| {
                cursors.positions(doc, &mut positions);
                positions.iter().map(|&at| Span { start: at.into(), end: i64::from(at) + 1, width: 0 }).collect()
            }));
        }
        let mut parts = self.parts();
        if let Self::Not { exclude, .. } = self {
            parts.push(exclude);
        }
        let mut parts: Vec<_> = parts.into_iter().map(|part| part.open(segment)).collect::<Result<_>>()?;
        Ok(Box::new(move |doc| self.combine(parts.iter_mut().map(|find| find(doc)).collect())))
    }

    fn combine(&self, mut lists: Vec<Vec<Span>>) -> Vec<Span> {
        match self {
            Self::Near { clauses, slop, in_order: true } => ordered(clauses, &lists, (*slop).into()),
            Self::Near { slop, .. } => unordered(&lists, (*slop).into()),
            Self::Terms(..) | Self::Or(_) => {
                let mut all = lists.concat();
                all.sort_by_key(|span| (span.start, span.end));
                all
            }
            Self::First(_, end) => lists.concat().into_iter().filter(|span| span.end <= (*end).into()).collect(),
            Self::Not { pre, post, .. } => keep(
                &mut lists,
                |own, other| other.end <= own.start - i64::from(*pre),
                |own, other| other.is_none_or(|other| other.start - i64::from(*post) >= own.end),
            ),
            Self::Containing { .. } => keep(
                &mut lists,
                |big, little| little.start < big.start,
                |big, little| little.is_some_and(|little| little.end <= big.end),
            ),
            Self::Within { .. } => {
                lists.reverse();
                keep(
                    &mut lists,
                    |little, big| big.end < little.end,
                    |little, big| big.is_some_and(|big| big.start <= little.start),
                )
            }
        }
    }
}

/// Filters the first list by the next item of the second that is not behind.
pub fn keep<T: Copy>(
    lists: &mut [Vec<T>],
    is_behind: impl Fn(T, T) -> bool,
    accepts: impl Fn(T, Option<T>) -> bool,
) -> Vec<T> {
    let mut kept = std::mem::take(&mut lists[0]);
    let mut others = lists[1].iter().copied().peekable();
    kept.retain(|&own| {
        while others.next_if(|&other| is_behind(own, other)).is_some() {}
        accepts(own, others.peek().copied())
    });
    kept
}

fn ordered(clauses: &[(u32, Spans<'_>)], lists: &[Vec<Span>], slop: i64) -> Vec<Span> {
    let (mut found, mut places) = (Vec::new(), vec![0; lists.len()]);
    let lead = i64::from(clauses[0].0);
    for first in lists[0].iter().filter(|first| first.start >= lead) {
        let mut whole = Span { start: first.start - lead, end: first.end, width: 0 };
        for ((list, place), (gap, _)) in lists.iter().zip(&mut places).zip(clauses).skip(1) {
            let from = whole.end + i64::from(*gap);
            *place += list[*place..].iter().take_while(|span| span.start < from).count();
            let Some(next) = list.get(*place) else { return found };
            (whole.width, whole.end) = (whole.width + next.start - from, next.end);
        }
        found.extend((whole.width <= slop).then_some(whole));
    }
    found
}

/// Where two clauses have the same span, which moves on first changes what is found. So this is Lucene's own heap,
/// of each clause's spans from the current one on.
fn unordered(lists: &[Vec<Span>], slop: i64) -> Vec<Span> {
    let is_before = |a: &[Span], b: &[Span]| (a[0].start, a[0].end) < (b[0].start, b[0].end);
    let (mut heap, mut found): (Vec<&[Span]>, _) = (Vec::new(), Vec::new());
    if lists.is_empty() || lists.iter().any(Vec::is_empty) {
        return found;
    }
    for list in lists {
        let mut at = heap.len();
        heap.push(list);
        while at > 0 && is_before(heap[at], heap[(at - 1) / 2]) {
            heap.swap(at, (at - 1) / 2);
            at = (at - 1) / 2;
        }
    }
    let mut end = 0;
    loop {
        end = heap.iter().map(|rest| rest[0].end).fold(end, i64::max);
        let (start, filled) = (heap[0][0].start, heap.iter().map(|rest| rest[0].end - rest[0].start).sum::<i64>());
        found.extend((end - start - filled <= slop).then_some(Span { start, end, width: end - start }));
        heap[0] = &heap[0][1..];
        if heap[0].is_empty() {
            return found;
        }
        let mut at = 0;
        while 2 * at + 1 < heap.len() {
            let left = 2 * at + 1;
            let child = left + usize::from(heap.get(left + 1).is_some_and(|right| is_before(right, heap[left])));
            if !is_before(heap[child], heap[at]) {
                break;
            }
            heap.swap(at, child);
            at = child;
        }
    }
}
