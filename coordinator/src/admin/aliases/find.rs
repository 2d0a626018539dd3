//! Which aliases a list of names, wildcards and exclusions selects.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use shoal_model::{Access, ClusterState, IndexMeta, Result};
use shoal_source::glob;

use crate::admin::named_indices;
use crate::http::Request;
use crate::resolve::IndexOptions;
use crate::security::permit::Permit;

pub(in crate::admin) struct Found<'a> {
    /// In name order, each with its selected aliases.
    pub indices: Vec<(Arc<IndexMeta>, Vec<Arc<str>>)>,
    /// The aliases that were named in full and do not exist, in order.
    pub missing: Vec<&'a str>,
}

/// Without a `{name}`, every alias is selected, and indices that have none are listed too.
pub(in crate::admin) fn find<'a>(state: &ClusterState, request: &'a Request) -> Result<Found<'a>> {
    let patterns = request.params.list("name");
    let is_unrestricted = request.indices().is_empty() && !request.params.has("expand_wildcards");
    let candidates = match is_unrestricted && !patterns.is_empty() && Permit::current()?.allows("*") {
        true => possible_holders(state, &patterns),
        false => named_indices(
            state,
            request,
            IndexOptions { expand_hidden: true, ignore_streams: true, ..IndexOptions::ANY_STATE },
        )?,
    };
    let mut indices = Vec::new();
    for index in candidates {
        let names: Vec<_> = index.aliases.keys().filter(|name| selects(&patterns, name)).cloned().collect();
        if patterns.is_empty() || !names.is_empty() {
            index.check_block(Access::ReadMetadata)?;
            indices.push((index, names));
        }
    }
    let present: BTreeSet<&str> = indices.iter().flat_map(|(_, names)| names).map(|name| &**name).collect();
    let missing = required(&patterns).into_iter().filter(|name| !present.contains(name)).collect();
    Ok(Found { indices, missing })
}

/// Spares a look-up of one alias the walk over every index.
fn possible_holders(state: &ClusterState, patterns: &[&str]) -> Vec<Arc<IndexMeta>> {
    let prefix = |pattern| if pattern == "_all" { "" } else { str::split(pattern, '*').next().unwrap_or_default() };
    let prefixes: BTreeSet<&str> = patterns.iter().copied().map(prefix).collect();
    let aliases = prefixes.into_iter().flat_map(|prefix| state.aliases_with_prefix(prefix));
    let holders = aliases.flat_map(|alias| state.aliased(alias)).map(|index| (&index.name, index));
    holders.collect::<BTreeMap<_, _>>().into_values().cloned().collect()
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern == "_all" || glob(pattern, name)
}

/// The last pattern that matches decides.
fn selects(patterns: &[&str], name: &str) -> bool {
    let last = patterns.iter().rfind(|pattern| matches(pattern.strip_prefix('-').unwrap_or(pattern), name));
    patterns.is_empty() || last.is_some_and(|pattern| !pattern.starts_with('-'))
}

/// The names that must exist. A leading `-` excludes only from the first wildcard on; before it, it is part of a name.
fn required<'a>(patterns: &[&'a str]) -> BTreeSet<&'a str> {
    let (mut required, mut wildcard_seen) = (BTreeSet::<&str>::new(), false);
    for &pattern in patterns {
        let is_wildcard = pattern == "_all" || pattern.contains('*');
        wildcard_seen |= is_wildcard;
        match pattern.strip_prefix('-').filter(|_| wildcard_seen) {
            Some(excluded) => required.retain(|name| !matches(excluded, name)),
            None if is_wildcard => {}
            None => drop(required.insert(pattern)),
        }
    }
    required
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_pattern_overrides_an_earlier_one() {
        let patterns = ["logs*", "-logs-old*", "logs-old-1"];
        let selected = ["logs-new", "logs-old-1", "logs-old-2", "other"].map(|name| selects(&patterns, name));
        assert_eq!(selected, [true, true, false, false]);
    }

    #[test]
    fn only_full_names_that_are_not_excluded_must_exist() {
        assert_eq!(required(&["-a", "b", "c1", "d*", "-c*", "-e", "f"]), BTreeSet::from(["-a", "b", "f"]));
    }
}
