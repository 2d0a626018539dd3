//! A document in a pipeline, and its fields by their paths.

use serde_json::Value as Json;
use shoal_model::{Error, ErrorKind, Result, chance};
use shoal_resources::Cancel;
use shoal_script::Value;

use crate::allowance::Allowance;
use crate::metadata::{self, Metadata};
use crate::path::{child, remove_child, require_child, set_child};

pub struct Document {
    /// The source and, beside its fields, `_index` and the like. It is a script's `ctx`.
    pub(crate) root: Value,
    /// What paths reach through `_ingest`. It is not stored.
    pub(crate) ingest: Value,
    pub(crate) allowance: Allowance,
}

impl Document {
    pub fn parse(source: &[u8], metadata: &Metadata, cancel: Cancel) -> Result<Self> {
        let failed = |cause| Error::new(ErrorKind::MapperParsing, "failed to parse").caused_by(cause);
        let root = Value::parse_json(source).map_err(failed)?;
        if !root.is_map() {
            return Err(failed(Error::illegal_argument("a document must be an object")));
        }
        metadata.write(&root);
        let ingest = Value::new_map();
        ingest.put("timestamp", Value::date(i128::from(chance::wall_clock_millis()) * 1_000_000));
        Ok(Self { root, ingest, allowance: Allowance::new(cancel) })
    }

    pub fn index(&self) -> Result<String> {
        metadata::index(&self.root)
    }

    /// Its metadata, and the JSON of its source.
    pub fn finish(self, expected_bytes: usize) -> Result<(Metadata, Vec<u8>)> {
        let (metadata, mut source) = (Metadata::take(&self.root)?, Vec::with_capacity(expected_bytes));
        self.root.write_json(&mut source).map(|()| (metadata, source))
    }

    /// As `_simulate` shows it.
    pub fn to_json(&self) -> Result<Json> {
        let mut shown = serde_json::Map::new();
        let mut source = self.root.to_json()?;
        for name in metadata::FIELDS {
            source.as_object_mut().and_then(|source| source.shift_remove(name));
            if let Some(value) = self.root.get(name).filter(|value| !value.is_null()) {
                shown.insert(name.into(), value.to_text()?.into());
            }
        }
        shown.extend([("_source".into(), source), ("_ingest".into(), self.ingest.to_json()?)]);
        Ok(shown.into())
    }

    /// The map that a path starts in, the keys that lead to its last one, and that.
    fn split<'p>(&self, path: &'p str) -> Result<(&Value, impl Iterator<Item = &'p str> + use<'p>, &'p str)> {
        let (start, keys) = match path.strip_prefix("_ingest.") {
            Some(keys) => (&self.ingest, keys),
            None => (&self.root, path.strip_prefix("_source.").unwrap_or(path)),
        };
        let mut keys = match keys.trim_end_matches('.') {
            _ if path.is_empty() => return Err(Error::illegal_argument("path cannot be null nor empty")),
            "" => return Err(Error::illegal_argument(format!("path [{path}] is not valid"))),
            keys => keys.split('.'),
        };
        let last = keys.next_back().unwrap_or_default();
        Ok((start, keys, last))
    }

    pub(crate) fn find(&self, path: &str) -> Option<Value> {
        let (start, keys, last) = self.split(path).ok()?;
        keys.chain([last]).try_fold(start.clone(), |parent, key| child(&parent, key))
    }

    pub(crate) fn find_non_null(&self, path: &str) -> Option<Value> {
        self.find(path).filter(|value| !value.is_null())
    }

    pub(crate) fn get(&self, path: &str) -> Result<Value> {
        let (start, keys, last) = self.split(path)?;
        keys.chain([last]).try_fold(start.clone(), |parent, key| require_child(&parent, key, path))
    }

    /// Makes the maps that are missing on the way.
    pub(crate) fn set(&self, path: &str, value: Value) -> Result<()> {
        let (start, mut keys, last) = self.split(path)?;
        let parent = keys.try_fold(start.clone(), |parent, key| match parent.get(key) {
            Some(child) => Ok(child),
            None if parent.is_map() => {
                let child = Value::new_map();
                parent.set_member(key, child.clone()).map(|()| child)
            }
            None => require_child(&parent, key, path),
        })?;
        set_child(&parent, last, value, path)
    }

    pub(crate) fn remove(&self, path: &str) -> Result<Value> {
        let (start, mut keys, last) = self.split(path)?;
        remove_child(&keys.try_fold(start.clone(), |parent, key| require_child(&parent, key, path))?, last, path)
    }

    /// Adds a value, or a list's items, to the field's list. A lone value there becomes its first item.
    pub(crate) fn append(&self, path: &str, added: Value, allows_duplicates: bool) -> Result<()> {
        let added = if added.list_length().is_some() { added.items() } else { vec![added] };
        let Some(old) = self.find(path) else { return self.set(path, Value::list(added)) };
        let was_list = old.list_length().is_some();
        let list = if was_list { old } else { Value::list(vec![old]) };
        for value in added {
            self.allowance.check(0)?;
            if allows_duplicates || !list.contains(&value)? {
                list.push(value)?;
            }
        }
        let stays_alone = !allows_duplicates && list.list_length() == Some(1);
        if was_list || stays_alone { Ok(()) } else { self.set(path, list) }
    }

    /// Sets a field, or appends to it if it exists.
    pub(crate) fn set_or_append(&self, path: &str, value: Value) -> Result<()> {
        if self.find(path).is_some() { self.append(path, value, true) } else { self.set(path, value) }
    }

    /// The names of the source's own top-level fields.
    pub(crate) fn source_fields(&self) -> Result<impl Iterator<Item = String> + use<>> {
        Ok(self.root.members()?.into_iter().map(|(name, _)| name).filter(|name| !metadata::is_field(name)))
    }
}
