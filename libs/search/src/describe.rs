//! An expression in the notation of Lucene's queries.

use std::fmt::{self, Display, Formatter};

use shoal_mapping::Field;
use shoal_rows::sortable;

use crate::expr::{Expr, Occur};
use crate::positions::{Choices, Counted, Spans};

/// A query and its clauses, for `profile`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    pub kind: &'static str,
    pub description: String,
    pub children: Vec<Outline>,
}

impl Expr<'_> {
    pub fn outline(&self) -> Outline {
        let (kind, children): (_, Vec<_>) = match self {
            Self::Nothing(_) => ("MatchNoDocsQuery", vec![]),
            Self::Everything => ("MatchAllDocsQuery", vec![]),
            Self::Term(..) | Self::Flag(..) => ("TermQuery", vec![]),
            Self::Counted(counted) => match **counted {
                Counted::Together { .. } => ("SynonymQuery", vec![]),
                Counted::Phrase { .. } => ("PhraseQuery", vec![]),
                Counted::Spans(..) => ("SpanQuery", vec![]),
            },
            Self::Blended(..) => ("BlendedTermQuery", vec![]),
            Self::Terms(..) | Self::Expanded(..) => ("MultiTermQuery", vec![]),
            Self::Values(..) => ("PointRangeQuery", vec![]),
            Self::Points(..) => ("LatLonPointQuery", vec![]),
            Self::Bool(clauses, _) => ("BooleanQuery", clauses.iter().map(|(_, clause)| clause).collect()),
            Self::DisMax(clauses, _) => ("DisjunctionMaxQuery", clauses.iter().collect()),
            Self::Constant(inner) => ("ConstantScoreQuery", vec![inner]),
            Self::Boost(inner, _) => ("BoostQuery", vec![inner]),
            Self::MinScore(inner, _) | Self::Cached(_, inner) => return inner.outline(),
            Self::Nested { objects, .. } => ("ToParentBlockJoinQuery", vec![objects]),
            Self::Refined { candidates, parts, rule } if rule.reads_scores => {
                (rule.kind, [&**candidates].into_iter().chain(parts).collect())
            }
            Self::Refined { rule, .. } => (rule.kind, vec![]),
        };
        Outline { kind, description: self.to_string(), children: children.into_iter().map(Self::outline).collect() }
    }

    fn enclosed(&self) -> String {
        if matches!(self, Self::Bool(..)) { format!("({self})") } else { self.to_string() }
    }
}

fn joined(items: impl IntoIterator<Item = String>, between: &str) -> String {
    items.into_iter().collect::<Vec<_>>().join(between)
}

fn term(field: &Field, term: &[u8]) -> String {
    format!("{}:{}", field.name, String::from_utf8_lossy(term))
}

fn suffix(sign: char, number: f32, default: f32) -> String {
    if number == default { String::new() } else { format!("{sign}{number:?}") }
}

fn value(field: &Field, stored: u64) -> String {
    use shoal_mapping::NumberCodec::{I64, U64};
    match field.codec() {
        Some(I64) => sortable::to_i64(stored).to_string(),
        Some(U64) | None => stored.to_string(),
        Some(_) if stored == 0 || stored == u64::MAX => "*".into(),
        Some(codec) => format!("{:?}", codec.to_f64(stored)),
    }
}

