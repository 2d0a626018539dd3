//! Aggregations as their definitions read, over documents as JSON. It gives only the parts of an answer that are data.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use shoal_dates::{CalendarUnit, Rounding, Zone};
use shoal_dsl::json::one_or_many;

type Docs<'a> = [&'a Value];

fn field_values<'a>(doc: &'a Value, field: &str) -> &'a [Value] {
    doc.get(field).map_or(&[], one_or_many)
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn within(value: f64, from: &Value, to: &Value) -> bool {
    from.as_f64().is_none_or(|from| value >= from) && to.as_f64().is_none_or(|to| value < to)
}

pub fn matches(query: &Value, doc: &Value) -> bool {
    let (kind, body) = query.as_object().unwrap().iter().next().unwrap();
    body.as_object().unwrap().iter().all(|(field, wanted)| {
        let holds =
            |value| if kind == "term" { value == wanted } else { within(number(value), &wanted["gte"], &wanted["lt"]) };
        field_values(doc, field).iter().any(holds)
    })
}

fn compare(a: &Value, b: &Value) -> Ordering {
    a.as_str().cmp(&b.as_str()).then(a.as_f64().partial_cmp(&b.as_f64()).unwrap())
}

/// A keyword counts once in a document, and a number as often as it is there.
fn values(body: &Value, doc: &Value) -> Vec<Value> {
    let mut values = field_values(doc, body["field"].as_str().unwrap()).to_vec();
    values.sort_by(compare);
    values.dedup_by(|a, b| a.is_string() && a == b);
    if values.is_empty() {
        values.extend(body.get("missing").cloned());
    }
    values
}

pub fn aggregate(aggs: &Value, docs: &Docs) -> Map<String, Value> {
    let named = aggs.as_object().into_iter().flatten();
    named.map(|(name, definition)| (name.clone(), one(definition, docs))).collect()
}

fn one(definition: &Value, docs: &Docs) -> Value {
    let (kind, body) = definition.as_object().unwrap().iter().next().unwrap();
    let children = &definition["aggs"];
    let those = |holds: &dyn Fn(&Value) -> bool| {
        bucket(children, &docs.iter().copied().filter(|doc| holds(doc)).collect::<Vec<_>>())
    };
    match kind.as_str() {
        "terms" => terms(body, children, docs),
        "histogram" | "date_histogram" => histogram(body, children, docs),
        "filter" => those(&|doc| matches(body, doc)),
        "missing" => those(&|doc| values(body, doc).is_empty()),
        "filters" => {
            let queries = one_or_many(&body["filters"]);
            let mut buckets: Vec<_> = queries.iter().map(|query| those(&|doc| matches(query, doc))).collect();
            if body["other_bucket"] == true {
                buckets.push(those(&|doc| !queries.iter().any(|query| matches(query, doc))));
            }
            json!({ "buckets": buckets })
        }
        "range" => {
            let has = |range: &Value, doc: &Value| {
                values(body, doc).iter().any(|value| within(number(value), &range["from"], &range["to"]))
            };
            let buckets: Vec<_> =
                one_or_many(&body["ranges"]).iter().map(|range| those(&|doc| has(range, doc))).collect();
            json!({ "buckets": buckets })
        }
        _ => metric(kind, docs.iter().flat_map(|doc| values(body, doc)).collect()),
    }
}

fn bucket(children: &Value, docs: &Docs) -> Value {
    let mut bucket = aggregate(children, docs);
    bucket.insert("doc_count".into(), docs.len().into());
    bucket.into()
}

/// The documents under each key. A key's text is the same for `3` and `3.0`.
fn group<'a>(body: &Value, docs: &Docs<'a>, key: impl Fn(Value) -> Value) -> BTreeMap<String, (Value, Vec<&'a Value>)> {
    let mut groups = BTreeMap::<String, (Value, Vec<&Value>)>::new();
    for &doc in docs {
        let mut keys: Vec<Value> = values(body, doc).into_iter().map(&key).collect();
        keys.dedup();
        for key in keys {
            groups.entry(key.to_string()).or_insert((key, Vec::new())).1.push(doc);
        }
    }
    groups
}

