use serde_json::json;

use crate::harness::Server;

#[test]
fn new_fields_are_mapped_by_their_first_value() {
    let server = Server::start();
    let document =
        json!({"name": "Tern", "crew": [3, 4], "draft": 1.5, "built": "1999-04-01", "home.port": true, "none": null});
    server.fill("boats", [document]);
    server.call("GET /boats/_mapping").ok(json!({"boats": {"mappings": {"properties": {
        "name": {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}},
        "crew": {"type": "long"},
        "draft": {"type": "float"},
        "built": {"type": "date"},
        "home": {"properties": {"port": {"type": "boolean"}}},
        "none": null,
    }}}}));
    server
        .send("PUT /boats/_mapping", json!({"properties": {"crew": {"type": "text"}}}))
        .fails(400, "illegal_argument_exception");
}

#[test]
fn dynamic_mapping_can_be_off_or_strict() {
    let server = Server::start();
    let mappings = json!({"dynamic": "strict", "properties": {"extra": {"type": "object", "dynamic": false}}});
    server.send("PUT /boats", json!({"mappings": mappings})).has_status(200);
    server.send("PUT /boats/_doc/0", json!({"name": "Tern"})).fails(400, "strict_dynamic_mapping_exception");
    server.fill("boats", [json!({"extra": {"name": "Tern"}})]);
    server.call("GET /boats/_source/0").ok(json!({"extra": {"name": "Tern"}}));
    assert!(server.send("GET /boats/_search", json!({"query": {"match": {"extra.name": "tern"}}})).ids().is_empty());
}

#[test]
fn each_type_takes_finds_and_refuses_its_values() {
    let server = Server::start();
    let cases = [
        (json!({"type": "byte"}), json!("12"), json!(12), json!(128)),
        (json!({"type": "short"}), json!(7.9), json!(7), json!(40_000)),
        (json!({"type": "integer", "coerce": false}), json!(5), json!("5"), json!("5")),
        (json!({"type": "long"}), json!(i64::MAX), json!(i64::MAX), json!(u64::MAX)),
        (json!({"type": "unsigned_long"}), json!(u64::MAX), json!(u64::MAX), json!(-1)),
        (json!({"type": "half_float"}), json!(0.5), json!(0.5), json!(1e9)),
        (json!({"type": "float"}), json!("0.1"), json!(0.1), json!("deep")),
        (json!({"type": "double"}), json!(1e300), json!(1e300), json!(true)),
        (json!({"type": "scaled_float", "scaling_factor": 10}), json!(1.26), json!(1.3), json!("deep")),
        (json!({"type": "boolean"}), json!("true"), json!(true), json!("yes")),
        (
            json!({"type": "date", "format": "dd/MM/yyyy"}),
            json!("29/02/2024"),
            json!("29/02/2024"),
            json!("2024-02-29"),
        ),
        (json!({"type": "ip"}), json!("2001:db8::1"), json!("2001:db8::/32"), json!("10.0.0")),
        (json!({"type": "keyword", "null_value": "none"}), json!(null), json!("none"), json!({"an": "object"})),
    ];
    for (number, (field, value, term, refused)) in cases.into_iter().enumerate() {
        let index = format!("type-{number}");
        server.send(&format!("PUT /{index}"), json!({"mappings": {"properties": {"f": field}}})).has_status(200);
        server.fill(&index, [json!({"f": value}), json!({})]);
        let found = server.send(&format!("GET /{index}/_search"), json!({"query": {"term": {"f": term}}}));
        assert_eq!(found.ids(), ["0"], "{field}");
        server.send(&format!("POST /{index}/_doc"), json!({"f": refused})).fails(400, "mapper_parsing_exception");
    }
}

#[test]
fn a_geo_point_is_taken_in_each_spelling() {
    let server = Server::start();
    server.send("PUT /ports", json!({"mappings": {"properties": {"at": {"type": "geo_point"}}}})).has_status(200);
    let spellings =
        [json!({"lat": 56.4, "lon": -5.5}), json!([-5.5, 56.4]), json!("56.4,-5.5"), json!("POINT (-5.5 56.4)")];
    server.fill("ports", spellings.map(|point| json!({"at": point})));
    server.send("GET /ports/_count", json!({"query": {"exists": {"field": "at"}}})).ok(json!({"count": 4}));
    server.send("POST /ports/_doc", json!({"at": "91,0"})).fails(400, "mapper_parsing_exception");
}

#[test]
fn capabilities_are_merged_over_indices() {
    let server = Server::start();
    let unit = |name: &str| json!({"unit": name});
    for (index, day, properties) in [
        ("a", "2020-01-01", json!({"n": {"type": "long", "meta": unit("kg")}, "o.k": {"type": "keyword"}})),
        ("b", "2021-01-01", json!({"n": {"type": "long", "doc_values": false, "meta": unit("g")}})),
        ("c", "2022-01-01", json!({"n": {"type": "text"}})),
    ] {
        server.send(&format!("PUT /{index}"), json!({"mappings": {"properties": properties}})).has_status(200);
        server.fill(index, [json!({"day": day})]);
    }
    server.call("GET /_field_caps?fields=n,o.*,day&include_unmapped").ok(json!({"indices": ["a", "b", "c"], "fields": {
        "day": {"date": {"type": "date", "searchable": true, "aggregatable": true, "indices": null}, "unmapped": null},
        "n": {
            "long": {
                "aggregatable": false, "indices": ["a", "b"], "non_aggregatable_indices": ["b"],
                "non_searchable_indices": null, "meta": {"unit": ["g", "kg"]},
            },
            "text": {"aggregatable": false, "indices": ["c"], "non_aggregatable_indices": null},
        },
        "o": {"object": {"searchable": false}, "unmapped": {"indices": ["b", "c"]}},
    }}));
    let recent = json!({"index_filter": {"range": {"day": {"gte": "2021"}}}});
    server.send("POST /_field_caps?fields=*", recent).ok(json!({"indices": ["b", "c"], "fields": {"o": null}}));
    server.call("GET /_field_caps").fails(400, "illegal_argument_exception");
}
