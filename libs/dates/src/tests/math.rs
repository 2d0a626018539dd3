use super::{at, format, zone};
use crate::{DateFormat, Zone};

fn bounds(text: &str, zone_id: &str) -> [i64; 2] {
    let now = at("2024-01-31T10:20:30.400Z");
    [false, true].map(|round_up| DateFormat::default().parse_math(text, now, round_up, &zone(zone_id)).unwrap())
}

#[test]
fn steps_and_missing_parts_round_down_or_up() {
    for (text, zone_id, down, up) in [
        ("now+1M-h", "Z", "2024-02-29T09:20:30.4Z", "2024-02-29T09:20:30.4Z"),
        ("now/w", "Z", "2024-01-29T00:00:00Z", "2024-02-04T23:59:59.999Z"),
        ("now-1y/M", "+02:00", "2022-12-31T22:00:00Z", "2023-01-31T21:59:59.999Z"),
        ("2024-03", "Z", "2024-03-01T00:00:00Z", "2024-03-01T23:59:59.999Z"),
        ("2024-03-05T07Z", "+02:00", "2024-03-05T07:00:00Z", "2024-03-05T07:59:59.999Z"),
        ("2024-03-05||+1s", "Z", "2024-03-05T00:00:01Z", "2024-03-05T00:00:01Z"),
        ("1000000", "+01:00", "1969-12-31T23:16:40Z", "1969-12-31T23:16:40Z"),
        ("2023-03-12T02:30", "America/Chicago", "2023-03-12T08:30:00Z", "2023-03-12T08:30:59.999Z"),
        ("2023-11-05T07:30Z||/h", "America/Chicago", "2023-11-05T07:00:00Z", "2023-11-05T07:59:59.999Z"),
        ("2023-11-05T07:30Z||/d", "America/Chicago", "2023-11-05T05:00:00Z", "2023-11-06T05:59:59.999Z"),
        ("2023-11-04T12||+1d", "America/Chicago", "2023-11-05T18:00:00Z", "2023-11-05T18:00:00Z"),
    ] {
        assert_eq!(bounds(text, zone_id), [at(down), at(up)], "{text}");
    }
    assert_eq!(format("epoch_second").parse_math("7", 0, true, &Zone::UTC), Ok(7999));
}

#[test]
fn faults_are_named() {
    for (text, reason) in [
        ("now*2", "operator not supported for date math [*2]"),
        ("now+12", "truncated date math [+12]"),
        ("now/2d", "rounding `/` can only be used on single unit types [/2d]"),
        ("now-1é", "unit [é] not supported for date math [-1é]"),
        ("now+2000000000y", "date math [+2000000000y] leaves the range of dates"),
        ("||+1d", "cannot parse empty date"),
    ] {
        assert_eq!(DateFormat::default().parse_math(text, 0, false, &Zone::UTC).unwrap_err().reason(), reason);
    }
}
