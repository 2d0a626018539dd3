//! Seeded runs of writes, refreshes, merges, flushes, full disks, kills and power cuts, checked against the model.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fastrand::Rng;
use shoal_disk::SimDisk;
use shoal_model::{ErrorKind, Expect, Result, SeqNo};

use super::model::Model;
use super::rig::{Rig, TERM, row, source_of};
use crate::{Merge, MergePolicy};

const SHARDS: usize = 3;
const POLICY: MergePolicy =
    MergePolicy { segments_per_tier: 3, floor_bytes: 500, max_merged_bytes: 1 << 30, deletes_percent_allowed: 20.0 };

struct Run {
    rng: Rng,
    disk: SimDisk,
    rig: Rig,
    models: Vec<Model>,
    /// Merges that are chosen and not yet run, so that deletes land on their inputs meanwhile.
    merges: Vec<(usize, Merge)>,
    fresh_ids: u32,
}

impl Run {
    fn new(seed: u64) -> Self {
        let disk = SimDisk::new();
        let rig = Rig::open(disk.shared(), SHARDS as u32).unwrap();
        let models = vec![Model::default(); SHARDS];
        Self { rng: Rng::with_seed(seed), disk, rig, models, merges: Vec::new(), fresh_ids: 0 }
    }

    fn step(&mut self) -> Result<()> {
        let shard = self.rng.usize(..SHARDS);
        let engine = self.rig.engines[shard].clone();
        match self.rng.u8(..100) {
            0..45 => self.write(shard)?,
            45..60 => {
                engine.refresh()?;
                self.models[shard].refreshed = self.models[shard].durable;
            }
            60..65 => drop(engine.seal(0)),
            65..70 => engine.build_next()?,
            70..78 => self.merges.extend(engine.due_merge(&POLICY).map(|merge| (shard, merge))),
            78..84 if !self.merges.is_empty() => {
                self.merges.swap_remove(self.rng.usize(..self.merges.len())).1.run()?;
            }
            84..86 if self.merges.iter().all(|(other, _)| *other != shard) => {
                self.merges.extend(engine.forced_merge(self.rng.usize(1..3), true)?.map(|merge| (shard, merge)));
            }
            86..92 => self.rig.flush(shard)?,
            92 => self.disk.set_capacity(Some(self.disk.used_bytes() + self.rng.u64(..3000))),
            93..96 => self.disk.set_capacity(None),
            96..98 => self.disk.cut_power_after(self.rng.u64(..25)),
            98 => self.restart(),
            _ => engine.tend_graves()?,
        }
        Ok(())
    }

    fn write(&mut self, shard: usize) -> Result<()> {
        let mut model = self.models[shard].clone();
        let mut writer = self.rig.engines[shard].writer(TERM)?;
        for _ in 0..self.rng.usize(1..8) {
            let mut id = format!("doc-{}", self.rng.u8(..25));
            let expect = match self.rng.u8(..10) {
                0 => Expect::Absent,
                1 => Expect::Operation(model.stamp(&id).map_or(SeqNo(0), |stamp| stamp.seq_no), TERM),
                2 => Expect::Operation(SeqNo(self.rng.u64(..50)), TERM),
                3 => Expect::VersionBelow(self.rng.u64(..20)),
                4 => Expect::VersionUpTo(self.rng.u64(..20)),
                5 => {
                    self.fresh_ids += 1;
                    id = format!("fresh-{}", self.fresh_ids);
                    Expect::FreshId
                }
                _ => Expect::Anything,
            };
            let source = (self.rng.u8(..4) > 0).then(|| random_source(&mut self.rng));
            let outcome = match &source {
                Some(source) => writer.index(&id, None, expect, source.as_bytes(), &row(source.as_bytes())),
                None => writer.delete(&id, None, expect),
            };
            let expected = model.write(&id, expect, source.as_deref()).ok_or(ErrorKind::VersionConflict);
            assert_eq!(outcome.map_err(|error| error.kind()), expected);
        }
        let committed = writer.finish(None);
        // A write that the power cut interrupted may be on the disk or not.
        if committed.is_ok() || !self.disk.has_power() {
            self.models[shard] = model;
        }
        let mark = committed?;
        if self.rng.bool() {
            self.rig.commit(shard, mark)?;
            self.models[shard].durable = self.models[shard].ops.len();
        }
        Ok(())
    }

