//! One opening of the file, good until its first failure.

use std::io;
use std::sync::Arc;

use redb::{Builder, Database, ReadableDatabase, ReadableTable, Table, TableDefinition};
use shoal_disk::{File, if_exists, parent_dir};
use shoal_model::{Error, Result};

use crate::batch::{Batch, Change};
use crate::file::{Backend, KvFile};
use crate::{Spec, damaged};

const CACHE_BYTES: usize = 1 << 20;

/// Each value ends with a checksum of its key and itself.
const ENTRIES: TableDefinition<&[u8], &[u8]> = TableDefinition::new("entries");
/// One row: the kind, its version, and the number of commits.
const ABOUT: TableDefinition<(), (&str, u32, u64)> = TableDefinition::new("about");

pub(crate) struct Store {
    database: Database,
    file: Arc<KvFile>,
    name: String,
    kind: &'static str,
    version: u32,
    commits: u64,
}

impl Store {
    pub fn open_or_create(spec: &Spec) -> Result<Self> {
        let dir = parent_dir(&spec.path);
        let store = match if_exists(spec.disk.open(&spec.path))? {
            Some(file) => Self::open(file, spec)?,
            None => {
                // Made under another name, so that a file with the real name is never excused for being incomplete.
                let draft = spec.path.with_added_extension("tmp");
                spec.disk.create_dir_all(dir)?;
                let mut store = Self::over(KvFile::initialize(spec.disk.create(&draft)?)?, spec)?;
                store.commit(&Batch::new())?;
                spec.disk.rename(&draft, &spec.path)?;
                store
            }
        };
        spec.disk.sync_dir(dir)?;
        Ok(store)
    }

    pub fn open_existing(spec: &Spec) -> Result<Self> {
        Self::open(spec.disk.open(&spec.path)?, spec)
    }

    fn open(file: Box<dyn File>, spec: &Spec) -> Result<Self> {
        let mut store = Self::over(KvFile::check(file, spec)?, spec)?;
        let (kind, version, commits) = store.about().map_err(|error| translate(&store.name, error))?;
        if kind != spec.kind {
            return Err(damaged(&store.name, format_args!("it holds a {kind} instead")));
        }
        if version > spec.version {
            return Err(Error::format_too_new(&store.name, version, spec.version));
        }
        if commits < store.file.noted_commits(spec)? {
            return Err(damaged(&store.name, "its last commit is gone"));
        }
        store.commits = commits;
        Ok(store)
    }

    fn over(file: Arc<KvFile>, spec: &Spec) -> Result<Self> {
        let name = spec.name();
        let database = Builder::new()
            .set_cache_size(CACHE_BYTES)
            .set_check_integrity_on_open(true)
            .create_with_backend(Backend(Arc::clone(&file)))
            .map_err(|error| translate(&name, error.into()))?;
        Ok(Self { database, file, name, kind: spec.kind, version: spec.version, commits: 0 })
    }

    fn about(&self) -> Result<(String, u32, u64), redb::Error> {
        let table = self.database.begin_read()?.open_table(ABOUT)?;
        let row = table.get(())?.ok_or_else(|| redb::Error::Corrupted("it does not say what it holds".into()))?;
        let (kind, version, commits) = row.value();
        Ok((kind.to_owned(), version, commits))
    }

    pub fn commits(&self) -> u64 {
        self.commits
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let get = || {
            let table = self.database.begin_read()?.open_table(ENTRIES)?;
            table.get(key)?.map(|stored| verified(key, stored.value())).transpose()
        };
        get().map_err(|error| translate(&self.name, error))
    }

    pub fn scan(&self, prefix: &[u8]) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let scan = || entries_under(&self.database.begin_read()?.open_table(ENTRIES)?, prefix);
        scan().map_err(|error| translate(&self.name, error))
    }

    pub fn commit(&mut self, batch: &Batch) -> Result<()> {
        self.write(batch).map_err(|error| translate(&self.name, error))?;
        self.commits += 1;
        self.file.note_commits(self.commits);
        Ok(())
    }

    fn write(&self, batch: &Batch) -> Result<(), redb::Error> {
        let mut transaction = self.database.begin_write()?;
        // With one phase, redb takes damage to the last commit for a crash during it, and falls back in silence.
        transaction.set_two_phase_commit(true);
        transaction.open_table(ABOUT)?.insert((), (self.kind, self.version, self.commits + 1))?;
        let mut entries = transaction.open_table(ENTRIES)?;
        batch.changes.iter().try_for_each(|change| apply(&mut entries, change))?;
        drop(entries);
        Ok(transaction.commit()?)
    }
}

/// Every open verifies and repairs the file, so redb's closing commit gains nothing, and after a failure it could harm.
impl Drop for Store {
    fn drop(&mut self) {
        self.file.revoke();
    }
}

fn apply(entries: &mut Table<'_, &'static [u8], &'static [u8]>, change: &Change) -> Result<(), redb::Error> {
    match change {
        Change::Put(key, value) => drop(entries.insert(&key[..], &[value, &checksum(key, value)[..]].concat()[..])?),
        Change::Delete(key) => drop(entries.remove(&key[..])?),
        Change::DeletePrefix(prefix) => {
            for (key, _) in entries_under(entries, prefix)? {
                entries.remove(&key[..])?;
            }
        }
    }
    Ok(())
}

type Entry = (Vec<u8>, Vec<u8>);

fn entries_under(
    table: &impl ReadableTable<&'static [u8], &'static [u8]>,
    prefix: &[u8],
) -> Result<Vec<Entry>, redb::Error> {
    let mut entries = Vec::new();
    for entry in table.range(prefix..)? {
        let (key, stored) = entry?;
        let value = verified(key.value(), stored.value())?;
        if !key.value().starts_with(prefix) {
            break;
        }
        entries.push((key.value().to_vec(), value));
    }
    Ok(entries)
}

fn checksum(key: &[u8], value: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(value);
    hasher.finalize().to_le_bytes()
}

fn verified(key: &[u8], stored: &[u8]) -> Result<Vec<u8>, redb::Error> {
    match stored.split_last_chunk() {
        Some((value, expected)) if checksum(key, value) == *expected => Ok(value.to_vec()),
        _ => Err(redb::Error::Corrupted("the checksum of a value does not match".into())),
    }
}

fn translate(name: &str, error: redb::Error) -> Error {
    use io::ErrorKind::{InvalidData, UnexpectedEof};
    match error {
        redb::Error::Io(error) if !matches!(error.kind(), InvalidData | UnexpectedEof) => {
            io::Error::new(error.kind(), format!("{name}: {error}")).into()
        }
        redb::Error::PreviousIo | redb::Error::ValueTooLarge(_) => io::Error::other(format!("{name}: {error}")).into(),
        redb::Error::Corrupted(why) => damaged(name, why),
        other => damaged(name, other),
    }
}
