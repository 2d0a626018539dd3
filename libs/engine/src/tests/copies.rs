//! What replication and recovery ask of an engine.

use std::sync::Arc;

use shoal_disk::{Disk, SimDisk};
use shoal_model::{CopyId, Error, ErrorKind, Expect, PrimaryTerm, RequestId};

use super::rig::{INDEX, Rig, TERM, open_volume, reparse, row, shard, source_of};
use crate::{Engine, EngineSettings, Receipt};

const NEXT_TERM: PrimaryTerm = PrimaryTerm(2);

fn request(number: u64) -> RequestId {
    RequestId { sender: 9, number }
}

/// Leaves the write uncommitted. Its receipt is its source.
fn write(engine: &Engine, term: PrimaryTerm, number: u64, id: &str, source: &str) {
    let mut writer = engine.writer(term).unwrap();
    writer.index(id, None, Expect::Anything, source.as_bytes(), &row(source.as_bytes())).unwrap();
    writer.finish(Some(Receipt { request: request(number), settled: 0, answers: source.as_bytes() })).unwrap();
}

fn follow(replica: &Engine, primary: &Engine, term: PrimaryTerm) -> u64 {
    let from = replica.receive(term, Some(&primary.history()), Vec::new(), &mut reparse).unwrap().operations;
    let mark = replica.receive(term, None, primary.all_records_from(from).unwrap(), &mut reparse).unwrap();
    replica.volume().sync(mark.log).map(|()| mark.operations).unwrap()
}

fn reopen(disk: &SimDisk) -> Engine {
    let volume = open_volume(disk.lose_power(1).shared()).unwrap();
    Engine::open(&volume, shard(0), EngineSettings::default(), &mut reparse).unwrap()
}

fn copy() -> (SimDisk, Arc<Engine>) {
    let disk = SimDisk::new();
    let engine = Rig::open(disk.shared(), 1).unwrap().engines.remove(0);
    (disk, engine)
}

#[test]
fn what_the_new_primary_lacks_is_rolled_back_for_good() {
    let ((disk, old), (_other, new)) = (copy(), copy());
    write(&old, TERM, 0, "a", "kept");
    follow(&new, &old, TERM);
    write(&old, TERM, 1, "a", "lost");
    write(&old, TERM, 2, "b", "lost");
    old.commit(1);
    assert_eq!(old.refresh(), Ok(1));

    [&old, &new].iter().for_each(|engine| engine.enter_term(NEXT_TERM));
    assert_eq!(old.writer(TERM).err().unwrap().kind(), ErrorKind::NotPrimary);
    let early = new.history();
    write(&new, NEXT_TERM, 3, "c", "new");
    assert_eq!(follow(&old, &new, NEXT_TERM), 2);
    // A message that was long delayed takes nothing back.
    assert_eq!(old.receive(NEXT_TERM, Some(&early), Vec::new(), &mut reparse).unwrap().operations, 2);

    for engine in [&*old, &reopen(&disk)] {
        assert_eq!(["a", "b", "c"].map(|id| source_of(engine, id)), [Some("kept".into()), None, Some("new".into())]);
        assert_eq!([0, 1, 2, 3].map(|number| engine.answered(request(number)).unwrap().len()), [1, 0, 0, 1]);
        assert_eq!(engine.history(), new.history());
    }
}

#[test]
fn a_committed_write_is_never_rolled_back() {
    let ((_disk, replica), (_other, empty)) = (copy(), copy());
    write(&replica, TERM, 0, "a", "committed");
    replica.commit(1);
    replica.enter_term(NEXT_TERM);
    let refusal = replica.receive(NEXT_TERM, Some(&empty.history()), Vec::new(), &mut reparse).unwrap_err();
    assert!(refusal.reason().contains("lacks the committed operations [0] to [0]"), "{refusal}");
}

#[test]
fn a_flush_keeps_what_is_uncommitted_or_retained_in_the_log() {
    let (disk, engine) = copy();
    (0..3).for_each(|number| write(&engine, TERM, number, &number.to_string(), "text"));
    engine.commit(2);
    engine.retain_from(Some(1));
    assert_eq!(crate::flush(&[&engine]), [Ok(())]);
    assert_eq!([0, 1, 2, 3].map(|operation| engine.has_records_from(operation)), [false, true, true, true]);
    engine.retain_from(None);
    assert!(!engine.has_records_from(1));

    engine.volume().sync(engine.logged().log).unwrap();
    let reopened = reopen(&disk);
    assert_eq!((reopened.logged().operations, reopened.refresh()), (3, Ok(2)));
}

