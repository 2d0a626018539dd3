//! Copies that have cut their segments in different places take up the same cold ones, and keep their documents.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use fastrand::Rng;
use parking_lot::Mutex;
use shoal_disk::{Disk, SimDisk};
use shoal_model::{Error, ErrorKind, Expect, Result};
use shoal_segment::{Chunks, ColdObject, ColdStore, Lease, Loader, Pages, Stub};

use super::rig::{TERM, open_engine, open_volume, reparse, row, shard, source_of};
use crate::{Cut, Engine, fingerprint, flush};

#[derive(Clone, Default)]
struct Store {
    files: Arc<Mutex<BTreeMap<String, Bytes>>>,
    is_down: Arc<AtomicBool>,
}

#[derive(Clone)]
struct Object(Store, Bytes, Chunks);

struct Loading(Store, Arc<Pages>);

impl Store {
    fn check(&self) -> Result<()> {
        if self.is_down.load(Relaxed) { Err(Error::new(ErrorKind::Repository, "down")) } else { Ok(()) }
    }

    fn upload(&self, cut: &Cut) -> Vec<Bytes> {
        let stub = |live: &shoal_segment::LiveSegment| {
            let (segment, mut files) = (&live.segment, self.files.lock());
            if segment.is_cold() {
                return segment.bytes().clone();
            }
            let key = files.len().to_string();
            files.insert(key.clone(), segment.bytes().clone());
            Stub::write(segment, &key, fingerprint(segment)).unwrap()
        };
        cut.segments.iter().map(stub).collect()
    }
}

impl ColdStore for Store {
    fn object(&self, key: &str, chunks: Chunks) -> Arc<dyn ColdObject> {
        Arc::new(Object(self.clone(), self.files.lock()[key].clone(), chunks))
    }
}

impl ColdObject for Object {
    fn lease(&self) -> Lease {
        let pages = Arc::new(Pages::new(&self.2));
        pages.attach(self.1.clone());
        Lease { pages: pages.clone(), loader: Box::new(Loading(self.0.clone(), pages)) }
    }

    fn read(&self, chunks: Range<usize>) -> Result<Vec<u8>> {
        self.0.check().map(|()| self.1[self.2.bytes_of(chunks)].to_vec())
    }
}

impl Loader for Loading {
    fn load(
        &self,
        needed: Range<usize>,
        _: &mut dyn FnMut() -> Vec<Range<usize>>,
        _: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        self.0.check().map(|()| self.1.set_ready(needed))
    }
}

struct Copy {
    disk: SimDisk,
    engine: Arc<Engine>,
}

impl Copy {
    fn open(disk: SimDisk, store: &Store) -> Self {
        let volume = open_volume(disk.shared() as Arc<dyn Disk>).unwrap();
        volume.use_cold_store(Arc::new(store.clone()));
        if volume.copies().unwrap().is_empty() {
            volume.create_copies(&[shard(0)]).unwrap();
        }
        Self { engine: open_engine(&volume, 0).unwrap(), disk }
    }

    fn rearrange(&self, rng: &mut Rng, may_take_cold: bool) {
        match rng.u8(..8) {
            0..3 => drop(self.engine.refresh().unwrap()),
            3 => drop(self.engine.forced_merge(rng.usize(1..4), may_take_cold).unwrap().map(|it| it.run().unwrap())),
            4 => flush(&[&self.engine]).remove(0).unwrap(),
            _ => {}
        }
    }
}

fn write(primary: &Engine, replica: &Engine, id: &str, source: Option<&str>) -> Result<()> {
    let mut writer = primary.writer(TERM)?;
    match source.map(str::as_bytes) {
        Some(source) => writer.index(id, None, Expect::Anything, source, &row(source))?,
        None => writer.delete(id, None, Expect::Anything)?,
    };
    writer.finish(None)?;
    replica.receive(TERM, None, primary.all_records_from(replica.logged().operations)?, &mut reparse)?;
    for engine in [primary, replica] {
        engine.volume().sync(engine.logged().log)?;
        engine.commit(u64::MAX);
    }
    Ok(())
}

