//! From a message to its writes. Each message is read alone, so a faulty one cannot take a line from the next.

use serde_json::{Map, Value, json};
use shoal_model::{Error, Result, glob};

use crate::{MAX_ITEM_BYTES, Write};

/// An action line is parsed into a tree, which takes many times its size.
const MAX_ACTION_BYTES: usize = 16 << 10;
const MAX_WRITES: usize = 100_000;

pub(super) fn parse(body: &[u8], index: &str, other_indices: &[String], may_be_repeat: bool) -> Result<Vec<Write>> {
    if body.len() > MAX_ITEM_BYTES {
        return Err(Error::illegal_argument(format!("the message takes more than {MAX_ITEM_BYTES} bytes")));
    }
    let (mut lines, mut writes) = (body.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).zip(1..), Vec::new());
    while let Some((line, number)) = lines.find(|(line, _)| !line.is_empty()) {
        let fault = |why: &str| Error::illegal_argument(format!("line [{number}] of the message {why}"));
        if writes.len() == MAX_WRITES {
            return Err(fault(&format!("comes after {MAX_WRITES} actions, which is the most that one may have")));
        }
        let (verb, mut address) = action(line).ok_or_else(|| fault("is no action of a bulk"))?;
        // A missing pipeline would hold up the whole queue, and nobody is there to be shown a source.
        if let Some(key) = ["pipeline", "_source"].into_iter().find(|key| address.contains_key(*key)) {
            return Err(fault(&format!("has [{key}], which is not supported in a river")));
        }
        let target = match address.get("_index") {
            None | Some(Value::Null) => index.to_owned(),
            Some(Value::String(name)) if name == index || other_indices.iter().any(|it| glob(it, name)) => name.clone(),
            Some(name) => return Err(fault(&format!("names the index {name}, which is not in [other_indices]"))),
        };
        address.insert("_index".into(), target.as_str().into());
        let id = address.get("_id").filter(|id| !id.is_null());
        let id = id.map(|id| id.as_str().map_or_else(|| id.to_string(), str::to_owned));
        let mut text = format!("{}\n", json!({&verb: address})).into_bytes();
        if verb != "delete" {
            let document = lines.next().filter(|(line, _)| !line.is_empty());
            text.extend_from_slice(document.ok_or_else(|| fault("is not followed by a document"))?.0);
            text.push(b'\n');
        }
        writes.push(Write { index: target, id, lines: text, may_be_repeat });
    }
    if writes.is_empty() { Err(Error::illegal_argument("the message is empty")) } else { Ok(writes) }
}

fn action(line: &[u8]) -> Option<(String, Map<String, Value>)> {
    let action: Map<String, Value> =
        serde_json::from_slice(Some(line).filter(|it| it.len() <= MAX_ACTION_BYTES)?).ok()?;
    let mut entries = action.into_iter();
    match (entries.next()?, entries.next()) {
        ((verb, Value::Object(address)), None) if ["index", "create", "update", "delete"].contains(&&*verb) => {
            Some((verb, address))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(body: &str) -> Result<String> {
        let writes = parse(body.as_bytes(), "own", &["logs-*".into()], false)?;
        Ok(writes.into_iter().map(|write| String::from_utf8(write.lines).unwrap()).collect())
    }

    #[test]
    fn each_action_names_the_index_that_was_checked() {
        let body = "\n{\"delete\":{\"_id\":1}}\r\n{\"index\":{\"_index\":\"other\",\"_index\":\"logs-1\"}}\n{\"a\":1}";
        let sent = "{\"delete\":{\"_id\":1,\"_index\":\"own\"}}\n{\"index\":{\"_index\":\"logs-1\"}}\n{\"a\":1}\n";
        assert_eq!(lines(body).unwrap(), sent);
    }

    #[test]
    fn a_message_with_a_faulty_line_has_no_writes() {
        for (body, words) in [
            (" \n", "is empty"),
            ("{\"title\":\"a bare document\"}", "line [1] of the message is no action"),
            ("{\"index\":{},\"delete\":{}}\n{}", "is no action"),
            ("{\"delete\":{\"_id\":1}}\n{\"index\":{}}\n", "line [2] of the message is not followed"),
            ("{\"index\":{\"_index\":\"other\"}}\n{}", "not in [other_indices]"),
            ("{\"index\":{\"_index\":7}}\n{}", "not in [other_indices]"),
            ("{\"index\":{\"pipeline\":\"p\"}}\n{}", "has [pipeline]"),
        ] {
            assert!(lines(body).unwrap_err().reason().contains(words), "{body}");
        }
    }
}
