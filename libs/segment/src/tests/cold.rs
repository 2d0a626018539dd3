//! A cold segment answers as its file does, from no bytes but those that it has asked for.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use fastrand::Rng;
use shoal_model::{Error, ErrorKind, Result};
use shoal_rows::FieldId;

use super::check::assert_holds;
use super::corpus::{build, documents};
use crate::{Chunks, ColdObject, ColdStore, Lease, Loader, Pages, Segment, Stub, catch_unreadable};

#[derive(Clone)]
struct Store {
    file: Bytes,
    is_down: Arc<AtomicBool>,
}

struct Object(Store, Chunks);

struct Marker(Store, Arc<Pages>);

impl ColdStore for Store {
    fn object(&self, _: &str, chunks: Chunks) -> Arc<dyn ColdObject> {
        Arc::new(Object(self.clone(), chunks))
    }
}

impl ColdObject for Object {
    fn lease(&self) -> Lease {
        let pages = Arc::new(Pages::new(&self.1));
        pages.attach(self.0.file.clone());
        Lease { pages: pages.clone(), loader: Box::new(Marker(self.0.clone(), pages)) }
    }

    fn read(&self, chunks: Range<usize>) -> Result<Vec<u8>> {
        Ok(self.0.file[self.1.bytes_of(chunks)].to_vec())
    }
}

impl Loader for Marker {
    fn load(
        &self,
        needed: Range<usize>,
        _: &mut dyn FnMut() -> Vec<Range<usize>>,
        _: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        if self.0.is_down.load(Relaxed) {
            return Err(Error::new(ErrorKind::Repository, "down"));
        }
        self.1.set_ready(needed);
        Ok(())
    }
}

fn both(file: Vec<u8>) -> (Segment, Segment, Store) {
    let store = Store { file: file.into(), is_down: Arc::default() };
    let hot = Segment::open(store.file.clone()).unwrap();
    let cold = Segment::open_with(Stub::write(&hot, "key", 7).unwrap(), Some(&store)).unwrap();
    (hot, cold, store)
}

#[test]
fn a_cold_segment_holds_its_documents_and_its_file() {
    for (seed, count) in (0..).zip([1, 513, 3000]) {
        let mut rng = Rng::with_seed(seed);
        let docs = documents(&mut rng, 0, count);
        let (hot, cold, store) = both(build(&docs));
        assert_holds(&cold, &docs, &mut rng);
        for segment in [hot, cold] {
            let pieces = (0..segment.file_len()).step_by(50_001).map(|at| segment.read_file(at, 50_001).unwrap());
            assert!(pieces.collect::<Vec<_>>().concat() == store.file);
        }
    }
}

#[test]
fn operations_are_known_without_the_body_and_other_reads_fail() {
    let mut docs = documents(&mut Rng::with_seed(1), 0, 1500);
    for has_gaps in [true, false] {
        for (number, doc) in (0..).zip(&mut docs) {
            doc.id = (!has_gaps || number % 5 > 1).then(|| number.to_string());
            doc.seq_no = 100 + if has_gaps { number * 3 } else { number };
        }
        let (hot, cold, store) = both(build(&docs));
        store.is_down.store(true, Relaxed);
        assert_eq!(cold.bytes().len() < 1000, !has_gaps);
        assert_eq!(cold.roots().unwrap(), hot.roots().unwrap());
        assert!(cold.operations().unwrap().eq(hot.operations().unwrap()));
        for (seq_no, docs) in hot.operations().unwrap() {
            assert_eq!(cold.written_by(seq_no), Ok(Some(docs)));
        }
        let ids = cold.terms(FieldId::ID).unwrap().unwrap();
        assert_eq!(catch_unreadable(|| Ok(ids.get(b"2").is_some())).unwrap_err().reason(), "down");
        assert_eq!(catch_unreadable(|| cold.number(FieldId::VERSION, 2)).unwrap_err().reason(), "down");
    }
}

#[test]
fn a_damaged_stub_does_not_open() {
    let stub = both(build(&documents(&mut Rng::with_seed(1), 0, 10))).1.bytes().clone();
    for at in 0..stub.len() {
        let mut flipped = stub.to_vec();
        flipped[at] ^= 2;
        assert!(Segment::open(flipped.into()).is_err() && Segment::open(stub.slice(..at)).is_err(), "at {at}");
    }
}
