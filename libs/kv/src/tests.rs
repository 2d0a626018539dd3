use std::collections::BTreeMap;

use fastrand::Rng;
use shoal_disk::SimDisk;

use super::*;

const PATH: &str = "volume/manifest";

type Model = BTreeMap<Vec<u8>, Vec<u8>>;

fn open(disk: &SimDisk) -> Result<Kv> {
    Kv::open(disk.shared(), PATH, "manifest", 1)
}

fn put(kv: &Kv, key: &str, value: impl Into<Vec<u8>>) -> Result<()> {
    let mut batch = Batch::new();
    batch.put(key, value);
    kv.commit(batch)
}

fn contents(kv: &Kv) -> Result<Model> {
    Ok(kv.scan(b"")?.into_iter().collect())
}

fn disk_holding(bytes: &[u8]) -> SimDisk {
    let disk = SimDisk::new();
    disk.create_dir_all(Path::new("volume")).unwrap();
    disk.create(Path::new(PATH)).unwrap().write_at(0, bytes).unwrap();
    disk
}

/// A random batch, and what it makes of `model`.
fn random_batch(rng: &mut Rng, model: &Model) -> (Batch, Model) {
    let (mut batch, mut model) = (Batch::new(), model.clone());
    for _ in 0..rng.usize(1..6) {
        let key = vec![rng.u8(253..), rng.u8(250..)];
        match rng.u8(..8) {
            0 => {
                model.retain(|stored, _| stored[0] != key[0]);
                batch.delete_prefix(&key[..1]);
            }
            1 => {
                model.remove(&key);
                batch.delete(key);
            }
            _ => {
                let value = vec![rng.u8(..); [0, 30, 900, 20_000][rng.usize(..4)]];
                model.insert(key.clone(), value.clone());
                batch.put(key, value);
            }
        }
    }
    (batch, model)
}

#[test]
fn reads_see_commits_by_key_and_by_prefix() {
    let kv = open(&SimDisk::new()).unwrap();
    for key in ["b/2", "a", "b/1", "c"] {
        put(&kv, key, key.to_uppercase()).unwrap();
    }
    assert_eq!(kv.get(b"c"), Ok(Some(b"C".to_vec())));
    assert_eq!(kv.get(b"b"), Ok(None));
    assert_eq!(kv.scan(b"b/").unwrap(), [(b"b/1".to_vec(), b"B/1".to_vec()), (b"b/2".to_vec(), b"B/2".to_vec())]);
}

#[test]
fn commits_are_atomic_and_durable_through_crashes_and_failed_syncs() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let mut disk = SimDisk::new();
        let (mut committed, mut in_doubt) = (Model::new(), None);
        for _ in 0..8 {
            disk.cut_power_after(rng.u64(..70));
            if let Ok(kv) = open(&disk).inspect_err(|error| assert!(!disk.has_power(), "seed {seed}: {error}")) {
                let found = contents(&kv).unwrap_or_else(|_| committed.clone());
                assert!(found == committed || Some(&found) == in_doubt.as_ref(), "seed {seed}");
                committed = found;
                while disk.has_power() {
                    let (batch, next) = random_batch(&mut rng, &committed);
                    if rng.u8(..8) == 0 {
                        disk.fail_next_sync();
                    }
                    match kv.commit(batch) {
                        Ok(()) => (committed, in_doubt) = (next, None),
                        Err(_) if disk.has_power() => in_doubt = None,
                        Err(_) => in_doubt = Some(next),
                    }
                }
            }
            disk = if rng.bool() { disk.lose_power(rng.u64(..)) } else { disk.kill_process() };
        }
    }
}

