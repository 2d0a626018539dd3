//! One fault at a time, and what it must and must not take down.

use std::path::{Path, PathBuf};
use std::time::Duration;

use shoal_disk::{Disk, SimDisk};
use shoal_model::{ErrorKind, Expect};

use super::rig::{INDEX, Rig, TERM, open_engine, open_volume, shard, source_of};
use crate::EngineSettings;

fn files(disk: &SimDisk, dir: impl AsRef<Path>) -> Vec<PathBuf> {
    disk.list(dir.as_ref()).unwrap_or_default().iter().map(|name| dir.as_ref().join(name)).collect()
}

fn segment_files(disk: &SimDisk) -> Vec<PathBuf> {
    files(disk, format!("volume/segments/{INDEX}"))
}

fn flip_in_translog(disk: &SimDisk, text: &[u8]) {
    for path in files(disk, "volume/translog") {
        let offset = disk.map(&path).unwrap().windows(text.len()).position(|window| window == text);
        offset.into_iter().for_each(|offset| disk.flip_byte(&path, offset as u64).unwrap());
    }
}

fn two_shards() -> (SimDisk, Rig) {
    let disk = SimDisk::new();
    let rig = Rig::open(disk.shared(), 2).unwrap();
    rig.put(0, "a", "first shard").unwrap();
    rig.put(1, "b", "second shard").unwrap();
    (disk, rig)
}

#[test]
fn a_flipped_byte_in_a_segment_stops_its_copy_alone() {
    let (disk, rig) = two_shards();
    (0..2).for_each(|shard| rig.flush(shard).unwrap());
    let disk = disk.kill_process();
    let damaged = segment_files(&disk).remove(0);
    disk.flip_byte(&damaged, 30).unwrap();

    let rig = Rig::open(disk.shared(), 2).unwrap();
    let error = rig.engines[0].verify().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt);
    assert!(error.reason().starts_with(damaged.to_str().unwrap()), "{error}");
    assert_eq!(rig.put(0, "c", "refused"), Err(error));
    assert_eq!(source_of(&rig.engines[1], "b").unwrap(), "second shard");
}

#[test]
fn damage_in_the_translog_fails_its_copy_for_good_and_holds_no_log_back() {
    let (disk, rig) = two_shards();
    rig.put(1, "c", "a later write").unwrap();
    let mut disk = disk.kill_process();
    flip_in_translog(&disk, b"first shard");

    for _ in 0..2 {
        let volume = open_volume(disk.shared()).unwrap();
        let error = open_engine(&volume, 0).err().unwrap();
        assert!(error.reason().starts_with("the translog is damaged"), "{error}");
        let engine = open_engine(&volume, 1).unwrap();
        assert_eq!(source_of(&engine, "c").unwrap(), "a later write");
        assert_eq!(crate::flush(&[&engine]), [Ok(())]);
        disk = disk.kill_process();
    }
}

#[test]
fn a_lost_translog_is_not_taken_for_an_empty_one() {
    let (disk, rig) = two_shards();
    rig.flush(0).unwrap();
    rig.put(0, "c", "only in the translog").unwrap();
    let disk = disk.kill_process();
    disk.remove_dir_all(Path::new("volume/translog")).unwrap();
    let volume = open_volume(disk.shared()).unwrap();
    for shard in 0..2 {
        assert!(open_engine(&volume, shard).err().unwrap().reason().starts_with("the translog is missing"));
    }
}

#[test]
fn a_closed_copy_moves_aside_and_opens_whole() {
    let (disk, mut rig) = two_shards();
    rig.engines.remove(0);
    rig.put(0, "big", &"w ".repeat(50_000)).unwrap();
    rig.flush(0).unwrap();
    assert!(rig.volume.log_bytes() > 100_000);

    let disk = disk.kill_process();
    let volume = open_volume(disk.shared()).unwrap();
    volume.move_aside_closed_copies(1000).unwrap();
    assert!(volume.log_bytes() < 1000, "{} bytes", volume.log_bytes());
    let rig = Rig::open(disk.lose_power(1).shared(), 2).unwrap();
    assert_eq!(source_of(&rig.engines[0], "a").unwrap(), "first shard");
}

