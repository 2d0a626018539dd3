use std::collections::BTreeSet;
use std::io::{ErrorKind, Write};
use std::path::Path;

use shoal_model::ErrorKind::{Corrupt, FormatTooNew};

use super::*;

const NOTE: Format = Format { name: "the note", magic: *b"SHOALTST", version: 3 };

fn write_durably(disk: &dyn Disk, path: &str, bytes: &[u8]) -> Box<dyn File> {
    let file = disk.create(Path::new(path)).unwrap();
    file.write_at(0, bytes).unwrap();
    file.sync().unwrap();
    disk.sync_dir(parent_dir(Path::new(path))).unwrap();
    file
}

/// Everything that `path` can hold after a power cut.
fn outcomes(disk: &SimDisk, path: &str) -> BTreeSet<Option<Vec<u8>>> {
    (0..400).map(|seed| if_exists(disk.lose_power(seed).map(Path::new(path))).unwrap().map(Vec::from)).collect()
}

fn behaves_like_a_disk(disk: &dyn Disk, root: &Path) {
    let dir = root.join("a/b");
    disk.create_dir_all(&dir).unwrap();
    disk.create_dir_all(&dir).unwrap();
    let (first, second) = (dir.join("first"), dir.join("second"));
    assert_eq!(disk.open(&first).err().unwrap().kind(), ErrorKind::NotFound);

    let large: Vec<u8> = (0..300_000u32).map(|number| (number % 251) as u8).collect();
    let file = disk.create(&first).unwrap();
    let mut appender = Appender::new(&*file);
    large.chunks(999).for_each(|chunk| appender.write_all(chunk).unwrap());
    appender.flush().unwrap();
    let mapped = disk.map(&first).unwrap();

    let replacement = disk.create(&first).unwrap();
    replacement.write_at(2, b"xyz").unwrap();
    replacement.set_len(4).unwrap();
    assert_eq!(replacement.read_at(2, &mut [0; 3]).unwrap_err().kind(), ErrorKind::UnexpectedEof);
    disk.rename(&first, &second).unwrap();
    assert_eq!(disk.list(&dir).unwrap(), ["second"]);
    assert_eq!(disk.map(&second).unwrap(), b"\0\0xy"[..]);

    disk.remove_dir_all(&root.join("a")).unwrap();
    assert!(disk.list(root).unwrap().is_empty());
    assert_eq!(mapped, large);

    let lock = disk.lock(&root.join("lock")).unwrap();
    assert_eq!(disk.lock(&root.join("lock")).err().unwrap().kind(), ErrorKind::WouldBlock);
    drop(lock);
    assert!(disk.lock(&root.join("lock")).is_ok());
}

#[test]
fn the_real_and_the_simulated_disk_agree() {
    behaves_like_a_disk(&RealDisk, tempfile::tempdir().unwrap().path());
    behaves_like_a_disk(&SimDisk::new(), Path::new("/data"));
}

#[test]
fn a_synced_file_needs_its_directory_synced_too() {
    let disk = SimDisk::new();
    let file = disk.create(Path::new("file")).unwrap();
    file.write_at(0, b"data").unwrap();
    file.sync().unwrap();
    assert_eq!(outcomes(&disk, "file"), [None, Some(b"data".to_vec())].into());
    assert!(file.write_at(0, b"late").is_err());
}

#[test]
fn a_removed_file_can_come_back() {
    let disk = SimDisk::new();
    write_durably(&disk, "file", b"data");
    disk.remove_file(Path::new("file")).unwrap();
    assert_eq!(outcomes(&disk, "file"), [None, Some(b"data".to_vec())].into());
}

#[test]
fn unsynced_writes_survive_torn_and_out_of_order_even_after_a_restart() {
    let disk = SimDisk::new();
    let file = write_durably(&disk, "file", b"ok");
    file.write_at(2, b"AA").unwrap();
    file.write_at(4, b"B").unwrap();
    let restarted = disk.kill_process();
    assert_eq!(restarted.map(Path::new("file")).unwrap(), b"okAAB"[..]);

    let found = outcomes(&restarted, "file");
    for expected in [&b"ok"[..], b"okAAB", b"ok\0\0B", b"okA\0B"] {
        assert!(found.contains(&Some(expected.to_vec())), "{expected:?} is not among {found:?}");
    }
    assert!(found.iter().all(|bytes| bytes.as_ref().is_some_and(|bytes| bytes.starts_with(b"ok"))));
}

#[test]
fn a_second_sync_does_not_save_what_a_failed_one_lost() {
    let disk = SimDisk::new();
    let file = write_durably(&disk, "file", b"old");
    file.write_at(0, b"new").unwrap();
    disk.fail_next_sync();
    assert!(file.sync().is_err());
    file.sync().unwrap();
    assert_eq!(file.read_all().unwrap(), b"new");
    assert_eq!(outcomes(&disk, "file"), [Some(b"old".to_vec())].into());
}

#[test]
fn a_full_disk_cuts_a_write_short() {
    let disk = SimDisk::new();
    write_durably(&disk, "other", b"123456");
    disk.set_capacity(Some(10));
    let file = disk.create(Path::new("file")).unwrap();
    assert_eq!(file.write_at(0, b"abcdef").unwrap_err().kind(), ErrorKind::StorageFull);
    assert_eq!(file.read_all().unwrap(), b"abcd");
    disk.remove_file(Path::new("other")).unwrap();
    file.write_at(0, b"abcdef").unwrap();
}

#[test]
fn a_framed_file_is_replaced_whole_wherever_the_power_fails() {
    let path = Path::new("note");
    for (operations, seed) in (0..=5).flat_map(|operations| (0..40).map(move |seed| (operations, seed))) {
        let disk = SimDisk::new();
        assert_eq!(NOTE.read(&disk, path), Ok(None));
        NOTE.write(&disk, path, b"old").unwrap();
        disk.cut_power_after(operations);
        let acknowledged = NOTE.write(&disk, path, b"newer").is_ok();
        assert_eq!(acknowledged, operations == 5);
        let found = NOTE.read(&disk.lose_power(seed), path).unwrap().unwrap();
        assert!(found == b"newer" || (found == b"old" && !acknowledged), "{operations} operations, seed {seed}");
    }
}

#[test]
fn a_frame_refuses_damage_and_newer_versions() {
    let (frame, path) = (NOTE.frame(b"body"), Path::new("note"));
    assert_eq!(Format { version: 4, ..NOTE }.unframe(&frame, path), Ok(&b"body"[..]));
    let refusal = Format { version: 2, ..NOTE }.unframe(&frame, path).unwrap_err();
    assert_eq!(refusal.kind(), FormatTooNew);
    assert!(refusal.reason().starts_with("the note [note] has format version 3"), "{refusal}");

    for offset in 0..frame.len() {
        assert_eq!(NOTE.unframe(&frame[..offset], path).unwrap_err().kind(), Corrupt);
        let mut flipped = frame.clone();
        flipped[offset] ^= 1;
        assert!(NOTE.unframe(&flipped, path).is_err(), "offset {offset}");
    }
}
