//! A table, through all that can happen to it, to its server and to the index.

use serde_json::{Value, json};

use super::database::Database;
use super::{
    ALLOW_LOOPBACK, authorities, backs_off, block_writes, documents, follows, holds, server, settles, status_when,
    steer,
};
use crate::harness::{Client, eventually};

const BOOKS: &str = "CREATE TABLE books (id int PRIMARY KEY, title text)";
const SLOTS: &str = "SELECT count(*) FROM pg_replication_slots";

#[track_caller]
fn put(client: &Client, name: &str, river: Value) {
    client.send(&format!("PUT /_river/{name}"), river).ok(json!({"acknowledged": true}));
}

#[test]
fn rows_of_every_type_are_copied_and_then_followed() {
    let (database, server) = (Database::start(&["timezone=Asia/Tokyo", "datestyle=German"]), server());
    database.run(
        r#"CREATE SCHEMA "My Shop"; CREATE TYPE mood AS ENUM ('glad'); CREATE TYPE pair AS (a int, b text);
        CREATE TABLE "My Shop"."Odd ""name""; --" (
            "Day" date, flag bool, code char(4), t int8, fields float8, price numeric(6, 2), "it's" text, doc json,
            tags text[], grid int[], at timestamptz, bytes bytea, mood mood, pair pair, nothing text, long text,
            twice int8 GENERATED ALWAYS AS (t * 2) STORED, PRIMARY KEY (flag, code, "Day") INCLUDE (t));
        ALTER TABLE "My Shop"."Odd ""name""; --" ALTER long SET STORAGE EXTERNAL"#,
    );
    let table = r#""My Shop"."Odd ""name""; --""#;
    let insert = |code: &str| {
        database.run(&format!(
            r#"INSERT INTO {table} VALUES ('2024-02-29', true, '{code}', 9007199254740993, 1, 12.5, '2024-01-01',
            E'{{"a":\n [1, null]}}', '{{"x,y",NULL,"é\""}}', '{{{{1,2}},{{3,4}}}}', '2024-01-01 09:00+09', '\x00ff',
            'glad', (1, 'b'), NULL, repeat('long ', 4000))"#
        ))
    };
    insert("a:b");
    let options = json!({"schema": "My Shop", "table": "Odd \"name\"; --", "tls": true,
        "certificate_authorities": authorities(database.dir.path())});
    put(&server, "odd", database.river("odd", options));
    let row = |code: &str, more: Value| {
        let row = json!({"Day": "2024-02-29", "flag": true, "code": code, "t": 9_007_199_254_740_993_u64, "fields": 1,
            "price": 12.5, "it's": "2024-01-01", "doc": {"a": [1, null]}, "tags": ["x,y", null, "é\""],
            "grid": [[1, 2], [3, 4]], "at": "2024-01-01T00:00:00+00:00", "bytes": "AP8=", "mood": "glad",
            "pair": {"a": 1, "b": "b"}, "nothing": null, "long": "long ".repeat(4000), "twice": 18_014_398_509_481_986_u64});
        super::merged(row, more)
    };
    holds(&server, "odd", json!({r"t:a\:b :2024-02-29": row("a:b ", json!({}))}));
    follows(&server, "odd");
    assert_eq!(database.admin("SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name LIKE 'shoal_odd_%'"), "t");

    // The log has nothing of the long value for either update, and the first values did not decide the types.
    insert("c");
    database.run(&format!(r#"UPDATE {table} SET fields = 1.5, "it's" = 'no date' WHERE code = 'c'"#));
    database.run(&format!("UPDATE {table} SET code = 'new' WHERE code = 'a:b'"));
    let changed = row("c   ", json!({"fields": 1.5, "it's": "no date"}));
    holds(&server, "odd", json!({"t:new :2024-02-29": row("new ", json!({})), "t:c   :2024-02-29": changed}));
    server.call("GET /odd/_count?q=fields:%3E1.2").ok(json!({"count": 1}));

    database.run(&format!("DELETE FROM {table} WHERE code = 'c'"));
    database.run(&format!("ALTER TABLE {table} ADD added int DEFAULT 7, REPLICA IDENTITY FULL"));
    holds(&server, "odd", json!({"t:new :2024-02-29": row("new ", json!({"added": 7}))}));
    database.run(&format!("TRUNCATE {table}; INSERT INTO {table} VALUES ('2024-03-01', false, 'last')"));
    settles(|| (Vec::from_iter(documents(&server, "odd").into_keys()), vec!["f:last:2024-03-01".to_owned()]));

    let status = follows(&server, "odd");
    assert_eq!((&status["rejected"], &status["last_error"]), (&json!(0), &Value::Null));
    let task = server.call("GET /_river/odd")["task"].as_str().unwrap().to_owned();
    let shown = json!({"action": "indices:data/write/river", "status": {"river": "odd", "state": "running"}});
    server.call(&format!("GET /_tasks/{task}")).ok(json!({"task": shown})).mentions("of the database [shop]");
    server.call("GET /_river").ok(json!({"rivers": [{"name": "odd", "definition": {"index": "odd"}}]}));

    // The slot moves on while only other tables change.
    database.run("CREATE TABLE other AS SELECT generate_series(1, 1000)");
    let end = database.admin("SELECT pg_current_wal_flush_lsn()");
    settles(|| {
        (database.admin(&format!("SELECT confirmed_flush_lsn >= '{end}' FROM pg_replication_slots")), "t".into())
    });

    server.call("DELETE /_river/odd").ok(json!({"acknowledged": true}));
    assert_eq!([SLOTS, "SELECT count(*) FROM pg_publication"].map(|sql| database.admin(sql)), ["0", "0"]);
    server.call("GET /_river/odd").fails(404, "resource_not_found_exception");
    assert_eq!(server.count("odd"), 1);
}

#[test]
fn a_crash_of_either_side_in_the_copy_or_after_it_loses_nothing() {
    let (mut database, server) = (Database::start(&[]), server());
    database.run(&format!("{BOOKS}; INSERT INTO books SELECT n, 'old' FROM generate_series(1, 3000) n"));
    // One row goes to an index that takes no writes, which holds the copy there.
    server.send("PUT /wall", json!({"settings": {"blocks.write": true}})).has_status(200);
    let detour = json!({"set": {"if": "ctx.id == 2500", "field": "_index", "value": "wall"}});
    server.send("PUT /_ingest/pipeline/wall", json!({"processors": [detour]})).has_status(200);
    server.send("PUT /books", json!({"settings": {"default_pipeline": "wall", "number_of_shards": 2}})).has_status(200);
    put(&server, "books", database.river("books", json!({})));
    backs_off(&server, "books", "cluster_block_exception");
    // It is saved before the second attempt.
    let held = status_when(&server, "books", |status| status["last_error"]["attempts"].as_u64() > Some(1));
    let copied = held["position"]["copied_rows"].as_u64().unwrap();
    assert!(held["phase"] == "copying" && (1..2500).contains(&copied), "{held}");
    let first = server.call("GET /books/_doc/1").has_status(200)["_seq_no"].clone();

    let stopped = server.kill();
    database.run("UPDATE books SET title = 'new' WHERE id IN (2, 2999); DELETE FROM books WHERE id IN (3, 2499, 2998)");
    database.run("UPDATE books SET id = 0 WHERE id = 2997; UPDATE books SET id = 4000 WHERE id = 4");
    let server = stopped.start_with(&[ALLOW_LOOPBACK]);
    server.send("PUT /_ingest/pipeline/wall", json!({"processors": []})).has_status(200);
    database.is_mirrored(&server, "books");
    server.call("GET /books/_doc/1").ok(json!({"_seq_no": first}));
    follows(&server, "books");

    // More messages than a round has, in one transaction and then in many.
    steer(&server, "books", "_pause");
    server.call("GET /_river/books").ok(json!({"status": {"state": "paused"}, "task": null}));
    database.run("DO $$ BEGIN FOR n IN 1..8 LOOP UPDATE books SET title = n WHERE id > 1; END LOOP; END $$");
    database.run(
        "DO $$ BEGIN FOR n IN 1..7000 LOOP UPDATE books SET title = n WHERE id = 5 + n / 20; COMMIT; END LOOP; END $$",
    );
    server.call("GET /books/_source/2").ok(json!({"title": "new"}));
    steer(&server, "books", "_resume");
    database.is_mirrored(&server, "books");

    database.crash();
    backs_off(&server, "books", "the source at [127.0.0.1:");
    database.restart(&[]);
    database.run("DELETE FROM books WHERE id > 10");
    steer(&server, "books", "_resume");
    database.is_mirrored(&server, "books");
    server.call("GET /books/_doc/1").ok(json!({"_seq_no": first}));
    assert_eq!(follows(&server, "books")["rejected"], 0);
}

#[test]
fn what_the_log_cannot_tell_is_copied_again() {
    let (database, server) = (Database::start(&[]), server());
    database.run(&format!("{BOOKS}; INSERT INTO books VALUES (1, 'a'), (2, 'b'), (3, 'c')"));
    // As if from a server whose log had come much further.
    for id in [1, 9] {
        let line = format!("PUT /books/_doc/{id}?version=900000000000&version_type=external");
        server.send(&line, json!({"title": "stale"})).has_status(201);
    }
    server
        .send("PUT /_river/books", database.river("books", json!({})))
        .has_status(400)
        .mentions("postgresql.overwrite");
    put(&server, "books", database.river("books", json!({"overwrite": true})));
    database.is_mirrored(&server, "books");
    server
        .send("PUT /_river/second", database.river("books", json!({})))
        .has_status(400)
        .mentions("belongs to the river");

    let slot = server.call("GET /_river/books")["slot"].as_str().unwrap().to_owned();
    let losses = [
        format!("SELECT pg_drop_replication_slot('{slot}')"),
        format!("SELECT pg_replication_slot_advance('{slot}', pg_current_wal_flush_lsn())"),
    ];
    for loss in losses {
        steer(&server, "books", "_pause");
        database.run("UPDATE books SET id = id + 10");
        database.admin(&loss);
        steer(&server, "books", "_resume");
        database.is_mirrored(&server, "books");
    }
    database.run(&format!("DROP TABLE books; {BOOKS}; INSERT INTO books VALUES (5, 'e')"));
    database.is_mirrored(&server, "books");

    follows(&server, "books");
    server.call("DELETE /books").has_status(200);
    backs_off(&server, "books", "the index [books] is gone");
    server.call("PUT /books").has_status(200);
    database.is_mirrored(&server, "books");

    put(&server, "books", database.river("books", json!({"columns": ["title"]})));
    holds(&server, "books", json!({"5": {"title": "e"}}));
    let other = database.river("books", json!({"table": "other"}));
    server.send("PUT /_river/books", other).has_status(400).mentions("Delete it first");
}

#[test]
fn a_row_that_cannot_be_indexed_is_recorded_and_one_that_must_wait_is_not() {
    let (database, server) =
        (Database::start(&["synchronous_standby_names=absent", "synchronous_commit=local"]), server());
    database.run("CREATE TABLE books (id text PRIMARY KEY, year text)");
    database.run("INSERT INTO books VALUES ('a', '1851'), ('b', 'unknown'), ('', '1'), (repeat('k', 513), '2')");
    server.send("PUT /books", json!({"mappings": {"properties": {"year": {"type": "integer"}}}})).has_status(200);
    put(&server, "books", database.river("books", json!({"columns": ["year"]})));
    status_when(&server, "books", |status| status["rejected"] == 3 && status["phase"] == "following");
    let rejected = server.call("GET /_river/books/_rejected").ok(json!({"total": 3})).mentions("an id must have");
    let unknown = rejected["rejected"].as_array().unwrap().iter().find(|it| it["id"] == "b").unwrap();
    assert!(
        unknown["error"]["type"] == "mapper_parsing_exception" && unknown["source"].to_string().contains("unknown")
    );

    block_writes(&server, "books", "read_only_allow_delete", true);
    database.run("INSERT INTO books VALUES ('c', '1922')");
    let held = backs_off(&server, "books", "[429]");
    status_when(&server, "books", |status| status["lag"]["millis"].as_u64() > held["lag"]["millis"].as_u64());
    // It holds no lock while it waits.
    database.run("SET lock_timeout = '30s'; LOCK books");
    block_writes(&server, "books", "read_only_allow_delete", false);
    holds(&server, "books", json!({"a": {"year": "1851"}, "c": {"year": "1922"}}));
    assert_eq!(follows(&server, "books")["rejected"], 3);
    server.call("GET /metrics").mentions("shoal_river_writes_total{outcome=\"rejected\"} 3");

    // This commit is in the log, and nobody can see it until it stops waiting for the standby.
    std::thread::scope(|scope| {
        scope.spawn(|| database.run("SET synchronous_commit = on; INSERT INTO books VALUES ('d', '1925')"));
        let waits = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            status_when(&server, "books", |status| status["phase"] == "waiting_for_transactions");
        }));
        let release = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
        eventually("the commit is let go", || (database.admin(release) == "t").then_some(()));
        waits.unwrap();
    });
    eventually("it arrives", || documents(&server, "books").remove("d"));

    // Once the mapping takes the row, a new copy brings it.
    let lenient = json!({"properties": {"year": {"type": "integer", "ignore_malformed": true}}});
    server.send("PUT /books/_mapping", lenient).has_status(200);
    server.call("DELETE /_river/books/_rejected").has_status(200);
    steer(&server, "books", "_resync");
    eventually("the rejected row is copied", || documents(&server, "books").remove("b"));
    follows(&server, "books");
    server.call("GET /_river/books/_rejected?size=0").ok(json!({"total": 2, "rejected": []}));
}

