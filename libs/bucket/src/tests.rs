use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use shoal_model::ErrorKind;
use tokio::time::Instant;

use crate::upload::PART_BYTES;
use crate::{Access, Bucket, Fault, Faults, Operation, Patience};

fn both() -> (tempfile::TempDir, [Bucket; 2]) {
    let dir = tempfile::tempdir().unwrap();
    let on_disk = Bucket::open(&format!("file://{}/new%20dir/a", dir.path().display()), &Access::default()).unwrap();
    assert!(dir.path().join("new dir/a").is_dir());
    (dir, [on_disk, Bucket::in_memory()])
}

fn faulty() -> (Bucket, Faults) {
    let faults = Faults::default();
    (Bucket::in_memory().with_faults(&faults), faults)
}

async fn keys(bucket: &Bucket, prefix: &str) -> Vec<String> {
    bucket.list(prefix).await.unwrap().into_iter().map(|object| object.key).collect()
}

#[tokio::test]
async fn objects_are_written_read_listed_and_deleted() {
    let (_dir, buckets) = both();
    for whole in buckets {
        let bucket = whole.under("p/q").unwrap();
        for key in ["a/b/1", "a/bc", "a/é ?%41", "z"] {
            bucket.put(key, Bytes::from("0123456789")).await.unwrap();
        }
        assert_eq!(keys(&bucket, "").await, ["a/b/1", "a/bc", "a/é ?%41", "z"]);
        assert_eq!(keys(&whole, "p/q/a/b").await, ["p/q/a/b/1"]);
        assert_eq!(bucket.children("").await.unwrap(), ["a"]);
        assert_eq!(bucket.get_range("a/é ?%41", 2..5).await.unwrap(), "234");
        assert_eq!(bucket.get_range("z", 8..11).await.unwrap_err().kind(), ErrorKind::Corrupt);
        assert_eq!(bucket.get_range("y", 0..1).await.unwrap_err().kind(), ErrorKind::Repository);
        assert_eq!((bucket.size("z").await, bucket.size("y").await), (Ok(Some(10)), Ok(None)));
        assert_eq!(bucket.get("../q/z").await.unwrap_err().kind(), ErrorKind::IllegalArgument);
        bucket.delete_all(&["a/b/1", "absent", "z"]).await.unwrap();
        assert_eq!(bucket.get("z").await, Ok(None));
        assert_eq!(keys(&bucket, "").await, ["a/bc", "a/é ?%41"]);
        assert!(keys(&bucket, "nothing/here").await.is_empty());
    }
}

#[tokio::test]
async fn one_of_several_conditional_writers_wins() {
    let (_dir, buckets) = both();
    for bucket in buckets {
        let mut version = None;
        for round in 0..5 {
            let write = |writer| bucket.put_if("head", format!("{round} {writer}").into(), version.as_ref());
            let outcomes = join_all((0..8).map(write)).await.into_iter().map(Result::unwrap);
            let winners: Vec<_> = outcomes.enumerate().filter(|(_, written)| written.is_some()).collect();
            let [(writer, written)] = &winners[..] else { panic!("{winners:?}") };
            let (bytes, read) = bucket.get_versioned("head").await.unwrap().unwrap();
            assert_eq!(bytes, format!("{round} {writer}"));
            version = if round % 2 == 0 { written.clone() } else { Some(read) };
        }
        assert_eq!(keys(&bucket, "").await, ["head"]);
        bucket.delete("head").await.unwrap();
        assert_eq!(bucket.put_if("head", Bytes::new(), version.as_ref()).await, Ok(None));
    }
}

#[tokio::test(start_paused = true)]
async fn a_conditional_write_knows_its_own_lost_attempt() {
    let (bucket, faults) = faulty();
    let once = |fault| {
        let mut fault = Some(fault);
        faults.set(move |_, _| fault.take());
    };
    once(Fault::LoseReply);
    let first = bucket.put_if("head", "1".into(), None).await.unwrap().unwrap();
    once(Fault::LoseReply);
    assert!(bucket.put_if("head", "2".into(), Some(&first)).await.unwrap().is_some());
    once(Fault::LoseReply);
    assert_eq!(bucket.put_if("head", "3".into(), Some(&first)).await.unwrap_err().kind(), ErrorKind::Repository);
    assert_eq!(bucket.create("head", "2".into()).await, Ok(false));
}

#[tokio::test(start_paused = true)]
async fn requests_are_retried_until_the_deadline() {
    let (bucket, faults) = faulty();
    bucket.put("a", "text".into()).await.unwrap();
    let mut script = [Fault::Fail, Fault::Stall, Fault::Delay(Duration::from_secs(99)), Fault::LoseReply].into_iter();
    faults.set(move |_, _| script.next());
    assert_eq!(bucket.get_range("a", 0..4).await.unwrap(), "text");

    let Patience { attempt, deadline } = Patience::default();
    let late = deadline - Duration::from_secs(2)..deadline + attempt;
    let at_once = Duration::ZERO..Duration::from_millis(1);
    for (fault, takes) in [(Fault::Fail, late.clone()), (Fault::Stall, late), (Fault::Deny, at_once)] {
        faults.set(move |_, _| Some(fault));
        let began = Instant::now();
        assert_eq!(bucket.list("").await.unwrap_err().kind(), ErrorKind::Repository);
        assert!(takes.contains(&began.elapsed()), "{fault:?}: {:?}", began.elapsed());
    }
    faults.set(|operation, key| (operation == Operation::Get && key == "a").then_some(Fault::Corrupt));
    assert_eq!(bucket.get("a").await.unwrap().unwrap(), "teyt");
}

