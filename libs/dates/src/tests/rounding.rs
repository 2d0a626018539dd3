use super::{at, zone};
use crate::civil::{DAY, HOUR, MINUTE};
use crate::{CalendarUnit, Rounding};

fn rounding(interval: &str, zone_id: &str, offset: i64) -> Rounding {
    match CalendarUnit::parse(interval) {
        Some(unit) => Rounding::calendar(unit, zone(zone_id), offset),
        None => Rounding::fixed(interval.parse::<i64>().unwrap() * MINUTE, zone(zone_id), offset),
    }
}

#[test]
fn buckets_follow_the_clocks() {
    for (interval, zone_id, instant, start, next) in [
        ("quarter", "Z", "1969-12-31T23:59Z", "1969-10-01T00:00Z", "1970-01-01T00:00Z"),
        ("week", "+05:30", "2024-03-10T19:00Z", "2024-03-10T18:30Z", "2024-03-17T18:30Z"),
        ("day", "Europe/Berlin", "2021-10-31T22:30Z", "2021-10-30T22:00Z", "2021-10-31T23:00Z"),
        ("hour", "Europe/Berlin", "2021-10-31T00:30Z", "2021-10-31T00:00Z", "2021-10-31T01:00Z"),
        // Midnight was skipped, came twice, or belonged to a day that never was.
        ("day", "America/Sao_Paulo", "2017-10-15T12:00Z", "2017-10-15T03:00Z", "2017-10-16T02:00Z"),
        ("day", "Atlantic/Azores", "2023-10-29T01:30Z", "2023-10-29T00:00Z", "2023-10-30T01:00Z"),
        ("day", "Pacific/Apia", "2011-12-30T09:00Z", "2011-12-29T10:00Z", "2011-12-30T10:00Z"),
        ("hour", "Australia/Lord_Howe", "2023-09-30T15:45Z", "2023-09-30T14:30Z", "2023-09-30T16:00Z"),
        ("120", "America/Chicago", "2023-03-12T08:30Z", "2023-03-12T08:00Z", "2023-03-12T09:00Z"),
        ("720", "America/Chicago", "2023-11-05T17:30Z", "2023-11-05T05:00Z", "2023-11-05T18:00Z"),
    ] {
        let rounding = rounding(interval, zone_id, 0);
        assert_eq!(rounding.round(at(instant)), at(start), "{interval} {zone_id}");
        assert_eq!(rounding.next(at(start)), at(next), "{interval} {zone_id}");
    }
    assert_eq!(rounding("day", "Z", 6 * HOUR).round(at("2024-03-05T05:00Z")), at("2024-03-04T06:00Z"));
}

#[test]
fn buckets_tile_time() {
    let mut rng = fastrand::Rng::with_seed(5);
    let zones = ["UTC", "Etc/GMT+3", "-09:30", "Europe/London", "America/Sao_Paulo", "Australia/Lord_Howe"];
    let intervals = ["second", "minute", "hour", "day", "week", "month", "quarter", "year", "7", "90", "1440", "99999"];
    for _ in 0..10_000 {
        let zone_id = rng.choice(zones).unwrap();
        let rounding = rounding(rng.choice(intervals).unwrap(), zone_id, rng.i64(-1..=1) * 7 * MINUTE);
        let anytime = rng.i64(0..20_000 * DAY);
        let instant = zone(zone_id).last_change(anytime).unwrap_or(anytime) + rng.i64(-3 * HOUR..3 * HOUR);
        let (start, case) = (rounding.round(instant), (&rounding, instant));
        let next = rounding.next(start);
        assert!((start..next).contains(&instant), "{case:?}");
        assert_eq!([start, next - 1, next].map(|at| rounding.round(at)), [start, start, next], "{case:?}");
        if let Some((interval, shift)) = rounding.as_fixed() {
            assert_eq!((instant - shift).div_euclid(interval) * interval + shift, start, "{case:?}");
        }
    }
}

#[test]
fn the_ends_of_time_do_not_overflow() {
    for interval in ["hour", "week", "year", "90"] {
        for zone_id in ["-18:00", "Asia/Tokyo"] {
            let rounding = rounding(interval, zone_id, HOUR);
            assert!(rounding.next(rounding.round(i64::MAX)) > i64::MAX - 400 * DAY);
            assert!(rounding.next(rounding.round(i64::MIN)) < i64::MIN + 800 * DAY);
        }
    }
}
