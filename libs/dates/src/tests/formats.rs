use super::{at, format, zone};
use crate::civil::{self, DAY, Date, Fill};
use crate::{DateFormat, Zone, iso};

const SAMPLE: &str = "2024-03-05T07:08:09.120Z";

#[test]
fn the_calendar_agrees_with_jiff() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let day = rng.i64(-4_000_000..2_900_000);
        let expected = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_millisecond(day * DAY).unwrap()).date();
        let date = Date::from_epoch_day(day);
        assert_eq!(Date::new(expected.year().into(), expected.month().into(), expected.day().into()), Some(date));
        assert_eq!(date.epoch_day(), day);
        let (week, weekday) = (expected.iso_week_date(), expected.weekday().to_monday_one_offset().into());
        assert_eq!(civil::iso_week(day), (week.year().into(), week.week().into()));
        assert_eq!(civil::iso_week_day(week.year().into(), week.week().into(), weekday), day);
    }
}

#[test]
fn the_default_format_reads_iso_and_epoch_millis() {
    for (text, expected) in [
        ("2021", "2021-01-01T00:00:00Z"),
        ("2021-07", "2021-07-01T00:00:00Z"),
        ("2021-07-09T", "2021-07-09T00:00:00Z"),
        ("2021-07-09T18", "2021-07-09T18:00:00Z"),
        ("2021-07-09T18:04-0330", "2021-07-09T21:34:00Z"),
        ("2021-07-09T18:04:05,5+09", "2021-07-09T09:04:05.5Z"),
        ("2021-07-09T18:04:05.987654321Europe/Paris", "2021-07-09T16:04:05.987Z"),
        ("2021-07-09T18:04:05GMT+01:00", "2021-07-09T17:04:05Z"),
        ("-0044-03-15", "-000044-03-15T00:00:00Z"),
        ("20210", "1970-01-01T00:00:20.21Z"),
        ("-1", "1969-12-31T23:59:59.999Z"),
        ("1625853845987.6", "2021-07-09T18:04:05.987Z"),
    ] {
        assert_eq!(DateFormat::default().parse_millis(text), Ok(at(expected)), "{text}");
    }
    let refused = "|2021-7-9|2021-02-29|2021-07-09 18:04|2021-07-09T24:00:00|2021-07-09T18:04:60|2021-07-09T18:04:05.\
                   |2021-07-09T18:04:05+19:00|2021-07-09T18:04:05z|+5|1e3|9223372036854775808|２０２１";
    for text in refused.split('|') {
        assert_eq!(DateFormat::default().try_parse_millis(text), None, "{text}");
    }
}

#[test]
fn nanoseconds_are_kept() {
    assert_eq!(DateFormat::default().parse_precise("1970-01-01T00:00:01.002003004Z"), Ok((1002, 3004)));
    assert_eq!(format("epoch_second").parse_precise("-0.000000001"), Ok((-1, 999_999)));
}

#[test]
fn the_iso_shortcut_agrees_with_the_interpreter() {
    let mut rng = fastrand::Rng::with_seed(2);
    let formats = ["strict_date_optional_time", "date_optional_time"].map(format);
    let mut taken = 0;
    for _ in 0..20_000 {
        let sample = rng.choice([SAMPLE, "1900-02-28", "2000-12-31T23:59:59-17:30", "0000-01-01T00:00:00.123456789"]);
        let mut text = sample.unwrap().as_bytes().to_vec();
        for _ in 0..rng.usize(..3) {
            let index = rng.usize(..text.len());
            text[index] = *rng.choice(b"0123456789012-:.TZ+ ").unwrap();
        }
        if let Some(millis) = iso::parse(&text) {
            let text = str::from_utf8(&text).unwrap();
            for format in &formats {
                assert_eq!(format.read(text, Fill::Earliest, &Zone::UTC).map(|at| at.millis), Some(millis), "{text}");
            }
            taken += 1;
        }
    }
    assert!(taken > 5000);
}

