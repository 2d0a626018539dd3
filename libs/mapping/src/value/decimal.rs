//! Decimal text as integers, without a detour through floats that would lose digits past 2^53.

/// Beyond every integer type. Magnitudes saturate here.
const HUGE: i128 = 10_i128.pow(30);

/// A decimal number, as the integers on either side of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Decimal {
    pub floor: i128,
    pub ceiling: i128,
}

impl Decimal {
    /// Reads `[sign] digits [. digits] [e [sign] digits]`.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = match text.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
            None => (text, 0),
        };
        let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
        let (before, after) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = before.bytes().chain(after.bytes());
        if before.len() + after.len() == 0 || !digits.clone().all(|digit| digit.is_ascii_digit()) {
            return None;
        }
        let whole_digits = usize::try_from(before.len() as i64 + i64::from(exponent)).unwrap_or(0);
        let zeros = whole_digits.saturating_sub(before.len() + after.len()).min(31);
        let whole = (digits.clone().take(whole_digits).chain(std::iter::repeat_n(b'0', zeros)))
            .fold(0, |whole, digit| (whole * 10 + i128::from(digit - b'0')).min(HUGE));
        let beyond = whole + i128::from(digits.skip(whole_digits).any(|digit| digit != b'0'));
        Some(match mantissa.starts_with('-') {
            true => Self { floor: -beyond, ceiling: -whole },
            false => Self { floor: whole, ceiling: beyond },
        })
    }

    pub fn from_f64(value: f64) -> Self {
        Self { floor: value.floor() as i128, ceiling: value.ceil() as i128 }
    }

    pub fn is_whole(self) -> bool {
        self.floor == self.ceiling
    }

    /// Rounded towards zero.
    pub fn truncated(self) -> i128 {
        if self.floor < 0 { self.ceiling } else { self.floor }
    }
}
