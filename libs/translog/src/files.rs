//! The log's files, held open for reading.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use shoal_disk::{Disk, File, if_exists};

use crate::Position;
use crate::format::{FileHeader, file_name, generation_of};

#[derive(Clone)]
pub(crate) struct Stored {
    pub file: Arc<dyn File>,
    /// Without the zeros that are written ahead of the records.
    pub bytes: u64,
}

pub(crate) struct Files {
    disk: Arc<dyn Disk>,
    dir: PathBuf,
    by_generation: Mutex<BTreeMap<u32, Stored>>,
}

impl Files {
    pub fn open(disk: Arc<dyn Disk>, dir: &Path) -> io::Result<Self> {
        let mut by_generation = BTreeMap::new();
        for name in disk.list(dir)? {
            if let Some(generation) = generation_of(&name) {
                let file: Arc<dyn File> = disk.open(&dir.join(name))?.into();
                by_generation.insert(generation, Stored { bytes: file.len()?, file });
            }
        }
        Ok(Self { disk, dir: dir.to_owned(), by_generation: Mutex::new(by_generation) })
    }

    pub fn path(&self, generation: u32) -> PathBuf {
        self.dir.join(file_name(generation))
    }

    pub fn all(&self) -> BTreeMap<u32, Stored> {
        self.by_generation.lock().clone()
    }

    pub fn get(&self, generation: u32) -> Option<Arc<dyn File>> {
        self.by_generation.lock().get(&generation).map(|stored| Arc::clone(&stored.file))
    }

    pub fn set_bytes(&self, generation: u32, bytes: u64) {
        self.by_generation.lock().entry(generation).and_modify(|stored| stored.bytes = bytes);
    }

    pub fn bytes_since(&self, position: Position) -> u64 {
        let files = self.by_generation.lock();
        let since = files.range(position.generation()..);
        since.map(|(&generation, stored)| stored.bytes.saturating_sub(position.offset_in(generation).into())).sum()
    }

    /// Makes a file durably. What a failure leaves behind holds no record, and the next try replaces it.
    pub fn create(&self, generation: u32, header: &FileHeader) -> io::Result<Arc<dyn File>> {
        let file: Arc<dyn File> = self.disk.create(&self.path(generation))?.into();
        file.write_at(0, &header.encode())?;
        file.sync()?;
        self.disk.sync_dir(&self.dir)?;
        let stored = Stored { file: Arc::clone(&file), bytes: FileHeader::BYTES as u64 };
        self.by_generation.lock().insert(generation, stored);
        Ok(file)
    }

    /// Whether [`Files::discard_before`] has anything to do.
    pub fn has_any_before(&self, generation: u32) -> bool {
        let files = self.by_generation.lock();
        let mut before = files.range(..generation);
        before.next().is_some_and(|(_, first)| files.len() > 1 || first.bytes > FileHeader::BYTES as u64)
    }

    /// Deletes files, oldest first, so that a crash leaves no gap. The newest of all is emptied instead: its name
    /// keeps positions rising even if the checkpoint is lost.
    pub fn discard_before(&self, generation: u32) -> io::Result<()> {
        let files = self.all();
        for (&old, stored) in files.range(..generation) {
            if files.last_key_value().is_some_and(|(&newest, _)| newest == old) {
                let kept = stored.bytes.min(FileHeader::BYTES as u64);
                stored.file.set_len(kept)?;
                self.set_bytes(old, kept);
            } else {
                if_exists(self.disk.remove_file(&self.path(old)))?;
                self.disk.sync_dir(&self.dir)?;
                self.by_generation.lock().remove(&old);
            }
        }
        Ok(())
    }
}
