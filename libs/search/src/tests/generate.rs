//! Random shards, queries and sorts.

use fastrand::Rng;
use serde_json::{Value, json};

use super::shard::Shard;

pub const TEXTS: [&str; 3] = ["body", "title", "note"];
pub const NUMBERS: [&str; 3] = ["time", "sizes", "price"];
const WORDS: u32 = 60;

/// A word or a tag is `w` and its number.
pub struct Doc {
    pub texts: [Vec<u32>; 3],
    /// Ascending.
    pub numbers: [Vec<i64>; 3],
    /// Ascending and distinct.
    pub tags: Vec<String>,
    /// The numbers of its nested objects.
    pub parts: Vec<i64>,
    pub is_deleted: bool,
}

fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

/// The first are far more common than the last.
fn word(rng: &mut Rng) -> u32 {
    f64::from(WORDS).powf(rng.f64()) as u32 - 1
}

fn spell(words: &[u32]) -> String {
    words.iter().map(|word| format!("w{word}")).collect::<Vec<_>>().join(" ")
}

fn words(rng: &mut Rng, count: usize) -> Vec<u32> {
    (0..count).map(|_| word(rng)).collect()
}

/// Lengths and vocabulary drift with `number`, so that the bounds of blocks differ.
fn doc(rng: &mut Rng, number: usize, is_deleted: bool) -> Doc {
    let longest = if rng.u32(..200) == 0 { 150 } else { [3, 14, 6][number / 700 % 3] };
    let lengths = [rng.usize(..=longest), rng.usize(..4), if rng.u32(..40) == 0 { rng.usize(1..6) } else { 0 }];
    let mut texts = lengths.map(|length| words(rng, length));
    texts[1].iter_mut().for_each(|word| *word = (*word + number as u32 / 1500) % WORDS);
    let mut sizes: Vec<_> = (0..rng.usize(..4)).map(|_| rng.i64(-20..100)).collect();
    sizes.sort_unstable();
    let price = Vec::from_iter((number / 600 % 4 == 1 && rng.bool()).then(|| rng.i64(0..5000)));
    let mut tags: Vec<_> = (0..rng.usize(..3)).map(|_| spell(&[word(rng)])).collect();
    tags.sort_unstable();
    tags.dedup();
    let parts = (0..if number / 500 % 5 == 1 { rng.usize(..4) } else { 0 }).map(|_| rng.i64(0..50)).collect();
    Doc { parts, texts, numbers: [vec![number as i64 / 2 + rng.i64(0..30)], sizes, price], tags, is_deleted }
}

fn source(doc: &Doc) -> Value {
    let mut source = json!({"tags": doc.tags, "parts": doc.parts.iter().map(|n| json!({"n": n})).collect::<Value>()});
    for (name, text) in TEXTS.iter().zip(&doc.texts).filter(|(_, text)| !text.is_empty()) {
        source[name] = spell(text).into();
    }
    NUMBERS.iter().zip(&doc.numbers).for_each(|(name, values)| source[name] = json!(values));
    source
}

/// One segment spans several windows.
pub fn shard(rng: &mut Rng) -> (Shard, Vec<Doc>) {
    shard_with(&json!({}), rng)
}

pub fn shard_with(settings: &Value, rng: &mut Rng) -> (Shard, Vec<Doc>) {
    let (text, long) = (json!({"type": "text"}), json!({"type": "long"}));
    let properties = json!({
        "body": text, "title": text, "note": text, "time": long, "sizes": long, "price": long,
        "tags": {"type": "keyword"}, "parts": {"type": "nested", "properties": {"n": long}},
    });
    let mut shard = Shard::new(settings, &json!({"properties": properties}));
    let mut sizes = vec![pick(rng, &[4096, 4700, 8300])];
    sizes.extend((0..rng.usize(..4)).map(|_| pick(rng, &[1, 30, 128, 512, 700])));
    rng.shuffle(&mut sizes);
    let mut docs = Vec::new();
    for size in sizes {
        let (start, odds) = (docs.len(), pick(rng, &[0.0, 0.0, 0.002, 0.3, 0.95]));
        for number in start..start + size {
            let is_deleted = rng.f64() < odds;
            docs.push(doc(rng, number, is_deleted));
        }
        shard.add_segment(docs[start..].iter().map(|doc| (source(doc), doc.is_deleted)));
    }
    (shard, docs)
}