    fn restart(&mut self) {
        self.disk =
            if self.rng.u8(..3) == 0 { self.disk.kill_process() } else { self.disk.lose_power(self.rng.u64(..)) };
        self.merges.clear();
        self.disk.set_capacity(None);
        if self.rng.u8(..4) == 0 {
            self.disk.cut_power_after(self.rng.u64(..20));
            drop(Rig::open(self.disk.shared(), SHARDS as u32));
            self.disk = self.disk.lose_power(self.rng.u64(..));
        }
        self.rig = Rig::open(self.disk.shared(), SHARDS as u32).unwrap();
        for (model, engine) in self.models.iter_mut().zip(&self.rig.engines) {
            let stats = engine.stats();
            let kept = stats.operations as usize;
            assert!((model.durable..=model.ops.len()).contains(&kept), "{kept} operations, {} durable", model.durable);
            model.ops.truncate(kept);
            (model.refreshed, model.durable) = (kept, kept);
            model.deletes_known_from = stats.flushed_operations as usize;
        }
    }

    fn check(&mut self) {
        let shard = self.rng.usize(..SHARDS);
        let (model, engine) = (&self.models[shard], &self.rig.engines[shard]);
        model.assert_searchable(engine);
        if self.rng.u8(..8) == 0 {
            model.assert_changes(engine, self.rng.usize(..=model.durable), self.rng.usize(1..60));
        }
        for op in self.rng.choose_multiple(model.ops.iter(), 5) {
            model.assert_realtime(engine, &op.id);
        }
    }
}

/// Now and then one that is large enough for its segment to go straight to a file.
fn random_source(rng: &mut Rng) -> String {
    let mut words: Vec<_> = (0..rng.usize(1..8)).map(|_| format!("w{}", rng.u8(..9))).collect();
    if rng.u16(..400) == 0 {
        words.extend((0..3).map(|_| std::iter::repeat_with(|| rng.alphanumeric()).take(20_000).collect()));
    }
    words.join(" ")
}

/// `SHOAL_TEST_SEEDS` sets how many seeds run.
#[test]
fn the_engine_agrees_with_the_model_through_every_fault() {
    let seeds = std::env::var("SHOAL_TEST_SEEDS").map_or(25, |count| count.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut run = Run::new(seed);
        for _ in 0..300 {
            match run.step() {
                _ if !run.disk.has_power() => run.restart(),
                Err(error) => assert_eq!(error.kind(), ErrorKind::DiskFull, "{error}"),
                Ok(()) => {}
            }
            run.check();
        }
    }
}

#[test]
fn a_power_cut_under_concurrent_work_loses_no_acknowledged_write() {
    for seed in 0..8 {
        let disk = SimDisk::new();
        let rig = Rig::open(disk.shared(), 2).unwrap();
        disk.cut_power_after(Rng::with_seed(seed).u64(300..2500));
        let done = AtomicBool::new(false);
        // Each writer counts up in five documents of its own, and returns the last number that was acknowledged.
        let write = |writer: usize| {
            (0..).take_while(|n| rig.put(writer % 2, &format!("{writer}-{}", n % 5), &n.to_string()).is_ok()).last()
        };
        let maintain = |work: &dyn Fn(usize) -> Result<()>| (0..).map(|n| work(n % 2)).any(|_| done.load(Relaxed));
        let merge = |shard: usize| rig.engines[shard].due_merge(&POLICY).map_or(Ok(()), |merge| merge.run().map(drop));
        let acknowledged: Vec<Option<u32>> = std::thread::scope(|scope| {
            scope.spawn(|| maintain(&|shard| rig.engines[shard].refresh().and_then(|_| merge(shard))));
            scope.spawn(|| maintain(&|shard| rig.flush(shard).and_then(|()| merge(shard))));
            let writers: Vec<_> = (0..3).map(|writer| scope.spawn(move || write(writer))).collect();
            let acknowledged: Vec<_> = writers.into_iter().map(|writer| writer.join()).collect();
            done.store(true, Relaxed);
            acknowledged.into_iter().map(Result::unwrap).collect()
        });
        assert!(!disk.has_power(), "a write failed before the power did");

        let rig = Rig::open(disk.lose_power(seed).shared(), 2).unwrap();
        for (writer, last) in acknowledged.into_iter().enumerate() {
            for number in last.into_iter().flat_map(|last| last.saturating_sub(4)..=last) {
                let found = source_of(&rig.engines[writer % 2], &format!("{writer}-{}", number % 5));
                assert!(found.unwrap().parse::<u32>().unwrap() >= number, "seed {seed}");
            }
        }
    }
}
