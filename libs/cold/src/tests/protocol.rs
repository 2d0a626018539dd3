//! Uploads and sweeps that are cut short, and sweeps by masters that are behind.

use std::collections::BTreeSet;

use bytes::Bytes;
use shoal_model::cold::{ColdPointer, Tiering};
use shoal_model::{Change, ClusterState, History, IndexMeta, KeySpace, Result, ShardRouting};
use shoal_segment::Stub;

use super::*;
use crate::names::stub_key;
use crate::{Manifest, ManifestSegment, catalog, sweep_deleted, sweep_shard};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/1");

fn index() -> Arc<IndexMeta> {
    Arc::new(IndexMeta {
        id: HOME.shard.index,
        name: "logs".into(),
        version: StateVersion(1),
        created_millis: 0,
        keys: KeySpace::new(1),
        settings: Arc::default(),
        mapping: "{}".into(),
        mapping_version: 1,
        aliases: Default::default(),
        is_closed: false,
        succession: Default::default(),
        lineage: Default::default(),
    })
}

/// The states that one cluster's masters have committed, as the real master would have.
struct States(Vec<ClusterState>);

impl States {
    fn new() -> Self {
        let mut states = Self(vec![ClusterState::empty(HOME.cluster)]);
        states.push(Change::PutIndex(index()));
        states.edit(|routing| routing.term = PrimaryTerm(1));
        states
    }

    fn now(&self) -> &ClusterState {
        self.0.last().unwrap()
    }

    fn routing(&self) -> &ShardRouting {
        self.now().shard(HOME.shard).unwrap()
    }

    fn push(&mut self, change: Change) {
        let mut next = self.now().clone();
        next.apply_change(&change);
        next.version = next.version.next();
        self.0.push(next);
    }

    fn edit(&mut self, edit: impl FnOnce(&mut ShardRouting)) {
        let mut routing = self.routing().clone();
        edit(&mut routing);
        self.push(Change::PutShard(HOME.shard, routing));
    }

    fn birth(&self) -> Birth {
        Birth::next(self.now(), HOME.shard, self.routing().term)
    }

    fn commit(&mut self, pointer: ColdPointer) {
        self.edit(|routing| routing.tiering = Some(Arc::new(Tiering { pointer: Some(pointer), ..Tiering::default() })));
    }
}

/// A manifest of `kept` and one new segment.
fn publish(cold: &Cold, birth: Birth, kept: &[Stub]) -> Result<ColdPointer> {
    let shelf = cold.shelf(HOME);
    let new = shelf.upload(&segment(3), 9, birth, || Ok(()))?;
    let segments = kept.iter().chain([&new]).map(|stub| ManifestSegment::new(stub, None)).collect();
    shelf.put_manifest(&Manifest { index: index(), history: History::default(), through: 3, segments }, birth)
}

/// The keys of a manifest's objects, all of which must be there.
fn whole(rig: &Rig, pointer: &ColdPointer) -> BTreeSet<String> {
    let segments = wait(Manifest::read(&rig.bucket, &pointer.manifest)).unwrap().segments;
    let named = segments.into_iter().flat_map(|segment| [stub_key(&segment.key), segment.key]);
    let named: BTreeSet<_> = named.chain([pointer.manifest.to_string()]).collect();
    assert!(named.is_subset(&rig.keys().into_iter().collect()), "{named:?}");
    named
}

#[test]
fn no_crash_and_no_master_however_far_behind_takes_what_is_referred_to() {
    for seed in 0..25 {
        let (rig, mut states, mut rng) = (Rig::new(), States::new(), fastrand::Rng::with_seed(seed));
        let (cold, mut uncommitted) = (rig.open(1, PATIENT), None::<(Birth, ColdPointer)>);
        for _ in 0..60 {
            let current = states.routing().cold_pointer().cloned();
            let stubs = current.iter().flat_map(|pointer| cold.shelf(HOME).read(pointer, |_| None).unwrap().1);
            let kept: Vec<_> = stubs.filter(|_| rng.bool()).collect();
            rig.faults.deny_after(if rng.bool() { rng.usize(..6) } else { usize::MAX });
            let any_state = states.0[rng.usize(..states.0.len())].clone();
            match rng.u8(..8) {
                0..2 => uncommitted = publish(&cold, states.birth(), &kept).ok().map(|it| (states.birth(), it)),
                2..4 => match uncommitted.take() {
                    Some((birth, pointer)) if birth.term == states.routing().term => states.commit(pointer),
                    _ => {}
                },
                4 => states.edit(|routing| routing.term = routing.term.next()),
                5 => drop(wait(sweep_deleted(&rig.faulty(), &any_state, HOME.shard.index, false))),
                _ => drop(wait(sweep_shard(&rig.faulty(), &any_state, HOME.shard))),
            }
            rig.faults.heal();
            // The newest is what a restore would take.
            let newest = wait(catalog(&rig.bucket, |_| true)).unwrap().pop().map(|mut it| it.shards.remove(&0));
            let newest = newest.map(|shard| shard.unwrap().unwrap().0);
            states.routing().cold_pointer().into_iter().chain(&newest).for_each(|pointer| drop(whole(&rig, pointer)));
        }
        states.edit(|routing| routing.term = routing.term.next());
        wait(sweep_shard(&rig.bucket, states.now(), HOME.shard)).unwrap();
        let named = states.routing().cold_pointer().map(|pointer| whole(&rig, pointer)).unwrap_or_default();
        assert_eq!(rig.keys(), Vec::from_iter(named), "seed {seed}");
    }
}

