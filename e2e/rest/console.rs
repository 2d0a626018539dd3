//! How the console is served. `e2e/console` tests what it does in a browser.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;

use crate::harness::Server;

const HTML: &str = "Accept: text/html,application/xhtml+xml,*/*;q=0.8\r\n";

/// The status and `Location` of the answer, which the harness's client would follow.
fn first_answer(server: &Server, line: &str, headers: &str) -> (u16, Option<String>) {
    let (mut stream, mut answer) =
        (TcpStream::connect(server.url.trim_start_matches("http://")).unwrap(), String::new());
    write!(stream, "{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    let location = answer.lines().find_map(|line| Some(line.to_lowercase().strip_prefix("location: ")?.to_owned()));
    (answer[9..12].parse().unwrap(), location)
}

#[test]
fn a_browser_is_sent_to_the_console_and_a_client_is_not() {
    let server = Server::start();
    for browser in [HTML, "Accept: text/html\r\n"] {
        assert_eq!(first_answer(&server, "GET /", browser), (302, Some("_console".into())));
        assert_eq!(first_answer(&server, "GET /?pretty", browser), (200, None));
        assert_eq!(first_answer(&server, "HEAD /", browser), (200, None));
    }
    let java = "Accept: text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2\r\n";
    for client in ["", "Accept: */*\r\n", "Accept: application/json\r\nSec-Fetch-Dest: document\r\n", java] {
        assert_eq!(first_answer(&server, "GET /", client), (200, None), "{client}");
    }
    assert_eq!(first_answer(&server, "GET /_console/", HTML), (302, Some("../_console".into())));
}

fn files_in(dir: &Path, prefix: &str) -> Vec<String> {
    let of_entry = |entry: std::io::Result<fs::DirEntry>| {
        let path = entry.unwrap().path();
        let name = format!("{prefix}{}", path.file_name().unwrap().display());
        if path.is_dir() { files_in(&path, &format!("{name}/")) } else { vec![name] }
    };
    fs::read_dir(dir).unwrap().flat_map(of_entry).collect()
}

#[test]
fn every_file_of_the_console_is_in_the_binary_under_the_policy() {
    let (server, dir) = (Server::start(), Path::new(env!("CARGO_MANIFEST_DIR")).join("coordinator/console"));
    let names = files_in(&dir, "");
    assert!(names.len() > 30);
    for name in names.iter().filter(|name| *name != "tsconfig.json") {
        let path = if name == "index.html" { String::new() } else { format!("/{name}") };
        // What reshapes JSON leaves these alone.
        let reply = server.call(&format!("GET /_console{path}?pretty&format=yaml")).has_status(200);
        assert!(reply.bytes == fs::read(dir.join(name)).unwrap(), "{name}");
        let header = |name: &str| reply.headers[name].to_str().unwrap();
        assert!(header("content-type").contains(&name.rsplit('.').next().unwrap().replace("js", "javascript")));
        assert_eq!(header("x-content-type-options"), "nosniff");
        let policy = header("content-security-policy");
        let rules = ["default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"];
        assert!(rules.iter().all(|rule| policy.contains(rule)) && !policy.contains("unsafe"), "{policy}");
    }
    for name in ["tsconfig.json", "lib", "lib/nothing.js", "..%2FCargo.toml"] {
        server.call(&format!("GET /_console/{name}")).fails(404, "resource_not_found_exception");
    }
}
