//! The cold tier over a bucket that fails on cue.

mod protocol;
mod reading;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use shoal_bucket::{Bucket, Faults, Operation};
use shoal_model::{ClusterId, IndexId, PrimaryTerm, ShardId, StateVersion};
use shoal_rows::{FieldId, Row, RowWriter, TextOptions};
use shoal_segment::{Identity, Segment, SegmentBuilder};
use tempfile::TempDir;

use crate::{Birth, Cold, ColdConfig, Home};

const HOME: Home = Home { cluster: ClusterId([1; 16]), shard: ShardId { index: IndexId([2; 16]), number: 0 } };
const FIRST: Birth = Birth { generation: 1, term: PrimaryTerm(1), state: (0, StateVersion(1)) };
const NOISE: FieldId = FieldId::FIRST_MAPPED;
const WORDS: FieldId = FieldId(17);

/// Its parts compress badly, so that each spans several chunks.
fn segment(docs: u64) -> Segment {
    let (mut rng, mut builder) = (fastrand::Rng::with_seed(docs), SegmentBuilder::new());
    for number in 0..docs {
        let mut bytes = Vec::new();
        let mut row = RowWriter::new(&mut bytes);
        (0..4).for_each(|_| row.number(NOISE, rng.u64(..)));
        let mut text = row.text(WORDS, TextOptions::ALL);
        (0..4).for_each(|position| text.token(format!("w{}", rng.u16(..300)).as_bytes(), position));
        drop(text);
        let id = &format!("id-{:032x}", rng.u128(..));
        let identity = Identity::first(id, number);
        builder.add(Some(&identity), Row::new(&bytes), id.repeat(2).as_bytes()).unwrap();
    }
    let mut bytes = Vec::new();
    builder.finish(&mut bytes).unwrap();
    Segment::open(bytes.into()).unwrap()
}

struct Rig {
    /// Without the faults.
    bucket: Bucket,
    faults: Faults,
    dir: TempDir,
}

impl Rig {
    fn new() -> Self {
        Self { bucket: Bucket::in_memory(), faults: Faults::default(), dir: tempfile::tempdir().unwrap() }
    }

    fn faulty(&self) -> Bucket {
        self.bucket.clone().with_faults(&self.faults)
    }

    fn open(&self, cache_bytes: u64, timeout: Duration) -> Arc<Cold> {
        let config = ColdConfig { cache_dir: self.dir.path().into(), cache_bytes, timeout, upload_interval: timeout };
        Cold::open(self.faulty(), config).unwrap()
    }

    fn count_gets(&self) -> Arc<AtomicUsize> {
        let count = Arc::<AtomicUsize>::default();
        let counted = count.clone();
        self.faults.set(move |operation, _| {
            counted.fetch_add(usize::from(operation == Operation::Get), Relaxed);
            None
        });
        count
    }

    fn keys(&self) -> Vec<String> {
        wait(self.bucket.list("")).unwrap().into_iter().map(|object| object.key).collect()
    }
}

const PATIENT: Duration = Duration::from_secs(60);

fn wait<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}
