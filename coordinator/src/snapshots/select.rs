//! Choosing among a snapshot's indices by names, wildcards and exclusions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use shoal_model::{Error, Result};
use shoal_repository::IndexSummary;
use shoal_source::glob;

use crate::resolve::IndexOptions;

#[derive(Default)]
pub(super) struct Selection {
    pub indices: BTreeSet<Arc<str>>,
    /// Those that were named themselves, and not only by some of their indices.
    pub streams: BTreeSet<Arc<str>>,
}

/// No expression means all. Exclusions apply last, and by themselves they exclude from all.
pub(super) fn select(indices: &[IndexSummary], expressions: &[String], options: IndexOptions) -> Result<Selection> {
    // Each name of an index or a data stream, with the indices that it stands for.
    let mut names = BTreeMap::<&str, Vec<&IndexSummary>>::new();
    for index in indices {
        [&index.name].into_iter().chain(&index.data_stream).for_each(|name| names.entry(name).or_default().push(index));
    }
    let (excluded, mut included): (Vec<&str>, Vec<&str>) =
        expressions.iter().map(|it| if it == "_all" { "*" } else { it }).partition(|it| it.starts_with('-'));
    if included.is_empty() {
        included.push("*");
    }
    included.sort_unstable();
    included.dedup();
    let mut chosen = Selection::default();
    for expression in included.into_iter().chain(BTreeSet::from_iter(excluded)) {
        let (pattern, is_excluded) =
            (expression.strip_prefix(['-', '+']).unwrap_or(expression), expression.starts_with('-'));
        let prefix = pattern.split('*').next().unwrap_or_default();
        let candidates = names.range(prefix..).take_while(|(name, _)| name.starts_with(prefix));
        let candidates = candidates.take(if prefix == pattern { 1 } else { usize::MAX });
        let matches: Vec<_> = candidates.filter(|(name, _)| glob(pattern, name)).collect();
        let may_be_missing = if prefix == pattern { options.ignore_unavailable } else { options.allow_no_indices };
        if matches.is_empty() && !is_excluded && !may_be_missing {
            return Err(Error::index_not_found(expression));
        }
        for (name, index) in matches.into_iter().flat_map(|(name, members)| members.iter().map(move |it| (*name, *it)))
        {
            let stream = index.data_stream.as_ref().filter(|stream| ***stream == *name);
            for (set, name) in [(&mut chosen.indices, Some(&index.name)), (&mut chosen.streams, stream)] {
                let Some(name) = name else { continue };
                _ = if is_excluded { set.remove(name) } else { set.insert(name.clone()) };
            }
        }
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use shoal_model::IndexId;

    use super::*;

    fn chosen(expressions: &str) -> Result<String> {
        let index = |(name, stream): (&str, Option<&str>)| IndexSummary {
            name: name.into(),
            id: IndexId([0; 16]),
            shards: 1,
            data_stream: stream.map(Arc::from),
        };
        let all = [("a1", None), ("a2", None), (".ds-s-1", Some("s")), (".ds-s-2", Some("s"))].map(index);
        let expressions: Vec<_> = expressions.split_whitespace().map(str::to_owned).collect();
        let Selection { indices, streams } = select(&all, &expressions, IndexOptions::STRICT)?;
        Ok(indices.into_iter().chain(streams).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn names_wildcards_and_exclusions_choose_indices_and_streams() {
        assert_eq!(chosen("").unwrap(), ".ds-s-1 .ds-s-2 a1 a2 s");
        assert_eq!(chosen("-a2 a* z*").unwrap(), "a1");
        assert_eq!(chosen("-s").unwrap(), "a1 a2");
        assert_eq!(chosen("s -.ds-s-1").unwrap(), ".ds-s-2 s");
        assert_eq!(chosen(".ds-s-1").unwrap(), ".ds-s-1");
        assert_eq!(chosen("a").unwrap_err().reason(), "no such index [a]");
    }
}
