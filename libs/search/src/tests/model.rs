//! What queries and sorts mean, computed document by document from their JSON.

use serde_json::Value;
use shoal_reduce::SortValue;
use shoal_segment::{decode_length, encode_length};

use super::generate::{Doc, NUMBERS, TEXTS};

/// For each document, deleted or not, its score if it matches.
pub type Scores = Vec<Option<f64>>;

fn only_entry(object: &Value) -> (&str, &Value) {
    object.as_object().unwrap().iter().next().map(|(key, value)| (key.as_str(), value)).unwrap()
}

fn place(names: &[&str], name: &str) -> Option<usize> {
    names.iter().position(|known| *known == name)
}

fn words(text: &Value) -> Vec<u32> {
    text.as_str().unwrap().split(' ').map(|word| word[1..].parse().unwrap()).collect()
}

fn constant(docs: &[Doc], matches: impl Fn(&Doc) -> bool) -> Scores {
    docs.iter().map(|doc| matches(doc).then_some(1.0)).collect()
}

/// The scores that some clauses give one document.
fn matched(clauses: &[Scores], doc: usize) -> Vec<f64> {
    clauses.iter().filter_map(|scores| scores[doc]).collect()
}

fn bm25(docs: &[Doc], field: usize, words: &[u32], frequency: impl Fn(&[u32]) -> f64) -> Scores {
    let texts = || docs.iter().map(|doc| &doc.texts[field]);
    let count = texts().filter(|text| !text.is_empty()).count() as f64;
    let average = texts().map(Vec::len).sum::<usize>() as f64 / count;
    let having = |word| texts().filter(|text| text.contains(word)).count() as f64;
    let idf: f64 = words.iter().map(having).map(|n| (1.0 + (count - n + 0.5) / (n + 0.5)).ln()).sum();
    let score = |text: &Vec<u32>| {
        let (frequency, length) = (frequency(text), f64::from(decode_length(encode_length(text.len() as u32))));
        (frequency > 0.0).then(|| idf * frequency / (frequency + 1.2 * (0.25 + 0.75 * length / average)))
    };
    texts().map(score).collect()
}

fn exact_phrase(docs: &[Doc], field: usize, words: &[u32]) -> Scores {
    bm25(docs, field, words, |text| text.windows(words.len()).filter(|window| *window == words).count() as f64)
}

/// For two distinct words. The earlier one moves up to the other, and the pair counts by how far apart it then is.
fn sloppy_frequency(text: &[u32], words: &[u32], slop: i64) -> f64 {
    let starts = |offset: usize| -> Vec<i64> {
        (0..text.len()).filter(|&at| text[at] == words[offset]).map(|at| at as i64 - offset as i64).collect()
    };
    let (mut lists, mut frequency) = ([starts(0), starts(1)], 0.0);
    while let (Some(&first), Some(&second)) = (lists[0].first(), lists[1].first()) {
        let (earlier, goal) = (&mut lists[usize::from(second < first)], first.max(second));
        let nearest = earlier.drain(..earlier.partition_point(|&start| start <= goal)).next_back().unwrap();
        frequency += if goal - nearest <= slop { 1.0 / (1 + goal - nearest) as f64 } else { 0.0 };
    }
    frequency
}

fn on_field(docs: &[Doc], kind: &str, name: &str, options: &Value) -> Scores {
    let text = place(&TEXTS, name);
    match kind {
        "term" => exact_phrase(docs, text.unwrap(), &words(&options["value"])),
        "match" => {
            let words = words(&options["query"]);
            let clauses: Vec<_> = words.iter().map(|&word| exact_phrase(docs, text.unwrap(), &[word])).collect();
            let least = options["minimum_should_match"].as_u64().unwrap() as usize;
            let required = if options["operator"] == "and" { words.len() } else { least };
            let score = |found: Vec<f64>| (found.len() >= required).then(|| found.iter().sum());
            (0..docs.len()).map(|doc| score(matched(&clauses, doc))).collect()
        }
        "match_phrase" => match (words(&options["query"]), options["slop"].as_i64()) {
            (words, None) => exact_phrase(docs, text.unwrap(), &words),
            (words, Some(slop)) => bm25(docs, text.unwrap(), &words, |text| sloppy_frequency(text, &words, slop)),
        },
        "prefix" | "regexp" => {
            let prefix = options["value"].as_str().unwrap().trim_end_matches(".*");
            constant(docs, |doc| match text {
                Some(field) => doc.texts[field].iter().any(|word| format!("w{word}").starts_with(prefix)),
                None => doc.tags.iter().any(|tag| tag.starts_with(prefix)),
            })
        }
        _ => {
            let (range, field) =
                (options["gte"].as_i64().unwrap()..options["lt"].as_i64().unwrap(), place(&NUMBERS, name).unwrap());
            constant(docs, |doc| doc.numbers[field].iter().any(|value| range.contains(value)))
        }
    }
}

