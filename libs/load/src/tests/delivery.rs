use std::collections::HashMap;
use std::net::TcpListener;

use serde_json::json;

use super::server::Server;
use super::{load, load_into};

#[test]
fn writes_to_one_id_keep_their_order_through_back_off() {
    const WRITES: usize = 24_000;
    let mut rng = fastrand::Rng::with_seed(1);
    let write = |n| format!("{{\"index\":{{\"_id\":{}}}}}\n{{\"n\":{n}}}\n", rng.u32(..9000));
    let file: String = (0..WRITES).map(write).collect();
    let server = Server::start(|state| (state.busy_requests, state.busy_every) = (2, Some(7)));
    load_into(&server, &[file.as_bytes()], &[]).says(&[]);

    let state = server.state.lock();
    assert_eq!(state.writes.len(), WRITES);
    let mut latest = HashMap::new();
    for (action, document) in &state.writes {
        let n = document["n"].as_u64();
        assert!(latest.insert(action["index"]["_id"].as_u64(), n).flatten() < n, "{action}");
    }
    assert_eq!(state.requests.last().unwrap(), "POST /books/_refresh?ignore_unavailable=true");
}

#[test]
fn a_server_that_stays_busy_stops_the_load() {
    for server in [Server::start(|state| state.busy_requests = 9), Server::start(|state| state.busy_every = Some(1))] {
        load_into(&server, &[b"\n{\"n\":1}"], &["--retry-for", "0"])
            .stops_with("429 after 0 s (see --retry-for): busy");
    }
}

#[test]
fn the_servers_rejections_name_their_file_and_line() {
    let loaded = load_into(&Server::start(|_| {}), &[b"{\"n\":1}", b"{\"n\":2}\n\n{\"bad\":1}\n{\"n\":3}"], &[]);
    assert_eq!(*loaded.says(&["rejected: b, line 3: failed: bad\\nfield"]), json!([{"n": 1}, {"n": 2}, {"n": 3}]));
}

#[test]
fn an_action_that_fails_its_whole_request_is_rejected_alone() {
    let file = "{\"index\":{}}\n{\"n\":1}\n{\"delete\":{\"_colour\":1}}\n{\"index\":{}}\n{\"n\":2}";
    assert_eq!(*load(file, &[]).says(&["a, line 3: unknown parameter [_colour]"]), json!([{"n": 1}, {"n": 2}]));
}

#[test]
fn a_missing_server_or_file_is_named_before_anything_is_sent() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || drop(listener.accept()));
    let hangs_up = Server { url: url.clone(), state: Default::default() };
    load_into(&hangs_up, &[b"{}"], &[]).stops_with(&format!("no server answers at http://{url}"));

    let loaded = load("{}", &["no-such-file.csv"]);
    loaded.stops_with("cannot read no-such-file.csv");
    assert_eq!(loaded.documents, json!([]));
}
