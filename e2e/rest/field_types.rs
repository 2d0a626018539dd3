use serde_json::{Value, json};

use crate::harness::Server;

fn server_with(index: Value) -> Server {
    let server = Server::start();
    server.send("PUT /boats", index).has_status(200);
    server
}

#[test]
fn nested_objects_live_and_die_with_their_document() {
    let server = server_with(json!({"mappings": {"properties": {"crew": {"type": "nested"}}}}));
    let crew = |ages: &[u32]| json!({"crew": ages.iter().map(|age| json!({"age": age})).collect::<Value>()});
    server.fill("boats", [crew(&[20, 30]), crew(&[30, 40, 50]), crew(&[30])]);
    server.send("PUT /boats/_doc/0?refresh", crew(&[60])).has_status(200);
    server.call("DELETE /boats/_doc/2?refresh").has_status(200);
    let check = || {
        assert_eq!(server.count("boats"), 2);
        server.call("GET /boats/_stats").ok(json!({"_all": {"primaries": {"docs": {"count": 6}}}}));
        let thirty = json!({"query": {"nested": {"path": "crew", "query": {"term": {"crew.age": 30}}}}});
        assert_eq!(server.send("GET /boats/_search", thirty).ids(), ["1"]);
    };
    check();
    server.call("POST /boats/_forcemerge?max_num_segments=1").has_status(200);
    server.call("POST /boats/_refresh").has_status(200);
    check();
}

#[test]
fn each_further_type_is_found_by_its_query() {
    let server = Server::start();
    let exact = "2024-01-01T00:00:00.000000001Z";
    let cases = [
        (json!({"type": "date_nanos"}), json!([exact, "2024-01-01"]), json!({"term": {"f": exact}})),
        (json!({"type": "ip_range"}), json!(["10.0.0.0/8", {"gt": "11.0.0.0"}]), json!({"term": {"f": "10.1.2.3"}})),
        (json!({"type": "flat_object"}), json!([{"a": {"b": 1}}, {"c": 1}]), json!({"term": {"f.a.b": 1}})),
        (json!({"type": "wildcard"}), json!(["a/b.log", "a/b.txt"]), json!({"wildcard": {"f": "*.log"}})),
        (
            json!({"type": "match_only_text"}),
            json!(["grey sea", "sea grey"]),
            json!({"match_phrase": {"f": "grey sea"}}),
        ),
        (json!({"type": "rank_features"}), json!([{"a": 2}, {"ab": 2}]), json!({"rank_feature": {"field": "f.a"}})),
        (
            json!({"type": "geo_shape"}),
            json!(["BBOX (170, -170, 10, 0)", "BBOX (-170, 170, 10, 0)"]),
            json!({"geo_shape": {"f": {"shape": "POINT (-179 5)"}}}),
        ),
    ];
    for (number, (field, values, query)) in cases.into_iter().enumerate() {
        let index = format!("type-{number}");
        server.send(&format!("PUT /{index}"), json!({"mappings": {"properties": {"f": field}}})).has_status(200);
        server.fill(&index, values.as_array().unwrap().iter().map(|value| json!({"f": value})));
        assert_eq!(server.send(&format!("GET /{index}/_search"), json!({"query": query})).ids(), ["0"], "{field}");
    }
}

#[test]
fn what_the_source_excludes_is_searched_but_never_shown() {
    let server = server_with(json!({"mappings": {"_source": {"excludes": ["code"]}}}));
    server.fill("boats", [json!({"name": "Tern", "code": 7})]);
    let shown = json!({"_source": {"name": "Tern", "code": null}, "fields": {"code": null}});
    server.call("GET /boats/_doc/0").ok(shown.clone());
    let search = json!({"query": {"term": {"code": 7}}, "fields": ["*"]});
    server.send("GET /boats/_search", search).ok(json!({"hits": {"hits": [shown]}}));
}

#[test]
fn a_child_needs_routing_and_a_stored_query_must_compile() {
    let properties = json!({"j": {"type": "join", "relations": {"boat": "trip"}}, "q": {"type": "percolator"}});
    let server = server_with(json!({"mappings": {"properties": properties}}));
    let trip = json!({"j": {"name": "trip", "parent": "0"}});
    server.send("PUT /boats/_doc/1", &trip).fails(400, "mapper_parsing_exception").mentions("[routing] is missing");
    server.send("PUT /boats/_doc/1?routing=0", &trip).has_status(201);
    server.send("PUT /boats/_doc/2", json!({"q": {"no_such_query": {}}})).fails(400, "mapper_parsing_exception");
}
