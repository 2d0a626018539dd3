use std::io::{Read, Write};
use std::sync::Arc;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use serde_json::{Value, json};
use shoal_model::{Error, ErrorKind};
use shoal_resources::Budget;
use shoal_rpc::documents::Action;

use super::{Charge, error_body, parse_json};
use crate::rig::{Answer, MAX_CONTENT_LENGTH, Rig, SOURCE, eventually};

const JSON: &str = "Content-Type: application/json";

fn rig() -> Rig {
    let rig = Rig::start();
    rig.create("logs", json!({}), json!({}));
    rig
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn last_source(rig: &Rig) -> Vec<u8> {
    let Action::Index(source) = rig.peers.writes.lock().pop().unwrap()[0].writes[0].action.clone() else {
        panic!("the last write was not an index operation")
    };
    source.into()
}

#[test]
fn a_request_without_a_route_is_told_what_exists() {
    let rig = rig();
    let wrong_method = rig.ask("PATCH /logs/_create/1?x", "");
    let reason = "Incorrect HTTP method for uri [/logs/_create/1?x] and method [PATCH], allowed: [PUT, POST]";
    assert_eq!((wrong_method.refusal(), wrong_method.header("allow")), ((405, reason.into()), Some("PUT,POST")));
    assert_eq!(rig.ask("OPTIONS /logs/_doc", "").header("allow"), Some("POST"));
    for line in ["GET /a/b/c/d/e", "GET /logs/events", "POST /logs/_nothing", "POST /_nothing/x", "GET /logs//_mget"] {
        let (method, path) = line.split_once(' ').unwrap();
        assert_eq!(
            rig.ask(line, "{}").refusal(),
            (400, format!("no handler found for uri [{path}] and method [{method}]"))
        );
    }
    assert_eq!(rig.ask("POST /logs/events", "{}").status, 201);
    assert_eq!(rig.ask("GET //logs/_doc/a%2Fb+c%20%C3%A9/", "").json()["_id"], "a/b+c é");
}

#[test]
fn an_unknown_parameter_is_refused_before_anything_happens() {
    let rig = rig();
    let reason = "request [/logs/_doc/1] contains unrecognized parameters: [a], [refrsh]";
    assert_eq!(rig.ask("PUT /logs/_doc/1?refrsh&pretty=false&a=1", "{}").refusal(), (400, reason.into()));
    assert_eq!(rig.ask("PUT /logs/_doc/1?pretty=maybe", "{}").status, 400);
    assert!(rig.peers.writes.lock().is_empty());
}

#[test]
fn probes_leave_their_names_to_indices() {
    let rig = rig();
    assert_eq!((rig.ask("GET /healthz", "").status, rig.ask("GET /readyz", "").status), (200, 200));
    rig.create("metrics", json!({}), json!({}));
    rig.ask("PUT /metrics/_doc/1", "bad");
    let page = rig.ask_with("GET /metrics", &[], b"");
    assert!(page.text().contains("shoal_document_writes_total{outcome=\"failed\"} "), "{}", page.text());
    assert!(rig.ask("GET /metrics", "").json()["metrics"].is_object());
}

#[test]
fn answers_take_the_form_that_was_asked_for() {
    let rig = rig();
    assert_eq!(rig.ask("GET /", "").json()["version"]["distribution"], "opensearch");
    let head = rig.ask_with("HEAD /", &["X-Opaque-Id: mine"], b"");
    assert_eq!((head.status, head.header("x-opaque-id"), head.text()), (200, Some("mine"), ""));
    assert_eq!(
        rig.ask("GET /logs/_doc/1?filter_path=*.a&pretty", "").text(),
        "{\n  \"_source\" : {\n    \"a\" : 1.50\n  }\n}\n"
    );
    assert_eq!(rig.ask("GET /absent/_doc/1?filter_path=x", "").json()["status"], 404);
    assert!(rig.ask("GET /absent/_doc/1?error_trace", "").json()["error"]["stack_trace"].is_string());

    let yaml = rig.ask_with("GET /logs/_source/1", &["Accept: application/yaml"], b"");
    let expected = "---\na: 1.50\nb:\n  c: []\n  \"no\":\n  - \"x\\u0085\"\n  - d: {}\n    e:\n    - - 1\n      - 2\n";
    assert_eq!((yaml.text(), yaml.header("content-type")), (expected, Some("application/yaml")));
    assert_eq!(serde_yaml_ng::from_str::<Value>(expected).unwrap(), serde_json::from_str::<Value>(SOURCE).unwrap());

    for _ in 0..3 {
        let compressed = rig.ask_with("GET /logs/_source/1", &["Accept-Encoding: br, GZIP;q=0.5"], b"");
        let mut text = String::new();
        GzDecoder::new(&compressed.body[..]).read_to_string(&mut text).unwrap();
        assert_eq!((&*text, compressed.header("content-encoding")), (SOURCE, Some("gzip")));
    }
    assert_eq!(rig.ask_with("GET /logs/_source/1", &["Accept-Encoding: gzip;q=0"], b"").text(), SOURCE);
}

#[test]
fn gzip_survives_bytes_that_do_not_compress() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = (0..300_000).map(|_| random.u8(..)).collect();
    let mut restored = Vec::new();
    GzDecoder::new(&super::compression::gzip(&noise).unwrap()[..]).read_to_end(&mut restored).unwrap();
    assert!(restored == noise);
}

