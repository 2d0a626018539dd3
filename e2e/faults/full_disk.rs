//! A limit on the size of files stands in for a full disk, since it needs no privilege.

use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
use serde_json::json;

use super::ledger::{Ledger, Outcome};
use crate::harness::{Server, files_under};

fn limit_files(server: &Server, bytes: Option<u64>) {
    let ours = getrlimit(Resource::Fsize);
    prlimit(Some(server.pid()), Resource::Fsize, Rlimit { current: bytes.or(ours.current), ..ours }).unwrap();
}

fn server_with_documents() -> (Server, Ledger) {
    let server = Server::start();
    server.send("PUT /catch", json!({"settings": {"number_of_shards": 2}})).has_status(200);
    let mut ledger = Ledger::new("catch", 300, 7);
    write_some(&server, &mut ledger);
    ledger.check(&server);
    (server, ledger)
}

fn write_some(server: &Server, ledger: &mut Ledger) {
    for _ in 0..20 {
        assert_eq!(ledger.write(server), Outcome::Acknowledged);
    }
}

#[test]
fn writes_are_refused_reads_go_on_and_writes_resume() {
    let (server, mut ledger) = server_with_documents();
    server.fill("spare", [json!({"text": "deleted to make room"})]);
    // A full disk still takes writes within a file, so no file may start out past the limit.
    let largest = files_under(server.dir()).iter().map(|file| file.metadata().unwrap().len()).max();
    // It also lets the metastore double its length, which takes no space.
    limit_files(&server, largest.map(|bytes| bytes * 8));
    let filler = json!({"text": "brine ".repeat(10_000)});
    assert!((0..1000).any(|_| server.send("POST /spare/_doc", filler.clone()).status == 429));
    let outcomes =
        (0..2000).map(|_| ledger.write(&server)).inspect(|outcome| assert_ne!(*outcome, Outcome::Unanswered));
    assert_eq!(outcomes.filter(|outcome| *outcome == Outcome::Refused).take(10).count(), 10);
    let large = json!({"text": "brine ".repeat(100_000)});
    server.send("PUT /catch/_doc/large", large).fails(429, "cluster_block_exception").mentions("disk is full");

    ledger.check_gets(&server);
    assert!(server.count("catch") > 0);
    server.call("DELETE /spare").ok(json!({"acknowledged": true}));

    limit_files(&server, None);
    write_some(&server, &mut ledger);
    ledger.check(&server);
    let server = server.kill().start();
    ledger.check(&server);
    server.call("GET /catch/_doc/large").has_status(404);
}

#[test]
fn a_refresh_flush_or_merge_without_room_harms_nothing() {
    let (server, mut ledger) = server_with_documents();
    write_some(&server, &mut ledger);
    limit_files(&server, Some(100));
    for chore in ["_refresh", "_flush", "_forcemerge?max_num_segments=1"] {
        server.call(&format!("POST /catch/{chore}"));
        assert_eq!(ledger.write(&server), Outcome::Refused);
        ledger.check_gets(&server);
        assert!(server.count("catch") > 0);
    }
    server.call("PUT /another").has_status(429);

    limit_files(&server, None);
    server.call("PUT /another").has_status(200);
    write_some(&server, &mut ledger);
    ledger.check(&server);
    server.call("POST /catch/_flush").ok(json!({"_shards": {"failed": 0}}));
    ledger.check(&server.kill().start());
}
