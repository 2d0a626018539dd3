//! A reader of the change feed.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Client;

#[derive(Clone)]
pub struct Feed {
    /// The path, with its query string.
    path: String,
    pub cursor: Value,
    /// Each document's last change, unless that was a delete.
    pub documents: BTreeMap<String, Value>,
}

impl Feed {
    pub fn new(index: &str, params: &str) -> Self {
        Self { path: format!("/{index}/_changes?{params}"), cursor: Value::Null, documents: BTreeMap::new() }
    }

    /// One page, with whether it is the last for now. `None` if the server cannot answer just now.
    #[track_caller]
    pub fn try_page(&mut self, client: &Client) -> Option<(Vec<Value>, bool)> {
        let reply = client.try_send(&format!("POST {}", self.path), json!({"since": self.cursor})).ok();
        let mut page = reply.filter(|reply| ![429, 503].contains(&reply.status))?.has_status(200).json;
        self.cursor = page["cursor"].take();
        let changes = page["changes"].as_array().unwrap().clone();
        for change in changes.iter().filter(|change| change["op"] != "drop") {
            let id = change["_id"].as_str().unwrap().to_owned();
            let before = match change["op"] == "index" {
                true => self.documents.insert(id, change.clone()),
                false => self.documents.remove(&id),
            };
            let next = before.map(|before| before["_version"].as_u64().unwrap() + 1);
            assert!(next.is_none_or(|next| change["_version"] == next), "{change} should have version {next:?}");
        }
        Some((changes, page["pending"] == 0 && page["_shards"]["failed"] == 0))
    }

    /// All that there is now, each as `+ID` or `-ID`, or `drop INDEX`.
    #[track_caller]
    pub fn drain(&mut self, client: &Client) -> Vec<String> {
        let describe = |change: Value| match change["op"].as_str().unwrap() {
            "drop" => format!("drop {}", change["_index"].as_str().unwrap()),
            op => format!("{}{}", if op == "index" { '+' } else { '-' }, change["_id"].as_str().unwrap()),
        };
        let mut all = Vec::new();
        loop {
            let (changes, is_last) = super::eventually("the feed answers", || self.try_page(client));
            all.extend(changes.into_iter().map(describe));
            if is_last {
                return all;
            }
        }
    }

    #[track_caller]
    pub fn assert_expired(&self, client: &Client) {
        client
            .send(&format!("POST {}", self.path), json!({"since": self.cursor}))
            .fails(410, "cursor_expired_exception");
    }
}
