//! Lists of names, wildcards and exclusions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use shoal_model::{ClusterState, Error, IndexMeta, Result};
use shoal_source::glob;

use super::{IndexOptions, Target, date_math};
use crate::security::permit::Permit;

/// The indices that `expressions` name, in name order. No expression at all means every index.
pub(crate) fn resolve(state: &ClusterState, expressions: &[&str], options: IndexOptions) -> Result<Vec<Target>> {
    let names = expressions.iter().map(|expression| date_math(expression)).collect::<Result<Vec<_>>>()?;
    let expressions: &[&str] = &names.iter().map(|name| &**name).collect::<Vec<_>>();
    let mut selection = Selection {
        state,
        options,
        permit: Permit::current()?,
        targets: BTreeMap::new(),
        named_aliases: BTreeSet::new(),
    };
    if matches!(expressions, [] | ["_all" | "*"]) {
        selection.add_all();
    } else {
        selection.apply(expressions)?;
    }
    let mut targets = selection.finish();
    if options.forbid_closed {
        targets.retain(|target| !(options.ignore_unavailable && target.index.is_closed));
        targets.iter().try_for_each(|target| target.index.check_open())?;
    }
    if targets.is_empty() && !options.allow_no_indices {
        return Err(Error::index_not_found(expressions.first().unwrap_or(&"_all")));
    }
    Ok(targets)
}

/// Refuses what can be neither an index nor a pattern.
fn check_expression(expression: &str) -> Result<()> {
    if expression.starts_with('_') {
        return Err(Error::invalid_index_name(expression, "must not start with '_'."));
    }
    Ok(())
}

pub(super) fn not_found(state: &ClusterState, name: &str) -> Error {
    let error = Error::index_not_found(name);
    let hint = || Error::illegal_argument(format!("[{name}] is a data stream; name one of its backing indices"));
    if state.is_stream(name) { error.caused_by(hint()) } else { error }
}

/// An index, and the alias that led to it if one did.
type Match<'a> = (&'a Arc<IndexMeta>, Option<&'a Arc<str>>);

struct Selection<'a> {
    state: &'a ClusterState,
    options: IndexOptions,
    permit: Permit,
    targets: BTreeMap<&'a str, Target>,
    /// Kept apart until the end: excluding an index does not take it out of an alias that was named in full.
    named_aliases: BTreeSet<&'a str>,
}

impl<'a> Selection<'a> {
    fn add_all(&mut self) {
        let (state, options) = (self.state, self.options);
        let indices = state.indices_with_prefix("").filter(|index| options.is_among_all(index));
        let allowed: Vec<_> = indices.filter(|index| self.permit.allows_index(index)).collect();
        allowed.into_iter().for_each(|index| self.add((index, None)));
    }

    fn apply(&mut self, expressions: &[&'a str]) -> Result<()> {
        let expands = self.options.expand_open || self.options.expand_closed;
        let mut wildcard_seen = false;
        for &expression in expressions {
            check_expression(expression)?;
            let excluded = expression.strip_prefix('-').filter(|_| wildcard_seen);
            let name = excluded.unwrap_or(expression);
            if expands && name.contains('*') {
                self.apply_pattern(name, excluded.is_some())?;
                wildcard_seen = true;
            } else if excluded.is_some() {
                self.targets.remove(name);
                self.state.backing(name).for_each(|index| drop(self.targets.remove(&*index.name)));
                self.named_aliases.remove(name);
            } else {
                let may_be_missing = !expands && expressions.len() == 1 && self.options.allow_no_indices;
                self.add_name(name, may_be_missing || self.options.ignore_unavailable)?;
            }
        }
        Ok(())
    }

    fn add_name(&mut self, name: &'a str, may_be_missing: bool) -> Result<()> {
        self.permit.check_name(self.state, name)?;
        let is_alias = self.state.is_alias(name);
        match self.state.index_named(name) {
            Some(index) => self.add((index, None)),
            None if is_alias && !self.options.ignore_aliases => drop(self.named_aliases.insert(name)),
            None if self.state.is_stream(name) && !self.options.ignore_streams => {
                self.state.backing(name).for_each(|index| self.add((index, None)));
            }
            None if may_be_missing => {}
            None if is_alias => {
                return Err(Error::illegal_argument(format!(
                    "The provided expression [{name}] matches an alias, specify the corresponding concrete indices \
                     instead."
                )));
            }
            None => return Err(not_found(self.state, name)),
        }
        Ok(())
    }

    fn apply_pattern(&mut self, pattern: &'a str, exclude: bool) -> Result<()> {
        let matches = self.matches(pattern);
        if matches.is_empty() && !self.options.allow_no_indices {
            return Err(Error::index_not_found(pattern));
        }
        for found in matches {
            if exclude {
                self.targets.remove(&*found.0.name);
            } else if self.options.expands_to(found.0) {
                self.add(found);
            }
        }
        Ok(())
    }

    fn matches(&self, pattern: &'a str) -> Vec<Match<'a>> {
        let state = self.state;
        let prefix = pattern.split('*').next().unwrap_or_default();
        // A pattern that spells out the leading dot is asking for hidden names.
        let sees_hidden = self.options.expand_hidden || prefix.starts_with('.');
        let indices = state.indices_with_prefix(prefix).filter(|index| glob(pattern, &index.name));
        let mut matches: Vec<Match> =
            indices.filter(|index| sees_hidden || !index.settings.hidden).map(|index| (index, None)).collect();
        if !self.options.ignore_aliases {
            for name in state.aliases_with_prefix(prefix).filter(|name| glob(pattern, name)) {
                let hidden = |index: &IndexMeta| index.aliases.get(name).is_some_and(|it| it.is_hidden == Some(true));
                let members = state.aliased(name).filter(|index| sees_hidden || !hidden(index));
                matches.extend(members.map(|index| (index, Some(name))));
            }
        }
        if !self.options.ignore_streams {
            let streams = state.streams_with_prefix(prefix).filter(|name| glob(pattern, name));
            matches.extend(streams.flat_map(|name| state.backing(name)).map(|index| (index, None)));
        }
        // A wildcard stands for what the caller may have.
        matches
            .retain(|(index, alias)| self.permit.allows_index(index) || alias.is_some_and(|it| self.permit.allows(it)));
        matches
    }

    fn add(&mut self, (index, alias): Match<'a>) {
        let blank = || Target { index: index.clone(), direct: false, aliases: BTreeSet::new() };
        let target = self.targets.entry(&index.name).or_insert_with(blank);
        target.direct |= alias.is_none();
        target.aliases.extend(alias.cloned());
    }

    fn finish(mut self) -> Vec<Target> {
        for name in std::mem::take(&mut self.named_aliases) {
            for index in self.state.aliased(name) {
                self.add((index, index.aliases.get_key_value(name).map(|(name, _)| name)));
            }
        }
        self.targets.into_values().collect()
    }
}