#[tokio::test]
async fn an_upload_shows_whole_or_not_at_all() {
    let (dir, [on_disk, _]) = both();
    let (in_memory, faults) = faulty();
    let mut is_struck = false;
    faults.set(move |_, _| {
        is_struck = !is_struck;
        is_struck.then_some(Fault::LoseReply)
    });
    let piece: Vec<u8> = (0..100_003u32).map(|number| number as u8).collect();
    let bytes = piece.repeat(PART_BYTES / piece.len() + 2);
    for bucket in [&on_disk, &in_memory] {
        for length in [0, 10, bytes.len()] {
            let mut upload = bucket.upload("big").unwrap();
            for piece in bytes[..length].chunks(1_000_000) {
                upload.write(piece).await.unwrap();
            }
            assert_eq!(bucket.size("big").await, Ok(None));
            assert_eq!(upload.finish().await, Ok(length as u64));
            assert!(bucket.get("big").await.unwrap().unwrap() == bytes[..length]);
            bucket.delete("big").await.unwrap();
        }
    }
    let mut broken = in_memory.upload("big").unwrap();
    faults.deny_after(1);
    broken.write(&bytes).await.unwrap_err();
    faults.heal();
    broken.finish().await.unwrap_err();
    assert!(keys(&in_memory, "").await.is_empty());

    let mut crashed = on_disk.upload("x/big").unwrap();
    crashed.write(&bytes).await.unwrap();
    std::mem::forget(crashed);
    on_disk.put("x/kept", Bytes::new()).await.unwrap();
    let files = || dir.path().join("new dir/a/x").read_dir().unwrap().count();
    on_disk.remove_unfinished("", Duration::from_secs(3600)).await.unwrap();
    assert_eq!(files(), 2);
    on_disk.remove_unfinished("", Duration::ZERO).await.unwrap();
    assert_eq!((files(), keys(&on_disk, "").await), (1, vec!["x/kept".to_owned()]));
}

#[test]
fn a_bucket_opens_only_with_credentials_and_a_sound_address() {
    let access = |variables: &[(&str, &str)]| {
        Access::from_variables(variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())))
    };
    let aws = access(&[("AWS_ACCESS_KEY_ID", "a"), ("AWS_SECRET_ACCESS_KEY", "b"), ("AWS_PAGER", "less")]);
    let azure = access(&[("AZURE_STORAGE_ACCOUNT_NAME", "a"), ("AZURE_STORAGE_ACCOUNT_KEY", "YQ==")]);
    for (url, access) in [("s3://b/p", &aws), ("az://b", &azure), ("gs://b/p/", &aws.clone().with("bearer_token", "t"))]
    {
        assert_eq!(Bucket::open(url, access).unwrap().url(), url.trim_end_matches('/'));
    }
    let refusals = [
        ("s3://b", access(&[("AWS_ACCESS_KEY_ID", "a"), ("AWS_SECRET_ACCESS_KEY", "")]), "no credentials"),
        ("s3://b", access(&[("AWS_ROLE_ARN", "a"), ("AWS_WEB_IDENTITY_TOKEN_FILE", "b")]), "SHOAL_CLOUD_IDENTITY"),
        ("gs://b", aws.clone(), "no credentials"),
        ("az://b", access(&[("AZURE_STORAGE_ACCOUNT_NAME", "a")]), "no credentials"),
        ("az://b", access(&[("AZURE_STORAGE_ACCOUNT_NAME", "a"), ("AZURE_CLIENT_SECRET", "s")]), "client_secret"),
        ("s3://b", aws.clone().with("colour", "red"), "[colour] is not supported"),
        ("s3://b", aws.clone().with("endpoint", "127.0.0.1:9"), "an http:// or https:// URL"),
        ("s3://b", aws.clone().with("region", "a/b"), "letters"),
        ("s3://b", aws.clone().with("access_key_id", "a\n"), "one line"),
        ("s3://b?x/p", aws.clone(), "letters"),
        ("s3:///p", aws.clone(), "letters"),
        ("s3://b/../p", aws.clone(), ".."),
        ("ftp://b", aws.clone(), "must start with"),
        ("file://relative", aws.clone(), "must start with"),
        ("/var/cold", aws, "must start with"),
    ];
    for (url, access, words) in refusals {
        let error = Bucket::open(url, &access).unwrap_err();
        assert!(error.reason().contains(words), "{url}: {error}");
    }
}
