//! A disk in memory that keeps only the promises that a real one makes, and fails on request.

mod content;
mod tree;

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use self::tree::{Dir, Entry, Inode, names_in, not_found};
use crate::{Disk, File, Lock, already_locked, parent_dir};

/// Clones are the same disk, as one process sees it.
#[derive(Clone)]
pub struct SimDisk(Arc<Mutex<Machine>>);

struct Machine {
    root: Entry,
    /// How many more changes and syncs succeed. `None` is without end.
    operations_left: Option<u64>,
    stopped: bool,
    capacity: Option<u64>,
    fail_next_sync: bool,
    is_faulty: bool,
    syncs: u64,
    locked: BTreeSet<PathBuf>,
}

/// How much of what one file or directory had not synced survives a power cut.
#[derive(Clone, Copy)]
struct Luck(f32);

impl Luck {
    fn draw(rng: &mut Rng) -> Self {
        Self([0.0, 0.0, 0.5, 0.9, 0.99, 1.0][rng.usize(..6)])
    }

    fn keeps(self, rng: &mut Rng) -> bool {
        rng.f32() < self.0
    }
}

impl Default for SimDisk {
    fn default() -> Self {
        Self::holding(Entry::empty_dir(), None)
    }
}

impl SimDisk {
    pub fn new() -> Self {
        Self::default()
    }

    fn holding(root: Entry, capacity: Option<u64>) -> Self {
        let locked = BTreeSet::new();
        let machine = Machine {
            root,
            operations_left: None,
            stopped: false,
            capacity,
            fail_next_sync: false,
            is_faulty: false,
            syncs: 0,
            locked,
        };
        Self(Arc::new(Mutex::new(machine)))
    }

    /// This disk, as the code under test takes it.
    pub fn shared(&self) -> Arc<dyn Disk> {
        Arc::new(self.clone())
    }

    /// The disk as it is found after a power cut. Of what was not synced, any part may be there: writes torn and out
    /// of order, and directory entries too. This disk and its files fail from now on.
    #[must_use]
    pub fn lose_power(&self, seed: u64) -> Self {
        let mut machine = self.0.lock();
        machine.stopped = true;
        Self::holding(machine.root.after_power_loss(&mut Rng::with_seed(seed)), machine.capacity)
    }

    /// The disk as the next process finds it after `kill -9`: everything is there, and what was not synced still is
    /// not. This disk and its files fail from now on.
    #[must_use]
    pub fn kill_process(&self) -> Self {
        let mut machine = self.0.lock();
        machine.stopped = true;
        Self::holding(machine.root.clone(), machine.capacity)
    }

    /// Lets `operations` more changes and syncs succeed, then fails everything. [`SimDisk::lose_power`] or
    /// [`SimDisk::kill_process`] gives what is left.
    pub fn cut_power_after(&self, operations: u64) {
        let mut machine = self.0.lock();
        (machine.operations_left, machine.is_faulty) = (Some(operations), true);
    }

    /// Whether it has been told to fail a sync or to lose power, which may be yet to happen.
    pub fn is_faulty(&self) -> bool {
        self.0.lock().is_faulty
    }

    pub fn has_power(&self) -> bool {
        !self.0.lock().stopped
    }

    /// Limits the sum of the files' lengths. A write that passes it is cut short and fails.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.0.lock().capacity = bytes;
    }

    pub fn used_bytes(&self) -> u64 {
        self.0.lock().root.used_bytes()
    }

    /// Fails the next sync of a file. The writes that it covered stay readable, but never become durable.
    pub fn fail_next_sync(&self) {
        let mut machine = self.0.lock();
        (machine.fail_next_sync, machine.is_faulty) = (true, true);
    }

    /// How many times a file has been synced.
    pub fn syncs(&self) -> u64 {
        self.0.lock().syncs
    }

    /// Inverts one stored byte. Bytes that were mapped earlier do not change.
    pub fn flip_byte(&self, path: &Path, offset: u64) -> io::Result<()> {
        let file = self.running()?.root.find(path)?.file()?;
        let mut content = file.lock();
        if offset >= content.bytes().len() as u64 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        content.flip(offset as usize);
        Ok(())
    }

    fn running(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let machine = self.0.lock();
        if machine.stopped { Err(io::Error::other("the simulated machine has stopped")) } else { Ok(machine) }
    }

    /// Counts one operation towards the power cut.
    fn operating(&self) -> io::Result<MutexGuard<'_, Machine>> {
        let mut machine = self.running()?;
        match &mut machine.operations_left {
            Some(0) => {
                machine.stopped = true;
                return Err(io::Error::other("the simulated machine has lost power"));
            }
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(machine)
    }
}

