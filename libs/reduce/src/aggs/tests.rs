//! The sketches against exact computations, and number formats against OpenSearch's output.

use shoal_model::java::float_text;

use super::*;

#[test]
fn doubles_are_spelled_as_in_java() {
    let values = [0.0, -1.5, 0.001, 1e-4, 9_999_999.0, 1e7, 1_583_643_600_000.0, f64::NEG_INFINITY];
    let texts = ["0.0", "-1.5", "0.001", "1.0E-4", "9999999.0", "1.0E7", "1.5836436E12", "-Infinity"];
    assert_eq!(values.map(float_text), texts);
}

#[test]
fn decimal_patterns() {
    let cases = [
        ("Value is ##0.0", 50.0, "Value is 50.0"),
        ("#,##0.00", 1_234_567.125, "1,234,567.12"),
        ("0.00E0", -6_666_666_666.1, "-6.67E9"),
        ("#.#%", 1.05, "105%"),
        ("$#;(#)", -6_666_666_666.1, "(6666666666)"),
        ("yyyy", -2.5, "-yyyy2"),
        ("0", 1.844_674_407_370_955_2e19, "18446744073709552000"),
        ("000 '#'", 7.0, "007 #"),
        ("#.##", 0.5, "0.5"),
        ("#.00", 0.5, ".50"),
    ];
    for (pattern, value, text) in cases {
        assert_eq!(DecimalFormat::parse(pattern).unwrap().double(value), text, "{pattern}");
    }
    assert_eq!(DecimalFormat::parse("0.0").unwrap().whole((1 << 62) + 1), "4611686018427387905.0");
    for malformed in ["0.0.0", "0#", "0E", "0x0", "#,"] {
        assert!(DecimalFormat::parse(malformed).is_err(), "{malformed}");
    }
}

#[test]
fn sums_keep_what_plain_addition_loses() {
    let mut values = vec![0.25; 4_003];
    values[0] = 2f64.powi(53);
    let mut stats = Stats::default();
    stats.sum.add_all(&values, |value| value);
    assert_eq!(stats.get(shoal_dsl::aggs::Stat::Sum, 0.0), 2f64.powi(53) + 1_000.0);
    stats.sum.add_all(&[f64::MAX; 100], |value| value);
    assert_eq!(stats.get(shoal_dsl::aggs::Stat::Sum, 0.0), f64::INFINITY);
}

#[test]
fn distinct_counts_are_exact_then_close() {
    let mut rng = fastrand::Rng::with_seed(1);
    for count in [0, 1, 3_000, 3_100, 10_000, 45_000, 300_000] {
        let hashes: Vec<u64> = (0..count).map(|_| rng.u64(..)).collect();
        let sketch = |hashes: &[u64]| {
            let mut distinct = Distinct::new(3_000);
            hashes.iter().for_each(|&hash| distinct.add(hash));
            distinct
        };
        let mut merged = sketch(&hashes[..count / 5]);
        merged.merge(&sketch(&hashes[count / 10..]));
        assert_eq!(merged.count(), sketch(&hashes).count());
        let allowed = if count <= 3_000 { 0 } else { count as u64 / 40 };
        assert!(merged.count().abs_diff(count as u64) <= allowed, "{} for {count}", merged.count());
    }
}

#[test]
fn percentiles_are_exact_then_close_in_rank() {
    let draws: [fn(&mut fastrand::Rng) -> f64; 4] = [
        |rng| (rng.f64() * 12.0).exp(),
        |rng| 1.7e12 + f64::from(rng.u32(..86_400_000)),
        |rng| if rng.bool() { 0.0 } else { rng.f64() - 0.3 },
        |rng| f64::from(rng.u32(200..600)),
    ];
    let percents = [0.0, 0.1, 5.0, 25.0, 50.0, 90.0, 99.9, 100.0];
    let mut rng = fastrand::Rng::with_seed(2);
    for (draw, count) in draws.into_iter().flat_map(|draw| [1, 4, 1_900, 60_000].map(|count| (draw, count))) {
        let mut values: Vec<f64> = (0..count).map(|_| draw(&mut rng)).collect();
        let mut merged = Quantiles::new(100.0);
        for part in [&values[..count / 50], &values[count / 50..count / 2], &values[count / 2..]] {
            let mut sketch = Quantiles::new(100.0);
            part.iter().for_each(|&value| sketch.add(value));
            merged.merge(&sketch);
        }
        values.sort_by(f64::total_cmp);
        for (percent, found) in percents.into_iter().zip(merged.percentiles(&percents)) {
            let (rank, slack) = ((percent / 100.0 * count as f64) as usize, count / 2_000);
            let at = |rank: usize| values[rank.min(count - 1)];
            assert!((at(rank.saturating_sub(slack))..=at(rank + slack)).contains(&found), "{percent}% of {count}");
        }
    }
}
