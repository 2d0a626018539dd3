//! Random documents and requests.

use fastrand::Rng;
use serde_json::{Map, Value, json};

/// Two days before New York's clocks went forward in 2021.
const START: i64 = 1_615_500_000_000;
const HOUR: i64 = 3_600_000;
const KEYWORDS: [&str; 4] = ["colour", "word", "tags", "unmapped"];
const NUMBERS: [&str; 4] = ["count", "sizes", "price", "unmapped"];

pub struct Generator {
    pub rng: Rng,
    shards: usize,
}

impl Generator {
    pub fn new(seed: u64, shards: usize) -> Self {
        Self { rng: Rng::with_seed(seed), shards }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// Sets `key` one time in three.
    fn maybe(&mut self, body: &mut Value, key: &str, choices: &[Value]) {
        if self.rng.u8(..3) == 0 {
            body[key] = self.pick(choices);
        }
    }

    /// Long stretches of them have a field always, never or with one value, so that every shape of block occurs.
    pub fn documents(&mut self, count: i64) -> Vec<Value> {
        let rng = &mut self.rng;
        let document = |n: i64| {
            let mut doc = json!({"time": START + n * HOUR / 20 + rng.i64(0..HOUR), "count": rng.i64(-20..60)});
            doc["due"] = json!(START + rng.i64(0..100 * HOUR));
            doc["word"] = json!(format!("w{}", (rng.f64().powi(3) * 150.0) as u32));
            doc["tags"] = (0..rng.u8(..4)).map(|_| format!("t{}", rng.u8(..6))).collect();
            if n < 700 {
                doc["colour"] = json!("red");
            } else if rng.bool() {
                doc["colour"] = json!(["red", "green", "blue"][rng.usize(..3)]);
            }
            if n >= 600 {
                doc["sizes"] = (0..rng.u8(..5)).map(|_| rng.i64(0..12)).collect();
                doc["lines"] = doc["sizes"].as_array().unwrap().iter().map(|size| json!({ "size": size })).collect();
            }
            if n > 1_000 || rng.bool() {
                doc["price"] = json!(f64::from(rng.i32(-40..160)) / 4.0);
            }
            doc
        };
        (0..count).map(document).collect()
    }

    pub fn query(&mut self) -> Value {
        let from = START + self.rng.i64(0..60) * HOUR;
        let choices = [
            json!({"match_all": {}}),
            json!({"range": {"time": {"gte": from, "lt": from + 50 * HOUR}}}),
            json!({"range": {"count": {"gte": self.rng.i64(-20..65), "lt": 60}}}),
            json!({"term": {"tags": format!("t{}", self.rng.u8(..7))}}),
        ];
        self.pick(&choices)
    }

    pub fn aggregations(&mut self, depth: u32) -> Value {
        let named = (0..self.rng.u8(1..3)).map(|n| (format!("a{n}"), self.aggregation(depth)));
        Value::Object(named.collect::<Map<_, _>>())
    }

    fn aggregation(&mut self, depth: u32) -> Value {
        let mut aggregation = match if depth == 1 { self.rng.u8(..14) } else { self.rng.u8(..9) } {
            0..3 => json!({"terms": self.terms()}),
            3 => json!({"histogram": self.histogram()}),
            4 => json!({"date_histogram": self.date_histogram()}),
            5 => json!({"range": self.range()}),
            6 => json!({"filters": {"filters": [self.query(), self.query()], "other_bucket": self.rng.bool()}}),
            7 if self.rng.bool() => json!({"filter": self.query()}),
            7 => json!({"missing": self.any_source()}),
            _ => return self.metric(),
        };
        if depth > 1 && self.rng.u8(..4) > 0 {
            aggregation["aggs"] = self.aggregations(depth - 1);
            aggregation["aggs"]["by"] = json!({"stats": {"field": "price"}});
            let orders = [json!({"by.avg": "desc"}), json!([{"by.count": "asc"}, {"_key": "desc"}])];
            for kind in ["terms", "histogram"] {
                if let Some(body) = aggregation.get_mut(kind) {
                    self.maybe(body, "order", &orders);
                }
            }
        }
        aggregation
    }

    fn number_source(&mut self) -> Value {
        let mut body = json!({"field": self.pick(&NUMBERS)});
        self.maybe(&mut body, "missing", &[json!(3), json!(-7.5)]);
        body
    }

    fn any_source(&mut self) -> Value {
        let mut body = json!({"field": self.pick(&[&KEYWORDS[..], &NUMBERS[..3]].concat())});
        let is_keyword = KEYWORDS.iter().any(|&name| body["field"] == name);
        let missing =
            if is_keyword { [json!("red"), json!("t2"), json!("")] } else { [json!(3), json!(-7.5), json!(0)] };
        self.maybe(&mut body, "missing", &missing);
        if self.rng.u8(..8) == 0 {
            body["script"] = json!("_value");
        }
        body
    }

    fn metric(&mut self) -> Value {
        let kinds =
            ["min", "max", "sum", "avg", "stats", "extended_stats", "percentiles", "value_count", "cardinality"];
        match self.pick(&kinds) {
            kind @ ("value_count" | "cardinality") => json!({ kind: self.any_source() }),
            kind => json!({ kind: self.number_source() }),
        }
    }

    fn layout(&mut self, body: &mut Value) {
        self.maybe(body, "order", &[json!({"_key": "desc"}), json!({"_count": "asc"}), json!({"_key": "asc"})]);
        self.maybe(body, "min_doc_count", &[json!(1), json!(3)]);
    }

    fn terms(&mut self) -> Value {
        let mut body = self.any_source();
        self.layout(&mut body);
        self.maybe(&mut body, "size", &[json!(1), json!(4), json!(30)]);
        self.maybe(&mut body, "collect_mode", &[json!("breadth_first")]);
        let values = if KEYWORDS.iter().any(|&name| body["field"] == name) {
            json!(["red", "t1", "t2", "w0", "w7"])
        } else {
            json!([3, 4, 5.25, -7.5])
        };
        let selection = self.pick(&["include", "exclude", "exclude"]);
        self.maybe(&mut body, selection, &[values]);
        // Otherwise what a shard leaves out may change the answer.
        if self.shards > 1 || body.get("min_doc_count").is_some() {
            body["shard_size"] = json!(1_000);
        }
        body
    }

    fn histogram(&mut self) -> Value {
        let mut body = self.number_source();
        body["interval"] = json!(self.pick(&[7.5, 20.0, 500.0]));
        self.maybe(&mut body, "offset", &[json!(2.5), json!(-100.0)]);
        self.layout(&mut body);
        body
    }

    fn date_histogram(&mut self) -> Value {
        let mut body =
            json!({"field": self.pick(&["time", "time", "due"]), "time_zone": self.pick(&["UTC", "America/New_York"])});
        let (key, interval) =
            self.pick(&[("fixed_interval", "7h"), ("calendar_interval", "day"), ("calendar_interval", "month")]);
        body[key] = json!(interval);
        body["offset"] = json!(self.pick(&[0, -5 * HOUR]));
        self.layout(&mut body);
        body
    }

    fn range(&mut self) -> Value {
        let mut body = self.number_source();
        let from = self.rng.i32(-30..10);
        body["ranges"] = json!([{"to": from}, {"from": from, "to": from + 9}, {"from": from + 4, "to": 99}]);
        if self.rng.bool() {
            let from = START + self.rng.i64(0..90) * HOUR;
            body = json!({"field": "time", "ranges": [{"to": from}, {"from": from}]});
        }
        body
    }
}
