//! The segments that a query's ranges leave in play. The others are not read, which matters once they are cold.

use shoal_segment::{Segment, Snapshot};

use crate::expr::{Expr, Occur};

/// For each segment, whether it is ruled out. Empty if none is cold.
pub fn ruled_out(expr: &Expr<'_>, snapshot: &Snapshot) -> Vec<bool> {
    let segments = if snapshot.has_cold() { snapshot.segments.as_slice() } else { &[] };
    let judge = |segment: &Segment| {
        let is_in_play = may_match(expr, segment);
        if is_in_play && segment.is_cold() {
            announce(expr, segment);
        }
        !is_in_play
    };
    segments.iter().map(|live| judge(&live.segment)).collect()
}

/// Opening a cold dictionary or column reads nothing, but has its head loaded along with whatever is read first.
fn announce(expr: &Expr<'_>, segment: &Segment) {
    match expr {
        Expr::Term(field, _) | Expr::Terms(field, _) => drop(segment.terms(field.id)),
        Expr::Counted(counted) => drop(segment.terms(counted.field().id)),
        Expr::Values(field, _) | Expr::Points(field, ..) | Expr::Flag(field, _) => drop(segment.column(field.id)),
        Expr::Bool(clauses, _) => clauses.iter().for_each(|(_, clause)| announce(clause, segment)),
        Expr::DisMax(clauses, _) => clauses.iter().for_each(|clause| announce(clause, segment)),
        _ => wrapped(expr).into_iter().for_each(|inner| announce(inner, segment)),
    }
}

fn may_match(expr: &Expr<'_>, segment: &Segment) -> bool {
    match expr {
        Expr::Values(field, ranges) => segment
            .column_bounds(field.id)
            .is_some_and(|(min, max)| ranges.iter().any(|&(low, high)| low <= max && high >= min)),
        Expr::Bool(clauses, required) => {
            let of = |occur| clauses.iter().filter(move |(it, _)| *it == occur).map(|(_, clause)| clause);
            of(Occur::Must).chain(of(Occur::Filter)).all(|clause| may_match(clause, segment))
                && (*required == 0 || of(Occur::Should).any(|clause| may_match(clause, segment)))
        }
        _ => wrapped(expr).is_none_or(|inner| may_match(inner, segment)),
    }
}

/// What an expression is made of, if it matches nothing that this does not.
fn wrapped<'e, 'a>(expr: &'e Expr<'a>) -> Option<&'e Expr<'a>> {
    match expr {
        Expr::Constant(inner)
        | Expr::Boost(inner, _)
        | Expr::MinScore(inner, _)
        | Expr::Expanded(_, inner)
        | Expr::Cached(_, inner)
        | Expr::Refined { candidates: inner, .. } => Some(inner),
        _ => None,
    }
}