impl Machine {
    /// The directory that holds `path`, and its name there.
    fn locate(&self, path: &Path) -> io::Result<(Arc<Mutex<Dir>>, String)> {
        Ok((self.root.find(parent_dir(path))?.dir()?, names_in(path).last().ok_or_else(|| not_found(path))?))
    }

    fn set(&self, path: &Path, entry: Option<Entry>) -> io::Result<()> {
        let (dir, name) = self.locate(path)?;
        dir.lock().change(vec![(name, entry)]);
        Ok(())
    }

    /// The length that `file` can grow to.
    fn longest(&self, file: &Inode) -> u64 {
        let free = self.capacity.map_or(u64::MAX, |capacity| capacity.saturating_sub(self.root.used_bytes()));
        free.saturating_add(file.lock().bytes().len() as u64)
    }
}

impl Disk for SimDisk {
    fn create_dir_all(&self, dir: &Path) -> io::Result<()> {
        let machine = self.operating()?;
        let mut parent = machine.root.clone().dir()?;
        for name in names_in(dir) {
            let child = parent.lock().ensure_dir(name);
            parent = child.dir()?;
        }
        Ok(())
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        let inode = Inode::default();
        self.operating()?.set(path, Some(Entry::File(Arc::clone(&inode))))?;
        Ok(Box::new(SimFile { disk: self.clone(), inode }))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(SimFile { disk: self.clone(), inode: self.running()?.root.find(path)?.file()? }))
    }

    fn map(&self, path: &Path) -> io::Result<Bytes> {
        self.open(path)?.read_all().map(Bytes::from)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let machine = self.operating()?;
        let entry = Some(machine.root.find(from)?);
        let ((from_dir, from_name), (to_dir, to_name)) = (machine.locate(from)?, machine.locate(to)?);
        if Arc::ptr_eq(&from_dir, &to_dir) {
            to_dir.lock().change(vec![(from_name, None), (to_name, entry)]);
        } else {
            to_dir.lock().change(vec![(to_name, entry)]);
            from_dir.lock().change(vec![(from_name, None)]);
        }
        Ok(())
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        let machine = self.operating()?;
        machine.root.find(path)?.file()?;
        machine.set(path, None)
    }

    fn remove_dir_all(&self, dir: &Path) -> io::Result<()> {
        // One entry at a time, so that a power cut can leave the directory with only some of them.
        for name in self.list(dir)? {
            let path = dir.join(name);
            match self.remove_file(&path) {
                Err(error) if error.kind() == ErrorKind::IsADirectory => self.remove_dir_all(&path)?,
                outcome => outcome?,
            }
        }
        self.operating()?.set(dir, None)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        Ok(self.running()?.root.find(dir)?.dir()?.lock().names())
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.operating()?.root.find(dir)?.dir()?.lock().sync();
        Ok(())
    }

    fn space(&self, _: &Path) -> io::Result<crate::Space> {
        let machine = self.running()?;
        let total_bytes = machine.capacity.unwrap_or(1 << 40);
        Ok(crate::Space { total_bytes, free_bytes: total_bytes.saturating_sub(machine.root.used_bytes()) })
    }

    fn lock(&self, path: &Path) -> io::Result<Lock> {
        if !self.running()?.locked.insert(path.to_owned()) {
            return Err(already_locked(path));
        }
        Ok(Lock { _held: Box::new(SimLock { disk: self.clone(), path: path.to_owned() }) })
    }
}

struct SimLock {
    disk: SimDisk,
    path: PathBuf,
}

impl Drop for SimLock {
    fn drop(&mut self) {
        self.disk.0.lock().locked.remove(&self.path);
    }
}

struct SimFile {
    disk: SimDisk,
    inode: Inode,
}

impl File for SimFile {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let machine = self.disk.operating()?;
        let fitting = machine.longest(&self.inode).saturating_sub(offset).min(bytes.len() as u64) as usize;
        self.inode.lock().write(offset as usize, &bytes[..fitting]);
        if fitting < bytes.len() { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let _machine = self.disk.running()?;
        let content = self.inode.lock();
        let stored = content.bytes().get(offset as usize..).and_then(|rest| rest.get(..buffer.len()));
        buffer.copy_from_slice(stored.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn len(&self) -> io::Result<u64> {
        let _machine = self.disk.running()?;
        Ok(self.inode.lock().bytes().len() as u64)
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        let machine = self.disk.operating()?;
        if len > machine.longest(&self.inode) {
            return Err(ErrorKind::StorageFull.into());
        }
        self.inode.lock().resize(len as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut machine = self.disk.operating()?;
        machine.syncs += 1;
        if std::mem::take(&mut machine.fail_next_sync) {
            self.inode.lock().abandon_unsynced_writes();
            return Err(io::Error::other("simulated input/output error"));
        }
        self.inode.lock().sync();
        Ok(())
    }
}