#[test]
fn a_full_disk_refuses_writes_and_keeps_serving() {
    let (disk, rig) = two_shards();
    let big = "word ".repeat(10_000);
    disk.set_capacity(Some(disk.used_bytes()));
    assert_eq!(rig.put(0, "c", &big).unwrap_err().kind(), ErrorKind::DiskFull);
    assert_eq!(rig.engines[0].refresh(), Ok(1));
    assert_eq!(rig.flush(0).unwrap_err().kind(), ErrorKind::DiskFull);
    assert_eq!((source_of(&rig.engines[0], "a").is_some(), source_of(&rig.engines[0], "c")), (true, None));

    disk.set_capacity(None);
    rig.put(0, "c", &big).unwrap();
    rig.flush(0).unwrap();
    let rig = Rig::open(disk.lose_power(1).shared(), 2).unwrap();
    assert_eq!(source_of(&rig.engines[0], "c"), Some(big));
}

#[test]
fn a_write_whose_sync_failed_is_never_searchable() {
    let (disk, rig) = two_shards();
    disk.fail_next_sync();
    assert_eq!(rig.put(0, "c", "maybe lost").unwrap_err().kind(), ErrorKind::Io);
    assert!(rig.engines[0].refresh().is_err());
    assert!(rig.engines[0].searchable().is_err());
}

#[test]
fn files_go_once_the_manifest_no_longer_names_them() {
    let (disk, rig) = two_shards();
    rig.flush(0).unwrap();
    rig.put(0, "c", "more").unwrap();
    rig.flush(0).unwrap();
    let before = segment_files(&disk);
    rig.engines[0].forced_merge(1, true).unwrap().unwrap().run().unwrap();
    assert_eq!((before.len(), segment_files(&disk)), (2, before.clone()));
    rig.flush(0).unwrap();
    assert!(matches!(&segment_files(&disk)[..], [only] if !before.contains(only)));

    rig.volume.delete_index(INDEX).unwrap();
    assert_eq!((segment_files(&disk), rig.volume.copies().unwrap()), (vec![], vec![]));
}

#[test]
fn a_deleted_version_is_remembered_for_gc_deletes() {
    let (_disk, rig) = two_shards();
    let engine = &rig.engines[0];
    let mut writer = engine.writer(TERM).unwrap();
    writer.delete("a", None, Expect::VersionBelow(9)).unwrap();
    rig.commit(0, writer.finish(None).unwrap()).unwrap();
    engine.refresh().unwrap();

    let late_write = || engine.writer(TERM).unwrap().check("a", Expect::VersionBelow(8));
    assert!(engine.prune_tombstones());
    assert_eq!(late_write().unwrap_err().kind(), ErrorKind::VersionConflict);
    engine.configure(EngineSettings { gc_deletes: Duration::ZERO, ..EngineSettings::default() });
    assert!(!engine.prune_tombstones());
    assert_eq!(late_write(), Ok(()));
}

#[test]
fn a_new_shard_opens_while_others_are_being_flushed() {
    let (_disk, rig) = two_shards();
    let flushing = rig.volume.flushing.lock();
    let (volume, (opened, has_opened)) = (rig.volume.clone(), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        volume.create_copies(&[shard(2)]).unwrap();
        [2, 0].map(|number| opened.send(open_engine(&volume, number).map(|_| number)))
    });
    assert_eq!(has_opened.recv_timeout(Duration::from_secs(60)), Ok(Ok(2)));
    // An earlier engine of this one may be the one that is flushing.
    assert!(has_opened.recv_timeout(Duration::from_millis(50)).is_err());
    drop(flushing);
    assert_eq!(has_opened.recv(), Ok(Ok(0)));
}
