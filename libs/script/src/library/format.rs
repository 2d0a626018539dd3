//! `String.format` and `DecimalFormat`, in the root locale.

use crate::fault::{Fault, Flow};
use crate::value::Buffer;
use crate::{Value, meter};

/// The greatest width or precision.
const MAX_DIGITS: usize = 10_000;

pub(super) fn format(mut template: &str, arguments: &[Value]) -> Flow<Value> {
    let (mut out, mut next) = (Buffer::default(), arguments.iter());
    while let Some((text, rest)) = template.split_once('%') {
        out.push(text)?;
        let end = rest.find(|c: char| !c.is_ascii_digit() && !"$-+ ,.".contains(c)).unwrap_or(rest.len());
        let conversion =
            rest[end..].chars().next().ok_or_else(|| Fault::argument("a format ends within a specifier"))?;
        let (position, options) =
            rest[..end].split_once('$').map_or((None, &rest[..end]), |(at, rest)| (Some(at), rest));
        template = &rest[end + conversion.len_utf8()..];
        if matches!(conversion, '%' | 'n') {
            out.push(if conversion == 'n' { "\n" } else { "%" })?;
            continue;
        }
        let argument =
            position.map_or_else(|| next.next(), |at| arguments.get(at.parse::<usize>().ok()?.checked_sub(1)?));
        let argument =
            argument.ok_or_else(|| Fault::argument(format!("no argument for the format specifier [%{conversion}]")))?;
        out.push(&convert(argument, options, conversion)?)?;
    }
    out.push(template).map(|()| out.finish())
}

fn convert(value: &Value, options: &str, conversion: char) -> Flow<String> {
    let sizes = options.trim_start_matches(['-', '+', ' ', ',', '0']);
    let flags = &options[..options.len() - sizes.len()];
    let (width, precision) = sizes.split_once('.').unwrap_or((sizes, ""));
    let size = |digits: &str| match digits.parse() {
        _ if digits.is_empty() => Ok(None),
        Ok(size @ ..=MAX_DIGITS) => Ok(Some(size)),
        _ => Err(Fault::argument(format!("invalid format specifier [%{options}{conversion}]"))),
    };
    let (width, precision) = (size(width)?.unwrap_or(0), size(precision)?);
    let mut text = match conversion.to_ascii_lowercase() {
        'b' => value.as_bool().unwrap_or(!value.is_null()).to_string(),
        's' | 'c' => value.text()?.chars().take(precision.unwrap_or(usize::MAX)).collect(),
        _ if value.is_null() => "null".to_owned(),
        'd' => value.long()?.to_string(),
        'x' if matches!(value, Value::Long(_)) => format!("{:x}", value.long()?),
        'x' => format!("{:x}", value.int()?),
        'f' if value.double()?.is_finite() => half_up(value.double()?, precision.unwrap_or(6)),
        'f' => value.text()?,
        _ => return Err(Fault::unsupported(format_args!("the format specifier [%{conversion}]"))),
    };
    if matches!(conversion, 'd' | 'f') {
        let digits = text.trim_start_matches('-');
        let sign = if digits.len() < text.len() {
            "-"
        } else {
            ["+", " "].into_iter().find(|sign| flags.contains(sign)).unwrap_or("")
        };
        let digits = if flags.contains(',') { grouped(digits, 3) } else { digits.to_owned() };
        text = format!("{sign}{digits:0>0$}", if flags.contains('0') { width.saturating_sub(sign.len()) } else { 0 });
    }
    let text = if conversion.is_uppercase() { text.to_uppercase() } else { text };
    Ok(match flags {
        _ if flags.contains('-') => format!("{text:<width$}"),
        _ if flags.contains('0') => format!("{text:0>width$}"),
        _ => format!("{text:>width$}"),
    })
}

/// Java rounds the shortest digits of a double, and a last 5 goes up.
fn half_up(x: f64, places: usize) -> String {
    let shortest = x.to_string();
    let is_tie =
        shortest.split_once('.').is_some_and(|(_, fraction)| fraction.len() == places + 1 && fraction.ends_with('5'));
    format!("{:.places$}", if is_tie { x.abs().next_up().copysign(x) } else { x })
}

fn grouped(digits: &str, size: usize) -> String {
    let whole = digits.find('.').unwrap_or(digits.len());
    let comma = |at: usize| (at > 0 && at < whole && (whole - at).is_multiple_of(size)).then_some(',');
    digits.char_indices().flat_map(|(at, c)| comma(at).into_iter().chain([c])).collect()
}

/// A pattern of `#`, `0`, `,` and `.`, with text around it.
pub(super) fn decimal(pattern: &str, number: &Value) -> Flow<Value> {
    meter::steps(pattern.len())?;
    let is_digit = |c| "#0,.".contains(c);
    let rest = pattern.trim_start_matches(|c| !is_digit(c));
    let suffix = rest.trim_start_matches(is_digit);
    let (prefix, digits) = (&pattern[..pattern.len() - rest.len()], &rest[..rest.len() - suffix.len()]);
    if digits.len() > MAX_DIGITS || suffix.contains(is_digit) || pattern.contains(['\'', ';', '¤', '‰']) {
        return Err(Fault::unsupported(format_args!("the decimal format [{pattern}]")));
    }
    let x = number.double()? * if pattern.contains('%') { 100.0 } else { 1.0 };
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let zeros = |part: &str| part.matches('0').count();
    let printed = format!("{:.*}", fraction.len(), x.abs());
    let (before, after) = printed.split_once('.').unwrap_or((&printed, ""));
    let after = &after[..after.trim_end_matches('0').len().max(zeros(fraction)).min(after.len())];
    let least = zeros(whole).max(usize::from(after.is_empty() || (zeros(fraction) == 0 && !whole.is_empty())));
    let before = format!("{:0>least$}", before.trim_start_matches('0'));
    let group = whole.rsplit_once(',').map(|(_, last)| last.len()).filter(|&size| size > 0);
    let before = group.map_or_else(|| before.clone(), |size| grouped(&before, size));
    let (sign, point) = (if x.is_sign_negative() { "-" } else { "" }, if after.is_empty() { "" } else { "." });
    Ok(format!("{sign}{prefix}{before}{point}{after}{suffix}").into())
}
