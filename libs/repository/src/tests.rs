use std::collections::{BTreeMap, HashSet};
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use shoal_bucket::{Bucket, Fault, Faults, Operation};
use shoal_model::restore::{Progress, RepositorySpec, SnapshotId, StoredShard};
use shoal_model::{ErrorKind, IndexId, NodeId, PrimaryTerm, Result};

use crate::host::confine;
use crate::settings::Tuning;
use crate::{Entry, IndexSummary, Manifest, Pending, Repository, State, StoredIndex, Summary, blob_id, parts};

/// One cluster's way to the bucket.
fn client(bucket: &Bucket) -> (Repository, Faults) {
    let part_bytes = NonZero::new(100).unwrap();
    let tuning = Tuning { is_read_only: false, part_bytes, snapshot_rate: None, restore_rate: None };
    let faults = Faults::default();
    (Repository::new("repo", bucket.clone().with_faults(&faults), tuning), faults)
}

/// A file is 250 times one byte, and so has three parts.
fn contents(file: u8) -> Bytes {
    vec![file; 250].into()
}

async fn begin(repository: &Repository, name: &str) -> Result<Pending> {
    repository.begin(name, &repository.bases_for(HashSet::from(["index"])).await?).await
}

async fn upload(repository: &Repository, pending: &Pending, files: &[u8]) -> Result<(Summary, Manifest)> {
    let (mut known, mut blobs) = (Vec::new(), Vec::new());
    for base in &pending.bases {
        known.extend(repository.read::<Manifest>(base.manifest).await?.blobs());
    }
    for &file in files {
        let new = repository.new_blob(pending.id, blob_id(&[file]), 250);
        let blob = known.iter().copied().find(|blob| blob.id == new.id).unwrap_or(new);
        for part in parts(new).filter(|_| blob == new) {
            repository
                .upload_part(new, part.start, contents(file).slice(part.start as usize..part.end as usize))
                .await?;
        }
        blobs.push(blob);
    }
    let listing = repository.write(pending.id, &files, &known).await?;
    let shard = StoredShard { listing, files: blobs, term: PrimaryTerm(1), progress: Progress::default() };
    let outline = repository.write(pending.id, &"outline", &known).await?;
    let summary = Summary {
        id: pending.id,
        name: pending.name.clone(),
        state: State::Success,
        indices: vec![IndexSummary { name: "index".into(), id: IndexId([0; 16]), shards: 1, data_stream: None }],
        include_global_state: false,
        metadata: None,
        start_millis: 0,
        end_millis: Some(0),
        failures: Vec::new(),
        reason: None,
    };
    let indices = vec![StoredIndex { name: "index".into(), outline, shards: vec![Some(shard)] }];
    Ok((summary, Manifest { indices, global_state: None }))
}

async fn take(repository: &Repository, name: &str, files: &[u8]) -> Result<()> {
    let (summary, manifest) = upload(repository, &begin(repository, name).await?, files).await?;
    repository.commit(&summary, &manifest).await
}

async fn delete(repository: &Repository, name: &str) -> Result<()> {
    let ids = repository.catalog().await?.named(name).map(|entry| entry.id).into_iter().collect();
    repository.remove(&ids).await?;
    repository.collect_garbage().await.map(drop)
}

/// Reads every byte of a snapshot, and returns its files.
async fn restore(repository: &Repository, entry: &Entry) -> Result<Vec<u8>> {
    assert_eq!(repository.read::<Summary>(entry.summary).await?.name, entry.name);
    let index = repository.read::<Manifest>(entry.manifest).await?.indices.remove(0);
    assert_eq!(repository.read::<String>(index.outline).await?, "outline");
    let shard = index.shards[0].as_ref().unwrap();
    let files: Vec<u8> = repository.read(shard.listing).await?;
    for (file, blob) in files.iter().zip(&shard.files) {
        let mut bytes = Vec::new();
        for part in parts(*blob) {
            bytes.extend(repository.download_part(*blob, part).await?);
        }
        assert_eq!(bytes, contents(*file));
    }
    Ok(files)
}

