//! The node's volumes, and which of them holds each copy. The master knows nothing of that.

mod balance;
mod shift;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use parking_lot::Mutex;
use shoal_disk::{Disk, Space};
use shoal_engine::{Image, Volume};
use shoal_model::{CopyId, Error, ErrorKind, IndexId, Result, ShardId};

use crate::node::all_of;

/// A volume that is fuller than this gets no new copy while another has room.
const CROWDED: f64 = 0.85;

pub struct Volumes {
    members: Vec<Member>,
    stored: Mutex<Stored>,
}

struct Member {
    volume: Arc<Volume>,
    path: PathBuf,
    has_failed: AtomicBool,
}

struct Stored {
    /// Each copy, with the place of its volume.
    copies: BTreeMap<ShardId, (usize, CopyId)>,
    counts: Vec<usize>,
}

impl Stored {
    fn set(&mut self, shard: ShardId, copy: Option<(usize, CopyId)>) {
        let old = match copy {
            Some(copy) => self.copies.insert(shard, copy),
            None => self.copies.remove(&shard),
        };
        old.into_iter().for_each(|(place, _)| self.counts[place] -= 1);
        copy.into_iter().for_each(|(place, _)| self.counts[place] += 1);
    }
}

impl Volumes {
    /// A volume that does not open is left out, unless none does.
    pub fn open(wanted: Vec<(Arc<dyn Disk>, PathBuf)>) -> Result<Self> {
        let (mut members, mut faults) = (Vec::new(), Vec::new());
        for (disk, path) in wanted {
            match Volume::open(disk, &path).and_then(|volume| Ok((volume.copies()?, volume))) {
                Ok((copies, volume)) => members.push((copies, Member { volume, path, has_failed: false.into() })),
                Err(error) if error.kind() == ErrorKind::FormatTooNew => return Err(error),
                Err(error) => faults.push((path, error)),
            }
        }
        if members.is_empty() {
            return Err(faults
                .pop()
                .map_or_else(|| Error::illegal_argument("a data node needs a volume"), |(_, it)| it));
        }
        faults.iter().for_each(|(path, error)| tracing::error!("the volume [{}] is left out: {error}", path.display()));
        let (copies, members): (Vec<_>, Vec<_>) = members.into_iter().unzip();
        let stored = Mutex::new(Stored { copies: BTreeMap::new(), counts: vec![0; members.len()] });
        let volumes = Self { members, stored };
        for (place, copies) in copies.into_iter().enumerate() {
            copies.into_iter().try_for_each(|(shard, copy)| volumes.keep_the_longer(shard, place, copy))?;
        }
        Ok(volumes)
    }

    /// Two volumes have the same shard after a move between them was cut short, or once a failed one is back.
    fn keep_the_longer(&self, shard: ShardId, place: usize, copy: CopyId) -> Result<()> {
        let found = &self.members[place].volume;
        if let Some((known, _)) = self.locate(shard) {
            if known.extent_of(shard)? >= found.extent_of(shard)? {
                return found.delete_copy(shard);
            }
            known.delete_copy(shard)?;
        }
        self.stored.lock().set(shard, Some((place, copy)));
        Ok(())
    }

    pub fn working_paths(&self) -> impl Iterator<Item = (&PathBuf, &Arc<Volume>)> {
        self.members.iter().filter(|member| !member.has_failed.load(Relaxed)).map(|it| (&it.path, &it.volume))
    }

    pub fn working(&self) -> impl Iterator<Item = &Arc<Volume>> {
        self.members.iter().filter(|member| !member.has_failed.load(Relaxed)).map(|member| &member.volume)
    }

    pub fn locate(&self, shard: ShardId) -> Option<(Arc<Volume>, CopyId)> {
        self.stored.lock().copies.get(&shard).map(|&(place, copy)| (self.members[place].volume.clone(), copy))
    }

    pub fn copies(&self) -> Vec<(ShardId, CopyId)> {
        self.stored.lock().copies.iter().map(|(shard, (_, copy))| (*shard, *copy)).collect()
    }

