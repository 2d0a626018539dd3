//! Expected bounds are those of the Lucene queries that OpenSearch 3.5 builds.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use serde_json::{Value, json};
use shoal_dates::{DateFormat, Zone};
use shoal_model::Result;
use shoal_rows::sortable::{from_f32, from_f64, from_i64};

use super::mapping_of;
use crate::{DateContext, Field, ip};

const DAY: i64 = 86_400_000;
const UTC: DateContext<'_> = DateContext { now_millis: 10 * DAY + 5, format: None, zone: &Zone::UTC };

fn field(type_name: &str) -> Field {
    let mut definition = json!({"type": type_name});
    if type_name == "scaled_float" {
        definition["scaling_factor"] = 100.into();
    }
    mapping_of(json!({"f": definition})).field("f").unwrap().clone()
}

fn term(type_name: &str, value: impl Into<Value>) -> Result<Option<(u64, u64)>> {
    field(type_name).column_term(&value.into(), UTC.now_millis)
}

fn range<T: Into<Value>>(type_name: &str, lower: Bound<T>, upper: Bound<T>) -> Result<Option<(u64, u64)>> {
    field(type_name).column_range(lower.map(T::into).as_ref(), upper.map(T::into).as_ref(), &UTC)
}

fn integers(first: i64, last: i64) -> Result<Option<(u64, u64)>> {
    Ok(Some((from_i64(first), from_i64(last))))
}

#[test]
fn integer_bounds_move_inwards_and_stay_exact() {
    assert_eq!(term("byte", 300), integers(300, 300));
    assert_eq!(term("integer", "1.0"), integers(1, 1));
    assert_eq!(term("long", "1e2"), integers(100, 100));
    assert_eq!(term("long", 1.5), Ok(None));
    assert_eq!(term("integer", "3000000000.5"), Ok(None));
    assert_eq!(term("long", "9007199254740993"), integers(9_007_199_254_740_993, 9_007_199_254_740_993));
    assert_eq!(term("unsigned_long", u64::MAX), Ok(Some((u64::MAX, u64::MAX))));

    assert_eq!(range("integer", Excluded(1.5), Excluded(5.5)), integers(2, 5));
    assert_eq!(range("integer", Included(-5.5), Included(-1.5)), integers(-5, -2));
    assert_eq!(range("integer", Excluded(-0.5), Excluded(0.5)), integers(0, 0));
    assert_eq!(range("long", Excluded("9007199254740993.5"), Unbounded), integers(9_007_199_254_740_994, i64::MAX));
    assert_eq!(range("long", Excluded(i64::MAX), Unbounded), Ok(None));
    assert_eq!(range("long", Unbounded, Excluded(i64::MIN)), Ok(None));
    assert_eq!(range("unsigned_long", Unbounded, Excluded(0)), Ok(None));
    assert_eq!(range("boolean", Excluded(false), Included(true)), integers(1, 1));

    let seq_no = mapping_of(json!({})).field("_seq_no").unwrap().clone();
    assert_eq!(seq_no.column_range(Excluded(&json!(-5)), Included(&json!(3)), &UTC), Ok(Some((0, 3))));
    assert_eq!(seq_no.column_term(&json!(-1), 0), Ok(None));
}

#[test]
fn float_bounds_have_the_precision_of_their_type() {
    assert_eq!(term("half_float", 0.1), Ok(Some((from_f32(0.099_975_586), from_f32(0.099_975_586)))));
    assert_eq!(range("half_float", Included(0.1), Included(0.3)), Ok(Some((from_f32(0.1), from_f32(0.3)))));
    assert_eq!(
        range("float", Excluded(0.1), Excluded(0.3)),
        Ok(Some((from_f32(0.100_000_01), from_f32(0.299_999_98))))
    );
    assert_eq!(range("double", Included(-1), Excluded(0)), Ok(Some((from_f64(-1.0), from_f64(-0.0)))));
    assert_eq!(term("scaled_float", 1.005), integers(101, 101));
    assert_eq!(range("scaled_float", Included(0.104), Included(0.306)), integers(10, 31));
    assert_eq!(range("scaled_float", Excluded(0.106), Excluded(0.304)), integers(12, 29));
}

#[test]
fn dates_round_away_from_what_they_exclude() {
    assert_eq!(term("date", "1970-01-02"), integers(DAY, 2 * DAY - 1));
    assert_eq!(term("date", "now/d"), integers(10 * DAY, 11 * DAY - 1));
    assert_eq!(range("date", Excluded("1970-01-02"), Excluded("1970-01-05")), integers(2 * DAY, 4 * DAY - 1));

    let (format, zone) = (DateFormat::parse("dd/MM/yyyy").unwrap(), Zone::parse("+12:00").unwrap());
    let dates = DateContext { format: Some(&format), zone: &zone, ..UTC };
    let found = field("date").column_range(Included(&json!("02/01/1970")), Unbounded, &dates);
    assert_eq!(found, integers(DAY / 2, i64::MAX));
}

#[test]
fn values_that_a_type_cannot_hold_are_errors() {
    for (type_name, value, reason) in [
        ("byte", json!(3e9), "Value [3.0E9] is out of range for an integer"),
        ("integer", json!(true), "For input string: \"true\""),
        ("integer", json!(""), "empty String"),
        ("long", json!("9223372036854775808"), "Value [9223372036854775808] is out of range for a long"),
        ("unsigned_long", json!(-1), "Value [-1] is out of range for an unsigned long"),
        ("half_float", json!(1e6), "[half_float] supports only finite values, but got [1000000.0]"),
        ("float", json!(1e39), "[float] supports only finite values, but got [Infinity]"),
        ("boolean", json!(1), "Can't parse boolean value [1], expected [true] or [false]"),
        ("geo_point", json!(1), "Field [f] of type [geo_point] does not support range queries"),
    ] {
        assert_eq!(term(type_name, value).unwrap_err().reason(), reason);
    }
}

#[test]
fn addresses_cover_blocks_and_ranges() {
    let texts = |(first, last): (ip::Term, ip::Term)| [ip::to_text(&first), ip::to_text(&last)];
    let block = |text: &str| ip::block(&text.into()).map(texts);
    assert_eq!(block("1.2.3.4/8").unwrap(), ["1.0.0.0", "1.255.255.255"]);
    assert_eq!(block("1.2.3.4/32"), block("::ffff:1.2.3.4"));
    assert_eq!(block("::1/0").unwrap(), ["::", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"]);
    for refused in ["1.2.3.4/33", "1.2.3.4/-1", "1.2.3.4/x", "1/2/3", "::ffff:1.2.3.4/100", "x"] {
        assert!(block(refused).is_err(), "{refused}");
    }
    let within = ip::range(Excluded(&json!("1.2.3.4")), Excluded(&json!("1.2.4.0"))).unwrap();
    assert_eq!(within.map(texts).unwrap(), ["1.2.3.5", "1.2.3.255"]);
    assert_eq!(ip::range(Unbounded, Excluded(&json!("::"))), Ok(None));
}
