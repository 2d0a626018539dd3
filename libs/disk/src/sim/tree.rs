//! The simulated directories, whose entries are durable only once synced.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Component, Path};
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

use super::Luck;
use super::content::Content;

pub(super) type Inode = Arc<Mutex<Content>>;

#[derive(Clone)]
pub(super) enum Entry {
    File(Inode),
    Dir(Arc<Mutex<Dir>>),
}

/// Names to set or, with `None`, to remove, all or none of them.
type Change = Vec<(String, Option<Entry>)>;

#[derive(Default)]
pub(super) struct Dir {
    visible: BTreeMap<String, Entry>,
    durable: BTreeMap<String, Entry>,
    unsynced: Vec<Change>,
}

impl Dir {
    pub fn get(&self, name: &str) -> Option<Entry> {
        self.visible.get(name).cloned()
    }

    pub fn names(&self) -> Vec<String> {
        self.visible.keys().cloned().collect()
    }

    pub fn change(&mut self, change: Change) {
        apply(&mut self.visible, &change);
        self.unsynced.push(change);
    }

    /// The entry called `name`, which is made a directory if there is none. It becomes durable, and no other does.
    pub fn ensure_dir(&mut self, name: String) -> Entry {
        let entry = self.visible.entry(name.clone()).or_insert_with(Entry::empty_dir).clone();
        self.unsynced.iter_mut().for_each(|change| change.retain(|(changed, _)| *changed != name));
        self.durable.insert(name, entry.clone());
        entry
    }

    pub fn sync(&mut self) {
        self.durable = self.visible.clone();
        self.unsynced.clear();
    }
}

fn apply(entries: &mut BTreeMap<String, Entry>, change: &Change) {
    for (name, entry) in change {
        match entry {
            Some(entry) => entries.insert(name.clone(), entry.clone()),
            None => entries.remove(name),
        };
    }
}

impl Entry {
    pub fn empty_dir() -> Self {
        Self::Dir(Arc::default())
    }

    pub fn find(&self, path: &Path) -> io::Result<Self> {
        names_in(path)
            .try_fold(self.clone(), |entry, name| entry.dir()?.lock().get(&name).ok_or_else(|| not_found(path)))
    }

    pub fn dir(self) -> io::Result<Arc<Mutex<Dir>>> {
        match self {
            Self::Dir(dir) => Ok(dir),
            Self::File(_) => Err(ErrorKind::NotADirectory.into()),
        }
    }

    pub fn file(self) -> io::Result<Inode> {
        match self {
            Self::File(file) => Ok(file),
            Self::Dir(_) => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub fn used_bytes(&self) -> u64 {
        match self {
            Self::File(file) => file.lock().bytes().len() as u64,
            Self::Dir(dir) => dir.lock().visible.values().map(Self::used_bytes).sum(),
        }
    }

    pub fn after_power_loss(&self, rng: &mut Rng) -> Self {
        match self {
            Self::File(file) => Self::File(Arc::new(Mutex::new(file.lock().after_power_loss(rng)))),
            Self::Dir(dir) => {
                let (dir, luck) = (dir.lock(), Luck::draw(rng));
                let mut entries = dir.durable.clone();
                dir.unsynced.iter().filter(|_| luck.keeps(rng)).for_each(|change| apply(&mut entries, change));
                entries.values_mut().for_each(|entry| *entry = entry.after_power_loss(rng));
                Self::Dir(Arc::new(Mutex::new(Dir {
                    visible: entries.clone(),
                    durable: entries,
                    unsynced: Vec::new(),
                })))
            }
        }
    }
}

/// Relative and absolute paths both start at the root.
pub(super) fn names_in(path: &Path) -> impl Iterator<Item = String> {
    path.components().filter_map(|component| match component {
        Component::Normal(name) => Some(name.to_string_lossy().into_owned()),
        _ => None,
    })
}

pub(super) fn not_found(path: &Path) -> io::Error {
    io::Error::new(ErrorKind::NotFound, format!("{}: no such file or directory", path.display()))
}
