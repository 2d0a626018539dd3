//! A repository on a real S3 server.

use serde_json::json;

use super::{Lone, await_end, begin, contents, create, restore, take};
use crate::harness::S3;

#[test]
fn snapshots_outlast_a_killed_server_and_come_back_from_the_bucket_alone() {
    let mut s3 = S3::start();
    let start =
        |variables| Lone::start_with(tempfile::tempdir().unwrap(), &["logger.level=info".to_owned()], variables);
    let variables = s3.variables();
    let secret = &variables.iter().find(|(name, _)| name == "AWS_SECRET_ACCESS_KEY").unwrap().1;
    let settings =
        json!({"bucket": S3::BUCKET, "base_path": "a/b", "chunk_size": "2kb", "max_snapshot_bytes_per_sec": "24kb"});
    let old = start(variables.clone());
    old.send("PUT /_snapshot/repo", json!({"type": "s3", "settings": settings})).has_status(200);
    create(&old, "logs", 2, 400);
    let expected = contents(&old, "logs");
    begin(&old, "one");
    s3.kill();
    s3.restart();
    assert_eq!(await_end(&old, "one"), "SUCCESS");
    take(&old, "two");

    let with = |name: &str, value: &str| {
        let mut body = json!({"type": "s3", "settings": settings});
        body["settings"][name] = value.into();
        body
    };
    let replies = [
        old.send("PUT /_snapshot/other", with("secret_key", secret)).has_status(400),
        old.send("PUT /_snapshot/other", with("bucket", "absent")).fails(500, "repository_verification_exception"),
        old.send("PUT /_snapshot/other", with("base_path", "a/../../b")).has_status(500),
        old.send("PUT /_snapshot/other", with("client", "unknown")).has_status(500).mentions("no credentials"),
        old.call("GET /_snapshot").ok(json!({"repo": {"type": "s3"}, "other": null})),
        old.call("GET /_cluster/state"),
        old.call("GET /_cluster/settings?include_defaults"),
        old.call("GET /_nodes"),
    ];
    assert!(replies.iter().all(|reply| !reply.text().contains(secret)));
    old.process.signal(rustix::process::Signal::KILL);
    assert_eq!(old.process.said(|line| line.contains(secret).then_some(line)), None);
    drop(old);

    let new =
        start(variables.iter().map(|(name, value)| (format!("SHOAL_CLIENT_OLD_SITE_{name}"), value.clone())).collect());
    new.send("PUT /_snapshot/repo", with("client", "old-site")).has_status(200);
    new.call("DELETE /_snapshot/repo/one").has_status(200);
    restore(&new, "two", "");
    assert_eq!(contents(&new, "logs"), expected);
    new.call("DELETE /_snapshot/repo/two").has_status(200);
    let left = tokio::runtime::Runtime::new().unwrap().block_on(async { s3.bucket("").list("").await }).unwrap();
    assert_eq!(left.iter().map(|object| &*object.key).collect::<Vec<_>>(), ["a/b/catalog"]);
}
