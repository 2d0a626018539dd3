//! Making segments durable, so that the translog can let go of their operations.
//!
//! The order is what makes it safe: sync the files, sync their directory, commit the manifest, and only then release
//! the log and the files that the old manifest named.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use shoal_model::{Error, ErrorKind, Result};

use crate::segments::Slot;
use crate::volume::{Contents, CopyManifest};
use crate::{Engine, Position, Volume};

/// A copy's segments at one moment, synced.
struct Prepared<'a> {
    engine: &'a Engine,
    slots: Vec<Slot>,
    contents: Contents,
}

/// Flushes copies with one commit of each volume's manifest. Answers for each, in order.
pub fn flush(engines: &[&Engine]) -> Vec<Result<()>> {
    let mut outcomes = vec![Ok(()); engines.len()];
    let mut left: Vec<_> = engines.iter().copied().enumerate().collect();
    while let Some(&(_, Engine { volume, .. })) = left.first() {
        let (places, together): (Vec<_>, Vec<_>) =
            left.extract_if(.., |(_, it)| Arc::ptr_eq(&it.volume, volume)).unzip();
        places.into_iter().zip(volume.flush(&together)).for_each(|(place, outcome)| outcomes[place] = outcome);
    }
    outcomes
}

impl Volume {
    fn flush(&self, engines: &[&Engine]) -> Vec<Result<()>> {
        let _exclusive = self.changing.lock();
        let prepared: Vec<_> = engines.iter().map(|engine| engine.prepare_flush()).collect();
        let committed = self.commit_flush(&prepared.iter().flatten().flatten().collect::<Vec<_>>());
        let finish = |prepared: Result<Option<Prepared<'_>>>| match prepared? {
            Some(prepared) => prepared.finish(committed.clone()),
            None => Ok(()),
        };
        let outcomes = prepared.into_iter().map(finish).collect();
        self.log.release();
        outcomes
    }

    fn commit_flush(&self, prepared: &[&Prepared<'_>]) -> Result<()> {
        let with_files = prepared.iter().filter(|prepared| !prepared.slots.is_empty());
        let indices: BTreeSet<_> = with_files.map(|prepared| prepared.engine.shard.index).collect();
        for dir in indices.into_iter().map(|index| self.index_dir(index)) {
            // Whoever made the directory may have died before making it durable.
            self.disk.create_dir_all(&dir)?;
            self.disk.sync_dir(&dir)?;
        }
        let manifests: Vec<_> = prepared.iter().map(|prepared| (prepared.engine.shard, prepared.manifest())).collect();
        // A position that is not yet durable could be given out again after a crash.
        self.log.sync(Position(manifests.iter().map(|(_, manifest)| manifest.log_from).max().unwrap_or(0)))?;
        // A commit that fails may still have reached the disk, so from here on the files must stay.
        prepared.iter().for_each(|prepared| prepared.keep_files());
        self.manifest.put(manifests)
    }
}

impl Engine {
    fn prepare_flush(&self) -> Result<Option<Prepared<'_>>> {
        if !self.volume.log.is_claimed(self.claim) {
            return Err(Error::new(ErrorKind::UnavailableShards, "the shard has been closed"));
        }
        let state = self.build_all()?;
        if !state.needs_flush() {
            return Ok(None);
        }
        let prepared = Prepared { engine: self, slots: state.segments.slots().to_vec(), contents: state.contents() };
        drop(state);
        for slot in prepared.slots.iter().filter(|slot| !slot.file.in_manifest.load(Relaxed)) {
            slot.file.ensure_written(slot.live.segment.bytes())?;
            // Pages that a failed sync dropped are gone, whatever a second try would say.
            slot.file.sync().inspect_err(|error| self.stop(error.clone()))?;
        }
        Ok(Some(prepared))
    }
}

impl Prepared<'_> {
    fn manifest(&self) -> CopyManifest {
        let copy = self.engine.copy();
        let log_from = self.engine.volume.log.start_of(copy, self.contents.history.operations());
        CopyManifest { contents: self.contents.clone(), ..CopyManifest::empty(copy, log_from) }
    }

    fn keep_files(&self) {
        let new_files = self.slots.iter().filter(|slot| !slot.file.in_manifest.swap(true, Relaxed));
        self.engine.state.lock().flushed_files.extend(new_files.map(|slot| slot.file.clone()));
    }

    fn finish(self, committed: Result<()>) -> Result<()> {
        committed?;
        let operations = self.contents.history.operations();
        self.engine.volume.log.set_flushed(self.engine.claim, operations);
        let named: HashSet<u64> = self.slots.iter().map(|slot| slot.file.name).collect();
        let mut state = self.engine.state.lock();
        state.flushed = operations;
        let before =
            std::mem::replace(&mut state.flushed_files, self.slots.iter().map(|slot| slot.file.clone()).collect());
        drop(state);
        before
            .iter()
            .filter(|file| !named.contains(&file.name))
            .for_each(|file| file.in_manifest.store(false, Relaxed));
        Ok(())
    }
}
