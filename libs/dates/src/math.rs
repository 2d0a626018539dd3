//! Date math: steps such as `+1M`, `-2h` and `/d`, applied from left to right on a zone's calendar.

use shoal_model::{Error, ErrorKind, Result};

use crate::civil::{DAY, Date, Fill};
use crate::{CalendarUnit, Zone};

pub(crate) fn apply(start: i64, steps: &str, fill: Fill, zone: &Zone) -> Result<i64> {
    let fault = |reason: String| Error::new(ErrorKind::Parse, reason);
    let (mut instant, mut rest) = (start, steps.chars());
    while let Some(operator) = rest.next() {
        if !matches!(operator, '+' | '-' | '/') {
            return Err(fault(format!("operator not supported for date math [{steps}]")));
        }
        let (digits, after) = rest.as_str().split_at(rest.as_str().bytes().take_while(u8::is_ascii_digit).count());
        rest = after.chars();
        let symbol = rest.next().ok_or_else(|| fault(format!("truncated date math [{steps}]")))?;
        let out_of_range = || fault(format!("date math [{steps}] leaves the range of dates"));
        let count = if digits.is_empty() { 1 } else { digits.parse::<i32>().map_err(|_| out_of_range())?.into() };
        if operator == '/' && count != 1 {
            return Err(fault(format!("rounding `/` can only be used on single unit types [{steps}]")));
        }
        let unit =
            unit(symbol).ok_or_else(|| fault(format!("unit [{symbol}] not supported for date math [{steps}]")))?;
        let moved = match operator {
            '+' => add(instant, count, unit, zone),
            '-' => add(instant, -count, unit, zone),
            _ => round(instant, unit, fill, zone),
        };
        instant = moved.ok_or_else(out_of_range)?;
    }
    Ok(instant)
}

fn unit(symbol: char) -> Option<CalendarUnit> {
    Some(match symbol {
        'y' => CalendarUnit::Year,
        'M' => CalendarUnit::Month,
        'w' => CalendarUnit::Week,
        'd' => CalendarUnit::Day,
        'h' | 'H' => CalendarUnit::Hour,
        'm' => CalendarUnit::Minute,
        's' => CalendarUnit::Second,
        _ => return None,
    })
}

/// Days and longer units keep the time on the wall clock; shorter ones count elapsed time.
fn add(instant: i64, count: i64, unit: CalendarUnit, zone: &Zone) -> Option<i64> {
    let local = zone.local(instant);
    let moved = match unit.months() {
        Some(months) => {
            let date = Date::from_epoch_day(local.div_euclid(DAY)).plus_months(count * months)?;
            date.epoch_day().checked_mul(DAY)?.checked_add(local.rem_euclid(DAY))?
        }
        None if unit.starts_at_midnight() => local.checked_add(count * unit.longest())?,
        None => return instant.checked_add(count * unit.longest()),
    };
    Some(zone.instant_like(moved, instant))
}

fn round(instant: i64, unit: CalendarUnit, fill: Fill, zone: &Zone) -> Option<i64> {
    let start = zone.instant_like(unit.floor(zone.local(instant)), instant);
    match fill {
        Fill::Earliest => Some(start),
        Fill::Latest => add(start, 1, unit, zone)?.checked_sub(1),
    }
}
