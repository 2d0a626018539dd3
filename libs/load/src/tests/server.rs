//! Enough of the REST API to record a load, with faults on demand.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use serde_json::{Value, json};

pub(super) struct Server {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(super) struct State {
    pub requests: Vec<String>,
    /// The action and the document of each write that was applied, in order.
    pub writes: Vec<(Value, Value)>,
    pub mapping: Option<Value>,
    /// How many bulk requests to answer with 429.
    pub busy_requests: usize,
    /// Answers 429 to a write the first time that it comes, if its document's `n` is a multiple of this.
    pub busy_every: Option<u64>,
    turned_away: std::collections::HashSet<u64>,
}

impl Server {
    pub fn start(set_up: impl FnOnce(&mut State)) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        set_up(&mut server.state.lock());
        let state = server.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming() {
                let state = state.clone();
                thread::spawn(move || serve(&stream.unwrap(), &state));
            }
        });
        server
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) {
    let mut reader = BufReader::new(stream);
    loop {
        let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let Some(request) = head.first().and_then(|line| line.strip_suffix(" HTTP/1.1")) else { return };
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        assert!(length.is_some() || request.starts_with("GET "), "{head:?}");
        let mut body = String::new();
        reader.by_ref().take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
        let (status, answer) = state.lock().answer(request, &body);
        let answer = answer.to_string();
        stream
            .write_all(format!("HTTP/1.1 {status} -\r\ncontent-length: {}\r\n\r\n{answer}", answer.len()).as_bytes())
            .unwrap();
    }
}

impl State {
    fn answer(&mut self, request: &str, body: &str) -> (u16, Value) {
        self.requests.push(request.to_owned());
        match request {
            "GET /books/_mapping" if self.mapping.is_none() => return (404, json!({})),
            "GET /books/_mapping" => return (200, json!({"books": {"mappings": self.mapping}})),
            "PUT /books" | "PUT /books/_mapping" => self.mapping = serde_json::from_str(body).ok(),
            "POST /books/_bulk" => return self.bulk(body),
            _ => {}
        }
        (200, json!({}))
    }

    fn bulk(&mut self, body: &str) -> (u16, Value) {
        if self.busy_requests > 0 {
            self.busy_requests -= 1;
            return (429, json!({"error": {"reason": "busy"}}));
        }
        if body.contains("_colour") {
            return (400, json!({"error": {"reason": "unknown parameter [_colour]"}}));
        }
        let mut lines = body.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let mut items = Vec::new();
        while let Some(action) = lines.next() {
            let document = if action.get("delete").is_some() { Value::Null } else { lines.next().unwrap() };
            let n_and_every = document["n"].as_u64().zip(self.busy_every);
            items.push(if n_and_every.is_some_and(|(n, every)| n % every == 0 && self.turned_away.insert(n)) {
                json!({"index": {"status": 429, "error": {"reason": "busy"}}})
            } else if document.get("bad").is_some() {
                json!({"index": {"status": 400, "error": {"reason": "failed", "caused_by": {"reason": "bad\nfield"}}}})
            } else {
                self.writes.push((action, document));
                json!({"index": {"status": 201}})
            });
        }
        (200, json!({"errors": items.iter().any(|item| item["index"]["status"] != 201), "items": items}))
    }
}
