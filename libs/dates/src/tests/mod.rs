//! Expected values are OpenSearch 3.5's answers, or jiff's.

mod formats;
mod math;
mod rounding;

use crate::{DateFormat, Zone};

fn at(rfc3339: &str) -> i64 {
    rfc3339.parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

fn format(spec: &str) -> DateFormat {
    DateFormat::parse(spec).unwrap()
}

fn zone(id: &str) -> Zone {
    Zone::parse(id).unwrap()
}
