//! A walk through the REST API. The expected answers are OpenSearch 3.5's.

mod aggregations;
mod allocation;
mod console;
mod documents;
mod field_types;
mod http;
mod indices;
mod lifecycle;
mod mapping;
mod pipelines;
mod reindex;
mod requests;
mod resize;
mod scripts;
mod search;
mod series;
mod stats;
mod tasks;
mod templates;
mod text;

use serde_json::json;

use crate::harness::Server;

/// A server with five catches, ids "0" to "4", in the index `catches`.
fn server_with_catches(shards: u32) -> Server {
    let server = Server::start();
    let properties = json!({
        "note": {"type": "text"}, "boat": {"type": "text"}, "fish": {"type": "keyword"}, "kilos": {"type": "integer"},
        "at": {"type": "date"}, "from": {"type": "ip"}, "sold": {"type": "boolean"},
    });
    let index = json!({"settings": {"number_of_shards": shards}, "mappings": {"properties": properties}});
    server.send("PUT /catches", index).has_status(200);
    server.fill("catches", [
        json!({"note": "Cold grey sea", "boat": "Petrel", "fish": "cod", "kilos": 10, "at": "2024-01-05", "from": "10.0.0.1", "sold": true}),
        json!({"note": "Grey seal in the net", "boat": "Sea Wolf", "fish": "cod", "kilos": 30, "at": "2024-01-20", "from": "10.0.1.1"}),
        json!({"note": "Calm sea, cold sea", "boat": "Tern", "fish": "herring", "kilos": 50, "at": "2024-03-02", "sold": false}),
        json!({"note": "Storm", "boat": "Tern", "fish": ["cod", "haddock"], "kilos": 20, "at": "2024-03-31T23:00:00Z"}),
        json!({"note": "Nothing caught", "boat": "Petrel", "at": "2024-03-15"}),
    ]);
    server
}
