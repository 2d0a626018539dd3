//! Numbers as column values: unsigned integers in the same order. These encodings are stored in segments.

#[inline]
pub fn from_i64(value: i64) -> u64 {
    value as u64 ^ 1 << 63
}

#[inline]
pub fn to_i64(value: u64) -> i64 {
    (value ^ 1 << 63) as i64
}

#[inline]
pub fn from_f64(value: f64) -> u64 {
    let bits = value.to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

#[inline]
pub fn to_f64(value: u64) -> f64 {
    f64::from_bits(value ^ ((!value as i64 >> 63) as u64 | 1 << 63))
}

/// Uses only the low 32 bits, so a column of floats packs to half the size of one of doubles.
#[inline]
pub fn from_f32(value: f32) -> u64 {
    let bits = value.to_bits();
    u64::from(bits ^ ((bits as i32 >> 31) as u32 | 1 << 31))
}

#[inline]
pub fn to_f32(value: u64) -> f32 {
    let value = value as u32;
    f32::from_bits(value ^ ((!value as i32 >> 31) as u32 | 1 << 31))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encodings_keep_order_and_value() {
        let integers = [i64::MIN, -1, 0, 1, i64::MAX];
        assert!(integers.map(from_i64).is_sorted_by(|a, b| a < b));
        assert_eq!(integers.map(from_i64).map(to_i64), integers);

        let floats = [f32::NEG_INFINITY, -1.5, -0.0, 0.0, f32::MIN_POSITIVE, 2.0, f32::INFINITY];
        assert!(floats.map(from_f32).is_sorted_by(|a, b| a < b));
        assert_eq!(floats.map(from_f32).map(to_f32).map(f32::to_bits), floats.map(f32::to_bits));

        let doubles = floats.map(f64::from);
        assert!(doubles.map(from_f64).is_sorted_by(|a, b| a < b));
        assert_eq!(doubles.map(from_f64).map(to_f64).map(f64::to_bits), doubles.map(f64::to_bits));
    }
}
