//! Random work that ends in a crash, again and again on one disk.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

/// What the log has promised so far.
#[derive(Default)]
struct Promises {
    /// Appended and not released. Once synced, a record must be recovered; before, it may be.
    records: BTreeMap<Position, (CopyId, Span, Vec<u8>)>,
    synced: Position,
    released: Position,
    end: Position,
}

impl Promises {
    fn work(&mut self, log: &Translog, disk: &SimDisk, rng: &mut Rng) -> Result<()> {
        match rng.u8(..20) {
            0..12 => {
                let (copy, payload) =
                    (CopyId([rng.u8(..3); 16]), vec![rng.u8(..); [0, 9, 300, 1500, 40_000][rng.usize(..5)]]);
                let span = log.append(copy, &payload)?;
                assert!(span.start >= self.end);
                self.records.insert(span.start, (copy, span, payload));
            }
            12..16 => self.synced = log.sync(log.end())?.through(),
            16..18 => {
                let position = rng.choice(self.records.keys()).copied().filter(|_| rng.bool()).unwrap_or(log.end());
                self.released = self.released.max(position);
                self.records = self.records.split_off(&position);
                log.release_before(position)?;
            }
            18 => disk.set_capacity(rng.bool().then(|| disk.used_bytes() + rng.u64(..400))),
            _ if rng.u8(..8) == 0 => disk.fail_next_sync(),
            _ => {}
        }
        self.end = log.end();
        Ok(())
    }

    /// Checks what was recovered, which is then a promise itself.
    fn check(&mut self, log: &Translog, recovered: &Recovered, seed: u64) {
        assert_eq!(recovered.damage, [], "seed {seed}");
        assert!(log.end() >= self.end, "seed {seed}");
        let kept: Vec<_> = recovered.records.iter().copied().filter(|(_, span)| span.start >= self.released).collect();
        let appended = self.records.values().map(|&(copy, span, _)| (copy, span));
        let promised = self.records.range(..self.synced).count();
        assert!(kept.len() >= promised, "seed {seed} lost a synced record");
        assert_eq!(
            kept[..kept.len().min(self.records.len())],
            appended.take(kept.len()).collect::<Vec<_>>(),
            "seed {seed}"
        );
        // The append that the crash interrupted may have been written whole.
        assert!(kept.len() <= self.records.len() + 1, "seed {seed}");

        let before = std::mem::take(&mut self.records);
        for (copy, span) in kept {
            let payload = log.read(span).unwrap().to_vec();
            assert!(before.get(&span.start).is_none_or(|(_, _, written)| *written == payload), "seed {seed}");
            self.records.insert(span.start, (copy, span, payload));
        }
        (self.synced, self.end) = (log.synced_through(), log.end());
    }
}

#[test]
fn no_crash_loses_a_synced_record_or_looks_like_damage() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let (mut disk, mut promises) = (SimDisk::new(), Promises::default());
        for _ in 0..10 {
            let most_operations = if rng.bool() { 16 } else { 120 };
            disk.cut_power_after(rng.u64(..most_operations));
            let opened = if rng.u8(..4) == 0 { Translog::open(disk.shared(), DIR) } else { open_small(&disk) };
            match &opened {
                Ok((log, recovered)) => {
                    promises.check(log, recovered, seed);
                    for _ in 0..60 {
                        let failure = promises.work(log, &disk, &mut rng).err();
                        if failure.is_some_and(|error| error.kind() != ErrorKind::DiskFull) {
                            break;
                        }
                    }
                }
                Err(error) => assert!(!disk.has_power(), "seed {seed}: {error}"),
            }
            disk = if rng.bool() { disk.lose_power(rng.u64(..)) } else { disk.kill_process() };
            disk.set_capacity(None);
        }
    }
}

#[test]
fn concurrent_writers_keep_what_they_were_told_is_synced() {
    for seed in 0..30 {
        let disk = SimDisk::new();
        let (log, _) = open_small(&disk).unwrap();
        disk.cut_power_after(Rng::with_seed(seed).u64(50..800));
        let write_until_failure = |writer: u8| {
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            let write = || {
                let span = log.append(CopyId([writer; 16]), &[writer; 100]).ok()?;
                let synced = if writer < 2 { log.sync(span.end) } else { runtime.block_on(log.synced(span.end)) };
                synced.ok().map(|_| (CopyId([writer; 16]), span))
            };
            std::iter::from_fn(write).collect::<Vec<_>>()
        };
        let acknowledged = thread::scope(|scope| {
            [0, 1, 2, 3]
                .map(|writer| scope.spawn(move || write_until_failure(writer)))
                .map(|writer| writer.join().unwrap())
        })
        .concat();

        let (_, recovered) = open(&disk.lose_power(seed));
        assert_eq!(recovered.damage, [], "seed {seed}");
        assert!(!acknowledged.is_empty() && acknowledged.iter().all(|record| recovered.records.contains(record)));
    }
}
