//! Reads through the cache. A chunk that was read without being loaded would be zeros here, and so show.

use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::LazyLock;
use std::time::Instant;

use shoal_bucket::Fault;
use shoal_model::{ErrorKind, Result};
use shoal_resources::Cancel;
use shoal_segment::{LiveSegment, NO_MORE_DOCS, Reading, Snapshot, catch_unreadable};

use super::*;

const DOCS: u32 = 30_000;
static HOT: LazyLock<LiveSegment> =
    LazyLock::new(|| LiveSegment { segment: segment(DOCS.into()).into(), deleted: None });

fn upload(cold: &Cold) -> bytes::Bytes {
    cold.shelf(HOME).upload(&HOT.segment, 0, FIRST, || Ok(())).unwrap().bytes().clone()
}

fn open(cold: &Cold, stub: &bytes::Bytes) -> LiveSegment {
    LiveSegment { segment: Segment::open_with(stub.clone(), Some(cold)).unwrap().into(), deleted: None }
}

/// All that a segment has of one document.
fn describe(live: &LiveSegment, doc: u32) -> Result<String> {
    let live = live.for_reading();
    catch_unreadable(|| {
        let (segment, words) = (&live.segment, live.segment.terms(WORDS)?.unwrap());
        let id = String::from_utf8(segment.keyword(FieldId::ID, doc)?.unwrap()).unwrap();
        let noise: Vec<_> = segment.column(NOISE)?.unwrap().values(doc).collect();
        let mut postings = words.postings_with_positions(&words.get(format!("w{}", doc % 300).as_bytes()).unwrap())?;
        let positions: Vec<_> =
            (postings.seek(doc) != NO_MORE_DOCS).then(|| postings.positions()).into_iter().flatten().collect();
        let source = segment.store().get(doc)?.source.to_vec();
        Ok(format!("{id} {:?} {noise:?} {} {positions:?} {source:?}", live.find(&id)?, postings.doc()))
    })
}

fn cached(rig: &Rig) -> Vec<std::path::PathBuf> {
    rig.dir.path().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn cached_bytes(rig: &Rig) -> u64 {
    cached(rig).iter().filter_map(|path| Some(path.metadata().ok()?.blocks() * 512)).sum()
}

#[test]
fn readers_share_a_cache_that_is_too_small_for_them() {
    let rig = Rig::new();
    let cold = rig.open(200 << 10, PATIENT);
    let segments = [(); 2].map(|()| open(&cold, &upload(&cold)));
    std::thread::scope(|scope| {
        for seed in 0..4 {
            let (mut rng, segments) = (fastrand::Rng::with_seed(seed), &segments);
            scope.spawn(move || {
                for doc in [0, DOCS - 1].into_iter().chain((0..60).map(|_| rng.u32(..DOCS))) {
                    assert_eq!(describe(&segments[doc as usize % 2], doc), describe(&HOT, doc));
                }
            });
        }
    });
    assert!(cached_bytes(&rig) <= 200 << 10, "{}", cached_bytes(&rig));
}

#[test]
fn a_lookup_loads_little_and_a_scan_takes_few_requests() {
    let rig = Rig::new();
    let cold = rig.open(1 << 30, PATIENT);
    let (live, gets) = (open(&cold, &upload(&cold)).for_reading(), rig.count_gets());
    let column = live.segment.column(NOISE).unwrap().unwrap();
    assert_eq!((column.doc_count(), gets.load(Relaxed), cached(&rig).len()), (DOCS, 0, 0));
    live.segment.store().get(DOCS / 2).unwrap();
    assert!(cached_bytes(&rig) < live.segment.file_len() / 5);

    gets.store(0, Relaxed);
    let hot = HOT.segment.column(NOISE).unwrap().unwrap();
    assert!((0..DOCS).all(|doc| column.values(doc).eq(hot.values(doc))));
    assert!(gets.load(Relaxed) <= 3, "{gets:?}");
}

#[test]
fn the_cache_outlasts_a_restart_and_its_damage_is_mended() {
    let rig = Rig::new();
    let stub = upload(&rig.open(1 << 30, PATIENT));
    let read_after_restart = || {
        let (cold, gets) = (rig.open(1 << 30, PATIENT), rig.count_gets());
        assert_eq!(describe(&open(&cold, &stub), 7), describe(&HOT, 7));
        gets.load(Relaxed)
    };
    assert!(read_after_restart() > 0);
    assert_eq!(read_after_restart(), 0);
    std::fs::File::options().write(true).open(&cached(&rig)[0]).unwrap().write_all_at(b"damage", 100).unwrap();
    assert!(read_after_restart() > 0);
    rig.open(1, PATIENT);
    assert!(cached(&rig).is_empty());
}

#[test]
fn faults_are_retried_and_then_reported() {
    let rig = Rig::new();
    let (patient, hasty) = (rig.open(1, PATIENT), rig.open(1, Duration::from_millis(100)));
    let stub = upload(&patient);
    let mut script = [Fault::Fail, Fault::Corrupt, Fault::Fail, Fault::LoseReply].into_iter();
    rig.faults.set(move |_, _| script.next());
    assert_eq!(describe(&open(&patient, &stub), 7), describe(&HOT, 7));

    for fault in [Fault::Fail, Fault::Deny, Fault::Stall, Fault::Corrupt] {
        rig.faults.set(move |_, _| Some(fault));
        let live = open(if fault == Fault::Corrupt { &patient } else { &hasty }, &stub);
        for error in [describe(&live, 7).unwrap_err(), live.segment.read_file(0, 10).unwrap_err()] {
            assert_eq!(error.kind(), ErrorKind::Repository, "{fault:?}: {error}");
            assert_eq!(error.to_string().contains("checksum mismatch"), fault == Fault::Corrupt, "{error}");
        }
    }
}

#[test]
fn a_wait_ends_with_its_request() {
    let rig = Rig::new();
    let cold = rig.open(1 << 30, Duration::from_secs(3600));
    let snapshot = Snapshot { segments: vec![open(&cold, &upload(&cold))] };
    assert_eq!(cold.in_use(HOME).len(), 1);
    rig.faults.set(|_, _| Some(Fault::Stall));
    let find = |reading: &Reading| catch_unreadable(|| reading.snapshot().find("id-1")).unwrap_err().kind();

    let cancel = Cancel::new();
    let soon = Instant::now() + Duration::from_millis(30);
    assert_eq!(find(&Reading::of(&snapshot, &cancel, Some(soon)).unwrap()), ErrorKind::Timeout);
    let reading = Reading::of(&snapshot, &cancel, None).unwrap();
    reading.on_first_wait(move || cancel.cancel());
    assert_eq!(find(&reading), ErrorKind::TaskCancelled);
    drop((reading, snapshot));
    assert!(cold.in_use(HOME).is_empty());
}
