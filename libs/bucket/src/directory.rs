//! What a directory needs beyond `object_store`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use object_store::local::LocalFileSystem;
use shoal_model::{Error, ErrorKind, Result};

/// A name that ends in `#` and digits is no object: `object_store` stages its writes under such names, from `#1` up.
const LOCK: &str = "lock#0";

#[derive(Clone)]
pub(crate) struct Directory {
    root: PathBuf,
}

impl Directory {
    pub fn open(path: &Path) -> Result<(Self, Arc<LocalFileSystem>)> {
        let missing = path.ancestors().take_while(|dir| !dir.exists()).count();
        fs::create_dir_all(path)?;
        let root = path.canonicalize()?;
        root.ancestors().skip(1).take(missing).try_for_each(|parent| File::open(parent)?.sync_all())?;
        let store =
            LocalFileSystem::new_with_prefix(&root).map_err(|error| Error::new(ErrorKind::Io, error.to_string()))?;
        Ok((Self { root }, Arc::new(store.with_fsync(true).with_automatic_cleanup(true))))
    }

    /// Shuts out every other process and thread that asks, until the file is dropped.
    pub fn lock(&self) -> io::Result<File> {
        let file = File::options().create(true).truncate(false).write(true).open(self.root.join(LOCK))?;
        file.lock()?;
        Ok(file)
    }

    /// Deletes the staged files under `prefix` that nobody has written to for `idle`.
    pub fn remove_staged(&self, prefix: &str, idle: Duration) -> io::Result<()> {
        let mut dirs = vec![self.root.join(prefix)];
        while let Some(dir) = dirs.pop() {
            for entry in unless_gone(fs::read_dir(dir))?.into_iter().flatten() {
                let entry = entry?;
                let Some(metadata) = unless_gone(entry.metadata())? else { continue };
                let is_idle = metadata.modified()?.elapsed().unwrap_or_default() >= idle;
                if metadata.is_dir() {
                    dirs.push(entry.path());
                } else if is_idle && entry.file_name().to_str().is_some_and(is_staged) {
                    unless_gone(fs::remove_file(entry.path()))?;
                }
            }
        }
        Ok(())
    }
}

fn is_staged(name: &str) -> bool {
    name != LOCK && name.split_once('#').is_some_and(|(_, number)| number.parse::<u32>().is_ok())
}

fn unless_gone<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
