//! Changing aliases. The actions of one request apply together or not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;

use serde_json::{Value, json};
use shoal_dsl::query::Query;
use shoal_model::{Access, Alias, Change, Error, ErrorKind, IndexId, IndexMeta, Result, validate_alias_name};
use shoal_rpc::master::AliasAction;
use shoal_source::glob;

use crate::allowance::Allowance;
use crate::draft::Knowledge;
use crate::indices;

/// Leaves room for the records around a filter, within the 128 levels of JSON that can be read back.
const MAX_FILTER_DEPTH: usize = 100;

/// About what an alias takes, without its filter and routing.
const ALIAS_BYTES: usize = 128;

pub(crate) fn update(known: &Knowledge, actions: &[AliasAction]) -> Result<Vec<Change>> {
    let mut edit = Edit::new(known);
    // Indices go first, so that an alias can take the name of one wherever it stands in the list.
    for action in actions {
        if let AliasAction::RemoveIndices(names) = action {
            names.iter().try_for_each(|name| edit.delete_index(name))?;
        }
    }
    let (mut acted, mut unmatched) = (!edit.deleted.is_empty(), BTreeSet::new());
    for action in actions {
        match action {
            AliasAction::Add { indices, names, alias } => {
                check_definition(names, alias)?;
                edit.allowance
                    .spend(indices.len().saturating_mul(names.len()), ALIAS_BYTES + json!(alias).to_string().len())?;
                for index in indices {
                    let id = edit.open(index)?;
                    if let Some(stream) = known.index(index)?.stream() {
                        return Err(Error::illegal_argument(format!(
                            "The provided expressions [{index}] match a backing index belonging to data stream \
                             [{stream}]. Data streams and their backing indices don't support aliases."
                        )));
                    }
                    names.iter().try_for_each(|name| edit.add(id, name, alias))?;
                    acted = true;
                }
            }
            AliasAction::Remove { indices, patterns, must_exist } => {
                let matched = edit.remove(indices, patterns, *must_exist == Some(true))?;
                acted |= matched || *must_exist == Some(false);
                unmatched.extend(patterns.iter().map(String::as_str));
            }
            AliasAction::RemoveIndices(_) => {}
        }
    }
    if acted { edit.finish() } else { Err(not_found(unmatched)) }
}

pub(crate) fn for_new_index(known: &Knowledge, index: IndexMeta, aliases: Vec<(String, Alias)>) -> Result<Vec<Change>> {
    let (mut edit, id, own_name) = (Edit::new(known), index.id, index.name.clone());
    edit.edited.insert(id, index);
    for (name, alias) in aliases {
        check_definition(std::slice::from_ref(&name), &alias)?;
        if name == *own_name {
            let reason = format!("Invalid alias name [{name}]: an index exists with the same name as the alias");
            return Err(Error::new(ErrorKind::InvalidAliasName, reason));
        }
        edit.add(id, &name, &alias)?;
    }
    edit.finish()
}

struct Edit<'a> {
    known: &'a Knowledge,
    edited: BTreeMap<IndexId, IndexMeta>,
    deleted: BTreeMap<IndexId, Vec<Change>>,
    /// The indices that each alias was put on.
    added: BTreeMap<Arc<str>, BTreeSet<IndexId>>,
    allowance: Allowance,
}

impl<'a> Edit<'a> {
    fn new(known: &'a Knowledge) -> Self {
        Self {
            known,
            edited: BTreeMap::new(),
            deleted: BTreeMap::new(),
            added: BTreeMap::new(),
            allowance: Allowance::default(),
        }
    }

    fn delete_index(&mut self, name: &str) -> Result<()> {
        let index = self.known.index(name)?;
        self.deleted.insert(index.id, indices::deletion(self.known, index)?);
        Ok(())
    }

    fn open(&mut self, name: &str) -> Result<IndexId> {
        let index = self.known.index(name)?;
        if self.deleted.contains_key(&index.id) {
            return Err(Error::index_not_found(name));
        }
        index.check_block(Access::WriteMetadata)?;
        self.edited.entry(index.id).or_insert_with(|| IndexMeta::clone(index));
        Ok(index.id)
    }

    fn add(&mut self, id: IndexId, name: &str, alias: &Alias) -> Result<()> {
        if let Some(namesake) = self.known.state.index_named(name).filter(|index| !self.deleted.contains_key(&index.id))
        {
            let reason = format!("Invalid alias name [{name}], an index exists with the same name as the alias");
            return Err(Error::new(ErrorKind::InvalidAliasName, reason).in_index(namesake));
        }
        if self.known.state.is_stream(name)
            || self.edited.get(&id).and_then(IndexMeta::stream).is_some_and(|it| **it == *name)
        {
            let reason = format!("Invalid alias name [{name}], a data stream exists with the same name as the alias");
            return Err(Error::new(ErrorKind::InvalidAliasName, reason));
        }
        let name: Arc<str> = name.into();
        self.edited.entry(id).and_modify(|index| drop(index.aliases.insert(name.clone(), alias.clone())));
        self.added.entry(name).or_default().insert(id);
        Ok(())
    }