#[test]
fn only_its_own_cluster_deletes_an_index_and_only_what_shoal_wrote() {
    let (rig, mut states) = (Rig::new(), States::new());
    let pointer = publish(&rig.open(1, PATIENT), states.birth(), &[]).unwrap();
    let note = format!("{HOME}/notes.txt");
    wait(rig.bucket.put(&note, Bytes::new())).unwrap();
    states.push(Change::DeleteIndex(HOME.shard.index));

    let (mut stranger, mut rebuilt) = (states.now().clone(), states.now().clone());
    (stranger.cluster, rebuilt.term.epoch) = (ClusterId([3; 16]), 1);
    wait(sweep_deleted(&rig.bucket, &stranger, HOME.shard.index, true)).unwrap();
    wait(sweep_deleted(&rig.bucket, &rebuilt, HOME.shard.index, false)).unwrap();
    whole(&rig, &pointer);
    wait(sweep_deleted(&rig.bucket, states.now(), HOME.shard.index, false)).unwrap();
    assert_eq!(rig.keys(), [note]);
}

#[test]
fn a_restore_passes_over_a_deposed_primarys_manifest_of_swept_segments() {
    let (rig, mut states) = (Rig::new(), States::new());
    let cold = rig.open(1, PATIENT);
    let committed = publish(&cold, states.birth(), &[]).unwrap();
    states.commit(committed.clone());
    let (deposed, shelf) = (states.birth(), cold.shelf(HOME));
    let stub = shelf.upload(&segment(3), 9, deposed, || Ok(())).unwrap();
    states.edit(|routing| routing.term = routing.term.next());
    wait(sweep_shard(&rig.bucket, states.now(), HOME.shard)).unwrap();
    let segments = vec![ManifestSegment::new(&stub, None)];
    shelf
        .put_manifest(&Manifest { index: index(), history: History::default(), through: 3, segments }, deposed)
        .unwrap();

    let mut found = wait(catalog(&rig.bucket, |_| true)).unwrap().remove(0);
    assert_eq!(found.shards.remove(&0).unwrap().unwrap().0.manifest, committed.manifest);
}

#[test]
fn a_rebuild_that_has_lost_a_pointer_keeps_its_objects() {
    let (rig, mut states) = (Rig::new(), States::new());
    let lost = publish(&rig.open(1, PATIENT), states.birth(), &[]).unwrap();
    states.edit(|routing| routing.term = PrimaryTerm(1001));
    let mut rebuilt = states.now().clone();
    rebuilt.term.epoch = 1;
    wait(sweep_shard(&rig.bucket, &rebuilt, HOME.shard)).unwrap();
    assert_eq!(whole(&rig, &lost).len(), 3);
}

#[test]
fn nothing_is_swept_by_a_damaged_manifest() {
    let (rig, mut states) = (Rig::new(), States::new());
    states.commit(publish(&rig.open(1, PATIENT), states.birth(), &[]).unwrap());
    rig.faults.set(|operation, _| (operation == Operation::Get).then_some(shoal_bucket::Fault::Corrupt));
    let error = wait(sweep_shard(&rig.faulty(), states.now(), HOME.shard)).unwrap_err();
    assert!(error.to_string().contains("checksum does not match"), "{error}");
    assert_eq!(rig.keys().len(), 3);
}

#[test]
fn the_first_format_still_opens() {
    let (rig, bucket) = (Rig::new(), Bucket::open_directory(FIXTURE.as_ref()).unwrap());
    let rig = Rig { bucket, ..rig };
    let cold = rig.open(1 << 20, PATIENT);
    let mut found = wait(catalog(&rig.bucket, |_| true)).unwrap().remove(0);
    assert_eq!(found.meta, Some(index()));
    let (pointer, through) = found.shards.remove(&0).unwrap().unwrap();
    let stub = cold.shelf(HOME).read(&pointer, |_| None).unwrap().1.remove(0);
    let segment = Segment::open_with(stub.bytes().clone(), Some(&*cold)).unwrap();
    let id = segment.keyword(FieldId::ID, 2).unwrap().unwrap();
    assert_eq!((through, stub.fingerprint(), segment.store().get(2).unwrap().source), (3, 9, &id.repeat(2)[..]));
}
