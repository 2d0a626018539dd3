//! GCS and Azure, against a mock on loopback that holds one object and keeps each provider's rules for conditions.

use std::collections::HashMap;

use shoal_model::ErrorKind;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::{Access, Bucket};

#[derive(Default)]
struct Mock {
    is_google: bool,
    /// Zero while there is no object.
    generation: u32,
    bytes: Vec<u8>,
}

impl Mock {
    async fn start(is_google: bool) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mut mock = Self { is_google, ..Self::default() };
        tokio::spawn(async move {
            loop {
                mock.serve(BufReader::new(listener.accept().await.unwrap().0)).await;
            }
        });
        url
    }

    async fn serve(&mut self, mut stream: BufReader<TcpStream>) {
        let mut head = String::new();
        while stream.read_line(&mut head).await.unwrap() > 2 {}
        let headers: HashMap<_, _> = head.lines().filter_map(|line| line.split_once(": ")).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body).await.unwrap();
        let (status, extra, body) = self.answer(&head.replace("%2F", "/"), &headers, body);
        let (generation, length) = (self.generation, body.len());
        let head = format!(
            "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {length}\r\netag: \"e{generation}\"\r\n\
             last-modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n{}{extra}\r\n",
            if self.is_google { format!("x-goog-generation: {generation}\r\n") } else { String::new() }
        );
        stream.write_all(&[head.as_bytes(), &body].concat()).await.unwrap();
    }

    /// The status, more headers, and the body.
    fn answer(&mut self, head: &str, headers: &HashMap<&str, &str>, body: Vec<u8>) -> (u16, String, Vec<u8>) {
        let header = |name| headers.get(name).copied();
        let bare = |status| (status, String::new(), Vec::new());
        let login = if self.is_google { "Bearer token" } else { "SharedKey account:" };
        if !header("authorization").is_some_and(|given| given.starts_with(login)) {
            return bare(403);
        }
        let [method, path, ..] = head.split(' ').collect::<Vec<_>>()[..] else { return bare(400) };
        if !path.starts_with("/data/") {
            let code = if self.is_google { "NoSuchBucket" } else { "ContainerNotFound" };
            return (404, String::new(), format!("<Error><Code>{code}</Code></Error>").into());
        }
        if path != "/data/prefix/head" || (method == "GET" && self.generation == 0) {
            return bare(404);
        }
        if method == "GET" {
            let Some(range) = header("range") else { return (200, String::new(), self.bytes.clone()) };
            let (first, last) = range.trim_start_matches("bytes=").split_once('-').unwrap();
            let part = self.bytes[first.parse().unwrap()..=last.parse().unwrap()].to_vec();
            return (206, format!("content-range: bytes {first}-{last}/{}\r\n", self.bytes.len()), part);
        }
        let (condition, current) = match self.is_google {
            true => (header("x-goog-if-generation-match"), self.generation.to_string()),
            false if header("if-none-match") == Some("*") && self.generation > 0 => return bare(409),
            false => (header("if-match"), format!("\"e{}\"", self.generation)),
        };
        if condition.is_some_and(|expected| expected != current) {
            return bare(412);
        }
        (self.generation, self.bytes) = (self.generation + 1, body);
        bare(if self.is_google { 200 } else { 201 })
    }
}

async fn check(scheme: &str, access: &Access) {
    let bucket = Bucket::open(&format!("{scheme}://data/prefix"), access).unwrap();
    assert_eq!(bucket.get("head").await, Ok(None));
    let first = bucket.put_if("head", "first".into(), None).await.unwrap().unwrap();
    assert_eq!(bucket.create("head", "again".into()).await, Ok(false));
    assert!(bucket.put_if("head", "second".into(), Some(&first)).await.unwrap().is_some());
    assert_eq!(bucket.put_if("head", "stale".into(), Some(&first)).await, Ok(None));
    let (bytes, read) = bucket.get_versioned("head").await.unwrap().unwrap();
    assert_eq!(bytes, "second");
    assert!(bucket.put_if("head", "third".into(), Some(&read)).await.unwrap().is_some());
    assert_eq!(bucket.get_range("head", 1..4).await.unwrap(), "hir");

    let missing = Bucket::open(&format!("{scheme}://other"), access).unwrap();
    assert_eq!(missing.get("head").await.unwrap_err().kind(), ErrorKind::Repository);
}

#[tokio::test]
async fn gcs_gets_its_own_conditions_and_login() {
    check("gs", &Access::default().with("bearer_token", "token").with("base_url", Mock::start(true).await)).await;
}

#[tokio::test]
async fn azure_gets_its_own_conditions_and_login() {
    let access = Access::default().with("account_name", "account").with("account_key", "YQ==");
    check("az", &access.with("endpoint", Mock::start(false).await)).await;
}
