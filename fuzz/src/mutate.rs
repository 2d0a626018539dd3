//! Changing an input a little. JSON stays JSON, so that the change gets past the syntax.

use fastrand::Rng;
use serde_json::{Value, json};

const PIECES: &[&str] = &[
    "0",
    "-1",
    "2147483647",
    "-2147483648",
    "9223372036854775807",
    "99999999999999999999",
    "1e308",
    "NaN",
    "*",
    "\\",
    "\"",
    "'",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "\n",
    " ",
    "é",
    "😀",
    "\u{0}",
    "%",
    "||",
    "/",
    ".",
    ":",
];

/// Takes parts from `others`.
pub fn mutate(input: &[u8], others: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    let other = &others[rng.usize(..others.len())];
    match (serde_json::from_slice(input), serde_json::from_slice(other)) {
        (Ok(mut json @ Value::Object(_)), Ok(mut other)) => {
            let graft = somewhere(&mut other, rng).take();
            change(somewhere(&mut json, rng), graft, rng);
            json.to_string().into()
        }
        _ => splice(input, other, rng),
    }
}

fn somewhere<'a>(value: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    if rng.u8(..8) == 0 {
        return value;
    }
    let children = value.as_array().map(Vec::len).or(value.as_object().map(serde_json::Map::len)).unwrap_or(0);
    if children == 0 {
        return value;
    }
    let place = rng.usize(..children);
    let child = match value {
        Value::Object(members) => members.values_mut().nth(place),
        array => array.get_mut(place),
    };
    somewhere(child.expect("it has so many"), rng)
}

fn change(value: &mut Value, graft: Value, rng: &mut Rng) {
    let piece = PIECES[rng.usize(..PIECES.len())];
    match (value, graft, rng.u8(..4)) {
        (Value::Object(members), Value::Object(more), 0 | 1) => members.extend(more),
        (Value::Object(members), _, 2) if !members.is_empty() => drop(members.shift_remove(&pick_key(members, rng))),
        (Value::Array(items), graft, 0 | 1) => items.push(graft),
        (Value::String(text), graft, 0 | 1) => {
            *text = String::from_utf8_lossy(&splice(text.as_bytes(), graft.to_string().as_bytes(), rng)).into_owned();
        }
        (value @ Value::Number(_), _, 0..3) => {
            *value = serde_json::from_str(PIECES[rng.usize(..7)]).unwrap_or_default()
        }
        (value, _, 0) => *value = [json!(null), json!([]), json!({}), json!(""), json!(piece)][rng.usize(..5)].clone(),
        (value, graft, _) => *value = graft,
    }
}

fn pick_key(members: &serde_json::Map<String, Value>, rng: &mut Rng) -> String {
    members.keys().nth(rng.usize(..members.len())).cloned().unwrap_or_default()
}

fn splice(input: &[u8], other: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut part = |length: usize, most: usize| {
        let start = rng.usize(..=length);
        start..length.min(start + rng.usize(..=most))
    };
    let (cut, borrowed) = (part(input.len(), 4), part(other.len(), 24));
    let piece = if rng.bool() { PIECES[rng.usize(..PIECES.len())].as_bytes() } else { &other[borrowed] };
    [&input[..cut.start], piece, &input[cut.end..]].concat()
}
