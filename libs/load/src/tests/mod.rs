//! Whole loads against a scripted server.

mod delivery;
mod json;
mod server;
mod table;

use std::io::{Read, Seek};

use clap::Parser;
use serde_json::Value;

use self::server::Server;
use crate::report::Report;
use crate::{LoadArgs, Result};

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    args: LoadArgs,
}

struct Loaded {
    outcome: Result<()>,
    documents: Value,
    messages: Vec<String>,
}

impl Loaded {
    /// Checks that it ran to the end, and that each message holds the next of `parts`.
    #[track_caller]
    fn says(&self, parts: &[&str]) -> &Value {
        assert_eq!(self.outcome, Ok(()));
        let matches = self.messages.iter().zip(parts).all(|(message, part)| message.contains(part));
        assert!(matches && self.messages.len() == parts.len(), "{:#?}", self.messages);
        &self.documents
    }

    #[track_caller]
    fn stops_with(&self, part: &str) {
        assert!(self.outcome.as_ref().is_err_and(|message| message.contains(part)), "{:?}", self.outcome);
    }
}

fn load_into(server: &Server, files: &[&[u8]], options: &[&str]) -> Loaded {
    let dir = tempfile::tempdir().unwrap();
    let mut words = Vec::from(["load", "--index", "books", "--url", &server.url].map(String::from));
    words.extend(options.iter().map(ToString::to_string));
    for (content, name) in files.iter().zip('a'..) {
        let path = dir.path().join(name.to_string());
        std::fs::write(&path, content).unwrap();
        words.push(path.display().to_string());
    }
    let mut log = tempfile::tempfile().unwrap();
    let outcome = crate::load(&Command::parse_from(words).args, &Report::new(Box::new(log.try_clone().unwrap())));
    let mut messages = String::new();
    log.rewind().unwrap();
    log.read_to_string(&mut messages).unwrap();
    let messages = messages.replace(&format!("{}/", dir.path().display()), "").lines().map(Into::into).collect();
    Loaded { outcome, messages, documents: server.state.lock().writes.iter().map(|write| write.1.clone()).collect() }
}

fn load(content: impl AsRef<[u8]>, options: &[&str]) -> Loaded {
    load_into(&Server::start(|_| {}), &[content.as_ref()], options)
}