    pub fn has_any_of(&self, index: IndexId) -> bool {
        self.stored.lock().copies.range(all_of(index)).next().is_some()
    }

    pub fn buffered_bytes(&self) -> usize {
        self.members.iter().map(|member| member.volume.buffered_bytes()).sum()
    }

    /// The space of each working volume, or why it has just been found to have failed. Its copies are then forgotten.
    pub fn probe(&self) -> Vec<(Arc<Volume>, Result<Space>)> {
        let working = self.members.iter().enumerate().filter(|(_, member)| !member.has_failed.load(Relaxed));
        let probe = |(place, member): (usize, &Member)| {
            let space = member.volume.space().inspect_err(|error| {
                tracing::error!("the volume [{}] has failed until the node restarts: {error}", member.path.display());
                member.has_failed.store(true, Relaxed);
                self.stored.lock().copies.retain(|_, (on, _)| *on != place);
            });
            (member.volume.clone(), space)
        };
        working.map(probe).collect()
    }

    /// Gives each shard an empty copy in place of any that it has, spreading each index over the volumes.
    pub fn create_empty(&self, shards: &[ShardId]) -> Result<()> {
        let usable = self.members.iter().enumerate().filter(|(_, member)| !member.has_failed.load(Relaxed));
        let usable =
            usable.filter_map(|(place, member)| Some((place, fullness(member.volume.space().ok()?) > CROWDED)));
        let mut shares: Vec<_> = usable.map(|(place, is_crowded)| (place, is_crowded, Vec::<ShardId>::new())).collect();
        let mut of_index = BTreeMap::new();
        for &shard in shards {
            self.delete_copy(shard)?;
            let stored = self.stored.lock();
            let siblings = of_index.entry(shard.index).or_insert_with(|| {
                let mut counts = vec![0; self.members.len()];
                stored.copies.range(all_of(shard.index)).for_each(|(_, (place, _))| counts[*place] += 1);
                counts
            });
            let best = shares
                .iter_mut()
                .min_by_key(|(at, is_crowded, new)| (*is_crowded, siblings[*at], stored.counts[*at] + new.len()));
            let (place, _, new) = best.ok_or_else(|| Error::new(ErrorKind::Io, "every volume has failed"))?;
            siblings[*place] += 1;
            new.push(shard);
        }
        for (place, _, new) in shares.into_iter().filter(|(.., new)| !new.is_empty()) {
            let copies = self.members[place].volume.create_copies(&new)?;
            let mut stored = self.stored.lock();
            new.into_iter().zip(copies).for_each(|(shard, copy)| stored.set(shard, Some((place, copy))));
        }
        Ok(())
    }

    /// Makes `image` the node's copy of the shard, on the volume that its files are staged on.
    pub fn install(
        &self,
        on: &Arc<Volume>,
        shard: ShardId,
        copy: CopyId,
        image: &Image,
        records: Vec<Bytes>,
    ) -> Result<()> {
        on.install(shard, copy, image, records)?;
        let place = self.members.iter().position(|member| Arc::ptr_eq(&member.volume, on));
        self.stored.lock().set(shard, place.zip(Some(copy)));
        Ok(())
    }

    pub fn delete_copy(&self, shard: ShardId) -> Result<()> {
        self.locate(shard).map_or(Ok(()), |(volume, _)| volume.delete_copy(shard))?;
        self.stored.lock().set(shard, None);
        Ok(())
    }

    pub fn delete_index(&self, index: IndexId) -> Result<()> {
        self.working().try_for_each(|volume| volume.delete_index(index))?;
        let mut stored = self.stored.lock();
        let shards: Vec<_> = stored.copies.range(all_of(index)).map(|(shard, _)| *shard).collect();
        shards.into_iter().for_each(|shard| stored.set(shard, None));
        Ok(())
    }
}

fn fullness(space: Space) -> f64 {
    1.0 - space.free_bytes as f64 / space.total_bytes.max(1) as f64
}
