//! Reads a text by a compiled pattern. As in Java, each item takes what it can and nothing backtracks, except that an
//! optional section that fails is left out.

use crate::Zone;
use crate::civil::{HOUR, MINUTE, SECOND};
use crate::fields::{Field, Fields};
use crate::pattern::{Item, Name, Number, OffsetStyle, Sign};
use crate::zone::below_sixty;

/// The longest region name has 32 characters.
const MAX_ZONE_ID: usize = 40;

/// Abbreviations that are not region names, with a region that uses each.
const ABBREVIATIONS: [(&[&str], &str); 14] = [
    (&["EST", "EDT"], "America/New_York"),
    (&["CST", "CDT"], "America/Chicago"),
    (&["MST", "MDT"], "America/Denver"),
    (&["PST", "PDT"], "America/Los_Angeles"),
    (&["AKST", "AKDT"], "America/Anchorage"),
    (&["HST"], "Pacific/Honolulu"),
    (&["BST"], "Europe/London"),
    (&["WET", "WEST"], "Europe/Lisbon"),
    (&["CET", "CEST"], "Europe/Paris"),
    (&["EET", "EEST"], "Europe/Bucharest"),
    (&["JST"], "Asia/Tokyo"),
    (&["KST"], "Asia/Seoul"),
    (&["AEST", "AEDT"], "Australia/Sydney"),
    (&["NZST", "NZDT"], "Pacific/Auckland"),
];

/// Where reading stopped, in bytes from the start.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Mismatch {
    At(usize),
    UnparsedFrom(usize),
}

pub(crate) fn parse(items: &[Item], text: &str) -> Result<Fields, Mismatch> {
    let mut fields = Fields::default();
    match section(items, text, &mut fields) {
        Ok("") => Ok(fields),
        Ok(rest) => Err(Mismatch::UnparsedFrom(text.len() - rest.len())),
        Err(rest) => Err(Mismatch::At(text.len() - rest.len())),
    }
}

/// Returns what is left of the text, either way.
fn section<'t>(items: &[Item], text: &'t str, fields: &mut Fields) -> Result<&'t str, &'t str> {
    items.iter().try_fold(text, |rest, item| read(item, rest, fields).ok_or(rest))
}

fn read<'t>(item: &Item, text: &'t str, fields: &mut Fields) -> Option<&'t str> {
    let (field, (value, rest)) = match item {
        Item::Literal(c) => return text.strip_prefix(*c),
        Item::Optional(items) => return Some(optional(items, text, fields)),
        Item::Offset(style) => return set_zone(styled_offset(style, text)?, fields),
        Item::ZoneId => return set_zone(zone_id(text)?, fields),
        Item::ZoneName => return set_zone(abbreviation(text).or_else(|| zone_id(text))?, fields),
        Item::Number(number) => (number.field, signed(number, text)?),
        Item::Name(name) => (name.field, named(name, text)?),
        Item::ShortYear(field) => (*field, digits(text, 2, 2, 0).map(|(year, rest)| (2000 + year, rest))?),
        Item::Fraction { min, max } => {
            let (value, rest) = digits(text, *min, *max, 0)?;
            (Field::Nano, (value * 10i64.pow((9 + rest.len() - text.len()) as u32), rest))
        }
    };
    fields.set(field, value).map(|()| rest)
}

fn optional<'t>(items: &[Item], text: &'t str, fields: &mut Fields) -> &'t str {
    if text.is_empty() {
        return text;
    }
    let before = fields.clone();
    section(items, text, fields).unwrap_or_else(|_| {
        *fields = before;
        text
    })
}

fn set_zone<'t>((zone, rest): (Zone, &'t str), fields: &mut Fields) -> Option<&'t str> {
    // An offset says more than the region after it, in the hour that comes twice.
    fields.zone.get_or_insert(zone);
    Some(rest)
}

fn digits(text: &str, min: usize, max: usize, reserved: usize) -> Option<(i64, &str)> {
    let available = text.bytes().take(max + reserved).take_while(u8::is_ascii_digit).count();
    let (digits, rest) = text.split_at_checked(available.saturating_sub(reserved).max(min))?;
    if available < min {
        return None;
    }
    let value =
        digits.bytes().try_fold(0i64, |sum, digit| sum.checked_mul(10)?.checked_add(i64::from(digit - b'0')))?;
    Some((value, rest))
}

fn signed<'t>(number: &Number, text: &'t str) -> Option<(i64, &'t str)> {
    let sign = text.bytes().next().filter(|byte| matches!(byte, b'+' | b'-'));
    let unsigned = &text[usize::from(sign.is_some())..];
    let (value, rest) = digits(unsigned, number.min, number.max, number.reserved)?;
    let is_wide = unsigned.len() - rest.len() > number.min;
    let is_allowed = match (number.sign, sign) {
        (Sign::IfNegative | Sign::IfNegativeOrWide, Some(b'-')) => value != 0,
        (Sign::IfNegativeOrWide, _) => is_wide == sign.is_some(),
        _ => sign.is_none(),
    };
    is_allowed.then_some((if sign == Some(b'-') { -value } else { value }, rest))
}

fn named<'t>(name: &Name, text: &'t str) -> Option<(i64, &'t str)> {
    let read = name.field.range().zip(name.names).filter_map(|(value, whole)| {
        let rest = text.strip_prefix(whole).filter(|_| name.also_reads_whole);
        Some((value, rest.or_else(|| text.strip_prefix(whole.get(..name.width).unwrap_or(whole)))?))
    });
    read.min_by_key(|(_, rest)| rest.len())
}

fn styled_offset<'t>(style: &OffsetStyle, text: &'t str) -> Option<(Zone, &'t str)> {
    let text = text.strip_prefix(style.prefix)?;
    offset(style, text).or_else(|| Some((Zone::UTC, text.strip_prefix(style.zero?)?)))
}

fn offset<'t>(style: &OffsetStyle, text: &'t str) -> Option<(Zone, &'t str)> {
    let part = |text: &'t str, colon: bool| {
        let text = if colon { text.strip_prefix(':')? } else { text };
        Some((below_sixty(*text.as_bytes().first_chunk()?)?, &text[2..]))
    };
    let (hours, rest) = part(text.strip_prefix(['+', '-'])?, false)?;
    let (minutes, rest) = part(rest, style.colon).or((!style.needs_minutes).then_some((0, rest)))?;
    let (seconds, rest) = part(rest, style.colon).filter(|_| style.has_seconds).unwrap_or((0, rest));
    let size = hours * HOUR + minutes * MINUTE + seconds * SECOND;
    Some((Zone::at_offset(if text.starts_with('-') { -size } else { size })?, rest))
}

/// The longest prefix that names a zone.
fn zone_id(text: &str) -> Option<(Zone, &str)> {
    const BARE: OffsetStyle = OffsetStyle { colon: false, needs_minutes: false, has_seconds: false, ..OffsetStyle::ID };
    if text.starts_with(['+', '-']) {
        return offset(&OffsetStyle::ID, text).or_else(|| offset(&BARE, text));
    }
    let is_in_id = |byte: &u8| byte.is_ascii_alphanumeric() || b"/_+-:".contains(byte);
    let longest = text.bytes().take(MAX_ZONE_ID).take_while(is_in_id).count();
    (1..=longest).rev().find_map(|length| Some((Zone::find(&text[..length])?, &text[length..])))
}

fn abbreviation(text: &str) -> Option<(Zone, &str)> {
    let (word, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_alphanumeric).count());
    let (_, region) = ABBREVIATIONS.iter().find(|(names, _)| names.contains(&word))?;
    Some((Zone::find(region)?, rest))
}