impl Display for Expr<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing(why) => write!(f, "MatchNoDocsQuery(\"{why}\")"),
            Self::Everything => f.write_str("*:*"),
            Self::Term(field, text) => f.write_str(&term(field, text)),
            Self::Counted(counted) => counted.fmt(f),
            Self::Blended(terms, _) => {
                let terms = terms.iter().map(|(field, text, boost)| term(field, text) + &suffix('^', *boost, 1.0));
                write!(f, "blended(terms:[{}])", joined(terms, ", "))
            }
            Self::Terms(field, selection) => write!(f, "{}:{selection}", field.name),
            Self::Values(field, ranges) => match ranges.as_slice() {
                [(0, u64::MAX)] => write!(f, "FieldExistsQuery [field={}]", field.name),
                &[(low, high)] => write!(f, "{}:[{} TO {}]", field.name, value(field, low), value(field, high)),
                _ => write!(f, "{}:{{{}}}", field.name, joined(ranges.iter().map(|&(low, _)| value(field, low)), " ")),
            },
            Self::Flag(field, flag) => f.write_str(&term(field, if *flag { b"T" } else { b"F" })),
            Self::Bool(clauses, required) => {
                let sign = |occur| match occur {
                    Occur::Must => "+",
                    Occur::Filter => "#",
                    Occur::Should => "",
                    Occur::MustNot => "-",
                };
                let list =
                    joined(clauses.iter().map(|(occur, clause)| format!("{}{}", sign(*occur), clause.enclosed())), " ");
                if *required > 0 { write!(f, "({list})~{required}") } else { f.write_str(&list) }
            }
            Self::DisMax(clauses, tie_breaker) => {
                write!(f, "({}){}", joined(clauses.iter().map(Self::enclosed), " | "), suffix('~', *tie_breaker, 0.0))
            }
            Self::Constant(inner) => write!(f, "ConstantScore({inner})"),
            Self::Boost(inner, boost) => write!(f, "({inner})^{boost:?}"),
            Self::MinScore(inner, _) | Self::Cached(_, inner) => inner.fmt(f),
            Self::Expanded(written, _) | Self::Points(.., written) => f.write_str(written),
            Self::Nested { objects, .. } => write!(f, "ToParentBlockJoinQuery ({objects})"),
            Self::Refined { candidates, rule, .. } if rule.reads_scores => write!(f, "{} ({candidates})", rule.label),
            Self::Refined { rule, .. } => f.write_str(&rule.label),
        }
    }
}

fn word(choices: &Choices) -> String {
    let all = String::from_utf8_lossy(&choices.join(&b' ')).into_owned();
    if choices.len() == 1 { all } else { format!("({all})") }
}

impl Display for Counted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Together { fields, terms } => match fields.as_slice() {
                [(field, 1.0)] => write!(f, "Synonym({})", joined(terms.iter().map(|text| term(field, text)), " ")),
                _ => {
                    let fields = fields.iter().map(|(field, weight)| field.name.clone() + &suffix('^', *weight, 1.0));
                    write!(f, "CombinedFieldQuery(({})({}))", joined(fields, " "), word(terms))
                }
            },
            Self::Phrase { field, words, slop } => {
                let holes =
                    |at: usize| at.checked_sub(1).map_or(0, |last| (words[at].1 - words[last].1).saturating_sub(1));
                let words = (0..words.len()).map(|at| "? ".repeat(holes(at) as usize) + &word(&words[at].0));
                write!(f, "{}:\"{}\"", field.name, joined(words, " "))?;
                if *slop > 0 { write!(f, "~{slop}") } else { Ok(()) }
            }
            Self::Spans(_, spans) => spans.fmt(f),
        }
    }
}

impl Display for Spans<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let parts = joined(self.parts().iter().map(ToString::to_string), ", ");
        match self {
            Self::Terms(field, terms) => match terms.as_slice() {
                [only] => f.write_str(&term(field, only)),
                _ => write!(f, "spanOr([{}])", joined(terms.iter().map(|text| term(field, text)), ", ")),
            },
            Self::Near { slop, in_order, .. } => write!(f, "spanNear([{parts}], {slop}, {in_order})"),
            Self::Or(_) => write!(f, "spanOr([{parts}])"),
            Self::First(_, end) => write!(f, "spanFirst({parts}, {end})"),
            Self::Not { exclude, pre, post, .. } => write!(f, "spanNot({parts}, {exclude}, {pre}, {post})"),
            Self::Containing { .. } => write!(f, "SpanContaining({parts})"),
            Self::Within { .. } => write!(f, "SpanWithin({parts})"),
        }
    }
}