fn leaf(rng: &mut Rng, boost: f32) -> Value {
    let (field, number) = (pick(rng, &["body", "body", "title", "note"]), pick(rng, &NUMBERS));
    let (count, one) = (rng.usize(2..6), spell(&[word(rng)]));
    let (several, pair) = (words(rng, count), [rng.u32(..3), rng.u32(3..8)]);
    match rng.u32(..17) {
        0..=2 => json!({"term": {field: {"value": one, "boost": boost}}}),
        3..=5 => {
            let (operator, least) = pick(rng, &[("or", 1), ("or", 1), ("or", 2), ("and", 0)]);
            let query = spell(&several);
            json!({"match": {field: {"query": query, "operator": operator, "minimum_should_match": least, "boost": boost}}})
        }
        6 => {
            json!({"match_phrase": {field: {"query": spell(&several[..count.min(3) - rng.usize(..2)]), "boost": boost}}})
        }
        7 => json!({"match_phrase": {field: {"query": spell(&pair), "slop": rng.u32(1..4), "boost": boost}}}),
        8 => {
            json!({"terms": {"tags": spell(&words(rng, count * count)).split(' ').collect::<Vec<_>>(), "boost": boost}})
        }
        9 => json!({"prefix": {pick(rng, &["tags", field]): {"value": &one[..rng.usize(1..3)], "boost": boost}}}),
        10 | 11 => {
            let low = rng.i64(-30..if number == "sizes" { 100 } else { 3000 });
            json!({"range": {number: {"gte": low, "lt": low + pick(rng, &[1, 20, 600, 5000]), "boost": boost}}})
        }
        12 => json!({"exists": {"field": pick(rng, &[field, number]), "boost": boost}}),
        13 => {
            let (query, mode) =
                (json!({"range": {"parts.n": {"gte": rng.i64(0..50)}}}), pick(rng, &["none", "sum", "avg"]));
            json!({"nested": {"path": "parts", "query": query, "score_mode": mode, "boost": boost}})
        }
        14 => {
            json!({"span_near": {"clauses": pair.map(|word| json!({"span_term": {"body": spell(&[word])}})), "boost": boost}})
        }
        15 => json!({"regexp": {field: {"value": format!("{one}.*"), "boost": boost}}}),
        _ => json!({"match_all": {"boost": boost}}),
    }
}

pub fn query(rng: &mut Rng, depth: u32) -> Value {
    let boost = pick(rng, &[1.0, 1.0, 1.0, 0.0, 0.25, 3.0]);
    let some =
        |rng: &mut Rng, counts: &[usize]| (0..pick(rng, counts)).map(|_| query(rng, depth - 1)).collect::<Vec<_>>();
    match if depth == 0 { 0 } else { rng.u32(..12) } {
        0..=2 => leaf(rng, boost),
        3..=6 => json!({"bool": {
            "must": some(rng, &[0, 0, 1, 2]), "filter": some(rng, &[0, 0, 1]), "should": some(rng, &[0, 1, 2, 4]),
            "must_not": some(rng, &[0, 0, 0, 1]), "minimum_should_match": pick(rng, &[0, 0, 0, 0, 1, 2]), "boost": boost,
        }}),
        7 => {
            let tie_breaker = pick(rng, &[0.0, 0.3, 1.0]);
            json!({"dis_max": {"queries": some(rng, &[1, 2, 3]), "tie_breaker": tie_breaker, "boost": boost}})
        }
        8 => {
            let (positive, negative) = (query(rng, depth - 1), query(rng, depth - 1));
            json!({"boosting": {"positive": positive, "negative": negative, "negative_boost": 0.5, "boost": boost}})
        }
        9 => {
            let function = json!({"field": "sizes", "modifier": "square", "missing": 1});
            json!({"function_score": {"query": query(rng, depth - 1), "field_value_factor": function, "boost": boost}})
        }
        10 => {
            let decay =
                json!({"linear": {"time": {"origin": 1000, "scale": 2000}}, "weight": pick(rng, &[0.5, 1.0, 4.0])});
            json!({"function_score": {"query": query(rng, depth - 1), "functions": [decay], "boost": boost}})
        }
        _ => json!({"constant_score": {"filter": query(rng, depth - 1), "boost": boost}}),
    }
}

pub fn sort(rng: &mut Rng) -> Value {
    let criterion = |rng: &mut Rng| {
        let order = pick(rng, &["asc", "desc"]);
        let mut missing = |own: Value| [json!("_last"), json!("_first"), own][rng.usize(..3)].clone();
        let (term, number) = (missing(json!("w25x")), missing(json!(40)));
        match rng.u32(..8) {
            0 | 1 => json!({pick(rng, &["_score", "_score", "_doc"]): order}),
            2 | 3 => json!({"tags": {"order": order, "missing": term, "mode": pick(rng, &["min", "max"])}}),
            _ => {
                let mode = pick(rng, &["min", "max", "sum", "avg", "median"]);
                json!({pick(rng, &NUMBERS): {"order": order, "missing": number, "mode": mode}})
            }
        }
    };
    (0..pick(rng, &[1, 1, 2, 3])).map(|_| criterion(rng)).collect()
}