async fn restore_all(bucket: &Bucket) -> BTreeMap<String, Vec<u8>> {
    let ((repository, _), mut all) = (client(bucket), BTreeMap::new());
    for entry in repository.catalog().await.unwrap().complete {
        all.insert(entry.name.clone(), restore(&repository, &entry).await.unwrap());
    }
    all
}

/// Lets an hour pass for the pending snapshots, and checks that exactly the needed objects then stay.
async fn assert_leftovers_go(bucket: &Bucket) {
    let (repository, _) = client(bucket);
    let age = |catalog: &mut crate::Catalog| {
        catalog.pending.iter_mut().for_each(|pending| pending.alive_millis = 0);
        Ok(())
    };
    repository.update(age).await.unwrap();
    repository.collect_garbage().await.unwrap();
    let mut needed = HashSet::new();
    for entry in repository.catalog().await.unwrap().complete {
        let manifest: Manifest = repository.read(entry.manifest).await.unwrap();
        for blob in manifest.blobs().chain([entry.summary, entry.manifest]) {
            needed.extend(parts(blob).map(|part| (blob.writer, blob.id, part)));
        }
    }
    assert_eq!(bucket.list("blobs").await.unwrap().len(), needed.len());
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_request_loses_nothing_and_leaves_nothing_for_good() {
    for requests in 0.. {
        let bucket = Bucket::in_memory();
        let (repository, faults) = client(&bucket);
        take(&repository, "old", &[1, 2]).await.unwrap();
        faults.deny_after(requests);
        let taken = take(&repository, "new", &[2, 3]).await;
        let deleted = delete(&repository, "old").await;

        let found = restore_all(&bucket).await;
        assert_eq!(found.get("new"), taken.is_ok().then_some(&vec![2, 3]), "after {requests}");
        assert!(if found.contains_key("old") { deleted.is_err() } else { taken.is_ok() }, "after {requests}");
        assert_leftovers_go(&bucket).await;
        assert_eq!(restore_all(&bucket).await, found);
        if deleted.is_ok() {
            assert!(requests > 15);
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn clusters_that_share_a_slow_and_failing_store_never_delete_what_a_snapshot_needs() {
    let mut kept = 0;
    for seed in 0..40 {
        let (bucket, promised) = (Bucket::in_memory(), Arc::new(Mutex::new(BTreeMap::new())));
        let work = |cluster: u64| {
            let ((repository, faults), promised) = (client(&bucket), promised.clone());
            let mut rng = fastrand::Rng::with_seed(seed * 10 + cluster);
            let mut dice = rng.fork();
            faults.set(move |_, _| match dice.u8(..100) {
                0..4 => Some(Fault::Fail),
                4..8 => Some(Fault::LoseReply),
                8 => Some(Fault::Deny),
                // A process that is frozen, and carries on from what it read long ago.
                9..15 => Some(Fault::Delay(Duration::from_millis(dice.u64(..9000)))),
                _ => Some(Fault::Delay(Duration::from_millis(dice.u64(..50)))),
            });
            tokio::spawn(async move {
                for step in 0..10 {
                    let name = format!("{cluster}-{step}");
                    let files: Vec<u8> = (0..4).filter(|_| rng.bool()).collect();
                    if rng.bool() {
                        promised.lock().insert(name.clone(), None);
                        if take(&repository, &name, &files).await.is_ok() {
                            promised.lock().entry(name).and_modify(|known| *known = Some(files));
                        }
                    } else if let Ok(catalog) = repository.catalog().await {
                        let complete = catalog.complete.into_iter().map(|it| (it.name, it.id));
                        let all: Vec<_> =
                            complete.chain(catalog.pending.into_iter().map(|it| (it.name, it.id))).collect();
                        let Some((name, id)) = rng.choice(all) else { continue };
                        promised.lock().remove(&name);
                        drop(repository.remove(&HashSet::from([id])).await);
                        drop(repository.collect_garbage().await);
                    }
                }
            })
        };
        for cluster in [0, 1, 2, 3].map(work) {
            cluster.await.unwrap();
        }
        assert_leftovers_go(&bucket).await;
        let found = restore_all(&bucket).await;
        for (name, files) in promised.lock().iter().filter(|(_, files)| files.is_some()) {
            assert_eq!(found.get(name), files.as_ref(), "seed {seed}");
            kept += 1;
        }
    }
    assert!(kept > 40, "{kept}");
}

#[tokio::test]
async fn a_base_that_is_deleted_meanwhile_stays_for_the_snapshot_that_builds_on_it() {
    let bucket = Bucket::in_memory();
    let (repository, _) = client(&bucket);
    take(&repository, "base", &[1, 2]).await.unwrap();
    let pending = begin(&repository, "next").await.unwrap();
    let (summary, manifest) = upload(&repository, &pending, &[2, 3]).await.unwrap();
    delete(&repository, "base").await.unwrap();
    repository.commit(&summary, &manifest).await.unwrap();
    assert_ne!(manifest.indices[0].shards[0].as_ref().unwrap().files[0].writer, pending.id);
    assert_leftovers_go(&bucket).await;
    assert_eq!(restore_all(&bucket).await, BTreeMap::from([("next".to_owned(), vec![2, 3])]));
}

#[tokio::test]
async fn a_snapshot_that_was_given_up_or_lost_its_name_cannot_be_committed() {
    let (repository, _) = client(&Bucket::in_memory());
    let [late, rival] = [begin(&repository, "late").await.unwrap(), begin(&repository, "taken").await.unwrap()];
    let (summary, manifest) = upload(&repository, &late, &[1]).await.unwrap();
    repository.abandon(late.id).await.unwrap();
    assert_eq!(repository.commit(&summary, &manifest).await.unwrap_err().kind(), ErrorKind::Snapshot);

    let (summary, manifest) = upload(&repository, &rival, &[1]).await.unwrap();
    take(&repository, "taken", &[2]).await.unwrap();
    assert_eq!(repository.commit(&summary, &manifest).await.unwrap_err().kind(), ErrorKind::InvalidSnapshotName);
}

#[tokio::test]
async fn an_object_that_is_damaged_cut_swapped_or_missing_is_noticed() {
    let bucket = Bucket::in_memory();
    let (repository, _) = client(&bucket);
    take(&repository, "one", &[1]).await.unwrap();
    let entry = repository.catalog().await.unwrap().complete.remove(0);
    let keys: Vec<_> = bucket.list("blobs").await.unwrap().into_iter().map(|object| object.key).collect();
    for (key, other) in keys.iter().zip(keys.iter().cycle().skip(1)) {
        let good = bucket.get(key).await.unwrap().unwrap();
        let mut flipped = good.to_vec();
        flipped[good.len() - 5] ^= 1;
        for bad in [Some(flipped.into()), Some(good.slice(..good.len() - 1)), bucket.get(other).await.unwrap(), None] {
            match bad {
                Some(bytes) => bucket.put(key, bytes).await.unwrap(),
                None => bucket.delete(key).await.unwrap(),
            }
            assert_eq!(restore(&repository, &entry).await.unwrap_err().kind(), ErrorKind::Corrupt, "{key}");
        }
        bucket.put(key, good).await.unwrap();
    }
    assert_eq!(restore(&repository, &entry).await.unwrap(), [1]);
}

#[tokio::test]
async fn nothing_is_collected_while_a_manifest_or_the_catalog_cannot_be_read() {
    let bucket = Bucket::in_memory();
    let (repository, faults) = client(&bucket);
    take(&repository, "one", &[1]).await.unwrap();
    bucket.put("blobs/notes.txt", Bytes::new()).await.unwrap();
    let before = bucket.list("blobs").await.unwrap();
    assert_eq!(repository.collect_garbage().await.unwrap().count, 0);
    for prefix in ["blobs", "catalog"] {
        faults.set(move |operation, key| {
            (operation == Operation::Get && key.starts_with(prefix)).then_some(Fault::Corrupt)
        });
        assert_eq!(repository.collect_garbage().await.unwrap_err().kind(), ErrorKind::Corrupt);
    }
    faults.heal();
    bucket.delete("catalog").await.unwrap();
    assert!(repository.collect_garbage().await.unwrap_err().reason().contains("no catalog"));
    assert!(begin(&repository, "two").await.unwrap_err().reason().contains("no catalog"));
    assert_eq!(bucket.list("blobs").await.unwrap(), before);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_stalls_is_tried_again_and_then_reported() {
    let (repository, faults) = client(&Bucket::in_memory());
    let mut requests = 0;
    faults.set(move |_, _| {
        requests += 1;
        (requests % 3 != 0).then_some(Fault::Stall)
    });
    take(&repository, "one", &[1]).await.unwrap();
    faults.set(|_, _| Some(Fault::Stall));
    assert_eq!(take(&repository, "two", &[1]).await.unwrap_err().kind(), ErrorKind::Repository);
}

#[tokio::test]
async fn a_probe_tells_a_shared_store_from_another_and_leaves_nothing() {
    let (bucket, token, node) = (Bucket::in_memory(), SnapshotId::random(), NodeId::random());
    let (repository, _) = client(&bucket);
    repository.begin_probe(token).await.unwrap();
    client(&bucket).0.answer_probe(Some(token), node).await.unwrap();
    let error = client(&Bucket::in_memory()).0.answer_probe(Some(token), node).await.unwrap_err();
    assert!(error.reason().contains("not shared"));
    repository.end_probe(token).await.unwrap();
    assert_eq!(bucket.list("").await.unwrap(), []);
}

#[test]
fn a_location_cannot_leave_the_allowed_directories() {
    let top = tempfile::tempdir().unwrap();
    let top = top.path().canonicalize().unwrap();
    let allowed = [top.join("a"), top.join("b")];
    std::fs::create_dir(&allowed[0]).unwrap();
    std::os::unix::fs::symlink(&top, top.join("a/up")).unwrap();
    std::os::unix::fs::symlink(top.join("nowhere"), top.join("a/dangling")).unwrap();
    let within = |location: &str, allowed| confine(location, allowed).ok();
    assert_eq!(within("x/../y", &allowed), Some(top.join("a/y")));
    assert_eq!(within(top.join("b/z").to_str().unwrap(), &allowed), Some(top.join("b/z")));
    for location in ["..", "../ab", "new/../../c", "up/c", "new/../up/c", "dangling/c", top.to_str().unwrap()] {
        assert_eq!(within(location, &allowed[..1]), None, "{location}");
    }
    assert_eq!(within("x", &[]), None);
}

#[test]
fn settings_that_are_secret_unknown_or_wrong_are_refused_by_name_alone() {
    let cases = [
        ("s3", "secret_key", "hunter2", "[secret_key]"),
        ("s3", "endpoint", "http://me:hunter2@127.0.0.1", "[endpoint]"),
        ("s3", "storage_class", "hunter2", "[storage_class]"),
        ("s3", "chunk_size", "5b", "[chunk_size]"),
        ("gcs", "client", "hunter2=", "[client]"),
        ("gcs", "password", "hunter2", "[password]"),
        ("azure", "readonly", "true", "missing container"),
        ("url", "readonly", "true", "[url]"),
    ];
    for (kind, name, value, expected) in cases {
        let settings = [("bucket", "b"), (name, value)].map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let error = crate::settings::parse(&RepositorySpec { name: "r".into(), kind: kind.into(), settings })
            .map(drop)
            .unwrap_err();
        assert!(error.reason().contains(expected) && !error.to_string().contains("hunter2"), "{error}");
    }
}