#[test]
fn formats_print_and_read_back() {
    for (spec, printed, read_back) in [
        ("strict_date_optional_time", SAMPLE, SAMPLE),
        ("strict_date_optional_time_nanos", SAMPLE, SAMPLE),
        ("dateHourMinute", "2024-03-05T07:08", "2024-03-05T07:08:00Z"),
        ("basic_date_time", "20240305T070809.120Z", SAMPLE),
        ("basic_ordinal_date", "2024065", "2024-03-05T00:00:00Z"),
        ("basic_week_date", "2024W102", "2024-03-05T00:00:00Z"),
        ("weekyear_week", "2024-W10", "2024-03-04T00:00:00Z"),
        ("strict_t_time", "T07:08:09.120Z", "1970-01-01T07:08:09.120Z"),
        ("epoch_second", "1709622489.12", SAMPLE),
        ("epoch_micros||year", "1709622489120000", SAMPLE),
        ("yyyyMMddHHmmssSSS", "20240305070809120", SAMPLE),
        ("8yy/M/d H:m:s", "24/3/5 7:8:9", "2024-03-05T07:08:09Z"),
        ("dd/MMM/yyyy:HH:mm:ss Z", "05/Mar/2024:07:08:09 +0000", "2024-03-05T07:08:09Z"),
        ("EEEE MMMM d uuuu, h 'o''clock' a", "Tue Mar 5 2024, 7 o'clock AM", "2024-03-05T07:00:00Z"),
        ("YYYY-ww-e kk[:mm]", "2024-10-2 07:08", "2024-03-05T07:08:00Z"),
        ("yyyy-MM-dd hh:mm", "2024-03-05 07:08", "2024-03-05T00:00:00Z"),
        ("MMM d HH:mm:ss.n", "Mar 5 07:08:09.120000000", "1970-03-05T07:08:09.120Z"),
    ] {
        assert_eq!(format(spec).format(at(SAMPLE), &Zone::UTC), printed, "{spec}");
        assert_eq!(format(spec).parse_millis(printed), Ok(at(read_back)), "{spec}");
    }
}

#[test]
fn zones_print_in_every_style() {
    let styles = format("HH:mm X x XX XXX Z ZZZZ VV z");
    for (id, expected) in [
        ("Z", "07:08 Z +00 Z Z +0000 GMT Z Z"),
        ("-0330", "03:38 -0330 -0330 -0330 -03:30 -0330 GMT-03:30 -03:30 -03:30"),
        ("Europe/Paris", "08:08 +01 +01 +0100 +01:00 +0100 GMT+01:00 Europe/Paris GMT+01:00"),
    ] {
        assert_eq!(styles.format(at(SAMPLE), &zone(id)), expected);
    }
    for id in ["", "europe/paris", "Mars/Olympus", "+19:00", "+1:00", "UTC+"] {
        assert!(Zone::parse(id).is_err(), "{id}");
    }
}

#[test]
fn lenient_forms_and_alternatives() {
    assert_eq!(format("date_optional_time").parse_millis("2024-3-5T7:8"), Ok(at("2024-03-05T07:08:00Z")));
    assert_eq!(format("date_optional_time||epoch_millis").parse_millis("170962"), Ok(170_962));
    assert_eq!(format("dd/MM/yyyy||MM/dd/yyyy").parse_millis("12/31/2024"), Ok(at("2024-12-31T00:00:00Z")));
    assert_eq!(format("MMMM d yyyy HH z").parse_millis("July 1 2024 10 EDT"), Ok(at("2024-07-01T14:00:00Z")));
    assert_eq!(format("EEE uuuu-MM-dd").try_parse_millis("Wed 2024-03-05"), None);
    assert_eq!(format("uuuu-DDD").try_parse_millis("2023-366"), None);
}

