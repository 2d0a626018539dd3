//! Writes an instant by a compiled pattern.

use std::fmt::Write;

use crate::Zone;
use crate::civil::{DAY, HOUR, Instant, MINUTE, SECOND};
use crate::fields::Field;
use crate::pattern::{Item, OffsetStyle, Sign};

pub(crate) fn print(items: &[Item], instant: Instant, zone: &Zone, out: &mut String) {
    let offset = zone.offset_at(instant.millis);
    let local = instant.millis.saturating_add(offset);
    let value_of = |field: Field| {
        let finer = if field == Field::Nano { instant.nano_of_milli.into() } else { 0 };
        field.value_at(local.div_euclid(DAY), local.rem_euclid(DAY)) + finer
    };
    for item in items {
        match item {
            Item::Literal(c) => out.push(*c),
            Item::Number(number) => {
                let value = value_of(number.field);
                let is_wide = value.checked_ilog10().is_some_and(|log| log as usize >= number.min);
                if value < 0 {
                    out.push('-');
                } else if is_wide && number.sign == Sign::IfNegativeOrWide {
                    out.push('+');
                }
                padded(value.abs(), number.min, out);
            }
            Item::ShortYear(field) => padded(value_of(*field).abs() % 100, 2, out),
            Item::Fraction { min, max } => {
                let start = out.len();
                padded(value_of(Field::Nano), 9, out);
                out.truncate(out.trim_end_matches('0').len().clamp(start + min, start + max));
            }
            Item::Name(name) => {
                let value = value_of(name.field);
                let found = name.field.range().zip(name.names).find(|(candidate, _)| *candidate == value);
                out.extend(found.map(|(_, full)| full.get(..name.width).unwrap_or(full)));
            }
            Item::Offset(style) => print_offset(style, offset, out),
            Item::ZoneName if zone.region_name().is_some() => print_offset(&OffsetStyle::FROM_GMT, offset, out),
            Item::ZoneId | Item::ZoneName => match zone.region_name() {
                Some(name) => out.push_str(name),
                None => print_offset(&OffsetStyle::ID, offset, out),
            },
            Item::Optional(items) => print(items, instant, zone, out),
        }
    }
}

fn padded(value: i64, width: usize, out: &mut String) {
    let _ = write!(out, "{value:0width$}");
}

pub(crate) fn print_offset(style: &OffsetStyle, offset: i64, out: &mut String) {
    out.push_str(style.prefix);
    if let (0, Some(zero)) = (offset, style.zero) {
        return out.push_str(zero);
    }
    out.push(if offset < 0 { '-' } else { '+' });
    padded(offset.abs() / HOUR, 2, out);
    let (minutes, seconds) = (offset.abs() / MINUTE % 60, offset.abs() / SECOND % 60);
    for (value, is_shown) in
        [(minutes, style.needs_minutes || minutes != 0), (seconds, style.has_seconds && seconds != 0)]
    {
        if is_shown {
            out.extend(style.colon.then_some(':'));
            padded(value, 2, out);
        }
    }
}
