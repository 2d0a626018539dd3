//! Ranking and totals.

use std::cmp::Ordering::{Equal, Greater, Less};

use serde_json::{Value, json};
use shoal_dsl::{SearchSource, SortSpec, TrackTotal};

use crate::SortValue::{Bytes, Double, Float, Ip, Long, Missing, Unsigned};
use crate::{RankedHit, Slot, SortValue, Summary, merge_hits};

fn sort(json: Value) -> Vec<SortSpec> {
    SortSpec::parse_list(&json).unwrap()
}

fn source(json: Value) -> SearchSource {
    SearchSource::parse(json.as_object().unwrap().clone()).unwrap()
}

fn hit(slot: u32, doc: u32, score: f32, sort: Vec<SortValue>) -> RankedHit {
    RankedHit { slot: Slot(slot), seq_no: doc.into(), doc, score, sort, ..RankedHit::default() }
}

#[test]
fn numbers_of_different_types_compare_exactly() {
    let rising = [
        Double(f64::NEG_INFINITY),
        Long(i64::MIN),
        Float(-0.5),
        Unsigned(0),
        Double(9_007_199_254_740_992.0),
        Long(9_007_199_254_740_993),
        Long(i64::MAX),
        Double(9_223_372_036_854_775_808.0),
        Unsigned(u64::MAX),
        Float(f32::INFINITY),
    ];
    let (up, down) = (&sort(json!("n"))[0], &sort(json!({"n": "desc"}))[0]);
    for (i, a) in rising.iter().enumerate() {
        for (j, b) in rising.iter().enumerate() {
            assert_eq!((a.compare(b, up), a.compare(b, down)), (i.cmp(&j), j.cmp(&i)), "{a:?} {b:?}");
        }
    }
    assert_eq!(Long(3).compare(&Double(3.0), up), Equal);
}

#[test]
fn missing_goes_first_or_last_in_either_order() {
    for order in ["asc", "desc"] {
        for (missing, expected) in [("_first", Less), ("_last", Greater)] {
            let spec = &sort(json!({"k": {"order": order, "missing": missing}}))[0];
            assert_eq!(Missing.compare(&Bytes([b'a'].into()), spec), expected);
            assert_eq!(Ip([0; 16]).compare(&Missing, spec), expected.reverse());
        }
    }
}

#[test]
fn values_are_written_as_opensearch_shows_them() {
    let mapped = std::net::Ipv4Addr::new(1, 2, 3, 4).to_ipv6_mapped().octets();
    let cases = [
        (Missing, "null"),
        (Unsigned(u64::MAX), "18446744073709551615"),
        (Float(1.1), "1.1"),
        (Double(f64::NEG_INFINITY), "\"-Infinity\""),
        (Bytes(b"a\"b".as_slice().into()), r#""a\"b""#),
        (Ip(mapped), "\"1.2.3.4\""),
    ];
    for (value, expected) in cases {
        let mut out = Vec::new();
        value.write_json(&mut out);
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}

#[test]
fn ties_fall_to_the_earlier_shard_then_the_earlier_document() {
    let mut best = vec![hit(1, 4, 2.0, vec![]), hit(1, 0, 1.0, vec![]), hit(1, 1, 1.0, vec![])];
    merge_hits(&mut best, vec![hit(0, 9, 1.0, vec![]), hit(0, 2, 0.5, vec![])], &source(json!({"size": 3}))).unwrap();
    assert_eq!(best.iter().map(|hit| (hit.slot.0, hit.doc)).collect::<Vec<_>>(), [(1, 4), (0, 9), (1, 0)]);
}

#[test]
fn a_collapse_keeps_the_best_hit_of_each_group_from_any_shard() {
    let mut best = vec![hit(0, 0, 5.0, vec![Long(1)]), hit(0, 1, 2.0, vec![Missing]), hit(0, 2, 1.0, vec![Long(2)])];
    let more = vec![hit(1, 0, 4.0, vec![Long(1)]), hit(1, 1, 3.0, vec![Missing]), hit(1, 2, 0.5, vec![Long(3)])];
    merge_hits(&mut best, more, &source(json!({"size": 3, "collapse": {"field": "n"}}))).unwrap();
    assert_eq!(best.iter().map(|hit| hit.score).collect::<Vec<_>>(), [5.0, 3.0, 1.0]);
}

#[test]
fn a_number_is_not_ranked_against_a_keyword() {
    let mut best = vec![hit(0, 0, 1.0, vec![Long(1)])];
    let error = merge_hits(&mut best, vec![hit(1, 0, 1.0, vec![Missing])], &source(json!({"sort": "n"}))).unwrap_err();
    assert!(error.reason().starts_with("Can't sort on field [n]"), "{error}");
}

#[test]
fn a_total_past_the_tracked_limit_is_a_lower_bound() {
    let mut summary = Summary { total: 3, max_score: Some(1.0), ..Summary::default() };
    summary.merge(Summary { total: 2, ..Summary::default() });
    assert_eq!(summary.max_score, Some(1.0));
    assert_eq!(summary.shown_total(TrackTotal::UpTo(4)), Some((4, false)));
    assert_eq!(summary.shown_total(TrackTotal::UpTo(5)), Some((5, true)));
    assert_eq!(summary.shown_total(TrackTotal::Off), None);
    summary.merge(Summary { total_is_lower_bound: true, ..Summary::default() });
    assert_eq!(summary.shown_total(TrackTotal::UpTo(5)), Some((5, false)));
}