#[test]
fn errors_name_the_text_and_the_format() {
    assert_eq!(
        format("yyyy-MM-dd").parse_millis("2024-03/05").unwrap_err().to_string(),
        "failed to parse date field [2024-03/05] with format [yyyy-MM-dd]: Text '2024-03/05' could not be parsed at index 7"
    );
    for (spec, reason) in [
        ("yyyy-bb", "Invalid format: [yyyy-bb]: Unknown pattern letter: b"),
        ("ddd", "Invalid format: [ddd]: Too many pattern letters: d"),
        ("date||", "Cannot have empty element in multi date format pattern"),
        ("W", "Invalid format: [W]: the date pattern [W] is not supported by Shoal"),
    ] {
        assert_eq!(DateFormat::parse(spec).unwrap_err().reason(), reason);
    }
    assert!(DateFormat::parse(&"[".repeat(1000)).is_err());
}

#[test]
fn every_instant_survives_the_default_format() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..2000 {
        let millis = rng.i64(..) >> rng.u32(1..40);
        let text = DateFormat::default().format(millis, &zone("+05:45"));
        assert_eq!(DateFormat::default().parse_millis(&text), Ok(millis), "{text}");
    }
}

#[test]
fn random_patterns_and_texts_do_not_panic() {
    let mut rng = fastrand::Rng::with_seed(4);
    let letters: Vec<char> = "yyuYMMdDEewHhkKamsSnAXxZzVGQ[]'-é".chars().collect();
    let mut read = 0;
    for _ in 0..20_000 {
        let spec: String = (0..rng.usize(1..7)).map(|_| rng.choice(&letters).unwrap()).collect();
        let Ok(format) = DateFormat::parse(&spec) else { continue };
        let millis = rng.choice([i64::MIN, i64::MAX, -1, at(SAMPLE)]).unwrap();
        let text = format.format(millis, &zone("Pacific/Apia"));
        read += usize::from(format.parse_math(&text, 0, rng.bool(), &zone("America/Chicago")).is_ok());
    }
    assert!(read > 2000);
}

#[test]
fn nanoseconds_are_read_and_printed_within_their_range() {
    let (format, text) = (DateFormat::default(), "2020-01-01T00:00:00.123456789Z");
    let nanos = format.parse_nanos(text).unwrap();
    assert_eq!((nanos, format.parse_nanos("1577836800123.456789")), (1_577_836_800_123_456_789, Ok(nanos)));
    let printed = |spec| format.printing_as(DateFormat::parse(spec).unwrap()).format_nanos(nanos, &Zone::UTC);
    assert_eq!(["strict_date_optional_time_nanos", "epoch_millis"].map(printed), [text, "1577836800123.456789"]);
    assert!(["1969-12-31", "2262-04-12"].iter().all(|outside| format.parse_nanos(outside).is_err()));

    let bound = |text: &str| format.parse_math_nanos(text, 0, true, &Zone::UTC).unwrap();
    assert_eq!([bound(text), bound(&format!("{text}||+1s"))], [nanos, nanos + 1_000_000_000]);
    assert_eq!([bound("now/s"), bound("1970-01-01T00:00:00"), bound("9999")], [999_999_999, 999_999_999, i64::MAX]);
}

#[test]
fn a_locale_names_months_and_days() {
    let format = |spec, tag| DateFormat::parse_in(spec, crate::Locale::find(tag)?);
    let millis = DateFormat::default().parse_millis("2000-10-06").unwrap();
    for (tag, spec, text) in [
        ("de-DE", "E, dd MMM yyyy", "Fr., 06 Okt. 2000"),
        ("fr", "EEEE d MMMM yyyy", "vendredi 6 octobre 2000"),
        ("vi", "yyyy d MMM", "2000 6 thg 10"),
        ("en_US", "MMMM d, yyyy", "October 6, 2000"),
    ] {
        let format = format(spec, tag).unwrap();
        assert_eq!((format.parse_millis(text), format.format(millis, &Zone::UTC).as_str()), (Ok(millis), text));
    }
    assert!(format("yyyy", "tlh").is_err() && format("YYYY-ww", "de").is_err() && format("YYYY-ww", "ROOT").is_ok());
}