fn sorted_buckets<'a>(
    groups: impl Iterator<Item = (Value, Vec<&'a Value>)>,
    order: &Value,
    children: &Value,
    size: usize,
) -> Vec<Value> {
    let by = json!({"by": children.get("by").unwrap_or(&json!({"stats": {"field": "none"}}))});
    let measured = |(key, docs): (Value, Vec<&'a Value>)| {
        let by = &aggregate(&by, &docs)["by"];
        (json!({"_key": key, "_count": docs.len(), "by.avg": by["avg"], "by.count": by["count"]}), docs)
    };
    let mut groups: Vec<_> = groups.map(measured).collect();
    groups.sort_by(|(a, _), (b, _)| {
        let criteria = one_or_many(order).iter().flat_map(|criterion| criterion.as_object().unwrap());
        let orderings = criteria.map(|(name, direction)| {
            let ordering = compare(&a[name], &b[name]);
            a[name].is_null().cmp(&b[name].is_null()).then(if direction == "asc" {
                ordering
            } else {
                ordering.reverse()
            })
        });
        orderings.fold(Ordering::Equal, Ordering::then).then(compare(&a["_key"], &b["_key"]))
    });
    let keyed = |(measures, docs): &(Value, Vec<&Value>)| {
        let mut bucket = bucket(children, docs);
        bucket["key"] = measures["_key"].clone();
        bucket
    };
    groups.iter().take(size).map(keyed).collect()
}

fn terms(body: &Value, children: &Value, docs: &Docs) -> Value {
    let listed = |list: &Value, key: &Value| one_or_many(list).iter().any(|item| compare(item, key).is_eq());
    let groups = group(body, docs, |value| value.as_f64().map_or(value, Value::from)).into_values();
    let kept: Vec<_> = groups
        .filter(|(key, _)| body.get("include").is_none_or(|list| listed(list, key)) && !listed(&body["exclude"], key))
        .filter(|(_, docs)| docs.len() as u64 >= body["min_doc_count"].as_u64().unwrap_or(1))
        .collect();
    let total: usize = kept.iter().map(|(_, docs)| docs.len()).sum();
    let order = body.get("order").cloned().unwrap_or(json!({"_count": "desc"}));
    let buckets = sorted_buckets(kept.into_iter(), &order, children, body["size"].as_u64().unwrap_or(10) as usize);
    let shown: f64 = buckets.iter().map(|bucket| number(&bucket["doc_count"])).sum();
    json!({"sum_other_doc_count": total - shown as usize, "buckets": buckets})
}

fn histogram(body: &Value, children: &Value, docs: &Docs) -> Value {
    let offset = body["offset"].as_f64().unwrap_or(0.0);
    let rounding = body["time_zone"].as_str().map(|zone| match body["calendar_interval"].as_str() {
        Some(unit) => Rounding::calendar(CalendarUnit::parse(unit).unwrap(), Zone::parse(zone).unwrap(), offset as i64),
        None => Rounding::fixed(7 * 3_600_000, Zone::parse(zone).unwrap(), offset as i64),
    });
    let interval = body["interval"].as_f64().unwrap_or(3_600_000.0);
    let round = |value: f64| match &rounding {
        Some(rounding) => json!(rounding.round(value as i64)),
        None => json!(((value - offset) / interval).floor() * interval + offset),
    };
    let mut groups = group(body, docs, |value| round(number(&value)));
    let keys = groups.values().map(|(key, _)| number(key));
    let (mut value, last) = keys.fold((f64::MAX, f64::MIN), |(min, max), key| (min.min(key), max.max(key)));
    while value < last {
        groups.entry(round(value).to_string()).or_insert((round(value), Vec::new()));
        value += interval;
    }
    let kept =
        groups.into_values().filter(|(_, docs)| docs.len() as u64 >= body["min_doc_count"].as_u64().unwrap_or(0));
    json!({"buckets": sorted_buckets(kept, body.get("order").unwrap_or(&json!([])), children, usize::MAX)})
}

fn metric(kind: &str, mut values: Vec<Value>) -> Value {
    values.sort_by(compare);
    let numbers: Vec<f64> = values.iter().filter_map(Value::as_f64).collect();
    let (count, sum) = (numbers.len() as f64, numbers.iter().sum::<f64>());
    // JSON shows NaN as null.
    let mut stats =
        json!({"count": values.len(), "min": numbers.first(), "max": numbers.last(), "sum": sum, "avg": sum / count});
    match kind {
        "stats" => stats,
        "extended_stats" => {
            stats["variance"] = json!(numbers.iter().map(|value| (value - sum / count).powi(2)).sum::<f64>() / count);
            stats
        }
        "percentiles" => {
            let at = |fraction: f64| numbers.get((fraction * count) as usize);
            json!({"values": {"1.0": at(0.01), "50.0": at(0.5), "95.0": at(0.95)}})
        }
        "value_count" => json!({"value": values.len()}),
        "cardinality" => json!({"value": values.chunk_by(|a, b| compare(a, b).is_eq()).count()}),
        _ => json!({"value": stats[kind]}),
    }
}