#[test]
fn a_receipt_is_kept_until_its_request_is_settled() {
    let (_disk, engine) = copy();
    write(&engine, TERM, 4, "a", "first");
    write(&engine, TERM, 4, "b", "second");
    let answers: Vec<_> = engine.answered(request(4)).unwrap().into_iter().map(|it| (it.first.0, it.answers)).collect();
    assert_eq!(answers, [(0, b"first".to_vec()), (1, b"second".to_vec())]);

    let mut writer = engine.writer(TERM).unwrap();
    writer.pass().unwrap();
    writer.finish(Some(Receipt { request: request(5), settled: 5, answers: &[] })).unwrap();
    assert_eq!(engine.answered(request(4)).unwrap_err().kind(), ErrorKind::OutcomeUnknown);
}

#[test]
fn an_image_is_installed_whole_and_a_damaged_file_is_fetched_again() {
    let ((_disk, source), (disk, target)) = (copy(), copy());
    ["old", "new"].iter().zip(0..).for_each(|(text, number)| write(&source, TERM, number, "a", text));
    write(&source, TERM, 2, "b", "uncommitted");
    source.commit(2);
    let (pinned, volume) = (source.image().unwrap(), target.volume());
    let [file] = pinned.image.files[..] else { panic!("not one file") };
    let bytes = pinned.read(file.fingerprint, 0, 1 << 20).unwrap();

    volume.stage(shard(0), file, 0, &[&bytes[..20], b"x", &bytes[21..]].concat()).unwrap();
    assert_eq!(volume.verify_staged(shard(0), file).unwrap_err().kind(), ErrorKind::Corrupt);
    volume.stage(shard(0), file, 0, &bytes[..50]).unwrap();
    assert_eq!(volume.staged_bytes(shard(0), file), Ok(50));
    volume.stage(shard(0), file, 50, &bytes[50..]).unwrap();
    volume.verify_staged(shard(0), file).unwrap();
    let image = crate::Image::decode(&pinned.image.encode().unwrap()).unwrap();
    volume.install(shard(0), CopyId([5; 16]), &image, source.all_records_from(2).unwrap()).unwrap();
    assert!(target.writer(TERM).and_then(|mut writer| writer.pass().and_then(|()| writer.finish(None))).is_err());

    let installed = reopen(&disk);
    assert_eq!(["a", "b"].map(|id| source_of(&installed, id).unwrap()), ["new", "uncommitted"]);
    assert_eq!((installed.copy(), installed.committed(), installed.history()), (CopyId([5; 16]), 2, source.history()));
    assert_eq!(installed.answered(request(1)), source.answered(request(1)));
}

#[test]
fn a_rollback_stands_when_part_of_what_it_undid_is_released() {
    let (disk, (_other, new)) = (SimDisk::new(), copy());
    let rig = Rig::open(disk.shared(), 2).unwrap();
    let replica = &rig.engines[0];
    write(replica, TERM, 0, "a", "undone");
    rig.put(1, "b", "holds the log from here on").unwrap();
    write(replica, TERM, 1, "a", "undone too");
    [replica, &new].iter().for_each(|engine| engine.enter_term(NEXT_TERM));
    write(&new, NEXT_TERM, 2, "a", "acknowledged");
    follow(replica, &new, NEXT_TERM);
    rig.volume.release_log();

    let volume = open_volume(disk.kill_process().shared()).unwrap();
    let reopened = Engine::open(&volume, shard(0), EngineSettings::default(), &mut reparse).unwrap();
    assert_eq!(source_of(&reopened, "a").unwrap(), "acknowledged");
}

#[test]
fn a_stopped_copy_takes_no_room_from_others() {
    let (_disk, engine) = copy();
    write(&engine, TERM, 0, "a", "never committed");
    assert!(engine.volume().buffered_bytes() > 0);
    engine.stop(Error::new(ErrorKind::UnavailableShards, "closed"));
    assert_eq!(engine.volume().buffered_bytes(), 0);
}

#[test]
fn a_copy_whose_deletion_was_cut_short_is_not_whole() {
    let (disk, engine) = copy();
    write(&engine, TERM, 0, "a", "text");
    engine.commit(1);
    assert_eq!(crate::flush(&[&engine]), [Ok(())]);
    let disk = disk.kill_process();
    assert_eq!(open_volume(disk.shared()).unwrap().extent_of(shard(0)), Ok(Some((TERM, 1))));
    disk.remove_dir_all(format!("volume/segments/{INDEX}").as_ref()).unwrap();
    assert_eq!(open_volume(disk.shared()).unwrap().extent_of(shard(0)), Ok(None));
}
