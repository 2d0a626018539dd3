//! Finding a field's values in a source.

use serde_json::Value;

/// What lies at a dotted path, through arrays of objects and keys that hold dots. An array at the end is one value.
pub(crate) fn values_at<'v>(source: &'v Value, path: &str) -> Vec<&'v Value> {
    let mut found = Vec::new();
    collect(source, path, &mut found);
    found
}

fn collect<'v>(json: &'v Value, path: &str, found: &mut Vec<&'v Value>) {
    match json {
        Value::Array(items) => items.iter().for_each(|item| collect(item, path, found)),
        Value::Object(members) => {
            for (dot, _) in path.match_indices('.') {
                members.get(&path[..dot]).into_iter().for_each(|inner| collect(inner, &path[dot + 1..], found));
            }
            found.extend(members.get(path));
        }
        _ => {}
    }
}