#[test]
fn bodies_reach_handlers_as_json_however_they_were_sent() {
    let rig = rig();
    let json = br#"{"a":[1,"b"]}"#;
    let (mut zlib, mut raw) =
        (ZlibEncoder::new(Vec::new(), Compression::fast()), DeflateEncoder::new(Vec::new(), Compression::fast()));
    zlib.write_all(json).and_then(|()| raw.write_all(json)).unwrap();
    let cases: [(&[&str], Vec<u8>); 8] = [
        (&["Content-Type: Application/JSON; charset=utf-8"], [b"\xef\xbb\xbf", &json[..]].concat()),
        (&["Content-Type: application/vnd.elasticsearch+x-ndjson;compatible-with=8"], json.into()),
        (&["Content-Type: application/yaml"], "a:\n- 1\n- b\n".into()),
        (&[JSON, "Content-Encoding: gzip"], gzipped(json)),
        (&[JSON, "Content-Encoding: gzip"], [gzipped(&json[..4]), gzipped(&json[4..])].concat()),
        (&[JSON, "Content-Encoding: deflate"], zlib.finish().unwrap()),
        (&[JSON, "Content-Encoding: deflate"], raw.finish().unwrap()),
        (&[JSON, "Transfer-Encoding: chunked"], "4\r\n{\"a\"\r\n9\r\n:[1,\"b\"]}\r\n0\r\n\r\n".into()),
    ];
    for (headers, body) in cases {
        assert_eq!(rig.ask_with("PUT /logs/_doc/1", headers, &body).status, 201, "{headers:?}");
        assert_eq!(last_source(&rig), json, "{headers:?}");
    }
    let in_query = "GET /logs/_mget?source=%7B%22ids%22:[7]%7D&source_content_type=application/json";
    assert_eq!(rig.ask(in_query, "").json()["docs"][0]["_id"], "7");
}

#[test]
fn bodies_that_cannot_be_read_are_refused() {
    let rig = rig();
    let huge = vec![b' '; MAX_CONTENT_LENGTH + 1];
    let laughs = format!("a: &a {}\nb:\n{}", "x".repeat(100_000), "- *a\n".repeat(1_000));
    let cases: [(&[&str], &[u8], u16); 10] = [
        (&[], b"{}", 406),
        (&["Content-Type: application/x-www-form-urlencoded"], b"{}", 406),
        (&["Content-Type: json"], b"{}", 400),
        (&["Content-Type: application/yaml"], b"a: [", 400),
        (&["Content-Type: application/yaml"], laughs.as_bytes(), 429),
        (&[JSON, "Content-Encoding: br"], b"{}", 415),
        (&[JSON, "Content-Encoding: gzip"], &gzipped(b"{}")[..15], 400),
        (&[JSON, "Content-Encoding: gzip"], &gzipped(&huge), 413),
        (&[JSON], &huge, 413),
        (&[JSON, "Content-Length: 99999999999", "Expect: 100-continue"], b"", 413),
    ];
    for (headers, body, status) in cases {
        assert_eq!(rig.ask_with("PUT /logs/_doc/1", headers, body).status, status, "{headers:?}");
    }
    assert_eq!(rig.ask_with("PUT /logs/_doc/1", &[JSON, "Content-Encoding: gzip"], &gzipped(&huge[1..])).status, 201);
}