#[test]
fn a_full_disk_refuses_growth_but_allows_reads_and_small_commits() {
    let disk = SimDisk::new();
    let kv = open(&disk).unwrap();
    put(&kv, "kept", "value").unwrap();
    disk.set_capacity(Some(disk.used_bytes()));

    assert_eq!(put(&kv, "large", vec![1; 300_000]).unwrap_err().kind(), ErrorKind::DiskFull);
    assert_eq!(contents(&kv).unwrap(), [(b"kept".to_vec(), b"value".to_vec())].into());

    let reserve = || disk.map(Path::new("volume/manifest.reserve")).unwrap().len();
    let whole = reserve();
    let needed_the_reserve = (0..40).any(|number| {
        put(&kv, &format!("small {number}"), vec![2; 3000]).unwrap();
        reserve() < whole
    });
    assert!(needed_the_reserve);

    disk.set_capacity(None);
    put(&kv, "large", vec![1; 300_000]).unwrap();
    assert_eq!(reserve(), whole);
    let expected = contents(&kv);
    assert_eq!(contents(&open(&disk.lose_power(0)).unwrap()), expected);
}

#[test]
fn damage_is_an_error_and_never_older_data() {
    let disk = SimDisk::new();
    let kv = open(&disk).unwrap();
    put(&kv, "key", "older").unwrap();
    put(&kv, "key", "newer").unwrap();
    let (stored, expected) = (disk.map(Path::new(PATH)).unwrap(), contents(&kv).unwrap());

    let redb_header = (4096..4096 + 320).step_by(3).map(|offset| (offset, 1));
    let page_starts = (0..stored.len()).step_by(4096).flat_map(|page| [0, 2, 9, 20].map(|at| (page + at, 0xff)));
    let mut refused = 0;
    for (offset, bits) in redb_header.chain(page_starts).chain([(4096 + 9, 0xff)]) {
        let mut bytes = stored.to_vec();
        bytes[offset] ^= bits;
        let disk = disk_holding(&bytes);
        match open(&disk) {
            Ok(kv) => assert_eq!(contents(&kv).as_ref(), Ok(&expected), "offset {offset}"),
            Err(error) => {
                assert!(matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::FormatTooNew), "{offset}: {error}");
                assert!(open(&disk).is_err(), "offset {offset} passed at the second try");
                refused += 1;
            }
        }
    }
    assert!(refused > 20, "only {refused} flips were noticed");
    for len in [0, 4096, 9000] {
        assert_eq!(open(&disk_holding(&stored[..len])).err().unwrap().kind(), ErrorKind::Corrupt);
    }
}

#[test]
fn damage_after_the_open_is_caught_by_the_value_checksum() {
    let disk = SimDisk::new();
    let kv = open(&disk).unwrap();
    // Larger than the cache, so that it is read from the disk.
    put(&kv, "key", vec![7; 1_500_000]).unwrap();
    let offset = disk.map(Path::new(PATH)).unwrap().chunks(4096).position(|page| page == [7; 4096]).unwrap() * 4096;
    disk.flip_byte(Path::new(PATH), offset as u64).unwrap();
    let error = kv.get(b"key").unwrap_err();
    assert_eq!(error.reason(), "the manifest [volume/manifest] is damaged: the checksum of a value does not match");
}

#[test]
fn another_kind_or_a_newer_version_is_refused_by_name() {
    let disk = SimDisk::new();
    drop(open(&disk).unwrap());
    let other_kind = Kv::open(disk.shared(), PATH, "metastore", 1).err().unwrap();
    assert!(other_kind.reason().contains("holds a manifest"), "{other_kind}");

    put(&Kv::open(disk.shared(), PATH, "manifest", 2).unwrap(), "key", "value").unwrap();
    let newer = open(&disk).err().unwrap();
    assert_eq!(newer.kind(), ErrorKind::FormatTooNew);
    assert!(newer.reason().starts_with("the manifest [volume/manifest] has format version 2"), "{newer}");

    disk.open(Path::new(PATH)).unwrap().write_at(8, &[9]).unwrap();
    assert!(open(&disk).err().unwrap().reason().contains("has format version 9"));
}

#[test]
fn format_version_1_still_opens() {
    let kv = open(&disk_holding(include_bytes!("../fixtures/v1/manifest"))).unwrap();
    assert_eq!(contents(&kv).unwrap(), [(b"cod".to_vec(), b"1".to_vec()), (b"herring".to_vec(), b"2".to_vec())].into());
}
