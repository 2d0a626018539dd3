//! What a shard refuses: options that do not go together, and requests beyond its index's limits.

use shoal_dsl::{FetchSpec, InnerSearch, SearchSource};
use shoal_model::{Error, ErrorKind, IndexMeta, Result};
use shoal_search::ShardContext;
use shoal_source::FetchSource;

use super::job::Job;

pub(super) fn check_query(job: &Job, index: &IndexMeta) -> Result<()> {
    let (source, settings) = (&*job.source, &index.settings);
    check_combinations(job)?;
    let (window, most) = (source.window(), settings.max_result_window);
    if window > most && job.scroll {
        return Err(Error::illegal_argument(format!(
            "Batch size is too large, size must be less than or equal to: [{most}] but was [{window}]. Scroll batch \
             sizes cost as much memory as result windows so they are controlled by the [index.max_result_window] \
             index level setting."
        )));
    }
    at_most(window, most, "max_result_window", || {
        format!(
            "Result window is too large, from + size must be less than or equal to: [{most}] but was [{window}]. See \
             the scroll api for a more efficient way to request large data sets."
        )
    })?;
    let (window, most) =
        (source.rescore.iter().map(|it| it.window_size).max().unwrap_or(0), settings.max_rescore_window);
    at_most(window, most, "max_rescore_window", || {
        format!("Rescore window [{window}] is too large. It must be less than [{most}].")
    })?;
    let slices = source.slice.as_ref().map_or(0, |(slice, _)| slice.max as usize);
    let (most, setting) = match job.scroll {
        true => (settings.max_slices_per_scroll, "max_slices_per_scroll"),
        false => (settings.max_slices_per_pit, "max_slices_per_pit"),
    };
    at_most(slices, most, setting, || {
        format!("The number of slices [{slices}] is too large. It must be less than [{most}].")
    })?;
    check_counts(&source.fetch, index)?;
    check_inner_hits(&source.inner_hits, index)
}

fn check_combinations(job: &Job) -> Result<()> {
    use ErrorKind::{IllegalArgument, Search};
    let SearchSource { fetch, sort, .. } = &*job.source;
    let (source, scrolls) = (&*job.source, job.scroll);
    let (resumes, collapses, rescores) =
        (source.search_after.is_some(), source.collapse.is_some(), !source.rescore.is_empty());
    let is_sorted_by_group = match (&sort[..], &source.collapse) {
        ([only], Some(collapse)) => only.field().is_some_and(|sorted| sorted.field == collapse.field),
        _ => false,
    };
    let rules = [
        (resumes && scrolls, Search, "`search_after` cannot be used in a scroll context."),
        (resumes && source.from > 0, Search, "`from` parameter must be set to 0 when `search_after` is used."),
        (resumes && sort.is_empty(), IllegalArgument, "Sort must contain at least one field."),
        (collapses && scrolls, Search, "cannot use `collapse` in a scroll context"),
        (collapses && rescores, Search, "cannot use `collapse` in conjunction with `rescore`"),
        (
            collapses && resumes && !is_sorted_by_group,
            Search,
            "collapse field and sort field must be the same when use `collapse` in conjunction with `search_after`",
        ),
        (rescores && !sort.is_empty(), IllegalArgument, "Cannot use [sort] option in conjunction with [rescore]."),
        (
            source.slice.is_some() && !scrolls && !job.has_point,
            Search,
            "`slice` cannot be used outside of a scroll context or PIT context",
        ),
        (
            !fetch.metadata && fetch.source != FetchSource::Off,
            Search,
            "[stored_fields] cannot be disabled if [_source] is requested",
        ),
        (
            !fetch.metadata && !fetch.fields.is_empty(),
            Search,
            "[stored_fields] cannot be disabled when using the [fields] option",
        ),
    ];
    rules.into_iter().find(|(broken, ..)| *broken).map_or(Ok(()), |(_, kind, reason)| Err(Error::new(kind, reason)))
}

fn check_inner_hits(searches: &[InnerSearch], index: &IndexMeta) -> Result<()> {
    searches.iter().try_for_each(|InnerSearch { definition, source }| {
        let (name, window, most) = (&definition.name, source.window(), index.settings.max_inner_result_window);
        at_most(window, most, "max_inner_result_window", || {
            format!(
                "Inner result window is too large, the inner hit definition's [{name}]'s from + size must be less \
                 than or equal to: [{most}] but was [{window}]."
            )
        })?;
        check_inner_hits(&source.inner_hits, index)
    })
}

pub(super) fn check_fetch(spec: &FetchSpec, context: &ShardContext<'_>) -> Result<()> {
    let refuse = |what| {
        let reason = format!("{what} _source is disabled in the mappings for index [{}]", context.index.name);
        Err(Error::illegal_argument(reason))
    };
    match &spec.source {
        _ if context.mapping.source_enabled() => check_counts(spec, context.index),
        FetchSource::Filtered(_) => refuse("unable to fetch fields from _source field:"),
        _ if !spec.fields.is_empty() => refuse("Unable to retrieve the requested [fields] since"),
        _ => check_counts(spec, context.index),
    }
}

/// Patterns count for more once they are resolved.
fn check_counts(spec: &FetchSpec, index: &IndexMeta) -> Result<()> {
    check_columns(index, spec.docvalue_fields.iter().filter(|column| !column.field.contains('*')).count())?;
    too_many("script_fields", spec.script_fields.len(), index.settings.max_script_fields, "max_script_fields")
}

pub(super) fn check_columns(index: &IndexMeta, count: usize) -> Result<()> {
    too_many("docvalue_fields", count, index.settings.max_docvalue_fields_search, "max_docvalue_fields_search")
}

fn too_many(what: &str, count: usize, most: usize, setting: &str) -> Result<()> {
    at_most(count, most, setting, || {
        format!("Trying to retrieve too many {what}. Must be less than or equal to: [{most}] but was [{count}].")
    })
}

fn at_most(count: usize, most: usize, setting: &str, fault: impl FnOnce() -> String) -> Result<()> {
    if count <= most {
        return Ok(());
    }
    let reason = format!("{} This limit can be set by changing the [index.{setting}] index level setting.", fault());
    Err(Error::illegal_argument(reason))
}
