//! `shoal load`.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::json;

use crate::harness::{Server, gzip, shoal};

fn load(server: &Server, index: &str) -> Command {
    let mut command = shoal();
    command.args(["load", "--index", index, "--url", &server.url]);
    command
}

/// Loads a file called `name` into the index of that name.
fn load_file(server: &Server, name: &str, contents: &[u8]) -> Output {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join(name), contents).unwrap();
    let output = load(server, name).arg(dir.path().join(name)).output().unwrap();
    server.call("POST /_refresh").has_status(200);
    output
}

#[test]
fn the_sample_loads_from_a_file_or_standard_input_and_is_searchable() {
    let server = Server::start();
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("samples/books.jsonl");
    let books = fs::read_to_string(&sample).unwrap().lines().count() as u64;
    let from_file = load(&server, "books").arg(&sample).output().unwrap();
    let piped = load(&server, "piped").arg("-").stdin(fs::File::open(&sample).unwrap()).output().unwrap();
    assert!(from_file.status.success() && piped.status.success(), "{from_file:?} {piped:?}");
    // No refresh: the README searches straight after loading.
    assert_eq!((server.count("books"), server.count("piped")), (books, books));
}

#[test]
fn every_format_gives_the_same_documents() {
    let server = Server::start();
    let (tern, petrel) = (
        json!({"code": "007", "crew": 3, "built": "1999-04-01"}),
        json!({"code": "012", "crew": 14, "built": "2004-11-30"}),
    );
    let files = [
        ("lines.jsonl", format!("\u{feff}{tern}\r\n\r\n{petrel}").into_bytes()),
        ("lines.jsonl.gz", gzip(format!("{tern}\n{petrel}\n").as_bytes())),
        (
            "bulk.ndjson",
            format!("{{\"index\":{{}}}}\n{tern}\n{{\"create\":{{\"_id\":\"p\"}}}}\n{petrel}\n").into_bytes(),
        ),
        ("array.json", format!("{:#}", json!([tern, petrel])).into_bytes()),
        ("commas.csv", b"code,crew,built\n007,3,1999-04-01\n012,14,2004-11-30\n".into()),
        ("semicolons.csv", "\u{feff}code;crew;built\r\n007;3;1999-04-01\r\n\r\n012;14;2004-11-30\r\n".into()),
        ("tabs.tsv", b"code\tcrew\tbuilt\n007\t3\t1999-04-01\n012\t14\t2004-11-30".into()),
    ];
    for (name, contents) in files {
        let output = load_file(&server, name, &contents);
        assert!(output.status.success(), "{name}: {output:?}");
        let search = json!({"sort": "crew", "query": {"range": {"built": {"gte": "1999-01-01||/y"}}}});
        let expected = json!({"hits": {"hits": [{"_source": tern}, {"_source": petrel}]}});
        server.send(&format!("GET /{name}/_search"), search).ok(expected);
    }
}

#[test]
fn rejected_lines_are_reported_by_number_and_the_rest_are_loaded() {
    let server = Server::start();
    let output =
        load_file(&server, "crews.jsonl", b"{\"crew\": 3}\n\n{\"crew\": \"many\"}\n{\"crew\": 4}\n{\"crew\"\n");
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1));
    for line in [3, 5] {
        assert!(said.contains(&format!("crews.jsonl, line {line}:")), "{said}");
    }
    assert_eq!(server.count("crews.jsonl"), 2);
}
