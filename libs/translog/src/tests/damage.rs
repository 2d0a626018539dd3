//! What was synced and then harmed is reported, and never taken for a torn tail.

use super::*;
use crate::format::FileHeader;

/// Three files of four synced records each, as a killed process leaves them.
fn killed_log() -> (SimDisk, Vec<(CopyId, Span)>) {
    let disk = SimDisk::new();
    let (log, _) = open_small(&disk).unwrap();
    let append = |number: u8| {
        let copy = [COD, HERRING][usize::from(number % 2)];
        let span = log.append(copy, &[number; 500]).unwrap();
        log.sync(span.end).unwrap();
        (copy, span)
    };
    let records = (0..12).map(append).collect();
    (disk.kill_process(), records)
}

fn last_byte(span: Span) -> Position {
    Position(span.end.0 - 1)
}

/// The damage must still be there after more writes and another restart.
fn assert_recovers(disk: &SimDisk, mut expected: Recovered) {
    let (log, recovered) = open(disk);
    assert_eq!(recovered, expected);
    let span = log.append(COD, b"later").unwrap();
    log.sync(span.end).unwrap();
    assert!(expected.damage.iter().all(|damage| damage.at < span.start));
    expected.records.push((COD, span));
    assert_eq!(open(&disk.lose_power(0)).1, expected);
}

#[test]
fn a_flipped_byte_costs_one_record_and_names_the_copy_if_it_can() {
    for victim in 0..12 {
        for offset in [0, 5, 10, 15, 25, 39, 40, 539] {
            let (disk, mut records) = killed_log();
            let (copy, span) = records.remove(victim);
            disk.flip_byte(&file_of(span), u64::from(span.start.offset()) + offset).unwrap();
            let damage = vec![Damage { at: last_byte(span), copy: (offset >= 40).then_some(copy) }];
            assert_recovers(&disk, Recovered { records, damage });
        }
    }
}

#[test]
fn later_records_prove_damage_when_the_checkpoint_is_lost() {
    let (disk, mut records) = killed_log();
    disk.remove_file(&path("checkpoint")).unwrap();
    let (_, span) = records.remove(9);
    disk.flip_byte(&file_of(span), span.start.offset().into()).unwrap();
    assert_recovers(&disk, Recovered { records, damage: vec![Damage { at: last_byte(span), copy: None }] });
}

#[test]
fn a_damaged_file_header_costs_no_record() {
    for victim in [0, 4, 8] {
        for offset in [0, 12, 16, FileHeader::BYTES as u64 - 1] {
            let (disk, records) = killed_log();
            disk.flip_byte(&file_of(records[victim].1), offset).unwrap();
            assert_recovers(&disk, Recovered { records, damage: Vec::new() });
        }
    }
}

#[test]
fn a_missing_file_is_damage_wherever_it_was() {
    for first in [0, 4, 8] {
        let (disk, mut records) = killed_log();
        let (_, last) = records.drain(first..first + 4).next_back().unwrap();
        disk.remove_file(&file_of(last)).unwrap();
        let at = if first == 8 { Position::new(2, u32::MAX - 1) } else { last_byte(last) };
        assert_recovers(&disk, Recovered { records, damage: vec![Damage { at, copy: None }] });
    }
}

#[test]
fn a_file_that_lost_synced_records_from_its_end_is_damage() {
    for first in [2, 10] {
        let (disk, mut records) = killed_log();
        let lost: Vec<_> = records.drain(first..first + 2).map(|(_, span)| span).collect();
        let file = disk.open(&file_of(lost[0])).unwrap();
        file.set_len(lost[0].start.offset().into()).and_then(|()| file.sync()).unwrap();
        assert_recovers(&disk, Recovered { records, damage: vec![Damage { at: last_byte(lost[1]), copy: None }] });
    }
}

#[test]
fn a_hole_among_unsynced_records_is_a_torn_tail() {
    let disk = SimDisk::new();
    let (log, _) = open(&disk);
    let kept = log.append(COD, b"synced").unwrap();
    log.sync(kept.end).unwrap();
    let torn = log.append(COD, b"torn").unwrap();
    log.append(COD, b"whole, but after the hole").unwrap();
    let disk = disk.kill_process();
    disk.flip_byte(&file_of(torn), last_byte(torn).offset().into()).unwrap();
    assert_recovers(&disk, Recovered { records: vec![(COD, kept)], damage: Vec::new() });
}

#[test]
fn a_payload_that_looks_like_a_record_is_not_one() {
    let disk = SimDisk::new();
    let (log, _) = open(&disk);
    let first = log.append(COD, b"first").unwrap();
    let forged = RecordHeader { marker: 2, payload_bytes: 0, payload_checksum: 0, synced: first.end, copy: HERRING };
    let span = log.append(COD, &forged.encode(first.end.plus(RecordHeader::BYTES))).unwrap();
    drop(log);
    disk.flip_byte(&file_of(span), span.start.offset().into()).unwrap();
    let damage = vec![Damage { at: last_byte(span), copy: None }];
    assert_recovers(&disk, Recovered { records: vec![(COD, first)], damage });
}

#[test]
fn damage_is_an_error_to_read_and_forgotten_once_released() {
    let (disk, records) = killed_log();
    let (log, _) = open(&disk);
    let (_, span) = records[1];
    disk.flip_byte(&file_of(span), last_byte(span).offset().into()).unwrap();
    assert_eq!(log.read(span).unwrap_err().kind(), ErrorKind::Corrupt);
    log.release_before(span.end).unwrap();
    drop(log);
    assert_recovers(&disk, Recovered { records: records[2..].to_vec(), damage: Vec::new() });
}
