//! What a hit was sorted by, in a form that compares across shards and indices.

use std::cmp::Ordering;
use std::net::Ipv6Addr;

use serde::{Deserialize, Serialize};
use shoal_dsl::{SortMissing, SortSpec};

/// One value of a hit's `sort` array.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SortValue {
    /// No keyword or address. A missing number is the extreme of its type instead, as OpenSearch shows it.
    Missing,
    /// Also dates, booleans and `_doc`.
    Long(i64),
    Unsigned(u64),
    /// Also `_score`.
    Float(f32),
    Double(f64),
    /// A keyword, in UTF-8.
    Bytes(Box<[u8]>),
    /// IPv6, or IPv4 mapped into it.
    Ip([u8; 16]),
}

/// The values that can be compared with each other.
#[derive(Clone, Copy)]
enum Comparable<'a> {
    Integer(i128),
    Real(f64),
    Bytes(&'a [u8]),
    Missing,
}

impl SortValue {
    /// `Less` if a hit with this value comes before one with `other`. Numbers of different types compare exactly.
    pub fn compare(&self, other: &Self, spec: &SortSpec) -> Ordering {
        use Comparable::{Bytes, Integer, Missing, Real};
        let missing_goes = || match spec.field().map(|field| &field.missing) {
            Some(SortMissing::First) => Ordering::Less,
            _ => Ordering::Greater,
        };
        spec.order.apply(match (self.comparable(), other.comparable()) {
            (Missing, Missing) => Ordering::Equal,
            (Missing, _) => return missing_goes(),
            (_, Missing) => return missing_goes().reverse(),
            (Integer(a), Integer(b)) => a.cmp(&b),
            (Real(a), Real(b)) => a.total_cmp(&b),
            (Integer(a), Real(b)) => compare_mixed(a, b),
            (Real(a), Integer(b)) => compare_mixed(b, a).reverse(),
            (Bytes(a), Bytes(b)) => a.cmp(b),
            (Bytes(_), _) => Ordering::Greater,
            (_, Bytes(_)) => Ordering::Less,
        })
    }

    /// Compares two hits' `sort` arrays.
    pub fn compare_all(a: &[Self], b: &[Self], sort: &[SortSpec]) -> Ordering {
        let mut orderings = a.iter().zip(b).zip(sort).map(|((a, b), spec)| a.compare(b, spec));
        orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    }

    pub fn is_number(&self) -> bool {
        matches!(self.comparable(), Comparable::Integer(_) | Comparable::Real(_))
    }

    pub fn write_json(&self, out: &mut Vec<u8>) {
        match self {
            Self::Missing => out.extend_from_slice(b"null"),
            Self::Long(value) => out.extend_from_slice(itoa::Buffer::new().format(*value).as_bytes()),
            Self::Unsigned(value) => out.extend_from_slice(itoa::Buffer::new().format(*value).as_bytes()),
            Self::Float(value) => write_real(out, *value),
            Self::Double(value) => write_real(out, *value),
            Self::Bytes(bytes) => write_text(out, &String::from_utf8_lossy(bytes)),
            Self::Ip(bytes) => write_text(out, &Ipv6Addr::from(*bytes).to_canonical().to_string()),
        }
    }

    fn comparable(&self) -> Comparable<'_> {
        match self {
            Self::Missing => Comparable::Missing,
            Self::Long(value) => Comparable::Integer((*value).into()),
            Self::Unsigned(value) => Comparable::Integer((*value).into()),
            Self::Float(value) => Comparable::Real((*value).into()),
            Self::Double(value) => Comparable::Real(*value),
            Self::Bytes(bytes) => Comparable::Bytes(bytes),
            Self::Ip(bytes) => Comparable::Bytes(bytes),
        }
    }
}

/// Rounding the integer keeps its order, so only a tie needs the exact comparison.
fn compare_mixed(integer: i128, real: f64) -> Ordering {
    (integer as f64).total_cmp(&real).then_with(|| integer.cmp(&(real as i128)))
}

fn write_text(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("writing to memory cannot fail");
}

/// Writes the shortest digits that read back as `value`. JSON has no infinity, so that is a string.
pub fn write_real<F: ryu::Float + Into<f64>>(out: &mut Vec<u8>, value: F) {
    let mut digits = ryu::Buffer::new();
    out.extend_from_slice(match value.into() {
        f64::INFINITY => b"\"Infinity\"",
        f64::NEG_INFINITY => b"\"-Infinity\"",
        wide if wide.is_nan() => b"\"NaN\"",
        _ => digits.format_finite(value).as_bytes(),
    });
}
