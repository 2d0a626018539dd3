//! OpenSearch's named formats, as patterns.

use crate::pattern::Dialect;

pub(crate) struct Named {
    pub reads: &'static str,
    pub dialect: Dialect,
    pub prints: &'static str,
}

const DATE_TIME: &str = "uuuuu-MM-dd'T'HH:mm:ss.SSSXXX";
const OPTIONAL_TIME: &str = "uuuuu[-MM[-dd]]['T'[HH[:mm[:ss[.f][,f]]][j]]]";

/// Name, what is read, what is printed. Each also has a `strict_` form, which needs every leading zero.
const WITH_STRICT_FORM: [(&str, &str, &str); 30] = [
    ("date_optional_time", OPTIONAL_TIME, DATE_TIME),
    ("date", "uuuuu-MM-dd", "uuuuu-MM-dd"),
    ("date_hour", "uuuuu-MM-dd'T'HH", "uuuuu-MM-dd'T'HH"),
    ("date_hour_minute", "uuuuu-MM-dd'T'HH:mm", "uuuuu-MM-dd'T'HH:mm"),
    ("date_hour_minute_second", "uuuuu-MM-dd'T'HH:mm:ss", "uuuuu-MM-dd'T'HH:mm:ss"),
    ("date_hour_minute_second_fraction", "uuuuu-MM-dd'T'HH:mm:ss.f", "uuuuu-MM-dd'T'HH:mm:ss.ff"),
    ("date_hour_minute_second_millis", "uuuuu-MM-dd'T'HH:mm:ss.f", "uuuuu-MM-dd'T'HH:mm:ss.SSS"),
    ("date_time", "uuuuu-MM-dd'T'HH:mm:ss[.f]j", DATE_TIME),
    ("date_time_no_millis", "uuuuu-MM-dd'T'HH:mm:ssj", "uuuuu-MM-dd'T'HH:mm:ssXXX"),
    ("hour", "HH", "HH"),
    ("hour_minute", "HH:mm", "HH:mm"),
    ("hour_minute_second", "HH:mm:ss", "HH:mm:ss"),
    ("hour_minute_second_fraction", "HH:mm:ss.f", "HH:mm:ss.ff"),
    ("hour_minute_second_millis", "HH:mm:ss.f", "HH:mm:ss.SSS"),
    ("ordinal_date", "uuuuu-DDD", "uuuuu-DDD"),
    ("ordinal_date_time", "uuuuu-DDD'T'HH:mm[:ss][.f]j", "uuuuu-DDD'T'HH:mm:ss.ffXXX"),
    ("ordinal_date_time_no_millis", "uuuuu-DDD'T'HH:mm:ssj", "uuuuu-DDD'T'HH:mm:ssXXX"),
    ("time", "HH:mm:ss.fj", "HH:mm:ss.SSSXXX"),
    ("time_no_millis", "HH:mm:ssj", "HH:mm:ssXXX"),
    ("t_time", "'T'HH:mm:ss.fj", "'T'HH:mm:ss.SSSXXX"),
    ("t_time_no_millis", "'T'HH:mm:ssj", "'T'HH:mm:ssXXX"),
    ("week_date", "YYYYY-'W'ww-e", "YYYYY-'W'ww-e"),
    ("week_date_time", "YYYYY-'W'ww-e'T'HH:mm:ss.fj", "YYYYY-'W'ww-e'T'HH:mm:ss.SSSXXX"),
    ("week_date_time_no_millis", "YYYYY-'W'ww-e'T'HH:mm:ssj", "YYYYY-'W'ww-e'T'HH:mm:ssXXX"),
    ("weekyear", "YYYYY", "YYYYY"),
    ("weekyear_week", "YYYYY-'W'ww", "YYYYY-'W'ww"),
    ("weekyear_week_day", "YYYYY-'W'ww-e", "YYYYY-'W'ww-e"),
    ("year", "uuuuu", "uuuuu"),
    ("year_month", "uuuuu-MM", "uuuuu-MM"),
    ("year_month_day", "uuuuu[-MM[-dd]]", "uuuuu-MM-dd"),
];