#[test]
fn a_full_budget_refuses_bodies_until_it_has_room() {
    let rig = rig();
    let held = rig.budget.try_reserve(rig.budget.limit(), "test").unwrap();
    let refused = rig.ask("PUT /logs/_doc/1?pretty", "{}");
    assert_eq!((refused.status, &refused.json()["error"]["type"]), (429, &json!("circuit_breaking_exception")));
    assert_eq!(rig.ask("GET /", "").status, 200);
    drop(held);
    assert_eq!(rig.ask("PUT /logs/_doc/1", "{}").status, 201);
    let many_small_values = format!("{{\"ids\":[{}1]}}", "1,".repeat(400_000));
    assert_eq!(rig.ask("POST /logs/_mget", &many_small_values).status, 429);
    eventually(|| rig.budget.used() == 0);
}

#[test]
fn a_panic_fails_its_request_alone() {
    let rig = rig();
    assert_eq!(rig.ask("GET /logs/_doc/panic", "").json()["status"], 500);
    assert_eq!(rig.ask("GET /logs/_doc/1", "").status, 200);
}

#[test]
fn a_closed_connection_ends_its_handler() {
    let rig = rig();
    let connection = rig.send("GET /logs/_doc/slow", &[], b"");
    eventually(|| Arc::strong_count(&rig.peers.waiting) == 2);
    drop(connection);
    eventually(|| Arc::strong_count(&rig.peers.waiting) == 1);
}

#[test]
fn stopping_answers_what_has_begun_and_takes_nothing_new() {
    let mut rig = rig();
    let _idle = std::net::TcpStream::connect(rig.address).unwrap();
    let begun = rig.send("GET /logs/_doc/slow", &[], b"");
    eventually(|| Arc::strong_count(&rig.peers.waiting) == 2);
    rig.stop.take();
    eventually(|| std::net::TcpStream::connect(rig.address).is_err());
    assert!(!rig.server.is_finished());
    rig.peers.release.add_permits(1);
    assert_eq!(Answer::read(begun).status, 200);
    eventually(|| rig.server.is_finished());
}

#[test]
fn json_is_strict_except_about_comments() {
    let parse = |text: &str| parse_json(text.as_bytes(), &Charge::new(&Budget::new(1 << 20)));
    assert_eq!(parse("{/* \" */\"a\\\"//\": 1 // two\n}"), Ok(json!({"a\"//": 1})));
    assert_eq!(
        parse("{\"a\":{\"b\":1,\n\"b\":2}}").unwrap_err().reason(),
        "Duplicate field 'b'\n at [line: 2, column: 3]"
    );
    assert_eq!(parse("{\"a\":1").unwrap_err().kind(), ErrorKind::JsonEof);
    assert_eq!(parse("{} x").unwrap_err().kind(), ErrorKind::JsonParse);
    assert_eq!(parse("{} /* x").unwrap_err().kind(), ErrorKind::JsonParse);
    assert!(parse(&"[".repeat(10_000)).unwrap_err().reason().starts_with("Nesting depth exceeds"));
}

#[test]
fn the_root_cause_is_the_deepest_error_of_opensearchs_own() {
    let root = |error: Error| error_body(&error)["root_cause"].clone();
    let of = |kind: ErrorKind| Error::new(kind, kind.name());
    let alone = |kind: ErrorKind| json!([{"type": kind.name(), "reason": kind.name()}]);
    let (native, foreign, parse) = (ErrorKind::MapperParsing, ErrorKind::IllegalArgument, ErrorKind::XContentParse);
    assert_eq!(root(of(ErrorKind::Parse).caused_by(of(native).caused_by(of(foreign)))), alone(native));
    assert_eq!(root(of(foreign).caused_by(of(native))), alone(foreign));
    assert_eq!(root(of(parse).caused_by(of(parse).caused_by(of(native)))), alone(native));
    let shards = json!([{"shard": 0, "reason": of(foreign).to_json()}]);
    assert_eq!(root(of(ErrorKind::SearchPhaseExecution).with("failed_shards", shards)), alone(foreign));
}
