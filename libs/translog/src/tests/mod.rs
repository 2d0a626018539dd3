mod crashes;
mod damage;

use std::path::PathBuf;

use shoal_disk::SimDisk;

use super::*;

const DIR: &str = "volume/translog";
const COD: CopyId = CopyId([1; 16]);
const HERRING: CopyId = CopyId([2; 16]);

fn open(disk: &SimDisk) -> (Translog, Recovered) {
    Translog::open(disk.shared(), DIR).unwrap()
}

/// With files so small that a few records fill one.
fn open_small(disk: &SimDisk) -> Result<(Translog, Recovered)> {
    Translog::open_rolling_at(disk.shared(), Path::new(DIR), 2000)
}

fn path(name: &str) -> PathBuf {
    Path::new(DIR).join(name)
}

fn file_of(span: Span) -> PathBuf {
    path(&format::file_name(span.start.generation()))
}

fn payloads(log: &Translog, recovered: &Recovered) -> Vec<Bytes> {
    recovered.records.iter().map(|&(_, span)| log.read(span).unwrap()).collect()
}

#[tokio::test]
async fn one_sync_serves_every_record_before_it() {
    let disk = SimDisk::new();
    let (log, _) = open(&disk);
    let spans = [(COD, "a"), (HERRING, "b"), (COD, "")].map(|(copy, text)| log.append(copy, text.as_bytes()).unwrap());
    assert_eq!(log.read(spans[1]).unwrap(), "b");
    assert!(log.synced_through() < spans[0].end);

    let syncs = disk.syncs();
    for waiter in spans.map(|span| log.synced(span.end)) {
        assert_eq!(waiter.await.unwrap().through(), spans[2].end);
    }
    assert_eq!(log.sync(spans[0].end).unwrap().through(), log.end());
    assert_eq!(disk.syncs(), syncs + 1);
    assert_eq!(log.synced(log.end().plus(1)).await.unwrap_err().kind(), ErrorKind::IllegalState);

    let records = vec![(COD, spans[0]), (HERRING, spans[1]), (COD, spans[2])];
    assert_eq!(open(&disk.lose_power(0)).1, Recovered { records, damage: Vec::new() });
}

#[tokio::test]
async fn after_a_failed_sync_nothing_succeeds_until_a_restart() {
    for seed in 0..20 {
        let disk = SimDisk::new();
        let (log, _) = open(&disk);
        let span = log.append(COD, b"in doubt").unwrap();
        disk.fail_next_sync();
        assert_eq!(log.synced(span.end).await.unwrap_err().kind(), ErrorKind::Io);
        assert!(log.sync(span.end).is_err() && log.synced(span.end).await.is_err());
        assert!(log.append(COD, b"refused").is_err());
        drop(log);

        // The next process can read the record, so it must make it durable after all.
        let disk = disk.kill_process();
        let (_log, recovered) = open(&disk);
        assert_eq!(recovered.records, [(COD, span)]);
        assert_eq!(open(&disk.lose_power(seed)).1, recovered);
    }
}

#[test]
fn a_full_disk_refuses_appends_and_leaves_the_log_clean() {
    for (first_bytes, free) in [100, 2000].into_iter().flat_map(|bytes| [0, 10, 30, 60, 900].map(|free| (bytes, free)))
    {
        let disk = SimDisk::new();
        let (log, _) = open_small(&disk).unwrap();
        let first = log.append(COD, &vec![1; first_bytes]).unwrap();
        disk.set_capacity(Some(disk.used_bytes() + free));
        assert_eq!(log.append(COD, &[2; 20_000]).unwrap_err().kind(), ErrorKind::DiskFull);
        log.sync(log.end()).unwrap();
        assert_eq!(log.read(first).unwrap().len(), first_bytes);

        disk.set_capacity(None);
        let last = log.append(COD, b"room again").unwrap();
        log.sync(last.end).unwrap();
        let records = vec![(COD, first), (COD, last)];
        assert_eq!(open(&disk.lose_power(free)).1, Recovered { records, damage: Vec::new() });
    }
}

#[test]
fn opening_and_releasing_need_no_free_space() {
    let disk = SimDisk::new();
    open(&disk).0.append(COD, &[1; 5000]).unwrap();
    disk.set_capacity(Some(disk.used_bytes()));
    let (log, recovered) = open(&disk);
    assert_eq!(recovered.records.len(), 1);
    assert_eq!(log.append(COD, b"refused").unwrap_err().kind(), ErrorKind::DiskFull);
    log.release_before(recovered.records[0].1.end).unwrap();
    log.append(COD, b"accepted").unwrap();
}

#[test]
fn a_release_deletes_only_files_that_hold_nothing_later() {
    let disk = SimDisk::new();
    let (log, _) = open_small(&disk).unwrap();
    let spans: Vec<_> = (0..6).map(|number| log.append(COD, &[number; 1000]).unwrap()).collect();
    assert_eq!(log.bytes_since(spans[4].start), spans[4].bytes() + spans[5].bytes());
    log.release_before(spans[3].start).unwrap();
    assert_eq!(disk.list(Path::new(DIR)).unwrap(), ["0000000001.log", "0000000002.log", "checkpoint"]);
    assert_eq!(log.read(spans[0]).unwrap_err().kind(), ErrorKind::IllegalState);
    drop(log);

    let (log, recovered) = open(&disk);
    assert_eq!(payloads(&log, &recovered), [[3; 1000], [4; 1000], [5; 1000]].map(Vec::from));
}

#[test]
fn releasing_everything_leaves_next_to_nothing_without_a_new_file_each_time() {
    let disk = SimDisk::new();
    let (log, _) = open(&disk);
    for _ in 0..10 {
        log.release_before(log.append(COD, b"small").unwrap().end).unwrap();
    }
    assert_eq!(disk.list(Path::new(DIR)).unwrap(), ["0000000000.log", "checkpoint"]);

    let large = log.append(COD, &vec![1; 1 << 20]).unwrap();
    log.release_before(large.end).unwrap();
    assert!(disk.used_bytes() < 100 && log.stored_bytes() < 100);
    let syncs = disk.syncs();
    log.release_before(log.end()).unwrap();
    assert_eq!(disk.syncs(), syncs);
    drop(log);

    disk.remove_file(&path("checkpoint")).unwrap();
    let (log, recovered) = open(&disk);
    assert_eq!(recovered, Recovered::default());
    assert!(log.end() > large.end);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    for name in ["0000000000.log", "checkpoint"] {
        let disk = SimDisk::new();
        open(&disk).0.append(COD, b"record").unwrap();
        disk.open(&path(name)).unwrap().write_at(8, &[2]).unwrap();
        let refusal = open_small(&disk).err().unwrap();
        assert_eq!(refusal.kind(), ErrorKind::FormatTooNew);
        assert!(refusal.reason().contains(&format!("{name}] has format version 2")), "{refusal}");
    }
}

#[test]
fn format_version_1_still_opens() {
    let disk = SimDisk::new();
    disk.create_dir_all(Path::new(DIR)).unwrap();
    let restore = |name, bytes| disk.create(&path(name)).unwrap().write_at(0, bytes).unwrap();
    restore("checkpoint", &include_bytes!("../../fixtures/v1/checkpoint")[..]);
    restore("0000000000.log", include_bytes!("../../fixtures/v1/0000000000.log"));

    let (log, recovered) = open(&disk);
    assert_eq!(recovered.records.iter().map(|&(copy, _)| copy).collect::<Vec<_>>(), [HERRING, COD]);
    assert_eq!(payloads(&log, &recovered), ["second", "third"]);
    assert_eq!(recovered.damage, []);
}