#[test]
fn large_rows_go_in_small_batches_and_one_beyond_the_limit_is_recorded() {
    let (database, server) = (Database::start(&[]), server());
    database.run("CREATE TABLE books (body text, id int PRIMARY KEY)");
    server.send("PUT /books", json!({"mappings": {"dynamic": false, "_source": {"enabled": false}}})).has_status(200);
    put(&server, "books", database.river("books", json!({})));
    follows(&server, "books");
    database.run("INSERT INTO books SELECT repeat('x', 3 << 20), n FROM generate_series(1, 5) n");
    status_when(&server, "books", |status| status["written"] == 5);
    // Its key comes after more of the log than is read of one change.
    database.run("DELETE FROM books; INSERT INTO books VALUES (repeat('x', 33 << 20), 6), ('small', 7)");
    status_when(&server, "books", |status| status["rejected"] == 1 && status["phase"] == "following");
    settles(|| (Vec::from_iter(documents(&server, "books").into_keys()), vec!["7".to_owned()]));
    server.call("GET /books/_mapping").ok(json!({"books": {"mappings": {"properties": {"body": {"type": null}}}}}));
    server.call("GET /_river/books/_rejected").ok(json!({"rejected": [{"id": "6", "truncated": true}]}));
}

#[test]
fn each_fault_in_the_set_up_is_explained_and_leaves_nothing_behind() {
    let (mut database, server) = (Database::start(&["wal_level=replica"]), server());
    database.run(&format!(
        "{BOOKS}; CREATE TABLE keyless (id int); CREATE VIEW seen AS TABLE books;
        CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY HASH (id);
        CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
        CREATE TABLE silent (id int PRIMARY KEY); ALTER TABLE silent REPLICA IDENTITY NOTHING;
        CREATE TABLE guarded (id int PRIMARY KEY);
        ALTER TABLE guarded ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"
    ));
    database.admin(&format!(
        "CREATE TABLE theirs (id int PRIMARY KEY, secret text); GRANT SELECT (id) ON theirs TO river;
        INSERT INTO theirs VALUES (1, 's'); CREATE ROLE plain LOGIN PASSWORD '{}'; GRANT SELECT ON books TO plain",
        super::PASSWORD
    ));
    let refused = |river: Value, words: &str| {
        server.send("PUT /_river/r", river).fails(400, "illegal_argument_exception").mentions(words);
    };
    refused(database.river("books", json!({})), "ALTER SYSTEM SET wal_level = logical");
    put(&server, "early?verify=false", database.river("books", json!({})));
    backs_off(&server, "early", "wal_level");
    server.call("DELETE /_river/early").ok(json!({"acknowledged": true}));

    database.restart(&[]);
    database.admin("CREATE PUBLICATION inserts FOR TABLE theirs WITH (publish = 'insert')");
    database.admin("CREATE PUBLICATION \"All, of it\" FOR TABLE theirs, books");
    let strangers = tempfile::tempdir().unwrap();
    super::certificate(strangers.path());
    for (table, options, words) in [
        ("absent", json!({}), "does not exist"),
        ("keyless", json!({}), "has no primary key"),
        ("seen", json!({}), "not an ordinary table"),
        ("parts", json!({}), "not an ordinary table"),
        ("deferred", json!({}), "REPLICA IDENTITY"),
        ("silent", json!({}), "REPLICA IDENTITY"),
        ("guarded", json!({}), "row-level security"),
        ("theirs", json!({}), "[secret], on which the role lacks SELECT"),
        ("theirs", json!({"columns": ["id"]}), "the role must own it"),
        ("theirs", json!({"columns": ["id"], "publication": "inserts"}), "publish every insert, update"),
        ("books", json!({"columns": ["isbn"]}), "has no column [isbn]"),
        ("books", json!({"username": "plain"}), "REPLICATION"),
        ("books", json!({"password": "wrong"}), "password authentication failed"),
        ("books", json!({"database": "absent"}), "does not exist"),
        ("books", json!({"tls": true, "certificate_authorities": authorities(strangers.path())}), "certificate"),
    ] {
        refused(database.river(table, options), words);
    }
    server.call("GET /_river").ok(json!({"rivers": []}));
    assert_eq!(database.admin(SLOTS), "0");

    // A publication that is somebody else's has other tables too, and outlasts the river.
    put(&server, "r", database.river("theirs", json!({"columns": ["id"], "publication": "All, of it"})));
    follows(&server, "r");
    database.admin("INSERT INTO books VALUES (3); INSERT INTO theirs VALUES (2, 's')");
    holds(&server, "theirs", json!({"1": {"id": 1}, "2": {"id": 2}}));
    database.crash();
    server.call("DELETE /_river/r").has_status(502).mentions("force=true");
    server.call("GET /_river/r").ok(json!({"status": {"state": "deleting"}}));
    database.restart(&[]);
    settles(|| (server.call("GET /_river/r").status, 404));
    assert_eq!([SLOTS, "SELECT count(*) FROM pg_publication"].map(|sql| database.admin(sql)), ["0", "2"]);

    put(&server, "r", database.river("books", json!({})));
    follows(&server, "r");
    database.crash();
    server.call("DELETE /_river/r?force=true").ok(json!({"acknowledged": true}));
    server.call("GET /_river").ok(json!({"rivers": []}));
}
