use std::io::Write;

use flate2::write::GzEncoder;
use serde_json::json;

use super::server::Server;
use super::{load, load_into};

const LINES: &str = "{\"t\":\"É \\\"}] ,\\\\\",\"v\":[1,{}]}\n{\"index\":{\"of\":2}}\n";

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_layout_gives_the_same_documents() {
    let expected = json!([{"t": "É \"}] ,\\", "v": [1, {}]}, {"index": {"of": 2}}]);
    let (first, second) = LINES.split_once('\n').unwrap();
    let files: [Vec<u8>; 9] = [
        LINES.into(),
        format!("\u{FEFF}\r\n{first}\r\n  \r\n\u{FEFF}{}", second.trim()).into(),
        format!("\u{FEFF}{LINES}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [gzip(first), gzip("\n"), gzip(second)].concat(),
        expected.to_string().into(),
        format!("\n{expected:#}\n").replace('\n', "\r\n").into(),
        format!("{:#}\n{:#}", expected[0], expected[1]).into(),
        format!("{{\"create\":{{}}}}\n\n{first}\n{{\"index\":{{\"_id\":\"x\"}}}}\r\n{second}").into(),
        format!("[{first}]\n[{second}]").into(),
    ];
    for file in files {
        assert_eq!(*load(&file, &[]).says(&[]), expected, "{}", String::from_utf8_lossy(&file));
    }
    assert_eq!(*load(second, &[]).says(&[]), json!([expected[1]]));
    assert_eq!(*load("", &[]).says(&[]), json!([]));
}

#[test]
fn a_bad_line_fails_alone() {
    let loaded = load(b"{\"n\":1\n{\"n\":2}\n7\n{\"t\":\"caf\xE9\"}\n{\"n\":3}", &[]);
    let messages =
        ["line 1: invalid JSON: EOF", "line 3: a document must be a JSON object", "line 4: this is not UTF-8"];
    assert_eq!(*loaded.says(&messages), json!([{"n": 2}, {"n": 3}]));
    assert_eq!(*load(b"{\"t\":\"caf\xE9\"}", &["--encoding", "latin1"]).says(&[]), json!([{"t": "café"}]));
}

#[test]
fn a_bad_element_fails_alone() {
    let loaded = load("[\n{\"n\":1},\n{\n\"n\": 1 2\n},\nnull, {\n\"t\": \"5\" tall\"\n},\n{\"n\":2}]", &[]);
    let messages =
        ["line 3: invalid JSON: expected `,` or `}` on line 2", "line 6: a document must", "line 6: invalid"];
    assert_eq!(*loaded.says(&messages), json!([{"n": 1}, {"n": 2}]));
}

#[test]
fn a_file_that_is_cut_short_loads_what_it_has_and_fails() {
    for (file, message) in
        [("[{\"n\":1},\n", "before its array is closed"), ("[{\"n\":1},\n{\"n\"", "line 2: the document")]
    {
        let loaded = load(file, &[]);
        loaded.stops_with(message);
        assert_eq!(loaded.documents, json!([{"n": 1}]));
    }
    load(&gzip(LINES)[..30], &[]).stops_with("cannot read");
    load(b"PK\x03\x04\x14\0\0\0", &[]).stops_with("it is not text");
}

#[test]
fn bulk_files_find_their_step_again_after_a_fault() {
    let file = r#"{"index":{"_id":"1"}}
        {"index":{"_index":"films"}}
        {"n":1}
        {"n":2}
        {"delete":{"_id":"1"}}
        {"update":{"_id":"2"}}
        {"doc":
        {"create":{}}"#;
    let server = Server::start(|_| {});
    let messages = [
        "line 1: this action is not followed",
        "line 2: actions that name the index films go there",
        "line 4: expected a bulk action",
        "line 7: invalid JSON",
        "line 8: this action is not followed",
    ];
    assert_eq!(*load_into(&server, &[file.as_bytes()], &[]).says(&messages), json!([{"n": 1}, null]));
    assert!(server.state.lock().requests.iter().any(|request| request.starts_with("POST /films/_refresh")));
}

#[test]
fn remarks_and_old_line_ends_change_nothing() {
    for file in [
        "{\"n\":1}\r{\"n\":2}\r",
        "```json\n{\"n\":1}\n// more\n{\"n\":2}\n```\n",
        "# exported\r{\"index\":{}}\r{\"n\":1}\r{\"index\":{}}\r{\"n\":2}",
        "// exported [today]\n```\n[\n{\"n\":1}, // one\n{\"n\":2}\n]\n```",
        "[{\"index\":{\"_id\":1}},\n{\"n\":1},\n{\"create\":{}},{\"n\":2}]",
    ] {
        assert_eq!(*load(file, &[]).says(&[]), json!([{"n": 1}, {"n": 2}]), "{file}");
    }
}

#[test]
fn what_only_other_languages_allow_is_named() {
    let file = "{\"n\":NaN}\r\n{\"n\":-Infinity}\r\n{\"n\":1, }\r\n{\"n\":[1,]}\r\n{'n':1}\r\n{\"n\":1 /* one */}";
    load(file, &[]).says(&[
        "NaN and",
        "NaN and",
        "a comma before",
        "a comma before",
        "double quotes",
        "line 6: invalid JSON: a comment",
    ]);
    load("[{\n\"n\": NaN\n}]", &[]).says(&["(write null) on line 2"]);
}
