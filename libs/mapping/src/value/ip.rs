//! IP addresses as terms: 16 big-endian bytes, with IPv4 mapped into IPv6.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Bound;

use serde_json::Value;
use shoal_model::{Error, Result};

use super::java;

pub type Term = [u8; 16];

pub fn parse(text: &str) -> Result<Term> {
    let address = text.parse().map(|v4: Ipv4Addr| v4.to_ipv6_mapped()).or_else(|_| {
        let without_zone = text.split_once('%').map_or(text, |(address, _)| address);
        without_zone.parse()
    });
    address.map(|v6| v6.octets()).map_err(|_| Error::illegal_argument(format!("'{text}' is not an IP string literal.")))
}

/// The address of a term, as responses show it. Bytes that are not a term of an `ip` field give an empty string.
pub fn to_text(term: &[u8]) -> String {
    Term::try_from(term).map(|term| Ipv6Addr::from(term).to_canonical().to_string()).unwrap_or_default()
}

/// The first and last terms that a `term` query's value names: an address, or a CIDR block.
pub fn block(value: &Value) -> Result<(Term, Term)> {
    let text = java::text(value);
    let Some((address, prefix)) = text.split_once('/') else { return parse(&text).map(|term| (term, term)) };
    if prefix.is_empty() || prefix.contains('/') {
        return Err(Error::illegal_argument(format!("Expected [ip/prefix] but was [{text}]")));
    }
    let parsed = Ipv6Addr::from(parse(address)?);
    let is_v4 = parsed.to_ipv4_mapped().is_some();
    if is_v4 && address.contains(':') {
        return Err(Error::illegal_argument(format!(
            "CIDR notation is not allowed with IPv6-mapped IPv4 address [{address} as it introduces ambiguity as to \
             whether the prefix length should be interpreted as a v4 prefix length or a v6 prefix length"
        )));
    }
    let length: i32 = prefix.parse().map_err(|_| java::not_a_number(prefix))?;
    let width = if is_v4 { 32 } else { 128 };
    if !(0..=width).contains(&length) {
        return Err(Error::illegal_argument(format!(
            "Illegal prefix length [{length}] in [{text}]. Must be 0-32 for IPv4 ranges, 0-128 for IPv6 ranges"
        )));
    }
    let hosts = u128::MAX.unbounded_shr((128 - width + length).unsigned_abs());
    Ok(((parsed.to_bits() & !hosts).to_be_bytes(), (parsed.to_bits() | hosts).to_be_bytes()))
}

/// The first and last terms within a `range` query's bounds, if there are any.
pub fn range(lower: Bound<&Value>, upper: Bound<&Value>) -> Result<Option<(Term, Term)>> {
    let resolve = |bound, open: u128, inwards: i128| {
        let bits = |value| parse(&java::text(value)).map(u128::from_be_bytes);
        match bound {
            Bound::Unbounded => Ok(Some(open)),
            Bound::Included(value) => bits(value).map(Some),
            Bound::Excluded(value) => bits(value).map(|bits| bits.checked_add_signed(inwards)),
        }
    };
    let ends = resolve(lower, 0, 1)?.zip(resolve(upper, u128::MAX, -1)?);
    Ok(ends.filter(|(first, last)| first <= last).map(|(first, last)| (first.to_be_bytes(), last.to_be_bytes())))
}
