//! What Shoal assumes of S3, asked of a real server.

use std::time::Duration;

use rustix::process::Signal;
use shoal_bucket::{Access, Bucket, Fault, Faults, Patience};
use shoal_model::ErrorKind;

use crate::harness::S3;

#[tokio::test]
async fn a_real_server_keeps_the_promises_of_a_bucket() {
    let mut server = S3::start();
    let faults = Faults::default();
    let bucket = server.bucket("some/prefix").with_faults(&faults);
    let first = bucket.put_if("a b/é%", "first".into(), None).await.unwrap().unwrap();
    assert_eq!(bucket.create("a b/é%", "other".into()).await, Ok(false));
    assert!(bucket.put_if("a b/é%", "second".into(), Some(&first)).await.unwrap().is_some());
    assert_eq!(bucket.put_if("a b/é%", "third".into(), Some(&first)).await, Ok(None));
    assert_eq!(bucket.get_range("a b/é%", 1..4).await.unwrap(), "eco");
    assert_eq!(bucket.get_range("a b/é%", 4..9).await.unwrap_err().kind(), ErrorKind::Corrupt);
    assert_eq!(bucket.get("absent").await, Ok(None));

    let mut is_struck = false;
    faults.set(move |_, _| {
        is_struck = !is_struck;
        is_struck.then_some(Fault::LoseReply)
    });
    let mut upload = bucket.upload("large").unwrap();
    upload.write(&vec![7; 17 << 20]).await.unwrap();
    assert_eq!(upload.finish().await, Ok(17 << 20));
    faults.heal();
    assert_eq!(bucket.children("").await.unwrap(), ["a b"]);
    bucket.delete_all(&["a b/é%", "absent"]).await.unwrap();

    let access = Access::from_variables(server.variables());
    let missing = Bucket::open("s3://missing", &access).unwrap();
    assert!(missing.get("a").await.is_err() && missing.list("").await.is_err());
    let stranger = Bucket::open(&server.url(""), &access.with("secret_access_key", "wrong")).unwrap();
    assert!(stranger.get("a").await.unwrap_err().reason().contains("403"));

    let brief = Duration::from_millis(100);
    let hasty = bucket.clone().with_patience(Patience { attempt: brief, deadline: brief });
    server.signal(Signal::STOP);
    assert_eq!(hasty.get("large").await.unwrap_err().kind(), ErrorKind::Repository);
    server.kill();
    assert_eq!(hasty.list("").await.unwrap_err().kind(), ErrorKind::Repository);
    server.restart();
    let listed: Vec<_> = bucket.list("").await.unwrap().into_iter().map(|object| (object.key, object.size)).collect();
    assert_eq!(listed, [("large".to_owned(), 17 << 20)]);
}