    /// Patterns match the aliases as they were before the request, so they never undo one of its additions.
    fn remove(&mut self, indices: &[Arc<str>], patterns: &[String], must_exist: bool) -> Result<bool> {
        let mut matched = false;
        for name in indices {
            let index = self.known.index(name)?;
            for pattern in patterns {
                self.allowance.spend(1 + candidates(index, pattern).count(), ALIAS_BYTES)?;
            }
            let is_missing = |pattern: &&str| must_exist && matching(index, pattern).next().is_none();
            let missing: BTreeSet<&str> = patterns.iter().map(String::as_str).filter(is_missing).collect();
            if !missing.is_empty() {
                return Err(not_found(missing));
            }
            for alias in patterns.iter().flat_map(|pattern| matching(index, pattern)) {
                matched = true;
                if !self.deleted.contains_key(&index.id) {
                    let id = self.open(name)?;
                    self.edited.entry(id).and_modify(|index| drop(index.aliases.remove(alias)));
                }
            }
        }
        Ok(matched)
    }

    fn finish(self) -> Result<Vec<Change>> {
        self.added.iter().try_for_each(|(name, indices)| self.check_members_agree(name, indices))?;
        let puts = self.edited.into_values().filter_map(|index| self.known.put_index(index));
        Ok(self.deleted.into_values().flatten().chain(puts).collect())
    }

    /// The members that this request left alone agree already, so one of them speaks for all about `is_hidden`.
    fn check_members_agree(&self, name: &str, added_to: &BTreeSet<IndexId>) -> Result<()> {
        let member = |id: IndexId| {
            let index = self.edited.get(&id).or_else(|| self.known.state.index(id).map(|index| &**index))?;
            Some((&*index.name, index.aliases.get(name)?)).filter(|_| !self.deleted.contains_key(&id))
        };
        let new = || added_to.iter().copied().filter_map(member);
        let old_ids = || self.known.state.aliased(name).map(|index| index.id).filter(|id| !added_to.contains(id));
        let old = || old_ids().filter_map(member);
        let writes = |(_, alias): &(&str, &Alias)| alias.is_write_index == Some(true);
        let hides = |(_, alias): &(&str, &Alias)| alias.is_hidden == Some(true);
        let names = |members: Vec<(&str, &Alias)>| members.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(",");

        if new().any(|member| writes(&member)) {
            let writers: Vec<_> = old().chain(new()).filter(writes).collect();
            if writers.len() > 1 {
                let reason = format!("alias [{name}] has more than one write index [{}]", names(writers));
                return Err(Error::new(ErrorKind::IllegalState, reason));
            }
        }
        let (hidden, visible): (Vec<_>, Vec<_>) = old().take(1).chain(new()).partition(hides);
        if hidden.is_empty() || visible.is_empty() {
            return Ok(());
        }
        let (hidden, visible) = (names(hidden), names(visible));
        let reason = format!(
            "alias [{name}] has is_hidden set to true on indices [{hidden}] but does not have is_hidden set to true on \
             indices [{visible}]; alias must have the same is_hidden setting on all indices"
        );
        Err(Error::new(ErrorKind::IllegalState, reason))
    }
}

fn matching<'a>(index: &'a IndexMeta, pattern: &'a str) -> impl Iterator<Item = &'a Arc<str>> {
    candidates(index, pattern).filter(move |name| pattern == "_all" || glob(pattern, name))
}

/// The aliases that agree with a pattern up to its first wildcard.
fn candidates<'a>(index: &'a IndexMeta, pattern: &'a str) -> impl Iterator<Item = &'a Arc<str>> {
    let (prefix, end) = match pattern.split_once('*') {
        Some((prefix, _)) => (prefix, Unbounded),
        None if pattern == "_all" => ("", Unbounded),
        None => (pattern, Included(pattern)),
    };
    let names = index.aliases.range::<str, _>((Included(prefix), end)).map(|(name, _)| name);
    names.take_while(move |name| name.starts_with(prefix))
}

fn check_definition(names: &[String], alias: &Alias) -> Result<()> {
    names.iter().try_for_each(|name| validate_alias_name(name))?;
    let name = names.first().map_or("", String::as_str);
    if alias.index_routing.as_ref().is_some_and(|routing| routing.contains(',')) {
        let reason = format!("alias [{name}] has several index routing values associated with it");
        return Err(Error::illegal_argument(reason));
    }
    let Some(filter) = &alias.filter else { return Ok(()) };
    let checked = match depth(filter) > MAX_FILTER_DEPTH {
        true => Err(Error::parsing(format!("the filter is nested more than [{MAX_FILTER_DEPTH}] levels deep"))),
        false => Query::parse(filter).map(drop),
    };
    checked
        .map_err(|cause| Error::illegal_argument(format!("failed to parse filter for alias [{name}]")).caused_by(cause))
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn not_found(names: BTreeSet<&str>) -> Error {
    let names: Vec<&str> = names.into_iter().collect();
    let id = if let [one] = names.as_slice() { Value::from(*one) } else { Value::from(names.clone()) };
    Error::new(ErrorKind::AliasesNotFound, format!("aliases [{}] missing", names.join(", ")))
        .with("resource.type", "aliases")
        .with("resource.id", id)
}
