mod answers;
mod cluster;
mod equivalents;
mod generate;
mod limits;
mod model;
mod recorded;

use serde_json::Value;

use self::cluster::Cluster;
use self::generate::Generator;

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("SHOAL_TEST_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

/// Counts, keys and text must be equal. Other numbers may differ by rounding.
fn difference(expected: &Value, found: &Value) -> Option<String> {
    let within = |place: String, expected, found| difference(expected, found).map(|rest| format!(".{place}{rest}"));
    match (expected, found) {
        (Value::Object(a), Value::Object(b)) => {
            a.iter().find_map(|(key, value)| within(key.clone(), value, b.get(key).unwrap_or(&Value::Null)))
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).enumerate().find_map(|(index, (a, b))| within(index.to_string(), a, b))
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() => {
            let (a, b) = (a.as_f64()?, b.as_f64()?);
            // Scores are floats.
            let is_float = (a as f32).to_string() == a.to_string();
            ((a - b).abs() > if is_float && a.fract() != 0.0 { 1e-6 } else { 1e-9 } * a.abs())
                .then(|| format!(" is {b}, not {a}"))
        }
        _ => (expected != found).then(|| format!(" is {found}, not {expected}")),
    }
}

#[test]
fn random_requests_agree_with_a_naive_model() {
    for seed in seeds(4) {
        let shards = [1, 3][seed as usize % 2];
        let mut generator = Generator::new(seed, shards);
        let docs = generator.documents(1_900);
        let (cluster, live) = Cluster::scattered(&docs, shards, &mut generator.rng);
        for _ in 0..30 {
            let (query, aggs) = (generator.query(), generator.aggregations(3));
            let matching: Vec<&Value> = live.iter().filter(|doc| model::matches(&query, doc)).collect();
            let expected = Value::Object(model::aggregate(&aggs, &matching));
            let found = cluster.search(&query, &aggs).unwrap();
            assert_eq!(difference(&expected, &found), None, "seed {seed}: {query} {aggs}");
        }
    }
}

/// The leaders of each segment decide only if the terms are skewed, and ties reach across segments.
#[test]
fn the_most_frequent_terms_are_exact_over_segments() {
    for seed in seeds(6) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let skew = [1, 3, 8][seed as usize % 3];
        let mut term = || serde_json::json!({"word": format!("w{}", (rng.f64().powi(skew) * 3_000.0) as u32)});
        let docs: Vec<Value> = (0..2_500).map(|_| term()).collect();
        let (cluster, live) = Cluster::scattered(&docs, 1, &mut rng);
        for size in [1, 3, 8] {
            let mut aggs = serde_json::json!({"x": {"terms": {"field": "word", "size": size, "shard_size": size}}});
            if size == 3 {
                aggs["x"]["aggs"] = serde_json::json!({"n": {"value_count": {"field": "word"}}});
            }
            let expected = Value::Object(model::aggregate(&aggs, &live.iter().collect::<Vec<_>>()));
            assert_eq!(difference(&expected, &cluster.all(&aggs).unwrap()), None, "seed {seed}, size {size}");
        }
    }
}
