//! Segments against the documents that went into them.

mod blocks;
mod check;
mod cold;
mod corpus;

use std::sync::Arc;

use bytes::Bytes;
use check::assert_holds;
use corpus::{build, documents};
use fastrand::Rng;
use shoal_model::ErrorKind;

use crate::{DocSet, LiveSegment, Segment, merge};

#[test]
fn a_built_segment_holds_its_documents() {
    for (seed, count) in (0..).zip([0, 1, 2, 127, 128, 129, 512, 513, 3000]) {
        let mut rng = Rng::with_seed(seed);
        let docs = documents(&mut rng, 0, count);
        assert_holds(&Segment::open(build(&docs).into()).unwrap(), &docs, &mut rng);
    }
}

#[test]
fn a_merged_segment_holds_the_live_documents_in_order() {
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        let (mut inputs, mut live, mut next) = (Vec::new(), Vec::new(), 0);
        for _ in 0..rng.usize(1..5) {
            let count = [1, 40, 300, 1500][rng.usize(..4)];
            let docs = documents(&mut rng, next, count);
            next += count;
            let share_deleted = [0.0, 0.0, 0.1, 0.9, 1.0][rng.usize(..5)];
            let mut deleted = DocSet::new(count as u32);
            let segment = Arc::new(Segment::open(build(&docs).into()).unwrap());
            for (number, doc) in (0..).zip(docs) {
                if rng.f64() < share_deleted {
                    deleted.insert(number);
                } else {
                    live.push(doc);
                }
            }
            inputs.push(LiveSegment { segment, deleted: Some(Arc::new(deleted)) });
        }
        let mut bytes = Vec::new();
        merge(&inputs, &mut bytes).unwrap();
        assert_holds(&Segment::open(bytes.into()).unwrap(), &live, &mut rng);
    }
}

#[test]
fn any_flipped_byte_or_cut_is_found() {
    let mut rng = Rng::with_seed(7);
    let bytes = build(&documents(&mut rng, 0, 1500));
    let edges = (0..16).chain(bytes.len() - 64..bytes.len());
    for at in edges.chain((0..200).map(|_| rng.usize(..bytes.len()))) {
        let mut flipped = bytes.clone();
        flipped[at] ^= 1;
        assert!(Segment::open(flipped.into()).and_then(|segment| segment.verify()).is_err(), "flip at {at}");
        assert!(Segment::open(Bytes::copy_from_slice(&bytes[..at])).is_err(), "cut at {at}");
    }
}

#[test]
fn damage_is_found_by_the_read_that_meets_it() {
    let mut bytes = build(&documents(&mut Rng::with_seed(7), 0, 50));
    bytes[20] ^= 1;
    let segment = Segment::open(bytes.into()).unwrap();
    assert_eq!(segment.store().get(0).err().unwrap().kind(), ErrorKind::Corrupt);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let mut bytes = build(&[]);
    bytes[8] = 2;
    let error = Segment::open(bytes.into()).err().unwrap();
    assert_eq!(error.reason(), "the segment has format version 2, but this release reads only up to version 1");
}

#[test]
fn sources_that_are_all_alike_or_all_noise_are_read_back() {
    let mut rng = Rng::with_seed(3);
    for is_noise in [false, true] {
        let mut docs = documents(&mut rng, 0, 300);
        docs.iter_mut().for_each(|doc| doc.source = (0..2000).map(|_| if is_noise { rng.u8(..) } else { 7 }).collect());
        assert_holds(&Segment::open(build(&docs).into()).unwrap(), &docs, &mut rng);
    }
}