#[test]
fn copies_keep_their_documents_through_any_changes_of_tier() {
    for seed in 0..30 {
        let (mut rng, store, mut model) = (Rng::with_seed(seed), Store::default(), BTreeMap::new());
        let mut copies = [(); 2].map(|()| Copy::open(SimDisk::new(), &store));
        let mut manifests = Vec::new();
        for step in 0..120 {
            let (id, source) = (rng.u8(..40).to_string(), (rng.u8(..4) > 0).then(|| format!("step {step}")));
            write(&copies[0].engine, &copies[1].engine, &id, source.as_deref()).unwrap();
            model.insert(id, source);
            copies.iter().zip([true, false]).for_each(|(copy, leads)| copy.rearrange(&mut rng, leads));
            if rng.u8(..8) == 0 {
                let cut = copies[0].engine.cut([0, rng.u64(..=step), u64::MAX][rng.usize(..3)]).unwrap();
                manifests.push((store.upload(&cut), cut.through));
            }
            // Each takes the newest up in its own time, and may miss some.
            let place = rng.usize(..6);
            if let Some((copy, (stubs, through))) = copies.get(place).zip(manifests.last()) {
                copy.engine.take_up(stubs.clone(), *through, false).unwrap();
                let named: Vec<_> = stubs.iter().map(|it| Stub::open(it.clone()).unwrap().key().to_owned()).collect();
                assert!(copy.engine.cold_keys().iter().all(|key| named.contains(key)), "seed {seed}");
                let mut hot = copy.engine.latest().segments.clone().into_iter().filter(|it| !it.segment.is_cold());
                assert!(hot.all(|live| live.segment.seq_nos().start >= *through), "seed {seed}");
            }
            if let Some(copy) = copies.get_mut(rng.usize(..40)) {
                // Replaying deletes needs no bucket.
                store.is_down.store(true, Relaxed);
                *copy = Copy::open(copy.disk.lose_power(seed), &store);
                store.is_down.store(false, Relaxed);
            }
        }
        for Copy { engine, .. } in &copies {
            engine.refresh().unwrap();
            assert_eq!(engine.searchable().unwrap().live_docs(), model.values().flatten().count() as u64);
            assert!(model.iter().all(|(id, source)| source_of(engine, id) == *source), "seed {seed}");
        }
    }
}

#[test]
fn a_bucket_that_is_down_fails_calls_and_not_the_copy() {
    let store = Store::default();
    let [primary, replica] = [(); 2].map(|()| Copy::open(SimDisk::new(), &store).engine);
    write(&primary, &replica, "a", Some("first")).unwrap();
    let cut = primary.cut(u64::MAX).unwrap();
    primary.take_up(store.upload(&cut), cut.through, false).unwrap();

    store.is_down.store(true, Relaxed);
    assert_eq!(primary.get_realtime("a").unwrap_err().reason(), "down");
    assert_eq!(write(&primary, &replica, "a", None).unwrap_err().reason(), "down");
    assert_eq!(primary.take_up(Vec::new(), 0, false).unwrap_err().reason(), "down");
    store.is_down.store(false, Relaxed);
    assert_eq!((primary.cold_keys().len(), source_of(&primary, "a")), (1, Some("first".into())));
}

#[test]
fn segments_that_lack_a_document_are_taken_up_only_on_purpose() {
    let store = Store::default();
    let [ahead, stale, other] = [(); 3].map(|()| Copy::open(SimDisk::new(), &store).engine);
    ["a", "b"].iter().for_each(|id| write(&ahead, &stale, id, Some("text")).unwrap());
    write(&ahead, &other, "a", None).unwrap();
    ahead.refresh().and_then(|_| ahead.forced_merge(1, false)?.unwrap().run()).unwrap();
    let cut = ahead.cut(u64::MAX).unwrap();

    assert!(stale.take_up(store.upload(&cut), cut.through, false).unwrap_err().reason().contains("lack [1]"));
    assert_eq!(source_of(&stale, "a"), Some("text".into()));
    stale.take_up(store.upload(&cut), cut.through, true).unwrap();
    assert_eq!(["a", "b"].map(|id| source_of(&stale, id)), [None, Some("text".into())]);
}
