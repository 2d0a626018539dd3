//! The ways to read a cell as something other than text.

use std::borrow::Cow;
use std::sync::LazyLock;

use shoal_dates::{DateFormat, Zone};

use crate::args::{DateOrder, DecimalMark, LoadArgs};

/// What people and programs write for no value. In a column of text they are text like any other.
const PLACEHOLDERS: [&str; 15] = [
    "na", "n/a", "#n/a", "nan", "null", "none", "nil", "\\n", "-", "—", "#div/0!", "#value!", "#ref!", "#num!",
    "#name?",
];
/// Besides the point or comma that is not the decimal mark. A plain space is left out, for phone numbers.
const GROUP_MARKS: [char; 4] = ['\u{A0}', '\u{202F}', '\'', '’'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    Boolean,
    Number(DecimalMark),
    Date(DateOrder),
}

impl Reading {
    pub fn allowed(args: &LoadArgs) -> impl Iterator<Item = Self> {
        let marks = [DecimalMark::Point, DecimalMark::Comma].into_iter();
        let orders = [DateOrder::Dmy, DateOrder::Mdy].into_iter();
        let numbers = marks.filter(|&mark| args.decimal_mark.is_none_or(|only| only == mark)).map(Self::Number);
        let dates = orders.filter(|&order| args.date_order.is_none_or(|only| only == order)).map(Self::Date);
        numbers.chain(dates).chain([Self::Boolean])
    }

    /// The cell as a JSON literal or an ISO date.
    pub fn read(self, cell: &str) -> Option<Cow<'_, str>> {
        match self {
            Self::Boolean => ["true", "false"].into_iter().find(|word| cell.eq_ignore_ascii_case(word)).map(Cow::from),
            Self::Number(mark) => {
                number(cell, mark).or_else(|| Some(number(&respelled(cell)?, mark)?.into_owned().into()))
            }
            Self::Date(order) => date(cell, order),
        }
    }
}

pub(super) fn is_placeholder(cell: &str) -> bool {
    PLACEHOLDERS.iter().any(|placeholder| cell.eq_ignore_ascii_case(placeholder))
}

pub(super) fn is_whole(number: &str) -> bool {
    !number.contains(['.', 'e'])
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether it is a number but for a currency sign or a short unit.
pub(super) fn has_unit(cell: &str) -> bool {
    let bare = cell.trim_start_matches(['$', '€', '£', '¥', '-', ' ']);
    let digits = bare.trim_end_matches(|c: char| c.is_alphabetic() || "$€£¥%°".contains(c));
    let unit = &bare[digits.len()..];
    let is_word = unit.starts_with(char::is_alphabetic);
    let is_marked =
        if is_word { digits.ends_with(' ') && unit.len() <= 3 } else { cell.contains(|c| "$€£¥%°".contains(c)) };
    is_marked && [DecimalMark::Point, DecimalMark::Comma].into_iter().any(|mark| number(digits.trim(), mark).is_some())
}

/// Full-width digits, and the negatives of accounts. `(1)` and `1-` are as likely labels, so those need a mark.
fn respelled(cell: &str) -> Option<String> {
    let amount = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).or_else(|| cell.strip_suffix('-'));
    if let Some(amount) = amount {
        return amount.contains(['.', ',']).then(|| format!("-{amount}"));
    }
    let is_wide = |c| matches!(c, '，'..='９');
    let narrow = |c| if is_wide(c) { char::from((u32::from(c) - 0xFEE0) as u8) } else { c };
    cell.contains(is_wide).then(|| cell.chars().map(narrow).collect())
}

/// A leading zero or plus, or more digits than a `long` holds, marks a code that must keep its spelling.
fn number(cell: &str, mark: DecimalMark) -> Option<Cow<'_, str>> {
    if is_digits(cell) && !cell.starts_with('0') {
        return cell.parse::<i64>().is_ok().then_some(cell.into());
    }
    let (decimal_mark, group_mark) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (sign, unsigned) = cell.strip_prefix(['-', '−']).map_or(("", cell), |rest| ("-", rest));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).map_or((unsigned, None), |(m, e)| (m, Some(e)));
    let (whole, fraction) = mantissa.split_once(decimal_mark).map_or((mantissa, None), |(w, f)| (w, Some(f)));
    let whole = if whole.is_empty() && fraction.is_some() { "0" } else { whole };

    let mut groups = whole.split(|c| c == group_mark || GROUP_MARKS.contains(&c));
    let first = groups.next().filter(|first| is_digits(first) && (whole == "0" || !first.starts_with('0')))?;
    let mut literal = [sign, first].concat();
    for group in groups {
        literal += Some(group).filter(|group| first.len() <= 3 && group.len() == 3 && is_digits(group))?;
    }
    if let Some(fraction) = fraction {
        literal.extend([".", Some(fraction).filter(|digits| is_digits(digits))?]);
    }
    if let Some(exponent) = exponent {
        // `12E3` is as likely a code.
        literal.extend(["e", Some(exponent).filter(|_| fraction.is_some() || exponent.starts_with(['+', '-']))?]);
    }
    let fits =
        if is_whole(&literal) { literal.parse::<i64>().is_ok() } else { literal.parse().is_ok_and(f64::is_finite) };
    fits.then_some(literal.into())
}

struct DateFormats {
    iso: DateFormat,
    day_first: DateFormat,
    month_first: DateFormat,
    prints_day: DateFormat,
    prints_time: DateFormat,
}

static DATES: LazyLock<DateFormats> = LazyLock::new(|| {
    let format = |spec: &str| DateFormat::parse(spec).expect("these patterns are valid");
    let in_order = |numeric: &[&str]| {
        let plain = ["uuuu-M-d", "uuuu/M/d", "uuuu.M.d", "d.M.uuuu", "d MMMM uuuu", "d-MMMM-uuuu", "MMMM d[,] uuuu"];
        let timed = |day| format!("{day}[[,] h:mm[:ss] a][[,] H:mm[:ss[.SSS]]][[ ]z]");
        format(&numeric.iter().chain(&plain).map(timed).collect::<Vec<_>>().join("||"))
    };
    DateFormats {
        iso: format("strict_date_optional_time"),
        day_first: in_order(&["d/M/uuuu", "d-M-uuuu"]),
        month_first: in_order(&["M/d/uuuu", "M-d-uuuu"]),
        prints_day: format("strict_date"),
        prints_time: format("strict_date_time"),
    }
});

fn date(cell: &str, order: DateOrder) -> Option<Cow<'_, str>> {
    let formats = &*DATES;
    // A year or a month alone is valid ISO, but more often a number or a code.
    if let [_, _, _, _, b'-', _, _, b'-', ..] = cell.as_bytes() {
        let iso = if cell.contains(' ') { cell.replacen(' ', "T", 1).into() } else { Cow::from(cell) };
        if formats.iso.try_parse_millis(&iso).is_some() {
            return Some(iso);
        }
    }
    let spelled = if order == DateOrder::Dmy { &formats.day_first } else { &formats.month_first };
    let printer = if cell.contains(':') { &formats.prints_time } else { &formats.prints_day };
    Some(printer.format(spelled.try_parse_millis(cell)?, &Zone::UTC).into())
}