fn boolean(docs: &[Doc], body: &Value) -> Scores {
    let [must, filter, should, must_not] = ["must", "filter", "should", "must_not"].map(|key| each(docs, &body[key]));
    if [&must, &filter, &should, &must_not].iter().all(|clauses| clauses.is_empty()) {
        return constant(docs, |_| true);
    }
    let stands_alone = must.is_empty() && filter.is_empty() && !should.is_empty();
    let required = (body["minimum_should_match"].as_u64().unwrap() as usize).max(stands_alone.into());
    let score = |doc| {
        let (needed, optional) = (matched(&must, doc), matched(&should, doc));
        let passes = matched(&filter, doc).len() == filter.len() && matched(&must_not, doc).is_empty();
        (passes && needed.len() == must.len() && optional.len() >= required)
            .then(|| needed.iter().chain(&optional).sum())
    };
    (0..docs.len()).map(score).collect()
}

fn each(docs: &[Doc], queries: &Value) -> Vec<Scores> {
    queries.as_array().unwrap().iter().map(|query| scores(docs, query)).collect()
}

pub fn scores(docs: &[Doc], query: &Value) -> Scores {
    let (kind, mut body) = only_entry(query);
    let unboosted = match kind {
        "match_all" => constant(docs, |_| true),
        "bool" => boolean(docs, body),
        "constant_score" => scores(docs, &body["filter"]).iter().map(|score| score.and(Some(1.0))).collect(),
        "dis_max" => {
            let (clauses, tie_breaker) = (each(docs, &body["queries"]), body["tie_breaker"].as_f64().unwrap());
            let score = |found: Vec<f64>| {
                let best = found.iter().copied().reduce(f64::max)?;
                Some(best + tie_breaker * (found.iter().sum::<f64>() - best))
            };
            (0..docs.len()).map(|doc| score(matched(&clauses, doc))).collect()
        }
        "boosting" => {
            let both = scores(docs, &body["positive"]).into_iter().zip(scores(docs, &body["negative"]));
            both.map(|(positive, negative)| Some(positive? * negative.map_or(1.0, |_| 0.5))).collect()
        }
        "function_score" => {
            let factor = |doc: &Doc| match body["functions"][0]["weight"].as_f64() {
                Some(weight) => weight * (1.0 - (doc.numbers[0][0] - 1000).abs() as f64 / 4000.0).max(0.0),
                None => doc.numbers[1].first().map_or(1.0, |size| size.pow(2) as f64),
            };
            scores(docs, &body["query"]).into_iter().zip(docs).map(|(score, doc)| Some(score? * factor(doc))).collect()
        }
        "span_near" => exact_phrase(docs, 0, &[0, 1].map(|at| words(&body["clauses"][at]["span_term"]["body"])[0])),
        "nested" => {
            let least = body["query"]["range"]["parts.n"]["gte"].as_i64().unwrap();
            let score = |count: usize| match body["score_mode"].as_str().unwrap() {
                _ if count == 0 => None,
                "sum" => Some(count as f64),
                mode => Some(f64::from(mode == "avg")),
            };
            docs.iter().map(|doc| score(doc.parts.iter().filter(|&&n| n >= least).count())).collect()
        }
        "terms" => {
            let wanted = body["tags"].as_array().unwrap();
            constant(docs, |doc| doc.tags.iter().any(|tag| wanted.iter().any(|term| term == tag)))
        }
        "exists" => {
            let name = body["field"].as_str().unwrap();
            constant(docs, |doc| match place(&TEXTS, name) {
                Some(field) => !doc.texts[field].is_empty(),
                None => !doc.numbers[place(&NUMBERS, name).unwrap()].is_empty(),
            })
        }
        _ => {
            let name;
            (name, body) = only_entry(body);
            on_field(docs, kind, name, body)
        }
    };
    let boost = body["boost"].as_f64().unwrap();
    unboosted.into_iter().map(|score| Some(score? * boost)).collect()
}

pub fn sort_value(criterion: &Value, doc: &Doc, seq_no: u64, score: f32) -> SortValue {
    let (name, options) = only_entry(criterion);
    let (mode, missing) = (options["mode"].as_str().unwrap_or_default(), &options["missing"]);
    let values = match name {
        "_score" => return SortValue::Float(score),
        "_doc" => return SortValue::Long(seq_no as i64),
        "tags" => {
            let own = if mode == "min" { doc.tags.first() } else { doc.tags.last() };
            let term = own.map(String::as_str).or(missing.as_str().filter(|term| !term.starts_with('_')));
            return term.map_or(SortValue::Missing, |term| SortValue::Bytes(term.as_bytes().into()));
        }
        _ => doc.numbers[place(&NUMBERS, name).unwrap()].as_slice(),
    };
    let mean = |values: &[i64]| (values.iter().sum::<i64>() as f64 / values.len() as f64 + 0.5).floor() as i64;
    let extreme = if (missing == "_last") == (options["order"] == "asc") { i64::MAX } else { i64::MIN };
    SortValue::Long(match (values, mode) {
        ([], _) => missing.as_i64().unwrap_or(extreme),
        ([least, ..], "min") => *least,
        ([.., greatest], "max") => *greatest,
        (_, "sum") => values.iter().sum(),
        (_, "avg") => mean(values),
        _ => mean(&values[(values.len() - 1) / 2..=values.len() / 2]),
    })
}