/// The forms without `strict_` that differ by more than leading zeros.
const LENIENT: [(&str, &str, &str); 3] = [
    ("date", "uuuuu[-MM[-dd]]", "uuuuu-MM-dd"),
    ("date_time", "uuuuu-MM-dd'T'HH:mm[:ss[.f]]j", DATE_TIME),
    ("date_time_no_millis", "uuuuu-MM-dd'T'HH:mm[:ss][j]", "uuuuu-MM-dd'T'HH:mm:ssVV"),
];

const OTHERS: [(&str, &str, &str); 19] = [
    ("strict_date_optional_time_nanos", OPTIONAL_TIME, "uuuuu-MM-dd'T'HH:mm:ss.ffXXX"),
    ("iso8601", OPTIONAL_TIME, DATE_TIME),
    ("rfc3339_lenient", "uuuu[-MM[-dd['T'HH:mm[:ss[.f][,f]]j]]]", DATE_TIME),
    ("basic_date", "uuuuMMdd", "uuuuMMdd"),
    ("basic_date_time", "uuuuMMdd'T'HHmmss.fj", "uuuuMMdd'T'HHmmss.SSSXXX"),
    ("basic_date_time_no_millis", "uuuuMMdd'T'HHmmssj", "uuuuMMdd'T'HHmmssXXX"),
    ("basic_ordinal_date", "uuuuDDD", "uuuuDDD"),
    ("basic_ordinal_date_time", "uuuuDDD'T'HHmmss.fj", "uuuuDDD'T'HHmmss.SSSXXX"),
    ("basic_ordinal_date_time_no_millis", "uuuuDDD'T'HHmmssj", "uuuuDDD'T'HHmmssXXX"),
    ("basic_time", "HHmmss.fj", "HHmmss.SSSXXX"),
    ("basic_time_no_millis", "HHmmssj", "HHmmssXXX"),
    ("basic_t_time", "'T'HHmmss.fj", "'T'HHmmss.SSSXXX"),
    ("basic_t_time_no_millis", "'T'HHmmssj", "'T'HHmmssXXX"),
    ("basic_week_date", "YYYY'W'wwe", "YYYY'W'wwe"),
    ("basic_week_date_time", "YYYY'W'wwe'T'HHmmss.fj", "YYYY'W'wwe'T'HHmmss.SSSX"),
    ("basic_week_date_time_no_millis", "YYYY'W'wwe'T'HHmmssj", "YYYY'W'wwe'T'HHmmssX"),
    ("strict_basic_week_date", "YYYY'W'wwe", "YYYY'W'wwe"),
    ("strict_basic_week_date_time", "YYYY'W'wwe'T'HHmmss.fj", "YYYY'W'wwe'T'HHmmss.SSSX"),
    ("strict_basic_week_date_time_no_millis", "YYYY'W'wwe'T'HHmmssj", "YYYY'W'wwe'T'HHmmssX"),
];

pub(crate) fn find(name: &str) -> Option<Named> {
    // Old mappings spell the names in camel case.
    let snake = |c: char| c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()]);
    let name = &*name.chars().flat_map(snake).collect::<String>();
    let look_up = |table: &[(&str, &'static str, &'static str)], name: &str, dialect| {
        table.iter().find(|entry| entry.0 == name).map(|&(_, reads, prints)| Named { reads, dialect, prints })
    };
    look_up(&OTHERS, name, Dialect::Strict).or_else(|| match name.strip_prefix("strict_") {
        Some(name) => look_up(&WITH_STRICT_FORM, name, Dialect::Strict),
        None => {
            look_up(&LENIENT, name, Dialect::Lenient).or_else(|| look_up(&WITH_STRICT_FORM, name, Dialect::Lenient))
        }
    })
}

/// Whether the format reads everything that `iso::parse` does, and to the same instant.
pub(crate) fn covers_common_iso(name: &str) -> bool {
    matches!(name, "strict_date_optional_time" | "date_optional_time" | "strict_date_optional_time_nanos" | "iso8601")
}
