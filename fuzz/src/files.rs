//! Damaged files. An input is a list of harms done to a sound file, since random bytes would get past no checksum.

use std::path::Path;
use std::sync::LazyLock;

use shoal_disk::{Disk, SimDisk};
use shoal_model::{CopyId, Result};
use shoal_rows::FieldId;
use shoal_segment::{LiveSegment, NO_MORE_DOCS, Segment};
use shoal_translog::Translog;

use crate::shard::{DOCUMENTS, FOR_AGGREGATIONS, build};

const HARM_BYTES: usize = 6;
const FIELDS: u32 = 40;

fn harm(file: &mut Vec<u8>, [kind, low, middle, high, value, length]: [u8; HARM_BYTES]) {
    let distance = u32::from_le_bytes([low, middle, high, 0]) as usize % (file.len() + 1);
    let start = if kind & 1 == 0 { distance } else { file.len() - distance };
    let part = start..file.len().min(start + usize::from(length) + 1);
    match (kind >> 1) % 6 {
        0 => file[part].iter_mut().take(1).for_each(|byte| *byte ^= value),
        1 => file[part].fill(value),
        2 => file.truncate(start),
        3 => drop(file.drain(part)),
        4 => file.extend_from_within(part),
        _ => {
            let to = usize::from(value) * (file.len() - part.len()) / 255;
            file.copy_within(part, to);
        }
    }
}

pub fn damages() -> Vec<Vec<u8>> {
    let each = (0..12).flat_map(|kind| [vec![kind, 9, 0, 0, 1, 3], vec![kind, 200, 7, 1, 128, 40]]);
    each.chain([Vec::new()]).collect()
}

/// Whatever is read back was written, in that order; and a log that has lost a record before its last says so.
pub fn translog(harms: &[u8]) -> bool {
    let (disk, dir) = (SimDisk::new(), Path::new("/log"));
    let payloads: Vec<Vec<u8>> = (0..12).map(|number| vec![number; 1 + 40 * usize::from(number % 5)]).collect();
    let write = || -> Result<()> {
        for of_file in payloads.chunks(6) {
            let (log, _) = Translog::open(disk.shared(), dir)?;
            for payload in of_file {
                log.sync(log.append(CopyId([payload[0] % 2; 16]), payload)?.end)?;
            }
        }
        let names = disk.list(dir)?;
        for harm_done in harms.as_chunks::<HARM_BYTES>().0.iter().take(16) {
            let path = dir.join(&names[usize::from(harm_done[0] / 12) % names.len()]);
            let mut bytes = disk.open(&path)?.read_all()?;
            // A file is made longer than its records, with zeros.
            bytes.truncate(2048);
            harm(&mut bytes, *harm_done);
            disk.create(&path)?.write_at(0, &bytes)?;
        }
        Ok(())
    };
    write().expect("the disk is sound");
    let Ok((log, recovered)) = Translog::open(disk.shared(), dir) else { return false };
    let read: Vec<_> = recovered.records.iter().map(|(_, span)| log.read(*span).expect("it was recovered")).collect();
    assert!(read.iter().all(|payload| payloads.get(usize::from(payload[0])).is_some_and(|it| it == payload)));
    assert!(read.is_sorted_by(|a, b| a[0] < b[0]));
    let has_gap = read.windows(2).any(|pair| pair[0][0] + 1 != pair[1][0]);
    assert!(!has_gap || !recovered.damage.is_empty(), "a record is missing in silence");
    log.append(CopyId([0; 16]), b"more").and_then(|span| log.sync(span.end)).expect("a recovered log takes writes");
    read.len() == payloads.len()
}

/// Of several chunks, so that some damage is in one that a reader does not touch.
static SOUND: LazyLock<(Segment, Vec<Vec<u64>>)> = LazyLock::new(|| {
    let mut rng = fastrand::Rng::with_seed(0);
    let noise = |_| format!(r#"{{"k": "{}"}}"#, (0..2000).map(|_| rng.alphanumeric()).collect::<String>());
    let sources: Vec<_> = DOCUMENTS.lines().map(str::to_owned).chain((0..40).map(noise)).collect();
    let segment = build(&FOR_AGGREGATIONS.mapping, (0..).zip(sources.iter().map(String::as_bytes)));
    let segment = segment.expect("the documents are valid");
    let contents = (0..=FIELDS).map(|part| read(&segment, part).expect("it is sound")).collect();
    (segment, contents)
});

/// Each part of a segment reads as it was written, or not at all.
pub fn segment(harms: &[u8]) -> bool {
    let (sound, contents) = &*SOUND;
    let mut bytes = sound.bytes().to_vec();
    harms.as_chunks::<HARM_BYTES>().0.iter().take(16).for_each(|harm_done| harm(&mut bytes, *harm_done));
    let Ok(segment) = Segment::open(bytes.into()) else { return false };
    for (part, expected) in (0..).zip(contents) {
        assert!(read(&segment, part).ok().is_none_or(|found| found == *expected), "part {part} reads otherwise");
    }
    let is_whole = segment.verify().is_ok();
    assert_eq!(is_whole, segment.bytes() == sound.bytes());
    is_whole || shoal_segment::merge(&[LiveSegment { segment: segment.into(), deleted: None }], &mut Vec::new()).is_ok()
}

/// All of one field, or after the last field the sources.
fn read(segment: &Segment, part: u32) -> Result<Vec<u64>> {
    let (field, docs, mut found) = (FieldId(part), 0..segment.num_docs(), Vec::new());
    let digest = |bytes: &[u8]| shoal_resources::Lane::of(bytes).0;
    if part == FIELDS {
        let mut store = segment.store();
        return docs.map(|doc| store.get(doc).map(|stored| digest(stored.source))).collect();
    }
    if let Some(column) = segment.column(field)? {
        found.extend(docs.flat_map(|doc| column.values(doc)));
    }
    let Some(terms) = segment.terms(field)? else { return Ok(found) };
    let mut cursor = terms.cursor();
    while let Some(info) = cursor.advance() {
        found.push(digest(cursor.term()));
        if terms.has_postings() {
            let mut postings = terms.postings(&info)?;
            let docs =
                std::iter::successors(Some(postings.doc()), |doc| (*doc != NO_MORE_DOCS).then(|| postings.advance()));
            found.extend(docs.map(u64::from));
        }
    }
    Ok(found)
}
